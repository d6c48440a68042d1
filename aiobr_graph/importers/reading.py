"""Reading logs into runs that are ready to be written, in this process or in a helper."""

# Unlike Path's methods, os.path.isfile never raises.
# ruff: noqa: PTH113
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from aiobr_graph.files.sources import Source
from aiobr_graph.importers import growth, harbor, readers
from aiobr_graph.importers.label_sources import Labeller
from aiobr_graph.importers.log_file import Learned, Notices, RecordIndex
from aiobr_graph.importers.marks import Mark, look_at
from aiobr_graph.importers.sequels import extent_of
from aiobr_graph.importers.staging import StagedRun, prepare_run
from aiobr_graph.model.changes import LabelSources
from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.model.runs import RunRecord
from aiobr_graph.store.journal.transactions import Journal

Add = Callable[[StagedRun], None]


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What the user said of all the logs. `root` is the folder that holds all that was named."""

    format: str | None
    agent: str | None
    tags: Sequence[str]
    labels: LabelSources
    folders: Sequence[Path]
    root: str | None

    def place_of(self, source: Source) -> tuple[str | None, str | None]:
        """The name of the root, and a log's path from it."""
        if not os.path.isfile(source.name):
            return None, None
        path = os.path.relpath(source.name, self.root) if self.root else source.name
        return Path(self.root or "").name or None, Path(path).as_posix()


class Unit(NamedTuple):
    """Logs that go in together, whole or not at all. `number` is the first one's among the inputs.

    `paths` are all the files that their runs follow from; none if some are no regular files.
    `earlier` is the mark of their last reading.
    """

    number: int
    format: str
    sources: list[Source]
    trial: harbor.Trial | None
    paths: list[Path]
    earlier: Mark | None = None


class Read(NamedTuple):
    """`mark` is None if the logs cannot be known again. `unchanged` runs were not even read."""

    files: int
    mark: Mark | None
    unchanged: int = 0


class Share(NamedTuple):
    """What a helper's reader has found: the runs of each unit, and all else that it learned."""

    units: list[tuple[Read, list[StagedRun]]]
    learned: Learned
    notices: Notices
    label_files: tuple[set[str], dict[str, bool]]
    without_outcome: tuple[RunRecord, Source] | None


class LogReader:
    """`without_outcome` is the first run that has none, less what was said and done in it."""

    def __init__(self, journal: Journal, terms: Terms) -> None:
        self._journal, self._terms = journal, terms
        self.notices, self.index = Notices(), RecordIndex(journal)
        self.labeller = Labeller(terms.labels, terms.folders, self.notices.add)
        self.malformed: dict[Source, str] = {}
        self.without_outcome: tuple[RunRecord, Source] | None = None

    def detect(self, source: Source) -> str | None:
        return readers.detect_format(source, notify=self.notices.add, malformed=self.malformed)

    def format_of(self, source: Source) -> str | None:
        """The named format, or the detected one. In a folder, a file that is no log gives None."""
        if self._terms.format is None:
            return self.detect(source)
        with suppress(UnreadableError):
            if source.in_folder and not readers.detect_format(source, malformed=self.malformed):
                return None
        return self._terms.format

    def read(self, unit: Unit, add: Add) -> Read:
        earlier, sources = unit.earlier, unit.sources
        seen, has_grown = look_at(unit.paths, earlier.seen if earlier else None)
        mark = Mark(seen) if seen and unit.paths else None
        if unit.trial:
            trials = harbor.TrialReader(self.format_of, self.notices.add, self.index)
            format, runs, model = trials.read(unit.trial)
            self._stage(runs, sources, format, add)
            if mark:
                mark.model = model
            return Read(len({run.log for run in runs}), mark)
        if not (mark and self._can_grow(unit, mark)):
            self._stage(self._runs(sources, unit.format), sources, unit.format, add)
            return Read(len(sources), mark)
        size, grown = mark.seen.size, None
        if earlier and earlier.extents and has_grown:
            place = unit.paths[0], sources[0].name, unit.format
            log = growth.GrownLog(*place, earlier.seen.size, size, earlier.extents)
            grown = log.read(self._journal, self.index, self.notices.add)
        if earlier and grown:
            mark.extents, mark.entries = dict(earlier.extents), dict(earlier.entries)
            for sequel in grown.sequels:
                mark.extents[sequel.staged.iri] = sequel.extent
                add(sequel.staged)
                self.index.add(sequel.record)
        # What is appended while it is read belongs to the next reading.
        records = grown.new if grown else self._runs([sources[0].first_bytes(size)], unit.format)
        self._stage(records, sources, unit.format, add, mark)
        return Read(1, mark, grown.unchanged if grown else 0)

    def _can_grow(self, unit: Unit, mark: Mark) -> bool:
        is_long = len(unit.paths) == 1 and mark.seen.size > 2 * growth.WINDOWS[0]
        is_plain = readers.can_grow(unit.format) and unit.sources[0].begins_with(b"{")
        is_as_logged = self._terms.labels == LabelSources() and not self._terms.agent
        return is_long and is_plain and is_as_logged

    def _runs(self, sources: list[Source], format: str) -> Iterable[RunRecord]:
        return readers.read_log(*sources, format=format, notify=self.notices.add, index=self.index)

    def _stage(
        self,
        records: Iterable[RunRecord],
        group: list[Source],
        format: str,
        add: Add,
        mark: Mark | None = None,
    ) -> None:
        terms, by_name = self._terms, {source.name: source for source in group}
        base, settings = self._journal.head().base, self._journal.settings()
        version = readers.reader_version(format)
        own: dict[str, Any] = {"agent": terms.agent} if terms.agent else {}
        for record in records:
            source = by_name.get(record.log or "", group[0])
            folder, log = terms.place_of(source)
            record = replace(record, log=log, log_folder=folder)
            given = own | {"tags": terms.tags} | self.labeller.labels(record, source)
            add(staged := prepare_run(record, source.name, base, settings, given, version))
            if mark and not record.is_excerpt:
                mark.extents[staged.iri] = extent_of(record)
            is_open = record.outcome == "unknown" and not (record.parent_id or terms.labels.outcome)
            if is_open and not self.without_outcome:
                self.without_outcome = replace(record, steps=(), closing_messages=()), source
            self.index.add(record)

    def adopt(self, share: Share) -> bool:
        """Take in a helper's findings, unless this reader knows what would have changed them."""
        if not self.index.adopt(share.learned):
            return False
        self.notices.adopt(share.notices)
        files, found = share.label_files
        self.labeller.files |= files
        self.labeller.found |= {n: f or self.labeller.found.get(n, False) for n, f in found.items()}
        self.without_outcome = self.without_outcome or share.without_outcome
        return True


def read_share(journal: Journal, job: tuple[Terms, list[Unit]]) -> Share:
    """A helper's work. It knows the ledger, but nothing of the logs before its own."""
    terms, units = job
    reader, found = LogReader(journal, terms), []
    for unit in units:
        runs: list[StagedRun] = []
        found.append((reader.read(unit, runs.append), runs))
    label_files = reader.labeller.files, reader.labeller.found
    return Share(found, reader.index.learned, reader.notices, label_files, reader.without_outcome)
