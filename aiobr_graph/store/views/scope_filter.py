"""Keeping other scopes' memories out of an Oxigraph view."""

from collections.abc import Collection

from pyoxigraph import NamedNode, Store

from aiobr_graph.rdf.terms import AKU
from aiobr_graph.store import graphs
from aiobr_graph.store.catalogue import scope_given
from aiobr_graph.store.journal.entries import Entry
from aiobr_graph.store.journal.transactions import Journal
from aiobr_graph.store.views.loading import apply_entries


class ScopeFilter:
    """Admits the unscoped memories and those of `scopes`. `hidden` has the others met so far."""

    def __init__(self, journal: Journal, scopes: Collection[str]) -> None:
        self._journal = journal
        self._scopes = {None, *scopes}
        self._graph = journal.graph(graphs.OBSERVATIONS)
        self.hidden: set[str] = set()

    def admits(self, entry: Entry) -> bool:
        if entry.graph != self._graph:
            return True
        if scope_given(entry) not in self._scopes:
            self.hidden.add(entry.subject)
        return entry.subject not in self.hidden

    def reload(self, store: Store, seq: int) -> None:
        """A checkpoint, which has read this far, holds every scope."""
        if any(store.quads_for_pattern(None, NamedNode(AKU.scope[1:-1]), None)):
            store.remove_graph(NamedNode(self._graph))
            entries = self._journal.entries(until=seq, graph=self._graph)
            apply_entries(store, filter(self.admits, entries))

    def clear_derived(self, store: Store) -> None:
        """The observe rule names every memory, and a user's rule may have copied any."""
        if not self.hidden:
            return
        rules, observe = map(self._journal.graph, (graphs.USER_RULES, graphs.OBSERVE))
        for graph in [name for name in store.named_graphs() if name.value.startswith(rules)]:
            store.remove_graph(graph)
        store.update(f"""
            DELETE {{ GRAPH <{observe}> {{ ?memory ?p ?o }} }}
            WHERE {{
              GRAPH <{observe}> {{ ?memory {AKU.currentAt} ?at ; ?p ?o }}
              FILTER NOT EXISTS {{ GRAPH ?graph {{ ?memory a {AKU.Observation} }} }}
            }}""")
