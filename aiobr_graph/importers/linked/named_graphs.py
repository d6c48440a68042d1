"""RDF of other vocabularies, each file in a named graph that a later version of it replaces."""

from collections.abc import Iterable
from pathlib import PurePath
from urllib.parse import quote

from aiobr_graph.importers.linked.stored_nodes import erased_nodes
from aiobr_graph.model.changes import ImportReport
from aiobr_graph.model.errors import ConflictError, InvalidDataError
from aiobr_graph.model.findings import Finding
from aiobr_graph.rdf.documents import Document
from aiobr_graph.rdf.parsing.skolemization import GENID
from aiobr_graph.rdf.terms import Term, Triple
from aiobr_graph.rdf.validation.conformance import check_document
from aiobr_graph.store import graphs
from aiobr_graph.store.journal.transactions import Journal, Transaction
from aiobr_graph.text.names import short

_TRIPLES_AN_ENTRY = 5_000


def import_graph(journal: Journal, document: Document, name: str | None) -> ImportReport:
    """Make the graph of this name, or else of the file's name, hold the document's triples."""
    findings = check_document(document, may_be_unchecked=True)
    if any(finding.severity == "error" for finding in findings):
        raise InvalidDataError(findings)
    stem = PurePath(document.name.strip("<>").removesuffix(".gz")).stem
    graph = journal.graph(graphs.IMPORTED + quote(name or stem, safe="", errors="replace"))

    def write(transaction: Transaction) -> ImportReport:
        if transaction.erased([graph]):
            notice = f"{document.name}: {short(graph)} was erased; --graph gives it another name"
            return ImportReport(files=1, erased=1, notices=(notice,))
        gone = erased_nodes(transaction, document.nodes)
        stored = set(transaction.triples(graph))
        wanted = {triple for triple in document.triples if triple[0] not in gone}
        if stored and name is None and _topics(stored).isdisjoint(_topics(document.triples)):
            message = (
                f"{short(graph)} holds other nodes, from another file of this name; give this one"
                f" its own graph with --graph NAME, or replace that one with --graph {stem}"
            )
            raise ConflictError([Finding(message=message, file=document.name)])
        added, removed = sorted(wanted - stored), sorted(stored - wanted)
        if not (added or removed):
            return ImportReport(files=1, unchanged=1, erased=len(gone))
        _append(transaction, graph, added, removed)
        change = f"{len(added):,} triples added, {len(removed):,} removed"
        return ImportReport(
            files=1,
            nodes=len({s for s, _, _ in added}.difference(s for s, _, _ in stored)),
            amended=int(bool(stored)),
            erased=len(gone),
            notices=(*map(str, findings), f"{document.name}: kept as {short(graph)} ({change})"),
        )

    return journal.write(write)


def _append(
    transaction: Transaction, graph: str, added: list[Triple], removed: list[Triple]
) -> None:
    """Removals come first, since a view takes `7` and `007` for one term."""
    for start in range(0, len(removed), _TRIPLES_AN_ENTRY):
        transaction.append(
            "amend", graph, graph, removed=removed[start : start + _TRIPLES_AN_ENTRY]
        )
    for start in range(0, len(added), _TRIPLES_AN_ENTRY):
        transaction.append("import", graph, graph, added=added[start : start + _TRIPLES_AN_ENTRY])


def _topics(triples: Iterable[Triple]) -> set[Term]:
    """What two versions of a file would share: a named node, or a blank node's property."""
    return {p if s.startswith(f"<{GENID}") else s for s, p, _ in triples}
