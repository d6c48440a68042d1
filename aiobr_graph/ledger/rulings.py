"""Approving and rejecting whichever of a Skill, a Guard or a lesson's fix a name stands for."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from aiobr_graph.advice.adviser import Adviser
from aiobr_graph.model.errors import NotFoundError
from aiobr_graph.model.guards import Guard
from aiobr_graph.model.projections import LessonSummary
from aiobr_graph.model.skills import Skill
from aiobr_graph.rdf.terms import AKU, text
from aiobr_graph.skills.approval import StoredSkills
from aiobr_graph.store import catalogue, rulings
from aiobr_graph.store.journal.transactions import Journal
from aiobr_graph.text.names import short

if TYPE_CHECKING:
    from aiobr_graph.rules.evolve import Rules


class Rulings:
    def __init__(
        self, journal: Journal, skills: StoredSkills, adviser: Adviser, rules: Callable[[], "Rules"]
    ) -> None:
        self._journal, self._skills, self._adviser, self._rules = journal, skills, adviser, rules

    def rule(self, name: str, approval: str) -> Skill | Guard | LessonSummary:
        if short(name).startswith("lesson/"):
            return self._rule_on_fix(name, approval)
        if short(name).startswith("guard/") or self._is_own_guard(name):
            return self._rule_on_guard(name, approval)
        return self._skills.rule(name, approval)

    def _is_own_guard(self, name: str) -> bool:
        """Only an IRI from outside the ledger can name a Guard of the user's own."""
        is_foreign = ":" in short(name) and " " not in name
        return is_foreign and any(guard.id == name for guard in self._adviser.guards())

    def _rule_on_guard(self, name: str, approval: str) -> Guard:
        guard = self._adviser.guard(name)
        self._journal.write(lambda transaction: rulings.rule(transaction, guard.id, approval, {}))
        return replace(guard, approval=approval)

    def _rule_on_fix(self, name: str, approval: str) -> LessonSummary:
        """The lesson is written anew at once, with or without its fix."""
        iri = catalogue.resolve(self._journal, name)

        def lesson() -> LessonSummary:
            found = [each for each in self._adviser.stored().lessons if each.id == iri]
            if not (found and found[0].fix and found[0].fix.overrides):
                raise NotFoundError(
                    f"{short(iri)} has no fix that needs approval; `aiobr retract` withdraws it"
                )
            return found[0]

        kept = {AKU.approvedFix: text(getattr(lesson().fix, "advice", ""))}
        self._journal.write(lambda transaction: rulings.rule(transaction, iri, approval, kept))
        self._rules().run(["score", "observe"])
        return lesson()
