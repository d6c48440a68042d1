"""Recording CrewAI's crews and agents, by a listener on its event bus."""

import atexit
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Self

from aiobr_graph.adapters.advising import AdvisedCall, is_advice
from aiobr_graph.adapters.error_isolation import error_text, logs_errors, needs_extra, snapshot
from aiobr_graph.adapters.live_run import Call, Ending, LiveRun, joined, new_group
from aiobr_graph.adapters.recording import Invocation, Recording, RunContext, wait_in_thread
from aiobr_graph.backlog import PATIENCE
from aiobr_graph.ledger import Ledger

with needs_extra("crewai"):
    from crewai.events import crewai_event_bus
    from crewai.events.base_events import BaseEvent
    from crewai.events.event_context import SCOPE_STARTING_EVENTS, get_current_parent_id
    from crewai.execution import get_execution_uuid
    from crewai.hooks import tool_hooks
    from crewai.tools import BaseTool, tool
    from crewai.tools.tool_failure import ToolFailure

__all__ = ["Recorder"]

_listening: dict[str, "Recorder"] = {}
_THOUGHT = re.compile(r"(.*?)^Action\s*:", re.DOTALL | re.MULTILINE)
_USAGE_NAMES = {
    "cached_prompt_tokens": "cached_tokens",
    "prompt_token_count": "prompt_tokens",
    "total_token_count": "total_tokens",
}
# An interrupt or a cancellation ends a kickoff without an event.
_MOST_KICKOFFS = 1000
# Calls nest, where a tool runs an agent.
_tool_calls: ContextVar[tuple[tuple[AdvisedCall, datetime], ...]] = ContextVar(
    "aiobr_tool", default=()
)


class Recorder(Recording):
    """Records every crew and agent of the process, from now until `close`.

    It takes over from an earlier recorder on the same ledger, so nothing is recorded twice.
    """

    def _set_up(self) -> None:
        self._executions = _Executions(self._ledger, self._invoke_from)
        self._judging = ThreadPoolExecutor(thread_name_prefix="aiobr-judge")
        self._is_advising = False
        wanted = {*SCOPE_STARTING_EVENTS, *self._executions.readers}
        self._kinds = {
            k for k in _subclasses(BaseEvent) if k.model_fields["type"].default in wanted
        }
        if earlier := _listening.get(repr(self._ledger)):
            earlier.close()
        _listening[repr(self._ledger)] = self
        for kind in self._kinds:
            crewai_event_bus.on(kind)(self._on_event)

    async def _on_event(self, source: Any, event: Any) -> None:
        # The bus runs functions on a pool, in any order. It starts coroutines in the order of
        # their events, each in the context that emitted it.
        ended = logs_errors(self._executions.take)(source, event, get_execution_uuid())
        for run in ended or ():
            self._judge_later(run)
        if event.type == "agent_execution_completed":
            # A crew waits for the bus before it ends, and so for its steps to be written.
            await wait_in_thread(self._backlog.wait)

    def _judge_later(self, run: LiveRun) -> None:
        # Every crew waits for the bus, so no handler may wait for a judge.
        try:
            self._judging.submit(run.wait_and_judge)
        except RuntimeError:
            run.wait_and_judge()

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
        if not self._is_advising:
            self._is_advising = True
            tool_hooks.register_before_tool_call_hook(self._before_tool)
            tool_hooks.register_after_tool_call_hook(self._after_tool)
        return self

    def close(self) -> None:
        """Stop listening, and wait for what is still being judged or written."""
        if self._is_advising:
            tool_hooks.unregister_before_tool_call_hook(self._before_tool)
            tool_hooks.unregister_after_tool_call_hook(self._after_tool)
        self._catch_up()
        self._judging.shutdown()
        self._catch_up()
        for kind in self._kinds:
            crewai_event_bus.off(kind, self._on_event)
        if _listening.get(repr(self._ledger)) is self:
            del _listening[repr(self._ledger)]
        super().close()

    def _before_tool(self, context: Any) -> bool | None:
        call = self._advise(self._current_run(), context.tool_name, context.tool_input)
        _tool_calls.set((*_tool_calls.get(), (call, datetime.now(UTC))))
        return False if call.refusal else None

    def _after_tool(self, context: Any) -> str | None:
        # Someone else's hook may have blocked the call before ours was asked.
        if not _tool_calls.get() or _tool_calls.get()[-1][0].trigger != context.tool_name:
            return None
        *outer, (call, began) = _tool_calls.get()
        _tool_calls.set(tuple(outer))
        if call.refusal:
            return call.refusal
        text = call.addition(self._error_of_tool(context, began))
        return f"{context.tool_result}{text}" if text else None

    def _error_of_tool(self, context: Any, began: datetime) -> str | None:
        """A hook gets an exception only as worded for the model, so it is read from the run."""
        if isinstance(context.raw_tool_result, ToolFailure):
            return str(context.raw_tool_result.message)
        run, made = self._current_run(), (context.tool_name, snapshot(context.tool_input))
        for failed in list(run.latest_failures) if run else ():
            if (failed.trigger, failed.arguments) == made and (failed.ended_at or began) >= began:
                return failed.error
        return None

    def _catch_up(self) -> None:
        crewai_event_bus.flush(timeout=PATIENCE)

    def _invoke_from(self, outer: LiveRun | None) -> Invocation:
        return self._invoke(self._innermost(RunContext(outer, busy=True) if outer else None))

    def _context_in_framework(self) -> RunContext | None:
        if (event_id := get_current_parent_id()) is None:
            return None
        self._catch_up()
        listener = _listening.get(repr(self._ledger), self)
        run = listener._executions.run_of(event_id, get_execution_uuid())
        return RunContext(run, busy=True) if run else None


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


@dataclass(eq=False)
class _Scope:
    """A crew, an agent at a task, or a tool, between its two events."""

    kind: str
    run: LiveRun
    outer: "_Scope | None"
    invocation: Invocation | None = None
    crew: Any = None
    call: Call | None = None
    group: str | None = None
    execution: str | None = None
    missing_tool: str | None = None
    is_open: bool = True
    tasks_begun: set[Any] = field(default_factory=set)

    def outward(self) -> Iterator["_Scope"]:
        scope: _Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    @property
    def root(self) -> "_Scope":
        return self.outer.root if self.outer else self


class _Executions:
    """The kickoffs in progress. It must be given their events one at a time, in order.

    Each event names the event within whose scope it happened.
    """

    def __init__(self, ledger: Ledger, invoke: Callable[[LiveRun | None], Invocation]) -> None:
        self._ledger, self._invoke = ledger, invoke
        self._scopes: dict[str | None, _Scope] = {}
        self._event_ids: dict[_Scope, list[str]] = {}
        self._ended: list[LiveRun] = []
        self.readers: dict[str, Callable[[Any, Any, _Scope | None], _Scope | None]] = {
            "crew_kickoff_started": self._crew_start,
            "crew_kickoff_completed": self._crew_end,
            "crew_kickoff_failed": self._crew_end,
            "agent_execution_started": self._task_start,
            "agent_execution_completed": self._agent_end,
            "agent_execution_error": self._agent_end,
            "lite_agent_execution_started": self._lone_agent_start,
            "lite_agent_execution_completed": self._agent_end,
            "lite_agent_execution_error": self._agent_end,
            "llm_call_completed": self._reply,
            "tool_usage_started": self._tool_start,
            "tool_usage_finished": self._tool_end,
            "tool_usage_error": self._tool_end,
            "tool_selection_error": self._unknown_tool,
        }

    def take(self, source: Any, event: Any, execution: str | None) -> list[LiveRun]:
        """Record an event, and give the runs that it ended."""
        within = self._open_scope(event.started_event_id or event.parent_event_id)
        if within and within.root.execution not in (None, execution):
            self._end(within.root, "paused")
            within = None
        reader = self.readers.get(event.type)
        begun = reader(source, event, within) if reader else within
        if begun:
            if begun.outer is None and begun is not within:
                begun.execution = execution
            self._scopes[event.event_id] = begun
            self._event_ids.setdefault(begun.root, []).append(event.event_id)
        if len(self._event_ids) > _MOST_KICKOFFS:
            self._end(next(iter(self._event_ids)), "paused")
        ended, self._ended = self._ended, []
        return ended

    def run_of(self, event_id: str, execution: str | None) -> LiveRun | None:
        scope = self._open_scope(event_id)
        return scope.run if scope and scope.root.execution in (None, execution) else None

    def _open_scope(self, event_id: str | None, /) -> _Scope | None:
        scope = self._scopes.get(event_id)
        return next((s for s in scope.outward() if s.is_open), None) if scope else None

    def _begin(self, kind: str, name: str | None, outer: _Scope | None) -> _Scope:
        invocation = self._invoke(outer.run if outer else None)
        invocation.run.describe(agent=name)
        return _Scope(kind, invocation.run, outer, invocation)

    def _end(self, scope: _Scope, ending: Ending) -> None:
        """End a scope, after any within it that lost their last event."""
        for event_id in reversed(self._event_ids.get(scope.root, [])):
            inner = self._scopes[event_id]
            if inner.is_open and inner is not scope and scope in inner.outward():
                self._close(inner, "failed" if ending == "failed" else "paused")
        self._close(scope, ending)
        for event_id in self._event_ids.pop(scope, ()):
            del self._scopes[event_id]

    def _close(self, scope: _Scope, ending: Ending) -> None:
        scope.is_open = False
        if scope.call:
            scope.run.abandon(scope.call, None)
        if scope.invocation and scope.invocation.end(ending):
            self._ended.append(scope.run)

    def _crew_start(self, crew: Any, event: Any, within: _Scope | None) -> _Scope:
        scope = self._begin("crew", event.crew_name, within)
        scope.crew = crew
        return scope

    def _crew_end(self, crew: Any, event: Any, within: _Scope | None) -> None:
        if scope := _nearest("crew", within):
            self._end(scope, "failed" if hasattr(event, "error") else "finished")

    def _task_start(self, source: Any, event: Any, within: _Scope | None) -> _Scope:
        task, tasks = event.task, within.crew.tasks if within and within.crew else ()
        if within and any(task is own for own in tasks):
            scope = _Scope("agent", within.run, within)
            scope.run.describe(goal=joined(*(own.description for own in tasks)))
            # CrewAI starts a task again after an error, or at a guardrail's word.
            if task.id not in within.tasks_begun:
                within.tasks_begun.add(task.id)
                scope.run.cue(task.description)
        else:
            scope = self._begin("agent", event.agent.role, within)
            scope.run.cue(task.description)
        _begin_with_model_of(event.agent, scope.run)
        return scope

    def _lone_agent_start(self, agent: Any, event: Any, within: _Scope | None) -> _Scope:
        scope, asked = self._begin("agent", event.agent_info.get("role"), within), event.messages
        if not isinstance(asked, str):
            asked = next((m.get("content") for m in asked[::-1] if m.get("role") == "user"), None)
        scope.run.cue(asked if isinstance(asked, str) else None)
        _begin_with_model_of(agent, scope.run)
        return scope

    def _agent_end(self, source: Any, event: Any, within: _Scope | None) -> None:
        if scope := _nearest("agent", within):
            scope.run.said(getattr(event, "output", None))
            self._end(scope, "failed" if hasattr(event, "error") else "finished")

    def _reply(self, source: Any, event: Any, within: _Scope | None) -> None:
        if within:
            usage = {_USAGE_NAMES.get(name, name): n for name, n in (event.usage or {}).items()}
            within.run.count(usage, event.model, in_tool=within.kind == "tool")
        if within and within.kind == "agent":
            reply = event.response
            within.missing_tool = None
            within.group = new_group() if self._calls_in(reply) > 1 else None
            if isinstance(reply, str) and (thought := _THOUGHT.match(reply)):
                within.run.said(thought[1].strip().removeprefix("Thought:").strip())

    def _calls_in(self, reply: Any) -> int:
        calls = [c for c in reply if isinstance(c, dict)] if isinstance(reply, list) else []
        names = [(call.get("function") or call).get("name", "") for call in calls]
        return sum(bool(name) and not is_advice(self._ledger, name) for name in names)

    def _tool_start(self, source: Any, event: Any, within: _Scope | None) -> _Scope | None:
        if within is None:
            return None
        run, call = within.run, None
        within.missing_tool = None
        if within.kind == "agent" and not is_advice(self._ledger, event.tool_name.lower()):
            call = run.start(run.expect(event.tool_name, event.tool_args, within.group))
        return _Scope("tool", run, within, call=call)

    def _tool_end(self, source: Any, event: Any, within: _Scope | None) -> None:
        if (scope := _nearest("tool", within)) is None:
            return
        if call := scope.call:
            # The first event has the model's own spelling, which CrewAI may have corrected since.
            call.trigger, call.arguments = event.tool_name, snapshot(event.tool_args)
            error = _error_in(event)
            scope.run.complete(call, event.output if error is None else None, error=error)
        self._end(scope, "finished")

    def _unknown_tool(self, source: Any, event: Any, within: _Scope | None) -> None:
        # CrewAI looks for the tool several times, and reports each search.
        if within and event.tool_name and event.tool_name != within.missing_tool:
            within.missing_tool = event.tool_name
            call = within.run.expect(event.tool_name, None)
            within.run.complete(call, error=str(event.error).partition("\n")[0])


def _nearest(kind: str, within: _Scope | None) -> _Scope | None:
    scopes = within.outward() if within else ()
    return next((scope for scope in scopes if scope.kind == kind and scope.is_open), None)


def _begin_with_model_of(agent: Any, run: LiveRun) -> None:
    run.describe(model=getattr(getattr(agent, "llm", None), "model", None))
    run.begin()


def _error_in(event: Any) -> str | None:
    if hasattr(event, "error"):
        error = event.error
        return error_text(error) if isinstance(error, BaseException) else str(error)
    failure = getattr(event, "failure", None)
    return str(failure.message) if failure else None
