"""`POST /v1/traces` and `/v1/logs`: OTLP over HTTP."""

from functools import partial

import anyio
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from aiobr_graph.model.errors import LedgerError
from aiobr_graph.web import media
from aiobr_graph.web.bodies import read_body
from aiobr_graph.web.querying import ledger_of

PATHS = ("/v1/traces", "/v1/logs")
MAX_BODY_BYTES = 32 * 2**20
_FORMATS = {"application/x-protobuf": "protobuf", "application/json": "json"}


async def receive(request: Request) -> Response:

    if not request.app.state.ingest:
        raise HTTPException(403, "this server only reads; start it with --ingest to take traces")
    # A browser names the origin of every POST, and no page of ours sends traces.
    if "origin" in request.headers:
        raise HTTPException(403, "a web page may not send traces, whatever --cors allows")
    kind, signal = media.content_type(request), request.url.path.rpartition("/")[2]
    if kind not in _FORMATS:
        raise HTTPException(415, f"send OTLP as {' or '.join(_FORMATS)}")
    body = await read_body(request, MAX_BODY_BYTES, gzip=True)
    store = partial(ledger_of(request).import_otlp, body, format=_FORMATS[kind], signal=signal)
    try:
        report = await anyio.to_thread.run_sync(store, limiter=request.app.state.ingesters)
    except LedgerError as error:
        # A sender tries again after this status, and would forget its spans after a 500.
        raise HTTPException(503, str(error)) from None
    rejected, why = sum(each.count for each in report.passed_over), "; ".join(report.notices)
    if _FORMATS[kind] == "json":
        counted = "rejectedSpans" if signal == "traces" else "rejectedLogRecords"
        partly = {"partialSuccess": {counted: str(rejected), "errorMessage": why}}
        return JSONResponse(partly if rejected else {})
    from opentelemetry.proto.collector.trace.v1 import trace_service_pb2

    # The answers for the two signals have the same fields, under other names.
    answer = trace_service_pb2.ExportTraceServiceResponse()
    if rejected:
        answer.partial_success.rejected_spans, answer.partial_success.error_message = rejected, why
    return Response(answer.SerializeToString(), media_type=kind)
