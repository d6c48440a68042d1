"""Where each argument of a step came from, over all its calls that worked."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import unquote

from aiobr_graph.model.queries import Row
from aiobr_graph.model.skills import ANY_MEMBER, Argument, json_type, path_of
from aiobr_graph.rdf.terms import json_text
from aiobr_graph.redaction.secrets import REDACTED
from aiobr_graph.rules.compress.slices import Slot
from aiobr_graph.text.identifiers import looks_like_id

_BINDS = 0.93
_COINCIDENCE = 0.75
_ECHOES = 0.2
_MOST_ARGUMENTS = 30
_MOST_MEMBERS = 12
_SHORT = 200


class Place(NamedTuple):
    """A path in the `result` or the `argument`s of an earlier call of `action`."""

    source: Any
    action: str
    path: tuple[str, ...]


class Use(NamedTuple):
    """One value of an argument. `places` says how each held it, as `aku:argumentOrigin` does."""

    run: str
    value: Any
    said: bool
    places: dict[Place, str]


class Origins:
    """The rows of `@argument-origins`, by step and argument."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._said: set[tuple[str, str]] = set()
        self.places: defaultdict[tuple[str, str], dict[Place, str]] = defaultdict(dict)
        for row in rows:
            name, source, *where = row["origin"].split(" ", 4)
            argument = row["step"], unquote(name)
            if source == "user":
                self._said.add(argument)
            elif len(where) == 3:
                self.places[argument][Place(source, where[2], path_of(where[1]))] = where[0]

    def use(self, run: str, step: str, name: str, value: Any) -> Use:
        return Use(run, value, (step, name) in self._said, self.places.get((step, name), {}))


def trace(uses: dict[str, list[Use]], calls: int, before: Sequence[Slot]) -> tuple[Argument, ...]:
    """`before` are the Skill's earlier steps. Only a required one can bind an argument."""
    required = {slot.action: n for n, slot in enumerate(before, 1) if not slot.optional}
    names = sorted(uses, key=lambda name: (-len(uses[name]), name))[:_MOST_ARGUMENTS]
    return tuple(_traced(_typed(name, uses[name], calls), uses[name], required) for name in names)


def _typed(name: str, uses: list[Use], calls: int) -> Argument:
    types = {json_type(use.value) for use in uses}
    if "number" in types:
        types.discard("integer")
    items = [one for use in uses for one in (use.value if type(use.value) is list else [use.value])]
    keys = Counter(key for item in items if isinstance(item, dict) for key in item)
    return Argument(
        name=name,
        types=tuple(sorted(types)),
        required=len(uses) == calls,
        members=tuple(sorted(key for key in keys if 2 * keys[key] > len(items))[:_MOST_MEMBERS]),
        calls=len(uses),
        said=sum(use.said for use in uses),
    )


def _traced(argument: Argument, uses: list[Use], required: dict[str, int]) -> Argument:
    values = Counter(json_text(use.value) for use in uses)
    secret = any(REDACTED in value for value in values)
    # Secrets all look alike, and a flag or a small number that seldom varies is found by chance.
    telling = not secret and (len(values) >= 3 or min(map(len, values)) > len("false"))
    places = (place for use in uses for place in use.places)
    found = Counter(place for place in places if telling or place.path[-1:] == (argument.name,))
    # So is a category, or a count, that is mostly the same.
    is_particular = any(type(u.value) in (dict, list) or looks_like_id(str(u.value)) for u in uses)
    chance = 0 if is_particular else max(values.values()) / _COINCIDENCE
    ranked = sorted(found, key=lambda place: _rank(place, argument.name))
    bound = [
        _sourced(argument, place, uses, required[place.action])
        for place in ranked
        if place.action in required
        and sum(use.places.get(place) in ("only", "among") for use in uses) >= _BINDS * len(uses)
        and (found[place] > chance or argument.types != ("integer",))
    ]
    if bound:
        return min(bound, key=lambda option: option.ambiguous)
    if secret:
        return replace(argument, source="withheld")
    hints = (place for place in ranked if place.source == "result" and found[place] > chance)
    hint = max(hints, key=found.__getitem__, default=None)
    hinted = found[hint] if hint else 0
    # A result gives back much of what the user asked for.
    if argument.said >= max(len(uses) / 2, hinted - _ECHOES * len(uses)):
        return replace(argument, source="user", matches=argument.said)
    if hint and 2 * hinted >= len(uses):
        return _sourced(argument, hint, uses, None)
    is_constant = len(values) == 1 and len(min(values)) <= _SHORT and not found
    if is_constant and len({use.run for use in uses}) >= 3:
        return replace(argument, source="constant", value=uses[0].value, matches=len(uses))
    own = sum(not use.said and not any(p.source == "result" for p in use.places) for use in uses)
    return replace(argument, source="agent", matches=own)


def _rank(place: Place, name: str) -> tuple[Any, ...]:
    """Of places that fit equally often: the most exact path, the like name, a result."""
    wild = place.path.count(ANY_MEMBER)
    return wild, place.path[-1:] != (name,), place.source != "result", len(place.path), place


def _sourced(argument: Argument, place: Place, uses: list[Use], step: int | None) -> Argument:
    ways = [use.places[place] for use in uses if place in use.places]
    return replace(
        argument,
        source=place.source,
        trigger=place.action,
        step=step,
        path=place.path,
        ambiguous="among" in ways,
        matches=len(ways),
    )
