"""Checking a call against the Guards before it runs."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import replace

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.model.guards import Objection
from aiobr_graph.model.runs import Step
from aiobr_graph.rdf.terms import ntriples
from aiobr_graph.rules.guard.call_shapes import call_triples
from aiobr_graph.rules.handbook import Entry, Handbook
from aiobr_graph.rules.link.call import Call
from aiobr_graph.rules.link.facts import facts_of
from aiobr_graph.rules.link.knowledge import Knowledge
from aiobr_graph.store import own_files
from aiobr_graph.store.artifacts import whole_result
from aiobr_graph.store.journal.transactions import Journal

with lazy_imports():
    from aiobr_graph.rdf.validation import shacl
    from aiobr_graph.rules.guard import user_guards

_EVIDENCE = 20


class Checker:
    """Keeps the prepared shapes, and what the last run that it was asked about knows."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._lock = threading.RLock()
        self._own: tuple[dict[str, bytes], list[Entry]] = ({}, [])
        self._prepared: dict[Entry, shacl.Shapes] = {}
        self._run: tuple[str | None, list[Step], Knowledge] = (None, [], Knowledge(None))

    def entries(self, handbook: Handbook) -> list[Entry]:
        """The learned Guards, then the user's own."""
        files = own_files.in_use(self._journal, "guards")
        with self._lock:
            if files != self._own[0]:
                placed = ((own_files.place_of(self._journal, n), files[n]) for n in files)
                self._own = files, [entry for file in placed for entry in user_guards.read(*file)]
            own = self._own[1]
        ruled = (replace(e.guard, approval=handbook.approvals.get(e.guard.id)) for e in own)
        return [*handbook.guards, *(replace(e, guard=g) for e, g in zip(own, ruled, strict=True))]

    def in_force(self, handbook: Handbook, trigger: str) -> list[Entry]:
        """Those about this tool or about every one, less the rejected."""
        return [
            entry
            for entry in self.entries(handbook)
            if entry.guard.trigger in (None, trigger) and entry.guard.approval != "rejected"
        ]

    def check(
        self, handbook: Handbook, step: Step, goal: str | None, steps: Sequence[Step]
    ) -> list[Objection]:
        entries = self.in_force(handbook, step.trigger)
        if not entries:
            return []
        call, facts = self.describe(step, goal, steps)
        # Loading the engine takes longer than all the rest, so it is spared where it cannot object.
        entries = [entry for entry in entries if set(entry.needs).issubset(facts)]
        data = ntriples(call_triples(call, facts, goal)) if entries else ""
        found = [objection for entry in entries if (objection := self._objection(entry, data))]
        return sorted(found, key=lambda each: (not each.refuses, each.kind))

    def describe(
        self, step: Step, goal: str | None, steps: Sequence[Step]
    ) -> tuple[Call, list[str]]:
        """The call, and its facts."""
        call = Call.unstored(step)
        with self._lock:
            before, taken, known = self._run
            if before != goal or taken != steps[: len(taken)]:
                taken, known = [], Knowledge(goal)
            self._run = (None, [], Knowledge(None))
            for each in steps[len(taken) :]:
                known.hear(each.cue)
                known.take(Call.unstored(each), whole_result(self._journal, each))
            spoken, places = set(known.spoken), set(known.places)
            known.hear(step.cue)
            facts = facts_of(call, known)
            known.spoken, known.places = spoken, places
            self._run = goal, list(steps), known
        return call, facts

    def _objection(self, entry: Entry, data: str) -> Objection | None:
        guard = entry.guard
        with self._lock:
            if entry not in self._prepared:
                self._prepared[entry] = shacl.prepare_shapes(entry.shape)
            failures = self._prepared[entry].failures(data)
        if not failures:
            return None
        told = dict.fromkeys(each.message for each in failures)
        return Objection(
            kind=guard.kind,
            message=guard.message or " ".join(told),
            guard=guard.id,
            evidence=guard.evidence[:_EVIDENCE],
            refuses=guard.approval == "approved",
        )
