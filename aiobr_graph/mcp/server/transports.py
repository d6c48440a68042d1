"""Serving on stdio, or on Streamable HTTP."""

import hmac
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress

import anyio
import uvicorn
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from aiobr_graph.listening import host_of, is_loopback, listen
from aiobr_graph.mcp.server.service import Service
from aiobr_graph.model.errors import UsageError

TOKEN_VARIABLE = "AIOBR_TOKEN"


def serve_stdio(service: Service, close: Callable[[], None]) -> None:
    """Serve until the client leaves. After a signal, call `close` and end the process."""

    async def main() -> None:
        signalled = 0

        async def hear_signal() -> None:
            nonlocal signalled
            with (
                suppress(NotImplementedError),
                anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals,
            ):
                async for signalled in signals:  # noqa: B007
                    serving.cancel()

        serving, server = anyio.CancelScope(), service.server
        async with stdio_server() as (read, write), anyio.create_task_group() as group:
            group.start_soon(hear_signal)
            async with service.running():
                with serving:
                    await server.run(read, write, server.create_initialization_options())
            if signalled:
                # The SDK's thread that reads stdin cannot be interrupted.
                close()
                sys.stderr.flush()
                os._exit(128 + signalled)
            group.cancel_scope.cancel()

    anyio.run(main)


def checked_listener(host: str, port: int, token: str | None) -> socket.socket:
    if not token and not is_loopback(host):
        raise UsageError(
            f"--host {host} is not a loopback address, so clients must give a token: "
            f"put one in the environment variable {TOKEN_VARIABLE}"
        )
    return listen(host, port)


def serve_http(service: Service, listener: socket.socket, token: str | None) -> None:
    names = ["127.0.0.1", "localhost", "[::1]", host_of(listener)]
    local = is_loopback(listener.getsockname()[0])
    security = TransportSecuritySettings(
        allowed_hosts=[name + port for name in names for port in ("", ":*")],
        allowed_origins=[f"http://{name}{port}" for name in names for port in ("", ":*")],
        # Its names are unknown, and a page that rebinds one of them does not have the token.
        validate_host=local and not token,
    )
    app: ASGIApp = service.server.streamable_http_app(transport_security=security)
    if token:
        app = _requiring(token, app)
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=2)
    server = uvicorn.Server(config)

    async def main() -> None:
        async with service.running():
            await server.serve([listener])

    # Uvicorn raises the signal again once it has stopped, which would skip our own closing.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    anyio.run(main)


def _requiring(token: str, app: ASGIApp) -> ASGIApp:
    expected = os.fsencode(token.strip())
    denial = PlainTextResponse("a bearer token is required", 401, {"WWW-Authenticate": "Bearer"})

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
            known = hmac.compare_digest(given.strip().encode("latin-1"), expected)
            if not known or scheme.lower() != "bearer":
                return await denial(scope, receive, send)
        return await app(scope, receive, send)

    return guarded
