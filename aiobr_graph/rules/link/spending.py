"""What each model call of a run cost, and what the money went on.

A model reads its whole context again at every call. So a result costs its tokens once at the full
rate, and again at the cached rate in every later call, until the context is compacted.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from aiobr_graph.model.json_values import as_text
from aiobr_graph.model.runs import Trajectory, with_totals
from aiobr_graph.model.settings import Prices
from aiobr_graph.model.usage import Usage, usage_in
from aiobr_graph.rdf.terms import AKU, Term, Triple, double, integer, text
from aiobr_graph.rdf.trajectories import usage_iri
from aiobr_graph.rules.link.prices import Price, price_of

# No result has more tokens than this for each character. The rest of a growth came from elsewhere.
_DENSEST = 0.5
# A provider caches in blocks, so a little of a prompt is always read afresh.
_UNCACHED_END = 2048
# A context that shrinks to less than this share has been compacted.
_COMPACTED = 0.7


class _Call(NamedTuple):
    iri: str
    usage: Usage
    price: Price


def spending_triples(stored: Trajectory, sizes: Sequence[int], prices: Prices) -> list[Triple]:
    """`sizes` has the number of characters in each step's result."""
    run, calls, unpriced = with_totals(stored), list[_Call](), set[str]()
    node, triples = f"<{run.id}>", list[Triple]()
    for name, usage in _usages(run):
        model, time = usage.model or run.model or "", usage.started_at or run.started_at
        if price := price_of(usage, model, time, prices):
            calls.append(_Call(name, usage, price))
            triples.append((f"<{name}>", AKU.listCost, _dollars(price.total)))
        else:
            unpriced.add(model)
        if time:
            triples.append((f"<{name}>", AKU.day, text(_local_day(time))))
    if run.tokens and run.output_tokens is None:
        unpriced.add("")
    triples += [(node, AKU.unpricedModel, text(name)) for name in sorted(unpriced)]
    if calls:
        total = sum(call.price.total for call in calls)
        triples += [(node, AKU.listCost, _dollars(total)), *_shares(run, calls, sizes, total)]
    return triples


def _usages(run: Trajectory) -> Iterator[tuple[str, Usage]]:
    """Each with its IRI. A reply with no step comes before the step that follows it."""
    for number, usage in enumerate(run.other_usage, 1):
        if usage.tokens:
            yield usage_iri(run.id, number), usage
    for step in run.steps:
        if (own := usage_in(step)) and own.tokens:
            time = step.started_at or step.ended_at
            yield step.id, replace(own, steps_before=step.position - 1, started_at=time)


def _shares(
    run: Trajectory, calls: list[_Call], sizes: Sequence[int], total: float
) -> Iterator[Triple]:
    """The parts of the run's cost. They add up, as the conversation has what the others leave."""
    single = [c for c in calls if c.usage.steps_before is not None and c.usage.prompt_tokens]
    single.sort(key=lambda call: call.usage.steps_before or 0)
    if not single:
        return
    # A fork begins with its origin's history, in which nothing tells the opening context.
    opening = 0 if run.forked else single[0].usage.prompt_tokens
    context = _Context(run, sizes, opening, any(call.usage.cache_read_tokens for call in single))
    for call in single:
        context.take(call)
    context.drop_results()
    node = f"<{run.id}>"
    if opening:
        yield node, AKU.openingTokens, integer(opening)
    yield from ((f"<{iri}>", term, _dollars(cost)) for (iri, term), cost in context.costs.items())
    yield from ((f"<{iri}>", AKU.pauseSeconds, double(n)) for iri, n in context.pauses.items())
    yield node, AKU.conversationCost, _dollars(total - sum(context.costs.values()))


class _Context:
    """Follows what a run's model calls read, one after another."""

    def __init__(self, run: Trajectory, sizes: Sequence[int], opening: int, caches: bool) -> None:
        self.costs: defaultdict[tuple[str, Term], float] = defaultdict(float)
        self.pauses: dict[str, float] = {}
        self._run, self._sizes, self._opening, self._caches = run, sizes, opening, caches
        self._last: Usage | None = None
        # The rates of all calls so far. A result pays for those that are added while it is held.
        self._rates = 0.0
        self._results: list[tuple[str, float, float]] = []
        self._held = 0.0

    def take(self, call: _Call) -> None:
        usage, last = call.usage, self._last
        if last and last.started_at and usage.started_at and usage.started_at < last.started_at:
            return  # A call beside the conversation, such as one that compacts it.
        size, before = usage.prompt_tokens, last.prompt_tokens if last else 0
        is_compacted = size < max(_COMPACTED * before, self._opening + self._held)
        if is_compacted:
            self.drop_results()
        kept = min(self._opening, size) if is_compacted or not last else min(before, size)
        unread = size - usage.cache_read_tokens
        cached = call.price.cached_token
        fresh = (
            (call.price.prompt - usage.cache_read_tokens * cached) / unread if unread else cached
        )
        missed = max(kept - usage.cache_read_tokens, 0)
        if self._caches and last and not is_compacted and missed > _UNCACHED_END and fresh > cached:
            self.costs[call.iri, AKU.lostCacheCost] = missed * (fresh - cached)
            missed = 0
            if last.started_at and usage.started_at:
                self.pauses[call.iri] = (usage.started_at - last.started_at).total_seconds()
        # The mean rate of the tokens that were there before, and then that of the new ones.
        old = cached + (fresh - cached) * missed / kept if kept else cached
        new = fresh if usage.cache_read_tokens <= kept else cached
        if self._opening:
            self.costs[self._run.id, AKU.openingCost] += min(self._opening, kept) * old
        self._rates += old
        if last and not is_compacted and size > before:
            self._add_results(
                range(last.steps_before or 0, usage.steps_before or 0), size - before, new
            )
        self._last = usage

    def _add_results(self, between: range, growth: int, rate: float) -> None:
        """Share the growth by size among the results, and what the agent and the user wrote."""
        steps = self._run.steps[between.start : between.stop]
        written = sum(len(as_text(step.arguments)) + len(step.said or "") for step in steps)
        asked = sum(len(s.cue or "") for s in self._run.steps[between.stop : between.stop + 1])
        sizes = self._sizes[between.start : between.stop]
        each = min(growth / max(sum(sizes) + written + asked, 1), _DENSEST)
        for step, size in zip(steps, sizes, strict=True):
            if size:
                self._results.append((step.id, size * each, self._rates - rate))
                self._held += size * each

    def drop_results(self) -> None:
        for step, tokens, rates_before in self._results:
            self.costs[step, AKU.carryCost] += tokens * (self._rates - rates_before)
        self._results, self._held = [], 0.0


def _dollars(amount: float) -> Term:
    return double(round(max(amount, 0.0), 9))


def _local_day(time: datetime) -> str:
    try:
        return time.astimezone().date().isoformat()
    except (OverflowError, ValueError, OSError):
        return time.date().isoformat()
