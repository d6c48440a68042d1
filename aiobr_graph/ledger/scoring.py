"""One run beside the others: its branches, its diagnosis and its nearest success."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from aiobr_graph.advice.adviser import Adviser
from aiobr_graph.model.errors import UsageError
from aiobr_graph.model.guards import Guard
from aiobr_graph.model.projections import (
    Comparison,
    LessonSummary,
    Projection,
    RunScore,
    WorldModel,
)
from aiobr_graph.model.runs import Trajectory
from aiobr_graph.rules.runs import Runs
from aiobr_graph.rules.score import alignment, llm, replies, scorers, scoring, summaries
from aiobr_graph.store import catalogue, trajectories
from aiobr_graph.store.journal.transactions import Journal


class Scoring:
    """`asked` are the world model, and the endpoint, model and time-out that `llm` needs."""

    def __init__(self, journal: Journal, runs: Runs, adviser: Adviser) -> None:
        self._journal, self._runs, self._adviser = journal, runs, adviser
        self._scorers = scorers.Scorers(journal, runs)

    def score(self, run: str, *asked: Any) -> RunScore:
        with self._scoring(run, *asked) as (scorer, trajectory, projector):
            return scorer.score(trajectory, projector, self._outcome_guards())

    def branches_at(self, name: str, *asked: Any) -> list[Projection]:
        run, _ = catalogue.holder(self._journal, name) or (None, None)
        if run is None or not catalogue.is_run(self._journal, run):
            raise catalogue.missing(self._journal, name, "step or run")
        with self._scoring(run, *asked) as (scorer, trajectory, projector):
            places = [*(each.id for each in trajectory.steps), run]
            if name not in places:
                raise catalogue.missing(self._journal, name, "step")
            return scorer.alternatives(trajectory, places.index(name), projector)

    def compare(self, run: str, other: str | None) -> Comparison:
        scorer, ours, _ = self._scorers.for_run(run)
        diagnosis, verdict = scorer.diagnose(ours, self._outcome_guards())
        name = other or scorer.nearest_success(ours.id, diagnosis)
        theirs = self._scorers.for_run(name)[1] if name else None
        steps = tuple(alignment.align(ours.steps, theirs.steps if theirs else ()))
        return Comparison(run=ours, other=theirs, steps=steps, verdict=verdict, diagnosis=diagnosis)

    def diagnose(self, name: str) -> Comparison:
        diagnosis, verdict = None, ""
        if catalogue.has_failed(self._journal, name):
            scorer, run, _ = self._scorers.for_run(name)
            diagnosis, verdict = scorer.diagnose(run, self._outcome_guards())
        else:
            run = trajectories.load_trajectory(self._journal, name)
        return Comparison(run=run, other=None, steps=(), verdict=verdict, diagnosis=diagnosis)

    def lessons(self) -> list[LessonSummary]:
        return summaries.summaries(*map(self._runs.select, ("lessons", "lesson-branches")))

    def _outcome_guards(self) -> list[Guard]:
        guards = (each.guard for each in self._adviser.stored().guards if not each.guard.file)
        return [g for g in guards if g.kind == "outcome" and g.approval != "rejected"]

    @contextmanager
    def _scoring(
        self,
        run: str,
        world_model: str | WorldModel,
        endpoint: str | None,
        model: str | None,
        timeout: float,
    ) -> Iterator[tuple[scoring.Scorer, Trajectory, WorldModel]]:
        if world_model != "llm" and (endpoint or model):
            raise UsageError("an endpoint and a model are only for the world model llm")
        scorer, trajectory, head = self._scorers.for_run(run)
        if world_model != "llm":
            yield scorer, trajectory, scorer.world_model(world_model)
            return
        if not (endpoint and model):
            raise UsageError("the world model llm needs an endpoint and a model")
        place = llm.Endpoint(url=endpoint, model=model, timeout=timeout)
        triggers = scorer.triggers_near(run)
        with replies.remembering_model(self._journal, place, triggers, head) as projector:
            yield scorer, trajectory, projector
