"""The faults that SHACL passes in silence: untyped nodes, and JSON of a wrong form."""

from collections.abc import Callable, Iterator, Mapping

from aiobr_graph.rdf.terms import AKU, RDF, SH, Description, Term, json_text, text, value_of
from aiobr_graph.rdf.validation.chains import chain_violations
from aiobr_graph.rdf.validation.misplaced_properties import (
    misplaced_properties,
    misplaced_violations,
)
from aiobr_graph.rdf.validation.violations import Violation, shown
from aiobr_graph.rdf.vocabulary import AKU_START, vocabulary

_Nodes = Mapping[Term, Description]
_Name = Callable[[Term], str]
_TO_STATES = (AKU.source, AKU.target, AKU.firstState)
_JSON_OBJECTS = (AKU.delta, AKU.values, AKU.settings)
_WITH_FURTHER_RULES = frozenset((*_TO_STATES, *_JSON_OBJECTS, AKU.step))


def checked_nodes(nodes: _Nodes) -> set[Term]:
    """The nodes that one of our shapes targets."""
    known = vocabulary()
    checked = set()
    for subject, node in nodes.items():
        typed = not known.classes.keys().isdisjoint(node.get(RDF.type, ()))
        if typed or not known.targets_subjects_of.isdisjoint(node):
            checked.add(subject)
        for predicate in known.targets_objects_of.intersection(node):
            checked.update(node[predicate])
    return checked


def node_violations(nodes: _Nodes, checked: set[Term], name: _Name) -> Iterator[Violation]:
    # Whether the types fit depends only on a node's outline, and most nodes share a few.
    sound = set()
    for subject, node in nodes.items():
        outline = (subject in checked, *node, None, *node.get(RDF.type, ()))
        if outline not in sound:
            faults = list(_type_violations(subject, node, subject in checked, name))
            yield from faults
            yield from misplaced_violations(subject, node, name)
            if not (faults or misplaced_properties(node)):
                sound.add(outline)
        if not _WITH_FURTHER_RULES.isdisjoint(node):
            yield from _value_violations(subject, nodes, name)


def _value_violations(subject: Term, nodes: _Nodes, name: _Name) -> Iterator[Violation]:
    node = nodes[subject]
    for predicate in _TO_STATES:
        for state in node.get(predicate, ()):
            if state not in nodes and state[0] != '"':
                yield Violation(
                    message=f"{name(predicate)} is {name(state)}, a State that is not described,"
                    " so its version cannot be checked",
                    focus=subject,
                    path=predicate,
                    value=state,
                    severity=SH.Warning,
                    expected="a description of the State, here or in another file",
                )
    for predicate in _JSON_OBJECTS:
        for term in node.get(predicate, ()):
            if term.endswith(f"^^{RDF.JSON}"):
                yield from _json_violations(subject, predicate, term, name)
    if AKU.step in node and AKU.Trajectory in node.get(RDF.type, ()):
        yield from chain_violations(subject, nodes, name)


def _type_violations(
    subject: Term, node: Description, checked: bool, name: _Name
) -> Iterator[Violation]:
    known = vocabulary()
    types = node.get(RDF.type, [])
    classes = [kind for kind in types if kind in known.classes]
    if classes[1:]:
        message = f"is both {name(classes[0])} and {name(classes[1])}; it can be only one of them"
        yield Violation(
            message=message, focus=subject, path=RDF.type, value=classes[1], expected="one class"
        )
    elif classes:
        for predicate in node:
            if (domain := known.domains.get(predicate, classes[0])) != classes[0]:
                yield Violation(
                    message=f"{name(predicate)} belongs on an {name(domain)},"
                    " so here it is kept unchecked",
                    focus=subject,
                    path=predicate,
                    value=node[predicate][0],
                    severity=SH.Warning,
                    expected=f"a property of {name(classes[0])}",
                )
    elif not any(kind.startswith(AKU_START) for kind in types):
        covered = known.untyped_properties if checked else frozenset()
        if unchecked := [p for p in node if p in known.properties and p not in covered]:
            domains = [known.domains[p] for p in unchecked if p in known.domains]
            meant = name(domains[0]) if domains else None
            advice = f"add the type {meant}" if meant else "give it one, such as aku:State"
            yield Violation(
                message=f"has {name(unchecked[0])} but no class of the vocabulary,"
                f" so no shape checks it; {advice}",
                focus=subject,
                path=RDF.type,
                expected=meant or "a class of the vocabulary",
            )


def _json_violations(
    subject: Term, predicate: Term, term: Term, name: _Name
) -> Iterator[Violation]:
    value = value_of(term)
    if not isinstance(value, dict):
        expected = "a JSON object" + (", {key: [before, after]}" if predicate == AKU.delta else "")
        message = f"{name(predicate)} is {shown(term, name)}; it must be {expected}"
        yield Violation(
            message=message, focus=subject, path=predicate, value=term, expected=expected
        )
    elif predicate == AKU.delta:
        for key, pair in value.items():
            if not (isinstance(pair, list) and len(pair) == 2):
                expected = "a pair [before, after], with null for absent"
                found = f"{text(json_text(pair))}^^{RDF.JSON}"
                message = f"aku:delta has {shown(found)} for {text(key)}; it must be {expected}"
                yield Violation(
                    message=message, focus=subject, path=predicate, value=term, expected=expected
                )
