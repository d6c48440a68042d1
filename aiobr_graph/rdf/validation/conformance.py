"""Checking a document against the vocabulary: our shapes, and what they cannot say."""

from collections.abc import Iterable
from dataclasses import replace

from aiobr_graph.model.findings import Finding
from aiobr_graph.rdf.documents import Document, without_collection
from aiobr_graph.rdf.parsing.skolemization import GENID
from aiobr_graph.rdf.terms import RDF, SH, Triple, by_subject
from aiobr_graph.rdf.validation import node_checks, shacl, term_checks
from aiobr_graph.rdf.validation.violations import Violation
from aiobr_graph.rdf.vocabulary import vocabulary
from aiobr_graph.text.names import BASE_SCHEME


def check_document(
    document: Document, *, context: Iterable[Triple] = (), may_be_unchecked: bool = False
) -> list[Finding]:
    """Every finding on a document, its reading's among them, in the order of its lines."""
    found = document_violations(document, context=context, may_be_unchecked=may_be_unchecked)
    return [finding for finding, _ in document.results(distinct(found))]


def distinct(violations: Iterable[Violation]) -> list[Violation]:
    """One of our shapes has one message for all its constraints, which is told once."""
    return list({(v.focus, v.path, v.value, v.message, v.line): v for v in violations}.values())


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
    checked = node_checks.checked_nodes(nodes)
    found = list(term_checks.term_violations(document.triples))
    for batch in shacl.batches(nodes) if checked else ():
        found += map(_lenient, shacl.violations(batch))
    found += node_checks.node_violations(nodes, checked, name)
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
