"""A Skill as triples, and back. Each part of its procedure is a node, and each field a property."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from aiobr_graph.model.skills import Procedure, json_path, path_of
from aiobr_graph.rdf import terms
from aiobr_graph.rdf.terms import AKU, PROV, RDF, RDFS, Description, Term, Triple, first, value_of


class Learned(NamedTuple):
    """`runs` are the IRIs of the runs that took it, and `departures` those of each Deviation."""

    procedure: Procedure
    shareable: Collection[str]
    weight: float
    goals: Sequence[str]
    runs: Sequence[str]
    departures: Sequence[Sequence[str]]


def _terms(pairs: str) -> dict[str, Term]:
    return {pair.split(":")[0]: getattr(AKU, pair.split(":")[-1]) for pair in pairs.split()}


# For each class, its fields with their properties. A lone word is both.
_FIELDS = {
    AKU.Skill: {"name": RDFS.label, "description": RDFS.comment}
    | _terms(
        """support successes:successfulRuns failures:failedRuns success_rate:successRate low high
        base_rate:baseRate goal_words:goalWord goal_runs:goalRuns goal_matches:goalMatches"""
    ),
    AKU.SkillStep: _terms(
        """trigger:stepTrigger action:aboutAction optional repeats confirmed runs:support
        calls:callCount repeated:repeatingRuns agreed:agreeingRuns missed:missingRuns
        command:usualCommand command_calls:matchingCalls"""
    ),
    AKU.StepArgument: _terms(
        """name:argumentName types:valueType members:memberName required source:argumentSource
        value:fixedValue trigger:sourceTrigger path:sourcePath ambiguous calls:callCount
        matches:matchingCalls said:spokenCalls"""
    ),
    AKU.StepError: _terms(
        """pattern:errorPattern runs:support recovered:recoveredRuns recovery
        changed:changedArguments advice:fixAdvice tried:fixTried worked:fixWorked lesson:learnedAs
        example:evidence"""
    ),
    AKU.Fact: _terms("key:factKey value:fixedValue"),
    AKU.SkillGuard: _terms(
        """id:learnedAs kind:cautionKind condition:caution calls:callCount
        failed_calls:failedCalls calls_in_successes:callsInSuccesses runs:support
        failures:failedRuns"""
    ),
    AKU.Variant: _terms("triggers:sequence actions:actionSequence support"),
    AKU.Deviation: _terms(
        """after:sequence trigger:concerns failures:failedRuns successes:successfulRuns
        example:evidence"""
    ),
}
# For each class, the fields that hold parts: their property, their class and their name in an IRI.
_PARTS = {
    AKU.Skill: {
        "preconditions": (AKU.precondition, AKU.Fact, "precondition"),
        "guards": (AKU.skillGuard, AKU.SkillGuard, "guard"),
        "variants": (AKU.variant, AKU.Variant, "variant"),
        "deviations": (AKU.deviation, AKU.Deviation, "deviation"),
    },
    AKU.SkillStep: {
        "arguments": (AKU.stepArgument, AKU.StepArgument, "argument"),
        "needs": (AKU.need, AKU.Fact, "need"),
        "effects": (AKU.stateEffect, AKU.Fact, "effect"),
        "errors": (AKU.stepError, AKU.StepError, "error"),
    },
}
_ONE_TRIPLE_EACH = ("goal_words", "types", "members")
# The fields that give the place of another step.
_STEP_LINKS = {"loops_to": AKU.loopsTo, "step": AKU.sourceStep}


def skill_triples(iri: str, learned: Learned) -> list[Triple]:
    """A Skill as the rule writes it, with its evidence."""
    skill = terms.iri(iri)
    return [
        *procedure_triples(iri, learned.procedure),
        (skill, AKU.weight, terms.double(learned.weight)),
        *((skill, AKU.shareable, terms.text(item)) for item in sorted(learned.shareable)),
        *dict.fromkeys((skill, AKU.typicalGoal, terms.text(goal)) for goal in learned.goals),
        *((skill, PROV.wasInfluencedBy, terms.iri(run)) for run in learned.runs),
        *(
            (terms.iri(f"{iri}/deviation/{number}"), PROV.wasInfluencedBy, terms.iri(run))
            for number, runs in enumerate(learned.departures, 1)
            for run in runs
        ),
    ]


def procedure_triples(iri: str, procedure: Procedure) -> list[Triple]:
    """A Skill with this procedure and nothing else, as it is published."""
    skill, fields = terms.iri(iri), procedure.to_json()
    triples, steps, position = list(_node(skill, AKU.Skill, fields, [])), [], 0
    for place, step in enumerate(fields["steps"], 1):
        position += step["usual"]
        name = f"step/{position}" if step["usual"] else f"extra/{place - position}"
        node = terms.iri(f"{iri}/{name}")
        steps.append(node)
        triples += [
            (skill, AKU.skillStep if step["usual"] else AKU.extraStep, node),
            (node, AKU.position if step["usual"] else AKU.afterPosition, terms.integer(position)),
            *_node(node, AKU.SkillStep, step, steps),
        ]
    return list(dict.fromkeys(triples))


def _node(node: Term, kind: Term, fields: dict[str, Any], steps: list[Term]) -> Iterator[Triple]:
    yield node, RDF.type, kind
    if kind == AKU.Deviation:
        yield node, AKU.support, terms.integer(fields["failures"] + fields["successes"])
    for name, predicate in _FIELDS[kind].items():
        yield from ((node, predicate, term) for term in _objects(name, fields))
    for name, predicate in _STEP_LINKS.items():
        if fields.get(name):
            yield node, predicate, steps[fields[name] - 1]
    for name, (predicate, part_kind, word) in _PARTS.get(kind, {}).items():
        for number, part in enumerate(fields[name], 1):
            yield node, predicate, f"{node[:-1]}/{word}/{number}>"
            yield from _node(f"{node[:-1]}/{word}/{number}>", part_kind, part, steps)


def _objects(name: str, fields: dict[str, Any]) -> list[Term]:
    value = fields[name]
    # A step from before steps were counted has no runs, and only a recovery has calls between.
    is_void = {
        "runs": not value,
        "path": not fields.get("trigger"),
        "recovery": not fields.get("recovered"),
        "optional": not value,
        "repeats": not value,
    }
    if value is None or is_void.get(name):
        return []
    if name == "example":
        return [terms.iri(value)]
    if name == "value":
        return [terms.json_value(value)]
    value = json_path(value) if name == "path" else value
    return list(map(terms.literal, value if name in _ONE_TRIPLE_EACH else [value]))


def read_procedure(skill: Description, nodes: Mapping[Term, Description]) -> dict[str, Any]:
    """What `Procedure.from_json` takes, and checks."""

    def place(step: Term) -> tuple[Any, ...]:
        node = nodes.get(step, {})
        position = first(node, AKU.position) or first(node, AKU.afterPosition)
        return position if isinstance(position, int) else 0, step not in usual, len(step), step

    usual = skill.get(AKU.skillStep, [])
    steps = sorted({*usual, *skill.get(AKU.extraStep, ())}, key=place)

    def read(node: Description, kind: Term) -> dict[str, Any]:
        fields: dict[str, Any] = {"trigger": None} if kind == AKU.Deviation else {}
        for name, predicate in _FIELDS[kind].items():
            if values := list(map(value_of, node.get(predicate, ()))):
                fields[name] = sorted(values, key=str) if name in _ONE_TRIPLE_EACH else values[0]
        if "path" in fields:
            fields["path"] = list(path_of(str(fields["path"])))
        for name, predicate in _STEP_LINKS.items():
            for step in sorted(set(steps).intersection(node.get(predicate, ()))):
                fields[name] = steps.index(step) + 1
        for name, (predicate, part_kind, _) in _PARTS.get(kind, {}).items():
            parts = sorted(node.get(predicate, ()), key=lambda part: (len(part), part))
            fields[name] = [read(nodes.get(part, {}), part_kind) for part in parts]
        return fields

    described = [read(nodes.get(s, {}), AKU.SkillStep) | {"usual": s in usual} for s in steps]
    return read(skill, AKU.Skill) | {"steps": described}
