"""Skills from their triples: learned ones, imported ones, and the rulings on both."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from aiobr_graph.model.errors import InvalidDataError
from aiobr_graph.model.skills import Procedure, ProcedureStep, Skill
from aiobr_graph.rdf import terms
from aiobr_graph.rdf.terms import (
    AKU,
    INFLUENCES,
    PROV,
    RDF,
    RDFS,
    Description,
    Term,
    Triple,
    first,
    value_of,
)
from aiobr_graph.skills.wording import describe, name_skills
from aiobr_graph.store.rulings import APPROVED, REJECTED


def read_skills(triples: Iterable[Triple], *, imported: bool = False) -> list[Skill]:
    """The Skills that the triples describe, weightiest first, before any ruling."""
    nodes = terms.by_subject(triples)
    skills = [
        _skill(value_of(subject), node, procedure, imported)
        for subject, node in nodes.items()
        if AKU.Skill in node.get(RDF.type, ())
        and (procedure := _stored(node, AKU.procedure) or _from_steps(node, nodes))
    ]
    return sorted(
        skills, key=lambda skill: (-skill.weight, -skill.support, skill.triggers, skill.id)
    )


def snapshot(skill: Skill) -> dict[Term, Term]:
    """What an approval keeps: the procedure as it is now."""
    return {AKU.approvedProcedure: terms.json_value(skill.procedure.to_json())}


def with_rulings(skills: Iterable[Skill], rulings: Iterable[Triple], base: str) -> list[Skill]:
    """The Skills as ruled on, then the approved ones that are no longer among them."""
    nodes = {value_of(subject): node for subject, node in terms.by_subject(rulings).items()}
    ruled = [_ruled(skill, nodes.pop(skill.id, {})) for skill in skills]
    for iri, node in sorted(nodes.items()):
        if kept := _stored(node, AKU.approvedProcedure):
            skill = _skill(iri, {}, kept, imported=not iri.startswith(base))
            ruled.append(replace(skill, approval=APPROVED, current=False))
    return ruled


def _ruled(skill: Skill, ruling: Description) -> Skill:
    kept = _stored(ruling, AKU.approvedProcedure)
    if kept is None:
        rejected = first(ruling, AKU.approval) == REJECTED
        return replace(skill, approval=REJECTED if rejected else None)
    outdated = _behaviour(kept) != _behaviour(skill.procedure)
    return replace(skill, approval=APPROVED, procedure=kept, outdated=outdated)


def _behaviour(procedure: Procedure) -> list[ProcedureStep]:
    return [
        replace(step, effects=(), errors=(), confirmed=False, needs=()) for step in procedure.steps
    ]


def _skill(iri: str, node: Description, procedure: Procedure, imported: bool) -> Skill:
    # Another ledger's say-so must not pass for local evidence, nor rank its Skill.
    local = {} if imported else node
    observed = _stored(local, AKU.observedProcedure) or procedure
    return Skill(
        id=iri,
        name=observed.name,
        triggers=observed.triggers,
        support=observed.support,
        success_rate=observed.success_rate,
        low=observed.low,
        high=observed.high,
        base_rate=observed.base_rate,
        procedure=procedure,
        observed=observed,
        origin=str(first(node, PROV.hadPrimarySource) or iri) if imported else None,
        weight=first(local, AKU.weight) or 0.0,
        goals=tuple(sorted(map(value_of, local.get(AKU.typicalGoal, ())))),
        evidence=tuple(sorted(value_of(run) for link in INFLUENCES for run in local.get(link, ()))),
    )


def _stored(node: Description, predicate: Term) -> Procedure | None:
    try:
        return Procedure.from_json(value_of(node[predicate][-1])) if predicate in node else None
    except InvalidDataError:
        return None


def _from_steps(node: Description, nodes: dict[Term, Description]) -> Procedure | None:
    """The procedure of a Skill whose writer gave only the terms that every Skill has."""
    steps = [nodes.get(step, {}) for step in node.get(AKU.skillStep, ())]
    steps.sort(key=lambda step: _typed(step, AKU.position, int) or 0)
    triggers = [name for step in steps if (name := _typed(step, AKU.stepTrigger, str))]
    if not triggers:
        return None
    procedure = Procedure(
        name=_typed(node, RDFS.label, str) or name_skills([triggers])[0],
        steps=tuple(ProcedureStep(trigger=trigger) for trigger in triggers),
        support=_typed(node, AKU.support, int) or 0,
        success_rate=_typed(node, AKU.successRate, float),
        low=_typed(node, AKU.low, float),
        high=_typed(node, AKU.high, float),
    )
    return replace(procedure, description=describe(procedure))


def _typed(node: Description, predicate: Term, kind: type) -> Any:
    value = first(node, predicate)
    return value if isinstance(value, kind) else None
