"""The tokens and the cost that a span records, under each semantic convention."""

from typing import Any

from aiobr_graph.files.json_records import embedded_json
from aiobr_graph.importers.fields import cost_of, count_of
from aiobr_graph.importers.otel.spans import Span
from aiobr_graph.importers.tokens import Tokens, size_of, tokens_in
from aiobr_graph.model.usage import Usage

_TOTAL = ("gen_ai.usage.total_tokens", "llm.token_count.total", "llm.usage.total_tokens")
_PROMPT = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_OUTPUT = (
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
)
_READ = (
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "gen_ai.usage.cached_input_tokens",
    "gen_ai.usage.input_tokens.cached",
    "gen_ai.usage.details.cache_read_tokens",
    "llm.token_count.prompt_details.cache_read",
    "ai.usage.cachedInputTokens",
)
_WRITTEN = (
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_write_input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.input_tokens.cache_write",
    "gen_ai.usage.details.cache_write_tokens",
    "llm.token_count.prompt_details.cache_write",
)
# Langfuse's names for usage are free, and are told by their words. The first that fits decides.
_LANGFUSE_KINDS = {
    "by_lifetime": ("ephemeral",),
    "written": ("cache_creation", "cache_write"),
    "read": ("cache",),
    "output": ("output", "reasoning", "thought"),
    "input": ("input",),
}


def tokens_of(span: Span) -> Tokens | None:
    total, prompt, output, read, written = (
        count_of(span.get(*keys)) for keys in (_TOTAL, _PROMPT, _OUTPUT, _READ, _WRITTEN)
    )
    # By the conventions the input includes the cached tokens. A total shows where it does not.
    cached = (read or 0) + (written or 0)
    if prompt is not None and total == prompt + cached + (output or 0):
        prompt += cached
    fields = {"total_tokens": total, "prompt_tokens": prompt, "output_tokens": output}
    tokens = tokens_in(fields | {"cached_tokens": read, "cache_write_tokens": written})
    tokens = tokens or _of_langfuse(embedded_json(span.get("langfuse.observation.usage_details")))
    return tokens if size_of(tokens) else None


def stated_cost(span: Span) -> float | None:
    details = embedded_json(span.get("langfuse.observation.cost_details"))
    if isinstance(details, dict):
        parts = [details["total"]] if "total" in details else details.values()
        return sum(cost_of(each) or 0 for each in parts) or None
    return cost_of(span.get("llm.cost.total", "gen_ai.usage.cost", "operation.cost"))


def _of_langfuse(details: Any) -> Tokens | None:
    """A provider's own object, or counts that do not overlap, with or without their `total`."""
    if not isinstance(details, dict) or details.keys().isdisjoint(("input", "output", "total")):
        return tokens_in(details)
    sums, hour = dict.fromkeys([*_LANGFUSE_KINDS, None], 0), 0
    for name, value in details.items():
        kinds = (kind for kind, words in _LANGFUSE_KINDS.items() if any(w in name for w in words))
        # LangChain's count for the priority tier repeats the others.
        sums[None if name.endswith("_priority") else next(kinds, None)] += count_of(value) or 0
        hour = max(hour, count_of(value) or 0) if "_1h" in name else hour
    total, written = count_of(details.get("total")), max(sums["written"], sums["by_lifetime"])
    rest = sums["read"] + written + sums["output"]
    if not (rest or sums["input"]):
        return total
    return Usage(
        input_tokens=max(total - rest, 0) if total else sums["input"],
        cache_read_tokens=sums["read"],
        cache_write_tokens=written,
        output_tokens=sums["output"],
        hour_cache_tokens=min(hour, written),
    )
