"""A call as a small graph, and a condition as a SHACL shape over it."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from urllib.parse import quote

from aiobr_graph.model.guards import Guard
from aiobr_graph.rdf.terms import (
    AKU,
    RDF,
    SH,
    Description,
    Term,
    Triple,
    first,
    literal,
    text,
    value_of,
)
from aiobr_graph.rules.link.call import Call

FACTS = "urn:aiobr:call:"
_CALL = "<urn:aiobr:call>"
_ARGUMENTS = "urn:aiobr:argument:"
_OF_THE_CALL_ALONE = ("given", "value", "form", "runs", "flag", "wrapped", "folder")


def call_triples(call: Call, facts: Sequence[str], goal: str | None) -> list[Triple]:
    """Learned Guards read its trigger and its facts. The rest is for those that users write."""
    said = {AKU.aboutAction: call.action, f"<{FACTS}goal>": goal, f"<{FACTS}cue>": call.step.cue}
    pairs = [(RDF.type, AKU.Call), (AKU.concerns, text(call.step.trigger)), *map(_fact, facts)]
    pairs += [(predicate, text(value)) for predicate, value in said.items() if value]
    pairs += [
        (f"<{_ARGUMENTS}{quote(each.path, safe='', errors='replace')}>", literal(each.value))
        for each in call.values
        if each.value is not None and not isinstance(each.value, list)
    ]
    return [(_CALL, predicate, value) for predicate, value in dict.fromkeys(pairs)]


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
    tests += [(_fact(fact), held) for fact, held in clauses]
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


def exported(guard: Guard, shape: Sequence[Triple]) -> list[Triple]:
    """A Guard as another ledger, or any SHACL engine, can use it."""
    counts = {AKU.matches: guard.calls, AKU.failures: guard.failures, AKU.tasks: guard.tasks}
    facts = {AKU.guardKind: guard.kind, AKU.concerns: guard.trigger, **counts}
    described = [(p, literal(value)) for p, value in facts.items() if value is not None]
    return [*((f"<{guard.id}>", p, o) for p, o in [(RDF.type, AKU.Guard), *described]), *shape]


def needed_facts(triples: Sequence[Triple]) -> tuple[str, ...]:
    """The facts without which a call cannot meet a learned Guard's condition."""
    held = {o for _, p, o in triples if p == SH.property}
    paths = {s: o[1:-1] for s, p, o in triples if p == SH.path and s in held and FACTS in o}
    return tuple(
        f"{paths[s].removeprefix(FACTS)} {value_of(o)}"
        for s, p, o in triples
        if p == SH.hasValue and s in paths
    )


def reads_the_run(triples: Sequence[Triple]) -> bool:
    """Whether a shape's verdict may rest on more than the call itself."""
    terms = {o for _, p, o in triples if FACTS in o and p != SH.message}
    return not terms <= {f"<{FACTS}{kind}>" for kind in _OF_THE_CALL_ALONE}


def _fact(fact: str) -> tuple[Term, Term]:
    kind, _, subject = fact.partition(" ")
    return f"<{FACTS}{kind}>", text(subject)
