"""A world model that assumes the same choice in the same state has the same effects."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from aiobr_graph.model.projections import Branch, Forecast
from aiobr_graph.model.runs import Trajectory, Transition
from aiobr_graph.rules.score.situations import Atlas
from aiobr_graph.text.names import short

_PRECEDENTS = 12


class DeterministicModel:
    """Finds the run that took the branch from the nearest state, and replays its deltas."""

    name = "deterministic"

    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas
        self._read = cache(atlas.experience.detail)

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
        atlas = self._atlas
        situation = atlas.named[branch.situation]
        runs = atlas.evidence(situation).get(branch.action)
        runs = runs or situation.taken.get(branch.action, [])
        return [
            (self._read(atlas.runs[run].id), atlas.step_of(run, situation, branch.action))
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
