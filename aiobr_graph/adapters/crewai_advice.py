"""CrewAI's hooks around a tool call, which add Guards and fixes to its output."""

from collections.abc import Callable
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from crewai.hooks import tool_hooks
from crewai.tools.tool_failure import ToolFailure

from aiobr_graph.adapters.advised_call import AdvisedCall
from aiobr_graph.adapters.error_isolation import snapshot
from aiobr_graph.adapters.live_run import LiveRun

# Calls nest, where a tool runs an agent.
_open: ContextVar[tuple[tuple[AdvisedCall, datetime], ...]] = ContextVar("aiobr_tool", default=())


class ToolHooks:
    """`current_run` first takes in the events that the bus has yet to deliver."""

    def __init__(
        self,
        current_run: Callable[[], LiveRun | None],
        advise: Callable[[LiveRun | None, str, Any], AdvisedCall],
    ) -> None:
        self._current_run, self._advise = current_run, advise
        tool_hooks.register_before_tool_call_hook(self._before)
        tool_hooks.register_after_tool_call_hook(self._after)

    def close(self) -> None:
        tool_hooks.unregister_before_tool_call_hook(self._before)
        tool_hooks.unregister_after_tool_call_hook(self._after)

    def _before(self, context: Any) -> bool | None:
        call = self._advise(self._current_run(), context.tool_name, context.tool_input)
        _open.set((*_open.get(), (call, datetime.now(UTC))))
        return False if call.refusal else None

    def _after(self, context: Any) -> str | None:
        # Someone else's hook may have blocked the call before ours was asked.
        if not _open.get() or _open.get()[-1][0].trigger != context.tool_name:
            return None
        *outer, (call, began) = _open.get()
        _open.set(tuple(outer))
        if call.refusal:
            return call.refusal
        text = call.addition(self._error(context, began))
        return f"{context.tool_result}{text}" if text else None

    def _error(self, context: Any, began: datetime) -> str | None:
        """A hook is shown an exception only as worded for the model, and an event has it whole."""
        if isinstance(context.raw_tool_result, ToolFailure):
            return str(context.raw_tool_result.message)
        run, made = self._current_run(), (context.tool_name, snapshot(context.tool_input))
        for failed in list(run.latest_failures) if run else ():
            if (failed.trigger, failed.arguments) == made and (failed.ended_at or began) >= began:
                return failed.error
        return None
