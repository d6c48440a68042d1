"""Where a failed run parts from the successful attempts at its task, over effects and arguments."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from aiobr_graph.rules.compress.effects import Effects
from aiobr_graph.rules.compress.slices import is_utility
from aiobr_graph.rules.fixes.examples import differing, fields, spelt
from aiobr_graph.rules.graph import Graph, RunRow, StepRow
from aiobr_graph.text.phrasing import code, listed

_PASSED_OVER = 8
_VALUES_SHOWN = 3
_VALUE_LENGTH = 60

_Key = tuple[str, frozenset[tuple[str, int]], int]
"""An effect's action, its arguments, and how many such calls the run had made before."""


class Difference(NamedTuple):
    """`kind` is `argument`, `extra`, `missing` or `skipped`. `at` is an index, or past the last.

    `agreeing` are the successful attempts that did otherwise, each with the index of its call.
    """

    kind: str
    at: int
    action: str
    arguments: tuple[str, ...]
    agreeing: tuple[tuple[RunRow, int | None], ...]
    compared: int


class Precedent:
    """What some successful runs did. Labels can be wrong, so they vote."""

    def __init__(
        self, graph: Graph, runs: Sequence[RunRow], effects: Effects, *, exact: bool = True
    ) -> None:
        self._graph, self.runs, self._effects, self._exact = graph, runs, effects, exact
        self._makers: defaultdict[_Key, list[tuple[RunRow, int | None]]] = defaultdict(list)
        for run in runs:
            for key, index in self._calls(run).items():
                self._makers[key].append((run, index))

    def difference(self, run: RunRow) -> Difference | None:
        """The first effect that most of them lack, or else the first of theirs that it lacks."""
        own, count = self._calls(run), len(self.runs)
        usual = [key for key, makers in self._makers.items() if 2 * len(makers) >= count]
        lacking = [key for key in usual if key not in own]
        for key, index in own.items():
            if key not in usual:
                return self._instead(key, index, lacking)
        if lacking:
            key = max(lacking, key=lambda each: len(self._makers[each]))
            return Difference(
                "missing", len(run.steps), key[0], (), tuple(self._makers[key]), count
            )
        return None

    def lesser_difference(self, run: RunRow) -> Difference | None:
        """Where the effects are alike: any call on which all of them agree and the run does not."""
        if len(self.runs) < 2:
            return None
        calls = self._of_every_call
        made = calls._calls(run)
        lacking = [key for key in calls._unanimous() if key not in made]
        for key, index in made.items():
            if key not in calls._makers and any(other[0] == key[0] for other in lacking):
                return calls._instead(key, index, lacking)
        return self._omission(run)

    @cached_property
    def _of_every_call(self) -> "Precedent":
        actions = frozenset(step.action for run in self.runs for step in run.steps)
        return Precedent(self._graph, self.runs, replace(self._effects, actions=actions))

    def _unanimous(self) -> list[_Key]:
        return [key for key, makers in self._makers.items() if len(makers) == len(self.runs)]

    @cached_property
    def _common_actions(self) -> set[str]:
        return set.intersection(*({s.action for s in run.steps if s.done} for run in self.runs))

    def _omission(self, run: RunRow) -> Difference | None:
        """A step that all of them took, and that the run went on without."""
        own = {step.action for step in run.steps}
        common = self._common_actions
        model = [step for step in self.runs[-1].steps if step.done and step.action in common]
        for place, step in enumerate(model):
            if (
                step.action not in own
                and not is_utility(step)
                and not self._graph.call(step).is_prose
            ):
                later = {each.action for each in model[place:]} - {s.action for s in model[:place]}
                at = next((n for n, s in enumerate(run.steps) if s.action in later), len(run.steps))
                others = tuple((each, None) for each in self.runs)
                return Difference("skipped", at, step.action, (), others, len(others))
        return None

    def _instead(self, key: _Key, index: int, lacking: list[_Key]) -> Difference:
        action, count = key[0], len(self.runs)
        rivals = [other for other in lacking if other[0] == action]
        if not rivals:
            too = {run.id for run, _ in self._makers.get(key, ())}
            others = tuple((run, None) for run in self.runs if run.id not in too)
            return Difference("extra", index, action, (), others, count)
        nearest = max(rivals, key=lambda other: (len(other[1] & key[1]), len(self._makers[other])))
        names = tuple(sorted({name for name, _ in nearest[1] ^ key[1]}))
        return Difference("argument", index, action, names, tuple(self._makers[nearest]), count)

    def _calls(self, run: RunRow) -> dict[_Key, int]:
        made: Counter[tuple[str, frozenset[tuple[str, int]]]] = Counter()
        calls: dict[_Key, int] = {}
        for index, step in enumerate(run.steps):
            if is_change(step, self._effects):
                call = step.action, self._arguments(step)
                # A second edit or commit is the same work in two parts.
                calls.setdefault((*call, made[call] if call[1] else 0), index)
                made[call] += 1
        return calls

    def _arguments(self, step: StepRow) -> frozenset[tuple[str, int]]:
        unstable = self._effects.unstable
        pairs = self._graph.arguments(step) if self._exact else ()
        return frozenset(p for p in pairs if p[1] and (step.action, p[0]) not in unstable)


def is_change(step: StepRow, effects: Effects) -> bool:
    """An effect that worked. One that only ends the job is a way of stopping."""
    return step.done and step.action in effects.actions and step.action not in effects.endings


class Attempts:
    """The runs of each task."""

    def __init__(self, graph: Graph, effects: Effects) -> None:
        self.graph, self.effects = graph, effects
        self._solved = defaultdict(list)
        for run in graph.runs:
            if run.outcome == "success":
                self._solved[run.task].append(run)
        self._precedents: dict[str, Precedent] = {}

    def precedent(self, run: RunRow) -> Precedent | None:
        if run.task in self._solved and run.task not in self._precedents:
            self._precedents[run.task] = Precedent(self.graph, self._solved[run.task], self.effects)
        return self._precedents.get(run.task)

    def difference(self, run: RunRow) -> Difference | None:
        """A call that only spells out more or fewer fields of its items is blamed last."""
        if not (precedent := self.precedent(run)):
            return None
        first = found = precedent.difference(run)
        for _ in range(_PASSED_OVER):
            if not (found and (twin := self._twin(run, found))):
                break
            run = run._replace(steps=(*run.steps[: found.at], twin, *run.steps[found.at + 1 :]))
            found = precedent.difference(run)
        return found or first

    def values(self, run: RunRow, difference: Difference) -> tuple[str, str]:
        """The innermost fields that differ, as this call and as theirs had them."""
        ours, theirs = self._fields(run, difference)
        paths = differing(ours, theirs)
        # Another id means another thing, and the rest follows from that.
        paths.sort(key=lambda path: (not path.endswith("id") or "." in path, path))
        paths.sort(key=lambda path: "." in path and not (path in ours and path in theirs))

        def told(side: dict[str, list[str]]) -> str:
            return listed(
                code(spelt(path, side[path]), _VALUE_LENGTH + len(path))
                if path in side
                else f"no {code(path)}"
                for path in paths[:_VALUES_SHOWN] or list({**ours, **theirs})[:1] or ["value"]
            )

        return told(ours), told(theirs)

    def _fields(self, run: RunRow, difference: Difference) -> list[dict[str, list[str]]]:
        """Of the arguments that differ, in this call and in theirs."""
        return [
            fields(self.graph.call(each.steps[n or 0]), difference.arguments)
            for each, n in ((run, difference.at), difference.agreeing[-1])
        ]

    def _twin(self, run: RunRow, difference: Difference) -> StepRow | None:
        """Their call, if it differs only in inner fields that one of the two leaves out."""
        if difference.kind != "argument":
            return None
        other, at = difference.agreeing[-1]
        ours, theirs = self._fields(run, difference)
        left_out = ["." in p and (p in ours) != (p in theirs) for p in differing(ours, theirs)]
        return other.steps[at or 0] if left_out and all(left_out) else None
