"""The spans of a trace, divided between its agents and put in order as messages and calls."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from aiobr_graph.importers.fields import exit_code_of
from aiobr_graph.importers.formats.chat_messages import ToolPart
from aiobr_graph.importers.otel import conventions
from aiobr_graph.importers.otel.conventions import (
    Kind,
    Message,
    call_of,
    inputs_of,
    kind_of,
    outputs_of,
)
from aiobr_graph.importers.otel.spans import Span

_EARLIEST = datetime.min.replace(tzinfo=UTC)
_MAX_DEPTH = 200
_EXIT_CODES = ("process.exit.code", "process.exit_code")


def _is_prefixed(name: str | None, bare: str | None) -> bool:
    """Whether a tool's name is another behind a prefix, such as its server's."""
    prefix = name.removesuffix(bare) if name and bare else ""
    return prefix != name and prefix.endswith(tuple("_-./:"))


def _is_same_call(inner: Span, outer: Span) -> bool:
    within, around = call_of(inner), call_of(outer)
    if within.id and around.id:
        return within.id == around.id
    mcp = inner.get("mcp.method.name") is not None
    return within.name == around.name or (mcp and _is_prefixed(around.name, within.name))


class Trace:
    """A trace's spans as a tree. `spans` are in order of their start, without repeated exports."""

    def __init__(self, spans: list[Span]) -> None:
        self._by_id = {span.id: span for span in spans}
        self.kinds: dict[Span, Kind] = {span: kind_of(span) for span in self._by_id.values()}
        self.spans = sorted(self.kinds, key=lambda span: span.start or _EARLIEST)
        self.has_root = any(span.parent is None for span in self.spans)
        self._tools = self.of_kind("tool")
        self._subagents = self._find_subagents()
        self._inner: dict[Span, list[Span]] = {}
        for span in self._tools:
            outer = span
            for above in self.ancestors(span):
                if self.kinds[above] == "tool" and _is_same_call(outer, above):
                    outer = above
                elif self.kinds[above] != "other":
                    break
            if outer is not span:
                self._inner.setdefault(outer, []).append(span)

    def of_kind(self, kind: Kind) -> list[Span]:
        """The spans of one kind."""
        return [span for span in self.spans if self.kinds[span] == kind]

    def ancestors(self, span: Span) -> Iterator[Span]:
        """The spans above one, nearest first. A damaged trace may loop, hence the bound."""
        above: Span | None = span
        for _ in range(_MAX_DEPTH):
            above = self._by_id.get(above.parent or "") if above else None
            if above is None or above is span:
                return
            yield above

    def branch(self, span: Span) -> str | None:
        """The id of the nearest agent span, or else of the missing parent of the topmost span."""
        line = [span, *self.ancestors(span)]
        return next((each.id for each in line if self.kinds[each] == "agent"), line[-1].parent)

    def spans_by_run(self) -> dict[Span | None, list[Span]]:
        """The spans of each run, by its root span, which is None for the main agent's run."""
        spans_by_run: dict[Span | None, list[Span]] = {None: []}
        for span in self.spans:
            own = span in self._subagents and self.kinds[span] == "agent"
            run_root = span if own else self._run_root_above(span)
            if not self._is_part_of_a_tool(span, run_root):
                spans_by_run.setdefault(run_root, []).append(span)
        return spans_by_run

    def models_in_tools(self, run_root: Span | None) -> list[Span]:
        """The model calls made inside a run's tools. They count only towards its usage."""
        own = (span for span in self.of_kind("model") if self._run_root_above(span) is run_root)
        return [span for span in own if self._is_part_of_a_tool(span, run_root)]

    def inner_spans(self, tool: Span) -> tuple[Span, ...]:
        """The spans within a tool's that record the same call again, in order."""
        return tuple(self._inner.get(tool, ()))

    def parent_of(self, run_root: Span) -> Span | None:
        """The root span of the run that started this one."""
        return self._run_root_above(self._subagents[run_root])

    def _run_root_above(self, span: Span) -> Span | None:
        return next((above for above in self.ancestors(span) if above in self._subagents), None)

    def _nearest(self, span: Span, *kinds: Kind) -> Span | None:
        return next((above for above in self.ancestors(span) if self.kinds[above] in kinds), None)

    def _is_part_of_a_tool(self, span: Span, run_root: Span | None) -> bool:
        """Whether a span is a tool's own model call, or an MCP server's copy of its call."""
        above = self._nearest(span, "tool", "agent")
        if above is None or above is run_root or self.kinds[above] != "tool":
            return False
        if self.kinds[span] == "tool":
            return _is_same_call(span, above)
        return self.kinds[span] == "model"

    def _find_subagents(self) -> dict[Span, Span]:
        """The root span of each sub-agent's run, with the span that links it to its parent.

        Agents that wrap one another or hand over to one another make one run. So do those that
        split one loop, as when a graph's node called "agent" asks the model and the graph runs the
        tools. A nested agent is a sub-agent only if it and its parent do the same kind of work.
        """
        directly = {
            kind: {self._nearest(span, "tool", "agent") for span in self.of_kind(kind)}
            for kind in ("model", "tool")
        }
        both = directly["model"] & directly["tool"]
        found = {tool: tool for tool in self._tools if tool in both}
        for agent in self.of_kind("agent"):
            above = self._nearest(agent, "tool", "agent")
            same_work = any({agent, above} <= owners for owners in directly.values())
            if above and (self.kinds[above] == "tool" or same_work):
                found[agent] = agent
            elif caller := self._tool_around(agent):
                found[agent] = caller
        return found

    def _tool_around(self, agent: Span) -> Span | None:
        """The tool span that encloses an agent in time, for libraries that omit the link."""
        start, end = agent.start, agent.end
        if not (start and end and start < end):
            return None
        for tool in reversed(self._tools):
            around = tool.start and tool.end and tool.start <= start and end <= tool.end
            if around and agent not in self.ancestors(tool) and not self._wraps(agent, tool):
                return tool
        return None

    def _wraps(self, agent: Span, tool: Span) -> bool:
        """Whether an agent lies inside a sub-agent that is already tied to this tool."""
        above = self._nearest(agent, "agent")
        return above is not None and above not in self.ancestors(tool)


@dataclass
class Call:
    """`turn` is the span that asked for it, or the first of the tools' spans that it overlaps.

    `inner` are further records of the call within its span, as an MCP client and server make.
    """

    request: ToolPart
    turn: Span
    span: Span | None = None
    inner: tuple[Span, ...] = ()
    reported: ToolPart | None = None

    @property
    def output(self) -> Any:
        """The result, by the tool's own span if that has it."""
        results = (conventions.result_of(span) for span in self.spans)
        own = next((result for result in results if result is not None), None)
        return self.reported.value if own is None and self.reported else own

    @property
    def spans(self) -> tuple[Span, ...]:
        return (self.span, *self.inner) if self.span else ()

    @property
    def exit_code(self) -> int | None:
        codes = (exit_code_of(span.get(*_EXIT_CODES)) for span in self.spans)
        return next((code for code in codes if code is not None), None)

    @property
    def failure(self) -> Any:
        """What went wrong, which may be empty, or None if no span says that the call failed."""
        if self.span and (failure := conventions.failure_of(self.span)) is not None:
            return failure
        # An earlier attempt may have failed and been made again, so only the last one counts.
        last = [span for span in self.inner if span.parent == self.inner[0].parent][-1:]
        attempt = self.inner[self.inner.index(last[0]) :] if last else ()
        failures = [each for span in attempt if (each := conventions.failure_of(span)) is not None]
        return (self.output or failures[0]) if failures else None


class Timeline:
    """One agent's spans as a sequence of messages and calls, in `events`.

    A call may be recorded three times: in the reply that asked for it, as a span of its own, and
    with its result in the next request. It is placed by the first, which is exported first.

    `spans` lacks those that were left for a later import. `duplicates` maps a model's span to the
    one that it repeats.
    """

    def __init__(self, trace: Trace, spans: list[Span]) -> None:
        self.events: list[Message | Call] = []
        self.spans = spans
        self.duplicates: dict[Span, Span] = {}
        self._trace = trace
        self._open: list[Call] = []
        self._user_messages: Counter[str] = Counter()
        self._last_reply: tuple[Span, list[Message]] | None = None
        self._last_unrequested: Call | None = None
        with_messages = self._innermost_with_messages(spans)
        for index, span in enumerate(spans):
            if trace.kinds[span] == "tool":
                self._add_tool(span)
            elif span in with_messages and not self._add_model_call(span, *with_messages[span]):
                self.spans = [s for s in spans[:index] if trace.branch(s) != trace.branch(span)]
                break

    def _innermost_with_messages(
        self, spans: list[Span]
    ) -> dict[Span, tuple[list[Message], list[Message]]]:
        """A framework and a client library may each record the same call, one inside the other."""
        models = (span for span in spans if self._trace.kinds[span] == "model")
        known: dict[str, Message] = {}
        found = {span: (inputs_of(span, known), outputs_of(span)) for span in models}
        found = {span: messages for span, messages in found.items() if any(messages)}
        outer = {above for span in found for above in self._trace.ancestors(span)}
        return {span: messages for span, messages in found.items() if span not in outer}

    def _add_model_call(self, span: Span, inputs: list[Message], outputs: list[Message]) -> bool:
        if original := self._repeated(span, outputs):
            if outputs:
                self.duplicates[span] = original
            return True
        for message in reversed(inputs):
            self._take_results(message)
            if message.role == "assistant" and not message.results:
                break
        if self._may_be_inside_a_call(span):
            return False
        self._open = [call for call in self._open if not (call.span or call.reported)]
        self._add_user_messages(inputs)
        for message in outputs:
            calls = [Call(request, span) for request in message.calls]
            self.events += [Message("assistant", message.text), *calls]
            self._open += calls
            self._take_results(message)
        self._last_reply = span, outputs
        return True

    def _repeated(self, span: Span, outputs: list[Message]) -> Span | None:
        if self._last_reply is None:
            return None
        last, reply = self._last_reply
        return last if reply == outputs and _overlap(last, span) else None

    def _may_be_inside_a_call(self, span: Span) -> bool:
        """Whether the span may be a sub-agent's, inside a call that is not exported yet."""
        if self._trace.has_root or self._last_reply is None:
            return False
        last = self._last_reply[0]
        unanswered = any(c.turn is last and not (c.span or c.reported) for c in self._open)
        return unanswered and self._trace.branch(span) != self._trace.branch(last)

    def _add_user_messages(self, inputs: list[Message]) -> None:
        """Add what the user newly said. A first request may repeat earlier traces' turns."""
        said = [i for i, each in enumerate(inputs) if each.role == "user" and each.text.strip()]
        start = 0
        if said and not self._user_messages:
            replies = [i for i, each in enumerate(inputs[: said[-1]]) if each.role == "assistant"]
            start = replies[-1] if replies else 0
        counts: Counter[str] = Counter()
        for index in said:
            text = inputs[index].text
            counts[text] += 1
            if index >= start and counts[text] > self._user_messages[text]:
                self.events.append(Message("user", text))
        self._user_messages |= counts

    def _take_results(self, message: Message) -> None:
        for result in message.results:
            free = [call for call in self._open if call.reported is None]
            if call := _match(result, free, by_arguments=False):
                call.reported = result

    def _add_tool(self, span: Span) -> None:
        request = conventions.call_of(span)
        free = [call for call in self._open if call.span is None]
        if call := _match(request, free, by_arguments=True):
            call.span, call.inner = span, self._trace.inner_spans(span)
            return
        last = self._last_unrequested
        beside = last is not None and last.span is not None and _overlap(last.span, span)
        self._last_unrequested = Call(
            request, last.turn if last and beside else span, span, self._trace.inner_spans(span)
        )
        self.events.append(self._last_unrequested)
        if self._last_unrequested.output is None:
            self._open.append(self._last_unrequested)


def _overlap(earlier: Span, later: Span) -> bool:
    return bool(earlier.end and later.start and later.start < earlier.end)


def _match(part: ToolPart, calls: list[Call], *, by_arguments: bool) -> Call | None:
    """The call that a span or a result is about: by id, else by name, the latest turn first."""
    calls = sorted(calls, key=lambda call: call.turn is not calls[-1].turn)
    same = [call for call in calls if part.id and call.request.id == part.id]
    named = [call for call in same or calls if _same_tool(call.request.name, part.name)]
    if not by_arguments and part.id:
        named = [call for call in named if call.request.id in (None, part.id)]
    equal = [call for call in named if by_arguments and call.request.value == part.value]
    # An MCP span has a tool's bare name, and no id of the call.
    bare = [
        c for c in calls if by_arguments and not part.id and _is_prefixed(c.request.name, part.name)
    ]
    return next(iter(equal or named or same or bare), None)


def _same_tool(asked: str | None, ran: str | None) -> bool:
    """The model may know a tool under a longer name, which tells its server."""
    if not (asked and ran):
        return False
    return asked == ran or asked.endswith(f"__{ran}") or _is_handoff(asked, ran)


def _is_handoff(asked: str, ran: str) -> bool:
    return asked.startswith("transfer_to_") and ran.startswith("handoff")
