"""The messages of the model APIs: OpenAI's Chat Completions and Responses, Anthropic's, and others.

Anthropic, Bedrock, Gemini and Vercel put calls and results among the parts of a message's content.
The Responses API has items beside its messages, and LangChain wraps each message that it saves.
"""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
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

_NAMED_CALLS = ("function_call", "custom_tool_call", "mcp_call")
# The one output that names its call in `id`.
_LOCAL_OUTPUT = "local_shell_call_output"
# Calls that the server runs: one item holds both the call and its result.
_HOSTED_CALLS = (
    "code_interpreter_call",
    "file_search_call",
    "image_generation_call",
    "mcp_call",
    "web_search_call",
)
# Looking up which tools there are, or asking leave to use one, acts on nothing.
_NOT_STEPS = (
    "compaction",
    "item_reference",
    "mcp_approval_request",
    "mcp_approval_response",
    "mcp_list_tools",
    "reasoning",
    "tool_search_call",
    "tool_search_output",
)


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


def has_tool_blocks(message: Any) -> bool:
    """Whether a message calls a tool or answers a call in the way of Anthropic's API."""
    kinds = map(_block_kind, objects(dig(message, "content")))
    return any(kind.endswith(("tool_use", "tool_result")) for kind in kinds)


def add_blocks(
    content: Any,
    transcript: Transcript,
    say: Callable[[str], None],
    *,
    turn: str | None = None,
    refusal_of: Callable[[Any], Refusal | None] = lambda call_id: None,
) -> None:
    """Add Anthropic's content blocks. `say` takes the words, and `turn` names a streamed message.

    `refusal_of` gives the mark that the log has for a call that was stopped.
    """
    words: list[Any] = []
    for block in content if isinstance(content, list) else [content]:
        kind = _block_kind(block)
        if not kind.endswith(("tool_use", "tool_result")):
            words.append(block)
            continue
        say(text_of(words))
        words = []
        if kind.endswith("tool_use"):
            trigger = trigger_of(block.get("name"), block.get("server_name"))
            # A call made by the model's own code runs inside that call, not beside it.
            caller = name_of(dig(block, "caller", "tool_id"))
            transcript.call(block.get("id"), trigger, block.get("input"), turn=caller or turn)
        else:
            call_id, status = block.get("tool_use_id"), _block_status(block)
            refusal = refusal_of(call_id) if status == "error" else None
            output = first(block, "content", "text")
            transcript.result(call_id, output, status=status, refusal=refusal)
    say(text_of(words))


def _block_kind(block: Any) -> str:
    return name_of(dig(block, "type")) or ""


def _block_status(block: dict[str, Any]) -> str:
    content = block.get("content")
    server_failed = _block_kind(content).endswith("_error") or dig(content, "return_code")
    failed = block.get("is_error") or (_block_kind(block) != "tool_result" and server_failed)
    return "error" if failed else "ok"


def is_item(item: Any) -> bool:
    """Whether this is an item of the Responses API that is not a message, such as a call."""
    kind = name_of(dig(item, "type")) or ""
    if kind in _NOT_STEPS:
        return True
    return kind.endswith(("_call", "_call_output")) and (
        kind in (*_NAMED_CALLS, *_HOSTED_CALLS, _LOCAL_OUTPUT)
        or "call_id" in item
        or "action" in item
    )


def is_newest_first(items: Any) -> bool:
    """Whether a page of items is in the API's default order, where outputs precede their calls."""
    places: dict[str | None, list[bool]] = {}
    for item in filter(is_item, objects(items)):
        places.setdefault(name_of(item.get("call_id")), []).append("output" in item)
    pairs = [each for call_id, each in places.items() if call_id and len(each) == 2]
    return bool(pairs) and all(each == [True, False] for each in pairs)


def add_item(item: dict[str, Any], transcript: Transcript) -> None:
    """Add an item that `is_item` accepts."""
    kind = name_of(item["type"]) or ""
    if kind in _NOT_STEPS:
        return
    call_id = first(item, "call_id", "id")
    if kind.endswith("_output"):
        with nullcontext() if "call_id" in item else transcript.content_id.missed_by_first_reader():
            transcript.result(call_id, _item_output(item), status=_output_status(item))
        return
    arguments = first(item, "arguments", "input", "action", "actions", "operation")
    if arguments is None:
        arguments = {k: item[k] for k in ("queries", "code") if item.get(k) is not None} or None
    transcript.call(call_id, _item_trigger(kind, item), arguments)
    if kind in _HOSTED_CALLS:
        _add_hosted_result(call_id, item, transcript)


def _item_trigger(kind: str, item: dict[str, Any]) -> str:
    if kind not in _NAMED_CALLS:
        return trigger_of(item.get("name") or kind.removesuffix("_call"))
    namespace = name_of(item.get("namespace")) or ""
    server = namespace.removeprefix("mcp__").strip("_") if namespace.startswith("mcp__") else None
    return trigger_of(item.get("name"), item.get("server_label") or server)


def _item_output(item: dict[str, Any]) -> Any:
    output = item.get("output")
    return [output] if dig(output, "type") == "computer_screenshot" else output


def _output_status(item: dict[str, Any]) -> str | None:
    outcomes = [chunk.get("outcome") for chunk in objects(item.get("output"))]
    failed = any(dig(end, "exit_code") or dig(end, "type") == "timeout" for end in outcomes)
    return "error" if failed or item.get("status") == "failed" else None


def _add_hosted_result(call_id: Any, item: dict[str, Any], transcript: Transcript) -> None:
    output = "[image]" if item.get("result") else first(item, "output", "outputs", "results")
    if item.get("error") or item.get("status") == "failed":
        transcript.result(call_id, item.get("error") or output, status="error")
    elif item.get("status") == "completed" or output is not None:
        transcript.result(call_id, output, status="ok")
