"""JSON that remembers its repeated keys and can tell the line of any key or item."""

import json
import re
from bisect import bisect
from functools import cached_property
from typing import Any

from aiobr_graph.files.limits import check_nesting
from aiobr_graph.model.errors import UnreadableError

JsonObject = dict[str, Any]
_SPACE = re.compile(r"[ \t\r\n]*")
_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*:)?|[{}]')


class LocatedJson:
    """`values` has one item, or one a line for JSON Lines.

    Parsing stays in C. The parser hands over each object as it closes, so its place among the
    closing braces finds it in the text, which is scanned only once a line is asked for.
    """

    def __init__(self, text: str, name: str) -> None:
        check_nesting(text, name)
        self.values: list[Any] = []
        self.repeats: list[tuple[JsonObject, str]] = []
        self._text = text
        self._objects: list[JsonObject] = []
        decoder = json.JSONDecoder(object_pairs_hook=self._object)
        offset = self._past_space(0)
        try:
            while offset < len(text) or not self.values:
                value, end = decoder.raw_decode(text, offset)
                self.values.append(value)
                offset = self._past_space(end)
        except json.JSONDecodeError as error:
            place = f"{name}:{error.lineno}"
            rest = text[error.pos : error.pos + 20].partition("\n")[0]
            found = f"found {rest!r}" if error.pos < len(text) else "the file ends"
            raise UnreadableError(
                f"{place}  is not valid JSON at column {error.colno}: {error.msg}; {found}"
            ) from None
        except ValueError:
            raise UnreadableError(f"{name}  holds an integer with too many digits") from None

    def line(self, owner: JsonObject | None, key: str | None = None) -> int:
        """The line of a key, or else of the object's opening brace."""
        offsets = self._offsets.get(id(owner), {None: 0})
        return bisect(self._line_ends, offsets.get(key, offsets[None])) + 1

    def _past_space(self, offset: int) -> int:
        space = _SPACE.match(self._text, offset)
        return space.end() if space else offset

    def _object(self, pairs: list[tuple[str, Any]]) -> JsonObject:
        built = dict(pairs)
        if len(built) < len(pairs):
            seen: set[str] = set()
            for key, _ in pairs:
                if key in seen:
                    self.repeats.append((built, key))
                seen.add(key)
        self._objects.append(built)
        return built

    @cached_property
    def _line_ends(self) -> list[int]:
        return [match.start() for match in re.finditer("\n", self._text)]

    @cached_property
    def _offsets(self) -> dict[int, dict[str | None, int]]:
        still_open: list[dict[str | None, int]] = []
        closed = []
        for token in _TOKEN.finditer(self._text):
            if token[2]:
                key = json.loads(token[1]) if "\\" in token[1] else token[1][1:-1]
                still_open[-1][key] = token.start()
            elif token[0] == "{":
                still_open.append({None: token.start()})
            elif token[0] == "}":
                closed.append(still_open.pop())
        return dict(zip(map(id, self._objects), closed, strict=True))
