"""Finding the conditions under which an effect works, and yet its run fails."""

from collections import defaultdict
from collections.abc import Sequence

from aiobr_graph.rules.compress.effects import Effects
from aiobr_graph.rules.graph import Graph, RunRow
from aiobr_graph.rules.guard.mining import (
    Candidate,
    Case,
    Condition,
    Table,
    comparisons,
    contradicted,
    cover,
)
from aiobr_graph.rules.statistics import fisher, stratified_p_value

_PRECISION = 0.95
_LEAST_TASKS = 5
_LEVEL = 0.05
_WINDOW = 20_000
# These say what the call is about. The others say how the run went, which any failure colours.
_ABOUT = (
    *("field ", "value ", "differs ", "length ", "lacks "),
    *("exceeds ", "outnumbers ", "short ", "shared "),
)


def outcome_cases(graph: Graph) -> list[Case]:
    return [
        Case(run, step, graph.facts[step.id], run.outcome == "failure")
        for run in graph.runs
        for step in run.steps
        if step.status == "ok" and run.outcome != "unknown"
    ]


def outcome_conditions(graph: Graph, cases: Sequence[Case], effects: Effects) -> list[Condition]:
    attempts: defaultdict[str, list[RunRow]] = defaultdict(list)
    for run in graph.runs:
        if run.outcome != "unknown":
            attempts[run.task].append(run)
    by_tool = defaultdict(list)
    for case in cases:
        if case.step.action in effects.actions:
            facts = [fact for fact in case.facts if fact.startswith(_ABOUT)]
            by_tool[case.step.trigger].append(case._replace(facts=facts))

    def holds(table: Table, candidate: Candidate, left: int) -> bool:
        met = list(table.among(candidate.mask))
        tasks = {case.run.task for case in met if case.bad}
        if len(tasks) < _LEAST_TASKS or table.split(candidate.mask)[0] < _PRECISION * len(met):
            return False
        rest = table.split(left & ~candidate.mask)
        if fisher(*table.split(candidate.mask & left), *rest) > _LEVEL or contradicted(met):
            return False
        return _within_tasks(met, attempts) * comparisons(table, candidate.clauses) <= _LEVEL

    tables = {trigger: Table(own[-_WINDOW:]) for trigger, own in sorted(by_tool.items())}
    return [
        Condition(trigger, each.clauses)
        for trigger, table in tables.items()
        for each in cover(table, table.everything, holds)
    ]


def _within_tasks(met: Sequence[Case], attempts: dict[str, list[RunRow]]) -> float:
    """The p-value against attempts at the same tasks that made no such call."""
    meeting = {case.run.id for case in met}
    runs = [run for task in sorted({case.run.task for case in met}) for run in attempts[task]]
    sides = ([run for run in runs if (run.id in meeting) == side] for side in (True, False))
    ours, theirs = ([(run.task, run.outcome == "failure") for run in side] for side in sides)
    return stratified_p_value(ours, theirs)
