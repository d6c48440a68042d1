"""`/sparql`: the query operation of the SPARQL 1.1 Protocol."""

from functools import partial
from typing import Any

import pyoxigraph
from starlette.datastructures import MultiDict
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from aiobr_graph.model.errors import QueryError
from aiobr_graph.text.names import PREFIXES
from aiobr_graph.web import media
from aiobr_graph.web.bodies import MAX_QUERY_BYTES, fields_of, read_body, text_of
from aiobr_graph.web.querying import ask, while_awaited

_FORM = "application/x-www-form-urlencoded"
_DIRECT = "application/sparql-query"
_READ_ONLY = "updates are refused: this endpoint only reads the ledger"
# Forms send their fields empty, and an rdflib Dataset sends its own name for the default graph.
_NO_GRAPH = ("", "urn:x-rdflib:default")
_SD = "http://www.w3.org/ns/sparql-service-description#"
_FORMATS = "http://www.w3.org/ns/formats/"
_RESULT_FORMATS = (
    *(f"SPARQL_Results_{name}" for name in ("JSON", "XML", "CSV", "TSV")),
    *("Turtle", "N-Triples", "JSON-LD", "RDF_XML"),
)


async def sparql(request: Request) -> Response:
    fields = await _fields(request)
    if "update" in fields:
        raise QueryError(_READ_ONLY)
    queries = fields.getlist("query")
    if not queries and request.method != "POST":
        return _description(request)
    if len(queries) != 1:
        raise QueryError(f"a request must hold exactly one query; this has {len(queries)}")
    results_type = media.negotiate(request, media.RESULTS)
    graph_type = media.negotiate(request, media.GRAPHS)
    if not (results_type or graph_type):
        raise media.not_acceptable(media.RESULTS.values(), media.GRAPHS.values())
    # Only the parser knows which of the two applies, so the other may be a stand-in.
    types = {
        "results_type": results_type or media.RESULTS_JSON,
        "graph_type": graph_type or media.TURTLE,
    }
    answer = await while_awaited(
        request, partial(ask, request, queries[0], **types, **_dataset(fields))
    )
    if answer.media_type not in (results_type, graph_type):
        offers = media.GRAPHS if answer.form == "graph" else media.RESULTS
        raise media.not_acceptable(offers.values())
    return Response(answer.body, media_type=answer.media_type, headers={"Vary": "Accept"})


async def _fields(request: Request) -> MultiDict:
    in_url = request.scope["query_string"]
    if request.method != "POST":
        return fields_of(in_url)
    kind = media.content_type(request)
    if kind == "application/sparql-update":
        raise QueryError(_READ_ONLY)
    if kind not in (_FORM, _DIRECT):
        raise HTTPException(415, f"send the query as {_DIRECT} or {_FORM}")
    body = await read_body(request, MAX_QUERY_BYTES)
    if kind == _FORM:
        return fields_of(in_url, body)
    fields = fields_of(in_url)
    fields.append("query", text_of(body))
    return fields


def _dataset(fields: MultiDict) -> dict[str, Any]:
    default, named = (
        [graph for graph in dict.fromkeys(fields.getlist(name)) if graph not in _NO_GRAPH]
        for name in ("default-graph-uri", "named-graph-uri")
    )
    return {"default_graphs": default, "named_graphs": named} if default or named else {}


def _description(request: Request) -> Response:
    """The SPARQL 1.1 Service Description. A browser is sent on to the editor."""
    media_type = media.negotiate(request, {**media.GRAPHS, media.HTML: media.HTML})
    if media_type is None:
        raise media.not_acceptable(media.GRAPHS.values())
    if media_type == media.HTML:
        return RedirectResponse("/query", 303, headers={"Vary": "Accept"})
    node = pyoxigraph.NamedNode
    try:
        service = node(f"{request.base_url}sparql")
    except ValueError:
        raise HTTPException(400, "the Host header is malformed") from None
    comment = f"Read-only. A query may take {request.app.state.limits}."
    statements: list[tuple[str, Any]] = [
        (f"{PREFIXES['rdf']}type", node(f"{_SD}Service")),
        (f"{PREFIXES['rdfs']}comment", pyoxigraph.Literal(comment)),
        (f"{_SD}endpoint", service),
        (f"{_SD}supportedLanguage", node(f"{_SD}SPARQL11Query")),
        (f"{_SD}feature", node(f"{_SD}UnionDefaultGraph")),
        *((f"{_SD}resultFormat", node(_FORMATS + name)) for name in _RESULT_FORMATS),
    ]
    body = pyoxigraph.serialize(
        [pyoxigraph.Triple(service, node(predicate), value) for predicate, value in statements],
        format=pyoxigraph.RdfFormat.from_media_type(media_type),
        prefixes={"sd": _SD, "formats": _FORMATS, "rdfs": PREFIXES["rdfs"]},
    )
    return Response(body, media_type=media_type, headers={"Vary": "Accept"})
