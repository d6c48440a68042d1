"""A server at a URL: Streamable HTTP, or the older HTTP with SSE."""

import asyncio
import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, suppress
from typing import Any

import anyio
from mcp.shared import inbound
from mcp.shared.exceptions import SessionNotFoundError
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp.types import jsonrpc_message_adapter

from aiobr_graph.mcp.connections import NOT_STREAMABLE, cause_of, sse, streamable_http
from aiobr_graph.mcp.jsonrpc import (
    Message,
    decode,
    encode,
    failure,
    key_of,
    member,
    stated_revision,
)

_INVALID_REQUEST = -32600
_LAST_REPLIES_SECONDS = 10
_OLD_SESSION_SECONDS = 5
_OWN_ID = "aiobr/"
# What a client says once, and a new session must hear again.
_LASTING = ("logging/setLevel", "resources/subscribe")

log = logging.getLogger(__name__)


class Remote:
    """The SDK's transports do the HTTP. They keep every value, though not the JSON's spacing."""

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._url, self._headers = url, headers
        self._loop = asyncio.new_event_loop()
        self._lines: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._task = self._loop.create_task(self._serve())
        self._ended = threading.Event()
        self._deliver: Callable[[bytes], None] = lambda line: None
        self._routing = _Routing()
        self._asked: dict[Any, Message] = {}
        self._status = 0
        self._session: dict[tuple[str, str], Message] = {}
        # The requests that a forgotten session refused, and those among them that went again.
        self._refused: list[Message] = []
        self._repeated: set[Any] = set()
        # What was sent while the server's transport is not yet known, to send again.
        self._opening: list[Message] | None = []

    def send(self, line: bytes) -> None:
        self._loop.call_soon_threadsafe(self._lines.put_nowait, line)

    def end_input(self) -> None:
        self._loop.call_soon_threadsafe(self._lines.put_nowait, None)

    def run(self, deliver: Callable[[bytes], None]) -> tuple[int, str]:
        self._deliver = deliver
        try:
            return self._loop.run_until_complete(self._task)
        except (Exception, asyncio.CancelledError) as error:
            return 1, f"is out of reach: {cause_of(error)}"
        finally:
            self._ended.set()

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._task.cancel)
        self._ended.wait(1)

    async def _serve(self) -> tuple[int, str]:
        if ending := await self._serve_streamable([]):
            return ending
        refused, self._opening, self._status = self._opening or [], None, 0
        async with AsyncExitStack() as stack:
            try:
                streams = await stack.enter_async_context(sse(self._url, self._headers))
            except Exception:
                return await self._serve_streamable(refused) or (1, "")
            return await self._pump(streams, refused) or (1, "")

    async def _serve_streamable(self, first: list[Message]) -> tuple[int, str] | None:
        """A client on stdio knows of no session, so the proxy starts one anew in its name."""
        while True:
            async with streamable_http(self._url, self._headers, self._note_status) as streams:
                ending = await self._pump(streams, first)
            if ending or not self._refused:
                return ending
            hello, *rest = (
                {**message, "id": f"{_OWN_ID}{number}"}
                for number, message in enumerate(self._session.values())
            )
            ready = {"jsonrpc": "2.0", "method": "notifications/initialized"}
            first = [hello, ready, *rest, *self._refused, *self._asked.values()]
            self._repeated |= {message["id"] for message in self._refused}
            self._refused, self._asked = [], {}

    def _note_status(self, status: int) -> None:
        self._status = status
        if status not in NOT_STREAMABLE:
            self._opening = None

    async def _pump(self, streams: Any, first: list[Message]) -> tuple[int, str] | None:
        """Relay until either side ends. None if the session is gone, or the server needs SSE."""
        ending: tuple[int, str] | None = (0, "was left by the client")

        async def upward() -> None:
            with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                for message in first:
                    await self._post(streams[1], message)
                    while _is_own(message) and message["id"] in self._asked:
                        await anyio.sleep(0.005)
                await self._send_all(streams[1])
                group.cancel_scope.cancel()

        async with anyio.create_task_group() as group:
            group.start_soon(upward)
            ending = await self._receive_all(streams[0])
            group.cancel_scope.cancel()
        return ending

    async def _send_all(self, outgoing: Any) -> None:
        while (line := await self._lines.get()) is not None:
            for message in decode(line):
                if self._opening is not None:
                    self._opening.append(message)
                await self._post(outgoing, message)
        self._lines.put_nowait(None)
        with anyio.move_on_after(_LAST_REPLIES_SECONDS):
            while self._refused or any(
                one["method"] != "subscriptions/listen" for one in self._asked.values()
            ):
                await anyio.sleep(0.02)

    async def _post(self, outgoing: Any, message: Message) -> None:
        key, method = key_of(message.get("id")), message.get("method")
        try:
            parsed = jsonrpc_message_adapter.validate_python(message, by_name=False)
        except ValueError:
            if key is not None:
                self._deliver(encode(failure(key, "not a JSON-RPC message", _INVALID_REQUEST)))
            return
        if method == "notifications/cancelled":
            self._asked.pop(key_of(member(message, "params").get("requestId")), None)
        elif method and key is not None:
            self._asked[key] = message
        headers = ClientMessageMetadata(headers=self._routing.headers(message))
        await outgoing.send(SessionMessage(parsed, headers))

    async def _receive_all(self, incoming: Any) -> tuple[int, str] | None:
        with anyio.CancelScope() as old_session:
            async for item in incoming:
                if isinstance(item, Exception):
                    log.warning("a message from the server was lost: %s", cause_of(item))
                    continue
                message = item.message.model_dump(by_alias=True, mode="json", exclude_unset=True)
                request = None if "method" in message else self._asked.pop(message.get("id"), None)
                if self._may_need_sse(request):
                    return None
                if request and _is_own(request):
                    if "error" in message and request["method"] == "initialize":
                        return 1, "no longer knows this session, and refuses a new one"
                elif request and self._is_forgotten(item, message):
                    self._refused.append(request)
                    deadline = anyio.current_time() + _OLD_SESSION_SECONDS
                    old_session.deadline = min(old_session.deadline, deadline)
                else:
                    if request:
                        self._learn(request, message)
                    self._deliver(encode(message))
                if self._refused and not self._asked:
                    return None
            return 1, "closed the connection"
        # These may have had their effect, so they cannot go again.
        for key in self._asked:
            self._deliver(encode(failure(key, "the server lost its session during the request")))
        self._asked = {}
        return None

    def _may_need_sse(self, request: Message | None) -> bool:
        """A Streamable HTTP server also answers 400, to a revision that it does not know."""
        if self._opening is None or self._status not in NOT_STREAMABLE:
            return False
        if self._status == 400 and request and request["method"] != "initialize":
            self._opening = [message for message in self._opening if message is not request]
            return False
        return True

    def _is_forgotten(self, item: SessionMessage, reply: Message) -> bool:
        """The specification has 404 for that. Many servers answer 400, and name the session."""
        if reply["id"] in self._repeated or ("initialize", "") not in self._session:
            return False
        said = str(member(reply, "error").get("message")).lower()
        stated = getattr(item.metadata, "error_type", None) is SessionNotFoundError
        return stated or (self._status == 400 and "session" in said)

    def _learn(self, request: Message, reply: Message) -> None:
        method, uri = request["method"], str(member(request, "params").get("uri", ""))
        self._repeated.discard(reply["id"])
        self._routing.learn(method, reply)
        if "error" in reply:
            if self._status in (401, 403):
                log.error("the server refuses access (HTTP %d); give it a --header", self._status)
        elif method == "initialize" or (method in _LASTING and self._session):
            self._session[method, uri] = request
        elif method == "resources/unsubscribe":
            self._session.pop(("resources/subscribe", uri), None)


def _is_own(message: Message) -> bool:
    return str(message.get("id")).startswith(_OWN_ID)


class _Routing:
    """The HTTP headers that a client on stdio would have sent, had it spoken HTTP."""

    def __init__(self) -> None:
        self._revision: str | None = None
        self._mirrored: dict[Any, dict[tuple[str, ...], str]] = {}

    def headers(self, message: Message) -> dict[str, str]:
        method, params = message.get("method"), member(message, "params")
        revision = stated_revision(message)
        if revision is None or method is None:
            settled = self._revision and method != "initialize"
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: str(self._revision)} if settled else {}
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: revision, inbound.MCP_METHOD_HEADER: method}
        name = params.get(inbound.NAME_BEARING_METHODS.get(method, "taskId"))
        if isinstance(name, str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            if method == "tools/call" and name in self._mirrored:
                arguments = member(params, "arguments")
                headers |= inbound.mcp_param_headers(self._mirrored[name], arguments)
        return headers

    def learn(self, method: str, reply: Message) -> None:
        result = member(reply, "result")
        if method == "initialize" and isinstance(result.get("protocolVersion"), str):
            self._revision = result["protocolVersion"]
        if method == "tools/list" and isinstance(result.get("tools"), list):
            for tool in map(member, result["tools"]):
                schema = tool.get("inputSchema")
                if inbound.find_invalid_x_mcp_header(schema) is None:
                    self._mirrored[str(tool.get("name"))] = inbound.x_mcp_header_map(schema)
