"""The servers that Skills call: one connection each, probed, and made again when it is lost."""

import logging
import time
from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import anyio
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.shared.exceptions import ConnectionClosedError

from aiobr_graph.mcp.connections import NOT_STREAMABLE, cause_of, sse, streamable_http
from aiobr_graph.mcp.servers_file import NESTED, Address

_START_SECONDS = 60
_FIRST_WAIT_SECONDS = 20
_LONGEST_PAUSE = 60
_MOST_PAGES = 1000

log = logging.getLogger(__name__)


class Upstream:
    """`tools` holds each tool's input schema by its remote name, while `problem` is None."""

    def __init__(self, address: Address) -> None:
        self.name = address.name
        self.tools: dict[str, dict[str, Any]] = {}
        self.problem: str | None = address.problem or "it has not answered yet"
        self.revision: str | None = None
        self.connect_seconds: float | None = None
        self.list_seconds: float | None = None
        self.tried = anyio.Event()
        self._address = address
        self._client: Client | None = None
        self._busy = 0

    @asynccontextmanager
    async def connected(self, seconds: float) -> AsyncIterator[None]:
        started = time.perf_counter()
        with anyio.fail_after(seconds) as limit:
            async with AsyncExitStack() as stack:
                client = await self._connect(stack)
                self.connect_seconds = time.perf_counter() - started
                self.revision, self._client = client.protocol_version, client
                await self._list()
                limit.deadline, self.problem = float("inf"), None
                self.tried.set()
                yield

    async def inspect(self, seconds: float) -> None:
        """Connect once, to fill in `tools`, the timings or `problem`."""
        if self._address.problem is None:
            try:
                async with self.connected(seconds):
                    pass
            except Exception as error:
                self.problem = _cause(error, seconds)

    async def stay_connected(self, probe: float) -> None:
        pause, said = probe, None
        while self._address.problem is None:
            try:
                async with self.connected(_START_SECONDS):
                    pause, said = probe, None
                    await self._probe(probe)
            except Exception as error:
                self.problem = _cause(error, _START_SECONDS)
            self.tried.set()
            if said != self.problem:
                log.warning("the server %s is down: %s", self.name, self.problem)
            said = self.problem
            await anyio.sleep(pause)
            pause = min(2 * pause, max(probe, min(_LONGEST_PAUSE, 6 * probe)))
        self.tried.set()

    async def call(self, tool: str, arguments: dict[str, Any], seconds: float) -> dict[str, Any]:
        """The JSON-RPC reply. It raises if none came, when the call may have had its effect."""
        assert self._client
        self._busy += 1
        try:
            with anyio.fail_after(seconds):
                result = await self._client.call_tool(tool, arguments)
        except ConnectionClosedError as error:
            self.problem = cause_of(error)
            raise
        except MCPError as error:
            return {"error": {"message": error.message}}
        finally:
            self._busy -= 1
        return {"result": result.model_dump(by_alias=True, mode="json", exclude_unset=True)}

    async def _probe(self, interval: float) -> None:
        while self.problem is None:
            await anyio.sleep(interval)
            with anyio.move_on_after(max(interval, 5)) as limit:
                await self._list()
            # A server may answer nothing else while it works on a step.
            if limit.cancelled_caught and not self._busy:
                self.problem = "it does not answer the probe"

    async def _list(self) -> None:
        assert self._client
        started, cursor = time.perf_counter(), None
        tools: dict[str, dict[str, Any]] = {}
        followed: set[str] = set()
        for _ in range(_MOST_PAGES):
            try:
                page = await self._client.list_tools(cursor=cursor)
            except MCPError as error:
                if error.code != types.METHOD_NOT_FOUND:
                    self.problem = cause_of(error)
                    raise
                break
            tools |= {tool.name: tool.input_schema for tool in page.tools}
            # An empty cursor is a cursor. A server that means the end by it gives it again.
            if (cursor := page.next_cursor) is None or cursor in followed:
                break
            followed.add(cursor)
        self.tools, self.list_seconds = tools, time.perf_counter() - started

    async def _connect(self, stack: AsyncExitStack) -> Client:
        async def enter(server: Any) -> Client:
            # A result that breaks its own schema has still had its effect, and must be reported.
            client = Client(server, cache=None, validate_tool_results=False)
            return await stack.enter_async_context(client)

        address = self._address
        if not address.url:
            program, *words = address.command
            env, cwd = {**address.env, NESTED: "1"}, address.cwd
            return await enter(StdioServerParameters(command=program, args=words, env=env, cwd=cwd))
        if not address.sse:
            status = deque([0], maxlen=1)
            try:
                return await enter(streamable_http(address.url, address.headers, status.append))
            except Exception:
                if status[0] < 400:
                    raise
                if status[0] not in NOT_STREAMABLE:
                    raise ConnectionError(f"HTTP status {status[0]}") from None
        return await enter(sse(address.url, address.headers))


class Upstreams:
    def __init__(self, addresses: Iterable[Address], probe: float, timeout: float) -> None:
        self.by_name = {address.name: Upstream(address) for address in addresses}
        self.timeout = timeout
        self._probe, self._made = probe, time.monotonic()

    async def stay_connected(self) -> None:
        async with anyio.create_task_group() as group:
            for upstream in self.by_name.values():
                group.start_soon(upstream.stay_connected, self._probe)

    async def tried(self) -> None:
        """Wait for each server's first answer or failure, but not until a client would give up."""
        with anyio.move_on_after(self._made + _FIRST_WAIT_SECONDS - time.monotonic()):
            for upstream in self.by_name.values():
                await upstream.tried.wait()


def _cause(error: Exception, seconds: float) -> str:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"no answer within {seconds:g} seconds"
    return cause_of(error)
