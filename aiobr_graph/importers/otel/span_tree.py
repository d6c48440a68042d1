"""Sharing a trace's spans out between its main agent and its sub-agents."""

from collections.abc import Iterator
from datetime import UTC, datetime

from aiobr_graph.importers.otel.conventions import Kind, call_of, kind_of
from aiobr_graph.importers.otel.spans import Span

_DAWN = datetime.min.replace(tzinfo=UTC)
_MAX_DEPTH = 200


def ends_in(name: str | None, bare: str | None) -> bool:
    """Whether a tool's name is another behind a prefix, such as its server's."""
    prefix = name.removesuffix(bare) if name and bare else ""
    return prefix != name and prefix.endswith(tuple("_-./:"))


def _is_same_call(inner: Span, outer: Span) -> bool:
    within, around = call_of(inner), call_of(outer)
    if within.id and around.id:
        return within.id == around.id
    mcp = inner.get("mcp.method.name") is not None
    return within.name == around.name or (mcp and ends_in(around.name, within.name))


class Trace:
    """`spans` are in the order in which they began, each once however often it was exported."""

    def __init__(self, spans: list[Span]) -> None:
        self._by_id = {span.id: span for span in spans}
        self.kinds: dict[Span, Kind] = {span: kind_of(span) for span in self._by_id.values()}
        self.spans = sorted(self.kinds, key=lambda span: span.start or _DAWN)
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
        """The id of the agent's span that this one is in, else of the missing one it hangs from."""
        line = [span, *self.ancestors(span)]
        return next((each.id for each in line if self.kinds[each] == "agent"), line[-1].parent)

    def shares(self) -> dict[Span | None, list[Span]]:
        """The spans of each run, under the span that opens it, which is None for the main one."""
        shares: dict[Span | None, list[Span]] = {None: []}
        for span in self.spans:
            own = span in self._subagents and self.kinds[span] == "agent"
            opener = span if own else self._opener_above(span)
            if not self._is_part_of_a_tool(span, opener):
                shares.setdefault(opener, []).append(span)
        return shares

    def models_in_tools(self, opener: Span | None) -> list[Span]:
        """The model calls that a run's tools made for themselves: no words of its, but its cost."""
        own = (span for span in self.of_kind("model") if self._opener_above(span) is opener)
        return [span for span in own if self._is_part_of_a_tool(span, opener)]

    def inner_records(self, tool: Span) -> tuple[Span, ...]:
        """The spans within a tool's that record the same call again, in order."""
        return tuple(self._inner.get(tool, ()))

    def parent_of(self, opener: Span) -> Span | None:
        """The span that opens the run which started this one."""
        return self._opener_above(self._subagents[opener])

    def _opener_above(self, span: Span) -> Span | None:
        return next((above for above in self.ancestors(span) if above in self._subagents), None)

    def _nearest(self, span: Span, *kinds: Kind) -> Span | None:
        return next((above for above in self.ancestors(span) if self.kinds[above] in kinds), None)

    def _is_part_of_a_tool(self, span: Span, opener: Span | None) -> bool:
        """A tool's own use of a model, or a second record of a call, as an MCP server makes."""
        above = self._nearest(span, "tool", "agent")
        if above is None or above is opener or self.kinds[above] != "tool":
            return False
        if self.kinds[span] == "tool":
            return _is_same_call(span, above)
        return self.kinds[span] == "model"

    def _find_subagents(self) -> dict[Span, Span]:
        """Each span that opens a sub-agent's run, with the span by which it hangs from its parent.

        Agents that wrap one another or hand over to one another make one run. So do those that
        split one loop, as when a graph's node called "agent" asks the model and the graph runs the
        tools: a nested agent is apart only if it and its parent do the same kind of work.
        """
        directly = {
            kind: {self._nearest(span, "tool", "agent") for span in self.of_kind(kind)}
            for kind in ("model", "tool")
        }
        both = directly["model"] & directly["tool"]
        found = {tool: tool for tool in self._tools if tool in both}
        for agent in self.of_kind("agent"):
            above = self._nearest(agent, "tool", "agent")
            rivals = any({agent, above} <= owners for owners in directly.values())
            if above and (self.kinds[above] == "tool" or rivals):
                found[agent] = agent
            elif caller := self._tool_around(agent):
                found[agent] = caller
        return found

    def _tool_around(self, agent: Span) -> Span | None:
        """Some libraries hang a sub-agent from the root. Only time shows the call it ran in."""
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
