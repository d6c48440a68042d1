"""The ASGI application, and serving it until the process is told to stop."""

import asyncio
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import anyio
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from aiobr_graph.ledger import Ledger
from aiobr_graph.listening import listen, url_of
from aiobr_graph.model.errors import AiobrError
from aiobr_graph.web import endpoints, media
from aiobr_graph.web.access import Access, Gate, TokenCheck
from aiobr_graph.web.pages import (
    editor,
    guards,
    linked_data,
    listings,
    memories,
    replay,
    report,
    skills,
)
from aiobr_graph.web.querying import Limits, status_of
from aiobr_graph.web.rendering import compile_templates, render

_WAITING_QUERIES = 128
_VALIDATORS = 2
_FOR_PROGRAMS = ("/sparql", "/validate", *endpoints.OTLP_PATHS)


def serve(
    ledger: Ledger,
    host: str,
    port: int,
    *,
    limits: Limits,
    access: Access,
    announce: Callable[[str], None],
    ingest: bool = False,
) -> None:
    """Serve until interrupted. `announce` is given the URL once requests can be sent to it."""
    config = uvicorn.Config(
        create_app(ledger, limits, access, ingest=ingest),
        http="h11",
        ws="none",
        lifespan="off",
        log_level="warning",
        server_header=False,
        timeout_graceful_shutdown=1,
        h11_max_incomplete_event_size=media.MAX_QUERY_BYTES,
    )
    logging.getLogger("uvicorn.error").addFilter(_is_worth_logging)
    with listen(host, port) as listener, suppress(KeyboardInterrupt):
        threading.Thread(target=_warm, args=(ledger,), daemon=True).start()
        announce(url_of(listener))
        uvicorn.Server(config).run([listener])


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Uvicorn logs a traceback for each request that it cancels on its way out."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def _warm(ledger: Ledger) -> None:
    """Have a worker and the templates ready. If the worker fails, the first query will say why."""
    with suppress(AiobrError):
        ledger.sparql("@describe", params={"node": ledger.world().base})
    compile_templates()


def create_app(ledger: Ledger, limits: Limits, access: Access, *, ingest: bool = False) -> ASGIApp:
    app = Starlette(
        routes=[
            Route("/sparql", endpoints.sparql, methods=["GET", "POST"]),
            Route("/validate", endpoints.validate, methods=["POST"]),
            *(
                Route(path, endpoints.receive_otlp, methods=["POST"])
                for path in endpoints.OTLP_PATHS
            ),
            Route("/", report.page),
            Route("/failures", report.failures),
            Route("/diff", report.diff),
            Route("/runs", listings.runs),
            Route("/steps", listings.steps),
            Route("/compare", listings.comparison),
            Route("/guards", guards.listing),
            Route("/skills", skills.listing),
            Route("/memories", memories.listing),
            Route("/query", editor.page),
            Route("/resource", linked_data.page),
            Route("/artifact/{hash}", replay.artifact),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
            Route("/{kind}/{rest:path}", linked_data.page),
        ],
        middleware=_middleware(access),
        exception_handlers=dict.fromkeys(
            (HTTPException, AiobrError, ClientDisconnect, Exception), _explain
        ),
    )
    app.router.redirect_slashes = False
    app.state.ledger = ledger
    app.state.limits = limits
    app.state.askers = anyio.CapacityLimiter(_WAITING_QUERIES)
    app.state.validators = anyio.CapacityLimiter(_VALIDATORS)
    app.state.ingest = ingest
    app.state.ingesters = anyio.CapacityLimiter(1)
    return Gate(app, access)


def _middleware(access: Access) -> list[Middleware]:
    """CORS comes first, because a browser's preflight request carries no token."""
    middleware = []
    if access.origins:
        cors = Middleware(
            CORSMiddleware,
            allow_origins=access.origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            allow_private_network=True,
        )
        middleware.append(cors)
    if access.token:
        middleware.append(Middleware(TokenCheck, access.token))
    return middleware


async def _explain(request: Request, error: Exception) -> Response:
    headers = {}
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, dict(error.headers or {})
    elif isinstance(error, AiobrError):
        status, message = status_of(error), str(error)
    elif isinstance(error, ClientDisconnect):
        status, message = 400, "the request was cut short"
    else:
        status, message = 500, "the server failed; its log has the cause"
    if status == 503:
        headers["Retry-After"] = "5"
    offers = {each: each for each in ("text/plain", media.HTML)}
    if request.url.path not in _FOR_PROGRAMS and media.negotiate(request, offers) == media.HTML:
        return render("error.html", status=status, headers=headers, code=status, message=message)
    return PlainTextResponse(f"{message}\n".encode("utf-8", "replace"), status, headers)
