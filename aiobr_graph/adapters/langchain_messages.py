"""Reading LangChain's inputs, outputs and messages, in the many forms that they take."""

from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    ToolCall,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.outputs import LLMResult
from langgraph.types import Command

from aiobr_graph.adapters.stored_run import joined

_REQUEST_KEYS = ("input", "question", "query", "goal", "task")


def messages_in(value: Any) -> list[BaseMessage]:
    """The messages of a state, an update or a list."""
    if isinstance(value, Command):
        value = value.update
    if isinstance(value, Mapping) and "content" not in value:
        value = value.get("messages")
    value = getattr(value, "messages", value)
    if value is None:
        return []
    try:
        return convert_to_messages(value if isinstance(value, list) else [value])
    except (ValueError, TypeError, NotImplementedError):
        return []


def request_in(inputs: Any) -> str | None:
    """What the user has said since the agent's last turn."""
    if messages := messages_in(inputs):
        latest = takewhile(lambda m: not isinstance(m, AIMessage | ToolMessage), messages[::-1])
        return joined(*[str(m.text) for m in latest if isinstance(m, HumanMessage)][::-1])
    if isinstance(inputs, Command):
        return inputs.resume if isinstance(inputs.resume, str) else None
    fields = inputs if isinstance(inputs, Mapping) else getattr(inputs, "__dict__", {})
    texts = {key: text for key, text in fields.items() if isinstance(text, str) and text}
    keys = [key for key in _REQUEST_KEYS if key in texts] or (texts if len(texts) == 1 else ())
    return next((texts[key] for key in keys), None)


def unanswered_calls(state: Any) -> list[ToolCall]:
    """The calls that a paused graph has yet to make."""
    last = messages_in(state)[-1:]
    return last[0].tool_calls if last and isinstance(last[0], AIMessage) else []


def tool_messages(output: Any) -> Iterator[ToolMessage]:
    if isinstance(output, ToolMessage):
        yield output
    elif isinstance(output, list):
        for item in output:
            yield from tool_messages(item)
    elif isinstance(output, Command):
        yield from tool_messages(output.update)
    elif isinstance(output, Mapping):
        yield from tool_messages(output.get("messages"))


def result_and_error(output: Any, call_id: str | None) -> tuple[Any, str | None]:
    """What a tool gave the model. A failure that was handled comes as a message too."""
    replies = [message for message in tool_messages(output) if message.tool_call_id == call_id]
    if not replies:
        return (None if isinstance(output, Command) else output), None
    reply = replies[-1]
    if reply.status == "error":
        return None, str(reply.text) or "the tool failed"
    blocks = reply.content if isinstance(reply.content, list) else []
    only_text = blocks and all(isinstance(b, dict) and b.get("type") == "text" for b in blocks)
    return (str(reply.text) if only_text else reply.content), None


def reply_in(response: LLMResult) -> AIMessage:
    generation = response.generations[0][0]
    message = getattr(generation, "message", None)
    return message if isinstance(message, AIMessage) else AIMessage(generation.text)


def tokens_in(response: LLMResult) -> Any:
    usage = reply_in(response).usage_metadata or (response.llm_output or {}).get("token_usage")
    return usage.get("total_tokens") if isinstance(usage, Mapping) else None
