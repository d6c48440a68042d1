"""Finding the conditions under which an effect works, and yet its run fails."""

from collections import defaultdict
from collections.abc import Sequence

from aiobr_graph.model.experience import RunOutline
from aiobr_graph.rules.compress.effects import Effects
from aiobr_graph.rules.guard.conditions import Case, Condition, Table
from aiobr_graph.rules.guard.mining import Candidate, comparisons, contradicted, cover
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


def outcome_conditions(runs: Sequence[RunOutline], effects: Effects) -> list[Condition]:
    attempts: defaultdict[str, list[RunOutline]] = defaultdict(list)
    by_tool = defaultdict(list)
    for run in runs:
        if run.outcome != "unknown":
            attempts[run.task].append(run)
            for step in run.steps:
                if step.status == "ok" and step.action in effects.actions:
                    facts = [fact for fact in step.facts if fact.startswith(_ABOUT)]
                    case = Case(run, step._replace(facts=facts), run.outcome == "failure")
                    by_tool[step.trigger].append(case)

    def holds(table: Table, candidate: Candidate, left: int) -> bool:
        met = list(table.among(candidate.mask))
        tasks = {case.run.task for case in met if case.bad}
        if len(tasks) < _LEAST_TASKS or table.split(candidate.mask)[0] < _PRECISION * len(met):
            return False
        rest = table.split(left & ~candidate.mask)
        if fisher(*table.split(candidate.mask & left), *rest) > _LEVEL or contradicted(met):
            return False
        return _within_tasks(met, attempts) * comparisons(table, candidate.clauses) <= _LEVEL

    tables = {trigger: Table(cases[-_WINDOW:]) for trigger, cases in sorted(by_tool.items())}
    return [
        Condition(trigger, each.clauses)
        for trigger, table in tables.items()
        for each in cover(table, table.everything, holds)
    ]


def _within_tasks(met: Sequence[Case], attempts: dict[str, list[RunOutline]]) -> float:
    """The p-value against attempts at the same tasks that made no such call."""
    meeting = {case.run.id for case in met}
    runs = [run for task in sorted({case.run.task for case in met}) for run in attempts[task]]
    sides = ([run for run in runs if (run.id in meeting) == side] for side in (True, False))
    ours, theirs = ([(run.task, run.outcome == "failure") for run in side] for side in sides)
    return stratified_p_value(ours, theirs)
