"""`POST /validate`: the SHACL report for a document, made in a process that can be killed."""

import codecs
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import anyio
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from aiobr_graph.web import media
from aiobr_graph.web.bodies import read_body, text_of
from aiobr_graph.web.options import Limits
from aiobr_graph.web.validation_worker import OUT_OF_MEMORY, UNREADABLE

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
    async with request.app.state.validators:
        with tempfile.TemporaryDirectory(prefix="aiobr-") as folder:
            await anyio.Path(folder, name).write_bytes(body)
            report = await _report(
                Path(folder, name),
                "turtle" if media_type == media.TURTLE else "jsonld",
                strict,
                request.app.state.limits,
            )
    return Response(report, media_type=media_type, headers={"Vary": "Accept"})


async def _report(file: Path, format: str, strict: bool, limits: Limits) -> bytes:
    strictness = "strict" if strict else "lenient"
    arguments = [file.name, format, strictness, str(limits.timeout), str(limits.max_memory)]
    path = os.pathsep.join(str(Path(each).absolute()) for each in sys.path if each)
    with anyio.move_on_after(limits.timeout):
        done = await anyio.run_process(
            [sys.executable, "-P", "-m", "aiobr_graph.web.validation_worker", *arguments],
            check=False,
            cwd=file.parent,
            env={**os.environ, "PYTHONPATH": path},
        )
        if done.returncode == 0:
            return done.stdout
        if done.returncode == UNREADABLE:
            raise HTTPException(400, done.stdout.decode())
        if done.returncode == OUT_OF_MEMORY:
            raise HTTPException(422, "the validation was stopped for using too much memory")
        raise HTTPException(422, f"the document crashed the validator (status {done.returncode})")
    raise HTTPException(422, f"the validation was stopped after {limits.timeout:g} seconds")
