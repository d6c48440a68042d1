"""What a run knows so far: the names that it has met, and the things that they stand for."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from aiobr_graph.rules.link.call import ID_FIELDS, Call, all_names_in, keyed_id, names_in
from aiobr_graph.text.error_kinds import telling_line
from aiobr_graph.text.identifiers import looks_like_id

_READ = 100_000
_MOST_NODES = 3_000
_HOLDERS_KEPT = 8
_MOST_TOOLS = 64
_MOST_PATHS = 64


class Knowledge:
    """Takes in a run's steps in order. Steps are known by their index."""

    def __init__(self, goal: str | None) -> None:
        self.history: list[str] = []
        """The action of each step."""
        self.spoken: set[str] = set()
        self.holders: dict[str, list[int]] = {}
        """The first step whose result held each name, then the latest few."""
        self.met: defaultdict[str, set[int]] = defaultdict(set)
        """The steps that worked and had each name, in their arguments or their result."""
        self.things: dict[str, dict[str, Any]] = {}
        """The latest object in a result that each id stands for."""
        self.labels: defaultdict[str, set[str]] = defaultdict(set)
        """The fields, named for ids, in which results have held each value."""
        self.used: defaultdict[str, set[str]] = defaultdict(set)
        """The actions that worked with each name."""
        self.actions: set[str] = set()
        """The tools that have worked, other than shells."""
        self.failed: set[tuple[Any, ...]] = set()
        self.streaks: defaultdict[str, int] = defaultdict(int)
        """For each action, how many calls have failed since one last worked."""
        self.blamed: defaultdict[str, set[str]] = defaultdict(set)
        """For each action, the names that its errors have given back."""
        self.missing: set[str] = set()
        """The programs that the shell could not find."""
        self.places: set[str] = {"", ".", "/", "/tmp"}
        """The folders that a command has made or used without an error."""
        self.hear(goal)

    def as_plain(self) -> dict[str, Any]:
        """All that it holds, in Python's own types."""
        return {name: dict(v) if isinstance(v, dict) else v for name, v in vars(self).items()}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Knowledge":
        known = cls(None)
        for name, own in vars(known).items():
            (own.extend if isinstance(own, list) else own.update)(plain.get(name, ()))
        return known

    @property
    def count(self) -> int:
        return len(self.history)

    def hear(self, text: str | None) -> None:
        if text:
            self.spoken |= all_names_in(text[:_READ])
            paths = re.findall(r"(?<![\w/])/[\w./-]*\w", text[:_READ])[:_MOST_PATHS]
            self.places.update(places_of("ls", paths, ()))

    def suppliers(self, names: Iterable[str]) -> list[int]:
        """For each of these names, the first and the latest step that gave it."""
        found = (self.holders[name] for name in names if name in self.holders)
        return sorted({step for steps in found for step in (steps[0], steps[-1])})

    def take(self, call: Call, result: Any) -> None:
        if call.status == "error":
            self._take_failure(call)
        elif call.status != "cancelled":
            self._take_success(call, result)
        self.history.append(call.action)

    def _take_failure(self, call: Call) -> None:
        self.failed.add(call.identity)
        self.streaks[call.action] += 1
        kind = call.error_kind or ""
        named = names_in(telling_line(call.complaint, shell=call.script is not None) or "")
        self.blamed[call.action].update([call.setting(n) for n in named if n in call.names][:1])
        self.missing.update(c.program for c in call.commands if f"{c.program}: command not" in kind)

    def _take_success(self, call: Call, result: Any) -> None:
        self.failed.discard(call.identity)
        self.streaks.pop(call.action, None)
        if self.blamed[call.action]:
            self.blamed[call.action].difference_update(map(call.setting, call.names))
        if call.script is None and len(self.actions) < _MOST_TOOLS:
            self.actions.add(call.action)
        for name in call.names:
            self.used[name].add(call.action)
        for each in call.values:
            if isinstance(each.value, str) and len(each.value) < 100:
                self.met[each.value].add(self.count)
        for name in self._read(call, result):
            self.met[name].add(self.count)
            steps = self.holders.setdefault(name, [])
            steps.append(self.count)
            del steps[1:-_HOLDERS_KEPT]
        for command in call.commands:
            self.missing.discard(command.program)
            self.places.update(places_of(command.action, command.operands, command.outputs))

    def _read(self, call: Call, result: Any) -> set[str]:
        """The names in a result. On the way, it notes the objects that ids stand for."""
        texts: list[str] = []
        names: set[str] = set()
        given = call.scalars
        nodes: list[tuple[str, Any]] = [("", result)]
        for key, node in nodes:
            if isinstance(node, dict):
                texts += node
                for name in _ids_of(key, node, given):
                    self._describe(name, node)
                nodes += node.items() if len(nodes) < _MOST_NODES else ()
            elif isinstance(node, list):
                nodes += [(key, item) for item in node[: max(0, _MOST_NODES - len(nodes))]]
            elif isinstance(node, str | int):
                texts.append(str(node))
                if key.endswith(ID_FIELDS) and (short := keyed_id(key, node)):
                    names.add(short)
                    self.labels[str(node)].add(key)
        if isinstance(result, dict) and len(given) == len(call.arguments) == 1:
            self.things[given[0]] = result
        return names | all_names_in("\n".join(dict.fromkeys(texts))[:_READ])

    def _describe(self, name: str, thing: dict[str, Any]) -> None:
        """A passing mention, in a list of something else, does not replace a description."""
        old = self.things.get(name, {})
        if len(thing) > 2 * len(old) or 2 * len(thing.keys() & old.keys()) > len(old):
            self.things[name] = thing


def _ids_of(key: str, node: dict[str, Any], given: list[str]) -> list[str]:
    """What an object goes by. Its other ids are those of things that it refers to."""
    ids = {k: str(v) for k, v in node.items() if k.endswith(ID_FIELDS) and keyed_id(k, v)}
    own = [value for k, value in ids.items() if k == "id" or len(ids) == 1 or value in given]
    return [key, *own] if looks_like_id(key) else own


def places_of(action: str, operands: list[str], outputs: tuple[str, ...]) -> set[str]:
    """The folders that must be there once this command has worked."""
    found = set(operands) if action in ("cd", "mkdir", "ls") else set()
    for path in (*operands, *outputs):
        while len(path) < 200 and (path := posixpath.dirname(path.rstrip("/"))) not in ("", "/"):
            found.add(path)
    return {path.rstrip("/") for path in found}
