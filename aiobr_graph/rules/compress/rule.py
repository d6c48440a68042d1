"""From the runs to the whole content of the derived graph `compress`."""

from aiobr_graph.model.skills import Procedure
from aiobr_graph.rdf.terms import Triple
from aiobr_graph.rules.compress import slices
from aiobr_graph.rules.compress.effects import Effects, find_effects
from aiobr_graph.rules.compress.exceptions import Advice
from aiobr_graph.rules.compress.procedures import Describer
from aiobr_graph.rules.compress.slices import Evidence
from aiobr_graph.rules.graph import Graph
from aiobr_graph.skills.triples import skill_triples
from aiobr_graph.text.names import mint
from aiobr_graph.text.verbs import verb

QUERIES = (
    *("signs", "data-flow", "command-forms", "prompted-steps", "retries", "tool-arguments"),
    *("argument-origins", "given-fields", "first-states", "tool-deltas", "run-words"),
)
_MOST_SKILLS = 12
_COMMON = 0.25
_FEW = 0.05


def derive_skills(graph: Graph, effects: Effects, min_support: int, advice: Advice) -> list[Triple]:
    if graph.lone_steps:
        effects = find_effects(graph, with_lone_steps=True)
    forms = slices.command_forms(graph.select("command-forms"))
    prompted = {row["step"] for row in graph.select("prompted-steps")}
    runs = [slices.by_command(run, forms, prompted) for run in (*graph.lone_steps, *graph.runs)]
    flows = slices.data_flow(graph.select("data-flow"))
    ends = slices.effect_calls(runs, effects).values()
    candidates = [
        Evidence(slices.backward_slice(graph, calls, flows, effects), calls, runs)
        for calls in sorted(ends, key=len, reverse=True)[: 4 * _MOST_SKILLS]
    ]
    kept = [each for each in candidates if _is_worth_keeping(each, effects, min_support)]
    kept = [e for e in kept if not any(_is_part_of(e, o, min_support) for o in kept)]
    kept.sort(key=lambda each: (-each.weight, each.slots[-1].action))
    if not kept:
        return []
    return [
        triple
        for skill in Describer(graph, runs, forms, advice).describe(kept[:_MOST_SKILLS])
        for triple in skill_triples(_iri(graph.base, skill.procedure), skill)
    ]


def _is_worth_keeping(evidence: Evidence, effects: Effects, min_support: int) -> bool:
    """One step is a procedure only if it is a tool that is seen, or named, to change something."""
    if len(evidence.runs) < min_support or not evidence.calls or evidence.has_stopped_working():
        return False
    *before, effect = evidence.slots
    signs = {sign for _, step in evidence.done[effect.action] for sign in step.signs}
    writes = verb(effect.action) == 1 or not signs.isdisjoint(("changes", "confirmed"))
    stands_alone = writes and effect.action in effects.actions and not effect.is_command
    return stands_alone or any(slot.share >= _COMMON for slot in before) or min_support == 1


def _is_part_of(part: Evidence, whole: Evidence, min_support: int) -> bool:
    """An effect that is a step on the way to another, as staging is to a commit.

    A run that is still under way, or was cut short, makes no Skill of it. But an effect after which
    the user has their turn, to pay a bill or try something out, is a job of its own.
    """
    if part.slots[-1].action not in [slot.action for slot in whole.required[:-1]]:
        return False
    following = (step for call in part.calls for step in call.run.steps[call.at + 1 : call.at + 2])
    if 2 * sum(slices.PROMPTED in step.signs for step in following) > len(part.calls):
        return False
    runs = {call.run.id for call in part.calls if slices.worked(call.run)}
    return len(runs.difference(run.id for run in whole.runs)) < max(min_support, _FEW * len(runs))


def _iri(base: str, procedure: Procedure) -> str:
    steps = [step for step in procedure.steps if not step.optional]
    names = (s.trigger if s.action == s.trigger else f"{s.trigger}\n{s.action}" for s in steps)
    return mint(base, "skill", *names)
