"""One run or Guard beside all the runs: branches, a diagnosis, a nearest success, past calls."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

from aiobr_graph.advice.adviser import Adviser
from aiobr_graph.model.errors import UsageError
from aiobr_graph.model.guards import Guard
from aiobr_graph.model.projections import (
    Comparison,
    Projection,
    RunScore,
    WorldModel,
)
from aiobr_graph.model.runs import Trajectory
from aiobr_graph.rules import scoring
from aiobr_graph.rules.counterfactuals import llm
from aiobr_graph.rules.diagnosis import alignment
from aiobr_graph.rules.graph import Graph, RunRow, StepRow
from aiobr_graph.rules.link.call import Call
from aiobr_graph.store import catalogue, trajectories
from aiobr_graph.store.journal.transactions import Head, Journal
from aiobr_graph.text.names import task_key

# A large ledger that is being written to would otherwise be sorted anew for every call.
_LARGE_LEDGER = 2000
_DRIFT = 0.005


class Scoring:
    """`asked` are the world model, and the endpoint, model and time-out that `llm` needs."""

    def __init__(
        self,
        journal: Journal,
        graph: Callable[[], AbstractContextManager[tuple[Head, Graph]]],
        adviser: Adviser,
    ) -> None:
        self._journal, self._graph, self._adviser = journal, graph, adviser
        self._lock = threading.Lock()
        self._kept: tuple[Head, scoring.Scorer] | None = None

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
        scorer, ours, _ = self._for_run(run)
        diagnosis, verdict = scorer.diagnose(ours, self._outcome_guards())
        name = other or scorer.nearest_success(ours.id, diagnosis)
        theirs = self._for_run(name)[1] if name else None
        steps = tuple(alignment.align(ours.steps, theirs.steps if theirs else ()))
        return Comparison(run=ours, other=theirs, steps=steps, verdict=verdict, diagnosis=diagnosis)

    def diagnose(self, name: str) -> Comparison:
        diagnosis, verdict = None, ""
        if catalogue.has_failed(self._journal, name):
            scorer, run, _ = self._for_run(name)
            diagnosis, verdict = scorer.diagnose(run, self._outcome_guards())
        else:
            run = trajectories.load_trajectory(self._journal, name)
        return Comparison(run=run, other=None, steps=(), verdict=verdict, diagnosis=diagnosis)

    def counted(self, guard: Guard) -> tuple[Guard, list[str]]:
        """A user's own Guard with its counts over all past calls, and the calls that it meets."""
        from aiobr_graph.rules.guard import rule, user_guards

        entry = next(each for each in self._adviser.stored().guards if each.guard.id == guard.id)
        with self._graph() as (_, graph):
            met = user_guards.calls_met(graph, entry)
        failures, calls, tasks = rule.tally(guard.kind, met)
        failed = tuple(case.step.id for case in met if case.bad)
        guard = replace(guard, failures=failures, calls=calls, tasks=tasks, evidence=failed)
        return guard, [case.step.id for case in met]

    def _for_run(self, name: str) -> tuple[scoring.Scorer, Trajectory, Head]:
        """A Scorer that knows the run as it is now, and the state of the journal that it read."""
        with self._lock, self._graph() as (head, graph):
            run = trajectories.load_trajectory(self._journal, name, until=head.seq)
            if run.retracted_at is not None:
                graph.runs.append(_without_outcome(run))
                return scoring.Scorer(graph), run, head
            if self._kept is None or not self._still_serves(*self._kept, head, name):
                self._kept = head, scoring.Scorer(graph)
            return self._kept[1], run, head

    def _still_serves(self, then: Head, scorer: scoring.Scorer, now: Head, name: str) -> bool:
        """No run is withdrawn or relabelled, and only a few others are new or longer."""
        known, index_of = scorer.survey.runs, scorer.survey.index_of
        changed = self._journal.sql.rows(
            "SELECT iri, retracted FROM runs WHERE seq > ?", (then.seq,)
        )
        return (
            then.generation == now.generation
            and len(changed) <= (_DRIFT * len(known) if len(known) >= _LARGE_LEDGER else 0)
            and not any(run == name or retracted for run, retracted in changed)
            and all(known[index_of[r]].outcome == "unknown" for r, _ in changed if r in index_of)
        )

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
        scorer, trajectory, head = self._for_run(run)
        if world_model != "llm":
            yield scorer, trajectory, scorer.world_model(world_model)
            return
        if not (endpoint and model):
            raise UsageError("the world model llm needs an endpoint and a model")
        place = llm.Endpoint(url=endpoint, model=model, timeout=timeout)
        triggers = scorer.triggers_near(run)
        with llm.remembering_model(self._journal, place, triggers, head) as projector:
            yield scorer, trajectory, projector


def _without_outcome(run: Trajectory) -> RunRow:
    """A retracted run can be looked at, but it is evidence for nothing and the graph omits it."""
    steps = tuple(
        StepRow(s.id, s.trigger, s.action or s.trigger, s.transition_type, Call(s).status, s.error)
        for s in run.steps
    )
    task = task_key(run.id, run.task, run.goal)
    return RunRow(run.id, run.goal or "", task, "unknown", run.first_version or 0, steps)
