"""Describes each procedure: once for local eyes, and once fit to leave the ledger."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from heapq import nlargest

from aiobr_graph.model.skills import Procedure, ProcedureStep, Variant
from aiobr_graph.rules.compress import applicability, exceptions
from aiobr_graph.rules.compress.arguments import Tracer
from aiobr_graph.rules.compress.disclosure import Disclosure
from aiobr_graph.rules.compress.samples import RECENT, Sample, samples
from aiobr_graph.rules.compress.slices import Evidence
from aiobr_graph.rules.graph import Graph, RunRow
from aiobr_graph.rules.statistics import clustered_interval
from aiobr_graph.skills.wording import describe, name_skills

_MOST_VARIANTS = 5
_NAMED = 3
_REPEATS_SHARE = 0.15


@dataclass(frozen=True)
class Learned:
    """`runs` are the IRIs of the runs that took it, and `departures` those of each Deviation."""

    observed: Procedure
    shareable: Procedure
    weight: float
    goals: tuple[str, ...]
    runs: tuple[str, ...]
    departures: tuple[list[str], ...]


def describe_all(chosen: Sequence[Evidence], graph: Graph, runs: Sequence[RunRow]) -> list[Learned]:
    read = cache(graph.trajectory)
    drawn = [samples(evidence, read) for evidence in chosen]
    describer = _Describer(graph, runs, chosen, [sample for group in drawn for sample in group])
    names = name_skills([_named_for(evidence) for evidence in chosen])
    return [describer.learned(*each) for each in zip(names, chosen, drawn, strict=True)]


def _named_for(evidence: Evidence) -> list[str]:
    """Its commonest steps, in their order."""
    *before, effect = evidence.slots
    named = nlargest(_NAMED, (slot for slot in before if slot.share >= 0.25), lambda s: s.share)
    return [*(slot.action for slot in before if slot in named), effect.action]


class _Describer:
    def __init__(
        self, graph: Graph, runs: Sequence[RunRow], chosen: Sequence[Evidence], drawn: list[Sample]
    ) -> None:
        self._graph = graph
        outcomes = Counter(run.outcome for run in runs)
        labelled = outcomes["success"] + outcomes["failure"]
        self._base_rate = round(outcomes["success"] / labelled, 6) if labelled else None
        self._triggers = {slot.trigger for evidence in chosen for slot in evidence.slots}
        self._routes = exceptions.Routes(runs)
        self._fields = applicability.GivenFields(graph.select("given-fields"))
        self._tracer = Tracer()
        self._words = applicability.Vocabulary(runs[-4 * RECENT :], drawn)
        self._disclosure = Disclosure()
        for sample in drawn:
            self._disclosure.read_sample(sample)
        for run in {run.id: run for each in chosen for run in each.runs[-RECENT:]}.values():
            self._disclosure.read_text(run.goal[: applicability.GOAL_LENGTH], run.task)
            for step in run.steps:
                self._disclosure.read_text(step.error_kind or "", run.task)

    def learned(self, name: str, evidence: Evidence, drawn: list[Sample]) -> Learned:
        departures = self._routes.deviations(evidence, self._triggers)
        observed = replace(self._procedure(name, evidence, drawn), deviations=tuple(departures))
        shareable = self._disclosure.shareable(observed, drawn)
        return Learned(
            observed=replace(observed, description=describe(observed)),
            shareable=replace(shareable, description=describe(shareable)),
            weight=evidence.weight,
            goals=applicability.typical_goals(evidence, observed.goal_words),
            runs=tuple(sorted(run.id for run in evidence.runs)),
            departures=tuple(departures.values()),
        )

    def _procedure(self, name: str, evidence: Evidence, drawn: list[Sample]) -> Procedure:
        results = [
            (r.task, r.outcome == "success") for r in evidence.runs if r.outcome != "unknown"
        ]
        successes = evidence.outcomes["success"]
        low, high = clustered_interval(results) if results else (None, None)
        steps = tuple(self._step(evidence, slot, drawn) for slot in range(len(evidence.slots)))
        return Procedure(
            name=name,
            goal_words=self._words.of_goals(evidence),
            cue_words=self._words.of_cues(drawn),
            preconditions=applicability.preconditions(steps, drawn),
            steps=steps,
            variants=_variants(evidence),
            support=len(evidence.runs),
            successes=successes,
            failures=len(results) - successes,
            success_rate=round(successes / len(results), 6) if results else None,
            low=low,
            high=high,
            base_rate=self._base_rate,
        )

    def _step(self, evidence: Evidence, index: int, drawn: list[Sample]) -> ProcedureStep:
        slot, last = evidence.slots[index], index == len(evidence.slots) - 1
        calls = [len(sample.calls[index]) for sample in drawn if sample.calls[index]]
        varying = evidence.varying(self._graph, slot.action)
        return ProcedureStep(
            trigger=slot.trigger,
            action=slot.action,
            optional=slot.optional,
            usual=slot.usual,
            repeats=sum(count > 1 for count in calls) > _REPEATS_SHARE * len(calls),
            confirmed=last and applicability.is_confirmed(evidence),
            needs=self._fields.needs(evidence) if last else (),
            arguments=tuple(
                replace(each, source="agent", value=None)
                if each.source == "constant" and each.name in varying
                else each
                for each in self._tracer.arguments(evidence.slots, index, drawn)
            ),
            effects=applicability.effects(index, drawn),
            errors=exceptions.step_errors(self._graph, evidence.runs, slot.action),
        )


def _variants(evidence: Evidence) -> tuple[Variant, ...]:
    counts = evidence.sequences()
    return tuple(
        Variant(
            triggers=tuple(evidence.slots[n].trigger for n in slots),
            actions=tuple(evidence.slots[n].action for n in slots),
            support=counts[slots],
        )
        for slots in sorted(counts, key=lambda slots: (-counts[slots], slots))[:_MOST_VARIANTS]
    )
