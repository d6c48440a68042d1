"""Items of OpenAI's Responses API, other than its messages, which read as chat messages do."""

from contextlib import nullcontext
from typing import Any

from aiobr_graph.importers.fields import dig, first, name_of, objects
from aiobr_graph.importers.transcript import Transcript, trigger_of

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


def is_item(item: Any) -> bool:
    """Whether this is a call, an output or another item that is not a message."""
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
            transcript.result(call_id, _output(item), status=_output_status(item))
        return
    arguments = first(item, "arguments", "input", "action", "actions", "operation")
    if arguments is None:
        arguments = {k: item[k] for k in ("queries", "code") if item.get(k) is not None} or None
    transcript.call(call_id, _trigger(kind, item), arguments)
    if kind in _HOSTED_CALLS:
        _add_hosted_result(call_id, item, transcript)


def _trigger(kind: str, item: dict[str, Any]) -> str:
    if kind not in _NAMED_CALLS:
        return trigger_of(item.get("name") or kind.removesuffix("_call"))
    namespace = name_of(item.get("namespace")) or ""
    server = namespace.removeprefix("mcp__").strip("_") if namespace.startswith("mcp__") else None
    return trigger_of(item.get("name"), item.get("server_label") or server)


def _output(item: dict[str, Any]) -> Any:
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
