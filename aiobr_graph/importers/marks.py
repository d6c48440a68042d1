"""What was read of which logs, so that one that has not changed is not read again.

The marks are a cache. Without them a log is read whole, and the ledger comes out the same.
"""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from xxhash import xxh3_128

from aiobr_graph.files.package_data import code_stamp
from aiobr_graph.files.sources import Source
from aiobr_graph.importers import readers
from aiobr_graph.importers.sequels import Extent
from aiobr_graph.store.journal.transactions import Journal
from aiobr_graph.store.views.caches import read_cache, write_cache

_CACHE = "logs.json"
# A file system's clock may tick this seldom, so a file may change again and keep its time.
_TICK_SECONDS = 2
_CHUNK = 2**20
_SPARE_MARKS = 10_000


class Seen(msgspec.Struct):
    """Some files, just before they were read. `stamp` is empty if they had only just changed."""

    stamp: str
    size: int
    digest: str


class Mark(msgspec.Struct):
    """Logs that went in together. `entries` has the position of each of their runs' last entry.

    `model` is that of a trial. `extents` are of a log that can be read from where it ended.
    """

    seen: Seen
    files: int = 0
    runs: int = 0
    erased: int = 0
    entries: dict[str, int] = {}
    model: str | None = None
    extents: dict[str, Extent] = {}


class _Kept(msgspec.Struct):
    """`formats` and `groups` have the stamp of the files, then what was found."""

    terms: str
    marks: dict[str, Mark] = {}
    formats: dict[str, tuple[str, str]] = {}
    groups: dict[str, tuple[str, list[list[int]]]] = {}


def key_of(*parts: object) -> str:
    """A path may hold a secret, so none is kept."""
    return xxh3_128(ascii(parts).encode()).hexdigest()[:20]


def stamp_of(paths: Iterable[Path | None]) -> str:
    """What changes with any of the files, even if its time is set back. Empty if nothing would."""
    try:
        found = [(os.path.abspath(path or ""), os.stat(path or "")) for path in paths]  # noqa: PTH100, PTH116
    except OSError:
        return ""
    if any(abs(time.time() - max(s.st_ctime, s.st_mtime)) < _TICK_SECONDS for _, s in found):
        return ""
    return key_of(*((path, s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for path, s in found))


def look_at(paths: Sequence[Path], earlier: Seen | None) -> tuple[Seen | None, bool]:
    """The files as they are now, and whether they have only grown since `earlier`."""
    stamp, digest, size, has_grown = stamp_of(paths), xxh3_128(), 0, False
    if earlier and stamp and stamp == earlier.stamp:
        return earlier, False
    until, start = (earlier.size, earlier.digest) if earlier else (0, "")
    try:
        for path in paths:
            digest.update(b"%d " % size)
            with path.open("rb", buffering=0) as file:
                while data := file.read(min(_CHUNK, until - size) if size < until else _CHUNK):
                    has_grown |= size == until and digest.hexdigest() == start
                    digest.update(data)
                    size += len(data)
    except OSError:
        return None, False
    return Seen(stamp, size, digest.hexdigest()), has_grown


class Marks:
    """Those that were made by this code, these plug-ins and these settings."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._start, settings = journal, journal.head(), journal.settings()
        plugins = sorted(readers.installed_plugins())
        cleaning = settings.redact, settings.redact_patterns, settings.artifact_bytes
        self._kept = _Kept(key_of(code_stamp(), plugins, cleaning))
        self._read = (read_cache(journal, _CACHE) or (0, b""))[1]
        with suppress(msgspec.DecodeError):
            if (kept := msgspec.json.decode(self._read, type=_Kept)).terms == self._kept.terms:
                self._kept = kept
        self._entries: dict[str, int] | None = None

    def format_of(self, source: Source, detect: Callable[[Source], str | None]) -> str | None:
        key, stamp = key_of(source.path and source.path.absolute()), stamp_of([source.path])
        if stamp and (known := self._kept.formats.get(key)) and known[0] == stamp:
            return known[1]
        format = detect(source)
        if format and stamp:
            self._kept.formats[key] = stamp, format
        return format

    def grouped(self, sources: list[Source], format: str) -> list[list[Source]]:
        """As `readers.grouped_logs`, which may have to read the logs."""
        stamp = stamp_of(source.path for source in sources) if len(sources) > 1 else ""
        if stamp and (known := self._kept.groups.get(format)) and known[0] == stamp:
            return [[sources[number] for number in group] for group in known[1]]
        groups = readers.grouped_logs(sources, format)
        if stamp:
            numbers = {id(source): number for number, source in enumerate(sources)}
            self._kept.groups[format] = stamp, [[numbers[id(s)] for s in each] for each in groups]
        return groups

    def get(self, key: str) -> Mark | None:
        return self._kept.marks.get(key)

    def stands(self, mark: Mark) -> bool:
        """Whether nothing else has changed its runs, in a way that the log might put back."""
        if self._entries is None:
            self._entries = dict(self._journal.sql.rows("SELECT iri, seq FROM runs"))
        return mark.entries.items() <= self._entries.items()

    def put(self, key: str, mark: Mark) -> None:
        self._kept.marks[key] = mark

    def save(self) -> None:
        """Logs that were moved leave their marks, so the oldest go once they far outnumber runs."""
        kept, head = self._kept, self._journal.head()
        [(runs,)] = self._journal.sql.rows("SELECT COUNT(*) FROM runs")
        for table in (kept.marks, kept.formats):
            for key in list(table)[: -2 * runs - _SPARE_MARKS]:
                del table[key]
        data = msgspec.json.encode(kept)
        if kept.marks and data != self._read and head.generation == self._start.generation:
            write_cache(self._journal, _CACHE, head, data)
