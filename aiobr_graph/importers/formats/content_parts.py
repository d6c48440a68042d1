"""Calls and results among the parts of a message, as Bedrock, Gemini and others write them."""

from typing import Any, NamedTuple

from aiobr_graph.files.json_records import embedded_json
from aiobr_graph.importers.fields import dig, first, name_of, objects, output_of, text_of
from aiobr_graph.model.json_values import as_text
from aiobr_graph.text.refusals import Refusal

CALL_TYPES = ("tool_call", "tool_use", "tool-call", "function_call", "server_tool_call")
RESULT_TYPES = (
    *("tool_call_response", "tool_result", "tool-result"),
    *("server_tool_call_response", "function_call_output"),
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
