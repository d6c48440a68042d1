"""The values in a file of JSON or JSON Lines, each with its place."""

import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any, TextIO
from weakref import WeakKeyDictionary

from aiobr_graph.files import limits
from aiobr_graph.files.sources import Source
from aiobr_graph.model.errors import UnreadableError

TORN = "Lines that were cut short, as by a crash"
HALF_WRITTEN = "Last lines that are half-written, and left for next time"
_CHUNK = 64 * 1024
_MAX_DIGITS = 300
_NOT_BLANK = re.compile(r"[^\s\ufeff\x00]")
_CUT_WORD = re.compile(r"|t|tru?|fa?|fals?|nu?|nul|\\?u[0-9a-fA-F]{0,4}|\\|[-.]|[eE][-+]?")
_KINDS = {dict: "an object", list: "a list", str: "text", bool: "a boolean", type(None): "null"}


class UnfinishedLineError(UnreadableError):
    """A file's only line breaks off: it was cut short, or its writer has only just begun."""


@dataclass(slots=True)
class Record:
    """A JSON value, the line on which its top-level value begins, and its path within that."""

    value: Any
    file: str
    line: int
    path: str = ""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"

    def get(self, key: str) -> Any:
        """The value of a field, or None if there is none or this is no object."""
        return self.value.get(key) if isinstance(self.value, dict) else None

    def field(self, key: str) -> "Record":
        """A field, with its place. Its value is None if there is none."""
        return Record(self.get(key), self.file, self.line, f"{self.path}.{key}")

    def elements(self) -> Iterator["Record"]:
        """The elements of a list, which may be null or saved as JSON text."""
        values = embedded_json(self.value)
        if values is not None and not isinstance(values, list):
            raise self.expected("a list")
        for index, value in enumerate(values or ()):
            yield Record(value, self.file, self.line, f"{self.path}[{index}]")

    def objects(self) -> Iterator["Record"]:
        """The elements of a list that must hold only objects."""
        for element in self.elements():
            if not isinstance(element.value, dict):
                raise element.expected("an object")
            yield element

    def expected(self, what: str) -> UnreadableError:
        """The error for a value of the wrong type."""
        return self.error(f"is {_KINDS.get(type(self.value), 'a number')}; it must be {what}")

    def error(self, cause: str) -> UnreadableError:
        """An error at this place. `cause` goes on from the value as its subject."""
        subject = f"${self.path}" if self.path else "the record"
        return UnreadableError(f"{self.place}  {subject} {cause}")


# Telling a file's format and reading it take several passes, which parse a document only once.
_last_document: WeakKeyDictionary[Source, list[Record]] = WeakKeyDictionary()


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits) <= _MAX_DIGITS else digits


def _real(digits: str) -> float | str:
    number = float(digits)
    return number if math.isfinite(number) else digits


# Numbers that JSON or a double cannot hold are kept as the text that the log has for them.
_DECODER = json.JSONDecoder(parse_int=_integer, parse_float=_real, parse_constant=str, strict=False)


def embedded_json(value: Any) -> Any:
    """The object or array that a string holds. Any other value is returned as it is."""
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
        return value
    try:
        return value if limits.nests_too_deeply(value) else _DECODER.decode(value)
    except json.JSONDecodeError:
        return value


def read_records(source: Source, notify: Callable[[str, str], None]) -> Iterator[Record]:
    """Each top-level value. JSON Lines is streamed, and `notify` is told of each torn line."""
    if known := _last_document.get(source):
        yield from known
        return
    with source.open(strict=False) as stream:
        lines = _lines(stream, source.name)
        for count, (number, text) in enumerate(lines):
            try:
                records = list(_values(text, source.name, number))
                stream.require_text(text, number)
                if count == 0 and len(text) > _CHUNK and _has_one_line(source):
                    _keep(source, records)
            except json.JSONDecodeError as error:
                if count == 0 and not _is_first_of_lines(text, source):
                    yield from _document(source, number, error)
                    return
                ended, glued = text.endswith("\n"), _glued_on(error)
                torn = glued or not ended or _breaks_off(error)
                if not (torn and text.lstrip(" \t\0").startswith(("{", "["))):
                    stream.require_text(text, number)
                    raise _malformed(source.name, number, error) from None
                notify(TORN if ended or glued else HALF_WRITTEN, f"{source.name}:{number}")
                stream.require_text(glued, number)
                records = list(_values(glued, source.name, number))
            yield from records


def _is_first_of_lines(line: str, source: Source) -> bool:
    """Whether a first line that is no whole value is a fault in JSON Lines, not a document's."""
    if line.strip() in ("[", "{") or line.lstrip().startswith("["):
        return False
    with source.open(strict=False) as stream:
        following = [text for _, text in islice(_lines(stream, source.name), 1, 3)]
    whole = (text[0] == "{" and isinstance(embedded_json(text), dict) for text in following)
    return bool(following) and next(whole) and (next(whole, True) or following[1][0] == "{")


def _glued_on(error: json.JSONDecodeError) -> str:
    """The whole record that a writer went on with after it had been stopped within a line."""
    line = error.doc
    # In a line that merely breaks off, a whole object at the end is a value within it.
    near = (
        ()
        if _breaks_off(error)
        else (line.rfind('{"', 0, error.pos + 1), line.find('{"', error.pos))
    )
    for start in near:
        if start > 0 and isinstance(embedded_json(line[start:]), dict):
            try:
                _DECODER.decode(line[:start].rstrip("\0"))
            except json.JSONDecodeError as cut:
                return line[start:] if _breaks_off(cut) else ""
    return ""


def _document(source: Source, number: int, fault: json.JSONDecodeError) -> Iterator[Record]:
    """The values of a file whose first line, `number`, is not a whole one."""
    if not fault.doc.endswith("\n") and _breaks_off(fault):
        raise UnfinishedLineError(str(_malformed(source.name, number, fault)))
    try:
        records = list(_values(source.read(), source.name, 1))
    except json.JSONDecodeError as error:
        raise _malformed(source.name, error.lineno, error) from None
    _keep(source, records)
    yield from records


def _has_one_line(source: Source) -> bool:
    with source.open(strict=False) as stream:
        return len(list(islice(_lines(stream, source.name), 2))) == 1


def _keep(source: Source, records: list[Record]) -> None:
    _last_document.clear()
    _last_document[source] = records


def _values(text: str, name: str, line: int) -> Iterator[Record]:
    check_nesting = partial(limits.check_nesting, text, name, first_line=line)
    counted = end = 0
    while start := _NOT_BLANK.search(text, end):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        try:
            value, end = _DECODER.raw_decode(text, start.start())
        except (RecursionError, json.JSONDecodeError):
            check_nesting()
            raise
        if limits.is_too_deep(value):
            check_nesting()
        yield Record(value, name, line)


def _breaks_off(error: json.JSONDecodeError) -> bool:
    rest = error.doc[error.pos :].strip().strip("\0")
    return error.msg.startswith("Unterminated") or _CUT_WORD.fullmatch(rest) is not None


def _malformed(name: str, line: int, error: json.JSONDecodeError) -> UnreadableError:
    if _breaks_off(error):
        cause = "it ends in the middle of a value"
    else:
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
    return UnreadableError(f"{name}:{line}  is not valid JSON: {cause}")


def _lines(stream: TextIO, name: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, numbered. Long stretches of blank ones cost little."""
    number, size = 1, 0
    begun: list[str] = []
    for chunk in chain(iter(lambda: stream.read(_CHUNK), ""), [""]):
        ended, newline, rest = chunk.rpartition("\n")
        if newline or not chunk:
            block = "".join([*begun, ended, newline])
            yield from _split(block, number)
            number, size, begun = number + block.count("\n"), 0, []
        begun.append(rest)
        size += len(rest)
        if size > limits.MAX_CHARACTERS:
            raise limits.too_large(f"{name}:{number}")


def _split(block: str, number: int) -> Iterator[tuple[int, str]]:
    if block.isspace():
        return
    *whole, last = block.split("\n")
    for offset, line in enumerate(chain((line + "\n" for line in whole), [last])):
        if _NOT_BLANK.search(line):
            yield number + offset, line
