"""Applying journal entries to an Oxigraph store."""

from collections.abc import Iterable

from pyoxigraph import NamedNode, RdfFormat, Store, parse

from aiobr_graph.rdf.terms import Triple
from aiobr_graph.store.journal.entries import Entry, encode_payload

_BATCH_BYTES = 48 * 2**20
# The bulk loader writes table files of its own, which is only worth it for many quads.
_BULK_QUADS = 5_000


def apply_entries(store: Store, entries: Iterable[Entry]) -> int:
    """Make the store hold what it held plus these entries. Gives the bytes that were read."""
    batch = _Batch(store)
    total = applied = 0
    for entry in entries:
        batch.take(entry)
        total += len(entry.payload or b"")
        if total - applied > _BATCH_BYTES:
            batch.flush()
            applied = total
    batch.flush()
    return total


def apply_triples(store: Store, graph: str, removed: list[Triple], added: list[Triple]) -> None:
    """Change a graph as an entry would, though the journal holds no such entry."""
    payload = encode_payload(removed, added)
    apply_entries(store, [Entry(0, "derive", graph, graph, 0, "", "", "", None, payload)])


class _Batch:
    """Nets out changes, so that what comes and goes within a batch never reaches the store."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._added: dict[str, dict[str, None]] = {}
        self._removed: dict[str, list[str]] = {}

    def take(self, entry: Entry) -> None:
        if entry.op == "replace":
            self._added.pop(entry.graph, None)
            self._removed.pop(entry.graph, None)
            self._store.remove_graph(NamedNode(entry.graph))
        removed, added = entry.lines()
        pending = self._added.setdefault(entry.graph, {})
        for line in removed:
            if line in pending:
                del pending[line]
            else:
                self._removed.setdefault(entry.graph, []).append(line)
        pending.update(dict.fromkeys(added))

    def flush(self) -> None:
        for quad in parse(_nquads(self._removed.items()), RdfFormat.N_QUADS, lenient=True):
            self._store.remove(quad)
        count = sum(map(len, self._added.values()))
        if count:
            load = self._store.bulk_load if count >= _BULK_QUADS else self._store.load
            quads = _nquads(self._added.items())
            self._added = {}
            load(quads, RdfFormat.N_QUADS, lenient=True)
        for graph in map(NamedNode, self._removed):
            if next(self._store.quads_for_pattern(None, None, None, graph), None) is None:
                self._store.remove_graph(graph)
        self._added, self._removed = {}, {}


def _nquads(graphs: Iterable[tuple[str, Iterable[str]]]) -> bytes:
    return b"".join(
        [
            "\n".join([*lines, ""]).replace(" .\n", f" <{graph}> .\n").encode()
            for graph, lines in graphs
        ]
    )
