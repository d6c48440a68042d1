"""The routes for programs: `/sparql`, `/validate`, and OTLP's `/v1/traces` and `/v1/logs`."""

import codecs
import logging
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import pyoxigraph
from starlette.datastructures import MultiDict
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from aiobr_graph.model.errors import LedgerError, QueryError
from aiobr_graph.text.names import PREFIXES
from aiobr_graph.web import media
from aiobr_graph.web.querying import ask, ledger_of, while_awaited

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

MAX_DOCUMENT_BYTES = 8 * 2**20
_REPORTS = {
    media.TURTLE: media.TURTLE,
    media.JSONLD: media.JSONLD,
    "application/json": media.JSONLD,
}
# Under any other type, the reader tells the syntax from the content.
_SUFFIXES = {
    media.JSONLD: ".jsonld",
    "application/json": ".jsonld",
    media.TURTLE: ".ttl",
    media.NTRIPLES: ".nt",
    "application/trig": ".trig",
    "application/n-quads": ".nq",
}

OTLP_PATHS = ("/v1/traces", "/v1/logs")
MAX_OTLP_BYTES = 32 * 2**20
_OTLP_FORMATS = {"application/x-protobuf": "protobuf", "application/json": "json"}

_log = logging.getLogger("uvicorn.error")


async def sparql(request: Request) -> Response:
    """The query operation of the SPARQL 1.1 Protocol."""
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
        return media.fields_of(in_url)
    kind = media.content_type(request)
    if kind == "application/sparql-update":
        raise QueryError(_READ_ONLY)
    if kind not in (_FORM, _DIRECT):
        raise HTTPException(415, f"send the query as {_DIRECT} or {_FORM}")
    body = await media.read_body(request, media.MAX_QUERY_BYTES)
    if kind == _FORM:
        return media.fields_of(in_url, body)
    fields = media.fields_of(in_url)
    fields.append("query", media.text_of(body))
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


async def validate(request: Request) -> Response:
    """The SHACL report for a document, made in a process that can be killed."""
    media_type = media.negotiate(request, _REPORTS)
    if media_type is None:
        raise media.not_acceptable(_REPORTS.values())
    kind = media.content_type(request)
    if kind.startswith("multipart/") or kind.endswith("xml"):
        raise HTTPException(415, f"send the document itself, as {', '.join(_SUFFIXES)}")
    body = await media.read_body(request, MAX_DOCUMENT_BYTES)
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        with suppress(UnicodeDecodeError):
            body = body.decode("utf-16").encode()
    # Only text goes on, so that the reader never unpacks an archive.
    if not media.text_of(body).strip():
        raise HTTPException(400, "the body is empty; send the document to validate")
    name = "request" + _SUFFIXES.get(kind, "")
    strict = request.query_params.get("strict", "false").lower() not in ("false", "0")
    format = "turtle" if media_type == media.TURTLE else "jsonld"
    limits = request.app.state.limits

    def report() -> bytes:
        with tempfile.TemporaryDirectory(prefix="aiobr-") as folder:
            file = Path(folder, name)
            file.write_bytes(body)
            return ledger_of(request).validate_in_sandbox(
                file,
                format=format,
                strict=strict,
                timeout=limits.timeout,
                max_memory=limits.max_memory,
            )

    async with request.app.state.validators:
        found = await while_awaited(request, report)
    return Response(found, media_type=media_type, headers={"Vary": "Accept"})


async def receive_otlp(request: Request) -> Response:
    """OTLP over HTTP, for traces and for logs."""
    if not request.app.state.ingest:
        raise HTTPException(403, "this server only reads; start it with --ingest to take traces")
    # A browser names the origin of every POST, and no page of ours sends traces.
    if "origin" in request.headers:
        raise HTTPException(403, "a web page may not send traces, whatever --cors allows")
    kind, signal = media.content_type(request), request.url.path.rpartition("/")[2]
    if kind not in _OTLP_FORMATS:
        raise HTTPException(415, f"send OTLP as {' or '.join(_OTLP_FORMATS)}")
    body = await media.read_body(request, MAX_OTLP_BYTES, gzip=True)
    store = partial(ledger_of(request).import_otlp, body, format=_OTLP_FORMATS[kind], signal=signal)
    try:
        report = await anyio.to_thread.run_sync(store, limiter=request.app.state.ingesters)
    except LedgerError as error:
        # A sender tries again after this status, and would forget its spans after a 500.
        raise HTTPException(503, str(error)) from None
    rejected, why = sum(each.count for each in report.passed_over), "; ".join(report.notices)
    if why:
        # Quoted, since the sender chose the ids in it.
        _log.warning("%s: %r", request.url.path, why)
    if _OTLP_FORMATS[kind] == "json":
        counted = "rejectedSpans" if signal == "traces" else "rejectedLogRecords"
        partly = {"partialSuccess": {counted: str(rejected), "errorMessage": why}}
        return JSONResponse(partly if why else {})
    from opentelemetry.proto.collector.trace.v1 import trace_service_pb2

    # The answers for the two signals have the same fields, under other names.
    answer = trace_service_pb2.ExportTraceServiceResponse()
    if why:
        answer.partial_success.rejected_spans, answer.partial_success.error_message = rejected, why
    return Response(answer.SerializeToString(), media_type=kind)
