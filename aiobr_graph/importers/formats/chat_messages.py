"""Chat messages: those of OpenAI's Chat Completions API, and the forms derived from them.

Bedrock, Gemini and Vercel put calls and results among the parts of a message's content, and
LangChain wraps each message when it saves one.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from aiobr_graph.files.json_records import Record, embedded_json
from aiobr_graph.importers.fields import dig, first, name_of, objects, output_of, text_of
from aiobr_graph.importers.transcript import Transcript, trigger_of
from aiobr_graph.model.json_values import as_text
from aiobr_graph.text.refusals import Refusal

USER_ROLES = ("user", "human")
AGENT_ROLES = ("assistant", "ai", "model", "agent")
TOOL_ROLES = ("tool", "function", "ipython")
SYSTEM_ROLES = ("system", "developer")

CALL_TYPES = ("tool_call", "tool_use", "tool-call", "function_call", "server_tool_call")
RESULT_TYPES = (
    "tool_call_response",
    "tool_result",
    "tool-result",
    "server_tool_call_response",
    "function_call_output",
)
_CALL_IDS = ("tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "call_id", "id")
_FAILED_OUTPUTS = ("error-text", "error-json", "execution-denied")


class ToolPart(NamedTuple):
    """A call with its arguments, or a result with its output."""

    id: str | None
    name: str | None
    value: Any
    failed: bool = False
    refusal: Refusal | None = None


def role_of(message: Any) -> str:
    """A message's role in lower case. LangChain gives it as the `type`."""
    return (name_of(first(message, "role", "type")) or "").lower()


def add_message(message: Record, transcript: Transcript) -> None:
    """Add a message of any role."""
    role = role_of(message.value)
    # In tau2 the simulated user has tools too. Their calls are not the agent's steps.
    if message.get("requestor") == "user" and role in TOOL_ROLES:
        return
    parts = objects(message.get("content"))
    results = [] if role in SYSTEM_ROLES else list(filter(None, map(result_in, parts)))
    if role in USER_ROLES:
        _add_parts([], results, transcript)
        transcript.user(text_of(message.get("content")))
    elif role in AGENT_ROLES:
        transcript.new_turn()
        transcript.agent(text_of(message.get("content")) or text_of(message.get("refusal")))
        _add_calls(message, transcript)
        calls = [] if message.get("tool_calls") else list(filter(None, map(call_in, parts)))
        _add_parts(calls, results, transcript)
        if unread := sum(part.get("type") == "tool-invocation" for part in parts):
            transcript.left_out["Tool calls in the form of an API that is not read"] += unread
    elif role in TOOL_ROLES and results:
        whole = output_of(message.get("content"))
        transcript.content_id.add_former("result", None, whole, _status(message.value))
        _add_parts([], results, transcript)
    elif role in TOOL_ROLES:
        _add_results(message, transcript)
    elif role in SYSTEM_ROLES:
        transcript.context(text_of(message.get("content")))
    elif first(message.value, "tool_calls", "tool_call_id", "function_call"):
        raise message.error(f"has the role {role!r}; a call is an assistant's, a result a tool's")
    elif "role" in message.value:
        transcript.unknown_role(role)


def _add_calls(message: Record, transcript: Transcript) -> None:
    """Add the calls of an assistant's message."""
    calls = [call.value for call in message.field("tool_calls").objects()]
    if not calls and isinstance(message.get("function_call"), dict):
        calls = [message.get("function_call")]
    for call in calls:
        if call.get("requestor") == "user":
            continue
        inner = first(call, "function", "custom")
        spec = inner if isinstance(inner, dict) else call
        name = first(spec, "name", "function")
        arguments = first(spec, "arguments", "input", "args", "parameters")
        transcript.call(first(call, "id", "call_id"), trigger_of(name), arguments)


def add_tool_parts(
    calls: Iterable[ToolPart], results: Iterable[ToolPart], transcript: Transcript
) -> None:
    for call in calls:
        transcript.call(call.id, trigger_of(call.name), call.value)
    for result in results:
        status = "error" if result.failed else None
        transcript.result(
            result.id, result.value, status=status, tool=result.name, refusal=result.refusal
        )


def _add_parts(calls: list[ToolPart], results: list[ToolPart], transcript: Transcript) -> None:
    """Add the calls and results in a message's content, which the first reader did not see."""
    if calls or results:
        with transcript.content_id.missed_by_first_reader():
            add_tool_parts(calls, results, transcript)


def _add_results(message: Record, transcript: Transcript) -> None:
    bundled = list(message.field("tool_messages").objects())
    for result in (each.value for each in bundled or [message]):
        call_id = first(result, "tool_call_id", "call_id")
        if call_id is None and (transcript.awaits(result.get("id")) or "requestor" in result):
            call_id = result.get("id")
        error = result.get("error")
        output = first(result, "content", "output", "result")
        if error and error is not True and not output_of(output):
            output = dig(error, "message") or error
        if result.get("requestor") != "user":
            tool = first(result, "name", "tool_name")
            transcript.result(call_id, output, status=_status(result), tool=tool)


def _status(result: dict[str, Any]) -> str | None:
    flag = first(result, "is_error", "error")
    if flag or result.get("status") == "error":
        return "error"
    return "ok" if flag is False else None


def call_id_of(value: Any) -> str | None:
    return name_of(first(value, *_CALL_IDS))


def as_call(value: dict[str, Any]) -> ToolPart:
    arguments = first(value, "arguments", "args", "input")
    name = name_of(first(value, "name", "toolName"))
    return ToolPart(call_id_of(value), name, embedded_json(arguments))


def call_in(part: Any) -> ToolPart | None:
    inner = first(part, "function_call", "functionCall", "toolUse")
    inner = part if dig(part, "type") in CALL_TYPES else inner
    return as_call(inner) if isinstance(inner, dict) else None


def result_in(part: Any) -> ToolPart | None:
    inner = first(part, "function_response", "functionResponse", "toolResult")
    inner = part if dig(part, "type") in RESULT_TYPES else inner
    if not isinstance(inner, dict):
        return None
    output = first(inner, "response", "result", "output", "content", "server_tool_call_response")
    failed, refusal = is_flagged(inner), None
    if inner.get("type") == "tool-result" and isinstance(dig(output, "type"), str):
        # Vercel's AI SDK gives each output a type.
        failed = failed or output["type"] in _FAILED_OUTPUTS
        if output["type"] == "execution-denied":
            refusal = Refusal("user", text_of(output.get("reason")) or None)
        output = output.get("value", output.get("reason", output))
    name = name_of(first(inner, "name", "toolName"))
    return ToolPart(call_id_of(inner), name, output_of(block_content(output)), failed, refusal)


def is_flagged(result: dict[str, Any]) -> bool:
    """Whether a result says that its call failed."""
    return first(result, "is_error", "isError") is True or result.get("status") == "error"


def block_content(content: Any) -> Any:
    """What Bedrock's blocks hold, which name no type. Any other value is left as it is."""
    blocks = embedded_json(content)
    plain = [block for block in objects(blocks) if block.keys() in ({"text"}, {"json"})]
    if not plain or plain != blocks:
        return content
    if len(plain) == 1 and "json" in plain[0]:
        return plain[0]["json"]
    return text_of([as_text(first(block, "text", "json")) for block in plain])


def message_fields(value: Any) -> Any:
    """A saved message as a plain one, whose `type` is its role. Any other value is left be."""
    inner = first(value, "kwargs", "data")
    if not isinstance(inner, dict) or "content" not in inner or "content" in value:
        return value
    path = value.get("id")
    kind = path[-1] if isinstance(path, list) and path else inner.get("type") or value.get("type")
    kind = (name_of(kind) or "").lower().removesuffix("chunk").removesuffix("message")
    calls = objects(inner.get("tool_calls")) + objects(inner.get("invalid_tool_calls"))
    raw = inner.get("additional_kwargs")
    return inner | {
        "type": kind,
        "tool_calls": calls or dig(raw, "tool_calls"),
        "function_call": dig(raw, "function_call"),
    }
