"""Recall and the search of runs, with what one open ledger keeps from one to the next."""

from __future__ import annotations

import os
import threading
import weakref
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

from aiobr_graph.model.errors import UsageError
from aiobr_graph.model.memories import BINDING_KINDS, RECALLED_KINDS, Recollection
from aiobr_graph.model.runs import Found
from aiobr_graph.recall.query_terms import read_question
from aiobr_graph.recall.ranking import SPARE_CANDIDATES, Meaning, Ranking
from aiobr_graph.recall.records import Record
from aiobr_graph.recall.run_index import RunIndex
from aiobr_graph.recall.text_index import IndexReader, Scopes, TextIndex
from aiobr_graph.store.journal.transactions import Head, Journal
from aiobr_graph.text.prompts import PROMPT_HEADING, estimate_tokens, prompt_line

if TYPE_CHECKING:
    from aiobr_graph.recall import embedding

_FORK_WAIT_SECONDS = 60
# Which memories are searched: those of the present (None), of a version, or of all time.
When = int | Literal["ever"] | None

_locks: weakref.WeakSet[threading.RLock] = weakref.WeakSet()
_registry_lock = threading.Lock()
_held: list[threading.RLock] = []


class Request(NamedTuple):
    query: str
    limit: int
    kind: str | None
    budget: int | None
    all_rules: bool
    scopes: Scopes
    embedder: str | None

    def check(self) -> None:
        if not isinstance(self.query, str):
            raise UsageError(f"the query is {self.query!r}; it must be text")
        for name, value in (("limit", self.limit), ("budget", self.budget or 0)):
            if type(value) is not int or value < 0:
                raise UsageError(f"the {name} is {value!r}; it must be a whole number from 0")
        if self.kind is not None and self.kind not in RECALLED_KINDS:
            kinds = ", ".join(RECALLED_KINDS)
            raise UsageError(f"the kind is {self.kind!r}; it must be one of {kinds}")


class Search:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._lock = _fork_safe_lock()
        self._seen: Head | None = None
        self._indexes: dict[When, TextIndex] = {}
        self._spaces: dict[When, embedding.VectorMatrix] = {}
        self._cache: embedding.VectorCache | None = None
        self._runs = RunIndex(journal)

    def close(self) -> None:
        with self._lock:
            for as_of in list(self._indexes):
                self._forget(as_of)
            if self._cache:
                self._cache.close()
            self._runs.close()

    def _forget(self, as_of: When) -> None:
        self._indexes.pop(as_of).close()
        self._spaces.pop(as_of, None)

    def runs(self, text: str) -> dict[str, Found]:
        with self._lock:
            return self._runs.find(self._head(), text)

    def recall(self, request: Request, as_of: When) -> list[Recollection]:
        request.check()
        with self._lock:
            while True:
                head = self._head()
                found = self._recall_at(head, request, as_of)
                if self._journal.head().generation == head.generation:
                    return found

    def _head(self) -> Head:
        """Where the journal stands. After an erasure, nothing read before it is kept."""
        head, seen = self._journal.head(), self._seen
        if seen and seen != head:
            continued = not seen.seq or self._journal.holds(seen.seq, seen.hash)
            if seen.generation != head.generation or not continued:
                self.close()
        self._seen = head
        return head

    def _index(self, as_of: When) -> TextIndex:
        """Besides that of the present, one other index is kept."""
        if as_of not in self._indexes:
            if as_of is not None:
                for earlier in set(self._indexes) - {None}:
                    self._forget(earlier)
            version = None if as_of == "ever" else as_of
            self._indexes[as_of] = TextIndex(self._journal, as_of=version, ended=as_of == "ever")
        return self._indexes[as_of]

    def _recall_at(self, head: Head, request: Request, as_of: When) -> list[Recollection]:
        index, settings = self._index(as_of), self._journal.settings()
        version = as_of if isinstance(as_of, int) else head.clock
        blank = not request.query.strip()
        embedded = self._embedded(head, request, as_of) if request.embedder and not blank else None
        confidence = partial(Record.confidence_at, version=version, settings=settings)

        def work(reader: IndexReader) -> list[Record]:
            limit = min(request.limit, reader.total)
            if blank:
                records = reader.of_kind(request.kind, limit) if request.kind else []
            else:
                question = read_question(request.query, reader)
                meaning = embedded and _meaning(reader, *embedded, request.kind, limit)
                ranking = Ranking(reader, question, confidence, meaning)
                records = ranking.ranked(request.kind, limit)
            if request.all_rules:
                records += [record for kind in BINDING_KINDS for record in reader.of_kind(kind)]
            return list(dict.fromkeys(records))

        records = index.use(head, request.scopes, work)
        ranked = [record.recollection(version, settings) for record in _needed(records, request)]
        return _select(
            ranked, limit=request.limit, budget=request.budget, all_rules=request.all_rules
        )

    def _embedded(
        self, head: Head, request: Request, as_of: When
    ) -> tuple[embedding.VectorMatrix, embedding.Vectors]:
        """Every memory's vector and the query's, embedded while the index is free for others."""
        from aiobr_graph.recall import embedding

        if self._cache is None or self._cache.embedder.name != request.embedder:
            self._cache = embedding.VectorCache(
                self._journal, embedding.Embedder(str(request.embedder))
            )
            self._spaces.clear()
        query = self._cache.embedder.query(request.query)
        if as_of not in self._spaces:
            self._spaces[as_of] = embedding.VectorMatrix(self._cache, len(query))
        space = self._spaces[as_of]
        space.add(head, self._indexes[as_of].use(head, None, space.lacking))
        return space, query


def _needed(records: list[Record], request: Request) -> list[Record]:
    """The records that `_select` could choose. Without a budget, only rules pass the limit."""
    others = [record for record in records if record.kind not in BINDING_KINDS]
    spare = {record.id for record in others[request.limit :] if request.budget is None}
    return [record for record in records if record.id not in spare]


def _meaning(
    reader: IndexReader,
    space: embedding.VectorMatrix,
    query: embedding.Vectors,
    kind: str | None,
    limit: int,
) -> Meaning:
    nearest = space.nearest(reader, query, kind, limit + SPARE_CANDIDATES)
    return Meaning(nearest, partial(space.closeness, query))


def _select(
    ranked: list[Recollection], *, limit: int, budget: int | None, all_rules: bool
) -> list[Recollection]:
    """Rules and commitments take their places first, and the order stays that of `ranked`.

    With `all_rules` none of those is left out, and they do not count towards the limit.
    """
    left = None if budget is None else budget - estimate_tokens(PROMPT_HEADING)
    chosen = set()
    for memory in sorted(ranked, key=lambda memory: memory.kind not in BINDING_KINDS):
        exempt = all_rules and memory.kind in BINDING_KINDS
        if not exempt and not limit:
            break
        if left is not None:
            cost = estimate_tokens(prompt_line(memory))
            if cost > left and not exempt:
                continue
            left -= cost
        chosen.add(memory.id)
        if not exempt:
            limit -= 1
    return [memory for memory in ranked if memory.id in chosen]


def _fork_safe_lock() -> threading.RLock:
    """A lock that a fork waits for.

    A child forked while another thread has a SQLite file open would take that thread's locks on
    the file for its own, and wait for them for ever.
    """
    lock = threading.RLock()
    with _registry_lock:
        _locks.add(lock)
    return lock


def _before_fork() -> None:
    _registry_lock.acquire()
    _held.extend(lock for lock in list(_locks) if lock.acquire(timeout=_FORK_WAIT_SECONDS))


def _after_fork() -> None:
    while _held:
        _held.pop().release()
    _registry_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
