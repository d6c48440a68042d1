"""What successful runs do next: a conditional logit over the commonest actions and stopping."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aiobr_graph.prediction.columns import CUES, PAYLOADS, Array, Entries, encode, terms, words
from aiobr_graph.prediction.features import GROUPS, Moment

# Signs have one weight for all actions, so what is learned of one holds for the rare ones too.
_REPEATS = {
    "always": 0,
    "failed": 0,
    "spoke": CUES,
    "silent": CUES,
    "listed left": PAYLOADS,
    "listed done": PAYLOADS,
    "named left": CUES | PAYLOADS,
    "named done": CUES | PAYLOADS,
}
_MENTIONS = ("goal", "cue", "last line", "latest cue", "dialogue")
SIGN_CHANNELS = np.array(
    [0, *_REPEATS.values(), *(GROUPS[name].channels for name in _MENTIONS for _ in range(2))]
)


@dataclass(frozen=True)
class Choices:
    """The actions that a policy chooses among. None is stopping."""

    actions: list[str | None]

    def signs(self, moment: Moment) -> Array:
        """For each action: was it used, would it be a repeat, and has the user named it."""
        found = np.zeros((len(self.actions), len(SIGN_CHANNELS)), np.float32)
        found[:, 0] = [action in moment.seen for action in self.actions]
        if moment.last is not None and moment.last in self.index:
            repeats = [sign in moment.repeats for sign in _REPEATS]
            found[self.index[moment.last], 1 : 1 + len(_REPEATS)] = repeats
        for number, name in enumerate(_MENTIONS):
            column = 1 + len(_REPEATS) + 2 * number
            for word in sorted(moment.groups[name] & self._name_words):
                found[:, column] += self._names[word]
            found[:, column + 1] = found[:, column] * (1 - found[:, 0])
        return found

    @cached_property
    def index(self) -> dict[str | None, int]:
        return {action: number for number, action in enumerate(self.actions)}

    @cached_property
    def _name_words(self) -> frozenset[int]:
        return frozenset(self._names)

    @cached_property
    def _names(self) -> dict[int, Array]:
        """Each word's share of each action's name. A word in many names has a small share."""
        names = [terms(words((action or "").rpartition("/")[2])) for action in self.actions]
        spread = Counter(word for name in names for word in name)
        totals = [sum(1 / spread[word] for word in sorted(name)) or 1 for name in names]
        return {
            word: np.array([word in name for name in names]) / count / totals
            for word, count in spread.items()
        }


@dataclass(frozen=True)
class Head:
    """The weights for callers who report one set of channels. The others' weights are zero."""

    weights: Array
    signs: Array
    bias: Array


@dataclass(frozen=True)
class Policy:
    """`heads[head_of[channels]]` answers a caller who reports those channels."""

    choices: Choices
    keys: Array
    heads: list[Head]
    head_of: list[int]

    def probabilities(self, moments: Sequence[Moment]) -> Array:
        """A row for each moment, with a column for each of the choices."""
        entries = encode(GROUPS, [moment.groups for moment in moments], self.keys)
        return self.weigh(entries, moments, [self.choices.signs(moment) for moment in moments])

    def weigh(
        self, entries: Entries, moments: Sequence[Moment], signs: Sequence[Array] | Array
    ) -> Array:
        """The same, from moments that are encoded already."""
        bounds = np.searchsorted(entries.rows, np.arange(len(moments) + 1))
        scores = np.empty((len(moments), len(self.choices.actions)))
        for row, moment in enumerate(moments):
            head = self.heads[self.head_of[moment.channels]]
            cells = slice(bounds[row], bounds[row + 1])
            scores[row] = entries.values[cells] @ head.weights[entries.columns[cells]]
            scores[row] += signs[row] @ head.signs + head.bias
        return softmax(scores)


def softmax(scores: Array) -> Array:
    """Scores along the last axis as shares that add up to one."""
    odds: Array = np.exp(scores - scores.max(axis=-1, keepdims=True))
    odds /= odds.sum(axis=-1, keepdims=True)
    return odds
