"""What a run's tokens cost at list prices, from genai-prices' offline table or the user's own."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from aiobr_graph.model.runs import Trajectory, with_totals
from aiobr_graph.model.settings import Prices
from aiobr_graph.model.usage import TOKEN_KINDS, Usage, usage_in
from aiobr_graph.rdf.terms import AKU, Triple, double, text
from aiobr_graph.rdf.trajectories import usage_iri


def cost_triples(stored: Trajectory, prices: Prices) -> list[Triple]:
    """`aku:listCost` of each model call and of the run, and the models that have no price."""
    run = with_totals(stored)
    triples, costs, unpriced = list[Triple](), list[float](), set[str]()
    for subject, usage in _model_calls(run, len(stored.other_usage)):
        model = usage.model or run.model or ""
        cost = _cost(usage, model, usage.started_at or run.started_at, prices)
        if cost is None:
            unpriced.add(model)
            continue
        costs.append(cost)
        if subject:
            triples.append((f"<{subject}>", AKU.listCost, double(round(cost, 9))))
    if run.tokens and run.output_tokens is None:
        unpriced.add("")
    if costs:
        triples.append((f"<{run.id}>", AKU.listCost, double(round(sum(costs), 9))))
    return triples + [(f"<{run.id}>", AKU.unpricedModel, text(name)) for name in sorted(unpriced)]


def prices_in_use(prices: Prices) -> str:
    """Text that changes with the table's release and with the user's prices."""
    from importlib.metadata import version

    return json.dumps([version("genai-prices"), prices], sort_keys=True)


def _model_calls(run: Trajectory, stored: int) -> Iterator[tuple[str | None, Usage]]:
    """Each with its IRI. Another writer's run may have tokens that no node holds."""
    for step in run.steps:
        if (usage := usage_in(step)) and usage.tokens:
            time = step.started_at or step.ended_at
            yield step.id, replace(usage, steps_before=step.position - 1, started_at=time)
    for number, usage in enumerate(run.other_usage, 1):
        if usage.tokens:
            yield usage_iri(run.id, number) if number <= stored else None, usage


def _cost(usage: Usage, model: str, time: datetime | None, prices: Prices) -> float | None:
    if own := prices.get(model):
        kinds = ((name.removesuffix("_tokens"), getattr(usage, name)) for name in TOKEN_KINDS)
        return sum(count * own.get(kind, own["input"]) for kind, count in kinds) / 1e6
    if (listed := _listed(model)) is None:
        return None
    from genai_prices import Usage as Counts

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
    return float(price.total_price) * scale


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
