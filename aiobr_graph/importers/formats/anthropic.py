"""Messages of Anthropic's Messages API, whose calls and results are content blocks."""

from collections.abc import Callable
from typing import Any

from aiobr_graph.importers.fields import dig, first, name_of, objects, text_of
from aiobr_graph.importers.transcript import Transcript, trigger_of
from aiobr_graph.text.refusals import Refusal


def has_tool_blocks(message: Any) -> bool:
    """Whether a message calls a tool or answers a call in this API's way."""
    kinds = map(_kind, objects(dig(message, "content")))
    return any(kind.endswith(("tool_use", "tool_result")) for kind in kinds)


def add_blocks(
    content: Any,
    transcript: Transcript,
    say: Callable[[str], None],
    *,
    turn: str | None = None,
    refusal_of: Callable[[Any], Refusal | None] = lambda call_id: None,
) -> None:
    """Add a message's content. `say` takes its words, and `turn` names a message sent in pieces.

    `refusal_of` gives the mark that the log has for a call that was stopped.
    """
    words: list[Any] = []
    for block in content if isinstance(content, list) else [content]:
        kind = _kind(block)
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
            call_id, status = block.get("tool_use_id"), _status(block)
            refusal = refusal_of(call_id) if status == "error" else None
            output = first(block, "content", "text")
            transcript.result(call_id, output, status=status, refusal=refusal)
    say(text_of(words))


def _kind(block: Any) -> str:
    return name_of(dig(block, "type")) or ""


def _status(block: dict[str, Any]) -> str:
    content = block.get("content")
    server_failed = _kind(content).endswith("_error") or dig(content, "return_code")
    failed = block.get("is_error") or (_kind(block) != "tool_result" and server_failed)
    return "error" if failed else "ok"
