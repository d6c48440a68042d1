"""The ways in which people save a conversation: lists, requests, responses, and rows of results."""

from collections.abc import Iterator
from typing import Any

from aiobr_graph.files.json_records import Record, embedded_json
from aiobr_graph.importers.fields import dig, first
from aiobr_graph.importers.formats import langchain_dumps, openai_responses
from aiobr_graph.importers.formats.openai_chat import (
    AGENT_ROLES,
    SYSTEM_ROLES,
    TOOL_ROLES,
    USER_ROLES,
    role_of,
)

_ROLES = (*USER_ROLES, *AGENT_ROLES, *TOOL_ROLES, *SYSTEM_ROLES)
_CONTENT_KEYS = ("content", "tool_calls", "function_call", "refusal", "tool_messages")
_MESSAGE_LISTS = ("messages", "traj", "conversation", "conversations", "history", "trajectory")
_INPUT_LISTS = ("input", "input_items", "items", "prompt")
_REQUESTS = ("request", "body", "params", "responses_create_params", "request_body", "kwargs")
_RESPONSES = ("response", "body", "result", "completion", "response_body", "output")
_WRAPPING = 3


def is_message(value: Any) -> bool:
    """Whether this is one message, or one item of the Responses API."""
    if not isinstance(value, dict):
        return False
    value = langchain_dumps.message_fields(value)
    # Without a `role`, a `type` such as "user" is as likely to head another format's record.
    named = "role" in value or value.get("type") in ("human", "ai", "tool")
    spoken = named and role_of(value) in _ROLES and any(key in value for key in _CONTENT_KEYS)
    return spoken or openai_responses.is_item(value)


def holds_messages(value: Any) -> bool:
    """Whether this is a list with a message in it."""
    return isinstance(value, list) and any(map(is_message, value))


def find_request(record: Record, depth: int = _WRAPPING) -> tuple[Record, Record] | None:
    """The request or row in a record, and its field that holds the messages."""
    if not isinstance(record.value, dict):
        return (record, record) if holds_messages(record.value) else None
    for key in (*_MESSAGE_LISTS, *_INPUT_LISTS):
        if holds_messages(embedded_json(record.get(key))):
            return record, record.field(key)
    if record.get("object") == "list" and holds_messages(record.get("data")):
        return record, record.field("data")
    if isinstance(record.get("input"), str) and _asks_for_a_response(record):
        return record, record.field("input")
    inner = (find_request(each, depth - 1) for each in _wrapped(record, _REQUESTS, depth))
    return next(filter(None, inner), None)


def find_response(record: Record, depth: int = _WRAPPING) -> tuple[Record, list[Record]] | None:
    """The response in a record, and the messages or items that it holds."""
    choice = next(record.field("choices").elements(), None) if _has_choices(record) else None
    if choice is not None and is_message(choice.get("message")):
        return record, [choice.field("message")]
    output = record.get("output")
    if holds_messages(output) or (record.get("object") == "response" and output == []):
        return record, list(record.field("output").objects())
    if is_message(dig(output, "message")) and record.get("stopReason"):
        return record, [record.field("output").field("message")]
    if depth < _WRAPPING and is_message(record.value) and role_of(record.value) in AGENT_ROLES:
        return record, [record]
    if depth < _WRAPPING and holds_messages(record.value):
        return record, list(record.objects())
    # At the top, a `message` is another format's; further in, it is a batch's result.
    keys = _RESPONSES if depth == _WRAPPING else (*_RESPONSES, "message")
    inner = (find_response(each, depth - 1) for each in _wrapped(record, keys, depth))
    return next(filter(None, inner), None)


def is_failed_request(record: Record) -> bool:
    """Whether this is a line of a batch's output that holds an error in place of a reply."""
    error = record.get("error") or dig(record.value, "response", "body", "error")
    lost = dig(record.value, "result", "type") in ("errored", "canceled", "expired")
    return record.get("custom_id") is not None and bool(error or lost)


def message_field(record: Record) -> Record | None:
    """The field in which a record should have messages, whatever it holds."""
    keys = record.value if isinstance(record.value, dict) else ()
    return next((record.field(key) for key in _MESSAGE_LISTS if key in keys), None)


def _has_choices(record: Record) -> bool:
    return isinstance(record.get("choices"), list)


def _asks_for_a_response(record: Record) -> bool:
    # Any data set may have an `input`, so text there needs a second sign.
    signs = first(record.value, "tools", "instructions", "previous_response_id")
    answered = holds_messages(record.get("output") or dig(record.value, "response", "output"))
    named = isinstance(record.get("model"), str) and (bool(record.path) or signs is not None)
    return answered or named or record.path.endswith("responses_create_params")


def _wrapped(record: Record, keys: tuple[str, ...], depth: int) -> Iterator[Record]:
    for key in keys if depth else ():
        if isinstance(value := embedded_json(record.get(key)), dict | list):
            yield Record(value, record.file, record.line, f"{record.path}.{key}")
