"""Answers from what was learned: the policy's guess, corrected by how like cases ended."""

from dataclasses import replace

import numpy as np

from aiobr_graph.model.advice import Assessment, Pitfall, Suggestion
from aiobr_graph.prediction import payoff
from aiobr_graph.prediction.columns import Array
from aiobr_graph.prediction.features import Moment, RunSoFar
from aiobr_graph.prediction.learned_model import Fit, LearnedModel, PrecedentIndex
from aiobr_graph.prediction.precedents import UNKNOWN, likeness, scene, verdicts

_MOST_PRECEDENTS = 1_000
_MOST_EVIDENCE = 3
_NEIGHBOURS = 8
_REACH = 0.55
_LEAST_LIKENESS = 0.4


class Predictor:
    """Answers `suggest` and `assess`. It never changes, so threads can share it."""

    def __init__(self, knowledge: LearnedModel) -> None:
        self._fit = knowledge.fit
        self._cases = _joined(self._fit.cases, knowledge.recent) if self._fit else None
        self._pitfalls: dict[str | None, list[Pitfall]] = dict(knowledge.pitfalls)
        self._tools: dict[str | None, str] = dict(knowledge.tools)

    def suggest(self, so_far: RunSoFar, position: int, limit: int) -> list[Suggestion]:
        """What a run that succeeds would do after `position` steps, best first."""
        if self._fit is None or self._cases is None:
            return []
        choice = _Choice(self._fit, self._cases, so_far.moment(position))
        return [
            Suggestion(
                trigger=self._tools.get(action, action),
                action=action,
                probability=probability,
                evidence=choice.evidence(action),
                pitfalls=tuple(self._pitfalls.get(action, ())),
            )
            for action, probability in choice.ranking()[:limit]
        ]

    def assess(self, so_far: RunSoFar) -> Assessment:
        """The chance of success, were the run to end here."""
        if self._fit is None or self._fit.judge is None:
            return Assessment()
        return self._fit.judge.assess(so_far)


class _Choice:
    """The choice at one moment, and the past decisions that followed the same last action."""

    def __init__(self, fit: Fit, cases: PrecedentIndex, moment: Moment) -> None:
        self._fit, self._cases, self._precedents = fit, cases, cases.precedents
        self._goal = fit.goals.sketch(moment.groups["goal"])
        self._scene = fit.scenes.sketch(scene(moment))
        self._guess = fit.policy.probabilities([moment])[0]
        self._rows = np.flatnonzero(self._precedents.place == moment.place)[-_MOST_PRECEDENTS:]
        self._alike = self._likeness(self._rows)

    def ranking(self) -> list[tuple[str | None, float]]:
        actions, endings = (
            self._precedents.action[self._rows],
            self._precedents.ending[self._rows],
        )
        weights = self._weights()
        shares = self._habits(actions, payoff.aged(weights) * np.where(endings >= UNKNOWN, 1, 0.5))
        judged, won = verdicts(endings)
        if handicaps := payoff.handicaps(actions[judged], won, weights[judged]):
            # What a choice loses goes to those that were tried here, and not to any tool at all.
            tried = list(handicaps)
            kept = (shares[tried] + 1e-12) * np.exp(-np.minimum(list(handicaps.values()), 50))
            shares[tried] = kept * shares[tried].sum() / kept.sum()
        order = np.argsort(-shares, kind="stable").tolist()
        return [
            (self._cases.actions[at], min(float(shares[at]), 1.0)) for at in order if shares[at] > 0
        ]

    def evidence(self, action: str | None) -> tuple[str, ...]:
        """The most similar of the runs that took this action and ended best, here or elsewhere."""
        took = self._precedents.action == self._cases.actions.index(action)
        rows, alike = self._rows[took[self._rows]], self._alike[took[self._rows]]
        if not len(rows):
            rows = np.flatnonzero(took)[-_MOST_PRECEDENTS // 10 :]
            alike = self._likeness(rows)
        endings = self._precedents.ending[rows]
        best = endings == endings.max()
        runs = self._precedents.run[rows[best][np.argsort(alike[best], kind="stable")[::-1]]]
        return tuple(
            self._cases.runs[at] for at in list(dict.fromkeys(runs.tolist()))[:_MOST_EVIDENCE]
        )

    def _likeness(self, rows: Array) -> Array:
        """Alike in goal and scene, and to the policy, which knows what bears on the choice."""
        alike = likeness(
            (self._fit.goals, self._cases.goals[self._precedents.run[rows]], self._goal),
            (self._fit.scenes, self._precedents.scene[rows], self._scene),
        )
        return np.asarray(alike * self._precedents.agreement(rows, self._guess) ** 2)

    def _weights(self) -> Array:
        """Precedents within reach of the nearest few count in full, unless even those are far."""
        nearest = np.sort(self._alike)[-_NEIGHBOURS:]
        scale = max(_REACH * nearest.mean() if len(nearest) else 0, _LEAST_LIKENESS)
        return np.asarray(np.minimum(self._alike / scale, 1) ** 3)

    def _habits(self, actions: Array, weights: Array) -> Array:
        """The policy's shares. Actions too rare or too new for it get theirs among like cases."""
        guessed = [self._fit.policy.choices.index.get(name, -1) for name in self._cases.actions]
        votes = np.bincount(actions, weights, len(guessed)) / (weights.sum() + 0.05)
        inside = np.array(guessed) >= 0
        left = 1 - votes[~inside].sum()
        return np.asarray(np.where(inside, self._guess[guessed] * left, votes))


def _joined(older: PrecedentIndex, newer: PrecedentIndex | None) -> PrecedentIndex:
    if newer is None:
        return older
    actions = list(dict.fromkeys(older.actions + newer.actions))
    numbers = {action: number for number, action in enumerate(actions)}
    later = replace(
        newer.precedents,
        run=newer.precedents.run + len(older.runs),
        action=np.array([numbers[name] for name in newer.actions])[newer.precedents.action],
    )
    goals = np.concatenate([older.goals, newer.goals])
    return PrecedentIndex(older.runs + newer.runs, goals, actions, older.precedents.then(later))
