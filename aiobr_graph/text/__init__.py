"""Functions of strings: words, error kinds, shell commands, secrets and phrasing."""
