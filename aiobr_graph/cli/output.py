"""Printing results: as a table for people, or as JSON or CSV with the API's field names."""

import csv
import dataclasses
import json
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import click

from aiobr_graph.text.names import short
from aiobr_graph.text.phrasing import CONTROL, inert, safe

_NARROWEST = 16
_WIDEST = 110


def formats_option(*names: str, help: str) -> Callable[[Any], Any]:
    """`--format`, whose default is the first of the names."""
    choice = click.Choice(names)
    return click.option("--format", type=choice, default=names[0], show_default=True, help=help)


format_option = formats_option("table", "json", "csv", help="How to print the results.")


def one_line(text: str) -> str:
    return safe(" ".join(text.split()))


def say(text: str = "") -> None:
    """A line of results, on stdout."""
    click.echo(safe(text))


def say_wrapped(text: str, *, indent: int = 0) -> None:
    """A sentence: wrapped on a terminal, and on one line in a pipe."""
    line, margin = one_line(text), " " * indent
    if sys.stdout.isatty():
        width = min(shutil.get_terminal_size().columns, _WIDEST)
        line = f"\n{margin}".join(textwrap.wrap(line, width - indent, break_on_hyphens=False))
    say(margin + line)


def notify(text: str) -> None:
    """Progress, a warning or a hint, on stderr."""
    click.echo(safe(text), err=True)


def complain(error: BaseException) -> None:
    notify("\n".join([f"error: {error}", *getattr(error, "__notes__", ())]))


def _jsonable(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def to_json(value: Any, *, indent: int | None = None) -> str:
    """JSON for values and dataclasses, with whatever a terminal might obey escaped."""
    text = json.dumps(value, default=_jsonable, ensure_ascii=False, indent=indent)
    return CONTROL.sub(lambda match: f"\\u{ord(match.group()):04x}", text)


def print_json(value: Any) -> None:
    click.echo(to_json(value, indent=2))


def print_rows(
    rows: Iterable[Any],
    format: str,
    *,
    columns: Sequence[str],
    fields: Sequence[str] | None = None,
    empty: str | None = None,
) -> None:
    """Print dataclasses or mappings.

    A table shows `columns`. JSON has every field, and so has CSV unless `fields` names them.
    `empty` is said on stderr where there are no rows.
    """
    records = [_jsonable(row) for row in rows]
    if not records and empty:
        notify(empty)
    if format == "json":
        print_json(records)
    elif format == "csv":
        _print_csv(records, fields or (list(records[0]) if records else columns))
    elif records or not empty:
        print_table(columns, [[record[column] for column in columns] for record in records])


def print_record(record: Any, format: str) -> None:
    """Print one dataclass or mapping: in a table, a field a line."""
    fields = _jsonable(record)
    if format == "json":
        print_json(fields)
    elif format == "csv":
        _print_csv([fields], list(fields))
    else:
        width = max(map(len, fields))
        for name, value in fields.items():
            say(f"{name:{width}}  {cell_text(value)}".rstrip())


def _print_csv(records: list[dict[str, Any]], fields: Sequence[str]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_csv_cell, fields))
    writer.writerows([_csv_cell(record[field]) for field in fields] for record in records)


def _csv_cell(value: Any) -> Any:
    if value is None or type(value) in (int, float):
        return value
    if not isinstance(value, str):
        return value.isoformat() if hasattr(value, "isoformat") else to_json(value)
    return safe(inert(value).replace("\r\n", "\n"))


def cell_text(value: Any) -> str:
    """A value on one line, with the ledger's IRIs in their short form."""
    if value is None:
        return ""
    if isinstance(value, str):
        return one_line(short(value))
    if isinstance(value, float):
        # Six digits would take the cents off a large sum of money.
        large = 1e4 <= abs(value) < 1e16
        return f"{value:.2f}".rstrip("0").rstrip(".") if large else f"{value:.6g}"
    if isinstance(value, tuple):
        return ", ".join(map(cell_text, value))
    return value.isoformat() if hasattr(value, "isoformat") else one_line(to_json(value))


def print_table(headers: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Aligned columns. On a terminal the widest are cut to fit, but never ids."""
    cells = [[one_line(header) for header in headers], *([*map(cell_text, row)] for row in rows)]
    widths = [max(_width(row[n]) for row in cells) for n in range(len(headers))]
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    if width:
        prose = [n for n in range(len(headers)) if any(" " in row[n] for row in cells)]
        while prose and sum(widths) + 2 * (len(widths) - 1) > width:
            widest = max(prose, key=widths.__getitem__)
            if widths[widest] <= _NARROWEST:
                break
            widths[widest] = min(widths[widest], width) - 1
    numeric = [
        bool(rows) and all(row[n] is None or type(row[n]) in (int, float) for row in rows)
        for n in range(len(headers))
    ]
    for row in cells:
        fitted = zip(row, widths, numeric, strict=True)
        click.echo("  ".join(_fit(*cell, cut=bool(width)) for cell in fitted).rstrip())


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF")
        for char in text
    )


def _fit(text: str, width: int, right: bool, *, cut: bool) -> str:
    if cut and _width(text) > width:
        text = text[:width]
        while _width(text) >= width:
            text = text[:-1]
        text += "…"
    # In a pipe nothing is cut, but one long cell must not pad every other row to its length.
    padding = " " * (min(width, width if cut else 60) - _width(text))
    return padding + text if right else text + padding
