"""The features of a run: what is read from each step, and the groups of terms at each moment."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

from aiobr_graph.model.runs import Step
from aiobr_graph.prediction.columns import (
    CUES,
    PAYLOADS,
    Group,
    Terms,
    identifiers,
    numbers,
    shortened,
    terms,
    words,
)
from aiobr_graph.rules.link.call import Call

_MOST_VALUES = 120
_MOST_ITEMS = 12
_MOST_WORDS = 60
_MOST_SPOKEN = 120
_SHORT_TEXT = 32
_LONG_TEXT = 500
_DIGIT = re.compile(r"\d")

# A value inside a payload: its depth, the name of its field, and itself.
_Value = tuple[int, str, Any]

# Of earlier steps than these last ones, only the action, the status and the cue are read.
PAYLOADS_READ = 40
_WINDOW = 20
_RECENT = 6
_ENOUGH_TERMS = 120

GROUPS = {
    "history": Group(0.6, pooled=False),
    "seen": Group(0.5, pooled=False),
    "goal": Group(1.0),
    "cue": Group(1.5, CUES),
    "cue pairs": Group(1.0, CUES),
    "last line": Group(1.5, CUES),
    "latest cue": Group(1.0, CUES),
    "dialogue": Group(1.0, CUES),
    "turn": Group(0.7, CUES, pooled=False),
    "facts": Group(1.2, PAYLOADS),
    "recent facts": Group(0.9, PAYLOADS),
    "choices": Group(0.5, PAYLOADS),
    "unused in goal": Group(0.5, PAYLOADS, pooled=False),
    "unused in results": Group(1.0, PAYLOADS),
    "unused in cues": Group(0.7, CUES | PAYLOADS, pooled=False),
    "list": Group(0.6, PAYLOADS, pooled=False),
}


class Utterance:
    """Something that the user said."""

    def __init__(self, text: str | None) -> None:
        self.text = (text or "").strip()

    @cached_property
    def words(self) -> Terms:
        return terms(self._stems + numbers(self.text)[:_MOST_ITEMS])

    @cached_property
    def pairs(self) -> Terms:
        return terms(f"{first} {second}" for first, second in pairwise(self._stems))

    @cached_property
    def last_line(self) -> Terms:
        return terms(_ends(words(self.text.rpartition("\n")[2]), _MOST_WORDS))

    @cached_property
    def ids(self) -> dict[str, str]:
        return identifiers(self.text)

    @cached_property
    def _stems(self) -> list[str]:
        return _ends(words(self.text), _MOST_SPOKEN)


class StepFeatures:
    """A step as stored. Each part is worked out when asked for, since long runs need few."""

    def __init__(self, step: Step, cue: str | None) -> None:
        call = Call(step)
        self.action, self.failed = call.action, call.status == "error"
        self.label = f"{self.action}\n{'failed' if self.failed else ''}"
        self.chosen = step.transition_type != "event"
        self.has_result = step.result is not None
        self.cue = Utterance(cue)
        self._step = step

    @cached_property
    def passed(self) -> dict[str, str]:
        """The ids in the arguments, with their shapes."""
        return {name: shape for _, _, value in self._arguments for name, shape in _ids(value)}

    @cached_property
    def returned(self) -> dict[str, str]:
        """The ids in the result, each with its kind: its shallowest field and its shape."""
        return {
            name: f"{field} {shape}"
            for _, field, value in reversed(self._result)
            for name, shape in _ids(value)
        }

    @cached_property
    def facts(self) -> Terms:
        """What the result and the error say."""
        complaint = words(self._step.error)[:_MOST_WORDS] + numbers(self._step.error)[:1]
        return terms(_facts(self._result)) | terms(f"!{word}" for word in complaint)

    @cached_property
    def choices(self) -> Terms:
        """What the arguments say."""
        return terms(f"{self.action} {fact}" for fact in _facts(self._arguments))

    @property
    def argument_count(self) -> int:
        return len(self._arguments)

    @cached_property
    def _arguments(self) -> list[_Value]:
        return _values(self._step.arguments)

    @cached_property
    def _result(self) -> list[_Value]:
        return _values(self._step.result)


def _values(payload: Any) -> list[_Value]:
    """The first values in a payload, shallowest first."""
    found: list[_Value] = [] if payload is None else [(0, "", payload)]
    for depth, field, value in found:
        room = _MOST_VALUES - len(found)
        if isinstance(value, Mapping):
            # In order of name, because a stored payload need not keep the order of its keys.
            for key in heapq.nsmallest(room, value, key=str):
                name = str(key)[:_SHORT_TEXT]
                found.append(
                    (depth + 1, field if len(_DIGIT.findall(name)) > 1 else name, value[key])
                )
        elif isinstance(value, list):
            found += [(depth + 1, field, item) for item in value[: min(room, _MOST_ITEMS)]]
    return found


def _ids(value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, int) and 100 <= value < 10**30:
        value = str(value)
    found = identifiers(shortened(value, _LONG_TEXT)) if isinstance(value, str) else {}
    return islice(found.items(), _MOST_ITEMS)


def _facts(values: list[_Value]) -> Iterator[str]:
    """Statements likely to recur from run to run. Deep in a payload, a number is just data."""
    prose: list[str] = []
    for depth, field, value in values:
        if isinstance(value, str):
            if len(value) <= _SHORT_TEXT and (depth <= 1 or not _DIGIT.search(value)):
                yield f"{field}={value}"
            if depth == 0 or len(value) > _SHORT_TEXT:
                prose += words(shortened(value, _LONG_TEXT))
        elif isinstance(value, list):
            yield f"{field}#{min(len(value), 3)}"
        elif isinstance(value, bool) or value is None:
            yield f"{field}={value}"
        elif isinstance(value, int | float):
            yield f"{field}~{math.floor(2 * math.log10(value)) if 0 < value < 1e30 else value == 0}"
            if depth <= 1 and abs(value) < 1000 and value == int(value):
                yield f"{field}={int(value)}"
    yield from _ends(prose, _MOST_WORDS)


def _ends(stems: list[str], limit: int) -> list[str]:
    """The start of a long text says what it is about, and the end what comes of it."""
    return stems if len(stems) <= limit else stems[: limit // 2] + stems[-limit // 2 :]


@dataclass(frozen=True)
class Moment:
    """What is known just before a decision.

    `place` stands for the last action and whether it failed, `channels` says whether cues and
    payloads are there to be read, and `repeats` holds the signs that bear on repeating `last`.
    """

    groups: dict[str, Terms]
    channels: int
    place: int
    last: str | None
    seen: frozenset[str]
    repeats: frozenset[str]


class RunSoFar:
    """A goal, the steps so far, and what the user has said since the last of them."""

    def __init__(self, goal: str | None, steps: Sequence[Step], cue: str | None) -> None:
        self.goal = Utterance(goal)
        cues = [*(step.cue for step in steps), cue]
        self._first_heard = next((at for at, text in enumerate(cues) if text), len(cues))
        # A log's first cue begins with the goal, and a caller's may not.
        cues[0] = (cues[0] or "").strip().removeprefix(self.goal.text)
        self.steps = [StepFeatures(step, text) for step, text in zip(steps, cues, strict=False)]
        self.cues = [*(step.cue for step in self.steps), Utterance(cues[-1])]

    def channels(self, position: int) -> int:
        """Whether the caller reports cues and payloads, judging by its first `position` steps."""
        worked = [step for step in self.steps[:position] if not step.failed]
        informed = not worked or any(step.has_result for step in worked)
        return (CUES if self._first_heard <= position else 0) | (PAYLOADS if informed else 0)

    def moment(self, position: int) -> Moment:
        """The moment after `position` steps. It reads nothing of the steps from there on."""
        past = self.steps[:position]
        window, cue = past[-_WINDOW:], self.cues[position]
        spoken = [self.goal, *[said for said in self.cues[: position + 1] if said.text][-_RECENT:]]
        labels = ["", "", "", *(step.label for step in past[-3:])][-3:]
        counts = Counter(step.action for step in past)
        last = past[-1].action if past else None
        channels = self.channels(position)
        turn = "spoke" if cue.text else "silent" if channels & CUES else "unheard"
        ids = _Ids(window, spoken)
        groups = {
            "history": terms(
                [
                    *("\n".join(labels[-length:]) for length in (1, 2, 3)),
                    f"position {position.bit_length()}",
                    f"{labels[-1]} times {min(counts[last or ''], 5)}",
                ]
            ),
            "seen": terms(counts),
            "goal": self.goal.words,
            "cue": cue.words,
            "cue pairs": cue.pairs,
            "last line": cue.last_line,
            "latest cue": spoken[-1].words,
            "dialogue": _latest([said.words for said in spoken]),
            "turn": terms([turn, turn + labels[-1], *cue.ids.values()]),
            "facts": past[-1].facts if past else Terms(),
            "recent facts": _latest([step.facts for step in past[-_RECENT:]]),
            "choices": past[-1].choices if past else Terms(),
            "unused in goal": terms(ids.unused(self.goal.ids)),
            "unused in results": terms(ids.unused(ids.returned)),
            "unused in cues": terms(ids.unused(ids.spoken)),
            "list": terms(f"{sign} {labels[-1]}" for sign in ids.progress),
        }
        repeats = {"always", turn, *ids.progress, *(["failed"] if past and past[-1].failed else [])}
        (place,) = terms(labels[-1:])
        return Moment(groups, channels, place, last, frozenset(counts), frozenset(repeats))


def _latest(parts: Sequence[Terms]) -> Terms:
    """The terms of the last few parts, going back until there are enough."""
    found = Terms()
    for part in reversed(parts):
        if len(found) < _ENOUGH_TERMS:
            found |= part
    return found


class _Ids:
    """The ids met lately, and which of them the agent has passed to a tool."""

    def __init__(self, window: Sequence[StepFeatures], spoken: Sequence[Utterance]) -> None:
        self._used = {name for step in window for name in step.passed}
        self.spoken = {name: shape for said in spoken for name, shape in said.ids.items()}
        self.returned: dict[str, str] = {}
        for step in reversed(window):
            self.returned |= step.returned
        self.progress = self._progress(window) if window else []

    def unused(self, ids: dict[str, str]) -> set[str]:
        return {kind for name, kind in ids.items() if name not in self._used}

    def _progress(self, window: Sequence[StepFeatures]) -> list[str]:
        """Whether the last tool is working through a list, and has items of it left."""
        last = window[-1]
        done = {name for step in window if step.action == last.action for name in step.passed}
        signs = []
        for source, ids in (("listed", self.returned), ("named", self.spoken)):
            if kinds := {ids[name] for name in last.passed if name in ids}:
                left = any(kind in kinds and name not in done for name, kind in ids.items())
                signs.append(f"{source} {'left' if left else 'done'}")
        return signs
