"""One agent's spans as a sequence of words and calls.

A call may be on record three times: in the reply that asked for it, as a span of its own, and with
its result in the next request. It takes its place from the first, which is exported first.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from aiobr_graph.importers.formats.content_parts import ToolPart
from aiobr_graph.importers.otel import conventions
from aiobr_graph.importers.otel.span_messages import Message, inputs_of, outputs_of
from aiobr_graph.importers.otel.span_tree import Trace, ends_in
from aiobr_graph.importers.otel.spans import Span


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
    """`events` are in order. `spans` lacks those that were left for a later import.

    `echoes` gives, for a model's span that records a call again, the span that it repeats.
    """

    def __init__(self, trace: Trace, spans: list[Span]) -> None:
        self.events: list[Message | Call] = []
        self.spans = spans
        self.echoes: dict[Span, Span] = {}
        self._trace = trace
        self._open: list[Call] = []
        self._heard: Counter[str] = Counter()
        self._last_reply: tuple[Span, list[Message]] | None = None
        self._last_unasked: Call | None = None
        spoken = self._innermost_with_messages(spans)
        for index, span in enumerate(spans):
            if trace.kinds[span] == "tool":
                self._add_tool(span)
            elif span in spoken and not self._add_model_call(span, *spoken[span]):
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
                self.echoes[span] = original
            return True
        for message in reversed(inputs):
            self._take_results(message)
            if message.role == "assistant" and not message.results:
                break
        if self._may_be_inside_a_call(span):
            return False
        self._open = [call for call in self._open if not (call.span or call.reported)]
        self._hear(inputs)
        for message in outputs:
            calls = [Call(request, span) for request in message.calls]
            self.events += [Message("assistant", message.text), *calls]
            self._open += calls
            self._take_results(message)
        self._last_reply = span, outputs
        return True

    def _repeated(self, span: Span, outputs: list[Message]) -> Span | None:
        last, reply = self._last_reply or (None, None)
        return last if last and reply == outputs and _overlap(last, span) else None

    def _may_be_inside_a_call(self, span: Span) -> bool:
        """A sub-agent's spans are exported before the call that they are part of."""
        if self._trace.has_root or self._last_reply is None:
            return False
        last = self._last_reply[0]
        unanswered = any(c.turn is last and not (c.span or c.reported) for c in self._open)
        return unanswered and self._trace.branch(span) != self._trace.branch(last)

    def _hear(self, inputs: list[Message]) -> None:
        """Add what the user newly said. A first request may repeat earlier traces' turns."""
        said = [i for i, each in enumerate(inputs) if each.role == "user" and each.text.strip()]
        start = 0
        if said and not self._heard:
            replies = [i for i, each in enumerate(inputs[: said[-1]]) if each.role == "assistant"]
            start = replies[-1] if replies else 0
        counts: Counter[str] = Counter()
        for index in said:
            text = inputs[index].text
            counts[text] += 1
            if index >= start and counts[text] > self._heard[text]:
                self.events.append(Message("user", text))
        self._heard |= counts

    def _take_results(self, message: Message) -> None:
        for result in message.results:
            free = [call for call in self._open if call.reported is None]
            if call := _match(result, free, by_arguments=False):
                call.reported = result

    def _add_tool(self, span: Span) -> None:
        request = conventions.call_of(span)
        free = [call for call in self._open if call.span is None]
        if call := _match(request, free, by_arguments=True):
            call.span, call.inner = span, self._trace.inner_records(span)
            return
        last = self._last_unasked
        beside = last is not None and last.span is not None and _overlap(last.span, span)
        self._last_unasked = Call(
            request, last.turn if last and beside else span, span, self._trace.inner_records(span)
        )
        self.events.append(self._last_unasked)
        if self._last_unasked.output is None:
            self._open.append(self._last_unasked)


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
    bare = [c for c in calls if by_arguments and not part.id and ends_in(c.request.name, part.name)]
    return next(iter(equal or named or same or bare), None)


def _same_tool(asked: str | None, ran: str | None) -> bool:
    """The model may know a tool under a longer name, which tells its server."""
    if not (asked and ran):
        return False
    return asked == ran or asked.endswith(f"__{ran}") or _is_handoff(asked, ran)


def _is_handoff(asked: str, ran: str) -> bool:
    return asked.startswith("transfer_to_") and ran.startswith("handoff")
