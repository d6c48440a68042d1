"""`aiobr label`."""

import click

from aiobr_graph.cli.opening import open_ledger
from aiobr_graph.cli.output import say
from aiobr_graph.model.runs import OUTCOMES
from aiobr_graph.text.names import short
from aiobr_graph.text.phrasing import counted


@click.command()
@click.argument("run", metavar="[IRI]", required=False)
@click.argument(
    "outcome",
    metavar="[OUTCOME]",
    required=False,
    type=click.Choice(OUTCOMES, case_sensitive=False),
)
@click.option("--from", "file", metavar="FILE", help="CSV or JSON, by IRI or task; - for stdin.")
def label(run: str | None, outcome: str | None, file: str | None) -> None:
    """Say how runs ended: success, failure or unknown.

    Your label beats the log's outcome, which stays in the journal. A file has the columns
    `outcome`, and `id` or `task`; it is applied whole or not at all.
    """
    if file is not None and run is None:
        count = open_ledger().label_from(file)
        say(f"Labelled {counted(count, 'run')}." if count else "No run has a new label.")
    elif file is None and run is not None and outcome is not None:
        open_ledger().label(run, outcome)
        say(f"Labelled {short(run)} {outcome}.")
    else:
        raise click.UsageError("give either IRI and OUTCOME, or --from FILE")
