"""A Skill as triples. `aku:procedure` holds it whole; the other terms are there for queries."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from aiobr_graph.model.skills import Procedure, ProcedureStep
from aiobr_graph.rdf import terms
from aiobr_graph.rdf.terms import AKU, PROV, RDF, RDFS, Term, Triple

if TYPE_CHECKING:
    from aiobr_graph.rules.compress.procedures import Learned

_CLASS_OF_PART = {
    AKU.variant: AKU.Variant,
    AKU.deviation: AKU.Deviation,
    AKU.stepArgument: AKU.StepArgument,
    AKU.stepError: AKU.StepError,
}


def procedure_triples(iri: str, procedure: Procedure) -> list[Triple]:
    """A Skill with this procedure and nothing else, as it is published."""
    whole = terms.json_value(procedure.to_json())
    return [*_structure(iri, procedure), (terms.iri(iri), AKU.procedure, whole)]


def skill_triples(iri: str, learned: "Learned") -> list[Triple]:
    """A Skill as the rule writes it, with its evidence."""
    skill = terms.iri(iri)
    return [
        *_structure(iri, learned.observed),
        (skill, AKU.procedure, terms.json_value(learned.shareable.to_json())),
        (skill, AKU.observedProcedure, terms.json_value(learned.observed.to_json())),
        (skill, AKU.weight, terms.double(learned.weight)),
        *dict.fromkeys((skill, AKU.typicalGoal, terms.text(goal)) for goal in learned.goals),
        *((skill, PROV.wasInfluencedBy, terms.iri(run)) for run in learned.runs),
        *(
            (terms.iri(f"{iri}/deviation/{number}"), PROV.wasInfluencedBy, terms.iri(run))
            for number, runs in enumerate(learned.departures, 1)
            for run in runs
        ),
    ]


def _structure(iri: str, procedure: Procedure) -> Iterator[Triple]:
    yield terms.iri(iri), RDF.type, AKU.Skill
    yield from _values(
        iri,
        {
            RDFS.label: procedure.name,
            RDFS.comment: procedure.description,
            AKU.support: procedure.support,
            AKU.successRate: procedure.success_rate,
            AKU.low: procedure.low,
            AKU.high: procedure.high,
            AKU.baseRate: procedure.base_rate,
        },
    )
    nodes = _step_nodes(iri, procedure)
    position = 0
    for node, step in zip(nodes, procedure.steps, strict=True):
        position += step.usual
        yield terms.iri(iri), AKU.skillStep if step.usual else AKU.extraStep, terms.iri(node)
        yield terms.iri(node), RDF.type, AKU.SkillStep
        yield from _values(node, {AKU.position if step.usual else AKU.afterPosition: position})
        yield from _step(node, step, nodes)
    for number, variant in enumerate(procedure.variants, 1):
        values = {AKU.sequence: list(variant.triggers), AKU.support: variant.support}
        yield from _part(iri, AKU.variant, f"{iri}/variant/{number}", values)
    for number, deviation in enumerate(procedure.deviations, 1):
        node = f"{iri}/deviation/{number}"
        values = {
            AKU.sequence: list(deviation.after),
            AKU.concerns: deviation.trigger,
            AKU.support: deviation.failures,
        }
        yield from _part(iri, AKU.deviation, node, values)
        yield from _link(node, AKU.evidence, deviation.example)


def _step_nodes(iri: str, procedure: Procedure) -> list[str]:
    counts = {"step": 0, "extra": 0}
    nodes = []
    for step in procedure.steps:
        kind = "step" if step.usual else "extra"
        counts[kind] += 1
        nodes.append(f"{iri}/{kind}/{counts[kind]}")
    return nodes


def _step(node: str, step: ProcedureStep, nodes: list[str]) -> Iterator[Triple]:
    flags = {AKU.optional: step.optional or None, AKU.repeats: step.repeats or None}
    yield from _values(node, {AKU.stepTrigger: step.trigger, AKU.aboutAction: step.action, **flags})
    yield from _link(node, AKU.loopsTo, nodes[step.loops_to - 1] if step.loops_to else None)
    for number, argument in enumerate(step.arguments, 1):
        part = f"{node}/argument/{number}"
        values: dict[Term, Any] = {
            AKU.argumentName: argument.name,
            AKU.argumentSource: argument.source,
            AKU.sourceTrigger: argument.trigger,
            AKU.sourcePath: argument.json_path if argument.trigger else None,
        }
        yield from _part(node, AKU.stepArgument, part, values)
    for number, error in enumerate(step.errors, 1):
        part = f"{node}/error/{number}"
        values = {
            AKU.errorPattern: error.pattern,
            AKU.support: error.runs,
            AKU.recovery: list(error.recovery) if error.recovered else None,
        }
        yield from _part(node, AKU.stepError, part, values)
        yield from _link(part, AKU.evidence, error.example)


def _part(owner: str, predicate: Term, node: str, values: dict[Term, Any]) -> Iterator[Triple]:
    yield from _link(owner, predicate, node)
    yield terms.iri(node), RDF.type, _CLASS_OF_PART[predicate]
    yield from _values(node, values)


def _link(node: str, predicate: Term, target: str | None) -> Iterator[Triple]:
    if target is not None:
        yield terms.iri(node), predicate, terms.iri(target)


def _values(node: str, values: dict[Term, Any]) -> Iterator[Triple]:
    for predicate, value in values.items():
        if value is not None:
            yield terms.iri(node), predicate, terms.literal(value)
