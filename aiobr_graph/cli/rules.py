"""Learning (`evolve`, `compress`, `observe`) and predicting (`suggest`, `assess`, `evaluate`)."""

from collections.abc import Sequence

import click

from aiobr_graph.cli.opening import open_ledger
from aiobr_graph.cli.output import (
    format_option,
    notify,
    one_line,
    print_record,
    print_rows,
    print_table,
    say,
)
from aiobr_graph.model.advice import Suggestion
from aiobr_graph.model.changes import Evolution
from aiobr_graph.model.runs import Step
from aiobr_graph.text.phrasing import counted

_min_support = click.option(
    "--min-support",
    type=click.IntRange(min=1),
    metavar="N",
    help="The runs that a Skill needs. Default: the setting, 3.",
)


def print_evolution(evolution: Evolution, format: str, *totals: str) -> None:
    """`totals` names the counts to print: those of the rules that ran."""
    if format != "table":
        print_record(evolution, format)
        return
    found = ", ".join(counted(getattr(evolution, f"{noun.lower()}s"), noun) for noun in totals)
    change = f"{counted(evolution.added, 'triple')} added, {evolution.removed:,} removed"
    change = change if evolution.added or evolution.removed else "nothing changed"
    say(f"At worldVersion {evolution.world_version}: {found} ({change}).")


@click.command()
@_min_support
@format_option
def evolve(min_support: int | None, format: str) -> None:
    """Run every rule: link, compress, score, guard, your own, then observe."""
    evolution = open_ledger().evolve(min_support=min_support)
    print_evolution(evolution, format, "Skill", "Projection", "lesson", "Guard")
    for problem in evolution.problems:
        notify(f"error: {problem}")
    if evolution.problems:
        raise SystemExit(1)


@click.command()
@_min_support
@format_option
def compress(min_support: int | None, format: str) -> None:
    """Compress repeated runs into Skills."""
    print_evolution(open_ledger().compress(min_support=min_support), format, "Skill")


@click.command()
@format_option
def observe(format: str) -> None:
    """Let Observations fade to the present version, and list them."""
    ledger = open_ledger()
    ledger.observe()
    rows = [
        {
            "id": row["observation"],
            "kind": row["kind"],
            "confidence": row["confidence"],
            "current_confidence": row["currentConfidence"],
            "age": row["age"],
            "content": row["content"],
        }
        for row in ledger.query("@faded")
    ]
    columns = ["id", "kind", "confidence", "current_confidence", "age", "content"]
    print_rows(rows, format, columns=columns, empty="No Observations; `aiobr remember` adds one.")


@click.command()
@click.argument("goal", required=False)
@click.option("--step", "triggers", metavar="TRIGGER", multiple=True, help="A step taken so far.")
@click.option("--run", metavar="IRI", help="Go on from this stored run's goal and steps.")
@click.option("--cue", metavar="TEXT", help="What the user has said since the last step.")
@click.option("--limit", type=click.IntRange(min=1), default=5, metavar="N", help="At most N.")
@format_option
def suggest(
    goal: str | None,
    triggers: tuple[str, ...],
    run: str | None,
    cue: str | None,
    limit: int,
    format: str,
) -> None:
    """Suggest the next step, with its evidence and pitfalls.

    Give --step once for each step so far, in order. It uses what `aiobr evolve` last learned.
    """
    if goal is None and run is None:
        raise click.UsageError("Give a GOAL, or a stored run with --run.")
    ledger = open_ledger()
    steps = [Step(trigger) for trigger in triggers]
    if run is not None:
        stored = ledger.replay(run)
        goal, steps = goal or stored.goal, [*stored.steps, *steps]
        if cue is None and not triggers:
            cue = stored.closing_cue
    found = ledger.suggest(goal, steps=steps, cue=cue, limit=limit)
    if found and format == "table":
        _print_suggestions(found)
    else:
        empty = "Nothing to suggest: record or import some runs, then run `aiobr evolve`."
        columns = ["trigger", "probability", "evidence", "pitfalls"]
        print_rows(found, format, columns=columns, empty=empty)


def _print_suggestions(found: Sequence[Suggestion]) -> None:
    rows = [[each.action or "(stop)", round(each.probability, 3), each.evidence] for each in found]
    print_table(["trigger", "probability", "evidence"], rows)
    if pitfalls := dict.fromkeys(pitfall for each in found for pitfall in each.pitfalls):
        say("\nPitfalls:")
        for pitfall in pitfalls:
            say(f"  {one_line(str(pitfall))}")


@click.command()
@click.argument("iri")
@format_option
def assess(iri: str, format: str) -> None:
    """Estimate a run's chance of success, with a 95% interval.

    It uses what `aiobr evolve` last learned, which may include this very run and its outcome.
    """
    ledger = open_ledger()
    found = ledger.assess(ledger.replay(iri))
    if found.probability is None:
        notify("No estimate: give some runs outcomes (`aiobr label`), then run `aiobr evolve`.")
    if format != "table":
        print_record(found, format)
    elif found.probability is not None:
        say(
            f"chance of success {found.probability:.2f} (95% interval {found.low:.2f} to "
            f"{found.high:.2f}), from {counted(found.support, 'labelled run')}"
        )


@click.command()
@click.option("--folds", type=click.IntRange(min=2), default=5, show_default=True, metavar="N")
@format_option
def evaluate(folds: int, format: str) -> None:
    """Measure suggest and assess on this ledger, beside baselines.

    It cross-validates, keeping each task's runs in one fold, and writes nothing. For the next
    step, the value is the share of steps named first; for the outcome, the ROC AUC (0.5 is chance).
    """
    found = open_ledger().evaluate(folds=folds)
    columns = ["measure", "method", "value", "cases"]
    rows = [vars(each) | {"value": round(each.value, 3)} for each in found]
    empty = "Nothing to measure: it takes runs of two or more tasks or goals that did not all fail."
    print_rows(rows if format == "table" else found, format, columns=columns, empty=empty)
