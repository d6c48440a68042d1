"""Reading CrewAI's events, each of which names the event within whose scope it happened."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from aiobr_graph.adapters.error_isolation import described, snapshot
from aiobr_graph.adapters.live_run import Call, Ending, LiveRun, new_group
from aiobr_graph.adapters.model_tools import is_advice
from aiobr_graph.adapters.recording import Invocation
from aiobr_graph.adapters.stored_run import joined
from aiobr_graph.ledger import Ledger

_THOUGHT = re.compile(r"(.*?)^Action\s*:", re.DOTALL | re.MULTILINE)
# An interrupt or a cancellation ends a kickoff without an event.
_MOST_KICKOFFS = 1000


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


class Executions:
    """The kickoffs in progress. It must be given their events one at a time, in order."""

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
        if begun := reader(source, event, within) if reader else within:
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
            within.run.spend(_tokens(event.usage or {}))
        if within and within.kind == "agent":
            reply, within.missing_tool = event.response, None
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
        run, call, within.missing_tool = within.run, None, None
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
        return described(error) if isinstance(error, BaseException) else str(error)
    failure = getattr(event, "failure", None)
    return str(failure.message) if failure else None


def _tokens(usage: dict[str, Any]) -> Any:
    parts = ("prompt_tokens", "completion_tokens", "input_tokens", "output_tokens")
    total = usage.get("total_tokens") or usage.get("total_token_count")
    return total or sum(usage.get(part) or 0 for part in parts)
