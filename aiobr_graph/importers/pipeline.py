"""One import: any number of files, each of which goes in whole or not at all."""

# Unlike Path's methods, os.path.abspath leaves links be, and isfile and isdir never raise.
# ruff: noqa: PTH100, PTH112, PTH113
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from aiobr_graph.files.sources import Source, find_sources
from aiobr_graph.importers import harbor
from aiobr_graph.importers.label_sources import Labeller, outcome_hint
from aiobr_graph.importers.log_file import RecordIndex
from aiobr_graph.importers.readers import detect_format, grouped_logs, read_log, reader_version
from aiobr_graph.importers.staging import Stage, StagedRun, prepare_run
from aiobr_graph.importers.storing import store_runs
from aiobr_graph.model.changes import ImportReport, LabelSources, PassedOver
from aiobr_graph.model.errors import AiobrError, InvalidDataError, UnreadableError
from aiobr_graph.model.runs import RunRecord
from aiobr_graph.store.journal.transactions import Journal

LINKED_FORMATS = ("jsonld", "turtle", "trig", "nquads")
_MOST_EXAMPLES = 100

# Called with what is being done, how much of it is done, and of how much where that is known.
Progress = Callable[[str, int, int | None], None]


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
        self._root = None
        # Paths on two drives have no common folder.
        with suppress(ValueError):
            self._root = os.path.commonpath([os.path.abspath(p) for p in (*self.folders, *files)])

    def place_of(self, source: Source) -> tuple[str | None, str | None]:
        """The name of the one folder that holds all that was named, and a log's path from it."""
        if not os.path.isfile(source.name):
            return None, None
        path = os.path.relpath(source.name, self._root) if self._root else source.name
        return Path(self._root or "").name or None, Path(path).as_posix()


class Notices:
    """Counts what is skipped, by kind, since a thousand logs may give the same notice."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, dict[str, None]] = {}

    def add(self, what: str, where: str, count: int = 1) -> None:
        self._counts[what] += count
        if len(examples := self._examples.setdefault(what, {})) < _MOST_EXAMPLES:
            examples[where] = None

    def report(self) -> ImportReport:
        passed_over = tuple(
            PassedOver(what=what, count=count, examples=tuple(self._examples[what]))
            for what, count in self._counts.items()
        )
        return ImportReport(notices=tuple(map(str, passed_over)), passed_over=passed_over)


class Import:
    """Linked data is written as it is read. Logs are staged, then written in wall-time order."""

    def __init__(self, journal: Journal, inputs: Inputs, options: ImportOptions) -> None:
        self._journal, self._inputs, self._options = journal, inputs, options
        self._notices = Notices()
        self._labeller = Labeller(options.labels, inputs.folders, self._notices.add)
        self._skipped: list[Source] = []
        self._malformed: dict[Source, str] = {}
        self._first_without_outcome: tuple[RunRecord, Source] | None = None
        self._staged = 0
        self.errors = list(inputs.errors)

    def run(self) -> ImportReport:
        report, logs = ImportReport(), dict[str, list[Source]]()
        trials, others = harbor.split_trials(self._inputs.sources)
        for source in others:
            with self._collecting_errors():
                format = self._format(source)
                if format == "rdf" or format in LINKED_FORMATS:
                    report += self._import_linked(source, format)
                elif format is not None:
                    logs.setdefault(format, []).append(source)
                elif source.in_folder:
                    self._skipped.append(source)
                else:
                    raise UnreadableError(
                        f"{source.name}: not a log or linked data of any known format; "
                        "--from names the format, and then the cause is given"
                    )
        if logs or trials:
            with closing(Stage()) as stage:
                report += self._import_logs(logs, trials, stage)
        for other in self._skipped:
            if fault := self._malformed.get(other):
                self._notices.add("Files skipped, as their JSON is broken or unfinished", fault)
            elif os.path.abspath(other.name) not in self._labeller.files:
                self._notices.add("Files skipped, as they are not logs", other.name)
        hint = self._first_without_outcome and outcome_hint(
            *self._first_without_outcome, self._skipped
        )
        return report + self._notices.report() + ImportReport(notices=(hint,) if hint else ())

    @contextmanager
    def _collecting_errors(self, undo: Callable[[], None] = lambda: None) -> Iterator[None]:
        try:
            yield
        except (InvalidDataError, UnreadableError) as error:
            undo()
            self.errors.append(error)

    def _format(self, source: Source) -> str | None:
        """The named format, or the detected one. In a folder, a file that is no log gives None."""
        named = self._options.format
        if named is None:
            return detect_format(source, notify=self._notices.add, malformed=self._malformed)
        with suppress(UnreadableError):
            if source.in_folder and detect_format(source, malformed=self._malformed) is None:
                return None
        return named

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

    def _import_logs(
        self, logs: dict[str, list[Source]], trials: list[harbor.Trial], stage: Stage
    ) -> ImportReport:
        numbers = {id(source): number for number, source in enumerate(self._inputs.sources)}
        index, files = RecordIndex(self._journal), dict[int, int]()
        for format, sources in logs.items():
            for group in grouped_logs(sources, format):
                number = numbers[id(group[0])]
                with self._collecting_errors(partial(stage.discard, number)):
                    runs = read_log(*group, format=format, notify=self._notices.add, index=index)
                    self._stage(runs, group, format, index, partial(stage.add, number))
                    files[number] = len(group)
        reader = harbor.TrialReader(self._format, self._notices.add, index)
        for trial in sorted(trials, key=lambda trial: not trial.logs):
            group = [*trial.logs, trial.source]
            number = numbers[id(group[0])]
            with self._collecting_errors(partial(stage.discard, number)):
                format, found = reader.read(trial)
                self._stage(found, group, format, index, partial(stage.add, number))
                files[number] = len({run.log for run in found})
        stage.drop_excerpts()
        if not (total := len(stage)):
            return ImportReport(files=sum(files.values()))
        self._labeller.require_files()
        stored, refused = store_runs(
            self._journal,
            stage,
            progress=lambda done: self._options.progress("Writing runs", done, total),
        )
        self.errors += refused.values()
        return stored + ImportReport(files=sum(files[n] for n in files if n not in refused))

    def _stage(
        self,
        records: Iterable[RunRecord],
        group: list[Source],
        format: str,
        index: RecordIndex,
        add: Callable[[RunRecord, StagedRun], None],
    ) -> None:
        options, by_name = self._options, {source.name: source for source in group}
        base, settings = self._journal.head().base, self._journal.settings()
        version = reader_version(format)
        own: dict[str, Any] = {"agent": options.agent} if options.agent else {}
        for record in records:
            source = by_name.get(record.log or "", group[0])
            folder, log = self._inputs.place_of(source)
            record = replace(record, log=log, log_folder=folder)
            given = own | {"tags": options.tags} | self._labeller.labels(record, source)
            add(record, prepare_run(record, source.name, base, settings, given, version))
            if record.outcome == "unknown" and not (record.parent_id or options.labels.outcome):
                self._first_without_outcome = self._first_without_outcome or (record, source)
            index.add(record)
            self._staged += 1
            options.progress("Reading runs", self._staged, None)
