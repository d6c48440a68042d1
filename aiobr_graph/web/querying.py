"""Running a client's query for as long as the client waits, and reading its answer as rows."""

import csv
import io
import re
from collections.abc import Callable, Hashable
from dataclasses import asdict, dataclass
from functools import lru_cache
from threading import Event
from typing import Any, TypeVar

import anyio
import pyoxigraph
from starlette.requests import Request

from aiobr_graph.cancellation import stopping_when
from aiobr_graph.ledger import Ledger
from aiobr_graph.model.errors import (
    AiobrError,
    LedgerError,
    NotFoundError,
    QueryBusyError,
    QueryLimitError,
)
from aiobr_graph.model.queries import QueryAnswer
from aiobr_graph.text.names import PREFIXES, short
from aiobr_graph.text.phrasing import inert

T = TypeVar("T")

_STATUS = {QueryBusyError: 503, QueryLimitError: 422, NotFoundError: 404, LedgerError: 500}

_NUMBERS = frozenset(PREFIXES["xsd"] + name for name in ("integer", "decimal", "double", "float"))
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_VOCABULARIES = tuple(PREFIXES.values())


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The limits of one query, under the names that `Ledger.sparql` gives them."""

    timeout: float
    max_rows: int
    max_bytes: int
    max_memory: int

    def __str__(self) -> str:
        return (
            f"{self.timeout:g} s, {self.max_rows:,} rows, {self.max_bytes / 2**20:,g} MB of answer "
            f"and {self.max_memory / 2**20:,g} MB of memory"
        )


def ledger_of(request: Request) -> Ledger:
    ledger: Ledger = request.app.state.ledger
    return ledger


def status_of(error: AiobrError) -> int:
    return next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 400)


def ask(request: Request, text: str, **options: Any) -> QueryAnswer:
    """Run a query under the server's limits. It blocks, so call it through `while_awaited`."""
    return ledger_of(request).sparql(text, **asdict(request.app.state.limits) | options)


async def while_awaited(request: Request, work: Callable[[], T]) -> T:
    """Do the work in a thread, and stop its queries if the client leaves.

    The threads are not Starlette's own, so that queries which wait cannot hold up the pages.
    """
    abandoned = Event()
    failure: Exception

    async def listen() -> None:
        try:
            while (await request.receive())["type"] != "http.disconnect":
                pass
        finally:
            abandoned.set()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(listen)
        try:
            with stopping_when(abandoned):
                return await anyio.to_thread.run_sync(work, limiter=request.app.state.askers)
        except Exception as error:
            # Raised here, it would leave the task group wrapped in an ExceptionGroup.
            failure = error
        finally:
            tasks.cancel_scope.cancel()
    raise failure


def kept(ledger: Ledger, question: Callable[..., T], *arguments: Hashable) -> T:
    """`question(ledger, *arguments)`, asked again only once the ledger has changed.

    Callers must not change the answer.
    """
    answer: T = _answers(ledger, ledger.revision)(question, *arguments)
    return answer


@lru_cache(maxsize=1)
def _answers(ledger: Ledger, revision: str) -> Callable[..., Any]:
    return lru_cache(maxsize=8)(lambda question, *arguments: question(ledger, *arguments))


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
