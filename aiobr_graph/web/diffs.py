"""The edits in a call's arguments, as the lines of a diff."""

import re
from collections.abc import Iterator, Mapping
from difflib import unified_diff
from typing import Any, NamedTuple

# As in old_string, oldText and old_str.
_OLD = re.compile(r"old_?(?:str|string|text)", re.IGNORECASE)
_PATCH = re.compile(r"(?m)^\*\*\* Begin Patch|^--- \S.*\n\+\+\+ \S.*\n@@")
_HEADING = re.compile(r"\*\*\* |@@|diff --git |(?:---|\+\+\+) (?:[ab]/|/dev/null)")
# difflib may take the square of the lines.
_MOST_COMPARED = 2000


class Line(NamedTuple):
    """`kind` is a CSS class: added, removed, heading, or empty."""

    kind: str
    text: str


def split_edits(arguments: Any) -> tuple[Any, list[Line]]:
    """The arguments that are no part of an edit, and the diff of those that are."""
    if not isinstance(arguments, Mapping):
        patch = list(_patch(arguments))
        return None if patch else arguments, patch
    rest, lines = dict(arguments), list[Line]()
    for name, value in arguments.items():
        new = name.replace("old", "new")
        if _OLD.fullmatch(name) and isinstance(value, str) and isinstance(rest.get(new), str):
            if changed := list(_compared(value, rest[new])):
                lines += changed
                del rest[name], rest[new]
        elif patch := list(_patch(value)):
            lines += patch
            del rest[name]
        elif name == "edits" and isinstance(value, list):
            edits = list(map(split_edits, value))
            if edits and all(diff for _, diff in edits):
                for number, (others, diff) in enumerate(edits, 1):
                    options = "".join(f", {key}={each}" for key, each in (others or {}).items())
                    lines += [Line("heading", f"Edit {number}{options}"), *diff]
                del rest[name]
    return rest, lines


def _compared(old: str, new: str) -> Iterator[Line]:
    before, after = (text.split("\n") if text else [] for text in (old, new))
    if max(len(before), len(after)) > _MOST_COMPARED:
        lines = [*(f"-{line}" for line in before), *(f"+{line}" for line in after)]
    else:
        # The numbers in a hunk's header would count from the start of the text, not of the file.
        lines = list(unified_diff(before, after, lineterm=""))[3:]
    return (Line("heading", "⋯") if line[0] == "@" else _signed(line) for line in lines)


def _patch(text: Any) -> Iterator[Line]:
    """A shell script may hold a patch, and what comes before that stays plain."""
    if isinstance(text, str) and (found := _PATCH.search(text)):
        yield from (Line("", line) for line in text[: found.start()].splitlines())
        for line in text[found.start() :].rstrip("\n").split("\n"):
            yield Line("heading", line) if _HEADING.match(line) else _signed(line)


def _signed(line: str) -> Line:
    return Line({"+": "added", "-": "removed"}.get(line[:1], ""), line)
