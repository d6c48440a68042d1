"""`aiobr evolve`, `compress` and `observe`."""

import click

from aiobr_graph.cli.opening import open_ledger
from aiobr_graph.cli.output import format_option, notify, print_record, print_rows, say
from aiobr_graph.model.changes import Evolution
from aiobr_graph.text.phrasing import counted

_min_support = click.option(
    "--min-support",
    type=click.IntRange(min=1),
    metavar="N",
    help="The runs that a Skill needs. Default: the setting, 3.",
)


def print_evolution(evolution: Evolution, format: str, *totals: str) -> None:
    """`totals` names the counts that the rules which ran are answerable for."""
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
