"""The default world model: how the runs ended that took a branch in the same Situation.

The rate is that of whole runs. Multiplying chances along a walk would be wrong, because a
Situation remembers one step, and the branch would be forgotten wherever two paths meet again.
The walk only says which way a branch most likely goes.
"""

import math
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

from aiobr_graph.model.projections import Branch, Forecast
from aiobr_graph.rules.score.situations import Atlas, Situation
from aiobr_graph.rules.score.tallies import Choice, estimate

if TYPE_CHECKING:
    import networkx as nx

_WALKED = 200
_AHEAD = 40
_Node = tuple[str, str]
_START, _END = ("", "start"), ("", "end")


def empirical_forecast(atlas: Atlas, situation: Situation, choice: Choice) -> Forecast:
    runs = atlas.evidence(situation).get(choice)
    if not runs:
        return Forecast()
    expected, low, high = estimate([atlas.runs[run] for run in runs])
    return Forecast(expected_success=expected, low=low, high=high, support=len(runs))


class EmpiricalModel:
    name = "empirical"

    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas

    def project(self, branch: Branch) -> Forecast:
        situation, choice = self._atlas.named[branch.situation], branch.action
        actions = self._likeliest_path(situation, choice)
        path = tuple(self._atlas.trigger_of(action) or "" for action in actions)
        return replace(
            empirical_forecast(self._atlas, situation, choice), path=path, actions=actions
        )

    def _likeliest_path(self, situation: Situation, choice: Choice) -> tuple[str, ...]:
        """The actions from the branch to the end, by the likeliest walk of those who took it."""
        import networkx as nx

        if choice is None:
            return ()
        runs = self._atlas.evidence(situation).get(choice) or situation.taken.get(choice)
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
            run, at = self._atlas.runs[index], self._atlas.step_of(index, situation, choice)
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
