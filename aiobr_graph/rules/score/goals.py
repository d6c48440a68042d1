"""Groups of like goals.

A run joins the earliest goal that is enough like its own, so later runs never move earlier ones.
A group is then divided wherever one word turns out to matter (see `divisions`).
"""

import re
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain

from aiobr_graph.model.experience import RunOutline
from aiobr_graph.rules.score.divisions import Division, conduct_of, divide
from aiobr_graph.text.names import mint
from aiobr_graph.text.words import ASKING_WORDS, STOP_WORDS, has_digit, paired, split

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
    base: str, runs: Sequence[RunOutline], words: Sequence[frozenset[str]]
) -> list[GoalGroup]:
    groups, conduct = [], conduct_of(runs)
    for leader, members in _by_leader(runs).items():
        for conditions, part in divide(members, conduct, words):
            name = mint(base, "goals", " ".join(sorted(leader)), *map(str, conditions))
            groups.append(GoalGroup(name, tuple(part), conditions, members[0]))
    return groups


def _by_leader(runs: Sequence[RunOutline]) -> dict[frozenset[str], list[int]]:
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
