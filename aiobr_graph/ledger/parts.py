"""The parts of an open ledger. Each is built, and its modules are loaded, at its first use.

They hold only what can be rebuilt, and are let go at an erasure and after a fork.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from aiobr_graph.advice.adviser import Adviser
from aiobr_graph.store.journal.transactions import Head, Journal

if TYPE_CHECKING:
    from aiobr_graph.ledger.erasing import Erasing
    from aiobr_graph.ledger.importing import Importing
    from aiobr_graph.ledger.queries import Queries
    from aiobr_graph.ledger.rulings import Rulings
    from aiobr_graph.ledger.scoring import Scoring
    from aiobr_graph.prediction.predictions import Predictions
    from aiobr_graph.recall.search import Search
    from aiobr_graph.report.claims import KeptClaims
    from aiobr_graph.rules.evolve import Rules
    from aiobr_graph.rules.graph import Graph
    from aiobr_graph.skills.approval import StoredSkills
    from aiobr_graph.store.sandbox import Sandbox
    from aiobr_graph.store.views.oxigraph import View

T = TypeVar("T")


class part(Generic[T]):
    """A method of `Parts` as an attribute that is built once for all threads."""

    def __init__(self, build: Callable[[Parts], T]) -> None:
        self._build = build

    def __get__(self, parts: Parts, owner: type | None = None) -> T:
        built: T = parts.get(self._build)
        return built


class Parts:
    def __init__(self, journal: Journal, location: str) -> None:
        self._journal = journal
        self._location = location
        self._begin()

    def _begin(self) -> None:
        self._built: dict[str, Any] = {}
        self._lock = threading.RLock()
        self._pid = os.getpid()

    def get(self, build: Callable[[Parts], Any]) -> Any:
        if self._pid != os.getpid():
            self._begin()
        with self._lock:
            if build.__name__ not in self._built:
                self._built[build.__name__] = build(self)
            return self._built[build.__name__]

    def release(self, *, closing: bool = False) -> None:
        """Close the parts, the latest first. After a fork they are the parent's to close."""
        if self._pid == os.getpid():
            with self._lock:
                # The sandbox may be answering another thread, so it outlasts an erasure.
                going = [name for name in self._built if closing or name != "sandbox"]
                released = [self._built.pop(name) for name in reversed(going)]
            for each in released:
                getattr(each, "close", lambda: None)()

    @part
    def view(self) -> View:
        from aiobr_graph.store.views.oxigraph import View

        return View(self._journal)

    @part
    def linked_view(self) -> View:
        """With link's facts of every run, whether or not the rules have run since it came."""
        from aiobr_graph.rules.link.updating import linking_view

        return linking_view(self._journal)

    def present(self) -> View:
        """What claims read: the journal, with any facts that an earlier release did not derive."""
        from aiobr_graph.store.derived import is_outdated

        return self.linked_view if is_outdated(self._journal) else self.view

    @contextmanager
    def graph(self) -> Iterator[tuple[Head, Graph]]:
        from aiobr_graph.rules.graph import Graph

        with self.linked_view.pinned() as head:
            yield head, Graph.of(self._journal, self.linked_view, head)

    @part
    def sandbox(self) -> Sandbox:
        from aiobr_graph.store.sandbox import Sandbox

        return Sandbox(self._location)

    @part
    def queries(self) -> Queries:
        from aiobr_graph.ledger.queries import Queries

        return Queries(self._journal, self.view, self.sandbox)

    @part
    def importing(self) -> Importing:
        from aiobr_graph.ledger.importing import Importing

        return Importing(self._journal, self.release)

    @part
    def search(self) -> Search:
        from aiobr_graph.recall.search import Search

        return Search(self._journal)

    @part
    def rules(self) -> Rules:
        from aiobr_graph.rules.evolve import Rules

        return Rules(self._journal, self.view, self.sandbox, _fit)

    @part
    def erasing(self) -> Erasing:
        from aiobr_graph.ledger.erasing import Erasing

        return Erasing(self._journal, self.release, lambda: self.rules)

    @part
    def skills(self) -> StoredSkills:
        from aiobr_graph.skills.approval import StoredSkills

        return StoredSkills(self._journal)

    @part
    def adviser(self) -> Adviser:
        return Adviser(lambda: self._journal)

    @part
    def rulings(self) -> Rulings:
        from aiobr_graph.ledger.rulings import Rulings

        return Rulings(self._journal, self.skills, self.adviser, lambda: self.rules)

    @part
    def scoring(self) -> Scoring:
        from aiobr_graph.ledger.scoring import Scoring

        return Scoring(self._journal, self.graph, self.adviser)

    @part
    def predictions(self) -> Predictions:
        from aiobr_graph.prediction.predictions import Predictions

        return Predictions(self._journal, lambda: self.rules, self.graph)

    @part
    def claims(self) -> KeptClaims:
        from aiobr_graph.report.claims import KeptClaims

        return KeptClaims(self._journal, self.present, self.sandbox, self.skills.skills)


def _fit(*given: Any) -> bytes:
    from aiobr_graph.prediction.learning import learn

    return learn(*given)
