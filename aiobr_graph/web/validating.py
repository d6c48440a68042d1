"""`POST /validate`: the SHACL report for a document, made in a process that can be killed."""

import codecs
import tempfile
from contextlib import suppress
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from aiobr_graph.web import media
from aiobr_graph.web.bodies import read_body, text_of
from aiobr_graph.web.querying import ledger_of, while_awaited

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


async def validate(request: Request) -> Response:
    media_type = media.negotiate(request, _REPORTS)
    if media_type is None:
        raise media.not_acceptable(_REPORTS.values())
    kind = media.content_type(request)
    if kind.startswith("multipart/") or kind.endswith("xml"):
        raise HTTPException(415, f"send the document itself, as {', '.join(_SUFFIXES)}")
    body = await read_body(request, MAX_DOCUMENT_BYTES)
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        with suppress(UnicodeDecodeError):
            body = body.decode("utf-16").encode()
    # Only text goes on, so that the reader never unpacks an archive.
    if not text_of(body).strip():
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
