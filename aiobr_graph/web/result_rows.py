"""The answer to a query as rows of terms, for a page or a spreadsheet."""

import csv
import io
import re
from dataclasses import dataclass
from typing import Any

import pyoxigraph

from aiobr_graph.model.queries import QueryAnswer
from aiobr_graph.text.escaping import inert
from aiobr_graph.text.names import PREFIXES, short

_NUMBERS = frozenset(PREFIXES["xsd"] + name for name in ("integer", "decimal", "double", "float"))
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_VOCABULARIES = tuple(PREFIXES.values())


@dataclass(frozen=True, kw_only=True)
class Cell:
    """`kind` is `resource`, `name` (of a vocabulary, or blank), `number`, `text` or `unbound`."""

    kind: str
    text: str = ""
    remark: str = ""


@dataclass(frozen=True, kw_only=True)
class Table:
    """The rows hold Oxigraph's terms: only those of the page shown need become cells."""

    columns: list[str]
    rows: list[tuple[Any, ...]]


def table_of(answer: QueryAnswer) -> Table:
    """Read N-Triples or results JSON."""
    if answer.form == "graph":
        quads = pyoxigraph.parse(answer.body, pyoxigraph.RdfFormat.N_TRIPLES, lenient=True)
        rows = [(quad.subject, quad.predicate, quad.object) for quad in quads]
        return Table(columns=["subject", "property", "value"], rows=rows)
    results = pyoxigraph.parse_query_results(answer.body, pyoxigraph.QueryResultsFormat.JSON)
    if isinstance(results, pyoxigraph.QueryBoolean):
        return Table(columns=["answer"], rows=[(pyoxigraph.Literal(bool(results)),)])
    columns = [variable.value for variable in results.variables]
    return Table(columns=columns, rows=[tuple(row) for row in results])


def cell_of(term: Any) -> Cell:
    if term is None:
        return Cell(kind="unbound")
    if isinstance(term, pyoxigraph.NamedNode):
        return Cell(
            kind="name" if term.value.startswith(_VOCABULARIES) else "resource", text=term.value
        )
    if not isinstance(term, pyoxigraph.Literal):
        return Cell(kind="name", text=str(term))
    number = term.datatype.value in _NUMBERS and _NUMBER.fullmatch(term.value)
    remark = f"@{term.language}" if term.language else short(term.datatype.value)
    return Cell(kind="number" if number else "text", text=term.value, remark=remark)


def spreadsheet(table: Table) -> str:
    """CSV for people: an apostrophe keeps text from starting a formula."""

    def field(cell: Cell) -> str:
        return cell.text if cell.kind == "number" else inert(cell.text)

    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(table.columns)
    writer.writerows([field(cell_of(term)) for term in row] for row in table.rows)
    return output.getvalue()
