"""MCP messages as plain JSON, and what they mean for a step."""

import json
from typing import Any

from aiobr_graph.model.json_values import as_json

Message = dict[str, Any]

CONNECTION_CLOSED = -32000
INVALID_PARAMS = -32602
_MODERN_KEY = "io.modelcontextprotocol/protocolVersion"


def decode(line: bytes) -> list[Message]:
    """The messages on one line: one, a batch, or none if it is not JSON-RPC."""
    try:
        value = json.loads(line.decode("utf-8", "replace"))
    except (ValueError, RecursionError):
        return []
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]


def encode(message: Message) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def success(request: Message, result: Message) -> Message:
    if stated_revision(request):
        result = result | {"resultType": "complete"}
    return {"jsonrpc": "2.0", "id": request.get("id"), "result": result}


def failure(id: Any, text: str, code: int = CONNECTION_CLOSED) -> Message:
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": text}}


def member(value: Any, *path: str) -> Message:
    """The object at this path, or an empty one: a peer may send anything."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def key_of(id: Any) -> str | float | None:
    """A request's id as a dictionary key, or None if it is no id."""
    return id if type(id) in (str, int, float) else None


def stated_revision(request: Message) -> str | None:
    """The protocol revision that a request carries, as they do since 2026-07-28."""
    revision = member(request, "params", "_meta").get(_MODERN_KEY)
    return revision if isinstance(revision, str) else None


def trigger_of(server: str, tool: str) -> str:
    return f"mcp://{server}/{tool}"


def blocks_of(result: Message) -> list[Any]:
    return result["content"] if isinstance(result.get("content"), list) else []


def texts_of(result: Message) -> list[str] | None:
    """The text blocks of a tool's result, or None if it has a block of another kind."""
    texts = [member(block).get("text") for block in blocks_of(result)]
    plain = [text for text in texts if isinstance(text, str)]
    return plain if len(plain) == len(texts) else None


def step_fields(reply: Message) -> dict[str, Any]:
    """The `result` or the `error` of a step, from the reply to its `tools/call`."""
    if reply.get("error") is not None:
        return {"error": str(member(reply, "error").get("message") or reply["error"])}
    result = member(reply, "result")
    if result.get("isError") is True:
        blocks = blocks_of(result)
        texts = (member(b).get("text") or member(b, "resource").get("text") for b in blocks)
        if text := "\n".join(text for text in texts if isinstance(text, str)):
            whole = _value(result) if texts_of(result) is None else result.get("structuredContent")
            return {"error": text, "result": whole}
        return {"error": "the tool reported an error", "result": _value(result)}
    return {"result": _value(result)}


def _value(result: Message) -> Any:
    structured, texts = result.get("structuredContent"), texts_of(result)
    # The SDKs wrap a returned string as {"result": ...}, which would hide the JSON inside it.
    if structured is not None and not (texts and structured == {"result": texts[0]}):
        return structured
    if texts is None:
        return result["content"]
    if len(texts) > 1:
        return [as_json(text) for text in texts]
    return texts[0] if texts else None
