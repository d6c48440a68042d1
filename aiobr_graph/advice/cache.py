"""The one file that holds the Guards and the fixes, so that advice needs no query.

Hooks ask at every call, each in a new process. They read the file's summary alone, and trust it
without opening the journal for as long as no file of the ledger has changed.
"""

import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

from aiobr_graph.files.atomic import drafting
from aiobr_graph.project import own_roots

_NAME = "advice-1.jsonl"


class GuardEntry(TypedDict):
    """Only a call of its `trigger` that has every fact it `needs` can break the Guard."""

    id: str
    trigger: str | None
    refuses: bool
    needs: list[str]
    reads_the_run: bool


class LessonEntry(TypedDict):
    """`kind` is that of the error, in lower case."""

    id: str
    trigger: str | None
    kind: str
    content: str


class Summary(TypedDict):
    """`state` changes with what it was read from, and `stamps` with any file of the ledger.

    `problem` says what is wrong with one of the user's own Guards.
    """

    state: list[Any]
    stamps: list[str]
    guards: list[GuardEntry]
    lessons: list[LessonEntry]
    redaction: dict[str, Any]
    problem: str | None


def stamp_of(file: Path) -> str | None:
    """What changes when a file does; None if it is missing or empty."""
    with suppress(OSError):
        status = file.stat()
        return f"{status.st_size} {status.st_mtime_ns}" if status.st_size else None
    return None


def stamps_of(ledger: Path) -> list[str]:
    own = (file for root in own_roots(ledger) for file in (root / "guards").glob("*.ttl"))
    files = (*ledger.glob("*.sqlite"), *ledger.glob("*-wal"), *sorted(own))
    return [f"{file.name} {stamp}" for file in files if (stamp := stamp_of(file))]


def find(ledger: Path, stamps: list[str]) -> tuple[Path, Summary] | None:
    """The summary that was written when the ledger's files were as now, with its folder."""
    for file in ledger.glob(f"view/*/{_NAME}"):
        for summary in read(file.parent, lines=1) or ():
            if summary["stamps"] == stamps:
                return file.parent, summary
    return None


def read(folder: Path, *, lines: int) -> list[Any] | None:
    """The summary, then the details; None if the file is absent or damaged."""
    with suppress(OSError, ValueError), (folder / _NAME).open("rb") as file:
        parts = [file.readline().rstrip().partition(b" ") for _ in range(lines)]
        if all(int(checksum) == zlib.crc32(data) for checksum, _, data in parts):
            return [json.loads(data) for _, _, data in parts]
    return None


def write(folder: Path, summary: Summary, details: object) -> None:
    """The disk may be full, or an erasure may have just taken the folder. Neither is a failure."""
    with suppress(OSError), drafting(folder / _NAME, durable=False) as file:
        for data in (json.dumps(each).encode() for each in (summary, details)):
            file.write(b"%d %s\n" % (zlib.crc32(data), data))


def delete(folder: Path) -> None:
    with suppress(OSError):
        (folder / _NAME).unlink()
