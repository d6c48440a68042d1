"""Runs from traces: one for a trace's main agent, and one for each sub-agent."""

from collections.abc import Iterator
from typing import Any

from aiobr_graph.files.json_records import Record, embedded_json
from aiobr_graph.files.sources import Source
from aiobr_graph.importers.fields import first, name_of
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
        transcript, spans = Transcript(), timeline.spans
        for event in _with_outer_messages(timeline.events, trace, spans):
            _add(event, transcript)
        _add_totals(trace, spans, timeline.duplicates, transcript)
        _add_usage(trace, trace.models_in_tools(run_root), {}, transcript)
        yield transcript.record(
            run_id(run_root),
            parent_id=run_id(trace.parent_of(run_root)) if run_root else None,
            agent=_agent(trace, spans),
            log=file,
            line=line,
        )


def _single_request_run(trace: Trace) -> RunRecord | None:
    """The run of a trace that is one model call, as when only a client library is traced.

    Each request of a tool loop is then a trace of its own. It repeats the conversation so far, so
    the content hash joins them into one run.
    """
    span = trace.spans[0]
    working = [each for each in trace.spans if trace.kinds[each] != "other"]
    if working != [span] or span.parent or trace.kinds[span] != "model":
        return None
    messages = [*inputs_of(span), *outputs_of(span)]
    if not any(message.calls for message in messages):
        return None
    transcript = Transcript(conventions.model_of(span))
    transcript.set_time(span.start)
    for message in messages:
        _add(message, transcript)
        add_tool_parts(message.calls, message.results, transcript)
    _add_totals(trace, [span], {}, transcript)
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
    if (failure := call.failure) is not None:
        transcript.result(key, failure, status="error")
    elif span or call.reported:
        failed = call.reported and call.reported.failed
        transcript.result(key, call.output, status="error" if failed else None)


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
            before = _last_message(inputs_of(span), span.get("input.value"), "user", _REQUEST_KEYS)
        if "assistant" not in roles and not after:
            after = _last_message(
                outputs_of(span), span.get("output.value"), "assistant", _ANSWER_KEYS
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


def _add_totals(
    trace: Trace, spans: list[Span], duplicates: dict[Span, Span], transcript: Transcript
) -> None:
    """Add time, model and usage."""
    _add_usage(trace, spans, duplicates, transcript)
    for span in spans:
        transcript.set_time(span.start)
        transcript.set_time(span.end)
    models = [span for span in spans if trace.kinds[span] == "model"]
    wrappers = {above for span in models for above in trace.ancestors(span)}
    for span in [*(span for span in models if span not in wrappers), *spans]:
        transcript.set_model(conventions.model_of(span))


def _add_usage(
    trace: Trace, spans: list[Span], duplicates: dict[Span, Span], transcript: Transcript
) -> None:
    usage = {span: conventions.usage_of(span) for span in spans if trace.kinds[span] != "tool"}
    for tokens in _without_duplicates(
        trace, {span: each[0] for span, each in usage.items()}, duplicates
    ):
        transcript.add_usage(tokens)
    for cost in _without_duplicates(
        trace, {span: each[1] for span, each in usage.items()}, duplicates
    ):
        transcript.add_usage(None, cost)


def _without_duplicates(
    trace: Trace, amounts: dict[Span, Any], duplicates: dict[Span, Span]
) -> list[Any]:
    """The amounts, without those of spans that enclose or repeat a span that has one."""
    stated = {span: amount for span, amount in amounts.items() if amount is not None}
    outer = {above for span in stated for above in trace.ancestors(span)}
    inner = {duplicates.get(span, span): each for span, each in stated.items() if span not in outer}
    return list(inner.values())


def _agent(trace: Trace, spans: list[Span]) -> str | None:
    """The agent that did the first piece of work, else any that is named, else the service."""
    working = [span for span in spans if trace.kinds[span] in ("model", "tool")]
    nearest = [working[0], *trace.ancestors(working[0])] if working else []
    # Some libraries stamp a default name on every span, and the true one on the agent's alone.
    declared = [s for s in nearest if trace.kinds[s] == "agent" and s.get("gen_ai.agent.name")]
    named = next(filter(None, map(conventions.agent_of, [*declared, *nearest, *spans])), None)
    service = name_of(spans[0].service) if trace.has_root else None
    return named or (None if (service or "").startswith("unknown_service") else service)
