"""Files of outcomes (CSV, JSON or JSON Lines), whose rows name runs by IRI or by task."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from aiobr_graph.files.json_records import Record, read_records
from aiobr_graph.files.sources import Source
from aiobr_graph.importers.fields import name_of, outcome_of
from aiobr_graph.model.errors import InvalidDataError, NotFoundError, UnreadableError
from aiobr_graph.model.json_values import as_text
from aiobr_graph.model.runs import RunSummary
from aiobr_graph.model.validation import Finding
from aiobr_graph.store.catalogue import resolve
from aiobr_graph.store.journal.transactions import Journal
from aiobr_graph.store.trajectories import list_runs
from aiobr_graph.text.names import short

# Each field with the names that its column may have, in order of preference.
_COLUMNS = {
    "run": ("iri", "runiri", "runid", "run", "trajectory", "trajectoryiri", "trajectoryid", "id"),
    "task": ("task", "taskid", "taskname", "instanceid"),
    "outcome": ("outcome", "label", "success", "passed", "resolved", "result", "reward", "status"),
    "agent": ("agent",),
    "model": ("model",),
}
# An evaluation's own table may have these besides.
_MORE_COLUMNS = {
    "log": ("log", "logfile", "logpath", "file", "filename", "path", "sessionid"),
    "outcome": ("tasksuccess", "issuccess", "correct", "iscorrect", "solved", "score"),
}
_JSON = re.compile(r"\s*(\{|\[\s*[\[{\]])")

_DELIMITERS = ",;\t|"


class Row(NamedTuple):
    """The cells of a row, without spaces around them, and the line on which it begins."""

    line: int
    cells: list[str]


@dataclass(frozen=True, kw_only=True)
class _Label:
    """One row. `outcome` is as it was written. `agent` and `model` narrow a task's runs.

    A file that does not say whether a name is a run's or a task's gives it as both.
    """

    line: int
    outcome: str
    run: str | None = None
    task: str | None = None
    agent: str | None = None
    model: str | None = None


def labels_in(source: Source, journal: Journal) -> list[tuple[str, str]]:
    """Pairs of a run's IRI and its outcome. A row for one run overrides a row for its task."""
    labels, runs = _read_labels(source), _Runs(journal)
    findings: list[Finding] = []
    # Each run's outcome and its line, from the rows that name the run and from those of its task.
    by_run: dict[RunSummary, tuple[str, int]] = {}
    by_task: dict[RunSummary, tuple[str, int]] = {}
    for label in labels:
        try:
            outcome = _outcome(label)
            matched, names_run = runs.matching(label)
            chosen = by_run if names_run else by_task
            for run in matched:
                earlier, line = chosen.setdefault(run, (outcome, label.line))
                if earlier != outcome:
                    raise ValueError(
                        f"{short(run.id)} is {outcome} here, but {earlier} on line {line}"
                    )
        except ValueError as error:
            findings.append(Finding(message=str(error), file=source.name, line=label.line))
    if findings:
        raise InvalidDataError(findings)
    # An edited `aiobr runs` listing has `unknown` for the rest. A label would fix that for good.
    return [
        (run.id, outcome)
        for run, (outcome, _) in (by_task | by_run).items()
        if not outcome == run.outcome == "unknown"
    ]


def _outcome(label: _Label) -> str:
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

    def matching(self, label: _Label) -> tuple[list[RunSummary], bool]:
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
        if label.run and not numeric:
            with suppress(NotFoundError):
                if run := self._by_name.get(resolve(self._journal, label.run)):
                    return [run], True
        if label.run is None:
            narrowed = " with that agent and model" if label.agent or label.model else ""
            raise ValueError(f"no run{narrowed} has the task {label.task!r}")
        raise ValueError(f"no run has the id or the task {label.run!r}")

    def _of_task(self, label: _Label) -> list[RunSummary]:
        task = label.task or label.run or ""
        # Spreadsheets write 17 as 17.0, and guard text with an apostrophe.
        spellings = (task, task.removesuffix(".0"), task.removeprefix("'"))
        runs = next((self._by_task[each] for each in spellings if each in self._by_task), [])
        return [
            run
            for run in runs
            if label.agent in (None, run.agent) and label.model in (None, run.model)
        ]


def _read_labels(source: Source) -> list[_Label]:
    """The rows that give an outcome. One whose outcome is blank is not labelled yet."""
    text = source.read()
    if is_json(text):
        labels = [
            label
            for each in read_records(source, refuse_truncated_line)
            for label in _from_json(each)
        ]
    else:
        labels = list(_from_csv(text, source.name))
    return [label for label in labels if label.outcome]


def is_json(text: str) -> bool:
    return _JSON.match(text) is not None


def refuse_truncated_line(what: str, place: str) -> NoReturn:
    raise UnreadableError(f"{place}  ends in the middle of a value")


def column_named(columns: list[str], *names: str) -> int | None:
    """The index of the first of these columns, ignoring letter case, spaces and underscores."""
    plain = [_normalised_name(column) for column in columns]
    return next(
        (plain.index(_normalised_name(name)) for name in names if _normalised_name(name) in plain),
        None,
    )


def known_column(columns: list[str], field: str) -> int | None:
    """The index of the column that has one of the usual names for a field."""
    names = [*_COLUMNS.get(field, ()), *_MORE_COLUMNS.get(field, ())]
    # These two often hold something else, so they are tried last.
    return column_named(columns, *sorted(names, key=lambda name: name in ("result", "status")))


def value_column(columns: list[str], fact: str, field: str | None) -> int | None:
    """The index of the column that the user named, or else of one with a usual name."""
    return column_named(columns, field) if field else known_column(columns, fact)


def rows_below(header: Row, rows: list[Row], name: str) -> Iterator[Row]:
    """The rows of data, without any that repeats the header."""
    for row in rows[rows.index(header) + 1 :]:
        if any(row.cells[len(header.cells) :]):
            raise UnreadableError(
                f"{name}:{row.line}  has more cells than the header on line {header.line};"
                " put quotation marks around a cell that holds the delimiter"
            )
        if row.cells != header.cells:
            yield row


def _normalised_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _positions(names: list[str]) -> dict[str, int]:
    found = {field: column_named(names, *known) for field, known in _COLUMNS.items()}
    return {field: at for field, at in found.items() if at is not None}


def _is_header(cells: list[str]) -> bool:
    positions = _positions(cells)
    return "outcome" in positions and ("run" in positions or "task" in positions)


def _is_pair(cells: list[str]) -> bool:
    return len(cells) == 2 and outcome_of(cells[1]) is not None


def _label(line: int, positions: dict[str, int], values: list[Any]) -> _Label:
    given = {field: values[at] for field, at in positions.items() if at < len(values)}
    outcome = given.pop("outcome", None)
    names = {field: name_of(value) for field, value in given.items()}
    return _Label(line=line, outcome="" if outcome is None else as_text(outcome).strip(), **names)


def _pair(line: int, name: Any, outcome: Any) -> _Label:
    return _label(line, {"run": 0, "task": 0, "outcome": 1}, [name, outcome])


def _from_csv(text: str, name: str) -> Iterator[_Label]:
    rows = read_rows(text, name, _is_header)
    header = next((row for row in rows if _is_header(row.cells)), None)
    if header is None:
        yield from _from_pairs(read_rows(text, name, _is_pair), name)
        return
    positions = _positions(header.cells)
    yield from (_label(row.line, positions, row.cells) for row in rows_below(header, rows, name))


def _from_pairs(rows: list[Row], name: str) -> Iterator[_Label]:
    if not rows or not _is_pair(rows[0].cells):
        raise UnreadableError(
            f"{name}:{rows[0].line if rows else 1}  has no header that names the columns;"
            " it needs `outcome`, and `id` or `task`"
        )
    for row in rows:
        if len(row.cells) != 2:
            raise UnreadableError(f"{name}:{row.line}  must have a run or a task, and an outcome")
        yield _pair(row.line, *row.cells)


def _from_json(record: Record) -> Iterator[_Label]:
    value = record.value
    if isinstance(value, list):
        if len(value) == 2 and name_of(value[0]):
            yield _pair(record.line, *value)
        else:
            yield from (label for element in record.elements() for label in _from_json(element))
    elif not isinstance(value, dict):
        raise record.expected("an object with `outcome`, and `id` or `task`")
    elif _is_header(list(value)):
        yield _label(record.line, _positions(list(value)), list(value.values()))
    elif lists := [key for key, each in value.items() if isinstance(each, list)]:
        if len(lists) > 1:
            raise record.error(f"is ambiguous: the labels may be in {' or '.join(lists[:3])}")
        yield from _from_json(record.field(lists[0]))
    elif isinstance(record.get("labels"), dict):
        yield from _from_json(record.field("labels"))
    elif _positions(list(value)).keys() & {"run", "task", "outcome"}:
        raise record.error("must have `outcome`, and `id` or `task`")
    else:
        yield from (_from_mapping_entry(record.field(key), key) for key in value)


def _from_mapping_entry(record: Record, name: str) -> _Label:
    """An entry of an object that maps runs or tasks to their outcomes."""
    if not isinstance(record.value, dict):
        return _pair(record.line, name, record.value)
    at = _positions(list(record.value)).get("outcome")
    if at is None:
        raise record.error("must have an `outcome`")
    return _pair(record.line, name, list(record.value.values())[at])


def read_rows(text: str, name: str, fits: Callable[[list[str]], bool]) -> list[Row]:
    """The rows that are not blank, split by the delimiter under which the first row `fits`.

    Rows before that one, such as a title, are kept for the caller to judge.
    """
    readings = [_rows(text, delimiter) for delimiter in _DELIMITERS]

    def first_fit(reading: tuple[list[Row], str | None]) -> float:
        return next((row.line for row in reading[0] if fits(row.cells)), float("inf"))

    rows, fault = min(readings, key=first_fit)
    if fault:
        raise UnreadableError(f"{name}:{fault}")
    return rows


def _rows(text: str, delimiter: str) -> tuple[list[Row], str | None]:
    """The rows up to any fault, and its line and cause."""
    # The module's limit on a cell is global, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = io.StringIO("\n".join(line.rstrip(" ") for line in text.split("\n")))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows: list[Row] = []
    line = 1
    for cells in reader:
        if any(cell.strip() for cell in cells):
            rows.append(Row(line, [cell.strip() for cell in cells]))
        line = reader.line_num + 1
    if rows and "\n" in rows[-1].cells[-1] and text.count('"') % 2:
        return rows, f"{rows[-1].line}  opens a quotation mark that is never closed"
    return rows, None
