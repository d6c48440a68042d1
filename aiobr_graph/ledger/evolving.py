"""Running the rules."""

from __future__ import annotations

from collections.abc import Collection

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.ledger.core import Core
from aiobr_graph.ledger.parts import part
from aiobr_graph.model.errors import UsageError

with lazy_imports():
    from aiobr_graph import _public as api
    from aiobr_graph.model import experience
    from aiobr_graph.prediction import learning
    from aiobr_graph.rules import evolve as evolution
    from aiobr_graph.rules import learned


class Evolving(Core):
    def observe(self) -> api.Evolution:
        """Write each Observation's `currentConfidence` at the present version."""
        return self._evolve(["observe"])

    def compress(self, *, min_support: int | None = None) -> api.Evolution:
        """Find the Skills that at least `min_support` runs share (by default, the setting's 3)."""
        return self._evolve(["compress"], min_support=min_support)

    def evolve(self, *, min_support: int | None = None, fit: bool = True) -> api.Evolution:
        """Run every rule: link, compress, score, guard, your own, then observe.

        Twice adds nothing. It also fits what `suggest` and `assess` use; without `fit`, that is
        left to their next call.
        """
        return self._evolve(evolution.EVERY_RULE, min_support=min_support, fit=fit)

    def _catch_up(self) -> None:
        """Run the rules as they were last run, if any run is new to them."""
        if evolution.unread_runs(self._journal):
            self.evolve(min_support=evolution.last_min_support(self._journal), fit=False)

    def _evolve(
        self, rules: Collection[str], *, min_support: int | None = None, fit: bool = True
    ) -> api.Evolution:
        if min_support is not None and (type(min_support) is not int or min_support < 1):
            raise UsageError(f"min_support is {min_support!r}; it must be a whole number from 1")
        return self._rules.run(rules, min_support=min_support, fit=fit)

    @part
    def _rules(self) -> evolution.Rules:
        return evolution.Rules(
            self._journal, self._view, self._sandbox, lambda *given: learning.learn(*given)
        )

    def _experience(self) -> experience.Experience:
        """The runs that teach, as they are now."""
        return self._rules.runs.read()[1]

    @part
    def _learned(self) -> learned.Learned:
        return learned.Learned(self._journal, lambda: self._rules.relearn())
