"""Checking a call against the Guards before it runs."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from aiobr_graph.model.guards import Objection
from aiobr_graph.model.runs import Step
from aiobr_graph.rdf.terms import Triple, ntriples
from aiobr_graph.rules.guard.call_shapes import GuardShape, call_triples, needed_facts
from aiobr_graph.rules.link.call import Call
from aiobr_graph.rules.link.facts import facts_of
from aiobr_graph.rules.link.knowledge import Knowledge
from aiobr_graph.store.artifacts import whole_result
from aiobr_graph.store.journal.transactions import Journal

if TYPE_CHECKING:
    from aiobr_graph.rdf.validation import shacl

_EVIDENCE = 20

Past = Sequence[Step] | Knowledge
"""A run's steps so far, or what it knows from them."""


class Checker:
    """Keeps the prepared shapes, and what the last run that it was asked about knows."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._lock = threading.RLock()
        self._prepared: dict[tuple[Triple, ...], shacl.Shapes] = {}
        self._run: tuple[str | None, list[Step], Knowledge] = (None, [], Knowledge(None))

    def check(
        self, guards: Sequence[GuardShape], step: Step, goal: str | None, steps: Past
    ) -> list[Objection]:
        in_force = [
            each
            for each in guards
            if each.guard.trigger in (None, step.trigger) and each.guard.approval != "rejected"
        ]
        if not in_force:
            return []
        call, facts = self.describe(step, goal, steps)
        # Loading the engine takes longer than all the rest, so it is spared where it cannot object.
        suspects = [e for e in in_force if e.guard.file or set(needed_facts(e.shape)) <= set(facts)]
        data = ntriples(call_triples(call, facts, goal)) if suspects else ""
        found = [objection for each in suspects if (objection := self._objection(each, data))]
        return sorted(found, key=lambda each: (not each.refuses, each.kind))

    def call_graph(self, step: Step, goal: str | None, steps: Past) -> str:
        return ntriples(call_triples(*self.describe(step, goal, steps), goal))

    def describe(self, step: Step, goal: str | None, steps: Past) -> tuple[Call, list[str]]:
        """The call, and its facts."""
        call = Call.unstored(step)
        if isinstance(steps, Knowledge):
            steps.hear(step.cue)
            return call, facts_of(call, steps)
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

    def _objection(self, entry: GuardShape, data: str) -> Objection | None:
        from aiobr_graph.rdf.validation import shacl

        guard = entry.guard
        with self._lock:
            if entry.shape not in self._prepared:
                self._prepared[entry.shape] = shacl.prepare_shapes(entry.shape)
            failures = self._prepared[entry.shape].failures(data)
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
