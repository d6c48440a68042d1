"""Spans from OTLP in JSON or protobuf, from Jaeger's export, and from the lists that SDKs print."""

import base64
import binascii
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, BinaryIO

from aiobr_graph.extras import install_hint
from aiobr_graph.files import limits
from aiobr_graph.files.compression import ZSTANDARD_MAGIC
from aiobr_graph.files.json_records import Record, embedded_json
from aiobr_graph.files.sources import Source, text_source
from aiobr_graph.importers.fields import count_of, dig, first, name_of, objects, time_of
from aiobr_graph.importers.log_file import Notify
from aiobr_graph.model.errors import UnreadableError

_RESOURCES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_WRAPPERS = ("spans", "data", "trace", "traces", "result")
_TRACE_IDS = ("traceId", "trace_id", "traceID", "context.trace_id")
_SPAN_IDS = ("spanId", "span_id", "spanID", "context.span_id")
_PARENT_IDS = ("parentSpanId", "parent_span_id", "parent_id", "parentId", "parentSpanID")
_STARTS = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime", "timestamp")
_ENDS = ("endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime")
_LOGS = ("resourceLogs", "resource_logs")
_MAX_DEPTH = 3

Attributes = dict[str, Any]

# Field 1, its length, and then a resource or a scope.
_MESSAGE = rb"\n[\x80-\xff]{0,4}[\x01-\x7f][\n\x12]"
_FRAMED = re.compile(rb"[\0-\x0f]...(?:%s|%s)" % (_MESSAGE, re.escape(ZSTANDARD_MAGIC)), re.S)
_BARE = re.compile(_MESSAGE)
_HEAD = 4096


@dataclass(frozen=True, eq=False)
class Span:
    """`error` is None unless the span failed. `events` are pairs of a name and attributes.

    A log record that names its span is read as that span with one event and nothing else.
    """

    trace: str
    id: str
    name: str
    start: datetime | None
    end: datetime | None
    events: tuple[tuple[str, Attributes], ...]
    file: str
    line: int
    parent: str | None = None
    attributes: Attributes = field(default_factory=dict)
    error: str | None = None
    service: str | None = None
    is_log_record: bool = False

    def get(self, *keys: str) -> Any:
        """The first of these attributes that the span has."""
        return first(self.attributes, *keys)


def holds_spans(value: Any, depth: int = _MAX_DEPTH) -> bool:
    """Whether this is a span or an export of spans."""
    if not isinstance(value, dict):
        return False
    if _is_span(value) or first(value, "resourceSpans", "resource_spans") is not None:
        return True
    if any(first(batch, *_SCOPES) is not None for batch in objects(value.get("batches"))):
        return True
    inner = (value[key] for key in _WRAPPERS if depth and key in value)
    heads = (each[0] if isinstance(each, list) and each else each for each in inner)
    return any(holds_spans(head, depth - 1) for head in heads)


def read_spans(record: Record) -> Iterator[Span]:
    """The spans in a record. A collector's file may hold logs and metrics between them."""
    if holds_spans(record.value):
        for span in _spans(record, None):
            if span is None:
                raise record.error("has a span that lacks a trace id or a span id")
            yield span
    elif first(record.value, *_LOGS) is not None:
        yield from filter(None, _log_records(record))
    elif record.value != {} and record.get("resourceMetrics") is None:
        raise record.error("is neither a span, with a trace id and a span id, nor OTLP JSON")


def read_request(request: Record) -> Iterator[Span | None]:
    """The spans or log records of an OTLP request, with None for each that cannot be read."""
    if request.value and first(request.value, *_RESOURCES, *_LOGS) is None:
        raise request.error("is not OTLP JSON: it has neither resourceSpans nor resourceLogs")
    yield from _log_records(request)
    yield from _spans(request, None)


def holds_span_events(value: Any) -> bool:
    """Whether this is an export of log records, one of which has a model's messages."""
    return any(_log_records(Record(value, "", 0)))


def with_log_records(spans: list[Span]) -> list[Span]:
    """The spans, each with the log records that name it among its events, and those once each."""
    logged: dict[str, list[tuple[str, Attributes]]] = {}
    records = (span for span in spans if span.is_log_record)
    for each in sorted(records, key=lambda each: each.start.timestamp() if each.start else 0):
        if each.events[0] not in (events := logged.setdefault(each.id, [])):
            events.append(each.events[0])
    own = (span for span in spans if not span.is_log_record)
    return [replace(s, events=(*s.events, *logged[s.id])) if s.id in logged else s for s in own]


def _log_records(record: Record) -> Iterator[Span | None]:
    resources = objects(first(record.value, *_LOGS))
    scopes = (
        scope for each in resources for scope in objects(first(each, "scopeLogs", "scope_logs"))
    )
    for each in (r for scope in scopes for r in objects(first(scope, "logRecords", "log_records"))):
        attributes, body = _attributes(each.get("attributes")), _any_value(each.get("body"))
        name = name_of(first(each, "eventName", "event_name") or attributes.get("event.name")) or ""
        trace, span = _id(each, _TRACE_IDS), _id(each, _SPAN_IDS)
        if trace and span and name.startswith("gen_ai."):
            body = embedded_json(body)
            event = name, attributes | (body if isinstance(body, dict) else {})
            time = time_of(first(each, "timeUnixNano", "observedTimeUnixNano"))
            yield Span(
                trace,
                span,
                name,
                time,
                time,
                (event,),
                record.file,
                record.line,
                is_log_record=True,
            )
        else:
            yield None


def _is_span(value: dict[str, Any]) -> bool:
    named = first(value, "name", "operationName", "attributes") is not None
    return named and bool(_id(value, _TRACE_IDS) and _id(value, _SPAN_IDS))


def _spans(record: Record, service: str | None) -> Iterator[Span | None]:
    resource = record.get("resource")
    service = name_of(_attributes(dig(resource, "attributes")).get("service.name")) or service
    if _is_span(record.value):
        yield _span(record, service)
        return
    for key in (*_RESOURCES, *_SCOPES, *_WRAPPERS):
        holder = record.field(key)
        for inner in [holder] if isinstance(holder.value, dict) else holder.objects():
            if key != "spans":
                yield from _spans(inner, service)
            else:
                named = _id(inner.value, _TRACE_IDS) and _id(inner.value, _SPAN_IDS)
                yield _span(inner, service) if named else None


def _span(record: Record, service: str | None) -> Span:
    value = record.value
    attributes = _attributes(first(value, "attributes", "tags"))
    prefixed = {key: each for key, each in value.items() if key.startswith("attributes.")}
    attributes |= {
        key.removeprefix("attributes."): each for key, each in _attributes(prefixed).items()
    }
    if kind := name_of(value.get("span_kind")):
        attributes.setdefault("openinference.span.kind", kind)
    events = tuple(map(_event, objects(first(value, "events", "span_events", "logs"))))
    start = _time(first(value, *_STARTS))
    return Span(
        trace=_id(value, _TRACE_IDS) or "",
        id=_id(value, _SPAN_IDS) or "",
        parent=_parent(value),
        name=name_of(first(value, "name", "operationName")) or "",
        start=start,
        end=_time(first(value, *_ENDS)) or _after(start, count_of(value.get("duration"))),
        attributes=attributes,
        events=events,
        error=_error(value, attributes, events),
        service=service,
        file=record.file,
        line=record.line,
    )


def _id(value: Any, keys: tuple[str, ...]) -> str | None:
    """An id in lower-case hex, whether it was written so, with `0x`, or in protobuf's base64."""
    holders = (value, dig(value, "context"), dig(value, "spanContext"))
    given = next(filter(None, (name_of(first(holder, *keys)) for holder in holders)), "")
    if len(given) in (12, 24) and given.endswith("="):
        with suppress(binascii.Error, ValueError):
            given = base64.b64decode(given, validate=True).hex()
    return given.lower().removeprefix("0x") or None


def _parent(value: dict[str, Any]) -> str | None:
    links = [first(value, "parent", "parentSpanContext"), *objects(value.get("references"))]
    found = [_id(value, _PARENT_IDS), *(_id(link, _SPAN_IDS) for link in links)]
    return next((each for each in found if each and each.strip("0")), None)


def _time(value: Any) -> datetime | None:
    # The JavaScript SDK gives seconds and nanoseconds.
    if isinstance(value, list) and len(value) == 2:
        return _after(time_of(value[0]), (count_of(value[1]) or 0) // 1000)
    return time_of(value)


def _after(start: datetime | None, microseconds: int | None) -> datetime | None:
    if start and microseconds:
        with suppress(OverflowError):
            return start + timedelta(microseconds=microseconds)
    return start


def _event(value: dict[str, Any]) -> tuple[str, Attributes]:
    attributes = _attributes(first(value, "attributes", "fields"))
    return name_of(first(value, "name", "event_name") or attributes.get("event")) or "", attributes


def _error(
    value: dict[str, Any], attributes: Attributes, events: tuple[tuple[str, Attributes], ...]
) -> str | None:
    status = value.get("status")
    code = first(status, "code", "status_code") or value.get("status_code") or status
    code = name_of(code) or name_of(attributes.get("otel.status_code")) or ""
    kind = name_of(attributes.get("error.type"))
    has_error_status = code == "2" or code.upper().endswith("ERROR")
    has_error_status = has_error_status or attributes.get("langfuse.observation.level") == "ERROR"
    if not (has_error_status or kind or attributes.get("error") is True):
        return None
    causes = (
        first(status, "message", "description"),
        value.get("status_message"),
        first(attributes, "otel.status_description", "error.message"),
        attributes.get("langfuse.observation.status_message"),
        *(each.get("exception.message") for _, each in events),
    )
    return next(filter(None, map(name_of, causes)), "")


def _attributes(given: Any) -> Attributes:
    """Attributes under dotted keys, from OTLP's list of pairs or from an object, nested or not."""
    given = embedded_json(given)
    if isinstance(given, list):
        return _pairs(given)
    if not isinstance(given, dict):
        return {}
    flat: Attributes = {}
    for key, value in given.items():
        flat[key] = value
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": each for inner, each in _attributes(value).items()}
    return flat


def _pairs(pairs: Any) -> Attributes:
    return {str(pair.get("key")): _any_value(pair.get("value")) for pair in objects(pairs)}


def _any_value(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if (array := first(value, "arrayValue", "array_value")) is not None:
        return [_any_value(each) for each in objects(dig(array, "values"))]
    if (pairs := first(value, "kvlistValue", "kvlist_value")) is not None:
        return _pairs(dig(pairs, "values"))
    # OTLP writes 64-bit integers as text.
    whole = first(value, "intValue", "int_value")
    if isinstance(whole, str) and whole.removeprefix("-").isdecimal() and len(whole) <= 20:
        return int(whole)
    return next(iter(value.values()), None)


def is_protobuf(source: Source) -> bool:
    with source.content() as stream:
        head = stream.read(_HEAD)
    # No text has the byte that opens a scope's spans.
    return bool(_FRAMED.match(head) or _BARE.match(head)) and (
        b"\x12" in head or ZSTANDARD_MAGIC in head[:8]
    )


def read_protobuf(source: Source, notify: Notify) -> Iterator[Record]:
    """Each batch as OTLP JSON, with its number in place of a line."""
    with source.content() as stream:
        if not _FRAMED.match(stream.peek(16)):
            data = _read_within_limit(stream, source.name)
            yield Record(_decode_either(data, source.name), source.name, 1)
            return
        number = 0
        while prefix := stream.read(4):
            number, length = number + 1, int.from_bytes(prefix)
            place = f"{source.name}:{number}"
            if length > limits.MAX_CHARACTERS:
                raise limits.too_large(place)
            if len(prefix) < 4 or len(data := stream.read(length)) < length:
                notify("Last batches that are half-written, and left for next time", place)
                return
            if data.startswith(ZSTANDARD_MAGIC):
                with text_source(place, data).content() as packed:
                    data = _read_within_limit(packed, place)
            if data.startswith(b"{"):
                yield Record(embedded_json(data.decode(errors="replace")), source.name, number)
            else:
                yield Record(_decode_either(data, place), source.name, number)


def decode_protobuf(data: bytes, name: str, signal: str = "traces") -> dict[str, Any]:
    """A batch of `traces` or of `logs` as OTLP JSON."""
    try:
        from google.protobuf import json_format, message
        from opentelemetry.proto.logs.v1 import logs_pb2
        from opentelemetry.proto.trace.v1 import trace_pb2
    except ImportError:
        raise UnreadableError(f"{name}  is protobuf, which needs: {install_hint('otel')}") from None
    kind = trace_pb2.TracesData if signal == "traces" else logs_pb2.LogsData
    try:
        return json_format.MessageToDict(kind.FromString(data))
    except (message.DecodeError, RecursionError) as error:
        raise UnreadableError(f"{name}  is not OTLP protobuf: {error}") from None


def _decode_either(data: bytes, name: str) -> dict[str, Any]:
    """Decode a batch as spans, or else as log records, since the file does not say which."""
    with suppress(UnreadableError):
        batch = decode_protobuf(data, name)
        if any(read_request(Record(batch, name, 1))):
            return batch
    return decode_protobuf(data, name, "logs")


def _read_within_limit(stream: BinaryIO, name: str) -> bytes:
    data = stream.read(limits.MAX_CHARACTERS + 1)
    if len(data) > limits.MAX_CHARACTERS:
        raise limits.too_large(name)
    return data
