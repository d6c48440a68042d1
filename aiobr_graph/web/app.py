"""The ASGI application: its routes, and how an error becomes a response."""

from pathlib import Path

import anyio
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
from aiobr_graph.model.errors import AiobrError
from aiobr_graph.web import endpoint, media, otlp, validating
from aiobr_graph.web.access import Gate, TokenCheck
from aiobr_graph.web.options import Access, Limits
from aiobr_graph.web.pages import (
    comparison,
    editor,
    guards,
    linked_data,
    listings,
    memories,
    replay,
    report,
    skills,
)
from aiobr_graph.web.querying import status_of
from aiobr_graph.web.rendering import render

_WAITING_QUERIES = 128
_VALIDATORS = 2
_FOR_PROGRAMS = ("/sparql", "/validate", *otlp.PATHS)


def create_app(ledger: Ledger, limits: Limits, access: Access, *, ingest: bool = False) -> ASGIApp:
    app = Starlette(
        routes=[
            Route("/sparql", endpoint.sparql, methods=["GET", "POST"]),
            Route("/validate", validating.validate, methods=["POST"]),
            *(Route(path, otlp.receive, methods=["POST"]) for path in otlp.PATHS),
            Route("/", report.page),
            Route("/failures", report.failures),
            Route("/runs", listings.runs),
            Route("/steps", listings.steps),
            Route("/compare", comparison.page),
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
    cors = Middleware(
        CORSMiddleware,
        allow_origins=access.origins,
        allow_methods=["GET", "POST"],
        allow_headers=["*"],
        allow_private_network=True,
    )
    token = [Middleware(TokenCheck, access.token)] if access.token else []
    return [cors] * bool(access.origins) + token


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
