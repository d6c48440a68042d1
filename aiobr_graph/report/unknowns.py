"""What the report cannot tell, and what to supply."""

from collections.abc import Callable, Collection, Iterator

from aiobr_graph.model.experience import Row
from aiobr_graph.model.reports import Claim
from aiobr_graph.report.runs import Runs
from aiobr_graph.text.phrasing import counted


def unknown_claims(
    runs: Runs, diagnosed: Collection[str], unread: Collection[str]
) -> Iterator[Claim]:
    """`diagnosed` are the runs that have a diagnosis, and `unread` those new to the rules."""
    rows = list(runs.rows.values())

    def claim(name: str, holds: Callable[[Row], bool], words: str) -> Iterator[Claim]:
        if found := [row for row in rows if holds(row)]:
            found.sort(key=lambda row: -row["errors"])
            have = "has" if len(found) == 1 else "have"
            text = words.format(runs=counted(len(found), "run"), have=have)
            yield runs.claim(["unknown", name], text, [(row["run"], None) for row in found])

    def unexplained(row: Row) -> bool:
        return (
            row["outcome"] == "failure" and row["run"] not in diagnosed and row["run"] not in unread
        )

    yield from claim(
        "unread",
        lambda row: row["run"] in unread,
        "{runs} {have} changed since the rules last ran. Run `aiobr evolve`.",
    )
    yield from claim(
        "outcomes",
        lambda row: row["outcome"] == "unknown",
        "Whether the job was done: {runs} {have} no outcome. "
        "Give it with `aiobr label`, or with `--outcome-from` where a file has it.",
    )
    yield from claim(
        "siblings",
        lambda row: unexplained(row) and bool(row["task"]),
        "Why {runs} failed: no attempt at the same task succeeded, so `aiobr score RUN` has less "
        "to go on. One successful run of each such task would settle it.",
    )
    yield from claim(
        "tasks",
        lambda row: unexplained(row) and not row["task"],
        "Why {runs} failed: without a task's name there is no successful attempt to compare with. "
        "Name tasks with `--task-from`.",
    )
    yield from claim(
        "goals",
        lambda row: len(rows) > 1 and not (row["task"] or row["hasGoal"] or unexplained(row)),
        "Which runs had the same task: {runs} {have} no task and no goal, so each counts as a task "
        "of its own. Name tasks with `--task-from`.",
    )
    yield from claim(
        "steps",
        lambda row: not row["steps"],
        "What happened in {runs} with no tool call. Only the words are there to read.",
    )
