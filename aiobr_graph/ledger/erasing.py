"""Erasing and redacting: the journal first, then its files, then what the rules had derived."""

from collections.abc import Callable
from dataclasses import replace

from aiobr_graph.model.changes import Erasure, Redaction
from aiobr_graph.model.errors import AiobrError
from aiobr_graph.rules.evolve import Rules
from aiobr_graph.rules.guard.rule import approved_guards
from aiobr_graph.rules.pending import last_min_support
from aiobr_graph.store import erasure, redaction
from aiobr_graph.store.journal.transactions import Journal


class Erasing:
    """`release` lets go of all that this process holds of the ledger."""

    def __init__(
        self, journal: Journal, release: Callable[[], None], rules: Callable[[], Rules]
    ) -> None:
        self._journal, self._release, self._rules = journal, release, rules

    def node(self, iri: str) -> Erasure:
        support = last_min_support(self._journal)
        emptied = redaction.hide_quotations(self._journal, [iri], approved_guards)
        erased, more = erasure.erase(self._journal, iri, approved_guards)
        return replace(erased, notices=self._clear_traces(emptied + more, support))

    def scope(self, scope: str) -> Erasure:
        support = last_min_support(self._journal)
        memories = erasure.memories_in(self._journal, scope)
        emptied = redaction.hide_quotations(self._journal, memories, approved_guards)
        erased, more = erasure.erase_scope(self._journal, scope, approved_guards)
        return replace(erased, notices=self._clear_traces(emptied + more, support))

    def secrets(self, *, dry_run: bool) -> Redaction:
        support = last_min_support(self._journal)
        found, emptied = redaction.redact(self._journal, approved_guards, dry_run=dry_run)
        if dry_run or not found:
            return found
        return replace(found, notices=self._clear_traces(emptied, support))

    def _clear_traces(self, emptied: list[str], support: int | None) -> tuple[str, ...]:
        """Scrub the files and run the rules whose graphs were emptied. Gives the warnings."""
        self._release()
        notices = erasure.scrub(self._journal)
        if emptied:
            try:
                rules = ["rule/" if graph.startswith("rule/") else graph for graph in emptied]
                notices += self._rules().run(rules, min_support=support, fit=False).problems
            except AiobrError as error:
                notices.append(f"the rules could not be run again ({error}); run evolve")
        return tuple(notices)
