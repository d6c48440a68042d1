"""Where a run had each argument's value before the call, and which of its words are particular."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from aiobr_graph.model.json_values import encode_json
from aiobr_graph.model.runs import Step
from aiobr_graph.model.skills import ANY_ITEM, ANY_MEMBER, json_path
from aiobr_graph.rules.link.call import Call
from aiobr_graph.rules.link.knowledge import Knowledge
from aiobr_graph.text.identifiers import is_date, is_personal_field, looks_like_id, names_a_person
from aiobr_graph.text.tool_calls import is_coding_tool
from aiobr_graph.text.words import split

Path = tuple[str, ...]

_MOST_VALUES = 2000
_DEEPEST = 6
_MOST_ARGUMENTS = 30
_MOST_PARTS = 20
_MOST_PLACES = 12
_HEARD = 50_000
_SHORT = 60
_FIGURE = re.compile(r"\b\d\d+\b")
_KEY = re.compile(r"[^\W\d][\w.-]{0,60}")


class Origins:
    """Takes in a run's calls in order. Scripts and a coding agent's file tools have no origins."""

    def __init__(self, goal: str | None) -> None:
        self.personal: set[str] = set()
        self.particular: set[str] = set()
        self._heard = (goal or "")[:_HEARD].casefold()
        self._named_by = dict.fromkeys(_FIGURE.findall(self._heard), "user")
        self._places: defaultdict[Any, dict[tuple[str, str, Path], None]] = defaultdict(dict)
        self._latest: dict[tuple[str, str], dict[Path, set[Any]]] = {}

    def take(self, call: Call, result: Any, known: Knowledge) -> list[str]:
        """The values of `aku:argumentOrigin` for this call."""
        self._hear(call.step)
        if call.script is not None or is_coding_tool(call.step.trigger):
            return []
        found = [
            f"{quote(name, safe='', errors='replace')} {origin}"
            for name, value in list(call.arguments.items())[:_MOST_ARGUMENTS]
            for origin in self._of_value(name, value, known)
        ]
        for source, document in (("argument", call.arguments), ("result", result)):
            values = list(walk(document))
            self._note_words(values, given=source == "argument")
            if call.status not in ("error", "cancelled"):
                self._index(source, call.action, values)
        return found

    def _hear(self, step: Step) -> None:
        """A figure belongs to whoever named it first, though the other repeats it."""
        turns = [(each.role, each.text) for each in step.messages]
        for role, words in turns or [("user", step.cue or ""), ("agent", step.said or "")]:
            for figure in _FIGURE.findall(words[:_HEARD]):
                self._named_by.setdefault(figure, role)
        if step.cue:
            self._heard = f"{self._heard}\n{step.cue[:_HEARD].casefold()}"[-_HEARD:]

    def _of_value(self, name: str, value: Any, known: Knowledge) -> Iterator[str]:
        key, is_whole = _key(value), not isinstance(value, dict | list)
        parts = [value] if is_whole else _parts(value)
        if parts and 2 * sum(map(self._was_said, parts)) >= len(parts):
            yield "user"
        places = {}
        for source, action, path in self._places.get(key, ()):
            there = self._latest[source, action].get(path, ())
            how = "earlier" if key not in there else "only" if len(there) == 1 else "among"
            # A flag or a small number is found in many places by chance.
            named = path[-1:] == (name,)
            if named or _is_telling(value) or (how != "earlier" and type(value) is not bool):
                places[source, action, path] = how
        for part in () if is_whole else parts:
            for place in self._places.get(_key(part), ()):
                places.setdefault(place, "earlier")
        if not any(source == "result" for source, _, _ in places):
            for part in parts:
                for step in known.holders.get(str(part), ()):
                    places["result", known.history[step], ()] = "earlier"
        for (source, action, path), how in list(places.items())[:_MOST_PLACES]:
            if source == "result" or how != "earlier":
                yield f"{source} {how} {json_path(path)} {action}"

    def _was_said(self, value: Any) -> bool:
        if value is None or isinstance(value, bool) or value == "":
            return False
        text = str(value).casefold()
        if not isinstance(value, str) and self._named_by.get(text) == "agent":
            return False
        spellings = (each for each in (text, text.replace("_", " ")) if each in self._heard)
        return any(
            re.search(rf"(?<![a-z\d]){re.escape(each)}(?![a-z\d])", self._heard)
            for each in spellings
        )

    def _index(self, source: str, action: str, values: list[tuple[Path, Any]]) -> None:
        latest = self._latest[source, action] = defaultdict(set)
        for path, value in values:
            if (key := _key(value)) is not None:
                general = tuple(map(_general, path))
                latest[general].add(key)
                self._places[key][source, action, general] = None

    def _note_words(self, values: list[tuple[Path, Any]], *, given: bool) -> None:
        for path, value in values:
            if isinstance(value, str) and len(value) <= _SHORT and value.count(" ") <= 3:
                field = next((key for key in reversed(path) if key != ANY_ITEM), "")
                if names_a_person(field):
                    self.personal.update(filter(str.isalpha, split(value.lower())))
                elif value.isalpha() and (value in path or is_personal_field(field)):
                    self.personal.add(value.lower())
                words = (word for word in value.split() if given or word.istitle())
                self.particular.update(word.lower() for word in words if not looks_like_id(word))


def walk(document: Any) -> Iterator[tuple[Path, Any]]:
    """The values in a JSON document with their paths, shallowest first, within a budget."""
    queue: list[tuple[Path, Any]] = [((), document)]
    for path, node in queue:
        yield path, node
        room = _MOST_VALUES - len(queue)
        if room > 0 and len(path) < _DEEPEST:
            if isinstance(node, dict):
                queue += [((*path, key), node[key]) for key in sorted(node)[:room]]
            elif isinstance(node, list):
                queue += [((*path, ANY_ITEM), item) for item in node[:room]]


def _key(value: Any) -> Any:
    """What stands for a value in the index; None for one that is empty or too large to look for."""
    if isinstance(value, dict | list):
        members = value.values() if isinstance(value, dict) else value
        flat = 0 < len(value) <= 20 and not any(isinstance(one, dict | list) for one in members)
        ordered = sorted(value.items()) if flat and isinstance(value, dict) else value
        return (encode_json(ordered),) if flat else None
    return (value,) if isinstance(value, bool) else None if value == "" else value


def _general(key: str) -> str:
    """A key that is itself data, such as an id, stands for any member."""
    is_field = _KEY.fullmatch(key) and not looks_like_id(key)
    return key if is_field or key == ANY_ITEM else ANY_MEMBER


def _is_telling(value: Any) -> bool:
    return value is not None and not isinstance(value, bool) and len(str(value)) > 3


def _parts(value: Any) -> list[Any]:
    """Of an array or object that the agent put together, the values that can be traced."""
    leaves = [leaf for _, leaf in walk(value) if not isinstance(leaf, dict | list)]
    telling = list(filter(_is_telling, leaves))[:_MOST_PARTS]
    return [leaf for leaf in telling if not is_date(str(leaf))] or telling
