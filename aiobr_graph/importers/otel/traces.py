"""Runs from traces: one for a trace's main agent, and one for each sub-agent."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from aiobr_graph.files.json_records import Record, embedded_json
from aiobr_graph.files.sources import Source
from aiobr_graph.importers.fields import first, name_of, output_of
from aiobr_graph.importers.formats.chat_messages import add_tool_parts
from aiobr_graph.importers.log_file import LogFile, Notify, grouped
from aiobr_graph.importers.otel import conventions
from aiobr_graph.importers.otel.conventions import Message, inputs_of, messages_in, outputs_of
from aiobr_graph.importers.otel.spans import (
    Span,
    holds_span_events,
    holds_spans,
    read_spans,
    with_log_records,
)
from aiobr_graph.importers.otel.timeline import Call, Timeline, Trace
from aiobr_graph.importers.otel.usage import stated_cost, tokens_of
from aiobr_graph.importers.tokens import Tokens
from aiobr_graph.importers.transcript import Transcript, trigger_of
from aiobr_graph.model.json_values import as_text
from aiobr_graph.model.runs import RunRecord

NAME = "otel"
_REQUEST_KEYS = ("input", "query", "question", "task", "prompt")
_ANSWER_KEYS = ("output", "answer", "response", "result")


def recognise(record: Record) -> str | None:
    """`otel`, if this is a span, or an export of spans or of their messages."""
    return NAME if holds_spans(record.value) or holds_span_events(record.value) else None


def links(source: Source, records: Iterator[Record]) -> Iterator[str]:
    """Files that share a trace belong together, as when a collector rotates its file."""
    return (span.trace for record in records for span in read_spans(record))


def read(log: LogFile) -> Iterator[RunRecord]:
    """The runs of each trace, whose spans may be spread over the files."""

    def spans() -> Iterator[tuple[str, Span]]:
        return ((span.trace, span) for record in log.records() for span in read_spans(record))

    for _, group in grouped(spans):
        yield from runs_of(group, log.notify)


def runs_of(spans: list[Span], notify: Notify) -> Iterator[RunRecord]:
    """The runs in the spans of one trace."""
    trace = Trace(with_log_records(spans))
    if not trace.spans:
        notify("Log records whose spans are not here", spans[0].file, len(spans))
    elif set(trace.kinds.values()) == {"other"}:
        notify("Traces with no agent, model or tool span", spans[0].file)
    elif run := _single_request_run(trace):
        yield run
    else:
        yield from _runs(trace, notify)


def main_run_id(trace: str) -> str:
    return f"{NAME}:{trace}"


def _runs(trace: Trace, notify: Notify) -> Iterator[RunRecord]:
    def run_id(run_root: Span | None) -> str:
        return main_run_id(trace.spans[0].trace) + (f"/{run_root.id}" if run_root else "")

    for run_root, spans in trace.spans_by_run().items():
        if not spans:
            continue
        timeline, file = Timeline(trace, spans), spans[0].file
        line = min(span.line for span in spans if span.file == file)
        if len(timeline.spans) < len(spans):
            notify(
                "Spans after an unfinished call, which are left for next time",
                f"{file}:{line}",
                len(spans) - len(timeline.spans),
            )
        transcript, spans = _transcript(trace, timeline, run_root), timeline.spans
        yield transcript.record(
            run_id(run_root),
            parent_id=run_id(trace.parent_of(run_root)) if run_root else None,
            agent=_agent(trace, spans),
            log=file,
            line=line,
        )


def _transcript(trace: Trace, timeline: Timeline, run_root: Span | None) -> Transcript:
    transcript, spans = Transcript(), timeline.spans
    _add_times_and_model(trace, spans, transcript)
    paying = [
        span for span in (*spans, *trace.models_in_tools(run_root)) if trace.kinds[span] != "tool"
    ]
    counted = _once_each(trace, paying, tokens_of, timeline.duplicates)
    own = set(spans)
    waiting = deque(span for span in counted if trace.kinds[span] == "model" and span in own)
    for event in _with_outer_messages(timeline.events, trace, spans):
        while waiting and isinstance(event, Call) and _precedes(waiting[0], event):
            _add_tokens(trace, waiting[0], counted.pop(waiting.popleft()), transcript)
        _add(event, transcript)
    are_totals = not any(tokens_of(span) for span in trace.of_kind("model"))
    for span, tokens in counted.items():
        _add_tokens(trace, span, tokens, transcript, is_total=are_totals)
    for cost in _once_each(trace, paying, stated_cost, timeline.duplicates).values():
        transcript.add_usage(None, cost)
    return transcript


def _single_request_run(trace: Trace) -> RunRecord | None:
    """The run of a trace that is one model call, as when only a client library is traced.

    Each request of a tool loop is then a trace of its own. It repeats the conversation so far, so
    the content hash joins them into one run.
    """
    span = trace.spans[0]
    working = [each for each in trace.spans if trace.kinds[each] != "other"]
    if working != [span] or span.parent or trace.kinds[span] != "model":
        return None
    request, reply = inputs_of(span), outputs_of(span)
    if not any(message.calls for message in (*request, *reply)):
        return None
    transcript = Transcript(conventions.model_of(span))
    _add_times_and_model(trace, [span], transcript)
    transcript.set_time(span.start)
    for messages in (request, reply):
        if messages is reply:
            transcript.add_usage(tokens_of(span), stated_cost(span))
        for message in messages:
            _add(message, transcript)
            add_tool_parts(message.calls, message.results, transcript)
    return transcript.record(None, agent=_agent(trace, [span]), log=span.file, line=span.line)


def _add(event: Message | Call, transcript: Transcript) -> None:
    if isinstance(event, Call):
        _add_call(event, transcript)
    elif event.role == "user":
        transcript.user(event.text)
    elif event.role == "assistant":
        transcript.new_turn()
        transcript.agent(event.text)


def _add_call(call: Call, transcript: Transcript) -> None:
    key, span, arguments = str(id(call)), call.span, call.request.value
    for each in call.spans:
        if arguments is None:
            arguments = conventions.call_of(each).value
    transcript.set_time(span.start if span else call.turn.end)
    transcript.call(key, trigger_of(call.request.name), arguments, turn=call.turn.id)
    transcript.set_time(span.end if span else None)
    failure, code = call.failure, call.exit_code
    if code:
        printed = call.output or failure or ""
        transcript.exited(key, as_text(output_of(printed)), code)
    elif failure is not None:
        transcript.result(key, failure, status="error")
    elif span or call.reported:
        failed = call.reported and call.reported.failed
        transcript.result(key, call.output, status="error" if failed else None, code=code)


def _with_outer_messages(
    events: list[Message | Call], trace: Trace, spans: list[Span]
) -> list[Message | Call]:
    """Where no model's span has the request or the answer, an enclosing span may."""
    roles = {event.role for event in events if isinstance(event, Message)}
    outer = [span for span in spans if trace.kinds[span] == "agent" or span.parent is None]
    outer = [span for span in outer if trace.kinds[span] in ("agent", "other")]
    before: list[Message] = []
    after: list[Message] = []
    for span in outer:
        if "user" not in roles and not before:
            before = _last_message(
                inputs_of(span), conventions.request_of(span), "user", _REQUEST_KEYS
            )
        if "assistant" not in roles and not after:
            after = _last_message(
                outputs_of(span), conventions.answer_of(span), "assistant", _ANSWER_KEYS
            )
    return [*before, *events, *after]


def _last_message(
    messages: list[Message], value: Any, role: str, keys: tuple[str, ...]
) -> list[Message]:
    if not messages and value is not None:
        parsed = embedded_json(value)
        messages = list(messages_in(first(parsed, *keys) or parsed, role))
        if not any(message.text for message in messages):
            messages = [Message(role, as_text(value))]
    return [message for message in messages if message.role == role and message.text][-1:]


def _add_times_and_model(trace: Trace, spans: list[Span], transcript: Transcript) -> None:
    for span in spans:
        transcript.set_time(span.start)
        transcript.set_time(span.end)
    models = [span for span in spans if trace.kinds[span] == "model"]
    wrappers = {above for span in models for above in trace.ancestors(span)}
    transcript.set_model(_first_model([*(s for s in models if s not in wrappers), *spans]))


def _first_model(spans: list[Span]) -> str | None:
    return next(filter(None, map(conventions.model_of, spans)), None)


def _precedes(model: Span, call: Call) -> bool:
    """Whether a model's call began before this one was made. The last that did issued it."""
    turn = call.turn
    if model is turn or not (model.start and turn.start):
        return model is turn
    # A library's span of the same request may lie within that of the reply.
    is_reply = conventions.kind_of(turn) == "model"
    return model.start <= turn.start or (is_reply and model.start < (turn.end or turn.start))


def _add_tokens(
    trace: Trace, span: Span, tokens: Tokens, transcript: Transcript, *, is_total: bool = False
) -> None:
    transcript.set_time(span.start)
    transcript.set_model(_first_model([span, *trace.ancestors(span)]))
    if is_total:
        transcript.add_total(tokens)
    else:
        transcript.add_usage(tokens)


def _once_each(
    trace: Trace, spans: list[Span], amount_of: Callable[[Span], Any], duplicates: dict[Span, Span]
) -> dict[Span, Any]:
    """The spans' amounts, without those of spans that enclose or repeat a span that has one."""
    stated = {span: amount for span in spans if (amount := amount_of(span)) is not None}
    outer = {above for span in stated for above in trace.ancestors(span)}
    return {duplicates.get(span, span): each for span, each in stated.items() if span not in outer}


def _agent(trace: Trace, spans: list[Span]) -> str | None:
    """The agent that did the first piece of work, else any that is named, else the service."""
    working = [span for span in spans if trace.kinds[span] in ("model", "tool")]
    nearest = [working[0], *trace.ancestors(working[0])] if working else []
    # Some libraries stamp a default name on every span, and the true one on the agent's alone.
    declared = [s for s in nearest if trace.kinds[s] == "agent" and s.get("gen_ai.agent.name")]
    named = next(filter(None, map(conventions.agent_of, [*declared, *nearest, *spans])), None)
    service = name_of(spans[0].service) if trace.has_root else None
    return named or (None if (service or "").startswith("unknown_service") else service)
