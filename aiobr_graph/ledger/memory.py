"""Remembering, retracting and erasing."""

from __future__ import annotations

from dataclasses import replace
from datetime import date
from typing import Any

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.ledger.evolving import Evolving
from aiobr_graph.model.errors import AiobrError, UsageError
from aiobr_graph.text.names import scope_name

with lazy_imports():
    from aiobr_graph import _public as api
    from aiobr_graph.rules import evolve
    from aiobr_graph.rules.guard import rule as guard_rule
    from aiobr_graph.store import erasure, memories, redaction


class Memory(Evolving):
    def remember(
        self,
        content: str,
        *,
        kind: str = "environment",
        confidence: float = 1.0,
        half_life: float | None = None,
        decay: str | None = None,
        key: str | None = None,
        scope: str | None = None,
        until: date | str | None = None,
    ) -> api.Observation:
        """Record an Observation. It supersedes the live one with the same `key`, if any.

        The same kind, key and content again reinforces the live one and makes no duplicate.
        `decay` is `exponential` (the default), `linear` or `step`. The kinds `rule`,
        `commitment` and `audit` never decay.

        With a `scope` it is recalled in that scope only, and keys and repeats count within it.
        After `until`, a `datetime`, a `date` (to its end) or either in ISO 8601, it is no longer
        recalled. Without a zone, that is local time.
        """
        return memories.remember(
            self._journal,
            content,
            kind=kind,
            confidence=confidence,
            half_life=half_life,
            decay=decay,
            key=key,
            scope=scope,
            until=until,
        )

    def retract(self, name: Any, *, reason: str | None = None) -> None:
        """Mark an Observation, a lesson or a run as wrong. It stays for audit, and steers no more.

        What was derived from a run forgets it at the next `evolve`.
        """
        memories.retract(self._journal, self._resolve(name), reason)

    def erase(self, name: Any = None, *, scope: str | None = None) -> api.Erasure:
        """Remove an Observation, a run, or an imported node or graph, with what derives from it.

        A run goes with the runs of its sub-agents. With `scope` in place of a name, it removes
        every memory and run of that scope. A tombstone keeps later imports from bringing it back.
        The rules whose output had to go are run again, and approved Guards refuse throughout.
        """
        if (name is None) == (scope is None):
            raise UsageError("name what to erase, or give a scope, but not both")
        journal, lasting = self._journal, guard_rule.approved_guards
        support, whole = evolve.last_min_support(journal), scope_name(scope)
        targets = erasure.memories_in(journal, whole) if whole else [self._resolve(name)]
        emptied = redaction.hide_quotations(journal, targets, lasting)
        if whole:
            erased, more = erasure.erase_scope(journal, whole, lasting)
        else:
            erased, more = erasure.erase(journal, targets[0], lasting)
        return replace(erased, notices=self._clear_traces(emptied + more, support))

    def redact(self, *, dry_run: bool = False) -> api.Redaction:
        """Hide the secrets that the ledger already holds, by today's patterns and your own.

        Entries keep their places, versions and hashes, and what was derived is derived again.
        `dry_run` only reports where secrets are.
        """
        support = evolve.last_min_support(self._journal)
        found, emptied = redaction.redact(
            self._journal, guard_rule.approved_guards, dry_run=dry_run
        )
        if dry_run or not found:
            return found
        return replace(found, notices=self._clear_traces(emptied, support))

    def _clear_traces(self, emptied: list[str], support: int | None) -> tuple[str, ...]:
        """Scrub the files and run the rules whose graphs were emptied. Gives the warnings."""
        self._parts.release()
        notices = erasure.scrub(self._journal)
        if emptied:
            try:
                rules = ["rule/" if graph.startswith("rule/") else graph for graph in emptied]
                notices += self._evolve(rules, min_support=support, fit=False).problems
            except AiobrError as error:
                notices.append(f"the rules could not be run again ({error}); run evolve")
        return tuple(notices)
