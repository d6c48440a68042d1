"""An AutoGen workbench around another, whose results carry Guards and fixes."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from autogen_core import CancellationToken
from autogen_core.tools import TextResultContent, ToolResult, ToolSchema, Workbench

from aiobr_graph.adapters.advised_call import AdvisedCall


class AdvisedWorkbench(Workbench):
    def __init__(
        self, inner: Workbench, check: Callable[[str, Any], Awaitable[AdvisedCall | None]]
    ) -> None:
        self._inner, self._check = inner, check

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        cancellation_token: CancellationToken | None = None,
        call_id: str | None = None,
    ) -> ToolResult:
        call = await self._check(name, arguments)
        if call and call.refusal:
            refusal = TextResultContent(content=call.refusal)
            return ToolResult(name=name, result=[refusal], is_error=True)
        result = await self._inner.call_tool(name, arguments, cancellation_token, call_id)
        error = result.to_text() if result.is_error else None
        if not (call and (text := await asyncio.to_thread(call.addition, error))):
            return result
        # AutoGen puts one of the two line breaks between the parts itself.
        parts = [*result.result, TextResultContent(content=text[bool(result.result) :])]
        return result.model_copy(update={"result": parts})

    async def list_tools(self) -> list[ToolSchema]:
        return await self._inner.list_tools()

    async def start(self) -> None:
        await self._inner.start()

    async def stop(self) -> None:
        await self._inner.stop()

    async def reset(self) -> None:
        await self._inner.reset()

    async def save_state(self) -> Mapping[str, Any]:
        return await self._inner.save_state()

    async def load_state(self, state: Mapping[str, Any]) -> None:
        await self._inner.load_state(state)
