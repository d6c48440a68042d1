"""The inputs that a user names (files, folders, pipes and standard input), as bytes or text."""

import codecs
import io
import json
import os
import shutil
import stat
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from aiobr_graph.files import limits
from aiobr_graph.files.compression import unpacked
from aiobr_graph.model.errors import UnreadableError

# Bytes that are no text become this surrogate, so that the fault can be given its line.
_UNDECODABLE = "\udbff"
_CHUNK = 2**20
_HEAD_LENGTH = 64 * 1024
# A file with an undecodable byte among its first characters is binary.
_BINARY_WITHIN = 8


def _mark_undecodable(error: UnicodeError) -> tuple[str | bytes, int]:
    assert isinstance(error, UnicodeDecodeError)
    try:
        return codecs.lookup_error("surrogatepass")(error)
    except UnicodeDecodeError:
        return f"{_UNDECODABLE}{error.object[error.start]:02x}", error.end


codecs.register_error(__name__, _mark_undecodable)


class Text(io.TextIOWrapper):
    """A stream with `\\n` line ends. Unless `strict`, the caller must use `require_text`."""

    def __init__(self, binary: io.BufferedReader, name: str, *, strict: bool) -> None:
        super().__init__(binary, json.detect_encoding(binary.peek(4)[:4]), __name__)
        self._source, self._strict, self._line = name, strict, 1

    def read(self, size: int | None = -1) -> str:
        return self._checked(super().read(size))

    def readline(self, size: int = -1) -> str:  # type: ignore[override]
        return self._checked(super().readline(size))

    def require_text(self, text: str, line: int) -> None:
        """Refuse a piece of the stream, which begins on `line`, if any of it was not decoded."""
        if (at := text.find(_UNDECODABLE)) >= 0:
            line += text.count("\n", 0, at)
            encoding = self.encoding.upper().removesuffix("-SIG")
            byte = text[at + 1 : at + 3]
            detail = f" (byte 0x{byte})" if len(byte) == 2 else ""
            raise UnreadableError(
                f"{self._source}:{line}  is not {encoding} text{detail}; save it as UTF-8"
            )

    def _checked(self, text: str) -> str:
        if self._strict:
            self.require_text(text, self._line)
            self._line += text.count("\n")
        return text


@dataclass(frozen=True)
class Source:
    """One input, which can be read any number of times.

    `name` is for messages. `in_folder` says that it was found in a folder, not named by the user.
    `folders` are those of a `Selection`. A `path` is that of a regular file, and `reached` holds
    how far into it the last read went.
    """

    name: str
    open_bytes: Callable[[], BinaryIO] = field(repr=False)
    in_folder: bool = False
    folders: frozenset[str] | None = None
    path: Path | None = None
    length: int | None = None
    reached: list[int] = field(default_factory=lambda: [0], compare=False, repr=False)

    def begins_with(self, magic: bytes) -> bool:
        with suppress(OSError), self.open_bytes() as stream:
            return stream.read(len(magic)) == magic
        return False

    def first_bytes(self, length: int) -> "Source":
        """The source as if it ended there."""
        return replace(self, length=length)

    def content(self) -> io.BufferedReader:
        """A stream of its bytes, unpacked."""
        try:
            return unpacked(self.open_bytes(), self.name, self.reached, self.length)
        except OSError as error:
            raise _unreadable(self.name, error) from None

    def open(self, *, strict: bool = True) -> Text:
        """A stream of its text, unpacked and decoded, with `\\n` for every line end."""
        with ExitStack() as opened:
            text = Text(opened.enter_context(self.content()), self.name, strict=strict)
            opened.pop_all()
            return text

    def read(self) -> str:
        """Its whole text, which may not pass the limit for one document."""
        parts, size = [], 0
        with self.open() as stream:
            while part := stream.read(_CHUNK):
                size += len(part)
                if size > limits.MAX_CHARACTERS:
                    raise limits.too_large(self.name)
                parts.append(part)
        return "".join(parts)

    def head(self) -> tuple[str, UnreadableError | None]:
        """The start of its text, after any blank lines, and the error that cut it short if any."""
        head = ""
        try:
            with self.open(strict=False) as stream:
                # Small reads, since a read that meets a fault gives nothing.
                while len(head) < _HEAD_LENGTH and (part := stream.read(4096)):
                    head = head + part if head else part.lstrip()
                if _UNDECODABLE in head[:_BINARY_WITHIN]:
                    stream.require_text(head, 1)
        except UnreadableError as error:
            return head, error
        return head[:_HEAD_LENGTH], None


@dataclass(frozen=True)
class Selection:
    """The path of a database of sessions, of which only those begun in `folders` are wanted."""

    path: Path
    folders: frozenset[str]

    def __fspath__(self) -> str:
        return str(self.path)


def text_source(name: str, data: str | bytes) -> Source:
    """A source for data that is already in memory."""
    encoded = data.encode("utf-8", "surrogatepass") if isinstance(data, str) else data
    return Source(name, lambda: io.BytesIO(encoded))


def find_sources(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Source]:
    """Each file named, each file below each folder named, and standard input for `-`."""
    for given in paths:
        name = os.fspath(given)
        if given == "-":
            yield _spooled("<stdin>", _standard_input())
            continue
        try:
            # Path("") would be the current folder.
            mode = os.stat(name).st_mode  # noqa: PTH116
            if stat.S_ISDIR(mode):
                yield from _walk(Path(name))
            elif stat.S_ISREG(mode):
                folders = given.folders if isinstance(given, Selection) else None
                yield replace(_file(Path(name), name, in_folder=False), folders=folders)
            elif stat.S_ISCHR(mode) and not _is_terminal_or_null(name):
                raise UnreadableError(f"{name}  is a device, not a file")
            else:
                with Path(name).open("rb") as pipe:
                    spooled = _spooled(name, pipe)
                yield spooled
        except (OSError, ValueError) as error:
            raise _unreadable(getattr(error, "filename", None) or name, error) from None


def one_source(path: str | os.PathLike[str]) -> Source:
    """The file, pipe or standard input that is named, where a folder will not do."""
    if path != "-" and os.path.isdir(path):  # noqa: PTH112
        raise UnreadableError(f"{os.fspath(path)}  is a folder, not a file")
    return next(find_sources([path]))


def _standard_input() -> BinaryIO:
    if sys.stdin is None:
        raise UnreadableError("<stdin>  is closed")
    if hasattr(sys.stdin, "buffer"):
        return sys.stdin.buffer
    return io.BytesIO(sys.stdin.read().encode("utf-8", "surrogatepass"))


def _is_terminal_or_null(name: str) -> bool:
    with Path(name).open("rb") as device:
        return device.isatty() or Path(name).samefile(os.devnull)


def _unreadable(name: str, error: Exception) -> UnreadableError:
    return UnreadableError(f"{name}  cannot be read: {getattr(error, 'strerror', None) or error}")


def _file(path: Path, name: str, *, in_folder: bool) -> Source:
    return Source(name, partial(_opened, path), in_folder, path=path)


def _opened(path: Path) -> BinaryIO:
    return path.open("rb")


def _walk(top: Path) -> Iterator[Source]:
    visited: set[str] = set()
    pending = [top]
    while pending:
        path = pending.pop()
        if path.is_file():
            yield _file(path, str(path), in_folder=True)
        elif path.is_dir() and (path is top or not path.name.startswith(".")):
            real = os.path.realpath(path)
            if real not in visited:
                visited.add(real)
                pending += sorted(path.iterdir(), reverse=True)


def _spooled(name: str, pipe: BinaryIO) -> Source:
    """A pipe can be read only once, so it is copied to a nameless temporary file."""
    try:
        spool = tempfile.TemporaryFile()  # noqa: SIM115
        shutil.copyfileobj(pipe, spool)
    except OSError as error:
        raise _unreadable(name, error) from None

    def reopen() -> BinaryIO:
        return io.BufferedReader(_SpoolReader(spool, reopen))

    weakref.finalize(reopen, spool.close)
    return Source(name, reopen)


class _SpoolReader(io.RawIOBase):
    """A position of its own in a shared file, which stays open while `owner` lives."""

    def __init__(self, spool: BinaryIO, owner: object) -> None:
        self._spool, self._owner, self._position = spool, owner, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._spool.seek(self._position)
        self._position = self._spool.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._spool.seek(self._position)
        data = self._spool.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
