"""`--outcome-from` and `--task-from`: labels from a file near a log, from its path or a table."""

# Unlike Path's methods, os.path.abspath leaves links be, and isfile and isdir never raise.
# ruff: noqa: PTH100, PTH113
import os
import re
import shlex
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from aiobr_graph.files.json_records import Record, read_records
from aiobr_graph.files.sources import Source, one_source
from aiobr_graph.importers.fields import dig, name_of, number_of, outcome_of, verdict_of
from aiobr_graph.importers.labels import (
    column_named,
    is_json,
    known_column,
    read_rows,
    refuse_truncated_line,
    rows_below,
    value_column,
)
from aiobr_graph.importers.log_file import Notify, ignore
from aiobr_graph.model.changes import LabelSources
from aiobr_graph.model.errors import AiobrError, UnreadableError, UsageError
from aiobr_graph.model.json_values import as_text
from aiobr_graph.model.runs import RunRecord

_FOLDER = re.compile(r"folder(?::([1-9][0-9]?))?")
# A colon that a slash follows belongs to a Windows path.
_FILE_AND_FIELD = re.compile(r"(.+?)(?::([^\\/:][^:]*))?", re.S)
_EXTENSIONS = re.compile(r"(\.(traj|jsonl?|ndjson|txt|log|gz|zst))+\Z", re.I)

_FILES_TRIED = 10
_LARGEST_TABLE = 4 * 2**20
_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl")


class _Row(NamedTuple):
    line: int
    keys: list[str]
    value: Any


class _Table:
    """An evaluation's results, under its own column names."""

    def __init__(self, file: str, rows: Iterable[_Row]) -> None:
        self._file = file
        self._by_first_key: dict[str, list[_Row]] = {}
        for row in rows:
            keys = [_normalised_key(key) for key in row.keys]
            if all(keys) and row.value not in (None, ""):
                self._by_first_key.setdefault(keys[0], []).append(row._replace(keys=keys))

    def row_for(self, names: Sequence[str], log: str) -> _Row | None:
        """The row whose keys are all among a run's `names`, which are the most specific first."""
        for name in names:
            rows = [r for r in self._by_first_key.get(name, ()) if set(r.keys) <= set(names)]
            if other := next((row for row in rows if row.value != rows[0].value), None):
                raise UnreadableError(
                    f"{self._file}:{other.line}  and line {rows[0].line} both fit {log}, and "
                    "differ; name the columns that tell them apart with --match"
                )
            if rows:
                return rows[0]
        return None


def _csv_table(text: str, file: str, fact: str, field: str | None, match: Sequence[str]) -> _Table:
    def is_header(cells: list[str]) -> bool:
        named = all(column_named(cells, column) is not None for column in match)
        return len(cells) > 1 and value_column(cells, fact, field) is not None and named

    rows = read_rows(text, file, is_header)
    header = next((row for row in rows if is_header(row.cells)), None)
    if header is None:
        wanted = " and ".join([field or f"the {fact}", *match])
        found = ", ".join(rows[0].cells)[:200] if rows else "nothing"
        raise UnreadableError(
            f"{file}  has no header with a column for {wanted}; it begins with {found}. "
            "Name the column as FILE:COLUMN"
        )
    at = value_column(header.cells, fact, field) or 0
    keys = _key_columns(header.cells, match, at)
    padded = ((r.line, r.cells + [""] * len(header.cells)) for r in rows_below(header, rows, file))
    return _Table(file, (_Row(line, [cells[k] for k in keys], cells[at]) for line, cells in padded))


def _json_table(
    records: list[Record], fact: str, field: str | None, match: Sequence[str]
) -> _Table:
    def row(record: Record) -> _Row:
        if not isinstance(record.value, dict):
            raise record.expected("an object")
        columns, values = list(record.value), list(record.value.values())
        at, value = value_column(columns, fact, field), _field(record.value, fact, field)
        keys = [name_of(values[key]) or "" for key in _key_columns(columns, match, at)]
        return _Row(record.line, keys if keys and len(keys) >= len(match) else [""], value)

    lists = (each.elements() if isinstance(each.value, list) else [each] for each in records)
    return _Table(records[0].file, (row(record) for each in lists for record in each))


def _key_columns(columns: list[str], match: Sequence[str], value: int | None) -> list[int]:
    """Those that the user named, else the one that names a log, a task or a run, else the first."""
    if match:
        return [at for name in match if (at := column_named(columns, name)) is not None]
    known = (known_column(columns, fact) for fact in ("log", "task", "run"))
    return [at for at in (*known, *range(len(columns))) if at is not None and at != value][:1]


def _normalised_key(key: str) -> str:
    """Spreadsheets write 17 as 17.0 and guard text with an apostrophe; Windows has backslashes."""
    key = unicodedata.normalize("NFC", key).removeprefix("'")
    key = key.replace("\\", "/").removeprefix("./").removesuffix("/")
    return key.removesuffix(".0") if key.removesuffix(".0").isdecimal() else key


def _stem(file: str) -> str:
    """A log's name without its folder and its extensions."""
    return _EXTENSIONS.sub("", Path(file).name)


class _Found(NamedTuple):
    value: Any
    place: str


def names_a_file(sources: LabelSources) -> bool:
    specs = filter(None, (sources.outcome, sources.task))
    return any(spec != "name" and not _FOLDER.fullmatch(spec) for spec in specs)


class Labeller:
    """Gives runs the task and the outcome that `sources` point to.

    `files` are those that it read, and `found` says of each name whether it met such a file.
    """

    def __init__(self, sources: LabelSources, roots: Sequence[Path], notify: Notify) -> None:
        self._sources, self._roots, self._notify = sources, roots, notify
        self._match = (sources.match,) if isinstance(sources.match, str) else tuple(sources.match)
        self._content = lru_cache(maxsize=8)(self._load)
        self.files: set[str] = set()
        self.found: dict[str, bool] = {}
        for spec in (sources.outcome, sources.task):
            if spec is None or _FOLDER.fullmatch(spec):
                continue
            if spec.startswith("folder:") or not _FILE_AND_FIELD.fullmatch(spec):
                raise UsageError(
                    f"{spec!r} is no source of labels; write FILE, FILE:FIELD, name or folder:N, "
                    "where folder:1 holds the log"
                )

    def labels(self, run: RunRecord, log: Source) -> dict[str, Any]:
        """The task and outcome fields for a run. Evaluations do not grade sub-agents' runs."""
        given: dict[str, Any] = {}
        if (spec := self._sources.task) and run.parent_id is None:
            found = self._find("task", spec, run, log)
            if found and (task := name_of(found.value)):
                given, run = {"task": task}, replace(run, task=task)
            else:
                self._notify(f"Runs for which {spec} gives no task", log.name)
        if (spec := self._sources.outcome) and run.parent_id is None:
            found = self._find("outcome", spec, run, log)
            if found is None or found.value in (None, ""):
                self._notify(f"Runs for which {spec} gives no outcome", log.name)
            elif verdict := _verdict(found.value):
                given |= verdict
            else:
                self._notify(
                    "Outcomes that are no number, nor a word for success or failure",
                    f"{as_text(found.value)[:40]!r} in {found.place}",
                )
        return given

    def require_files(self) -> None:
        """Raise for a file name that was found for no log, as it is probably mistyped."""
        for name, found in self.found.items():
            if not found:
                raise UsageError(f"{name} is not beside any log, above one, or in this folder")

    def _find(self, fact: str, spec: str, run: RunRecord, log: Source) -> _Found | None:
        path = Path(os.path.abspath(log.name))
        if spec == "name":
            return _Found(_stem(log.name), log.name)
        if folder := _FOLDER.fullmatch(spec):
            above = path.parents[int(folder[1] or 1) - 1 :]
            return _Found(above[0].name, log.name) if above else None
        parts = _FILE_AND_FIELD.fullmatch(spec)
        assert parts
        name, field = parts[1].replace("{name}", _stem(log.name)), parts[2]
        folders = [Path(log.name).parent, *Path(log.name).parents, *self._roots, Path()]
        file = next((folder / name for folder in folders if os.path.isfile(folder / name)), None)
        self.found[parts[1]] = self.found.get(parts[1]) or file is not None
        if file is None:
            return None
        self.files.add(os.path.abspath(file))
        content = self._content(str(file), fact, field)
        names = [unicodedata.normalize("NFC", each) for each in _names(run, path)]
        if isinstance(content, _Table):
            row = content.row_for(names, log.name)
            return row and _Found(row.value, f"{file}:{row.line}")
        # A single value applies only to the log beside it. Any other file must name its runs.
        own = file == folders[0] / name and (not Path(name).is_absolute() or name != parts[1])
        return _Found(_value_in(content, fact, field, names, own=own), str(file))

    def _load(self, file: str, fact: str, field: str | None) -> Any:
        source = one_source(file)
        text = source.read()
        if not is_json(text):
            single = "\n" not in text.strip() and not field
            return text.strip() if single else self._table(text, file, fact, field)
        records = list(read_records(source, refuse_truncated_line))
        if len(records) == 1 and isinstance(records[0].value, dict) and ".jsonl" not in file:
            return records[0].value
        return _json_table(records, fact, field, self._match)

    def _table(self, text: str, file: str, fact: str, field: str | None) -> _Table:
        try:
            return _csv_table(text, file, fact, field, self._match)
        except UnreadableError as error:
            # It would be the same fault for every log.
            raise UsageError(str(error)) from None


def _names(run: RunRecord, log: Path) -> Iterator[str]:
    """The names by which a row may refer to a run, the most specific first."""
    tails = ["/".join(log.parts[start:]) for start in range(1, len(log.parts))]
    yield from (run.id, run.id.partition(":")[2], log.as_posix(), *tails, _stem(log.name))
    for folder in log.parents:
        yield from ("/".join(folder.parts[start:]) for start in range(1, len(folder.parts) - 1))
    yield from filter(None, (run.task, *log.parent.parts[:0:-1], run.agent, run.model))


def _value_in(document: Any, fact: str, field: str | None, names: list[str], *, own: bool) -> Any:
    """The run's value in a JSON document: a field, an entry under its name, or a list's having it.

    A plain field counts only if the document is the log's `own`.
    """
    if not isinstance(document, dict):
        return document if own else None
    key = next((name for name in names if name in document), None)
    value = _field(document, fact, field)
    if isinstance(value, list):
        return any(name_of(each) in names for each in value)
    if isinstance(value, dict):
        return next((value[name] for name in names if name in value), None)
    if own and value is not None:
        return value
    entry = document.get(key)
    return _field(entry, fact, field) if isinstance(entry, dict) else entry


def _field(value: dict[str, Any], fact: str, field: str | None) -> Any:
    keys = list(value)
    at = value_column(keys, fact, field)
    return dig(value, *(field or "").split(".")) if at is None else value[keys[at]]


def _verdict(value: Any) -> dict[str, Any] | None:
    number = value.replace(",", ".") if isinstance(value, str) else value
    if not isinstance(value, bool) and (reward := number_of(number)) is not None:
        return verdict_of({"reward": reward})
    outcome = outcome_of(value)
    return {"outcome": outcome} if outcome else None


def outcome_hint(run: RunRecord, log: Source, skipped: Sequence[Source]) -> str | None:
    """A notice that names a skipped file near the log which seems to hold its outcome.

    The file is not used, since it may grade something other than the run.
    """
    stem = _stem(log.name)
    for file in islice(_tables_near(Path(log.name), skipped), _FILES_TRIED):
        own = file.name.startswith(f"{stem}.")
        source = "{name}" + file.name.removeprefix(stem) if own else file.name
        labeller = Labeller(LabelSources(outcome=source), (), ignore)
        with suppress(AiobrError, OSError):
            if file.stat().st_size <= _LARGEST_TABLE and labeller.labels(run, log):
                flag = f"--outcome-from {shlex.quote(source)}"
                return f"{file} seems to give outcomes. To take them, add {flag}"
    return None


def _tables_near(log: Path, skipped: Sequence[Source]) -> Iterator[Path]:
    """The nearest first, and of those the one that is named after the log."""
    tables = [Path(each.name) for each in skipped if each.name.lower().endswith(_TABLE_SUFFIXES)]
    for folder in log.parents:
        there = (table for table in tables if table.parent == folder)
        yield from sorted(there, key=lambda table: not table.name.startswith(_stem(log.name)))
