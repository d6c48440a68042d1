"""Outcomes and tasks from where evaluations leave them: beside a log, in its path, in a table."""

# Unlike Path's methods, os.path.abspath leaves links be, and isfile and isdir never raise.
# ruff: noqa: PTH100, PTH113
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from aiobr_graph.files.json_records import read_records
from aiobr_graph.files.sources import Source, one_source
from aiobr_graph.importers.fields import dig, name_of, number_of
from aiobr_graph.importers.label_files import (
    is_json,
    refuse_torn_line,
    value_column,
)
from aiobr_graph.importers.label_tables import Table, csv_table, json_table
from aiobr_graph.importers.log_file import Notify
from aiobr_graph.importers.metadata import outcome_of, verdict_of
from aiobr_graph.model.errors import UnreadableError, UsageError
from aiobr_graph.model.imports import LabelSources
from aiobr_graph.model.json_values import as_text
from aiobr_graph.model.runs import RunRecord

_FOLDER = re.compile(r"folder(?::([1-9][0-9]?))?")
# A colon that a slash follows belongs to a Windows path.
_FILE_AND_FIELD = re.compile(r"(.+?)(?::([^\\/:][^:]*))?", re.S)
_EXTENSIONS = re.compile(r"(\.(traj|jsonl?|ndjson|txt|log|gz|zst))+\Z", re.I)


def stem_of(file: str) -> str:
    """A log's name without its folder and its extensions."""
    return _EXTENSIONS.sub("", Path(file).name)


class _Found(NamedTuple):
    value: Any
    place: str


class Labeller:
    """Gives runs the task and the outcome that `sources` point to. `files` are those it read."""

    def __init__(self, sources: LabelSources, roots: Sequence[Path], notify: Notify) -> None:
        self._sources, self._roots, self._notify = sources, roots, notify
        self._match = (sources.match,) if isinstance(sources.match, str) else tuple(sources.match)
        self._content = lru_cache(maxsize=8)(self._load)
        self.files: set[str] = set()
        self._found: dict[str, bool] = {}
        for spec in (sources.outcome, sources.task):
            if spec is None or _FOLDER.fullmatch(spec):
                continue
            if spec.startswith("folder:") or not _FILE_AND_FIELD.fullmatch(spec):
                raise UsageError(
                    f"{spec!r} is no source of labels; write FILE, FILE:FIELD, name or folder:N, "
                    "where folder:1 holds the log"
                )

    def labels(self, run: RunRecord, log: Source) -> dict[str, Any]:
        """The fields that a run is given. A sub-agent's run is not what an evaluation judged."""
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
        """Refuse a file's name that led nowhere for any log, as it is likely mistyped."""
        for name in (name for name, found in self._found.items() if not found):
            raise UsageError(f"{name} is not beside any log, above one, or in this folder")

    def _find(self, fact: str, spec: str, run: RunRecord, log: Source) -> _Found | None:
        path = Path(os.path.abspath(log.name))
        if spec == "name":
            return _Found(stem_of(log.name), log.name)
        if folder := _FOLDER.fullmatch(spec):
            above = path.parents[int(folder[1] or 1) - 1 :]
            return _Found(above[0].name, log.name) if above else None
        parts = _FILE_AND_FIELD.fullmatch(spec)
        assert parts
        name, field = parts[1].replace("{name}", stem_of(log.name)), parts[2]
        homes = [Path(log.name).parent, *Path(log.name).parents, *self._roots, Path()]
        file = next((home / name for home in homes if os.path.isfile(home / name)), None)
        self._found[parts[1]] = self._found.get(parts[1]) or file is not None
        if file is None:
            return None
        self.files.add(os.path.abspath(file))
        content, names = (
            self._content(str(file), fact, field),
            [unicodedata.normalize("NFC", each) for each in _names(run, path)],
        )
        if isinstance(content, Table):
            row = content.row_for(names, log.name)
            return row and _Found(row.value, f"{file}:{row.line}")
        # One value speaks for one log. A file further off must name the runs that it means.
        own = file == homes[0] / name and (not Path(name).is_absolute() or name != parts[1])
        return _Found(_value_in(content, fact, field, names, own=own), str(file))

    def _load(self, file: str, fact: str, field: str | None) -> Any:
        source = one_source(file)
        text = source.read()
        if not is_json(text):
            single = "\n" not in text.strip() and not field
            return text.strip() if single else self._table(text, file, fact, field)
        records = list(read_records(source, refuse_torn_line))
        if len(records) == 1 and isinstance(records[0].value, dict) and ".jsonl" not in file:
            return records[0].value
        return json_table(records, fact, field, self._match)

    def _table(self, text: str, file: str, fact: str, field: str | None) -> Table:
        try:
            return csv_table(text, file, fact, field, self._match)
        except UnreadableError as error:
            # It would be the same fault for every log.
            raise UsageError(str(error)) from None


def _names(run: RunRecord, log: Path) -> Iterator[str]:
    """What a row may call a run by, the most particular first."""
    tails = ["/".join(log.parts[start:]) for start in range(1, len(log.parts))]
    yield from (run.id, run.id.partition(":")[2], log.as_posix(), *tails, stem_of(log.name))
    for folder in log.parents:
        yield from ("/".join(folder.parts[start:]) for start in range(1, len(folder.parts) - 1))
    yield from filter(None, (run.task, *log.parent.parts[:0:-1], run.agent, run.model))


def _value_in(document: Any, fact: str, field: str | None, names: list[str], *, own: bool) -> Any:
    """A field of the document, of its entry for the run, or whether a list there has the run."""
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
    if not isinstance(value, bool) and (reward := number_of(_dotted(value))) is not None:
        return verdict_of({"reward": reward})
    outcome = outcome_of(value)
    return {"outcome": outcome} if outcome else None


def _dotted(value: Any) -> Any:
    return value.replace(",", ".") if isinstance(value, str) else value
