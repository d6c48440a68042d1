"""What a span is, and where each convention keeps a tool's name, a model's usage and the rest."""

from typing import Any, Literal

from aiobr_graph.importers.fields import cost_of, first, name_of, tokens_of
from aiobr_graph.importers.formats.content_parts import ToolPart, block_content
from aiobr_graph.importers.otel.span_messages import inputs_of, outputs_of
from aiobr_graph.importers.otel.spans import Span
from aiobr_graph.importers.otel.tool_payloads import arguments_in, output_in, unquoted

Kind = Literal["tool", "model", "agent", "other"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    **dict.fromkeys(("chat", "generate_content", "text_completion", "completion", "llm"), "model"),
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
)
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
)
_MODELS = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name")
# Google's kit adds one span that sums up the parallel calls of a turn.
_SUMMARY_SPAN = "(merged"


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
    return ToolPart(
        name_of(span.get(*_CALL_IDS)),
        name
        or span.name.removeprefix("execute_tool ")
        .removeprefix("tools/call ")
        .removesuffix(".tool"),
        arguments_in(arguments),
    )


def result_of(span: Span) -> Any:
    """The output that a tool's span records."""
    return _ending(span)[0]


def _ending(span: Span) -> tuple[Any, bool]:
    if (recorded := _attribute_or_event(span, _RESULTS, "gen_ai.choice")) is not None:
        in_json = recorded is span.get("traceloop.entity.output")
        return output_in(unquoted(recorded) if in_json else recorded)
    results = (result for message in outputs_of(span) for result in message.results)
    return next(((result.value, result.failed) for result in results), (None, False))


def failure_of(span: Span) -> Any:
    """What a tool's span says went wrong, which may be empty, or None if it did not fail."""
    output, failed = _ending(span)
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


def usage_of(span: Span) -> tuple[int | None, float | None]:
    """The tokens and the cost of a model's call."""
    usage = {
        "total_tokens": span.get(
            "gen_ai.usage.total_tokens", "llm.token_count.total", "llm.usage.total_tokens"
        ),
        "input_tokens": span.get(
            "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"
        ),
        "output_tokens": span.get(
            "gen_ai.usage.output_tokens",
            "gen_ai.usage.completion_tokens",
            "llm.token_count.completion",
        ),
    }
    cost = span.get("llm.cost.total", "gen_ai.usage.cost", "operation.cost")
    return tokens_of(usage), cost_of(cost)


def _attribute_or_event(span: Span, keys: tuple[str, ...], event: str) -> Any:
    if (value := span.get(*keys)) is not None:
        return value
    bodies = (first(each, "content", "message") for name, each in span.events if name == event)
    return block_content(next(bodies, None))
