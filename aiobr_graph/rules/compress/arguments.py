"""Where each argument of a step comes from."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from statistics import fmean
from string import ascii_lowercase, digits
from typing import Any, Literal, NamedTuple

from aiobr_graph.model.runs import Transition
from aiobr_graph.model.skills import ANY_ITEM, ANY_MEMBER, Argument, json_type
from aiobr_graph.rdf.terms import json_text
from aiobr_graph.redaction.secrets import REDACTED
from aiobr_graph.rules.compress.samples import Path, Sample, walk
from aiobr_graph.rules.compress.slices import Slot
from aiobr_graph.text.identifiers import is_date, looks_like_id

_BINDS = 0.93
_HINTS = 0.5
_COINCIDENCE = 0.75
_FEWEST_TASKS = 3
_MAX_ARGUMENTS = 30
_CALLS_A_RUN = 3
_LOOK_BACK = 20
_SHORT = 200
_PLAIN = frozenset(ascii_lowercase + digits)


class _Origin(NamedTuple):
    """`step` is the place of a required step of the Skill, or 0 for any other call."""

    source: Literal["result", "argument"]
    step: int
    trigger: str
    path: Path


@dataclass(frozen=True)
class _Use:
    sample: Sample
    index: int
    value: Any


class Tracer:
    """Finds values in earlier steps. Each step is indexed once, however many Skills share it."""

    def __init__(self) -> None:
        self._indexes: dict[tuple[str, str], dict[Any, list[Path]]] = {}
        self._readings = cache(_readings)

    def arguments(
        self, slots: Sequence[Slot], slot: int, samples: Sequence[Sample]
    ) -> tuple[Argument, ...]:
        calls = [(one, index) for one in samples for index in one.calls[slot][:_CALLS_A_RUN]]
        uses = defaultdict(list)
        for sample, index in calls:
            given = sample.run.steps[index].arguments
            for name, value in given.items() if isinstance(given, dict) else ():
                uses[name].append(_Use(sample, index, value))
        names = sorted(uses, key=lambda name: (-len(uses[name]), name))[:_MAX_ARGUMENTS]
        return tuple(
            self._traced(_typed(name, uses[name], len(calls)), uses[name], slots, slot)
            for name in names
        )

    def _traced(
        self, argument: Argument, uses: list[_Use], slots: Sequence[Slot], slot: int
    ) -> Argument:
        values = {json_text(use.value) for use in uses}
        secret = any(REDACTED in value for value in values)
        votes: Counter[_Origin] = Counter()
        named = (argument.name,)
        for use in uses:
            origins = self._origins(use, [use.value], slots, slot)
            # A flag or a small number is found everywhere by chance, and secrets all look alike.
            telling = not secret and (len(values) >= 3 or _is_telling(use.value))
            hints = telling and _is_telling(use.value)
            votes.update(
                o for o in origins if o.path[-1:] == named or (telling if o.step else hints)
            )
        bound = [o for o, count in votes.items() if o.step and count >= _BINDS * len(uses)]
        if all(type(use.value) is int for use in uses):
            bound = [o for o in bound if self._chance(o, uses, slots, slot) < _COINCIDENCE]
        if bound:
            bound.sort(key=lambda origin: _rank(origin, argument))
            options = (_sourced(argument, origin, uses) for origin in bound)
            exact = next((option for option in options if not option.ambiguous), None)
            return exact or _sourced(argument, bound[0], uses)
        said = sum(map(_user_said, uses)) / len(uses)
        hint, share = _commonest(votes or self._votes_of_parts(uses, slots), argument, len(uses))
        if secret or (said >= _HINTS and said >= share - 0.2):
            return argument
        if hint and share >= _HINTS:
            if self._chance(hint, uses, slots, slot) < _COINCIDENCE * share:
                return _sourced(argument, hint, uses)
            return argument if said >= _HINTS else replace(argument, source="agent")
        runs = len({use.sample.run.id for use in uses})
        if len(values) == 1 and runs >= 3 and len(min(values)) <= _SHORT:
            return replace(argument, source="constant", value=uses[0].value)
        return replace(argument, source="agent")

    def _chance(self, origin: _Origin, uses: list[_Use], slots: Sequence[Slot], slot: int) -> float:
        """How often another task's value is found there too, as a count or a category is."""
        tasks = list({use.sample.task: use for use in uses}.values())
        if len(tasks) < _FEWEST_TASKS or any(map(_is_particular, uses)):
            return 0
        pairs = pairwise([*tasks, tasks[0]])
        return fmean(origin in self._origins(use, [b.value], slots, slot) for use, b in pairs)

    def _votes_of_parts(self, uses: list[_Use], slots: Sequence[Slot]) -> Counter[_Origin]:
        """For an array or object that the agent put together, where its parts came from."""
        votes: Counter[_Origin] = Counter()
        for use in uses:
            votes.update(self._origins(use, _parts(use.value), slots, 0))
        return votes

    def _origins(
        self, use: _Use, values: list[Any], slots: Sequence[Slot], slot: int
    ) -> set[_Origin]:
        steps = use.sample.run.steps
        # A program has only the last result of a step that was repeated.
        inside = {
            use.sample.calls[earlier][-1]: earlier + 1
            for earlier in range(slot)
            if not slots[earlier].optional
        }
        keys = [key for key in map(_key, values) if key is not None]
        found: set[_Origin] = set()
        for index in {*range(max(0, use.index - _LOOK_BACK), use.index), *inside} if keys else ():
            step, place = steps[index], inside.get(index, 0)
            if step.status in ("error", "cancelled"):
                continue
            for path in self._paths(step, "result", keys):
                found |= self._readings("result", place, step.trigger, path)
            for path in self._paths(step, "arguments", keys) if place else ():
                found |= self._readings("argument", place, step.trigger, path)
        return found

    def _paths(self, step: Transition, part: str, keys: list[Any]) -> list[Path]:
        index = self._indexes.get((step.id, part))
        if index is None:
            index = self._indexes[step.id, part] = defaultdict(list)
            for path, value in walk(getattr(step, part)):
                index[_key(value)].append(path)
        return [path for key in keys if key in index for path in index[key]]


def _readings(
    source: Literal["result", "argument"], place: int, trigger: str, path: Path
) -> frozenset[_Origin]:
    """The origins that a value at this path speaks for. Any result is a hint as well."""
    places = {place, 0} if source == "result" else {place}
    return frozenset(_Origin(source, n, trigger, one) for n in places for one in _generalised(path))


def _typed(name: str, uses: list[_Use], calls: int) -> Argument:
    types = {json_type(use.value) for use in uses}
    if "number" in types:
        types.discard("integer")
    return Argument(name=name, types=tuple(sorted(types)), required=len(uses) == calls)


def _key(value: Any) -> Any:
    """What stands for a value in an index; None for one that is empty or too large to look for."""
    if isinstance(value, (dict, list)):
        members = value.values() if isinstance(value, dict) else value
        flat = 0 < len(value) <= 20 and not any(isinstance(one, (dict, list)) for one in members)
        return (json_text(value),) if flat else None
    return (value,) if isinstance(value, bool) else None if value == "" else value


def _generalised(path: Path) -> set[Path]:
    """The path, and each reading of it in which one key is itself data, such as an id."""
    path = tuple(ANY_MEMBER if looks_like_id(key) else key for key in path)
    inner = (n for n in range(len(path) - 1) if path[n] != ANY_ITEM)
    return {path, *((*path[:n], ANY_MEMBER, *path[n + 1 :]) for n in inner)}


def _is_telling(value: Any) -> bool:
    return not isinstance(value, bool) and len(str(value)) > 3


def _is_particular(use: _Use) -> bool:
    return isinstance(use.value, dict | list) or looks_like_id(str(use.value))


def _parts(value: Any) -> list[Any]:
    leaves = [leaf for path, leaf in walk(value) if path and not isinstance(leaf, dict | list)]
    telling = [leaf for leaf in leaves if leaf is not None and _is_telling(leaf)][:20]
    return [leaf for leaf in telling if not is_date(str(leaf))] or telling


def _user_said(use: _Use) -> bool:
    run = use.sample.run
    cues = [step.cue or "" for step in run.steps[max(0, use.index - 50) : use.index + 1]]
    said = "\n".join([run.goal or "", *cues]).casefold()
    values = _parts(use.value) if isinstance(use.value, dict | list) else [use.value]
    found = sum(_occurs(str(value).casefold(), said) for value in values)
    return found > 0 and 2 * found >= len(values)


def _occurs(value: str, said: str) -> bool:
    for spelling in {value, value.replace("_", " ")}:
        start = said.find(spelling) if spelling else -1
        while start >= 0:
            end = start + len(spelling)
            if len(spelling) > 8 or _PLAIN.isdisjoint(
                said[start - 1 : start] + said[end : end + 1]
            ):
                return True
            start = said.find(spelling, start + 1)
    return False


def _rank(origin: _Origin, argument: Argument) -> tuple[Any, ...]:
    """Of origins that fit equally often: the most exact path, the like name, the latest step."""
    return (
        origin.path.count(ANY_MEMBER),
        origin.path[-1:] != (argument.name,),
        origin.source != "result",
        len(origin.path),
        -origin.step,
        origin,
    )


def _commonest(
    votes: Counter[_Origin], argument: Argument, uses: int
) -> tuple[_Origin | None, float]:
    hints = [origin for origin in votes if not origin.step]
    best = min(hints, key=lambda origin: (-votes[origin], _rank(origin, argument)), default=None)
    return best, votes[best] / uses if best else 0.0


def _sourced(argument: Argument, origin: _Origin, uses: list[_Use]) -> Argument:
    argument = replace(
        argument,
        source=origin.source,
        trigger=origin.trigger,
        step=origin.step or None,
        path=origin.path,
    )
    if not origin.step:
        return replace(argument, ambiguous=bool({ANY_ITEM, ANY_MEMBER} & set(origin.path)))
    steps = (use.sample.steps(origin.step - 1)[-1] for use in uses)
    documents = (step.result if origin.source == "result" else step.arguments for step in steps)
    return replace(argument, ambiguous=any(len(argument.candidates(d)) > 1 for d in documents))
