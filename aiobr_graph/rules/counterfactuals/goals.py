"""Groups of like goals.

A run joins the earliest goal that is enough like its own, so later runs never move earlier ones.
A group is then divided on any word that changes what agents do or how their runs end. Otherwise an
action that the hard tasks attract would take the blame for their failures. A group is examined
only at fixed sizes, on the runs it had by then, so a division stands as more runs arrive.
"""

import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from statistics import NormalDist
from typing import TYPE_CHECKING

from aiobr_graph.rules.graph import RunRow
from aiobr_graph.text.names import mint
from aiobr_graph.text.words import ASKING_WORDS, STOP_WORDS, has_digit, paired, split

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


def conduct_of(runs: Sequence[RunRow]) -> list[frozenset[str]]:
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


# The share of their words that like goals have in common. One word alone has to be half.
_LIKENESS = 0.24
# Both bounds keep the search for a leader constant in the size of the ledger.
_LEADERS_A_WORD = 16
_CANDIDATES = 6
_MOST_WORDS = 48
_NAME = re.compile(r"(?<=[\w,]) [A-Z][a-z]+\b")


@dataclass(frozen=True, eq=False)
class GoalGroup:
    """Runs with like goals, by their place in the ledger, and the words that set them apart."""

    id: str
    runs: tuple[int, ...]
    conditions: tuple[Division, ...]
    founder: int


def words_of(goal: str) -> frozenset[str]:
    """The first distinct words, without case."""
    found = [word.casefold() for word in split(goal)]
    return frozenset(list(dict.fromkeys(found if goal.isascii() else paired(found)))[:_MOST_WORDS])


def topic_of(goal: str) -> frozenset[str]:
    """The words that say what kind of goal it is: no courtesies, names, ids or numbers."""
    topics = (words_of(text) - STOP_WORDS - ASKING_WORDS for text in (_NAME.sub("", goal), goal))
    plain = (frozenset(w for w in topic if not has_digit(w)) for topic in topics)
    return next(filter(None, plain), frozenset())


def group_goals(
    base: str, runs: Sequence[RunRow], words: Sequence[frozenset[str]]
) -> list[GoalGroup]:
    groups, conduct = [], conduct_of(runs)
    for leader, members in _by_leader(runs).items():
        for conditions, part in divide(members, conduct, words):
            name = mint(base, "goals", " ".join(sorted(leader)), *map(str, conditions))
            groups.append(GoalGroup(name, tuple(part), conditions, members[0]))
    return groups


def _by_leader(runs: Sequence[RunRow]) -> dict[frozenset[str], list[int]]:
    leaders, topic = _Leaders(), cache(topic_of)
    of_task: dict[str, frozenset[str]] = {}
    members: dict[frozenset[str], list[int]] = {}
    for index, run in enumerate(runs):
        leader = of_task.get(run.task)
        if leader is None:
            leader = of_task[run.task] = leaders.nearest(topic(run.goal))
        members.setdefault(leader, []).append(index)
    return members


class _Leaders:
    """The topics that founded a group, indexed by their words."""

    def __init__(self) -> None:
        self._topics: list[frozenset[str]] = []
        self._by_word: dict[str, deque[int]] = {}
        self._settled: dict[frozenset[str], frozenset[str]] = {}

    def nearest(self, topic: frozenset[str]) -> frozenset[str]:
        """The leader most like the topic, which becomes one itself if none is near."""
        if topic not in self._settled:
            self._settled[topic] = self._search(topic) or self._found(topic)
        return self._settled[topic]

    def _search(self, topic: frozenset[str]) -> frozenset[str] | None:
        shared = Counter(chain.from_iterable(self._by_word.get(word, ()) for word in sorted(topic)))
        best, nearest = _LIKENESS, None
        for number, _ in shared.most_common(_CANDIDATES):
            leader = self._topics[number]
            common = len(topic & leader)
            likeness = common / len(topic | leader)
            if likeness > best and (common > 1 or likeness >= 0.5):
                best, nearest = likeness, leader
        return nearest

    def _found(self, topic: frozenset[str]) -> frozenset[str]:
        for word in topic:
            self._by_word.setdefault(word, deque(maxlen=_LEADERS_A_WORD)).append(len(self._topics))
        self._topics.append(topic)
        return topic
