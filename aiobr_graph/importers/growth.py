"""Reading a log that has grown from a little before where the last reading ended."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ahocorasick_rs import BytesAhoCorasick

from aiobr_graph.files.json_records import read_records
from aiobr_graph.files.sources import text_source
from aiobr_graph.importers import readers
from aiobr_graph.importers.log_file import Notices, Notify, RecordIndex, ignore
from aiobr_graph.importers.sequels import Continued, Extent, UnsureError, continued, require
from aiobr_graph.model.errors import InvalidDataError, UnreadableError
from aiobr_graph.model.runs import RunRecord
from aiobr_graph.store.journal.transactions import Journal

WINDOWS = (2**18, 2**21, 2**24)
"""In bytes. A log that is no larger than twice the first is read whole."""
_CHUNK = 2**22


class Growth(NamedTuple):
    """`new` runs lie wholly in the window. The others are stored, and have gained a sequel."""

    new: list[RunRecord]
    sequels: list[Continued]
    unchanged: int


class GrownLog(NamedTuple):
    """A file that went as far as `before` when it gave its runs these `extents`."""

    path: Path
    name: str
    format: str
    before: int
    size: int
    extents: Mapping[str, Extent]

    def read(self, journal: Journal, index: RecordIndex, notify: Notify) -> Growth | None:
        for width in WINDOWS:
            with suppress(UnsureError, InvalidDataError, UnreadableError, OSError):
                if 2 * (width + self.size - self.before) <= self.size:
                    return self._read_window(width, journal, index, notify)
        return None

    def _read_window(
        self, width: int, journal: Journal, index: RecordIndex, notify: Notify
    ) -> Growth:
        earlier, later = Notices(), Notices()
        then, now = (
            {index.iri(run.id): run for run in self._runs(text, notices.add, index)}
            for text, notices in zip(self._window(width), (earlier, later), strict=True)
        )
        require(then.keys() <= now.keys())
        new, sequels = [], []
        for iri, run in now.items():
            if run == then.get(iri):
                continue
            if run.is_excerpt or not (iri in then or iri in self.extents):
                new.append(run)
            else:
                require(iri in then and iri in self.extents)
                sequels.append(
                    continued(journal, iri, self.extents[iri], then[iri], run, self.name)
                )
        for each in later.report().passed_over:
            if (count := each.count - earlier.count(each.what)) > 0:
                notify(each.what, each.examples[-1], count)
        return Growth(new, sequels, len(self.extents) - len(sequels))

    def _runs(self, text: bytes, notify: Notify, index: RecordIndex) -> Iterator[RunRecord]:
        source = text_source(self.name, text)
        return readers.read_log(
            source, format=self.format, notify=notify, index=index, is_window=True
        )

    def _window(self, width: int) -> tuple[bytes, bytes]:
        """The first line, which may name the session, and the last ones. The others are blank."""
        with self.path.open("rb") as file:
            first = file.readline(_CHUNK)
            file.seek(self.before - width)
            file.readline()
            start = file.tell()
            require(len(first) <= start < self.before and first.endswith(b"\n"))
            old, added = file.read(self.before - start), file.read(self.size - self.before)
            lines = text_source(self.name, first + old[old.rfind(b"\n") + 1 :] + added)
            names: set[str] = set()
            for record in read_records(lines, ignore):
                found = readers.references(self.format, record) if record.line > 1 else ()
                require(found is not None)
                names.update(found or ())
            file.seek(len(first))
            head = first + b"\n" * _lines_without(names, file, start)
        return head + old, head + old + added


def _lines_without(names: set[str], file: BinaryIO, end: int) -> int:
    """How many lines lie before `end`. None of them may hold one of the names."""
    finder = BytesAhoCorasick([name.encode(errors="replace") for name in names]) if names else None
    count = 0
    while (left := end - file.tell()) > 0:
        data = file.read(min(left, _CHUNK)) + (file.readline() if left > _CHUNK else b"")
        require(bool(data) and not (finder and finder.find_matches_as_indexes(data)))
        count += data.count(b"\n")
    return count
