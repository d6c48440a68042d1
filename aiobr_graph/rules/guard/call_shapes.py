"""A call as a small graph, and a condition as a SHACL shape over it."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from aiobr_graph.model.guards import Guard
from aiobr_graph.rdf.terms import (
    AKU,
    RDF,
    SH,
    SH_NAMESPACE,
    Description,
    Term,
    Triple,
    by_subject,
    first,
    literal,
    text,
    value_of,
)
from aiobr_graph.rules.link.call import Call
from aiobr_graph.rules.link.facts import FACTS, argument_term, fact_terms

_OF_THE_CALL_ALONE = ("given", "value", "form", "runs", "flag", "wrapped", "folder")


class GuardShape(NamedTuple):
    guard: Guard
    shape: tuple[Triple, ...]


def call_triples(
    call: Call, facts: Sequence[str], goal: str | None, node: Term = "<urn:aiobr:call>"
) -> list[Triple]:
    """Learned Guards read its trigger and its facts. The rest is for those that users write."""
    said = {AKU.aboutAction: call.action, f"<{FACTS}goal>": goal, f"<{FACTS}cue>": call.step.cue}
    pairs = [(RDF.type, AKU.Call), (AKU.concerns, text(call.step.trigger)), *map(fact_terms, facts)]
    pairs += [(predicate, text(value)) for predicate, value in said.items() if value]
    pairs += [
        (argument_term(each.path), literal(each.value))
        for each in call.values
        if each.value is not None and not isinstance(each.value, list)
    ]
    return [(node, predicate, value) for predicate, value in dict.fromkeys(pairs)]


def shape_triples(
    guard: str, trigger: str | None, clauses: Sequence[tuple[str, bool]], message: str
) -> Iterator[Triple]:
    """A call conforms unless it meets the whole condition."""
    node, condition = f"<{guard}>", f"<{guard}/condition>"
    yield node, RDF.type, SH.NodeShape
    yield node, SH.targetClass, AKU.Call
    yield node, SH.severity, SH.Warning
    yield node, SH.message, text(message)
    yield node, getattr(SH, "not"), condition
    yield condition, RDF.type, SH.NodeShape
    tests = [((AKU.concerns, text(trigger)), True)] if trigger else []
    tests += [(fact_terms(fact), held) for fact, held in clauses]
    for number, ((path, value), held) in enumerate(tests, 1):
        part = f"<{guard}/condition/{number}>"
        yield condition, SH.property if held else getattr(SH, "not"), part
        yield part, RDF.type, SH.PropertyShape
        yield part, SH.path, path
        yield part, SH.hasValue, value


def clauses_of(guard: str, nodes: Mapping[Term, Description]) -> Iterator[tuple[str, bool]]:
    """The clauses that `shape_triples` was given, in their order."""
    held = nodes[f"<{guard}/condition>"].get(SH.property, ())
    for number in count(1):
        part = f"<{guard}/condition/{number}>"
        if part not in nodes:
            return
        path, value = first(nodes[part], SH.path), first(nodes[part], SH.hasValue)
        if path.startswith(FACTS):
            yield f"{path.removeprefix(FACTS)} {value}", part in held


def read_guards(triples: Sequence[Triple]) -> list[GuardShape]:
    """The Guards in the rule's graph: those about errors first, and then by their failures."""
    shapes = [t for t in triples if SH_NAMESPACE in t[1] or SH_NAMESPACE in t[2]]
    found = []
    for subject, node in by_subject(triples).items():
        if AKU.Guard in node.get(RDF.type, ()):
            guard = Guard(
                id=subject[1:-1],
                kind=first(node, AKU.guardKind),
                message=first(node, SH.message),
                trigger=first(node, AKU.concerns),
                failures=first(node, AKU.failures),
                calls=first(node, AKU.matches),
                tasks=first(node, AKU.tasks),
                evidence=tuple(sorted(map(value_of, node.get(AKU.failedStep, ())))),
            )
            shape = tuple(sorted(t for t in shapes if t[0].startswith(subject[:-1])))
            found.append(GuardShape(guard, shape))
    return sorted(found, key=lambda each: (each.guard.kind, -each.guard.failures, each.guard.id))


def as_turtle(guards: Sequence[GuardShape]) -> str:
    """The learned Guards that are not rejected, as any SHACL engine can use them."""
    from aiobr_graph.rdf.writing import turtle

    triples: list[Triple] = []
    for guard, shape in guards:
        if not guard.file and guard.approval != "rejected":
            counts = {
                AKU.matches: guard.calls,
                AKU.failures: guard.failures,
                AKU.tasks: guard.tasks,
            }
            facts = {AKU.guardKind: guard.kind, AKU.concerns: guard.trigger, **counts}
            triples.append((f"<{guard.id}>", RDF.type, AKU.Guard))
            triples += [(f"<{guard.id}>", p, literal(v)) for p, v in facts.items() if v]
            triples += shape
    return turtle(triples)


def needed_facts(triples: Sequence[Triple]) -> list[str]:
    """The facts without which a call cannot meet a learned Guard's condition."""
    held = {o for _, p, o in triples if p == SH.property}
    paths = {s: o[1:-1] for s, p, o in triples if p == SH.path and s in held and FACTS in o}
    return [
        f"{paths[s].removeprefix(FACTS)} {value_of(o)}"
        for s, p, o in triples
        if p == SH.hasValue and s in paths
    ]


def reads_the_run(triples: Sequence[Triple]) -> bool:
    """Whether a shape's verdict may rest on more than the call itself."""
    terms = {o for _, p, o in triples if FACTS in o and p != SH.message}
    return not terms <= {f"<{FACTS}{kind}>" for kind in _OF_THE_CALL_ALONE}
