"""Functions of strings: words, names, shell commands, error kinds and phrasing."""
