"""The Oxigraph view: this process's queryable copy of the journal."""

import ctypes
import math
import os
import threading
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from pyoxigraph import NamedNode, Quad, RdfFormat, Store

from aiobr_graph.collector import give_back_memory
from aiobr_graph.files.package_data import ontology_turtle
from aiobr_graph.model.errors import LedgerError, QueryError
from aiobr_graph.rdf.sparql.decay import decay_query
from aiobr_graph.rdf.sparql.evaluation import Query, start_query, stored_triples
from aiobr_graph.rdf.terms import Term, Triple
from aiobr_graph.store import graphs
from aiobr_graph.store.artifacts import read_artifact
from aiobr_graph.store.catalogue import count_steps
from aiobr_graph.store.journal.entries import Entry
from aiobr_graph.store.journal.transactions import Head, Journal
from aiobr_graph.store.views.checkpoints import PrivateCopy, checkpoints_in, table_stamps
from aiobr_graph.store.views.loading import apply_entries
from aiobr_graph.store.views.scope_filter import ScopeFilter
from aiobr_graph.text.names import AKU_NAMESPACE, graph_name

T = TypeVar("T")

CHECKPOINT_BYTES = 256 * 2**10
# More than three, since another thread may put a copy on disk back between two of them.
_ATTEMPTS = 5
# In memory, a view takes about twice the size of its payloads. So many steps have about this many.
MOST_BYTES_IN_MEMORY = 256 * 2**20
_MOST_STEPS_IN_MEMORY = 25_000
_QUERIES_AT_ONCE = 2
_ONTOLOGY = NamedNode(AKU_NAMESPACE)
_TABLE_FILES = 60
_BYTES_A_TABLE_FILE = 8 * 2**20


class _OutgrownError(Exception):
    """A store in memory has no room for the next entry."""


class _Replica:
    """One Oxigraph store, on disk or in memory, how far it has read, and how much more it may."""

    def __init__(self) -> None:
        self.copy: PrivateCopy | None = None
        self.store: Store | None = None
        self.generation = ""
        self.seq = 0
        self.hash = ""
        self.unpublished = 0
        self.room = math.inf
        self.derived_until = 0
        self.has_own_triples = False
        self.filter: ScopeFilter | None = None

    def discard(self) -> None:
        # Oxigraph has no close(): the last reference closes the store.
        self.store = None
        copy, self.copy = self.copy, None
        if copy:
            copy.delete()


class View:
    """Opens on first use, applies the journal's tail before each read, and mends itself.

    With `as_of`, it holds the recorded facts and the lessons up to that version. With `without`,
    it leaves out those graphs, and with `scopes` the memories and runs of all others. `derive`
    may add triples of its own for the entries between two positions, and says whether it did.
    `ontology` adds that, as the graph `aku:`. A view that differs from the journal in any of these
    ways is never published as a checkpoint.
    """

    def __init__(
        self,
        journal: Journal,
        *,
        as_of: int | None = None,
        without: Iterable[str] = (),
        scopes: Collection[str] | None = None,
        derive: Callable[[Store, int, int], bool] | None = None,
        ontology: bool = False,
    ) -> None:
        self._derive, self._ontology = derive, ontology
        self._journal = journal
        self.as_of = as_of
        self._without = frozenset(without)
        self._scopes = scopes
        self._lock = threading.RLock()
        self._pinned: Head | None = None
        self._replica = _Replica()
        self._fits_in_memory = True
        self._finalizer = weakref.finalize(self, self._replica.discard)
        _views.add(self)

    def close(self) -> None:
        with self._lock:
            self._replica.discard()

    def load(self) -> None:
        """Catch up for a job that reads all of it, and publish nothing yet.

        Without a checkpoint to start from, a small ledger is loaded into memory. That takes a
        quarter of the time, and its queries half.
        """
        before = self._replica.seq
        if self._mending(lambda store, head: head.seq, loading=True) != before:
            give_back_memory()

    @contextmanager
    def pinned(self) -> Iterator[Head]:
        """Catch up, then answer this thread's queries from that one state."""
        with self._lock:
            outer = self._pinned
            try:
                self._pinned = self._mending(lambda store, head: head)
                yield self._pinned
            finally:
                self._pinned = outer

    def evaluate(self, query: Query, consume: Callable[[Any], T]) -> T:
        """Run a query and hand its results to `consume`, which must not let them escape.

        A result iterator that reaches another thread aborts the process.
        """
        artifact = partial(read_artifact, self._journal)
        return self._mending(lambda store, head: start_query(store, query, artifact), consume)

    def evaluate_each(self, queries: Sequence[Query], consume: Callable[[Any], T]) -> list[T]:
        """As `evaluate`, on several cores. Oxigraph lets other threads run while it works."""
        from concurrent.futures import ThreadPoolExecutor

        def answers(store: Store) -> list[T]:
            with ThreadPoolExecutor(_QUERIES_AT_ONCE) as threads:
                return list(threads.map(lambda each: consume(start_query(store, each)), queries))

        found = self.read(answers)
        give_back_memory()
        return found

    def describe(self, subjects: Iterable[Term], *, without: Collection[str]) -> list[Triple]:
        """The triples about these nodes, in every graph but those named."""

        def read(store: Store) -> list[Triple]:
            return stored_triples(
                quad
                for subject in subjects
                for quad in store.quads_for_pattern(NamedNode(subject[1:-1]), None, None)
                if str(quad.graph_name)[1:-1] not in without
            )

        return self.read(read)

    def read(self, look: Callable[[Store], T]) -> T:
        """What `look` finds in the store. It must let no iterator escape."""
        found: T = self._mending(lambda store, head: look(store))
        return found

    def _mending(
        self,
        begin: Callable[[Store, Head], Any],
        finish: Callable[[Any], T] = lambda begun: begun,
        *,
        loading: bool = False,
    ) -> T:
        """Try the copy at hand, then one rebuilt from the journal, then one in memory."""
        for attempt in range(_ATTEMPTS):
            store = None
            try:
                with self._lock:
                    head = self._catch_up(in_memory=attempt >= 2, loading=loading)
                    if self._replica.unpublished >= CHECKPOINT_BYTES and not loading:
                        self._publish(head)
                    store, copy = self._replica.store, self._replica.copy
                    assert store is not None
                    begun = begin(store, head)
                answer = finish(begun)
                if copy:
                    copy.require_intact()
                return answer
            except (OSError, RuntimeError, SyntaxError) as error:
                if store is not None and not _is_storage_fault(error):
                    raise QueryError(f"the query failed: {error}") from None
                failure = str(error)
                with self._lock:
                    if store is None or store is self._replica.store:
                        self._distrust()
        raise LedgerError(
            f"{self._journal.database.location}: the view cannot be built ({failure}); "
            "`aiobr verify` checks the journal"
        )

    def _distrust(self) -> None:
        replica = self._replica
        if replica.copy and replica.copy.path.is_dir():
            replica.copy.distrust_checkpoints()
        replica.discard()

    def _catch_up(self, *, in_memory: bool, loading: bool) -> Head:
        replica = self._replica
        while True:
            head = self._pinned or self._journal.head()
            current = replica.store is not None and replica.generation == head.generation
            if current and (replica.seq, replica.hash) == (head.seq, head.hash):
                return head
            if not current or (replica.seq and not self._journal.holds(replica.seq, replica.hash)):
                is_small = loading and self._is_better_in_memory(head)
                self._open(head, in_memory=in_memory or is_small)
                replica.room = MOST_BYTES_IN_MEMORY if is_small else math.inf
                if replica.seq > head.seq:
                    self._pinned = None
                    continue
            try:
                skipped = self._apply_tail(head)
            except _OutgrownError:
                replica.store, self._fits_in_memory = None, False
                continue
            except BaseException:
                # Part of the tail may be in the store, and applying it twice is not safe.
                replica.store = None
                raise
            # A payload dropped while we read is made good by an entry beyond this head.
            if not skipped or self._pinned:
                return head

    def _is_better_in_memory(self, head: Head) -> bool:
        fits = self._fits_in_memory and count_steps(self._journal) <= _MOST_STEPS_IN_MEMORY
        return fits and not checkpoints_in(self._journal.view_folder(head))

    def _open(self, head: Head, *, in_memory: bool) -> None:
        global _used_disk
        replica = self._replica
        replica.discard()
        replica.generation, replica.seq, replica.hash = head.generation, 0, ""
        replica.unpublished, replica.derived_until, replica.has_own_triples = 0, 0, False
        replica.filter = None if self._scopes is None else ScopeFilter(self._journal, self._scopes)
        if in_memory or _threads_lost:
            replica.store = Store()
            return
        replica.copy = PrivateCopy(self._journal, head)
        if self.as_of is None:
            replica.seq, replica.hash = replica.copy.fill() or (0, "")
        _used_disk = True
        store = Store(replica.copy.path)
        for graph in self._without:
            store.remove_graph(NamedNode(graph))
        if replica.filter:
            replica.filter.reload(store, replica.seq)
            replica.filter.hide_runs(store)
            replica.filter.clear_derived(store)
        replica.store = store

    def _apply_tail(self, head: Head) -> bool:
        replica = self._replica
        assert replica.store is not None
        skipped, until = False, head.seq

        def wanted() -> Iterator[Entry]:
            nonlocal skipped, until
            for entry in self._journal.entries(after=replica.seq, until=head.seq):
                if self.as_of is not None and entry.clock > self.as_of:
                    until = entry.seq - 1
                    return
                skipped |= entry.payload is None
                replica.room -= len(entry.payload or b"")
                if replica.room < 0:
                    raise _OutgrownError
                if self._holds(head.base, entry.graph):
                    yield entry

        if replica.filter:
            replica.filter.hide_runs(replica.store)
        entries = filter(replica.filter.admits, wanted()) if replica.filter else wanted()
        replica.unpublished += apply_entries(replica.store, entries, in_memory=not replica.copy)
        if self._ontology and not replica.store.contains_named_graph(_ONTOLOGY):
            replica.store.load(ontology_turtle(), RdfFormat.TURTLE, to_graph=_ONTOLOGY)
            replica.has_own_triples = True
        if self._derive and until > replica.derived_until:
            replica.has_own_triples |= self._derive(replica.store, replica.derived_until, until)
            replica.derived_until = until
        if replica.filter:
            replica.filter.clear_derived(replica.store)
        replica.seq, replica.hash = head.seq, head.hash
        if self.as_of is not None:
            self._decay(replica.store, graph_name(head.base, graphs.OBSERVE), self.as_of)
        return skipped

    def _decay(self, store: Store, graph: str, version: int) -> None:
        """The stored confidences are of the present, so a view of the past computes its own."""
        query = decay_query(version, self._journal.settings())
        triples, name = list(start_query(store, query)), NamedNode(graph)
        store.remove_graph(name)
        store.extend(Quad(t.subject, t.predicate, t.object, name) for t in triples)

    def _holds(self, base: str, graph: str) -> bool:
        if self.as_of is None:
            return graph not in self._without
        return not graphs.is_derived(base, graph) or graphs.own_name(base, graph) == graphs.LESSONS

    def _publish(self, head: Head) -> None:
        replica = self._replica
        replica.unpublished = 0
        is_hiding = self._without or (replica.filter and replica.filter.hidden)
        if self.as_of is not None or is_hiding or replica.has_own_triples:
            return
        # A checkpoint only saves the next process time, so failing to make one is no failure.
        with suppress(OSError):
            if replica.copy and replica.store is not None:
                # Short-lived processes end before RocksDB merges their files by itself.
                sizes = [size for size, _ in table_stamps(replica.copy.path).values()]
                if len(sizes) > _TABLE_FILES + sum(sizes) // _BYTES_A_TABLE_FILE:
                    replica.store.optimize()
                replica.copy.publish(head, replica.store.backup)

    def _abandon(self) -> None:
        """In a forked child: let go of the parent's store without closing or deleting it."""
        self._finalizer.detach()
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._replica))
        self._lock, self._pinned, self._replica = threading.RLock(), None, _Replica()


def _is_storage_fault(error: Exception) -> bool:
    """Oxigraph raises RuntimeError both for a damaged store and for a query that it cannot run."""
    signs = ("corrupt", "not able to find", "io error")
    return isinstance(error, OSError) or any(sign in str(error).lower() for sign in signs)


_views: "weakref.WeakSet[View]" = weakref.WeakSet()
_used_disk = False
# RocksDB's background threads do not survive a fork, and a store on disk would wait on them.
_threads_lost = False


def _after_fork() -> None:
    global _threads_lost
    _threads_lost = _used_disk
    for view in list(_views):
        view._abandon()
    if _threads_lost:
        _skip_native_destructors()


def _skip_native_destructors() -> None:
    """At exit RocksDB joins its lost threads, and crashes. So end once Python has shut down."""
    libc = ctypes.CDLL(None)
    if hasattr(libc, "on_exit"):
        libc.on_exit(libc._exit, None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
