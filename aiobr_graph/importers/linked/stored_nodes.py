"""What a ledger already holds of the nodes that a document mentions."""

from collections.abc import Iterable

from aiobr_graph.importers.linked.placement import STATE_LINKS, Home, Nodes, has_class, linked
from aiobr_graph.rdf.terms import AKU, Description, Term, Triple, by_subject
from aiobr_graph.store import graphs
from aiobr_graph.store.catalogue import holder
from aiobr_graph.store.journal.entries import replay
from aiobr_graph.store.journal.transactions import Reader

_LINKS = (AKU.step, *STATE_LINKS, AKU.supersedes)


class StoredNodes:
    """`homes` also has the nodes that a stored run links to but nothing describes yet.

    `ever` has every triple that these subjects have held, so that a document which the ledger
    has since moved on from is not taken for a conflict.
    """

    def __init__(self, reader: Reader, document: Nodes) -> None:
        self._reader = reader
        self._asked: set[Term] = set()
        self._loaded: set[Home] = set()
        self.nodes: dict[Term, Description] = {}
        self.homes: dict[Term, Home] = {}
        self.ever: set[Triple] = set()
        self._look_up([*document, *(o for node in document.values() for o in linked(node, _LINKS))])
        self._look_up(self._steps_between(document))
        for _ in ("steps", "their States"):
            self._look_up([o for node in self.nodes.values() for o in linked(node, _LINKS)])

    def _look_up(self, terms: Iterable[Term]) -> None:
        for term in terms:
            if term in self._asked or term in self.nodes:
                continue
            self._asked.add(term)
            found = holder(self._reader, term[1:-1])
            if found and Home(*found) not in self._loaded:
                self._load(Home(*found))

    def _load(self, home: Home) -> None:
        self._loaded.add(home)
        entries = [e for e in self._reader.history(home.subject) if e.graph == home.graph]
        self.ever.update(triple for entry in entries for triple in entry.triples()[1])
        nodes = by_subject(replay(entries))
        self.nodes.update(nodes)
        self.homes.update(dict.fromkeys(nodes, home))
        if home.is_run:
            for node in nodes.values():
                for term in linked(node, (AKU.step, *STATE_LINKS)):
                    self.homes.setdefault(term, home)

    def _steps_between(self, document: Nodes) -> list[Term]:
        """Stored Transitions outside any run, whose versions a new State lets us check at last."""
        states = {term for term, node in document.items() if has_class(node, AKU.State)}
        if not states.difference(self.nodes):
            return []
        loose = self._reader.triples(self._reader.graph(graphs.NODES))
        return [s for s, p, o in loose if p in STATE_LINKS and o in states]


def erased_nodes(reader: Reader, nodes: Iterable[Term]) -> set[Term]:
    """The nodes that have a tombstone, or whose IRIs lie beneath one that has."""
    if not reader.head().erased:
        return set()
    ancestry = {term: _with_ancestors(term[1:-1]) for term in nodes}
    erased = reader.erased(sorted(set().union(*ancestry.values())))
    return {term for term, names in ancestry.items() if not erased.isdisjoint(names)}


def _with_ancestors(iri: str) -> list[str]:
    return [iri, *(iri[:n] for n, char in enumerate(iri) if char == "/")]
