"""What the predictors take from one step: a bounded part of its cue, arguments and result."""

import heapq
import math
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

from aiobr_graph.model.runs import Step
from aiobr_graph.prediction.hashing import Terms, identifiers, numbers, shortened, terms, words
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


class Reading:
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
