"""`aiobr world`."""

import click

from aiobr_graph.cli.opening import open_ledger
from aiobr_graph.cli.output import format_option, notify, print_record


@click.command()
@click.option(
    "--bump",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="First move the clock on by N, so that memories age.",
)
@format_option
def world(bump: int, format: str) -> None:
    """Show the world clock and the counts."""
    counts = open_ledger(create=bump > 0).world(bump=bump)
    print_record(counts, format)
    if counts.retracted:
        notify(
            "The counts of runs and steps include retracted runs; `aiobr report` leaves them out."
        )
