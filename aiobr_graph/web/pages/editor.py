"""The SPARQL editor, with the named queries."""

import json
import re
from dataclasses import replace
from functools import partial
from typing import Any

from pyoxigraph import NamedNode
from starlette.requests import Request
from starlette.responses import Response

from aiobr_graph.model.errors import AiobrError, NotFoundError, QueryError
from aiobr_graph.model.queries import NamedQuery
from aiobr_graph.text.names import expand
from aiobr_graph.web import media
from aiobr_graph.web.paging import page_of
from aiobr_graph.web.querying import (
    ask,
    cell_of,
    ledger_of,
    spreadsheet,
    status_of,
    table_of,
    while_awaited,
)
from aiobr_graph.web.rendering import render

_A_PAGE = 100
_FIRST_SHOWN = "failing-tools"
_JSON_VALUE = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?|true|false")
_IRI = re.compile(r"<[A-Za-z][\w+.-]*:.*>")
_VARIABLE = re.compile(r"[?$](\w+)")
_DECLARED = re.compile(r"^# param \??(\w+):", re.MULTILINE)
_SHORT_ID = re.compile(r"[a-z]+/[0-9a-f]{16}(/[a-z0-9/]+)?")
_SUFFIXES = {media.RESULTS_JSON: "json", media.TURTLE: "ttl", media.CSV: "csv"}


async def page(request: Request) -> Response:
    return await while_awaited(request, partial(_respond, request))


def _respond(request: Request) -> Response:
    ledger, fields = ledger_of(request), request.query_params
    world, queries = ledger.world(), {query.name: query for query in ledger.queries()}
    # A browser sends a textarea's line ends as CRLF.
    typed = fields.get("query", "").replace("\r\n", "\n")
    name = fields.get("name") or (None if "query" in fields else _FIRST_SHOWN)
    if name is not None and name not in queries:
        raise NotFoundError(f"there is no query @{name}")
    named = queries.get(name or "")
    text = typed if "query" in fields or named is None else named.text
    # A parameter holds only while the text declares it, so none lingers in a query typed over it.
    kept = set(_DECLARED.findall(text)) & set(_VARIABLE.findall(text))
    parameters = [each for each in (named.parameters if named else ()) if each in kept]
    if named and not parameters and named.purpose not in text:
        named = None
    given = {each: fields.get(f"param-{each}", "") for each in parameters}
    outcome: dict[str, Any] = {}
    # A named query that takes parameters may read the whole ledger without them.
    if "query" in fields or ("name" in fields and (not given or any(given.values()))):
        try:
            asked = partial(ask, request, **_question(text, named, given, world.base))
            if "download" in fields:
                return _download(asked, fields["download"])
            outcome = _results(request, asked)
        except AiobrError as error:
            outcome = {"error": str(error), "status": status_of(error)}
    return render(
        "query.html",
        request=request,
        world=world,
        queries=sorted(queries.values(), key=lambda query: query.name),
        named=named,
        text=text,
        given=given,
        limits=request.app.state.limits,
        **outcome,
    )


def _question(
    text: str, named: NamedQuery | None, given: dict[str, str], base: str
) -> dict[str, Any]:
    """An unchanged named query runs by its name, which brings its parameters' defaults."""
    if not text.strip():
        raise QueryError("the query is empty")
    unchanged = named is not None and text.strip() == named.text.strip()
    return {
        "text": f"@{named.name}" if named and unchanged else text,
        "params": {name: _value(name, value, base) for name, value in given.items() if value},
    }


def _value(name: str, typed: str, base: str) -> Any:
    if _JSON_VALUE.fullmatch(typed):
        return json.loads(typed)
    if len(typed) > 1 and typed[0] == typed[-1] == '"':
        return typed[1:-1]
    if _SHORT_ID.fullmatch(typed):
        return base + typed
    try:
        return NamedNode(expand(typed)) if _IRI.fullmatch(typed) else typed
    except ValueError as error:
        raise QueryError(f"the parameter {name} is not an IRI: {error}") from None


def _results(request: Request, asked: partial[Any]) -> dict[str, Any]:
    answer = asked(graph_type=media.NTRIPLES)
    table = table_of(answer)
    page = page_of(request, _A_PAGE, table.rows)
    cells = [list(map(cell_of, row)) for row in page.items]
    return {
        "form": answer.form,
        "warnings": answer.warnings,
        "columns": table.columns,
        "page": replace(page, items=cells),
    }


def _download(asked: partial[Any], format: str) -> Response:
    if format == "csv":
        table = table_of(asked(graph_type=media.NTRIPLES))
        body, media_type = spreadsheet(table).encode("utf-8-sig"), media.CSV
    else:
        answer = asked()
        body, media_type = answer.body, answer.media_type
    disposition = f'attachment; filename="results.{_SUFFIXES[media_type]}"'
    return Response(body, media_type=media_type, headers={"Content-Disposition": disposition})
