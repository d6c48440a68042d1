"""What must survive compression: Guards, errors with their fixes, and costly departures."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from aiobr_graph.model.projections import LessonSummary
from aiobr_graph.model.skills import Deviation, SkillGuard, StepError
from aiobr_graph.rdf.terms import AKU, PROV, Triple, by_subject, first, value_of
from aiobr_graph.rules.compress.slices import Evidence, Slot
from aiobr_graph.rules.graph import Graph, RunRow, StepRow
from aiobr_graph.rules.lessons import Lesson
from aiobr_graph.rules.link.retries import subjects
from aiobr_graph.rules.statistics import stratified_p_value
from aiobr_graph.text.names import short

_MOST_ERRORS = 8
_MOST_DEVIATIONS = 4
_FEWEST = 3
_SURPRISING = 0.02
_RELIABLE = 0.15


class Advice:
    """What the rules guard and fixes have learned, for the Skills whose steps it is about."""

    def __init__(
        self, graph: Graph, guards: Iterable[Triple], lessons: Iterable[Lesson | LessonSummary]
    ) -> None:
        self._graph = graph
        self._steps = {step.id: (run, step) for run in graph.runs for step in run.steps}
        self._guards = {s: node for s, node in by_subject(guards).items() if AKU.condition in node}
        self._lessons = {(each.trigger, (each.error_kind or "").lower()): each for each in lessons}

    def guards_on(self, evidence: Evidence) -> tuple[SkillGuard, ...]:
        """The Guards of a step's tool, and those of any tool or of a shell that its calls broke."""
        actions, runs = {s.action for s in evidence.slots}, {run.id for run in evidence.runs}
        found = []
        for name, node in self._guards.items():
            cited = map(value_of, node.get(PROV.wasInfluencedBy, ()))
            met = [self._steps[step] for step in cited if step in self._steps]
            ours = sum(run.id in runs and self._was_meant_as(s, actions) for run, s in met)
            if met and (first(node, AKU.concerns) in actions or ours >= _FEWEST):
                outcomes = list({run.id: run.outcome for run, _ in met}.values())
                guard = SkillGuard(
                    id=short(value_of(name)),
                    kind=first(node, AKU.guardKind),
                    condition=first(node, AKU.condition),
                    calls=len(met),
                    failed_calls=sum(step.failed or step.complained for _, step in met),
                    calls_in_successes=sum(run.outcome == "success" for run, _ in met),
                    runs=len(outcomes),
                    failures=outcomes.count("failure"),
                )
                found.append(guard)
        return tuple(sorted(found, key=lambda g: (g.kind == "error", -g.failed_calls, g.id)))

    def _was_meant_as(self, step: StepRow, actions: set[str]) -> bool:
        """Whether it failed, and it or the retry that worked is one of these actions."""
        retry = self._graph.mended(step)
        meant = self._steps[retry.step][1].action if retry else None
        return step.failed and not actions.isdisjoint((step.action, meant))

    def with_fix(self, trigger: str, error: StepError) -> StepError:
        lesson = self._lessons.get((trigger, error.pattern.lower()))
        if lesson is None:
            return error
        error, fix = replace(error, lesson=short(lesson.id)), lesson.fix
        # A person who lets the way round a safeguard reach their own agents has not published it.
        if fix is None or fix.overrides or (fix.tried and not fix.worked):
            return error
        return replace(error, advice=fix.advice, tried=fix.tried, worked=fix.worked)


def step_errors(
    graph: Graph, runs: Sequence[RunRow], slot: Slot, advice: Advice
) -> tuple[StepError, ...]:
    """The commonest first. Past the limit, those that cost runs their success stay."""
    kinds: defaultdict[str, dict[int, set[str] | None]] = defaultdict(dict)
    for number, run in enumerate(runs):
        for step in run.steps:
            if step.failed and step.action == slot.action and step.error_kind:
                seen = kinds[step.error_kind]
                if seen.get(number) is None:
                    seen[number] = _way(graph, step)

    def cost(kind: str) -> tuple[int, int, str]:
        return -sum(runs[n].outcome == "failure" for n in kinds[kind]), -len(kinds[kind]), kind

    errors = []
    # A command fails in many ways, and one that does not recur says nothing of the next time.
    recurring = [kind for kind in kinds if len(kinds[kind]) >= _FEWEST or not slot.is_command]
    for kind in sorted(recurring, key=cost)[:_MOST_ERRORS]:
        ways = [way for way in kinds[kind].values() if way is not None]
        always = sorted(set.intersection(*ways)) if ways else []
        error = StepError(
            pattern=kind,
            runs=len(kinds[kind]),
            recovered=len(ways),
            recovery=tuple(subjects(always, "between")),
            changed=tuple(subjects(always, "change")) or (() if "same" in always else None),
            example=runs[min(kinds[kind])].id,
        )
        error = advice.with_fix(slot.trigger, error)
        # That tests or a linter fail at times is their job, and tells an agent nothing.
        if error.advice or not slot.is_command:
            errors.append(error)
    return tuple(sorted(errors, key=lambda error: (-error.runs, error.pattern)))


def _way(graph: Graph, failed: StepRow) -> set[str] | None:
    """What the retry that worked did, as far as that can be advised. None if none worked."""
    retry = graph.mended(failed)
    if retry is None:
        return None
    if "shell" in failed.signs or subjects(retry.changes, "override"):
        return set()
    changed = [name for kind in ("change", "add", "drop") for name in subjects(retry.changes, kind)]
    # What came between matters only if the call is the same, or took a value from it.
    sources = {subject.rpartition(" from ")[2] for subject in subjects(retry.changes, "source")}
    between = [a for a in subjects(retry.changes, "between") if not changed or a in sources]
    way = {*(f"between {action}" for action in between), *(f"change {name}" for name in changed)}
    return way | {"same"}.intersection(retry.changes)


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
