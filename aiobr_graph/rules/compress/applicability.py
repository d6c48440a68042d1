"""When a Skill applies: the words of a request that point to it, and what held whenever it ran."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from aiobr_graph.model.queries import Row
from aiobr_graph.model.skills import Fact
from aiobr_graph.rdf.terms import json_text
from aiobr_graph.redaction.secrets import REDACTED
from aiobr_graph.rules.compress.slices import Evidence
from aiobr_graph.rules.graph import RunRow
from aiobr_graph.rules.statistics import fisher
from aiobr_graph.text.words import ASKING_WORDS, STOP_WORDS, paired, split

MIN_TASKS = 5
GOAL_LENGTH = 240
_MOST_WORDS = 4
_MOST_FACTS = 6
_FOLDS = 5
_PRECISE = 0.7
_LEVEL = 0.01
_BY_CHANCE = 1e-4
_NOT_PROSE = re.compile(r"\S*(?:[\d@/\\_]|\w[.-]\w)\S*", re.ASCII)


@lru_cache(maxsize=4096)
def plain_words(text: str) -> frozenset[str]:
    """The content words in lower case, without those inside an id, an address or a path."""
    found = [word.lower() for word in split(_NOT_PROSE.sub(" ", text))]
    kept = found if text.isascii() else paired(found)
    return frozenset(word for word in kept if len(word) > 1) - STOP_WORDS - ASKING_WORDS


class Requests:
    """The runs whose goal has each word."""

    def __init__(self, runs: Sequence[RunRow]) -> None:
        self._attempts = Counter(run.task for run in runs)
        self._fold = {task: n % _FOLDS for n, task in enumerate(sorted(self._attempts))}
        self._having: defaultdict[str, list[RunRow]] = defaultdict(list)
        for run in runs:
            for word in plain_words(run.goal[:GOAL_LENGTH]):
                self._having[word].append(run)

    def words_for(self, evidence: Evidence, is_open: Callable[[str], bool]) -> tuple[str, ...]:
        """The words that, chosen on four fifths of the tasks, point to the Skill in the rest."""
        took = Counter(run.task for run in evidence.runs)
        ours = {task for task in took if 2 * took[task] >= self._attempts[task]}
        sizes = Counter(self._fold.values())
        our_sizes = Counter(self._fold[task] for task in ours)
        # Where most tasks take the Skill anyway, so do most tasks that have any word.
        least = max(_PRECISE, (1 + len(ours) / (len(self._fold) or 1)) / 2)
        right = {}
        for word in {w for run in evidence.runs for w in plain_words(run.goal[:GOAL_LENGTH])}:
            # A task counts only if its attempts mostly have the word, as they word it anew.
            having = Counter(run.task for run in self._having[word])
            tasks = [task for task in having if 2 * having[task] >= self._attempts[task]]
            tested = []
            for fold in range(_FOLDS) if len(tasks) >= MIN_TASKS else ():
                known = [task in ours for task in tasks if self._fold[task] != fold]
                others = len(self._fold) - sizes[fold] - len(known)
                missed = len(ours) - our_sizes[fold] - sum(known)
                if (
                    _is_precise(known, least)
                    and fisher(sum(known), len(known), missed, others) <= _LEVEL
                ):
                    tested += [task in ours for task in tasks if self._fold[task] == fold]
            if _is_precise(tested, least) and is_open(word):
                right[word] = sum(tested)
        return tuple(sorted(sorted(right, key=lambda word: (-right[word], word))[:_MOST_WORDS]))

    def mentioning(self, words: Iterable[str]) -> set[str]:
        return {run.id for word in words for run in self._having[word]}


def _is_precise(hits: list[bool], least: float) -> bool:
    return sum(hits) >= max(3, least * len(hits))


def typical_goals(evidence: Evidence, mentioning: set[str]) -> tuple[str, ...]:
    """Up to three goals of distinct tasks, first those with the words that point to the Skill."""
    runs = {call.run.task: call.run for call in reversed(evidence.calls)}.values()
    ranked = sorted(runs, key=lambda run: (run.id not in mentioning, run.version))
    goals = dict.fromkeys(" ".join(run.goal.split())[:GOAL_LENGTH] for run in ranked)
    return tuple(filter(None, goals))[:3]


class GivenFields:
    """The fields of the things that calls were given, from the rows of `@given-fields`."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._of_step = defaultdict(set)
        self._calls: Counter[str] = Counter()
        for row in rows:
            self._of_step[row["step"]].add(row["field"])
            self._calls.update([row["field"], row["field"].partition(" = ")[0]])

    def needs(self, steps: Sequence[str], tasks: int) -> tuple[Fact, ...]:
        """What held of the things that all these calls were given, beyond chance."""
        held = set.intersection(*(self._of_step[step] for step in steps))
        found = []
        for fact in sorted(held) if tasks >= MIN_TASKS else ():
            key, value = fact.split(" = ", 1)
            elsewhere = (self._calls[fact] - len(steps) + 1) / (self._calls[key] - len(steps) + 2)
            if elsewhere**tasks < _BY_CHANCE:
                found.append(Fact(key=key, value=value))
        return tuple(found[:_MOST_FACTS])


def shared_facts(states: Sequence[Mapping[str, Any]], tasks: int) -> tuple[Fact, ...]:
    """The short values that all these states have. Repeats of one task agree on everything."""
    if tasks < min(MIN_TASKS, max(3, len(states))):
        return ()
    facts = [
        Fact(key=key, value=value)
        for key, value in sorted(states[0].items())
        if isinstance(value, str | int | float)
        and all(key in state and state[key] == value for state in states)
        and len(json_text(value)) <= 60
        and REDACTED not in str(value)
    ]
    return tuple(facts[:_MOST_FACTS])
