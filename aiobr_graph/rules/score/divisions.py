"""Dividing a group of goals on a word that changes what agents do, or how their runs end.

Goals that differ in one word can be different tasks. Left together, an action that the hard ones
attract would take the blame for their failures. A group is examined only at fixed sizes, on the
runs it had by then, so a division stands as more runs arrive.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import NormalDist
from typing import TYPE_CHECKING

from aiobr_graph.model.experience import RunOutline

if TYPE_CHECKING:
    import numpy as np

_FIRST_LOOK = 16
_WINDOW = 1500
_MAX_DEPTH = 10
_MIN_SIDE = 5
_MAX_WORDS = 128
_MAX_ACTIONS = 32
_FALSE_DIVISIONS = 0.02
_MIN_GAP = 0.1


@dataclass(frozen=True)
class Division:
    """The goals have this word, or lack it. `witness` is a run whose goal has it."""

    word: str
    present: bool
    witness: int

    def __str__(self) -> str:
        return ("+" if self.present else "-") + self.word


def conduct_of(runs: Sequence[RunOutline]) -> list[frozenset[str]]:
    """How each run ended, and the actions that it took. Runs that agree share one set."""
    sets = (frozenset([f"outcome {r.outcome}", *[s.action for s in r.steps]]) for r in runs)
    known: dict[frozenset[str], frozenset[str]] = {}
    return [known.setdefault(each, each) for each in sets]


def divide(
    members: list[int],
    conduct: Sequence[frozenset[str]],
    words: Sequence[frozenset[str]],
    conditions: tuple[Division, ...] = (),
) -> Iterator[tuple[tuple[Division, ...], list[int]]]:
    """The parts of a group, each with the conditions that lead to it."""
    looks = _looks(members) if len(conditions) < _MAX_DEPTH else ()
    word = next(filter(None, (_telling_word(seen, conduct, words) for seen in looks)), None)
    if word is None:
        yield conditions, members
        return
    having = [index for index in members if word in words[index]]
    lacking = [index for index in members if word not in words[index]]
    for present, part in ((True, having), (False, lacking)):
        yield from divide(part, conduct, words, (*conditions, Division(word, present, having[0])))


def _looks(members: list[int]) -> Iterator[list[int]]:
    size = _FIRST_LOOK
    while size <= len(members):
        yield members[max(0, size - _WINDOW) : size]
        size += min(size // 4, _WINDOW)


def _telling_word(
    seen: list[int], conduct: Sequence[frozenset[str]], words: Sequence[frozenset[str]]
) -> str | None:
    """The word most strongly tied to success or to the use of an action, if beyond chance."""
    import numpy as np

    goals = [words[index] for index in seen]
    candidates = varying(goals, _MIN_SIDE, _MAX_WORDS)
    if not candidates:
        return None
    deeds = [conduct[index] for index in seen]
    traits = varying(deeds, _MIN_SIDE, _MAX_ACTIONS)
    if not traits:
        return None
    has, does = indicators(goals, candidates), indicators(deeds, traits)
    size, having, doing = len(seen), has.sum(axis=0)[:, None], does.sum(axis=0)[None, :]
    excess = np.abs(has.T @ does - having * doing / size)
    spread = np.sqrt(having * (size - having) * doing * (size - doing) / (size**2 * (size - 1)))
    gap = excess * size / (having * (size - having))
    strength = np.where(gap >= _MIN_GAP, (excess - 0.5) / spread, 0).max(axis=1).round(9)
    needed = -NormalDist().inv_cdf(_FALSE_DIVISIONS / (2 * excess.size))
    return candidates[int(strength.argmax())] if strength.max() > needed else None


def varying(rows: Sequence[frozenset[str]], least: int, limit: int) -> list[str]:
    """The items that at least `least` rows have and as many lack, commonest first."""
    counts = Counter(chain.from_iterable(rows))
    kept = [(-n, -len(item), item) for item, n in counts.items() if least <= n <= len(rows) - least]
    return [item for _, _, item in sorted(kept)[:limit]]


def indicators(rows: Sequence[frozenset[str]], items: list[str]) -> "np.ndarray":
    """A matrix with a 1 where the row has the item."""
    import numpy as np

    column = {item: number for number, item in enumerate(items)}
    width, wanted = len(items), frozenset(items)
    matrix = np.zeros(len(rows) * width)
    matrix[[n * width + column[item] for n, row in enumerate(rows) for item in row & wanted]] = 1
    return matrix.reshape(len(rows), width)
