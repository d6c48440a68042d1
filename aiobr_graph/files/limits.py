"""How large and how deep an input may be."""

import gc
import re
from itertools import accumulate

from aiobr_graph.model.errors import UnreadableError

MAX_CHARACTERS = 256 * 2**20
"""Of one document, or one line of JSON Lines, after decompression."""
MAX_EXPANSION = 200
"""Of a packed file, once it has unpacked to more than `MAX_CHARACTERS`."""
MAX_NESTING = 200
"""Of JSON arrays and objects. Python's stack must hold a few frames for each level."""

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_RISE = tuple((byte in b"[{") - (byte in b"]}") for byte in range(256))
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)


def too_large(place: str) -> UnreadableError:
    """The error for a document or a line that passes `MAX_CHARACTERS`."""
    return UnreadableError(
        f"{place}  is larger than the limit of {MAX_CHARACTERS:,} characters for one document;"
        " split it, or save it as JSON Lines with one record a line"
    )


def check_expansion(name: str, unpacked: int, packed: int, packing: str | None) -> None:
    """Refuse a file that passes `MAX_EXPANSION`."""
    if unpacked > max(MAX_CHARACTERS, MAX_EXPANSION * packed):
        raise UnreadableError(
            f"{name}  unpacks to more than {MAX_CHARACTERS:,} bytes and over"
            f" {MAX_EXPANSION} times its size, which is the limit for {packing}"
        )


def too_deep(place: str) -> UnreadableError:
    return UnreadableError(f"{place}  is nested deeper than the limit of {MAX_NESTING} levels")


def nests_too_deeply(text: str) -> bool:
    """Whether JSON text passes `MAX_NESTING`. It need not be well formed."""
    if text.count("[") + text.count("{") <= MAX_NESTING:
        return False
    unescaped = text.encode("utf-8", "replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = unescaped.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(structure.split(b'"')[::2])
    return MAX_NESTING + 1 in accumulate(map(_RISE.__getitem__, brackets))


def is_too_deep(value: object) -> bool:
    """Whether a parsed value may pass `MAX_NESTING`. Its text would take ten times as long."""
    level = [value]
    # The members of all the lists and objects on one level, in one native call.
    return all(level := gc.get_referents(*level) for _ in range(MAX_NESTING))


def check_nesting(text: str, name: str, *, first_line: int = 1) -> None:
    """Refuse JSON text that passes `MAX_NESTING`, before a recursive parser sees it."""
    if not nests_too_deeply(text):
        return
    depth = offset = 0
    for token in _STRING_OR_BRACKET.finditer(text):
        offset = token.start()
        depth += _RISE[ord(text[offset])]
        if depth > MAX_NESTING:
            break
    line = first_line + text.count("\n", 0, offset)
    raise too_deep(f"{name}:{line}")
