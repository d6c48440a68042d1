"""From the runs to the whole content of the derived graph `compress`."""

from aiobr_graph.model.skills import Procedure
from aiobr_graph.rdf.terms import Triple
from aiobr_graph.rules.compress.effects import Effects, find_effects
from aiobr_graph.rules.compress.procedures import describe_all
from aiobr_graph.rules.compress.slices import (
    Evidence,
    backward_slice,
    data_flow,
    effect_calls,
    worked,
)
from aiobr_graph.rules.compress.triples import skill_triples
from aiobr_graph.rules.graph import Graph
from aiobr_graph.text.names import mint

QUERIES = ("signs", "data-flow", "given-fields", "retries")
_MOST_SKILLS = 12
_COMMON = 0.25
_FEW = 0.05


def derive_skills(graph: Graph, effects: Effects, min_support: int) -> list[Triple]:
    if graph.lone_steps:
        effects = find_effects(graph, with_lone_steps=True)
    runs = [*graph.lone_steps, *graph.runs]
    flows = data_flow(graph.select("data-flow"))
    ends = effect_calls(runs, effects).values()
    candidates = [
        Evidence(backward_slice(graph, calls, flows, effects), calls, runs)
        for calls in sorted(ends, key=len, reverse=True)[: 4 * _MOST_SKILLS]
    ]
    kept = [each for each in candidates if _is_worth_keeping(each, min_support)]
    kept = [e for e in kept if not any(_is_part_of(e, other, min_support) for other in kept)]
    kept.sort(key=lambda each: (-each.weight, each.slots[-1].action))
    return [
        triple
        for skill in describe_all(kept[:_MOST_SKILLS], graph, runs)
        for triple in skill_triples(_iri(graph.base, skill.observed), skill)
    ]


def _is_worth_keeping(evidence: Evidence, min_support: int) -> bool:
    """One step is no procedure, unless the user asks for everything."""
    return (
        len(evidence.runs) >= min_support
        and bool(evidence.calls)
        and (any(slot.share >= _COMMON for slot in evidence.slots[:-1]) or min_support == 1)
        and not evidence.has_stopped_working()
    )


def _is_part_of(part: Evidence, whole: Evidence, min_support: int) -> bool:
    """An effect that is a step on the way to another, as staging is to a commit.

    A run that is still under way, or was cut short, makes no Skill of it.
    """
    if part.slots[-1].action not in [slot.action for slot in whole.required[:-1]]:
        return False
    runs = {call.run.id for call in part.calls if worked(call.run)}
    return len(runs.difference(run.id for run in whole.runs)) < max(min_support, _FEW * len(runs))


def _iri(base: str, procedure: Procedure) -> str:
    steps = [step for step in procedure.steps if not step.optional]
    names = (s.trigger if s.action == s.trigger else f"{s.trigger}\n{s.action}" for s in steps)
    return mint(base, "skill", *names)
