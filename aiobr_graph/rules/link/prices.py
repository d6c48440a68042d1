"""What tokens cost at list prices, from genai-prices' offline table or the user's own."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from time import tzname
from typing import Any, NamedTuple

from aiobr_graph.model.settings import Prices
from aiobr_graph.model.usage import TOKEN_KINDS, Usage


class Price(NamedTuple):
    """In US dollars: a call, its prompt alone, and one token that it reads from the cache."""

    total: float
    prompt: float
    cached_token: float


def prices_in_use(prices: Prices) -> str:
    """Text that changes with the table's release, the user's prices and the local time zone."""
    from importlib.metadata import version

    return json.dumps([version("genai-prices"), prices, tzname], sort_keys=True)


def price_of(usage: Usage, model: str, time: datetime | None, prices: Prices) -> Price | None:
    if own := prices.get(model):
        rates = [own.get(kind.removesuffix("_tokens"), own["input"]) / 1e6 for kind in TOKEN_KINDS]
        costs = [rate * getattr(usage, kind) for rate, kind in zip(rates, TOKEN_KINDS, strict=True)]
        return Price(sum(costs), sum(costs[:-1]), own.get("cache_read", own["input"]) / 1e6)
    if (listed := _listed(model)) is None:
        return None
    from genai_prices.types import calc_unit_price

    # Providers name the tier under different keys.
    tier = dict.fromkeys(("service_tier", "speed", "processing"), usage.service_tier)
    is_own = usage.service_tier and any(listed.model is each for each in listed.provider.models)
    when = time.replace(tzinfo=time.tzinfo or UTC) if time else datetime.now(UTC)
    table = listed.model.get_prices(when, tier if is_own else None)
    # A total is of many calls, so no surcharge for a long prompt applies.
    prompt = 0 if usage.steps_before is None else usage.prompt_tokens
    stated = ((name, r) for name, r in vars(table).items() if name[0] != "_" and r is not None)
    call, *each = _rates(tuple((name, calc_unit_price(r, 1, prompt, 1)) for name, r in stated))
    hour = min(usage.hour_cache_tokens, usage.cache_write_tokens)
    counts = usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens - hour, hour
    read = sum(count * rate for count, rate in zip(counts, each, strict=False))
    return Price(float(call + read + usage.output_tokens * each[-1]), float(read), float(each[1]))


@lru_cache(maxsize=1024)
def _rates(flat: tuple[tuple[str, Any], ...]) -> list[Decimal]:
    """What a call costs, and then one token of each kind. The library is slow to price a call."""
    from genai_prices import Usage as Counts
    from genai_prices.types import ModelPrice

    table, prompt = ModelPrice(**dict(flat)), {"input_tokens": 1}
    written = prompt | {"cache_write_tokens": 1}
    hour = written | {"cache_write_1h_tokens": 1}
    kinds = prompt, prompt | {"cache_read_tokens": 1}, written, hour
    call, *tokens = (
        table.calc_price(Counts(**{"input_tokens": 0, "output_tokens": 0} | counts))["total_price"]
        for counts in ({}, *kinds, {"output_tokens": 1})
    )
    return [call, *(price - call for price in tokens)]


@lru_cache(maxsize=1024)
def _listed(model: str) -> Any:
    """The table's entry for a model, which may be named after a provider or a gateway."""
    from genai_prices import Usage as Counts
    from genai_prices import calc_price

    bare = model.rpartition("/")[2]
    for name, provider in ((model, "litellm"), (bare, None), (bare, "aws")):
        with suppress(LookupError):
            found = calc_price(Counts(input_tokens=1), name, provider_id=provider)
            # The table also lists models whose price it does not know.
            if found.total_price or "free" in found.model.id:
                return found
    return None
