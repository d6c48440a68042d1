"""When a Skill applies and what it does: goals, cues, preconditions and effects."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from aiobr_graph.model.queries import Row
from aiobr_graph.model.skills import Fact, ProcedureStep
from aiobr_graph.rdf.terms import json_text
from aiobr_graph.redaction.secrets import REDACTED
from aiobr_graph.rules.compress.samples import RECENT, Sample
from aiobr_graph.rules.compress.slices import Evidence
from aiobr_graph.rules.graph import RunRow
from aiobr_graph.text.words import ASKING_WORDS, STOP_WORDS, paired, split

MIN_TASKS = 5
CUE_LENGTH = 1000
GOAL_LENGTH = 240
_MAX_WORDS = 6
_MAX_FACTS = 6
_TYPICAL = 0.25
_BY_CHANCE = 1e-4
_NOT_PROSE = re.compile(r"\S*(?:[\d@/\\_]|\w[.-]\w)\S*", re.ASCII)


@lru_cache(maxsize=4096)
def plain_words(text: str) -> frozenset[str]:
    """The content words in lower case, without those inside an id, an address or a path."""
    found = [word.lower() for word in split(_NOT_PROSE.sub(" ", text))]
    kept = found if text.isascii() else paired(found)
    return frozenset(word for word in kept if len(word) > 1) - STOP_WORDS - ASKING_WORDS


class Vocabulary:
    """How common each word is in goals and cues at large, to find those that set a Skill apart."""

    def __init__(self, runs: Sequence[RunRow], drawn: Sequence[Sample]) -> None:
        self._goals = list({run.task: _goal_words(run) for run in runs}.values())
        self._cues = [_cue_words(sample) for sample in drawn]

    def of_goals(self, evidence: Evidence) -> tuple[str, ...]:
        tasks = {run.task: _goal_words(run) for run in evidence.runs[-RECENT:]}
        return _typical(list(tasks.values()), self._goals)

    def of_cues(self, samples: Sequence[Sample]) -> tuple[str, ...]:
        return _typical(list({one.task: _cue_words(one) for one in samples}.values()), self._cues)


def typical_goals(evidence: Evidence, typical: Iterable[str]) -> tuple[str, ...]:
    """Up to three goals, of distinct tasks, that have most of the typical words."""
    wanted = set(typical)
    runs = {call.run.task: call.run for call in reversed(evidence.calls[-RECENT:])}.values()
    ranked = sorted(runs, key=lambda run: (-len(wanted & _goal_words(run)), run.version))
    goals = dict.fromkeys(" ".join(run.goal.split())[:GOAL_LENGTH] for run in ranked)
    return tuple(filter(None, goals))[:3]


def _goal_words(run: RunRow) -> frozenset[str]:
    return plain_words(run.goal[:GOAL_LENGTH])


def _cue_words(sample: Sample) -> frozenset[str]:
    """What the user said while the Skill ran, other than the goal."""
    said = (step.cue for slot in range(len(sample.calls)) for step in sample.steps(slot))
    goal = sample.run.goal or ""
    return plain_words("\n".join(cue.removeprefix(goal)[:CUE_LENGTH] for cue in said if cue))


def is_confirmed(evidence: Evidence) -> bool:
    """Whether the user had mostly just agreed to the effect, or to the first of several."""
    firsts = {call.run.id: call.run.steps[call.at] for call in reversed(evidence.calls)}
    return 2 * sum("confirmed" in step.signs for step in firsts.values()) > len(firsts)


class GivenFields:
    """The fields of the things that calls were given, from the rows of `@given-fields`."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._of_step = defaultdict(set)
        self._calls: Counter[str] = Counter()
        for row in rows:
            self._of_step[row["step"]].add(row["field"])
            self._calls.update([row["field"], row["field"].partition(" = ")[0]])

    def needs(self, evidence: Evidence) -> tuple[Fact, ...]:
        """What held of the things that the effect was given whenever it worked, beyond chance."""
        steps = [call.run.steps[call.at].id for call in evidence.calls]
        held = set.intersection(*(self._of_step[step] for step in steps))
        tasks = len({call.run.task for call in evidence.calls})
        found = []
        for fact in sorted(held) if tasks >= MIN_TASKS else ():
            key, value = fact.split(" = ", 1)
            elsewhere = (self._calls[fact] - len(steps) + 1) / (self._calls[key] - len(steps) + 2)
            if elsewhere**tasks < _BY_CHANCE:
                found.append(Fact(key=key, value=value))
        return tuple(found[:_MAX_FACTS])


def preconditions(steps: Sequence[ProcedureStep], samples: Sequence[Sample]) -> tuple[Fact, ...]:
    """What the state held before the first required step, in every run that did not fail.

    A key whose value varies is listed only if the steps use or change it.
    """
    slot = next(index for index, step in enumerate(steps) if not step.optional)
    states = []
    for sample in [one for one in samples if one.run.outcome != "failure"] or samples:
        start = sample.calls[slot][0]
        state = sample.run.steps[start - 1].state if start else sample.run.values
        states.append((sample.task, state or {}))
    used = {key for step in steps[slot:] for a in step.arguments for key in (a.name, *a.path[:1])}
    used.update(fact.key for step in steps[slot:] for fact in step.effects)
    facts = [fact for fact in _facts(states, 1.0) if fact.value is not None or fact.key in used]
    return tuple(facts[:_MAX_FACTS])


def effects(slot: int, samples: Sequence[Sample]) -> tuple[Fact, ...]:
    """The keys of the state that the step changed in most runs."""
    changes = []
    for sample in samples:
        if steps := sample.steps(slot):
            after = {key: pair[1] for step in steps for key, pair in (step.delta or {}).items()}
            changes.append((sample.task, after))
    return tuple(_facts(changes, 0.6)[:_MAX_FACTS])


def _typical(texts: list[frozenset[str]], others: list[frozenset[str]]) -> tuple[str, ...]:
    enough = max(min(2, len(texts)), _TYPICAL * len(texts))
    scores = {}
    for word, count in Counter(word for text in texts for word in text).items():
        share = count / len(texts)
        lift = (
            share * len(others) / max(sum(word in text for text in others), 1)
            if count >= enough
            else 0
        )
        if lift >= 1.5 or (lift and share >= 0.75):
            scores[word] = round(share * (0.2 + math.log(lift)), 6)
    ranked = sorted(scores, key=lambda word: (-scores[word], word))
    kept = set({word.removesuffix("s"): word for word in reversed(ranked)}.values())
    return tuple([word for word in ranked if word in kept][:_MAX_WORDS])


def _facts(states: Sequence[tuple[str, Mapping[str, Any]]], share: float) -> list[Fact]:
    """The keys that this share of the states have, first those whose value never differs."""
    values, tasks = defaultdict(list), defaultdict(set)
    for task, state in states:
        for key, value in state.items():
            values[key].append(value)
            tasks[key].add(task)
    # Repeats of one task agree on everything, so they cannot show what is constant.
    enough = min(MIN_TASKS, max(3, len(states)))
    facts = [
        Fact(key=key, value=_constant(seen) if len(tasks[key]) >= enough else None)
        for key, seen in values.items()
        if len(seen) >= share * len(states)
    ]
    return sorted(facts, key=lambda fact: (fact.value is None, fact.key))


def _constant(values: list[Any]) -> Any:
    if any(isinstance(value, dict | list) for value in values):
        return None
    texts = set(map(json_text, values))
    return (
        values[0]
        if len(texts) == 1 and len(min(texts)) <= 60 and REDACTED not in min(texts)
        else None
    )
