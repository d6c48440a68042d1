"""Whether one choice does better than another, comparing like with like.

The test is Cochran, Mantel and Haenszel's. Repeats of a task are compared only with each other,
and tasks that were run once share a stratum with their like goals.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from aiobr_graph.rules.counterfactuals.goals import indicators, varying
from aiobr_graph.rules.counterfactuals.situations import Choice, Situation, Survey, in_order
from aiobr_graph.rules.statistics import mantel_haenszel, two_sided

_MAX_ARMS = 8
_MAX_COVARIATES = 200
_MAX_ADJUSTED = 3000
_RIDGE = 0.5

_Tally = dict[str | None, tuple[list[int], int]]
"""For each stratum, the runs that made a choice and how many of them succeeded."""


@dataclass(frozen=True)
class Comparison:
    """Two choices at one Situation, with the runs of the strata in which both were made.

    `excess` is how many more successes the first had than it would by chance, and `weight` is
    what turns that into a difference between rates.
    """

    situation: Situation
    first: Choice
    second: Choice
    strata: tuple[tuple[list[int], list[int]], ...]
    excess: float
    variance: float
    weight: float

    def reversed(self) -> "Comparison":
        strata = tuple((second, first) for first, second in self.strata)
        return Comparison(
            self.situation,
            self.second,
            self.first,
            strata,
            -self.excess,
            self.variance,
            self.weight,
        )


@dataclass(frozen=True)
class Contrast:
    """The same two choices after the same step, for one group of goals or for several."""

    parts: tuple[Comparison, ...]

    @property
    def better(self) -> Choice:
        return self.parts[0].first

    @property
    def worse(self) -> Choice:
        return self.parts[0].second

    @property
    def variance(self) -> float:
        return sum(part.variance for part in self.parts)

    @property
    def gain(self) -> float:
        """The difference in success rates, within strata."""
        weight = sum(part.weight for part in self.parts)
        return sum(part.excess for part in self.parts) / weight if weight else 0.0

    @property
    def p_value(self) -> float:
        excess = abs(sum(part.excess for part in self.parts))
        return two_sided(excess - 0.5, self.variance)

    def runs(self, side: int) -> list[int]:
        """The runs that made the better choice (side 0) or the worse (side 1)."""
        return [run for part in self.parts for stratum in part.strata for run in stratum[side]]


def contrast_of(parts: Sequence[Comparison]) -> Contrast:
    """With the choice that did better first."""
    ahead = sum(part.excess for part in parts) >= 0
    return Contrast(tuple(part if ahead else part.reversed() for part in parts))


def comparisons(survey: Survey, situation: Situation) -> Iterator[Comparison]:
    """Each pair of the commonest choices that can be compared at all."""
    if len(situation.taken) < 2:
        return
    arms = survey.evidence(situation)
    commonest = sorted(in_order(arms), key=lambda choice: -len(arms[choice]))[:_MAX_ARMS]
    tallies = {choice: _tally(survey, arms[choice]) for choice in commonest}
    for first, second in combinations(in_order(commonest), 2):
        if tallies[first].keys().isdisjoint(tallies[second]):
            continue
        comparison = _compared(situation, first, second, tallies[first], tallies[second])
        if comparison.strata:
            yield comparison


def compare(
    survey: Survey, situation: Situation, first: Choice, second: Choice, *, without: int = -1
) -> Comparison:
    arms = survey.evidence(situation)
    ours, theirs = ([run for run in arms.get(c, ()) if run != without] for c in (first, second))
    return _compared(situation, first, second, _tally(survey, ours), _tally(survey, theirs))


def _tally(survey: Survey, runs: list[int]) -> _Tally:
    strata: dict[str | None, list[int]] = {}
    tasks, repeated, won = survey.tasks, survey.repeated, survey.won
    for run in runs:
        strata.setdefault(tasks[run] if tasks[run] in repeated else None, []).append(run)
    return {task: (part, [won[run] for run in part].count(True)) for task, part in strata.items()}


def _compared(
    situation: Situation, first: Choice, second: Choice, ours: _Tally, theirs: _Tally
) -> Comparison:
    shared = [task for task in ours if task in theirs and ours[task] != theirs[task]]
    strata = tuple((ours[task][0], theirs[task][0]) for task in shared)
    counts = ((ours[t][1], len(ours[t][0]), theirs[t][1], len(theirs[t][0])) for t in shared)
    return Comparison(situation, first, second, strata, *mantel_haenszel(counts))


def adjusted_p_value(survey: Survey, contrast: Contrast) -> float:
    """The p-value once the goal's words and the earlier steps have explained what they can.

    Both the choice and the outcome are regressed on those, and what is left of each is compared.
    This catches confounding that is spread over many words, none of which divided the group.
    """
    import numpy as np

    rows: list[frozenset[str]] = []
    spans, observed = [], []
    for part, a, b in _first_strata(contrast):
        spans.append(slice(len(rows), len(rows) + len(a) + len(b)))
        for side, choice, runs in ((1, part.first, a), (0, part.second, b)):
            rows += [_known_before(survey, run, part.situation, choice) for run in runs]
            observed += [(side, bool(survey.won[run])) for run in runs]
    known = indicators(rows, varying(rows, 2, _MAX_COVARIATES))
    left = np.array(observed, dtype=float)
    for span in spans:
        known[span] -= known[span].mean(axis=0)
        left[span] -= left[span].mean(axis=0)
    gram = known.T @ known + _RIDGE * np.eye(known.shape[1])
    left -= known @ np.linalg.solve(gram, known.T @ left)
    products = left[:, 0] * left[:, 1]
    return two_sided(round(products.sum(), 9), round((products**2).sum(), 9))


def _first_strata(contrast: Contrast) -> Iterator[tuple[Comparison, list[int], list[int]]]:
    size = 0
    for part in contrast.parts:
        for a, b in part.strata:
            yield part, a, b
            size += len(a) + len(b)
            if size >= _MAX_ADJUSTED:
                return


def _known_before(
    survey: Survey, index: int, situation: Situation, choice: Choice
) -> frozenset[str]:
    earlier = survey.runs[index].steps[: survey.step_of(index, situation, choice)]
    return survey.words[index] | {f"{step.status} {step.action}" for step in earlier}
