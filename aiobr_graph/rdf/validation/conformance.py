"""Checking a document against the vocabulary: our shapes, and what they cannot say.

SHACL Core passes untyped nodes, JSON of a wrong form, and steps that do not form one chain.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from aiobr_graph.collector import without_collection
from aiobr_graph.model.validation import Finding
from aiobr_graph.rdf.documents import Document
from aiobr_graph.rdf.parsing.normalization import GENID
from aiobr_graph.rdf.terms import (
    AKU,
    RDF,
    SH,
    XSD,
    Description,
    Term,
    Triple,
    by_subject,
    first,
    integer,
    json_text,
    text,
    value_of,
)
from aiobr_graph.rdf.validation import shacl, term_checks
from aiobr_graph.rdf.validation.violations import Violation, distinct, shown
from aiobr_graph.rdf.vocabulary import AKU_START, vocabulary
from aiobr_graph.text.names import BASE_SCHEME

_Nodes = Mapping[Term, Description]
_Name = Callable[[Term], str]
_TO_STATES = (AKU.source, AKU.target, AKU.firstState)
_JSON_OBJECTS = (AKU.delta, AKU.values, AKU.settings)
_WITH_FURTHER_RULES = frozenset((*_TO_STATES, *_JSON_OBJECTS, AKU.step))

_ONE_CHAIN = "steps that form one chain"


def check_document(
    document: Document, *, context: Iterable[Triple] = (), may_be_unchecked: bool = False
) -> list[Finding]:
    """Every finding on a document, its reading's among them, in the order of its lines."""
    found = document_violations(document, context=context, may_be_unchecked=may_be_unchecked)
    return [finding for finding, _ in document.results(distinct(found))]


@without_collection()
def document_violations(
    document: Document, *, context: Iterable[Triple] = (), may_be_unchecked: bool = False
) -> list[Violation]:
    """`context` is what a ledger already holds of the nodes that the document mentions.

    That no shape of ours applies to the document is an error, unless it `may_be_unchecked`.
    """
    nodes, name = document.nodes, document.name_of
    if known := list(context):
        nodes = by_subject(dict.fromkeys([*document.triples, *known]))
    checked = checked_nodes(nodes)
    found = list(term_checks.term_violations(document.triples))
    if checked:
        for batch in shacl.batches(nodes):
            found += map(_lenient, shacl.violations(batch))
    if known or document.uses_our_terms:
        found += _node_violations(nodes, checked, name)
    if known:
        found = _about_document(found, document)
    # A value that reading lost is not also missing.
    lost = {(each.focus, each.path) for each in document.losses if each.is_error}
    found = [
        *document.losses,
        *(each for each in found if each.value or (each.focus, each.path) not in lost),
    ]
    told = any(each.is_error and (each.path == RDF.type or not document.quads) for each in found)
    if checked.isdisjoint(document.nodes) and not (told or may_be_unchecked):
        found.append(term_checks.nothing_checked(document.triples, None, name))
    return found


def _lenient(violation: Violation) -> Violation:
    """Other writers of the protocol lack our terms, so only a ledger's own nodes need them."""
    focus = violation.focus or ""
    if (
        violation.component == SH.MinCountConstraintComponent
        and violation.path not in vocabulary().from_protocol
        and (focus.startswith(f"<{GENID}") or not focus.startswith(f"<{BASE_SCHEME}"))
    ):
        return replace(violation, severity=SH.Warning)
    return violation


def _about_document(found: list[Violation], document: Document) -> list[Violation]:
    """Leave out what only shows that the context is a part of a ledger and not all of it."""
    return [
        each
        for each in found
        if each.focus in document.nodes
        or (each.severity == SH.Violation and each.component != SH.MinCountConstraintComponent)
    ]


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


def _node_violations(nodes: _Nodes, checked: set[Term], name: _Name) -> Iterator[Violation]:
    # Whether the types fit depends only on a node's outline, and most nodes share a few.
    sound = set()
    for subject, node in nodes.items():
        outline = (subject in checked, *node, None, *node.get(RDF.type, ()))
        if outline not in sound:
            faults = list(_type_violations(subject, node, subject in checked, name))
            yield from faults
            yield from _misplaced_violations(subject, node, name)
            if not (faults or _misplaced_properties(node)):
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
        yield from _chain_violations(subject, nodes, name)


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


def _is_version(term: Term) -> bool:
    number = value_of(term) if term.endswith(f"^^{XSD.integer}") else None
    return isinstance(number, int) and 0 <= number < 2**53


_Form = tuple[Callable[[Term], bool], str]
_VERSION: _Form = (_is_version, "a whole number from 0 to 2^53 - 1")
_IRI: _Form = (lambda term: term[0] == "<", "an IRI")
_JSON: _Form = (lambda term: term.endswith(f"^^{RDF.JSON}"), "a JSON object")

# The properties that a ledger reads on any node: their form, and the classes whose shapes check it.
_READ_ANYWHERE: dict[Term, tuple[_Form, set[Term]]] = {
    AKU.worldVersion: (_VERSION, {AKU.State, AKU.Observation, AKU.Ledger, AKU.Derivation}),
    AKU.retractedAt: (_VERSION, {AKU.Trajectory, AKU.Observation}),
    AKU.labelledAt: (_VERSION, {AKU.Trajectory}),
    AKU.supersededAt: (_VERSION, {AKU.Observation}),
    AKU.artifact: (_IRI, {AKU.Transition}),
    AKU.delta: (_JSON, {AKU.Transition}),
}


def _misplaced_properties(node: Description) -> list[Term]:
    """A node's properties that a ledger reads on any node, but no shape checks on this one."""
    types = node.get(RDF.type, ())
    return [p for p in node if p in _READ_ANYWHERE and _READ_ANYWHERE[p][1].isdisjoint(types)]


def _misplaced_violations(
    subject: Term, node: Description, name: Callable[[Term], str]
) -> Iterator[Violation]:
    for predicate in _misplaced_properties(node):
        fits, expected = _READ_ANYWHERE[predicate][0]
        for term in node[predicate]:
            if not fits(term):
                message = f"{name(predicate)} is {shown(term, name)}; it must be {expected}"
                yield Violation(
                    message=message, focus=subject, path=predicate, value=term, expected=expected
                )


def _chain_violations(run: Term, nodes: _Nodes, name: _Name) -> Iterator[Violation]:
    """Where a run's steps are not one chain. If some are not described, gaps are allowed."""
    listed = [step for step in nodes[run].get(AKU.step, ()) if step[0] != '"']
    absent = [step for step in listed if step not in nodes]
    if absent:
        others = f" and {len(absent) - 1} more are" if absent[1:] else " is"
        yield Violation(
            message=f"the step {name(absent[0])}{others} not described, so the chain is incomplete",
            focus=run,
            path=AKU.step,
            value=absent[0],
            severity=SH.Warning,
            expected="a description of each step, here or in another file",
        )
    steps = [step for step in listed if _is_linked(nodes.get(step, {}))]
    forks = [*_forks(steps, AKU.source, nodes, name), *_forks(steps, AKU.target, nodes, name)]
    yield from forks
    if forks or not steps:
        return
    pieces = _pieces(steps, nodes)
    whole = len(steps) == len(listed)
    if circling := sorted(set(steps).difference(*pieces)):
        message = f"its steps run in a cycle through {name(circling[0])}"
        yield _broken(run, AKU.step, circling[0], message)
    elif whole and pieces[1:]:
        end, start = pieces[0][-1], pieces[1][0]
        message = (
            f"its steps do not connect: none follows {name(end)}, and none leads to"
            f" {name(start)}; each step's aku:source must be the aku:target of the one before"
        )
        yield _broken(run, AKU.step, start, message)
    else:
        for piece in pieces:
            yield from _positions(piece, nodes, 1 if whole else None)
        start = nodes[pieces[0][0]][AKU.source][0]
        if whole and (given := nodes[run].get(AKU.firstState, [start])[0]) != start:
            message = f"aku:firstState is {name(given)}; the first step starts at {name(start)}"
            yield _broken(run, AKU.firstState, given, message, name(start))


def _is_linked(step: Description) -> bool:
    return len(step.get(AKU.source, ())) == len(step.get(AKU.target, ())) == 1


def _forks(steps: list[Term], end: Term, nodes: _Nodes, name: _Name) -> Iterator[Violation]:
    taken: dict[Term, Term] = {}
    for step in sorted(steps):
        state = nodes[step][end][0]
        if (other := taken.setdefault(state, step)) != step:
            message = (
                f"{name(end)} is {name(state)}, as for {name(other)} of the same Trajectory;"
                " its steps must form one chain, with no fork"
            )
            yield _broken(step, end, state, message)


def _pieces(steps: list[Term], nodes: _Nodes) -> list[list[Term]]:
    """The runs of connected steps, the earliest first. Steps on a cycle are in none."""
    leaving = {nodes[step][AKU.source][0]: step for step in steps}
    starts = leaving.keys() - {nodes[step][AKU.target][0] for step in steps}
    pieces = []
    for state in sorted(starts, key=lambda state: (_version(nodes.get(state, {})), state)):
        piece = []
        while state in leaving:
            piece.append(leaving[state])
            state = nodes[piece[-1]][AKU.target][0]
        pieces.append(piece)
    return pieces


def _version(state: Description) -> int:
    version = first(state, AKU.worldVersion)
    return version if isinstance(version, int) else 0


def _positions(piece: list[Term], nodes: _Nodes, start: int | None) -> Iterator[Violation]:
    for offset, step in enumerate(piece):
        given = first(nodes[step], AKU.position)
        if isinstance(given, int):
            start = given - offset if start is None else start
            if given != start + offset:
                message = f"aku:position is {given}; its place in the chain is {start + offset}"
                yield _broken(step, AKU.position, integer(given), message, str(start + offset))


def _broken(
    focus: Term, path: Term, value: Term, message: str, expected: str = _ONE_CHAIN
) -> Violation:
    return Violation(message=message, focus=focus, path=path, value=value, expected=expected)
