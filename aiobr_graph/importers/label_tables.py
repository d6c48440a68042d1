"""An evaluation's table of results, under its own column names, and the row that means a run."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from aiobr_graph.files.json_records import Record
from aiobr_graph.files.tables import read_rows
from aiobr_graph.importers.fields import dig, name_of
from aiobr_graph.importers.label_files import column_named, known_column, rows_below, value_column
from aiobr_graph.model.errors import UnreadableError


class Row(NamedTuple):
    line: int
    keys: list[str]
    value: Any


class Table:
    def __init__(self, file: str, rows: Iterable[Row]) -> None:
        self._file = file
        self._by_first_key: dict[str, list[Row]] = {}
        for row in rows:
            keys = [_plain(key) for key in row.keys]
            if all(keys) and row.value not in (None, ""):
                self._by_first_key.setdefault(keys[0], []).append(row._replace(keys=keys))

    def row_for(self, names: Sequence[str], log: str) -> Row | None:
        """The row whose keys are all among a run's names, which come the most particular first."""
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


def csv_table(text: str, file: str, fact: str, field: str | None, match: Sequence[str]) -> Table:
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
    return Table(file, (Row(line, [cells[k] for k in keys], cells[at]) for line, cells in padded))


def json_table(records: list[Record], fact: str, field: str | None, match: Sequence[str]) -> Table:
    def row(record: Record) -> Row:
        if not isinstance(record.value, dict):
            raise record.expected("an object")
        columns, values = list(record.value), list(record.value.values())
        at = value_column(columns, fact, field)
        value = dig(record.value, *(field or "").split(".")) if at is None else values[at]
        keys = [name_of(values[key]) or "" for key in _key_columns(columns, match, at)]
        return Row(record.line, keys if keys and len(keys) >= len(match) else [""], value)

    lists = (each.elements() if isinstance(each.value, list) else [each] for each in records)
    return Table(records[0].file, (row(record) for each in lists for record in each))


def _key_columns(columns: list[str], match: Sequence[str], value: int | None) -> list[int]:
    """Those that the user named, else the one that names a log, a task or a run, else the first."""
    if match:
        return [at for name in match if (at := column_named(columns, name)) is not None]
    known = (known_column(columns, fact) for fact in ("log", "task", "run"))
    return [at for at in (*known, *range(len(columns))) if at is not None and at != value][:1]


def _plain(key: str) -> str:
    """Spreadsheets write 17 as 17.0 and guard text with an apostrophe; Windows has backslashes."""
    key = (
        unicodedata.normalize("NFC", key)
        .removeprefix("'")
        .replace("\\", "/")
        .removeprefix("./")
        .removesuffix("/")
    )
    return key.removesuffix(".0") if key.removesuffix(".0").isdecimal() else key
