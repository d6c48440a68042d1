"""LangChain's messages as `dumpd` and `messages_to_dict` save them, in Python or JavaScript."""

from typing import Any

from aiobr_graph.importers.fields import dig, first, name_of, objects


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
