"""What a span records under each semantic convention: its kind, call and messages."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from aiobr_graph.files.json_records import embedded_json
from aiobr_graph.importers.fields import (
    dig,
    first,
    name_of,
    objects,
    output_of,
    text_of,
)
from aiobr_graph.importers.formats.chat_messages import (
    AGENT_ROLES,
    CALL_TYPES,
    RESULT_TYPES,
    TOOL_ROLES,
    ToolPart,
    as_call,
    block_content,
    call_id_of,
    call_in,
    is_flagged,
    message_fields,
    result_in,
    role_of,
)
from aiobr_graph.importers.otel.spans import Attributes, Span

Kind = Literal["tool", "model", "agent", "other"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    **dict.fromkeys(("chat", "generate_content", "text_completion", "completion", "llm"), "model"),
    "generation": "model",
    **dict.fromkeys(("invoke_agent", "agent"), "agent"),
    **dict.fromkeys(("embedding", "embeddings", "retrieval", "retriever", "reranker"), "other"),
    **dict.fromkeys(("create_agent", "invoke_workflow", "workflow", "chain", "prompt"), "other"),
    **dict.fromkeys(("evaluator", "guardrail"), "other"),
}
_KIND_KEYS = (
    "openinference.span.kind",
    "gen_ai.operation.name",
    "traceloop.span.kind",
    "llm.request.type",
    "langfuse.observation.type",
)
_LANGFUSE_INPUT, _LANGFUSE_OUTPUT = "langfuse.observation.input", "langfuse.observation.output"
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "mcp.tool.name", "ai.toolCall.name")
_CALL_IDS = ("gen_ai.tool.call.id", "tool_call.id", "tool.call_id", "tool.id", "ai.toolCall.id")
_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.arguments",
    "gen_ai.tool.input",
    "gcp.vertex.agent.tool_call_args",
    "tool_call.function.arguments",
    "tool_arguments",
    "ai.toolCall.args",
    "input.value",
    "traceloop.entity.input",
    _LANGFUSE_INPUT,
)
_RESULTS = (
    "gen_ai.tool.call.result",
    "gen_ai.tool.result",
    "gen_ai.tool.output",
    "gcp.vertex.agent.tool_response",
    "tool_response",
    "ai.toolCall.result",
    "output.value",
    "traceloop.entity.output",
    _LANGFUSE_OUTPUT,
)
_MODELS = (
    "gen_ai.response.model",
    "gen_ai.request.model",
    "llm.model_name",
    "langfuse.observation.model.name",
)
# Google's kit adds one span that sums up the parallel calls of a turn.
_SUMMARY_SPAN = "(merged"

_PYTHON_CALL = {"args", "kwargs", "sanitize_inputs_outputs"}
_MAX_LITERAL = 100_000

_INPUTS = ("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "ai.prompt.messages")
_OUTPUTS = ("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion")
_EVENT_ROLES = {f"gen_ai.{role}.message": role for role in ("user", "assistant", "tool")}
# One instrumentation of OpenAI's Agents SDK gives calls and reasoning as Python prints them.
_PRINTED_ITEM = re.compile(r"Response[A-Z]\w{1,60}\(\w+=")
_MAX_KEY_PARTS = 12


def kind_of(span: Span) -> Kind:
    """Whether a span is a tool's call, a model's call, an agent's whole turn or none of these."""
    if _SUMMARY_SPAN in span.name:
        return "other"
    words = [(name_of(span.get(key)) or "").lower() for key in _KIND_KEYS]
    if declared := [_KINDS[word] for word in words if word in _KINDS]:
        return next((kind for kind in declared if kind != "other"), "other")
    mcp = span.get("mcp.method.name") == "tools/call"
    if mcp or span.get(*_TOOL_NAMES) or span.name.startswith("execute_tool "):
        return "tool"
    if span.name.startswith("invoke_agent "):
        return "agent"
    return "model" if span.get(*_MODELS) else "other"


def call_of(span: Span) -> ToolPart:
    """The call that a tool's span records."""
    name = name_of(span.get(*_TOOL_NAMES, "traceloop.entity.name"))
    arguments = _attribute_or_event(span, _ARGUMENTS, "gen_ai.tool.message")
    if arguments is None:
        arguments = next((call.value for each in inputs_of(span) for call in each.calls), None)
    if name is None:
        name = span.name.removeprefix("execute_tool ").removeprefix("tools/call ")
        name = name.removesuffix(".tool")
    return ToolPart(name_of(span.get(*_CALL_IDS)), name, _unwrap_arguments(arguments))


def result_of(span: Span) -> Any:
    """The output that a tool's span records."""
    return _tool_output(span)[0]


def _tool_output(span: Span) -> tuple[Any, bool]:
    if (recorded := _attribute_or_event(span, _RESULTS, "gen_ai.choice")) is not None:
        in_json = recorded is span.get("traceloop.entity.output")
        return _unwrap_output(_unquoted(recorded) if in_json else recorded)
    results = (result for message in outputs_of(span) for result in message.results)
    return next(((result.value, result.failed) for result in results), (None, False))


def failure_of(span: Span) -> Any:
    """What a tool's span says went wrong, which may be empty, or None if it did not fail."""
    output, failed = _tool_output(span)
    failed = failed or span.get("gen_ai.tool.status", "tool.status") == "error"
    if span.error is None and not failed:
        return None
    return span.error or output or span.get("error.type") or ""


def model_of(span: Span) -> str | None:
    """The model that answered, or else the one asked for."""
    return name_of(span.get(*_MODELS))


def agent_of(span: Span) -> str | None:
    """The agent that a span belongs to, if it says."""
    name = name_of(span.get("gen_ai.agent.name", "agent.name"))
    if name is None and kind_of(span) == "agent":
        return name_of(span.name.removeprefix("invoke_agent").removesuffix(".agent"))
    return name


def request_of(span: Span) -> Any:
    """What an agent or a whole trace was asked, in whatever form."""
    if (value := span.get("input.value")) is not None:
        return value
    return _langfuse_input(span.get(_LANGFUSE_INPUT, "langfuse.trace.input"))


def answer_of(span: Span) -> Any:
    return span.get("output.value", _LANGFUSE_OUTPUT, "langfuse.trace.output")


def _langfuse_input(recorded: Any) -> Any:
    """Its decorator records a function's call. A sole argument by position is the input itself."""
    value = _unwrap_arguments(recorded)
    positional = dig(value, "args")
    return positional[0] if isinstance(positional, list) and len(positional) == 1 else value


def _attribute_or_event(span: Span, keys: tuple[str, ...], event: str) -> Any:
    if (value := span.get(*keys)) is not None:
        return value
    bodies = (first(each, "content", "message") for name, each in span.events if name == event)
    return block_content(next(bodies, None))


def _unwrap_arguments(recorded: Any) -> Any:
    """The arguments, whether recorded as JSON, as Python prints them, or as a function's call."""
    value = _json_or_repr(recorded)
    if not isinstance(value, dict) or not isinstance(value.get("kwargs"), dict):
        return value
    if "input_str" in value:
        return _json_or_repr(first(value, "inputs", "input_str"))
    if not value.keys() <= _PYTHON_CALL:
        return value
    return {"args": value["args"], **value["kwargs"]} if value.get("args") else value["kwargs"]


def _unwrap_output(recorded: Any) -> tuple[Any, bool]:
    """The output, and whether a wrapper around it says that the call failed."""
    value = embedded_json(recorded)
    if isinstance(value, dict) and value.keys() == {"output", "kwargs"}:
        recorded = value["output"]
        value = embedded_json(recorded)
    message = message_fields(value) if isinstance(value, dict) else {}
    if {"tool_call_id", "content"} <= message.keys():
        return message["content"], message.get("status") == "error"
    return recorded, False


def _unquoted(recorded: Any) -> Any:
    """The text in a JSON string. Any other value is left as it is."""
    if isinstance(recorded, str) and recorded.startswith('"'):
        with suppress(ValueError):
            return json.loads(recorded)
    return recorded


def _json_or_repr(recorded: Any) -> Any:
    value = embedded_json(recorded)
    if not (isinstance(value, str) and value.startswith("{'") and len(value) <= _MAX_LITERAL):
        return value
    try:
        with warnings.catch_warnings(action="ignore"):
            text = json.dumps(ast.literal_eval(value), allow_nan=False)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError, OverflowError):
        return value
    return embedded_json(text)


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
    if not given and _LANGFUSE_INPUT in span.attributes and kind_of(span) == "model":
        given = _langfuse_input(span.get(_LANGFUSE_INPUT))
    return list(messages_in(given, "user", known))


def outputs_of(span: Span) -> list[Message]:
    """What the model replied."""
    given = _recorded(span, _OUTPUTS)
    given = given or dig(embedded_json(span.get("gcp.vertex.agent.llm_response")), "content")
    choices = [_body(attributes) for name, attributes in _events(span) if name == "gen_ai.choice"]
    given = given or [_choice_message(choice) for choice in choices[:1]]
    if not given and (words := span.get("ai.response.text", "ai.response.toolCalls")):
        calls = span.get("ai.response.toolCalls")
        given = {"content": None if words is calls else words, "tool_calls": calls}
    if not given and _LANGFUSE_OUTPUT in span.attributes and kind_of(span) == "model":
        given = _langfuse_reply(span.get(_LANGFUSE_OUTPUT))
    return [each for each in messages_in(given, "assistant") if each.role != "thinking"]


def _langfuse_reply(recorded: Any) -> Any:
    """Whatever the program gave: text, a message, its parts, or a provider's whole response."""
    value = embedded_json(recorded)
    if choices := objects(dig(value, "choices")):
        return choices[0]
    is_parts = any(part.get("type") == "text" for part in objects(value))
    return {"content": value} if is_parts else value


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


def _choice_message(choice: Attributes) -> Any:
    message = embedded_json(choice.get("message"))
    return message if isinstance(message, dict) else {"content": message, **choice}


def _recorded(span: Span, keys: tuple[str, ...]) -> Any:
    """The value under one of these keys, or that is spread over numbered keys below it."""
    for attributes in (span.attributes, *(each for _, each in span.events)):
        for key in keys:
            if found := attributes.get(key) or _nested(attributes, f"{key}."):
                return _as_list(found)
    return None


def _nested(attributes: Attributes, prefix: str) -> Attributes:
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


def _as_list(value: Any) -> Any:
    """An object whose keys are all numbers, as the list that it stands for."""
    if isinstance(value, dict) and value and all(key.isdecimal() for key in value):
        return [value[key] for key in sorted(value, key=lambda key: (len(key), key))]
    return value


def _unwrapped(value: dict[str, Any], wrapper: str) -> dict[str, Any]:
    """The fields under a prefix such as `message`, which OpenInference nests or joins by a dot."""
    inner = value.get(wrapper)
    if isinstance(inner, dict):
        return value | inner
    return {key.removeprefix(f"{wrapper}."): each for key, each in value.items()}


def _message(value: dict[str, Any], default_role: str) -> Message:
    role = role_of(value) if value.get("role") or "content" in value else ""
    if role in AGENT_ROLES:
        role = "assistant"
    elif role == "human":
        role = "user"
    content = first(value, "parts", "content", "contents")
    bare = not value.get("role") and value.get("type") in (*CALL_TYPES, *RESULT_TYPES)
    parts = [value] if bare else _parts(content)
    results = [found for part in parts if (found := result_in(part))]
    # Anthropic's results are the user's messages, and only the call's id tells them from words.
    answers = role in TOOL_ROLES or (role == "user" and value.get("tool_call_id"))
    if answers and not results:
        in_parts = value.keys() & {"parts", "contents"}
        output = text_of(parts) if in_parts else output_of(block_content(content))
        tool = name_of(value.get("name"))
        results = [ToolPart(call_id_of(value), tool, output, is_flagged(value))]
        role = "tool"
    calls = [found for part in parts if (found := _call_in(part))]
    listed = objects(_as_list(embedded_json(value.get("tool_calls"))))
    legacy = objects([value.get("function_call")])
    if name := value.get("function_call_name"):
        legacy = [{"name": name, "arguments": value.get("function_call_arguments_json")}]
    calls = [_call(_unwrapped(each, "tool_call")) for each in listed or legacy] or calls
    words = text_of([part for part in parts if _is_visible_text(part)])
    role = "assistant" if bare and calls else role or default_role
    return Message(role, words, tuple(calls), tuple(results))


def _is_visible_text(part: Any) -> bool:
    return not (dig(part, "thought") or _PRINTED_ITEM.match(text_of(part)))


def _parts(content: Any) -> list[Any]:
    """Content as a list of parts. Text is one part, unless it is such a list in JSON."""
    parsed = _as_list(embedded_json(content))
    parts = [_unwrapped(part, "message_content") for part in objects(parsed)]
    marks = ("type", "text", "toolUse", "toolResult")
    if isinstance(content, str) and not (parts and all(first(part, *marks) for part in parts)):
        return [content]
    return parts or (parsed if isinstance(parsed, list) else [parsed])


def _call(value: dict[str, Any]) -> ToolPart:
    return as_call(_unwrapped(value, "function"))._replace(id=call_id_of(value))


def _call_in(part: Any) -> ToolPart | None:
    return _call(part) if dig(part, "type") in CALL_TYPES else call_in(part)
