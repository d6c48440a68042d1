"""A person's latest ruling on a Skill, a Guard or a fix."""

from collections.abc import Mapping

from aiobr_graph.rdf.terms import AKU, Term, Triple, integer, iri, ntriples, text, value_of
from aiobr_graph.store import graphs
from aiobr_graph.store.journal.transactions import Reader, Transaction

APPROVED = "approved"
REJECTED = "rejected"


def approved_nodes(reader: Reader) -> set[Term]:
    rulings = reader.triples(reader.graph(graphs.APPROVALS))
    return {s for s, p, o in rulings if p == AKU.approval and value_of(o) == APPROVED}


def ruling_triples(
    name: str, approval: str, version: int, kept: Mapping[Term, Term]
) -> list[Triple]:
    """An approval also has what is `kept`: the thing as the person saw it."""
    from aiobr_graph.rdf.validation import shacl

    pairs = {AKU.approval: text(approval), AKU.ruledAt: integer(version)}
    triples = [
        (iri(name), *pair) for pair in {**pairs, **(kept if approval == APPROVED else {})}.items()
    ]
    shacl.require_valid(ntriples(triples))
    return triples


def rule(
    transaction: Transaction, name: str, approval: str, kept: Mapping[Term, Term]
) -> list[Triple]:
    """Record a ruling in place of the last, and give its triples."""
    graph, version = transaction.graph(graphs.APPROVALS), transaction.clock + 1
    old, new = transaction.triples(graph, name), ruling_triples(name, approval, version, kept)
    transaction.append(
        "approve" if approval == APPROVED else "reject",
        name,
        graph,
        removed=[triple for triple in old if triple not in new],
        added=[triple for triple in new if triple not in old],
        clock=version,
    )
    return new
