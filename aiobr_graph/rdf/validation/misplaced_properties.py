"""Properties that a ledger reads on any node, checked where no shape for the class does so."""

from collections.abc import Callable, Iterator

from aiobr_graph.rdf.terms import AKU, RDF, XSD, Description, Term, value_of
from aiobr_graph.rdf.validation.violations import Violation, shown


def _is_version(term: Term) -> bool:
    number = value_of(term) if term.endswith(f"^^{XSD.integer}") else None
    return isinstance(number, int) and 0 <= number < 2**53


_Form = tuple[Callable[[Term], bool], str]
_VERSION: _Form = (_is_version, "a whole number from 0 to 2^53 - 1")
_IRI: _Form = (lambda term: term[0] == "<", "an IRI")
_JSON: _Form = (lambda term: term.endswith(f"^^{RDF.JSON}"), "a JSON object")

# Each with the form of its values, and the classes whose shapes see to that.
_READ_ANYWHERE: dict[Term, tuple[_Form, set[Term]]] = {
    AKU.worldVersion: (_VERSION, {AKU.State, AKU.Observation, AKU.Ledger, AKU.Derivation}),
    AKU.retractedAt: (_VERSION, {AKU.Trajectory, AKU.Observation}),
    AKU.labelledAt: (_VERSION, {AKU.Trajectory}),
    AKU.supersededAt: (_VERSION, {AKU.Observation}),
    AKU.artifact: (_IRI, {AKU.Transition}),
    AKU.delta: (_JSON, {AKU.Transition}),
}


def misplaced_properties(node: Description) -> list[Term]:
    """Those of a node's properties that only this module checks."""
    types = node.get(RDF.type, ())
    return [p for p in node if p in _READ_ANYWHERE and _READ_ANYWHERE[p][1].isdisjoint(types)]


def misplaced_violations(
    subject: Term, node: Description, name: Callable[[Term], str]
) -> Iterator[Violation]:
    for predicate in misplaced_properties(node):
        fits, expected = _READ_ANYWHERE[predicate][0]
        for term in node[predicate]:
            if not fits(term):
                message = f"{name(predicate)} is {shown(term, name)}; it must be {expected}"
                yield Violation(
                    message=message, focus=subject, path=predicate, value=term, expected=expected
                )
