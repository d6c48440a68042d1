"""Keeping other scopes' memories and runs out of an Oxigraph view."""

from collections.abc import Collection

from pyoxigraph import NamedNode, Store

from aiobr_graph.rdf.terms import AKU, Term
from aiobr_graph.store import graphs
from aiobr_graph.store.catalogue import scope_given
from aiobr_graph.store.journal.entries import Entry
from aiobr_graph.store.journal.transactions import Journal
from aiobr_graph.store.scopes import scoped_runs
from aiobr_graph.store.views.loading import apply_entries

# All that these hold is learned from the runs, and may quote any of them.
_LEARNED = (graphs.COMPRESS, graphs.SCORE, graphs.GUARD, graphs.LESSONS)


class ScopeFilter:
    """Admits what has no scope or one of `scopes`. `hidden` has the other memories and runs."""

    def __init__(self, journal: Journal, scopes: Collection[str]) -> None:
        self._journal = journal
        self._scopes = {None, *scopes}
        self._graph = journal.graph(graphs.OBSERVATIONS)
        self._learned = set(map(journal.graph, _LEARNED))
        self._runs: set[str] = set()
        self.hidden: set[str] = set()

    def admits(self, entry: Entry) -> bool:
        if entry.graph != self._graph:
            return entry.graph not in self._runs and not (
                self._runs and entry.graph in self._learned
            )
        if scope_given(entry) not in self._scopes:
            self.hidden.add(entry.subject)
        return entry.subject not in self.hidden

    def reload(self, store: Store, seq: int) -> None:
        """A checkpoint, which has read this far, holds every scope."""
        if any(store.quads_for_pattern(None, NamedNode(AKU.scope[1:-1]), None)):
            store.remove_graph(NamedNode(self._graph))
            entries = self._journal.entries(until=seq, graph=self._graph)
            apply_entries(store, filter(self.admits, entries))

    def hide_runs(self, store: Store) -> None:
        """Before the journal's tail is applied, once its head is known."""
        scopes = scoped_runs(self._journal)
        new = {run for run in scopes if scopes[run] not in self._scopes} - self._runs
        for graph in (*new, *self._learned) if new else ():
            store.remove_graph(NamedNode(graph))
        self._runs |= new
        self.hidden |= new

    def clear_derived(self, store: Store) -> None:
        """The built-in rules name every memory and step, and a user's rule may have copied any."""
        if not self.hidden:
            return
        rules = self._journal.graph(graphs.USER_RULES)
        for graph in [name for name in store.named_graphs() if name.value.startswith(rules)]:
            store.remove_graph(graph)
        self._clear(store, graphs.OBSERVE, AKU.currentAt, AKU.Observation)
        if self._runs:
            self._clear(store, graphs.LINK, AKU.action, AKU.Transition)
            self._clear(store, graphs.LINK, AKU.taskKey, AKU.Trajectory)

    def _clear(self, store: Store, name: str, mark: Term, kind: Term) -> None:
        """Delete what a derived graph says of each node with the `mark` that is not in view."""
        graph = self._journal.graph(name)
        store.update(f"""
            DELETE {{ GRAPH <{graph}> {{ ?node ?p ?o }} }}
            WHERE {{
              GRAPH <{graph}> {{ ?node {mark} ?mark ; ?p ?o }}
              FILTER NOT EXISTS {{ GRAPH ?graph {{ ?node a {kind} }} }}
            }}""")
