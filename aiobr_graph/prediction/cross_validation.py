"""Cross-validation on a ledger's own runs, grouped by task, beside simple baselines."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from aiobr_graph.model.advice import Measurement
from aiobr_graph.model.runs import Trajectory
from aiobr_graph.prediction import sample
from aiobr_graph.prediction.advisor import Predictor
from aiobr_graph.prediction.columns import Array, terms, words
from aiobr_graph.prediction.features import RunSoFar
from aiobr_graph.prediction.learning import study
from aiobr_graph.prediction.precedents import Rarity, likeness
from aiobr_graph.rules.graph import Graph, RunRow

_BUDGET = 10_000
_RETRIEVED = 5
_STEP_METHODS = ("suggest", "suggest without cues", "retrieval", "commonest tool")


def cross_validate(graph: Graph, folds: int) -> list[Measurement]:
    """The measures that these runs allow: none for one task, and no AUC for one outcome."""
    runs = sample.spread(graph.runs, _BUDGET)
    detail = cache(graph.trajectory)
    exemplary = "success" if any(run.outcome == "success" for run in runs) else "unknown"
    hits: list[list[bool]] = []
    verdicts: list[tuple[bool, float, int]] = []
    for train, test in _folds(runs, folds):
        advisor = Predictor(study(train, detail))
        baselines = _Baselines([run for run in train if run.outcome == exemplary])
        for row in test:
            run = detail(row.id)
            if row.outcome == exemplary:
                hits += _hits(run, advisor, baselines)
            chance = advisor.assess(RunSoFar(run.goal, run.steps, None)).probability
            if row.outcome != "unknown" and chance is not None:
                verdicts.append((row.outcome == "success", chance, -len(run.steps)))
    return _accuracies(hits) + _areas(verdicts)


def _folds(runs: Sequence[RunRow], folds: int) -> Iterator[tuple[list[RunRow], list[RunRow]]]:
    """Runs without a task are grouped by goal, so that no repeat is tested on its twin."""
    groups = [run.task.removeprefix("task ") for run in runs]
    hashes = {group: zlib.crc32(group.encode("utf-8", "surrogatepass")) for group in groups}
    if len(hashes) < 4 * folds:
        # So few hashes could all fall into one fold.
        hashes = {group: number for number, group in enumerate(hashes)}
    numbers = [hashes[group] % folds for group in groups]
    for fold in sorted(set(numbers)) if len(set(numbers)) > 1 else ():
        train = [run for run, number in zip(runs, numbers, strict=True) if number != fold]
        yield train, [run for run, number in zip(runs, numbers, strict=True) if number == fold]


class _Baselines:
    """What one would do without learning: copy like runs, or call the commonest tool."""

    def __init__(self, runs: Sequence[RunRow]) -> None:
        self._runs = runs
        goals = [terms(words(run.goal)) for run in runs]
        self._rarity = Rarity.of(goals)
        self._goals = np.array([self._rarity.sketch(goal) for goal in goals])
        calls = Counter(step.action for run in runs for step in run.steps)
        self.commonest = max(calls, key=calls.__getitem__, default=None)

    def retrieved(self, goal: str | None) -> dict[str | None, str]:
        """What follows each action, by the votes of the runs with the nearest goals."""
        if not self._runs:
            return {}
        alike = likeness((self._rarity, self._goals, self._rarity.sketch(terms(words(goal)))))
        votes: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
        for number in np.argsort(-alike, kind="stable")[:_RETRIEVED]:
            actions = [step.action for step in self._runs[number].steps]
            for last, following in zip([None, *actions], actions, strict=False):
                votes[last][following] += 1
        return {last: counts.most_common(1)[0][0] for last, counts in votes.items()}


def _hits(run: Trajectory, advisor: Predictor, baselines: _Baselines) -> Iterator[list[bool]]:
    """For each step, whether each method named it. A suggestion to stop counts as wrong."""
    heard = RunSoFar(run.goal, run.steps, None)
    deaf = RunSoFar(run.goal, [replace(step, cue=None) for step in run.steps], None)
    retrieved = baselines.retrieved(run.goal)
    for at in sample.positions(heard)[:-1]:
        guesses = [
            *(advisor.suggest(so_far, at, 1)[0].action for so_far in (heard, deaf)),
            retrieved.get(heard.steps[at - 1].action if at else None, baselines.commonest),
            baselines.commonest,
        ]
        yield [guess == heard.steps[at].action for guess in guesses]


def _accuracies(hits: Sequence[Sequence[bool]]) -> list[Measurement]:
    return [
        Measurement(
            measure="next step", method=method, value=sum(each) / len(each), cases=len(each)
        )
        for method, each in zip(_STEP_METHODS, zip(*hits, strict=True), strict=False)
    ]


def _areas(verdicts: Sequence[tuple[bool, float, int]]) -> list[Measurement]:
    if len({won for won, _, _ in verdicts}) < 2:
        return []
    won, *scores = (np.array(column) for column in zip(*verdicts, strict=True))
    return [
        Measurement(measure="outcome", method=method, value=_area(won, each), cases=len(won))
        for method, each in zip(("assess", "fewer steps"), scores, strict=True)
    ]


def _area(won: Array, scores: Array) -> float:
    """The chance that a success outscores a failure, ties counting half: the ROC AUC."""
    return float(np.sign(scores[won][:, None] - scores[~won]).mean() + 1) / 2
