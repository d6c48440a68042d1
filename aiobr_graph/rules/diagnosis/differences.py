"""Where a failed run parts from the successful attempts at its task, over effects and arguments."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from aiobr_graph.rules.compress.effects import Effects
from aiobr_graph.rules.compress.slices import is_utility
from aiobr_graph.rules.diagnosis.coding import Coding, LastCheck
from aiobr_graph.rules.diagnosis.namesakes import own_task_keys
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
    """What some successful runs did. Labels can be wrong, so they vote. A tie decides nothing."""

    def __init__(
        self, graph: Graph, runs: Sequence[RunRow], effects: Effects, *, exact: bool = True
    ) -> None:
        self._graph, self.runs, self._effects, self._exact = graph, runs, effects, exact
        self._makers: defaultdict[_Key, list[tuple[RunRow, int | None]]] = defaultdict(list)
        ways: Counter[frozenset[_Key]] = Counter()
        for run in runs:
            calls = self._calls(run)
            ways[frozenset(calls)] += 1
            for key, index in calls.items():
                self._makers[key].append((run, index))
        self._ways = ways.keys()
        self._agree = not exact or 2 * max(ways.values(), default=0) > len(runs)

    def has_effects_of(self, run: RunRow) -> bool:
        """Whether all of them had just the effects that this run had."""
        return self._ways == {frozenset(self._calls(run))}

    def difference(self, run: RunRow) -> Difference | None:
        """The first effect that most of them lack, or else the first of theirs that it lacks.

        Attempts at one task are a precedent only if most of them had the very same effects.
        """
        if not self._agree:
            return None
        own, count = self._calls(run), len(self.runs)
        usual = [key for key, makers in self._makers.items() if 2 * len(makers) > count]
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
        if len(self.runs) < 2 or not self.has_effects_of(run):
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


def _ids_first(path: str) -> tuple[bool, str]:
    """Another id means another thing, and the rest follows from that."""
    return not path.endswith("id") or "." in path, path


def _told(values: dict[str, list[str]], paths: Sequence[str]) -> str:
    return listed(
        code(spelt(path, values[path]), _VALUE_LENGTH + len(path))
        if path in values
        else f"no {code(path)}"
        for path in paths
    )


class Attempts:
    """The runs of each task. `own_keys` are those of runs that only share their task's name."""

    def __init__(self, graph: Graph, effects: Effects) -> None:
        self.graph, self.effects = graph, effects
        given = graph.select("given-ids")
        self.own_keys = own_task_keys(given)
        # Once some names have misled, a run without its task's ids may be of any task.
        told = {row["key"] for row in given if row["id"] and self.own_keys}
        doubtful = {row["run"] for row in given if row["key"] in told and not row["id"]}
        self.ended_by, self.failed_tests = dict[str, str](), defaultdict[str, list[str]](list)
        self.test_counts: dict[str, int | None] = {}
        for row in graph.select("run-ends"):
            if row["endedBy"]:
                self.ended_by[row["run"]] = row["endedBy"]
            else:
                self.failed_tests[row["run"]].append(row["failedTest"])
                self.test_counts[row["run"]] = row["testCount"]
        self._tested = {self._task(run) for run in graph.runs if run.id in self.failed_tests}
        self._coding = Coding(graph)
        self._solved: dict[str, list[RunRow]] = {}
        self._coding_tasks = set()
        for run in graph.runs:
            if run.outcome == "success" and run.id not in doubtful:
                self._solved.setdefault(self._task(run), []).append(run)
                if self._coding.is_coding(run):
                    self._coding_tasks.add(self._task(run))
        self._precedents: dict[str, Precedent] = {}

    def _task(self, run: RunRow) -> str:
        return self.own_keys.get(run.id, run.task)

    def solved(self, run: RunRow) -> list[RunRow]:
        """The successful attempts at its task."""
        return self._solved.get(self._task(run), [])

    def lacks_tests(self, run: RunRow) -> bool:
        """It names no failed test, where other attempts at its task do."""
        return not self.failed_tests.get(run.id) and self._task(run) in self._tested

    def is_coding(self, run: RunRow) -> bool:
        return self._task(run) in self._coding_tasks or self._coding.is_coding(run)

    def check_at_fault(self, run: RunRow) -> LastCheck | None:
        return self._coding.fault(run, self.solved(run))

    def precedent(self, run: RunRow) -> Precedent | None:
        task = self._task(run)
        if task in self._solved and task not in self._precedents:
            self._precedents[task] = Precedent(self.graph, self._solved[task], self.effects)
        return self._precedents.get(task)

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
        paths.sort(key=_ids_first)
        paths.sort(key=lambda path: "." in path and not (path in ours and path in theirs))
        paths = paths[:_VALUES_SHOWN] or list({**ours, **theirs})[:1] or ["value"]
        return _told(ours, paths), _told(theirs, paths)

    def telling_values(self, run: RunRow, at: int, others: Sequence[RunRow]) -> str | None:
        """The fields that tell this call from the others' calls of its action that worked."""
        step = run.steps[at]
        names = [name for name, digest in self.graph.arguments(step) if digest]
        ours = fields(self.graph.call(step), names)
        like = (s for each in others for s in each.steps if s.done and s.action == step.action)
        paths: list[str] = []
        for theirs in (fields(self.graph.call(each), names) for each in like):
            unlike = sorted(set(differing(ours, theirs)) & set(ours), key=_ids_first)
            if not unlike:
                return None
            if set(paths).isdisjoint(unlike):
                paths.append(unlike[0])
        return _told(ours, paths) if paths else None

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
