"""`aiobr score`."""

from collections.abc import Iterator
from typing import Any

import click

from aiobr_graph.cli.opening import open_ledger
from aiobr_graph.cli.output import (
    format_option,
    notify,
    one_line,
    print_json,
    print_rows,
    print_table,
    say,
    say_wrapped,
)
from aiobr_graph.cli.rules import print_evolution
from aiobr_graph.ledger import Ledger
from aiobr_graph.model.projections import STOP, Projection, RunScore
from aiobr_graph.text.names import short
from aiobr_graph.text.phrasing import percent

_LESSONS_SHOWN = 20
_PATH_SHOWN = 4
_GOAL_SHOWN = 200


@click.command()
@click.argument("run", metavar="[IRI]", required=False)
@click.option(
    "--world-model",
    type=click.Choice(["empirical", "deterministic", "llm"]),
    default="empirical",
    show_default=True,
    help="What projects the run's branches.",
)
@click.option(
    "--endpoint",
    metavar="URL",
    help="For llm: an OpenAI-compatible API, which is sent the run. Its key: $AIOBR_LLM_API_KEY.",
)
@click.option("--model", metavar="NAME", help="For llm: the model's name at the endpoint.")
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="For llm: how long to wait for each reply.",
)
@format_option
def score(run: str | None, format: str, **options: Any) -> None:
    """Project the branches not taken, and draw lessons.

    With a run's IRI, show where it most likely went wrong, its decisions and the alternatives.
    """
    ledger = open_ledger()
    result: Any = ledger.score(run, **options)
    if run is None:
        print_evolution(result, format, "Projection", "lesson")
        if format == "table":
            _print_lessons(ledger)
    elif format == "json":
        print_json(result)
    elif format == "csv":
        print_rows(_rows(result), format, columns=())
    else:
        _print_score(result)


def _print_lessons(ledger: Ledger) -> None:
    lessons = ledger.lessons()
    for lesson in lessons[:_LESSONS_SHOWN]:
        say(f"\n{short(lesson.id)}\n  {one_line(lesson.content)}")
    if len(lessons) > _LESSONS_SHOWN:
        notify(f"\n`aiobr query @lessons` lists all {len(lessons):,}.")
    if not any(lesson.basis == "projections" for lesson in lessons):
        say("\nNot enough evidence that any choice does better than another on like goals.")


def _rows(scored: RunScore) -> Iterator[dict[str, Any]]:
    for decision in scored.decisions:
        for branch in (decision.taken, *decision.alternatives):
            yield {
                "position": decision.position,
                "step": decision.step,
                "taken": branch is decision.taken,
                "went_wrong": branch is decision.taken and decision is scored.went_wrong,
                **vars(branch),
            }


def _print_score(scored: RunScore) -> None:
    goal = one_line(scored.goal or "(no goal)")
    say(f"{short(scored.run)}  {scored.outcome}  world model: {one_line(scored.world_model)}")
    say(goal if len(goal) <= _GOAL_SHOWN else f"{goal[:_GOAL_SHOWN]}…")
    say()
    say_wrapped(scored.verdict)
    has_commands = any(each.taken.action != each.taken.alternative for each in scored.decisions)
    if scored.world_model == "empirical" and has_commands:
        notify("Which command came next says little about work in a shell; --format csv has it.")
    elif scored.decisions:
        _print_branches(scored)
    if scored.diagnosis and scored.diagnosis.compared:
        notify(f"Side by side: aiobr compare {short(scored.run)}")


def _print_branches(scored: RunScore) -> None:
    say()
    rows: list[list[Any]] = []
    for decision in scored.decisions:
        place = "end" if decision.step is None else str(decision.position)
        took = "took !" if decision is scored.went_wrong else "took"
        rows.append([place, took, *_cells(decision.taken)])
        rows += [["", "or", *_cells(branch)] for branch in decision.alternatives]
    headers = ["step", "", "branch", "success", "95% interval", "runs", "then"]
    used = [n for n in range(len(headers)) if any(row[n] for row in rows)]
    print_table([headers[n] for n in used], [[row[n] for n in used] for row in rows])
    if scored.world_model == "empirical":
        say("\nRates mix tasks with like goals, so a gap between two need not be an effect.")


def _cells(branch: Projection) -> list[Any]:
    expected, then = branch.expected_success, (branch.actions or branch.path)[1:]
    path = " > ".join(then if len(then) <= _PATH_SHOWN else [*then[:_PATH_SHOWN], "…"])
    return [
        STOP if branch.alternative is None else branch.action,
        "?" if expected is None else percent(expected),
        None
        if branch.low is None or branch.high is None
        else f"{percent(branch.low)} to {percent(branch.high)}",
        branch.support or None,
        " ".join(filter(None, [path, branch.note and f"({branch.note})"])),
    ]
