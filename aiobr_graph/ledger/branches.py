"""The branches not taken, and the lessons."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, overload

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.ledger.guards import Guards
from aiobr_graph.ledger.parts import part
from aiobr_graph.model.errors import UsageError

with lazy_imports():
    from aiobr_graph import _public as api
    from aiobr_graph.model import projections
    from aiobr_graph.rdf.sparql import evaluation, named
    from aiobr_graph.rules.score import alignment, llm, replies, scorers, scoring, summaries
    from aiobr_graph.store import catalogue, trajectories


_TIMEOUT = 60.0


class Branches(Guards):
    @overload
    def score(self, run: None = ...) -> api.Evolution: ...

    @overload
    def score(
        self,
        run: str | api.Run | api.RunSummary | api.Trajectory,
        *,
        world_model: str | api.WorldModel = ...,
        endpoint: str | None = ...,
        model: str | None = ...,
        timeout: float = ...,
    ) -> api.RunScore: ...

    def score(
        self,
        run: Any = None,
        *,
        world_model: str | api.WorldModel = "empirical",
        endpoint: str | None = None,
        model: str | None = None,
        timeout: float = _TIMEOUT,
    ) -> api.Evolution | api.RunScore:
        """Run the score rule; or, given a run, weigh its decisions and say where it went wrong.

        `world_model` is `empirical`, `deterministic`, `llm` or a `WorldModel` of your own. `llm`
        sends the run to `model` at the OpenAI-compatible `endpoint`, waits `timeout` seconds for
        each reply, and stores the replies. Otherwise scoring one run writes nothing.
        """
        if run is None:
            if (world_model, endpoint, model) != ("empirical", None, None):
                raise UsageError("the score rule is always empirical; name a run for other models")
            return self._evolve(["score"])
        asked = (world_model, endpoint, model, timeout)
        with self._scoring(self._resolve(run), *asked) as (scorer, trajectory, projector):
            return scorer.score(trajectory, projector, self._outcome_guards())

    def compare(
        self,
        run: str | api.Run | api.RunSummary | api.Trajectory,
        other: str | api.Run | api.RunSummary | api.Trajectory | None = None,
    ) -> api.Comparison:
        """Two runs aligned step by step. `other` is by default the nearest run that succeeded."""
        scorer, ours, _ = self._scorers.for_run(self._resolve(run))
        diagnosis, verdict = scorer.diagnose(ours, self._outcome_guards())
        name = scorer.nearest_success(ours.id, diagnosis) if other is None else self._resolve(other)
        theirs = self._scorers.for_run(name)[1] if name else None
        steps = tuple(alignment.align(ours.steps, theirs.steps if theirs else ()))
        return projections.Comparison(
            run=ours, other=theirs, steps=steps, verdict=verdict, diagnosis=diagnosis
        )

    def _outcome_guards(self) -> list[api.Guard]:
        guards = (entry.guard for entry in self._handbooks.current().guards)
        return [g for g in guards if g.kind == "outcome" and g.approval != "rejected"]

    def branch_at_decision(
        self,
        step: Any,
        *,
        world_model: str | api.WorldModel = "empirical",
        endpoint: str | None = None,
        model: str | None = None,
        timeout: float = _TIMEOUT,
    ) -> list[api.Projection]:
        """The branches not taken at a step, stopping included, best first.

        Given a run, they are those at its end. The options are those of `score`.
        """
        name = self._resolve(step)
        run, _ = catalogue.holder(self._journal, name) or (None, None)
        if run is None or not catalogue.is_run(self._journal, run):
            raise catalogue.missing(self._journal, name, "step or run")
        asked = (world_model, endpoint, model, timeout)
        with self._scoring(run, *asked) as (scorer, trajectory, projector):
            places = [*(each.id for each in trajectory.steps), run]
            if name not in places:
                raise catalogue.missing(self._journal, name, "step")
            return scorer.alternatives(trajectory, places.index(name), projector)

    def lessons(self) -> list[api.LessonSummary]:
        """The lessons that still steer, as `score` or `evolve` last wrote them."""
        queries = [
            evaluation.prepare(named.named_query(name).text)
            for name in ("lessons", "lesson-branches")
        ]
        with self._view.pinned():
            return summaries.summaries(
                *(self._view.evaluate(query, evaluation.python_results) for query in queries)
            )

    @part
    def _scorers(self) -> scorers.Scorers:
        return scorers.Scorers(self._journal, self._rules.runs)

    @contextmanager
    def _scoring(
        self,
        run: str,
        world_model: str | api.WorldModel,
        endpoint: str | None,
        model: str | None,
        timeout: float,
    ) -> Iterator[tuple[scoring.Scorer, api.Trajectory, api.WorldModel]]:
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


def diagnosed(ledger: Branches, name: str) -> api.Comparison:
    """A run, read once and aligned with no other. Only one that failed has a verdict."""
    iri, diagnosis, verdict = ledger._resolve(name), None, ""
    if catalogue.has_failed(ledger._journal, iri):
        scorer, run, _ = ledger._scorers.for_run(iri)
        diagnosis, verdict = scorer.diagnose(run, ledger._outcome_guards())
    else:
        run = trajectories.load_trajectory(ledger._journal, iri)
    return projections.Comparison(
        run=run, other=None, steps=(), verdict=verdict, diagnosis=diagnosis
    )
