"""`suggest`, `assess` and `evaluate` for one ledger, from the parameters that `evolve` learned."""

import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from aiobr_graph.model.advice import Assessment, Measurement, Suggestion
from aiobr_graph.model.errors import NotFoundError
from aiobr_graph.model.runs import Step, Trajectory, Transition, checked_steps
from aiobr_graph.prediction import features
from aiobr_graph.prediction.advisor import Predictor
from aiobr_graph.prediction.learned_model import load
from aiobr_graph.store import catalogue, graphs, intake, trajectories
from aiobr_graph.store.journal.transactions import Head, Journal
from aiobr_graph.store.views.caches import LEARNED, read_cache
from aiobr_graph.text.names import graph_name

if TYPE_CHECKING:
    from aiobr_graph.rules.evolve import Rules
    from aiobr_graph.rules.graph import Graph


class Predictions:
    def __init__(
        self,
        journal: Journal,
        rules: Callable[[], "Rules"],
        graph: Callable[[], AbstractContextManager[tuple[Head, "Graph"]]],
    ) -> None:
        self._journal, self._rules, self._graph = journal, rules, graph
        self._held: tuple[object, Predictor | None] = (None, None)

    def suggest(
        self, goal: str | None, steps: Iterable[Step], cue: str | None, limit: int
    ) -> list[Suggestion]:
        so_far, advisor = self._so_far(goal, steps, cue), self._advisor()
        return advisor.suggest(so_far, len(so_far.steps), limit) if advisor else []

    def assess(self, goal: Any, steps: Iterable[Step]) -> Assessment:
        steps = checked_steps(steps)
        if not steps and (run := self._stored_run(goal)):
            goal, steps = run.goal, list(run.steps)
        so_far, advisor = self._so_far(goal, steps, None), self._advisor()
        return advisor.assess(so_far) if advisor else Assessment()

    def evaluate(self, folds: int) -> list[Measurement]:
        from aiobr_graph.prediction.cross_validation import cross_validate

        with self._graph() as (_, graph):
            return cross_validate(graph, folds)

    def _advisor(self) -> Predictor | None:
        """The same one until `evolve` has learned anew; None if it never has."""
        head = self._journal.head()
        rows = self._journal.sql.rows(
            "SELECT seq, LENGTH(payload) FROM entries WHERE graph = ? ORDER BY seq DESC LIMIT 1",
            (graph_name(head.base, graphs.PREDICT),),
        )
        if not rows or not rows[0][1]:
            return None
        seq, stamp = rows[0][0], None
        with suppress(OSError):
            stamp = (self._journal.view_folder(head) / LEARNED).stat().st_mtime_ns
        key = (head.generation, seq, stamp)
        if self._held[0] != key:
            cached = read_cache(self._journal, LEARNED)
            learned = cached[1] if cached and cached[0] >= seq else self._relearn()
            self._held = (key, Predictor(load(learned)))
        return self._held[1]

    def _relearn(self) -> bytes:
        with self._graph() as (head, graph):
            return self._rules().relearn(head, graph)

    def _so_far(
        self, goal: str | None, steps: Iterable[Step], cue: str | None
    ) -> features.RunSoFar:
        """The run so far as the ledger would store it, which is the form that was learned from."""
        told, taken = (
            checked_steps(steps, goal=goal, cue=cue),
            intake.Intake(self._journal.settings()),
        )
        for at in range(max(0, len(told) - features.PAYLOADS_READ), len(told)):
            if not isinstance(told[at], Transition):
                told[at] = taken.step(replace(told[at], delta={}, said=None), "", at + 1, {})
        return features.RunSoFar(taken.text(goal), told, taken.text(cue))

    def _stored_run(self, name: Any) -> Trajectory | None:
        """The run that this names, or None if it is a goal."""
        is_text = isinstance(name, str)
        if not (re.fullmatch(r"\S+[:/]\S+|[0-9a-f]{8,}", name) if is_text else hasattr(name, "id")):
            return None
        try:
            return trajectories.load_trajectory(
                self._journal, catalogue.resolve(self._journal, getattr(name, "id", name))
            )
        except NotFoundError:
            # A path or a URL may well be a goal, but one of our own ids is not.
            if is_text and not re.fullmatch(r"urn:aiobr:\S+|run/[0-9a-f]+", name):
                return None
            raise
