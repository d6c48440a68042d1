"""Listening on an address until the process is told to stop."""

import asyncio
import gc
import logging
import os
import re
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from aiobr_graph.ledger import Ledger
from aiobr_graph.model.errors import AiobrError, UsageError
from aiobr_graph.web.access import is_loopback
from aiobr_graph.web.app import create_app
from aiobr_graph.web.bodies import MAX_QUERY_BYTES
from aiobr_graph.web.options import Access, Limits
from aiobr_graph.web.rendering import compile_templates

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_TOKEN = re.compile(r"[!-~]+")
_ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://[^/\s?#@*]+")


def checked_access(host: str, token: str | None, origins: tuple[str, ...]) -> Access:
    if token is None and not is_loopback(host.strip("[]")):
        raise UsageError(
            f"{host or 'an empty host'} is not a loopback address, so it needs a token: "
            "set AIOBR_TOKEN, or give --token"
        )
    if token is not None and not _TOKEN.fullmatch(token):
        raise UsageError("the token must be one or more ASCII characters, with no space")
    origins = tuple(origin.lower().removesuffix("/") for origin in origins)
    for origin in origins:
        if not _ORIGIN.fullmatch(origin):
            raise UsageError(f"--cors {origin}: an origin is like https://example.org:8443, or *")
    return Access(token=token, origins=origins)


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
        h11_max_incomplete_event_size=MAX_QUERY_BYTES,
    )
    # A long run is read into a million small objects, and searching them took a third of its page.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    logging.getLogger("uvicorn.error").addFilter(_is_news)
    with _listen(host.strip("[]"), port) as listener, suppress(KeyboardInterrupt):
        address, port = listener.getsockname()[:2]
        threading.Thread(target=_warm, args=(ledger,), daemon=True).start()
        announce(f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}")
        uvicorn.Server(config).run([listener])


def _is_news(record: logging.LogRecord) -> bool:
    """Uvicorn logs a traceback for each request that it cancels on its way out."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, TypeError) as error:
        code = getattr(error, "errno", None) or 0
        cause = os.strerror(code) if code > 0 else "no such address"
        raise UsageError(
            f"cannot listen on {host}, port {port}: {cause}; --port 0 takes any free port"
        ) from None
    # Headers and body are written apart, and Nagle's algorithm would hold the body for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _warm(ledger: Ledger) -> None:
    """Have a worker and the templates ready. If the worker fails, the first query will say why."""
    with suppress(AiobrError):
        ledger.sparql("@describe", params={"node": ledger.world().base})
    compile_templates()
