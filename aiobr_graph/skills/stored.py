"""Skills from their triples: learned ones, imported ones, and the rulings on both."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from aiobr_graph.model.errors import InvalidDataError
from aiobr_graph.model.skills import Procedure, Skill
from aiobr_graph.rdf import terms
from aiobr_graph.rdf.terms import (
    AKU,
    INFLUENCES,
    PROV,
    RDF,
    Description,
    Term,
    Triple,
    first,
    value_of,
)
from aiobr_graph.skills.sharing import shareable
from aiobr_graph.skills.triples import read_procedure
from aiobr_graph.skills.wording import describe, name_skills
from aiobr_graph.store.rulings import APPROVED, REJECTED
from aiobr_graph.text.names import short


def read_skills(triples: Iterable[Triple], *, imported: bool = False) -> list[Skill]:
    """The Skills that the triples describe, weightiest first, before any ruling."""
    nodes = terms.by_subject(triples)
    skills = []
    for subject, node in nodes.items():
        if AKU.Skill not in node.get(RDF.type, ()):
            continue
        # Earlier releases wrote the procedure as JSON.
        procedure = _stored(node, AKU.procedure)
        observed = _stored(node, AKU.observedProcedure) or procedure or _described(node, nodes)
        if observed and not procedure:
            passed = set(map(value_of, node.get(AKU.shareable, ())))
            procedure = shareable(observed, passed) if AKU.weight in node else observed
        if observed and procedure:
            skills.append(_skill(value_of(subject), node, procedure, observed, imported))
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
            skill = _skill(iri, {}, kept, kept, imported=not iri.startswith(base))
            ruled.append(replace(skill, approval=APPROVED, current=False))
    rejected = {short(iri) for iri, node in nodes.items() if first(node, AKU.approval) == REJECTED}
    return [_without(rejected, skill) for skill in ruled]


def _ruled(skill: Skill, ruling: Description) -> Skill:
    kept = _stored(ruling, AKU.approvedProcedure)
    if kept is None:
        rejected = first(ruling, AKU.approval) == REJECTED
        return replace(skill, approval=REJECTED if rejected else None)
    outdated = _behaviour(kept) != _behaviour(skill.procedure)
    return replace(skill, approval=APPROVED, procedure=kept, outdated=outdated)


def _behaviour(procedure: Procedure) -> list[Any]:
    """What a program does by it. The counts move with every run."""
    return [
        (
            (step.trigger, step.action, step.optional),
            {a.name: (a.required, a.value, a.step and (a.step, a.path)) for a in step.arguments},
        )
        for step in procedure.steps
    ]


def _without(guards: set[str], skill: Skill) -> Skill:
    """A Guard that was rejected is silent, in a snapshot too."""
    procedure, observed = (
        replace(each, guards=tuple(guard for guard in each.guards if guard.id not in guards))
        for each in (skill.procedure, skill.observed)
    )
    return replace(skill, procedure=procedure, observed=observed)


def _skill(
    iri: str, node: Description, procedure: Procedure, observed: Procedure, imported: bool
) -> Skill:
    # Another ledger's say-so must not pass for local evidence, nor rank its Skill.
    local, observed = ({}, procedure) if imported else (node, observed)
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


def _described(node: Description, nodes: dict[Term, Description]) -> Procedure | None:
    """Another writer may give only the terms that every Skill has, or parts that are broken."""
    fields = read_procedure(node, nodes)
    steps = [{"trigger": step.get("trigger")} for step in fields["steps"] if step["usual"]]
    bare = {name: fields[name] for name in ("name", "support") if name in fields} | {"steps": steps}
    for given in (fields, bare):
        with suppress(InvalidDataError):
            procedure = Procedure.from_json({"name": "", "support": 0} | given)
            name = procedure.name or name_skills([procedure.triggers])[0]
            procedure = replace(procedure, name=name)
            return replace(procedure, description=procedure.description or describe(procedure))
    return None
