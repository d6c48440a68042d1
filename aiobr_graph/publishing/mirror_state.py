"""What a mirror notes on the server, so that any machine can resume it and a lost server shows."""

from collections.abc import Iterable

from aiobr_graph.model.errors import LedgerError
from aiobr_graph.publishing.mirror_endpoint import Endpoint
from aiobr_graph.publishing.mirror_updates import Updates, filled
from aiobr_graph.rdf.terms import iri, text
from aiobr_graph.text.names import graph_name

EMPTYING = (-1, "emptying")
_CLAIMS = "<urn:aiobr:mirror:claims>"


class Notes:
    """The journal position that the server has reached, and the graphs that are ours to change."""

    def __init__(self, endpoint: Endpoint, base: str) -> None:
        self._endpoint = endpoint
        self._base = base
        self._graph = graph_name(base, "mirror")
        self._term = f"<{self._graph}>"
        self._claimed: set[str] = set()

    def position(self) -> tuple[int, str] | None:
        """The earliest, where a kill has left two: sending an entry twice does no harm."""
        found = []
        for note in self._endpoint.column(filled("positions.rq", notes=self._term)):
            seq, _, hash = note.partition(" ")
            found.append((int(seq), hash) if seq.isdecimal() else EMPTYING)
        return min(found, default=None)

    def mark(self, seq: int, hash: str) -> None:
        # Two requests, since a server may keep one part of a request that fails.
        for template in ("mark.ru", "unmark.ru"):
            self._endpoint.update(filled(template, notes=self._term, position=f'"{seq} {hash}"'))
        if self.position() != (seq, hash):
            raise LedgerError(
                f"{self._endpoint.name} took an update, but a query does not show it; check "
                "--query-url, and that no other process is mirroring this ledger there"
            )

    def is_ours(self, graph: str) -> bool:
        """An imported run keeps its IRI, under which the server may hold someone else's graph."""
        if graph.startswith(self._base) or graph in self._claimed:
            return True
        query = filled("taken.rq", notes=self._term, graph=f"<{graph}>", name=text(graph))
        return not self._endpoint.column(query)

    def claim(self, graphs: Iterable[str]) -> None:
        """Note the graphs from outside the ledger's base, before anything is written to them."""
        new = [g for g in graphs if not g.startswith(self._base) and g not in self._claimed]
        for graph in new:
            if not self.is_ours(graph):
                raise LedgerError(
                    f"{self._endpoint.name} already has a graph <{graph}>, which is also the IRI "
                    "of a run in this ledger; drop that graph there, or erase the run"
                )
        updates = Updates(self._endpoint.update)
        updates.insert(self._claims(new))
        updates.flush()
        self._claimed.update(new)

    def _claims(self, graphs: list[str]) -> dict[str, list[str]]:
        return {self._graph: [f"{self._term} {_CLAIMS} {text(graph)} ." for graph in graphs]}

    def drop(self, graphs: list[str]) -> None:
        """Drop graphs, and then give up the claims to them."""
        updates = Updates(self._endpoint.update)
        for graph in graphs:
            updates.drop(graph)
        updates.flush()
        updates.delete(self._claims([g for g in graphs if not g.startswith(self._base)]))
        updates.flush()
        self._claimed.difference_update(graphs)

    def drop_everything(self) -> None:
        """Drop every graph that any history of this ledger has put on the server."""
        for template in ("claimed.rq", "own.rq"):
            query, before = filled(template, notes=self._term, prefix=text(self._base)), None
            while graphs := self._endpoint.column(query):
                if graphs == before:
                    raise LedgerError(f"{self._endpoint.name} does not drop <{graphs[0]}>")
                self.drop([iri(graph)[1:-1] for graph in graphs])
                before = graphs
