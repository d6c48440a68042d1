"""OTLP in protobuf, as a request's body or as the collector's file exporter writes it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from aiobr_graph.extras import install_hint
from aiobr_graph.files import limits
from aiobr_graph.files.compression import ZSTANDARD_MAGIC
from aiobr_graph.files.json_records import Record, embedded_json
from aiobr_graph.files.sources import Source, text_source
from aiobr_graph.importers.log_file import Notify
from aiobr_graph.importers.otel.spans import read_request
from aiobr_graph.model.errors import UnreadableError

# Field 1, its length, and then a resource or a scope.
_MESSAGE = rb"\n[\x80-\xff]{0,4}[\x01-\x7f][\n\x12]"
_FRAMED = re.compile(rb"[\0-\x0f]...(?:%s|%s)" % (_MESSAGE, re.escape(ZSTANDARD_MAGIC)), re.S)
_BARE = re.compile(_MESSAGE)
_HEAD = 4096


def is_protobuf(source: Source) -> bool:
    with source.content() as stream:
        head = stream.read(_HEAD)
    # No text has the byte that opens a scope's spans.
    return bool(_FRAMED.match(head) or _BARE.match(head)) and (
        b"\x12" in head or ZSTANDARD_MAGIC in head[:8]
    )


def read_messages(source: Source, notify: Notify) -> Iterator[Record]:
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


def decode(data: bytes, name: str, signal: str = "traces") -> dict[str, Any]:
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
        batch = decode(data, name)
        if any(read_request(Record(batch, name, 1))):
            return batch
    return decode(data, name, "logs")


def _read_within_limit(stream: BinaryIO, name: str) -> bytes:
    data = stream.read(limits.MAX_CHARACTERS + 1)
    if len(data) > limits.MAX_CHARACTERS:
        raise limits.too_large(name)
    return data
