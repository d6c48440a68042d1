"""Advice at run time."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.ledger.evolving import Evolving
from aiobr_graph.ledger.parts import part
from aiobr_graph.model.errors import NotFoundError, UsageError

with lazy_imports():
    from aiobr_graph import _public as api
    from aiobr_graph.model import advice, runs
    from aiobr_graph.prediction import advisor, cross_validation, features
    from aiobr_graph.rules.link import call as link_call
    from aiobr_graph.store import intake, trajectories


class Advice(Evolving):
    def suggest(
        self,
        goal: str | None,
        *,
        steps: Iterable[api.Step] = (),
        cue: str | None = None,
        limit: int = 5,
    ) -> list[api.Suggestion]:
        """What to do next, best first, from what `evolve` last learned. Empty if that is nothing.

        `steps` are the steps so far, and `cue` is what the user has said since the last of them.
        """
        if type(limit) is not int or limit < 0:
            raise UsageError(f"limit is {limit!r}; it must be a whole number from 0")
        story, advisor = self._story(goal, steps, cue), self._advisor()
        return advisor.suggest(story, len(story.steps), limit) if advisor else []

    def assess(self, goal: Any, *, steps: Iterable[api.Step] = ()) -> api.Assessment:
        """The chance that a run has succeeded, were it to end after `steps`.

        In place of a goal and steps, give a stored run or its IRI.
        """
        steps = link_call.checked_steps(steps)
        if not steps and (run := self._stored_run(goal)):
            goal, steps = run.goal, list(run.steps)
        story, advisor = self._story(goal, steps, None), self._advisor()
        return advisor.assess(story) if advisor else advice.Assessment()

    def evaluate(self, *, folds: int = 5) -> list[api.Measurement]:
        """How well `suggest` and `assess` do on tasks they did not learn from, beside baselines.

        It writes nothing and needs no `evolve`. Measures that the runs do not allow are left out.
        """
        if type(folds) is not int or folds < 2:
            raise UsageError(f"folds is {folds!r}; it must be a whole number from 2")
        return cross_validation.cross_validate(self._experience(), folds)

    @part
    def _latest_advisor(self) -> advisor.LatestAdvisor:
        return advisor.LatestAdvisor()

    def _advisor(self) -> advisor.Advisor | None:
        learned = self._learned.current()
        return None if learned is None else self._latest_advisor.of(learned)

    def _story(
        self, goal: str | None, steps: Iterable[runs.Step], cue: str | None
    ) -> features.Story:
        """The run so far as the ledger would store it, which is how the predictors met runs."""
        told, taken = (
            link_call.checked_steps(steps, goal=goal, cue=cue),
            intake.Intake(self._journal.settings()),
        )
        for at in range(max(0, len(told) - features.PAYLOADS_READ), len(told)):
            if not isinstance(told[at], runs.Transition):
                told[at] = taken.step(replace(told[at], delta={}, said=None), "", at + 1, {})
        return features.Story(taken.text(goal), told, taken.text(cue))

    def _stored_run(self, name: Any) -> api.Trajectory | None:
        """The run that this names, or None if it is a goal."""
        is_text = isinstance(name, str)
        if not (re.fullmatch(r"\S+[:/]\S+|[0-9a-f]{8,}", name) if is_text else hasattr(name, "id")):
            return None
        try:
            return trajectories.load_trajectory(self._journal, self._resolve(name))
        except NotFoundError:
            # A path or a URL may well be a goal, but one of our own ids is not.
            if is_text and not re.fullmatch(r"urn:aiobr:\S+|run/[0-9a-f]+", name):
                return None
            raise
