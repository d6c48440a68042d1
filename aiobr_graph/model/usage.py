"""The tokens of model calls, by kind."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

TOKEN_KINDS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
COUNTS = (*TOKEN_KINDS, "hour_cache_tokens")
STEP_USAGE = (*COUNTS, "model", "service_tier")
"""The fields that a `Step` shares with `Usage`."""


@dataclass(frozen=True, kw_only=True)
class Usage:
    """The tokens of a model call, or of several. The four kinds do not overlap.

    `hour_cache_tokens` are those of `cache_write_tokens` that were cached for an hour, which costs
    more. `service_tier` is such as `fast`, `priority` or `batch`, and None for the standard one.
    `steps_before` places one call in its run. It is None for a total over any number of calls.
    """

    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    hour_cache_tokens: int = 0
    model: str | None = None
    service_tier: str | None = None
    steps_before: int | None = None
    started_at: datetime | None = None

    @property
    def tokens(self) -> int:
        """All four kinds together."""
        return self.prompt_tokens + self.output_tokens

    @property
    def prompt_tokens(self) -> int:
        """What the model read, from the cache or not."""
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens


def usage_in(holder: Any) -> Usage | None:
    """The tokens by kind of a step or of a run. None if it has none, or they are no counts."""
    fields = vars(holder)
    counts = {name: fields[name] for name in COUNTS if fields.get(name) is not None}
    if not counts or any(type(count) is not int or count < 0 for count in counts.values()):
        return None
    return Usage(**counts, model=holder.model, service_tier=fields.get("service_tier"))


def step_fields(usage: Usage | None) -> dict[str, Any]:
    """The fields of a step that a model call with this usage issued."""
    fields = {name: getattr(usage, name, None) for name in STEP_USAGE}
    return fields | {"hour_cache_tokens": fields["hour_cache_tokens"] or None}


def total_of(usages: Iterable[Usage]) -> Usage:
    listed = list(usages)
    sums: dict[str, Any] = {name: sum(getattr(each, name) for each in listed) for name in COUNTS}
    return Usage(**sums)


def beyond(total: Usage, counted: Iterable[Usage]) -> Usage:
    """What a total has of each kind beyond the calls that are counted already."""
    known = total_of(counted)
    rest: dict[str, Any] = {n: max(getattr(total, n) - getattr(known, n), 0) for n in COUNTS}
    rest["hour_cache_tokens"] = min(rest["hour_cache_tokens"], rest["cache_write_tokens"])
    return replace(total, **rest)
