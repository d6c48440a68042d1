"""What must survive compression: a step's errors, and departures that ended badly."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from aiobr_graph.model.skills import Deviation, StepError
from aiobr_graph.rules.compress.slices import Evidence
from aiobr_graph.rules.graph import Graph, RunRow, StepRow
from aiobr_graph.rules.link.retries import subjects
from aiobr_graph.rules.statistics import stratified_p_value

_MOST_ERRORS = 8
_MOST_DEVIATIONS = 4
_SURPRISING = 0.02
_RELIABLE = 0.15

_Way = tuple[tuple[str, ...], tuple[str, ...]]
"""How a step was mended: the actions in between, and the arguments that changed."""


def step_errors(graph: Graph, runs: Sequence[RunRow], action: str) -> tuple[StepError, ...]:
    """The commonest first. Past the limit, those that cost runs their success stay."""
    kinds: defaultdict[str, dict[int, _Way | None]] = defaultdict(dict)
    for number, run in enumerate(runs):
        for step in run.steps:
            if step.failed and step.action == action and step.error_kind:
                seen = kinds[step.error_kind]
                seen[number] = seen.get(number) or _way(graph, step)

    def cost(kind: str) -> tuple[int, int, str]:
        return -sum(runs[n].outcome == "failure" for n in kinds[kind]), -len(kinds[kind]), kind

    errors = []
    for kind in sorted(kinds, key=cost)[:_MOST_ERRORS]:
        ways = Counter(way for way in kinds[kind].values() if way)
        between, changed = min(ways, key=lambda way: (-ways[way], way), default=((), ()))
        errors.append(
            StepError(
                pattern=kind,
                runs=len(kinds[kind]),
                recovered=ways.total(),
                recovery=between,
                changed=changed,
                example=runs[min(kinds[kind])].id,
            )
        )
    return tuple(sorted(errors, key=lambda error: (-error.runs, error.pattern)))


def _way(graph: Graph, failed: StepRow) -> _Way | None:
    retry = graph.mended(failed)
    if retry is None:
        return None
    changed = [name for kind in ("change", "add", "drop") for name in subjects(retry.changes, kind)]
    if "shell" in failed.signs and "same" not in retry.changes:
        return (), ("command",)
    # What came between matters only if the call is the same, or took a value from it.
    sources = {subject.rpartition(" from ")[2] for subject in subjects(retry.changes, "source")}
    between = [a for a in subjects(retry.changes, "between") if not changed or a in sources]
    return tuple(between), tuple(sorted(changed))


class Routes:
    """Each run's triggers without failed calls and repeats, counted by how the runs ended."""

    def __init__(self, runs: Sequence[RunRow]) -> None:
        self._routes: defaultdict[tuple[str | None, ...], list[RunRow]] = defaultdict(list)
        self._solved = {run.task for run in runs if run.outcome == "success"}
        for run in runs:
            if run.outcome != "unknown":
                done = (step.trigger for step in run.steps if step.done)
                self._routes[(*(trigger for trigger, _ in groupby(done)), None)].append(run)

    def deviations(self, evidence: Evidence, known: set[str]) -> dict[Deviation, list[str]]:
        """The ways of leaving a procedure after which runs mostly failed, each with all its runs.

        `known` are the triggers of all Skills. A run that goes on to another Skill, or whose task
        other attempts do by another, shares only its first steps with this one.
        """
        slots, tasks = evidence.slots, {run.task for run in evidence.runs}
        path = tuple(slot.trigger for slot in slots if slot.usual)
        if any(slot.trigger != slot.action for slot in slots) or len(path) < 2:
            return {}
        detours = {slot.trigger for slot in slots if not slot.usual}
        found = {}
        for length in range(len(path) + 1):
            ways = self._after(path[:length]) if length else self._skipping(path)
            expected = {*path[: length + 1], *detours} if length else {path[0]}
            for trigger, runs in ways.items():
                if trigger not in expected and (trigger or length < len(path)):
                    others = [run for way, rest in ways.items() if way != trigger for run in rest]
                    elsewhere = (trigger in known and trigger not in path) or all(
                        run.task in self._solved and run.task not in tasks for run in runs
                    )
                    if not elsewhere and _is_costly(runs, others):
                        found[_deviation(path[:length], trigger, runs)] = sorted(r.id for r in runs)
        worst = sorted(found, key=lambda one: (-one.failures, -len(one.after), one.trigger or ""))
        return {deviation: found[deviation] for deviation in worst[:_MOST_DEVIATIONS]}

    def _after(self, begun: tuple[str, ...]) -> dict[str | None, list[RunRow]]:
        """The runs that took this much of the path, by what they did next."""
        ways: defaultdict[str | None, list[RunRow]] = defaultdict(list)
        for route, runs in self._routes.items():
            for trigger in dict.fromkeys(route[at] for at in _ends(route, begun)):
                ways[trigger] += runs
        return ways

    def _skipping(self, path: tuple[str, ...]) -> dict[str | None, list[RunRow]]:
        """The runs that took all the later steps, by whether they ever took the first."""
        ways: defaultdict[str | None, list[RunRow]] = defaultdict(list)
        for route, runs in self._routes.items():
            if any(_ends(route, path[1:])):
                ways[path[0] if path[0] in route else path[1]] += runs
        return ways


def _ends(route: tuple[str | None, ...], part: tuple[str, ...]) -> Iterator[int]:
    starts = (at for at, trigger in enumerate(route) if trigger == part[0])
    return (at + len(part) for at in starts if route[at : at + len(part)] == part)


def _is_costly(runs: list[RunRow], others: list[RunRow]) -> bool:
    """One failure tells only where the procedure itself hardly ever fails."""
    lost, usual = (sum(run.outcome == "failure" for run in group) for group in (runs, others))
    if lost <= 2 * (len(runs) - lost) or not others:
        return False
    if lost == len(runs) and usual <= _RELIABLE * len(others):
        return True
    sides = ([(run.task, run.outcome == "failure") for run in group] for group in (runs, others))
    return stratified_p_value(*sides) <= _SURPRISING


def _deviation(after: tuple[str, ...], trigger: str | None, runs: list[RunRow]) -> Deviation:
    lost = [run for run in runs if run.outcome == "failure"]
    return Deviation(
        after=after,
        trigger=trigger,
        failures=len(lost),
        successes=len(runs) - len(lost),
        example=min(lost, key=lambda run: run.version).id,
    )
