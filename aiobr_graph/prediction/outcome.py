"""Whether a run has succeeded: a logistic regression that knows how unsure its weights are."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from aiobr_graph.model.advice import Assessment
from aiobr_graph.prediction.columns import (
    CUES,
    PAYLOADS,
    Array,
    Group,
    Terms,
    encode,
    readable,
    terms,
)
from aiobr_graph.prediction.features import PAYLOADS_READ, RunSoFar

_LEVELS = (1, 2, 3, 5, 8, 13, 21, 34, 55, 100, 200, 500)

GROUPS = {
    "tools": Group(0.5, pooled=False),
    "errors": Group(0.6, pooled=False),
    "pairs": Group(0.5, pooled=False),
    "length": Group(0.5, pooled=False),
    "last": Group(0.7, pooled=False),
    "goal": Group(1.0),
    "dialogue": Group(1.0, CUES),
    "facts": Group(1.0, PAYLOADS),
    "choices": Group(1.5, PAYLOADS),
    "size": Group(0.5, PAYLOADS, pooled=False),
}


def describe(so_far: RunSoFar) -> dict[str, Terms]:
    """A whole run as groups of terms. What was said after its last step is left out."""
    steps, late = so_far.steps, so_far.steps[-PAYLOADS_READ:]
    actions = [step.action for step in steps]
    failed = [step.action for step in steps if step.failed]
    counts = Counter(actions).items()
    return {
        "tools": terms(level for name, count in counts for level in _levels(name, count)),
        "errors": terms([*failed, *_levels("", len(failed))]),
        "pairs": terms(f"{first}\n{second}" for first, second in pairwise(["", *actions, ""])),
        "length": terms(_levels("", len(steps))),
        "last": terms([steps[-1].label if steps else ""]),
        "goal": so_far.goal.words,
        "dialogue": Terms().union(*(step.cue.words for step in late)),
        "facts": Terms().union(*(step.facts for step in late)),
        "choices": Terms().union(*(step.choices for step in late)),
        "size": terms(_levels("", max((step.argument_count for step in late), default=0))),
    }


@dataclass(frozen=True)
class OutcomeModel:
    """Weights on centred features, the intercept last, and their covariance.

    `shrinkage` is how far the penalty is likely to have pulled each weight towards zero.
    """

    keys: Array
    means: Array
    weights: Array
    shrinkage: Array
    covariance: Array
    support: int

    def assess(self, so_far: RunSoFar) -> Assessment:
        entries = encode(GROUPS, [describe(so_far)], self.keys)
        row = -self.means.astype(np.float64)
        row[entries.columns] += entries.values
        # What the caller cannot report is taken to be as usual, and not to be absent.
        row *= readable(GROUPS, self.keys, so_far.channels(len(so_far.steps)))
        row = np.append(row, 1).astype(np.float32)
        score = float(row @ self.weights)
        margin = 1.96 * math.sqrt(max(float(row @ self.covariance @ row), 0))
        pulled = float(row @ self.shrinkage)
        low, high = score + min(pulled, 0) - margin, score + max(pulled, 0) + margin
        return Assessment(
            probability=_chance(score), low=_chance(low), high=_chance(high), support=self.support
        )


def _levels(name: str, count: int) -> list[str]:
    return [f"{name}\n{level}" for level in _LEVELS if level <= count]


def _chance(score: float) -> float:
    return (1 + math.tanh(score / 2)) / 2
