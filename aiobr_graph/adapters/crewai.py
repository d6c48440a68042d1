"""Recording CrewAI's crews and agents, by a listener on its event bus."""

import atexit
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

from aiobr_graph.adapters.crewai_events import Executions
from aiobr_graph.adapters.error_isolation import harmless, needs_extra
from aiobr_graph.adapters.live_run import LiveRun
from aiobr_graph.adapters.recording import Invocation, Recording
from aiobr_graph.adapters.run_context import Place, off_the_loop
from aiobr_graph.backlog import PATIENCE

with needs_extra("crewai"):
    from crewai.events import crewai_event_bus
    from crewai.events.base_events import BaseEvent
    from crewai.events.event_context import SCOPE_STARTING_EVENTS, get_current_parent_id
    from crewai.execution import get_execution_uuid
    from crewai.tools import BaseTool, tool

    from aiobr_graph.adapters.crewai_advice import ToolHooks

__all__ = ["Recorder"]

_listening: dict[str, "Recorder"] = {}


class Recorder(Recording):
    """Records every crew and agent of the process, from now until `close`.

    It takes over from an earlier recorder on the same ledger, so nothing is recorded twice.
    """

    def _set_up(self) -> None:
        self._executions = Executions(self._ledger, self._invoke_from)
        self._judging = ThreadPoolExecutor(thread_name_prefix="aiobr-judge")
        self._hooks: ToolHooks | None = None
        wanted = {*SCOPE_STARTING_EVENTS, *self._executions.readers}
        self._kinds = {
            k for k in _subclasses(BaseEvent) if k.model_fields["type"].default in wanted
        }
        if earlier := _listening.get(repr(self._ledger)):
            earlier.close()
        _listening[repr(self._ledger)] = self
        for kind in self._kinds:
            crewai_event_bus.on(kind)(self._hear)

    async def _hear(self, source: Any, event: Any) -> None:
        # The bus runs functions on a pool, in any order. It starts coroutines in the order of
        # their events, each in the context that emitted it.
        ended = harmless(self._executions.take)(source, event, get_execution_uuid())
        for run in ended or ():
            self._settle(run)
        if event.type == "agent_execution_completed":
            # A crew waits for the bus before it ends, and so for its steps to be written.
            await off_the_loop(self._backlog.wait)

    def _settle(self, run: LiveRun) -> None:
        # Every crew waits for the bus, so no handler may wait for a judge.
        try:
            self._judging.submit(run.settle)
        except RuntimeError:
            run.settle()

    def tools(self) -> list[BaseTool]:
        """`recall` and `suggest`, as CrewAI tools."""
        tools = [tool(function) for function in self._advice()]
        for made in tools:
            made.cache_function = _never
        return tools

    def advising(self) -> Self:
        """Until `close`, add a broken Guard or a known fix to every tool's output.

        An approved Guard refuses the call.
        """
        self._hooks = self._hooks or ToolHooks(self._current_run, self._advise)
        return self

    def close(self) -> None:
        """Stop listening, and wait for what is still being judged or written."""
        if self._hooks:
            self._hooks.close()
        self._catch_up()
        self._judging.shutdown()
        self._catch_up()
        for kind in self._kinds:
            crewai_event_bus.off(kind, self._hear)
        if _listening.get(repr(self._ledger)) is self:
            del _listening[repr(self._ledger)]
        super().close()

    def _catch_up(self) -> None:
        crewai_event_bus.flush(timeout=PATIENCE)

    def _invoke_from(self, outer: LiveRun | None) -> Invocation:
        return self._invoke(self._innermost(Place(outer, busy=True) if outer else None))

    def _place_in_framework(self) -> Place | None:
        if (event_id := get_current_parent_id()) is None:
            return None
        self._catch_up()
        listener = _listening.get(repr(self._ledger), self)
        run = listener._executions.run_of(event_id, get_execution_uuid())
        return Place(run, busy=True) if run else None


@atexit.register
def _close_all() -> None:
    for recorder in list(_listening.values()):
        recorder.close()


def _subclasses(kind: Any) -> Iterator[Any]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def _never(arguments: Any = None, result: Any = None) -> bool:
    """The same question gets another answer as the run goes on, so none may be cached."""
    return False
