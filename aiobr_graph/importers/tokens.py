"""Tokens by kind from the `usage` objects of logs, whichever provider spelt them."""

from dataclasses import replace
from typing import Any

from aiobr_graph.importers.fields import count_of, dig, name_of, objects
from aiobr_graph.model.usage import Usage, total_of

# A number alone, where a log gives only a total.
Tokens = Usage | int

_TOTAL = ("total_tokens", "totalTokens", "totalTokenCount")
_PROMPT = ("prompt_tokens", "promptTokens", "promptTokenCount")
_OUTPUT = (
    "output_tokens",
    "completion_tokens",
    "outputTokens",
    "completionTokens",
    "candidatesTokenCount",
)
# Anthropic and Bedrock count these apart from the input. Everyone else's input includes them.
_READ_APART = ("cache_read_input_tokens", "cacheReadInputTokens")
_WRITTEN_APART = ("cache_creation_input_tokens", "cacheWriteInputTokens")
_READ = (
    *_READ_APART,
    "cached_tokens",
    "cached_input_tokens",
    "cached",
    "cache_read",
    "cache_read_tokens",
    "cacheReadTokens",
    "cachedContentTokenCount",
    "prompt_cache_hit_tokens",
)
_WRITTEN = (
    *_WRITTEN_APART,
    "cache_creation",
    "cache_creation_tokens",
    "cache_write_tokens",
    "cache_write_input_tokens",
    "cacheWriteTokens",
)
_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details", "extra")
_STANDARD = (None, "standard", "default", "auto", "on_demand")


def tokens_in(fields: Any) -> Tokens | None:
    """The tokens in a `usage` object."""
    if not isinstance(fields, dict):
        return None
    details = [fields[key] for key in _DETAILS if isinstance(fields.get(key), dict)]

    def count(*keys: str, within: list[Any] | None = None) -> int | None:
        found = [count_of(each[key]) for each in within or [fields] for key in keys if key in each]
        return max([each for each in found if each is not None], default=None) if found else None

    total, output = count(*_TOTAL), count(*_OUTPUT)
    prompt = count(*_PROMPT, "input_tokens", "inputTokens")
    if (prompt is None and output is None) or (total and not (prompt or output)):
        return total
    read = count(*_READ, within=[fields, *details]) or 0
    written = count(*_WRITTEN, within=[fields, *details]) or 0
    prompt, output = prompt or 0, output or 0
    is_apart = count(*_PROMPT) is None and bool(count(*_READ_APART, *_WRITTEN_APART))
    if is_apart and total != prompt + output:
        prompt += read + written
    # Some totals alone have the model's thoughts, which are paid for as output.
    usage = from_prompt(prompt, max(output, (total or 0) - prompt), read, written)
    hours = (dig(each, "cache_creation") or each for each in (fields, *details))
    hour = count("ephemeral_1h_input_tokens", within=objects(list(hours))) or 0
    usage = replace(
        usage,
        hour_cache_tokens=min(hour, usage.cache_write_tokens),
        service_tier=tier_in(fields) or tier_in(fields.get("extra")),
    )
    # Compaction and an advisor are model calls that only `iterations` counts.
    inner = (tokens_in(each) for each in objects(fields.get("iterations")))
    calls = total_of(each for each in inner if isinstance(each, Usage))
    return replace(calls, service_tier=usage.service_tier) if calls.tokens > usage.tokens else usage


def tier_in(fields: Any) -> str | None:
    """The tier that these fields name, unless it is the standard one."""
    tiers = (name_of(dig(fields, key)) for key in ("speed", "service_tier"))
    return next((tier for tier in tiers if tier not in _STANDARD), None)


def from_prompt(prompt: int, output: int, read: int = 0, written: int = 0) -> Usage:
    """Tokens of which `prompt` includes those that were read from the cache or written to it."""
    # A count that is too small to include them does not.
    left_out = 0 if read + written <= prompt else written if read <= prompt else read + written
    return Usage(
        input_tokens=prompt + left_out - read - written,
        cache_read_tokens=read,
        cache_write_tokens=written,
        output_tokens=output,
    )


def size_of(tokens: Tokens | None) -> int:
    return tokens.tokens if isinstance(tokens, Usage) else tokens or 0
