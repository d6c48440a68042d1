"""One import: any number of files, each of which goes in whole or not at all."""

# Unlike Path's methods, os.path.abspath leaves links be, and isfile and isdir never raise.
# ruff: noqa: PTH100, PTH112, PTH113
import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from aiobr_graph.files.sources import Source, find_sources
from aiobr_graph.importers import harbor
from aiobr_graph.importers.label_sources import names_a_file, outcome_hint
from aiobr_graph.importers.marks import Marks, key_of, look_at
from aiobr_graph.importers.readers import reader_version
from aiobr_graph.importers.reading import LogReader, Read, Terms, Unit, read_share
from aiobr_graph.importers.staging import Stage, StagedRun
from aiobr_graph.importers.storing import Stored, store_runs
from aiobr_graph.model.changes import ImportReport, LabelSources, Progress
from aiobr_graph.model.errors import AiobrError, InvalidDataError, UnreadableError
from aiobr_graph.store.helpers import helping, in_jobs
from aiobr_graph.store.journal.transactions import Journal
from aiobr_graph.text.phrasing import counted

LINKED_FORMATS = ("jsonld", "turtle", "trig", "nquads")
_BYTES_A_JOB = 2**20
# A helper holds a job's runs in memory, where this process puts each aside as it comes.
_LARGEST_JOB = 32 * 2**20
# Logs are about this many times as large unpacked.
_PACKED = {".gz": 6, ".zst": 6, ".eval": 6}


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """`linked` holds the options of `linked.document_import.import_linked`."""

    format: str | None
    agent: str | None
    tags: Sequence[str]
    labels: LabelSources
    linked: dict[str, Any]
    progress: Progress


class Inputs:
    """The files under some paths, found once, since a pipe cannot be read again."""

    def __init__(self, paths: Sequence[str | os.PathLike[str]]) -> None:
        self.sources: list[Source] = []
        self.errors: list[AiobrError] = []
        self.folders = [Path(path) for path in paths if path != "-" and os.path.isdir(path)]
        for path in paths:
            try:
                self.sources.extend(find_sources([path]))
            except UnreadableError as error:
                self.errors.append(error)
        files = [
            Path(s.name).parent for s in self.sources if not s.in_folder and os.path.isfile(s.name)
        ]
        self.root: str | None = None
        # Paths on two drives have no common folder.
        with suppress(ValueError):
            self.root = os.path.commonpath([os.path.abspath(p) for p in (*self.folders, *files)])


class Import:
    """Linked data is written as it is read. Logs are staged, then written in wall-time order."""

    def __init__(self, journal: Journal, inputs: Inputs, options: ImportOptions) -> None:
        self._journal, self._inputs, self._options = journal, inputs, options
        self._terms = Terms(
            format=options.format,
            agent=options.agent,
            tags=options.tags,
            labels=options.labels,
            folders=inputs.folders,
            root=inputs.root,
        )
        self._reader, self._marks = LogReader(journal, self._terms), Marks(journal)
        self.errors = list(inputs.errors)

    def run(self) -> ImportReport:
        report, logs, skipped = ImportReport(), dict[str, list[Source]](), list[Source]()
        reader, notify = self._reader, self._reader.notices.add
        trials, others = harbor.split_trials(self._inputs.sources)
        for source in others:
            with self._collecting_errors():
                named = self._options.format and reader.format_of
                format = named(source) if named else self._marks.format_of(source, reader.detect)
                if format == "rdf" or format in LINKED_FORMATS:
                    report += self._import_linked(source, format)
                elif format is not None:
                    logs.setdefault(format, []).append(source)
                elif source.in_folder:
                    skipped.append(source)
                else:
                    raise UnreadableError(
                        f"{source.name}: not a log or linked data of any known format; "
                        "--from names the format, and then the cause is given"
                    )
        if logs or trials:
            report += self._import_logs(list(self._units(logs, trials)))
            self._marks.save()
        for other in skipped:
            if fault := reader.malformed.get(other):
                notify("Files skipped, as their JSON is broken or unfinished", fault)
            elif os.path.abspath(other.name) not in reader.labeller.files:
                notify("Files skipped, as they are not logs", other.name)
        hint = reader.without_outcome and outcome_hint(*reader.without_outcome, skipped)
        return report + reader.notices.report() + ImportReport(notices=(hint,) if hint else ())

    @contextmanager
    def _collecting_errors(self, undo: Callable[[], None] = lambda: None) -> Iterator[None]:
        try:
            yield
        except (InvalidDataError, UnreadableError) as error:
            undo()
            self.errors.append(error)

    def _import_linked(self, source: Source, format: str | None) -> ImportReport:
        from aiobr_graph.importers.linked import document_import

        options = self._options
        options.progress(f"Reading {source.name}", 0, None)
        return document_import.import_linked(
            self._journal,
            source,
            format=None if format == "rdf" else format,
            agent=options.agent,
            tags=options.tags,
            **options.linked,
        )

    def _units(self, logs: dict[str, list[Source]], trials: list[harbor.Trial]) -> Iterator[Unit]:
        numbers = {id(source): number for number, source in enumerate(self._inputs.sources)}
        for format, sources in logs.items():
            for group in self._marks.grouped(sources, format):
                yield self._unit(numbers[id(group[0])], format, group, None)
        for trial in sorted(trials, key=lambda trial: not trial.logs):
            group = [*trial.logs, trial.source]
            yield self._unit(numbers[id(group[0])], harbor.NAME, group, trial)

    def _unit(
        self, number: int, format: str, sources: list[Source], trial: harbor.Trial | None
    ) -> Unit:
        paths = [source.path for source in (trial.logs if trial else sources) if source.path]
        # A database keeps its latest changes in a file beside it.
        paths += trial.verdict_files() if trial else filter(os.path.isfile, map(_wal_of, paths[:]))
        # A file of labels may have changed, or another may have come before it.
        if names_a_file(self._terms.labels) or not all(source.path for source in sources):
            paths = []
        unit = Unit(number, format, sources, trial, paths)
        return unit._replace(earlier=self._marks.get(self._key(unit))) if paths else unit

    def _key(self, unit: Unit) -> str:
        terms, files = self._terms, [os.path.abspath(path) for path in unit.paths]
        own = (unit.trial.folder, terms.format) if unit.trial else unit.format
        chosen = [source.folders and sorted(source.folders) for source in unit.sources]
        has_folder = bool(Path(terms.root or "").name)
        given = terms.agent, list(terms.tags), terms.labels
        return key_of(files, own, reader_version(unit.format), chosen, given, has_folder)

    def _import_logs(self, units: list[Unit]) -> ImportReport:
        totals: Counter[str] = Counter()
        changed = {unit.number: unit for unit in units if not self._is_known(unit, totals)}
        with closing(Stage()) as stage:
            reads = self._read(list(changed.values()), stage)
            stage.drop_excerpts()
            stored, refused = dict[int, Stored](), dict[int, Any]()
            if total := len(stage):
                self._reader.labeller.require_files()
                writing = partial(self._options.progress, "Writing runs")
                stored, refused = store_runs(
                    self._journal, stage, progress=lambda done: writing(done, total)
                )
        self.errors += filter(None, refused.values())
        for number in reads.keys() - refused.keys():
            (files, mark, unchanged), outcome = reads[number], stored.get(number, Stored())
            counts = outcome.counts + Counter(files=files, unchanged=unchanged)
            totals += counts
            if mark:
                mark.files, mark.erased = files, counts["erased"]
                mark.runs = counts["trajectories"] + counts["amended"] + counts["unchanged"]
                mark.entries |= outcome.entries
                self._marks.put(self._key(changed[number]), mark)
        report = ImportReport(**totals, notices=(), passed_over=())
        whole = [changed[n]._replace(earlier=None) for n, error in refused.items() if not error]
        return report + self._import_logs(whole) if whole else report

    def _is_known(self, unit: Unit, totals: Counter[str]) -> bool:
        """Whether the ledger has all that is in it. Then its runs are counted in `totals`."""
        mark = unit.earlier
        if not (mark and _size(unit.paths) == mark.seen.size and self._marks.stands(mark)):
            return False
        seen, _ = look_at(unit.paths, mark.seen)
        if not (seen and seen.digest == mark.seen.digest):
            return False
        mark.seen = seen
        totals.update(files=mark.files, unchanged=mark.runs, erased=mark.erased)
        if unit.trial and mark.model:
            self._reader.index.add_model(unit.trial.setup, mark.model)
        return True

    def _read(self, units: list[Unit], stage: Stage) -> dict[int, Read]:
        sizes = {unit.number: _size([each.path for each in unit.sources]) for unit in units}
        title = f"Reading {counted(sum(len(unit.sources) for unit in units), 'file')}, in MB"
        total, done, reads = sum(sizes.values()), 0, {}

        def show(more: int) -> None:
            megabytes = math.ceil(total / 1e6)
            self._options.progress(title, min((done + more) // 10**6, megabytes), megabytes or None)

        def add(unit: Unit, run: StagedRun) -> None:
            stage.add(unit.number, run)
            show(sum(source.reached[0] for source in unit.sources))

        def weight(unit: Unit) -> float:
            packed = _PACKED.get(Path(unit.sources[0].name).suffix, 1)
            return packed * sizes[unit.number] / _BYTES_A_JOB

        jobs = in_jobs(units, weight)
        offered = [
            (self._terms, job) if sum(map(weight, job)) * _BYTES_A_JOB <= _LARGEST_JOB else None
            for job in jobs
        ]
        with helping(self._journal, read_share, offered) as shares:
            for job, share in zip(jobs, shares, strict=True):
                found = share.units if share and self._reader.adopt(share) else []
                for unit, (reads[unit.number], runs) in zip(job, found, strict=False):
                    for run in runs:
                        stage.add(unit.number, run)
                for unit in job:
                    if not found:
                        with self._collecting_errors(partial(stage.discard, unit.number)):
                            reads[unit.number] = self._reader.read(unit, partial(add, unit))
                    done += sizes[unit.number]
                    show(0)
        return reads


def _wal_of(path: Path) -> Path:
    return Path(f"{path}-wal")


def _size(paths: Sequence[Path | None]) -> int:
    with suppress(OSError):
        return sum(path.stat().st_size for path in paths if path)
    return 0
