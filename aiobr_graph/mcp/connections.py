"""Connecting to a server at a URL, and saying why that failed."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any

import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

# How an SSE server refuses a POST to its event stream.
NOT_STREAMABLE = (400, 404, 405)
_CONNECT_SECONDS = 10
# A stream may rightly be silent for as long as a tool works, or nothing changes.
_SILENCE_SECONDS = 7 * 86_400


@asynccontextmanager
async def streamable_http(
    url: str, headers: Mapping[str, str], on_status: Callable[[int], None]
) -> AsyncIterator[Any]:
    """`on_status` hears the status of each POST, which the SDK's errors leave out."""

    async def note(response: httpx2.Response) -> None:
        if response.request.method == "POST" and not response.is_redirect:
            on_status(response.status_code)

    timeout = httpx2.Timeout(_CONNECT_SECONDS, read=_SILENCE_SECONDS, pool=None)
    async with (
        httpx2.AsyncClient(
            headers=dict(headers), timeout=timeout, event_hooks={"response": [note]}
        ) as client,
        streamable_http_client(
            url, http_client=client, max_sse_event_size=None, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


@asynccontextmanager
async def sse(url: str, headers: Mapping[str, str]) -> AsyncIterator[Any]:
    """A Streamable HTTP server may open a stream too, and then never name an endpoint."""
    with anyio.fail_after(_CONNECT_SECONDS) as limit:
        async with sse_client(
            url, dict(headers), _CONNECT_SECONDS, _SILENCE_SECONDS, max_sse_event_size=None
        ) as streams:
            limit.deadline = float("inf")
            yield streams


def cause_of(error: BaseException) -> str:
    """One line. The text of an HTTP error may quote a secret in the URL, so it is left out."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, httpx2.HTTPStatusError):
        return f"HTTP status {error.response.status_code}"
    if isinstance(error, httpx2.HTTPError):
        return f"HTTP request failed: {type(error).__name__}"
    return " ".join(str(error).split())[:300] or type(error).__name__
