"""Keeping a SPARQL server in step with a journal.

The server needs no transactions. Its position is noted only once everything before it has
arrived, and sending entries again from that position always ends in the same triples.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import NoReturn

from aiobr_graph.model.errors import LedgerError
from aiobr_graph.model.ledgers import Mirrored
from aiobr_graph.publishing.mirror_endpoint import Endpoint, UnavailableError, Updates, filled
from aiobr_graph.rdf.terms import integer, iri, text
from aiobr_graph.store import graphs
from aiobr_graph.store.journal.entries import DROPPING, Entry, first_hash
from aiobr_graph.store.journal.transactions import Head, Journal
from aiobr_graph.text.names import graph_name

_EMPTYING = (-1, "emptying")
_CLAIMS = "<urn:aiobr:mirror:claims>"

BATCH_BYTES = 2 * 2**20
POLL_SECONDS = 0.5
_CHECK_SECONDS = 30
_LONGEST_PAUSE_SECONDS = 60


class _ServerState:
    """The journal position that the server has reached, and the graphs that are ours to change.

    Both are kept on the server, so that any machine can resume, and lost data shows.
    """

    def __init__(self, endpoint: Endpoint, base: str) -> None:
        self._endpoint = endpoint
        self._base = base
        self._graph = graph_name(base, "mirror")
        self._term = f"<{self._graph}>"
        self._claimed: set[str] = set()

    def position(self) -> tuple[int, str] | None:
        """The position. Where a kill has left two it is the earlier, as resending does no harm."""
        found = []
        for note in self._endpoint.column(filled("positions.rq", notes=self._term)):
            seq, _, hash = note.partition(" ")
            found.append((int(seq), hash) if seq.isdecimal() else _EMPTYING)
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


class Mirror:
    def __init__(self, journal: Journal, endpoint: Endpoint, notify: Callable[[str], None]) -> None:
        self._journal = journal
        self._endpoint = endpoint
        self._notify = notify

    def start_over(self) -> None:
        """Have the next `catch_up`, in any process, empty the ledger's graphs first."""
        _ServerState(self._endpoint, self._journal.head().base).mark(*_EMPTYING)

    def catch_up(self) -> Mirrored:
        """Bring the server up to the head, and again if an erasure came in the meantime."""
        server = _ServerState(self._endpoint, self._journal.head().base)
        start = seq = self._position(server)
        while True:
            head = self._journal.head()
            if seq < head.seq:
                self._redo_dropped(server, seq, head)
                self._send_tail(server, seq, head)
                seq = head.seq
            if not self._dropping(seq, self._journal.head().seq):
                return Mirrored(entries=seq - start, head=head.hash, world_version=head.clock)

    def follow(self) -> NoReturn:
        """Catch up after each write, and now and then besides, in case the server lost its data."""
        pause = POLL_SECONDS
        while True:
            try:
                result = self.catch_up()
            except UnavailableError as error:
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
                self._notify(f"{error}; trying again in {pause:g} s")
                time.sleep(pause)
                continue
            if result.entries:
                self._notify(f"in step at version {result.world_version}")
            pause, deadline = POLL_SECONDS, time.monotonic() + _CHECK_SECONDS
            time.sleep(POLL_SECONDS)
            while self._journal.head().hash == result.head and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)

    def _position(self, server: _ServerState) -> int:
        position, start = server.position(), (0, first_hash(self._journal.head().base))
        if position == _EMPTYING:
            server.drop_everything()
        if position is None or position == _EMPTYING:
            server.mark(*start)
            return 0
        if position != start and not self._journal.holds(*position):
            raise LedgerError(
                f"{self._endpoint.name} mirrors another history of this ledger, as it would after "
                "a backup was restored; --rebuild replaces it with this one"
            )
        return position[0]

    def _dropping(self, after: int, until: int) -> list[tuple[str, str, str]]:
        statement = """SELECT DISTINCT op, subject, graph FROM entries
                       WHERE seq > ? AND seq <= ? AND op IN (?, ?, ?, 'redact')"""
        return self._journal.sql.rows(statement, (after, until, *DROPPING))

    def _redo_dropped(self, server: _ServerState, seq: int, head: Head) -> None:
        """Send anew each graph that lost a payload, since what that held is no longer known.

        This comes first, so that an erasure never waits behind a long tail.
        """
        touched: set[str] = set()
        for op, subject, graph in self._dropping(seq, head.seq):
            if op == "erase":
                touched.update(e.graph for e in self._journal.history(subject) if e.payload is None)
            elif op == "redact":
                rewritten = int(subject.split("/")[-2])
                touched.update(
                    e.graph for e in self._journal.entries(after=rewritten - 1, until=rewritten)
                )
            else:
                touched.add(graph)
        ours = sorted(filter(server.is_ours, touched))
        server.drop(ours)
        for graph in ours:
            for batch in _batches(self._journal.entries(graph=graph, until=seq)):
                self._send(server, batch)

    def _send_tail(self, server: _ServerState, seq: int, head: Head) -> None:
        own = graph_name(head.base, graphs.LEDGER)
        for batch in _batches(self._journal.entries(after=seq, until=head.seq)):
            last = batch[-1]
            self._send(server, batch)
            self._endpoint.update(
                filled(
                    "clock.ru", graph=f"<{own}>", base=f"<{head.base}>", clock=integer(last.clock)
                )
            )
            server.mark(last.seq, last.hash)
            if last.seq < head.seq:
                self._notify(f"sent {last.seq:,} of {head.seq:,} entries")

    def _send(self, server: _ServerState, batch: list[Entry]) -> None:
        """Send a batch's net change: the last entry to name a triple decides."""
        removed: dict[str, dict[str, None]] = {}
        added: dict[str, dict[str, None]] = {}
        for entry in batch:
            gone, new = entry.lines()
            for lines, into, out_of in ((gone, removed, added), (new, added, removed)):
                for line in lines:
                    into.setdefault(entry.graph, {})[line] = None
                    out_of.get(entry.graph, {}).pop(line, None)
        server.claim(added.keys() | removed.keys())
        updates = Updates(self._endpoint.update)
        updates.delete(removed)
        updates.insert(added)
        updates.flush()


def _batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    size = 0
    for entry in entries:
        batch.append(entry)
        size += 100 + len(entry.payload or b"")
        if size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
