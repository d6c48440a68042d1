"""The two world models that need no language model.

The empirical one says how the runs ended that took a branch in the same Situation. Its rate is that
of whole runs: a Situation remembers one step, so multiplying chances along a walk would forget the
branch wherever two paths meet again. The walk only says which way a branch most likely goes.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from aiobr_graph.model.projections import Branch, Forecast
from aiobr_graph.model.runs import Trajectory, Transition
from aiobr_graph.rules.counterfactuals.situations import Choice, Situation, Survey, estimate
from aiobr_graph.text.names import short

if TYPE_CHECKING:
    import networkx as nx

_WALKED = 200
_AHEAD = 40
_Node = tuple[str, str]
_START, _END = ("", "start"), ("", "end")


def empirical_forecast(survey: Survey, situation: Situation, choice: Choice) -> Forecast:
    runs = survey.evidence(situation).get(choice)
    if not runs:
        return Forecast()
    expected, low, high = estimate([survey.runs[run] for run in runs])
    return Forecast(expected_success=expected, low=low, high=high, support=len(runs))


class EmpiricalModel:
    name = "empirical"

    def __init__(self, survey: Survey) -> None:
        self._survey = survey

    def project(self, branch: Branch) -> Forecast:
        situation, choice = self._survey.named[branch.situation], branch.action
        actions = self._likeliest_path(situation, choice)
        path = tuple(self._survey.trigger_of(action) or "" for action in actions)
        return replace(
            empirical_forecast(self._survey, situation, choice), path=path, actions=actions
        )

    def _likeliest_path(self, situation: Situation, choice: Choice) -> tuple[str, ...]:
        """The actions from the branch to the end, by the likeliest walk of those who took it."""
        import networkx as nx

        if choice is None:
            return ()
        runs = self._survey.evidence(situation).get(choice) or situation.taken.get(choice)
        if not runs:
            return (choice,)
        graph = self._follows_graph(runs[-_WALKED:], situation, choice)
        walk = nx.dijkstra_path(graph, _START, _END)
        return tuple(action for action, _ in walk[1:-1])

    def _follows_graph(
        self, runs: list[int], situation: Situation, choice: str
    ) -> "nx.DiGraph[_Node]":
        import networkx as nx

        follows: Counter[tuple[_Node, _Node]] = Counter()
        for index in runs:
            run, at = self._survey.runs[index], self._survey.step_of(index, situation, choice)
            # Of a long run, what comes next and how it ends.
            steps = (
                *run.steps[at : at + _AHEAD],
                *run.steps[max(at + _AHEAD, len(run.steps) - _AHEAD) :],
            )
            rest = [(step.action, step.status) for step in steps]
            follows.update(pairwise([_START, *rest, _END]))
        leaving: Counter[_Node] = Counter()
        for (source, _), count in follows.items():
            leaving[source] += count
        graph: nx.DiGraph[_Node] = nx.DiGraph()
        graph.add_weighted_edges_from(
            (source, target, math.log(leaving[source] / count))
            for (source, target), count in follows.items()
        )
        return graph


_PRECEDENTS = 12


class DeterministicModel:
    """Finds the run that took the branch from the nearest state, and replays its deltas."""

    name = "deterministic"

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._read = cache(survey.graph.trajectory)

    def project(self, branch: Branch) -> Forecast:
        precedents = self._precedents(branch)
        if not precedents and branch.alternative is None:
            return Forecast(state=branch.state, note="no run has stopped here")
        if not precedents:
            return Forecast(path=(branch.alternative or "",), note="no run has taken this branch")
        run, at = min(precedents, key=lambda precedent: _distance(branch, *precedent))
        expected = {"success": 1.0, "failure": 0.0}.get(run.outcome)
        return Forecast(
            expected_success=expected,
            support=int(expected is not None),
            path=tuple(step.trigger for step in run.steps[at:]),
            actions=tuple(step.action or step.trigger for step in run.steps[at:]),
            state=_replayed(branch.state, run.steps[at:]),
            note=f"replays {short(run.id)}",
        )

    def _precedents(self, branch: Branch) -> list[tuple[Trajectory, int]]:
        """Runs that took the branch, newest first, each with the index of the step that did."""
        if branch.taken:
            return [(self._read(branch.run), len(branch.steps))]
        survey = self._survey
        situation = survey.named[branch.situation]
        runs = survey.evidence(situation).get(branch.action)
        runs = runs or situation.taken.get(branch.action, [])
        return [
            (self._read(survey.runs[run].id), survey.step_of(run, situation, branch.action))
            for run in reversed(runs[-_PRECEDENTS:])
        ]


def state_before(run: Trajectory, at: int) -> Mapping[str, Any]:
    return run.steps[at - 1].state if at else run.values or {}


def _distance(branch: Branch, run: Trajectory, at: int) -> tuple[int, int]:
    """How many values differ between the two states, and then how many earlier triggers."""
    ours, theirs = branch.state, state_before(run, at)
    earlier = {step.trigger for step in branch.steps} ^ {step.trigger for step in run.steps[:at]}
    return sum(ours.get(key) != theirs.get(key) for key in {*ours, *theirs}), len(earlier)


def _replayed(state: Mapping[str, Any], steps: Iterable[Transition]) -> dict[str, Any]:
    values = dict(state)
    for step in steps:
        for key, (_, after) in (step.delta or {}).items():
            if after is None:
                values.pop(key, None)
            else:
                values[key] = after
    return values
