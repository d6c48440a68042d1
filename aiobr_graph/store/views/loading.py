"""Applying journal entries to an Oxigraph store."""

from collections.abc import Iterable, Iterator, Mapping

from pyoxigraph import NamedNode, RdfFormat, Store, parse

from aiobr_graph.rdf.terms import Triple
from aiobr_graph.store.journal.entries import Entry, encode_payload

# Loading a batch takes six times its size in memory. On disk, each makes files to be merged.
_BATCH_BYTES, _BATCH_BYTES_IN_MEMORY = 32 * 2**20, 2 * 2**20
# The bulk loader writes table files of its own, which is only worth it for many quads.
_BULK_BYTES = 2**20


def apply_entries(store: Store, entries: Iterable[Entry], *, in_memory: bool = False) -> int:
    """Make the store hold what it held plus these entries. Gives the bytes that were read."""
    batch = _Batch(store)
    total = applied = 0
    for entry in entries:
        batch.take(entry)
        total += len(entry.payload or b"")
        if total - applied > (_BATCH_BYTES_IN_MEMORY if in_memory else _BATCH_BYTES):
            batch.flush()
            applied = total
    batch.flush()
    return total


def apply_triples(store: Store, graph: str, removed: list[Triple], added: list[Triple]) -> None:
    """Change a graph as an entry would, though the journal holds no such entry."""
    payload = encode_payload(removed, added)
    apply_entries(store, [Entry(0, "derive", graph, graph, 0, "", "", "", None, payload)])


class _Batch:
    """Nets out changes, so that what comes and goes within a batch never reaches the store.

    Entries that only add are kept whole, until a later one removes something from their graph.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._whole: dict[str, list[Entry]] = {}
        self._added: dict[str, dict[str, None]] = {}
        self._removed: dict[str, list[str]] = {}

    def take(self, entry: Entry) -> None:
        if entry.op == "replace":
            for held in (self._whole, self._added, self._removed):
                held.pop(entry.graph, None)
            self._store.remove_graph(NamedNode(entry.graph))
        self._whole.setdefault(entry.graph, []).append(entry)
        for each in self._whole.pop(entry.graph) if entry.removes else ():
            removed, added = each.lines()
            pending = self._added.setdefault(entry.graph, {})
            for line in removed:
                if line in pending:
                    del pending[line]
                else:
                    self._removed.setdefault(entry.graph, []).append(line)
            pending.update(dict.fromkeys(added))

    def flush(self) -> None:
        for quad in parse(b"".join(_of_lines(self._removed)), RdfFormat.N_QUADS, lenient=True):
            self._store.remove(quad)
        whole = (_nquads(e.text(), e.graph) for entries in self._whole.values() for e in entries)
        quads = b"".join([*_of_lines(self._added), *whole])
        self._whole, self._added = {}, {}
        if quads:
            load = self._store.bulk_load if len(quads) >= _BULK_BYTES else self._store.load
            load(quads, RdfFormat.N_QUADS, lenient=True)
        for graph in map(NamedNode, self._removed):
            if next(self._store.quads_for_pattern(None, None, None, graph), None) is None:
                self._store.remove_graph(graph)
        self._removed = {}


def _of_lines(graphs: Mapping[str, Iterable[str]]) -> Iterator[bytes]:
    return (_nquads("\n".join([*lines, ""]).encode(), graph) for graph, lines in graphs.items())


def _nquads(ntriples: bytes, graph: str) -> bytes:
    return ntriples.replace(b" .\n", f" <{graph}> .\n".encode())
