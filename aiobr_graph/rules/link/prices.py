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
    from genai_prices import Usage as Counts
    from genai_prices.types import calc_unit_price

    # A total is priced scaled down, so that no surcharge for a long prompt applies.
    scale = 1 if usage.steps_before is not None else 10 ** len(str(usage.prompt_tokens))
    counts = {
        "cache_read_tokens": usage.cache_read_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
        "cache_write_1h_tokens": min(usage.hour_cache_tokens, usage.cache_write_tokens),
        "input_tokens": usage.prompt_tokens,
        "output_tokens": usage.output_tokens,
    }
    # Providers name the tier under different keys.
    tier = dict.fromkeys(("service_tier", "speed", "processing"), usage.service_tier)
    price = listed.model.calc_price(
        Counts(**{name: Decimal(count) / scale for name, count in counts.items()}),
        listed.provider,
        genai_request_timestamp=time and time.replace(tzinfo=time.tzinfo or UTC),
        price_context=tier if usage.service_tier else None,
    )
    rate = price.model_price.cache_read_mtok or price.model_price.input_mtok
    cached = calc_unit_price(rate, 1, usage.prompt_tokens // scale, 10**6)
    return Price(float(price.total_price) * scale, float(price.input_price) * scale, float(cached))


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
