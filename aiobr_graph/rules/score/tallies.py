"""Which runs count at a Situation, and the success rate that they give."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from aiobr_graph.model.experience import RunOutline
from aiobr_graph.rules.statistics import chi_squared_tail, clustered_interval

if TYPE_CHECKING:
    import numpy as np

Choice = str | None
"""An action, or None for stopping."""
Arms = dict[Choice, list[int]]

WINDOW = 1000
_MIN_SEGMENT = 8
_CHANGE_LEVEL = 0.0005


def in_order(choices: Sequence[Choice] | Arms) -> list[Choice]:
    """By name, with stopping last."""
    return sorted(choices, key=lambda choice: (choice is None, choice or ""))


def current_evidence(taken: Arms, won: Sequence[bool | None]) -> Arms:
    """The labelled runs since the success rates last changed, at most `WINDOW` a choice.

    Old runs are dropped and not down-weighted. While the world stands still they all count, and
    the counts in a lesson are plain ones; once it has changed, none of them misleads.
    """
    arms = {c: [run for run in runs if won[run] is not None][-WINDOW:] for c, runs in taken.items()}
    while (start := _change(arms, won)) is not None:
        arms = {choice: [run for run in runs if run >= start] for choice, runs in arms.items()}
    return arms


def _change(arms: Arms, won: Sequence[bool | None]) -> int | None:
    """The run from which the rates differ most from those before, by a likelihood-ratio test."""
    import numpy as np

    tested = [runs for runs in arms.values() if len(runs) >= _MIN_SEGMENT]
    if sum(map(len, tested)) < 3 * _MIN_SEGMENT:
        return None

    def fit(wins: "np.ndarray", runs: "np.ndarray") -> "np.ndarray":
        won, lost, both = (n * np.log(np.maximum(n, 1)) for n in (wins, runs - wins, runs))
        return np.asarray(won + lost - both)

    starts = np.sort(np.concatenate(tested))[_MIN_SEGMENT : 1 - _MIN_SEGMENT]
    ratio = np.zeros(len(starts))
    for runs in tested:
        wins = np.cumsum([0, *[won[run] for run in runs]])
        before, size = np.searchsorted(runs, starts), np.array(len(runs))
        apart = fit(wins[before], before) + fit(wins[-1] - wins[before], size - before)
        ratio += 2 * (apart - fit(wins[-1], size))
    best = int(ratio.round(9).argmax())
    return int(starts[best]) if chi_squared_tail(ratio[best], len(tested)) < _CHANGE_LEVEL else None


def estimate(runs: Sequence[RunOutline]) -> tuple[float, float, float]:
    """A success rate with its 95% interval, from one labelled run or more.

    The rate is the mean under Jeffreys' prior, so that one run never reads as a certainty.
    """
    outcomes = [(run.task, run.outcome == "success") for run in runs]
    wins = sum(won for _, won in outcomes)
    return round((wins + 0.5) / (len(runs) + 1), 4), *clustered_interval(outcomes)
