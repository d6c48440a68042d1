"""XPath's regular expressions, which `sh:pattern` takes, for the `regex` module.

What XPath lacks but other validators take, such as a look-ahead or `\\/`, keeps its usual meaning.
Published shapes have these, and elementpath's translation refuses or misreads them.
"""

import regex

_NAME_START = r":_\p{L}\p{Nl}"
_SETS = {"s": r" \t\n\r", "i": _NAME_START, "c": rf"{_NAME_START}\-.\d\p{{M}}\u00b7"}
_TOKEN = regex.compile(r"\\[pP]\{[^}]*\}|\\.|-\[|.", regex.DOTALL)


def xpath_pattern(pattern: str, flags: str) -> regex.Pattern[str]:
    """Raises ValueError with the reason, if the pattern or a flag is not valid."""
    if unknown := set(flags) - set("smixq"):
        raise ValueError(f"{min(unknown)!r} is not one of the flags s, m, i, x and q")
    options = regex.V1 | (regex.I if "i" in flags else 0) | (regex.M if "m" in flags else 0)
    written = regex.escape(pattern) if "q" in flags else _translated(pattern, flags)
    try:
        return regex.compile(f"(?-f){written}", options)
    except regex.error as error:
        reason = str(error).partition(" at position")[0]
        raise ValueError(f"it is not a regular expression: {reason}") from None


def _translated(pattern: str, flags: str) -> str:
    outside = {".": r"(?s:.)" if "s" in flags else r"[^\n\r]", "$": "$" if "m" in flags else r"\Z"}
    if "x" in flags:
        outside |= dict.fromkeys(" \t\n\r", "")
    # In a set, the `regex` module would take these for the start of another, or for an operator.
    inside = {"-[": "--[", "[": r"\[", "&": r"\&", "|": r"\|", "~": r"\~"}
    parts, depth = [], 0
    for token in _TOKEN.findall(pattern):
        if token[0] == "\\" and (members := _SETS.get(token[1:].lower())):
            parts.append(f"[{'^' if token[1].isupper() else ''}{members}]")
        elif token[:1] == "\\" and token[2:5] == "{Is":
            parts.append(token.replace("{Is", "{In"))
        else:
            parts.append((inside if depth else outside).get(token, token))
        if token == "-[" or (token == "[" and not depth):
            depth += 1
        elif token == "]" and depth:
            depth -= 1
    return "".join(parts)
