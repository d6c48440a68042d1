"""Changing a user's file, and only the part that was meant: JSON keeps its layout and comments."""

import json
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from aiobr_graph.files.atomic import drafting
from aiobr_graph.model.errors import UnreadableError, UsageError
from aiobr_graph.model.json_values import without_comments

_Keys = Sequence[str | int]

_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


def read(file: Path) -> str:
    """The text, or "" for no file. Line ends, and bytes that are no UTF-8, survive a `write`."""
    try:
        data = file.read_bytes()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise UnreadableError(f"{file}: cannot be read: {error.strerror}") from error
    if b"\0" in data:
        raise UnreadableError(f"{file}: is not UTF-8 text; save it as UTF-8")
    return data.decode("utf-8", "surrogateescape")


def write(file: Path, text: str) -> None:
    """Write atomically, keep the file's mode, and follow a link such as CLAUDE.md."""
    target = file.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with drafting(target) as stream:
            if target.exists():
                shutil.copymode(target, stream.name)
            stream.write(text.encode("utf-8", "surrogateescape"))
    except OSError as error:
        raise UsageError(f"{file}: cannot be written: {error.strerror}") from error


class _Member(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int


def parsed(text: str) -> Any:
    """Raises `json.JSONDecodeError`, with the line and the column."""
    return json.loads(without_comments(text))


def with_member(text: str, path: _Keys, key: str | None, value: Any) -> str:
    """Add a last member to the object at `path` or, with no key, to the array."""
    bare = without_comments(text)
    opening = _locate(bare, path)
    members = _members(bare, opening)
    newline = "\r\n" if "\r\n" in text else "\n"
    unit = found[1] if (found := re.search(r'^([ \t]+)"', bare, re.M)) else "  "
    spelt = (f"{json.dumps(key)}: " if key else "") + json.dumps(value, indent=unit)
    spelt = f"\n{spelt}".replace("\n", newline + unit * (len(path) + 1))
    if members:
        return f"{text[: members[-1].end]},{spelt}{text[members[-1].end :]}"
    rest = text[opening + 1 :]
    closing = newline + unit * len(path) if rest[0] in "]}" else ""
    return text[: opening + 1] + spelt + closing + rest


def without_member(text: str, path: _Keys) -> str:
    """The inverse of `with_member`."""
    bare = without_comments(text)
    opening = _locate(bare, path[:-1])
    members = _members(bare, opening)
    gone = [member for member in members if member.key == path[-1]][-1]
    before, after = text[: gone.start].rstrip(), text[gone.end :]
    if bare[len(before) - 1] == " ":
        # That is the end of a comment, which may need its line break.
        before = text[: gone.start]
    if gone is not members[0]:
        comma = bare.rindex(",", 0, gone.start)
        return before[:comma] + before[comma + 1 :] + after
    if members[1:]:
        comma = bare.index(",", gone.end) - gone.end
        return before + after[:comma] + after[comma + 1 :]
    emptied = len(before) == opening + 1 and after.lstrip()[0] in "]}"
    return before + (after.lstrip() if emptied else after)


def _locate(bare: str, path: _Keys) -> int:
    at = len(bare) - len(bare.lstrip())
    for key in path:
        # Of two members with one name, a parser keeps the last.
        at = [member.value for member in _members(bare, at) if member.key == key][-1]
    return at


def _members(bare: str, opening: int) -> list[_Member]:
    members: list[_Member] = []
    end = opening + 1
    while bare[start := _past(bare, end)] not in "]}":
        key, value = len(members), start
        if bare[opening] == "{":
            key, colon = _DECODER.raw_decode(bare, start)
            value = _past(bare, colon)
        end = _DECODER.raw_decode(bare, value)[1]
        members.append(_Member(key, start, value, end))
    return members


def _past(bare: str, at: int) -> int:
    between = _BETWEEN.match(bare, at)
    return between.end() if between else at
