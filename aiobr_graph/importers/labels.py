"""Finding the runs that a file of outcomes means."""

from contextlib import suppress

from aiobr_graph.files.sources import Source
from aiobr_graph.importers.label_files import Label, read_labels
from aiobr_graph.importers.metadata import outcome_of
from aiobr_graph.model.errors import InvalidDataError, NotFoundError
from aiobr_graph.model.findings import Finding
from aiobr_graph.model.runs import RunSummary
from aiobr_graph.store.catalogue import resolve
from aiobr_graph.store.journal.transactions import Journal
from aiobr_graph.store.trajectories import list_runs
from aiobr_graph.text.names import short


def labels_in(source: Source, journal: Journal) -> list[tuple[str, str]]:
    """Pairs of a run's IRI and its outcome. A row for one run beats a row for its whole task."""
    labels, runs = read_labels(source), _Runs(journal)
    findings: list[Finding] = []
    chosen: dict[bool, dict[RunSummary, tuple[str, int]]] = {False: {}, True: {}}
    for label in labels:
        try:
            outcome = _outcome(label)
            meant, by_name = runs.meant_by(label)
            for run in meant:
                earlier, line = chosen[by_name].setdefault(run, (outcome, label.line))
                if earlier != outcome:
                    raise ValueError(
                        f"{short(run.id)} is {outcome} here, but {earlier} on line {line}"
                    )
        except ValueError as error:
            findings.append(Finding(message=str(error), file=source.name, line=label.line))
    if findings:
        raise InvalidDataError(findings)
    # An edited listing of runs still says `unknown` of the rest, which must stay open to the log.
    return [
        (run.id, outcome)
        for run, (outcome, _) in (chosen[False] | chosen[True]).items()
        if not outcome == run.outcome == "unknown"
    ]


def _outcome(label: Label) -> str:
    if outcome := outcome_of(label.outcome):
        return outcome
    raise ValueError(
        f"the outcome is {label.outcome[:80]!r}; it must be success, failure or unknown"
    )


class _Runs:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        with journal.snapshot() as reader:
            runs = list_runs(reader, equal={})[::-1]
        self._by_name = {name: run for run in runs for name in (run.id, short(run.id))}
        self._by_task: dict[str, list[RunSummary]] = {}
        for run in runs:
            if run.task is not None:
                self._by_task.setdefault(run.task, []).append(run)

    def meant_by(self, label: Label) -> tuple[list[RunSummary], bool]:
        """The runs of a row, and whether it names one run and not a task."""
        if label.run is None and label.task is None:
            raise ValueError("the row has an outcome, but names no run and no task")
        if label.run in self._by_name:
            return [self._by_name[label.run or ""]], True
        # A column called `id` may hold tasks, or only number the rows.
        may_be_task = label.run in (None, label.task) or not {":", "/"} & set(label.run or "")
        if may_be_task and (runs := self._of_task(label)):
            return runs, False
        # A short number is a mistyped task far more often than the start of a run's id.
        numeric = label.run is not None and label.run.isdecimal() and len(label.run) < 8
        with suppress(NotFoundError):
            if (
                label.run
                and not numeric
                and (run := self._by_name.get(resolve(self._journal, label.run)))
            ):
                return [run], True
        if label.run is None:
            narrowed = " with that agent and model" if label.agent or label.model else ""
            raise ValueError(f"no run{narrowed} has the task {label.task!r}")
        raise ValueError(f"no run has the id or the task {label.run!r}")

    def _of_task(self, label: Label) -> list[RunSummary]:
        task = label.task or label.run or ""
        # Spreadsheets write 17 as 17.0, and guard text with an apostrophe.
        spellings = (task, task.removesuffix(".0"), task.removeprefix("'"))
        runs = next((self._by_task[each] for each in spellings if each in self._by_task), [])
        return [
            run
            for run in runs
            if label.agent in (None, run.agent) and label.model in (None, run.model)
        ]
