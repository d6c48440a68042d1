"""Guards before a call, and fixes after a failure."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.ledger.evolving import Evolving
from aiobr_graph.ledger.parts import part
from aiobr_graph.model.errors import NotFoundError
from aiobr_graph.rdf.terms import AKU, ntriples, text
from aiobr_graph.text.names import expand, short

with lazy_imports():
    from aiobr_graph import _public as api
    from aiobr_graph.rdf import writing
    from aiobr_graph.rules import handbook
    from aiobr_graph.rules.guard import call_shapes, checking
    from aiobr_graph.rules.link import call as link_call
    from aiobr_graph.store import rulings


class Guards(Evolving):
    def guards(self) -> list[api.Guard]:
        """The Guards that `evolve` last found, most failures first, then your own."""
        return [entry.guard for entry in self._checker.entries(self._handbooks.current())]

    def guard(self, name: str | api.Guard) -> api.Guard:
        """One Guard, by its IRI, its short id or the start of that."""
        wanted = expand(str(getattr(name, "id", name)))
        start = f"guard/{wanted.removeprefix('guard/')}"
        guards = self.guards()
        found = [g for g in guards if g.id == wanted] or [
            g for g in guards if len(start) >= len("guard/0000") and short(g.id).startswith(start)
        ]
        if len(found) != 1:
            problem = "several Guards begin with" if found else "there is no Guard"
            raise NotFoundError(f"{problem} {wanted!r}; `aiobr guards` lists them")
        return found[0]

    def check(
        self, step: api.Step, *, goal: str | None = None, steps: Iterable[api.Step] = ()
    ) -> list[api.Objection]:
        """What speaks against a call that is about to run; empty if nothing does.

        `steps` are the run's steps so far, with their results. It writes nothing.
        """
        *before, call = link_call.checked_steps(steps, step, goal=goal)
        return self._checker.check(self._handbooks.current(), call, goal, before)

    def call_graph(
        self, step: api.Step, *, goal: str | None = None, steps: Iterable[api.Step] = ()
    ) -> str:
        """The graph that `check` holds against the Guards' shapes, as N-Triples."""
        *before, call = link_call.checked_steps(steps, step, goal=goal)
        return ntriples(call_shapes.call_triples(*self._checker.describe(call, goal, before), goal))

    def lesson_for(self, step: api.Step) -> api.LessonSummary | None:
        """The lesson about the error that this step ended in, if there is one.

        Its `content` may go to an agent: it leaves out a fix that still needs approval.
        """
        lessons = [
            each for each in self._handbooks.current().lessons if each.trigger == step.trigger
        ]
        if not lessons:
            return None
        [failed] = link_call.checked_steps((), step)
        kind = link_call.Call.unstored(failed).error_kind
        alike = (
            each for each in lessons if kind and (each.error_kind or "").lower() == kind.lower()
        )
        return next(alike, None)

    def export_guards(self) -> str:
        """The learned Guards that are not rejected, as SHACL shapes in Turtle, without evidence."""
        entries = (e for e in self._handbooks.current().guards if e.guard.approval != "rejected")
        return writing.turtle(t for e in entries for t in call_shapes.exported(e.guard, e.shape))

    def _rule_on_guard(self, name: Any, approval: str) -> api.Guard:
        guard = self.guard(name)
        self._journal.write(lambda transaction: rulings.rule(transaction, guard.id, approval, {}))
        return replace(guard, approval=approval)

    def _rule_on_fix(self, name: Any, approval: str) -> api.LessonSummary:
        """The lesson is written anew at once, with or without its fix."""
        iri = self._resolve(name)

        def lesson() -> api.LessonSummary:
            found = [each for each in self._handbooks.current().lessons if each.id == iri]
            if not (found and found[0].fix and found[0].fix.overrides):
                raise NotFoundError(
                    f"{short(iri)} has no fix that needs approval; `aiobr retract` withdraws it"
                )
            return found[0]

        kept = {AKU.approvedFix: text(getattr(lesson().fix, "advice", ""))}
        self._journal.write(lambda transaction: rulings.rule(transaction, iri, approval, kept))
        self._evolve(["score", "observe"])
        return lesson()

    @part
    def _handbooks(self) -> handbook.Handbooks:
        return handbook.Handbooks(self._journal)

    @part
    def _checker(self) -> checking.Checker:
        return checking.Checker(self._journal)
