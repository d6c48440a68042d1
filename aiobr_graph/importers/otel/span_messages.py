"""The messages that a model call's span records, in whichever convention it follows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from aiobr_graph.files.json_records import embedded_json
from aiobr_graph.importers.fields import dig, first, name_of, objects, output_of, text_of
from aiobr_graph.importers.formats.content_parts import (
    CALL_TYPES,
    RESULT_TYPES,
    ToolPart,
    as_call,
    block_content,
    call_id_of,
    call_in,
    is_flagged,
    result_in,
)
from aiobr_graph.importers.formats.langchain_dumps import message_fields
from aiobr_graph.importers.formats.openai_chat import AGENT_ROLES, TOOL_ROLES, role_of
from aiobr_graph.importers.otel.spans import Attributes, Span

_INPUTS = ("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "ai.prompt.messages")
_OUTPUTS = ("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion")
_EVENT_ROLES = {f"gen_ai.{role}.message": role for role in ("user", "assistant", "tool")}
# One instrumentation of OpenAI's Agents SDK gives calls and reasoning as Python prints them.
_PRINTED_ITEM = re.compile(r"Response[A-Z]\w{1,60}\(\w+=")
_MAX_KEY_PARTS = 12


@dataclass(frozen=True)
class Message:
    """One message, whatever its provider's form was."""

    role: str
    text: str
    calls: tuple[ToolPart, ...] = ()
    results: tuple[ToolPart, ...] = ()


def inputs_of(span: Span, known: dict[str, Message] | None = None) -> list[Message]:
    """What the model was sent. Each request repeats the last, so `known` keeps what was read."""
    given = _recorded(span, _INPUTS)
    given = given or dig(embedded_json(span.get("gcp.vertex.agent.llm_request")), "contents")
    given = given or [
        {"role": _EVENT_ROLES[name], **_body(attributes)}
        for name, attributes in _events(span)
        if name in _EVENT_ROLES
    ]
    return list(messages_in(given, "user", known))


def outputs_of(span: Span) -> list[Message]:
    """What the model replied."""
    given = _recorded(span, _OUTPUTS)
    given = given or dig(embedded_json(span.get("gcp.vertex.agent.llm_response")), "content")
    choices = [_body(attributes) for name, attributes in _events(span) if name == "gen_ai.choice"]
    given = given or [_chosen(choice) for choice in choices[:1]]
    if not given and (words := span.get("ai.response.text", "ai.response.toolCalls")):
        calls = span.get("ai.response.toolCalls")
        given = {"content": None if words is calls else words, "tool_calls": calls}
    return [each for each in messages_in(given, "assistant") if each.role != "thinking"]


def messages_in(
    given: Any, default_role: str, known: dict[str, Message] | None = None
) -> Iterator[Message]:
    """The messages in a value: a list of them, an object that has such a list, one, or text."""
    given, known = embedded_json(given), {} if known is None else known
    given = dig(given, "messages") or given
    for each in given if isinstance(given, list) else [given]:
        if isinstance(each, str):
            yield Message(default_role, each)
        elif isinstance(each, dict):
            if (key := repr(each)) not in known:
                known[key] = _message(message_fields(_unwrapped(each, "message")), default_role)
            yield known[key]
        elif isinstance(each, list) and len(each) == 2 and isinstance(each[0], str):
            yield _message({"role": each[0], "content": each[1]}, default_role)
        elif objects(each):
            yield from messages_in(objects(each), default_role)


def _events(span: Span) -> Iterator[tuple[str, Attributes]]:
    yield from span.events
    # Logfire keeps them in an attribute.
    for event in objects(embedded_json(span.get("events"))):
        yield name_of(event.get("event.name")) or "", event


def _body(attributes: Attributes) -> Attributes:
    body = embedded_json(attributes.get("gen_ai.event.content"))
    return body if isinstance(body, dict) else attributes


def _chosen(choice: Attributes) -> Any:
    message = embedded_json(choice.get("message"))
    return message if isinstance(message, dict) else {"content": message, **choice}


def _recorded(span: Span, keys: tuple[str, ...]) -> Any:
    """The value under one of these keys, or that is spread over numbered keys below it."""
    for attributes in (span.attributes, *(each for _, each in span.events)):
        for key in keys:
            if found := attributes.get(key) or _gathered(attributes, f"{key}."):
                return _listed(found)
    return None


def _gathered(attributes: Attributes, prefix: str) -> Attributes:
    tree: Attributes = {}
    for key, value in attributes.items():
        if key.startswith(prefix) and key[len(prefix) :][:1].isdecimal():
            *path, leaf = key[len(prefix) :].split(".", _MAX_KEY_PARTS)
            branch = tree
            for part in path:
                if not isinstance(branch.get(part), dict):
                    branch[part] = {}
                branch = branch[part]
            branch.setdefault(leaf, value)
    return tree


def _listed(value: Any) -> Any:
    """An object whose keys are all numbers, as the list that it stands for."""
    if isinstance(value, dict) and value and all(key.isdecimal() for key in value):
        return [value[key] for key in sorted(value, key=lambda key: (len(key), key))]
    return value


def _unwrapped(value: dict[str, Any], wrapper: str) -> dict[str, Any]:
    """OpenInference puts each field under the name of its kind, by nesting or with a dot."""
    inner = value.get(wrapper)
    if isinstance(inner, dict):
        return value | inner
    return {key.removeprefix(f"{wrapper}."): each for key, each in value.items()}


def _message(value: dict[str, Any], default_role: str) -> Message:
    role = role_of(value) if value.get("role") or "content" in value else ""
    role = "assistant" if role in AGENT_ROLES else "user" if role == "human" else role
    content = first(value, "parts", "content", "contents")
    bare = not value.get("role") and value.get("type") in (*CALL_TYPES, *RESULT_TYPES)
    parts = [value] if bare else _parts(content)
    results = [found for part in parts if (found := result_in(part))]
    # Anthropic's results are the user's messages, and only the call's id tells them from words.
    answers = role in TOOL_ROLES or (role == "user" and value.get("tool_call_id"))
    if answers and not results:
        output = (
            text_of(parts)
            if value.keys() & {"parts", "contents"}
            else output_of(block_content(content))
        )
        results = [
            ToolPart(call_id_of(value), name_of(value.get("name")), output, is_flagged(value))
        ]
        role = "tool"
    calls = [found for part in parts if (found := _call_in(part))]
    listed = objects(_listed(embedded_json(value.get("tool_calls"))))
    legacy = objects([value.get("function_call")])
    if name := value.get("function_call_name"):
        legacy = [{"name": name, "arguments": value.get("function_call_arguments_json")}]
    calls = [_call(_unwrapped(each, "tool_call")) for each in listed or legacy] or calls
    words = text_of([part for part in parts if _is_spoken(part)])
    role = "assistant" if bare and calls else role or default_role
    return Message(role, words, tuple(calls), tuple(results))


def _is_spoken(part: Any) -> bool:
    return not (dig(part, "thought") or _PRINTED_ITEM.match(text_of(part)))


def _parts(content: Any) -> list[Any]:
    """Content as a list of parts. Text is one part, unless it is such a list in JSON."""
    parsed = _listed(embedded_json(content))
    parts = [_unwrapped(part, "message_content") for part in objects(parsed)]
    marks = ("type", "text", "toolUse", "toolResult")
    if isinstance(content, str) and not (parts and all(first(part, *marks) for part in parts)):
        return [content]
    return parts or (parsed if isinstance(parsed, list) else [parsed])


def _call(value: dict[str, Any]) -> ToolPart:
    return as_call(_unwrapped(value, "function"))._replace(id=call_id_of(value))


def _call_in(part: Any) -> ToolPart | None:
    return _call(part) if dig(part, "type") in CALL_TYPES else call_in(part)
