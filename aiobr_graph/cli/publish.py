"""`aiobr publish`."""

from pathlib import Path

import click

from aiobr_graph.cli.opening import ledger_location, open_ledger
from aiobr_graph.cli.output import notify, say
from aiobr_graph.text.phrasing import counted


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path())
@click.option("--base", metavar="URL", required=True, help="The URL that DIR will be served at.")
@click.option(
    "--license",
    metavar="ID|URL",
    help="An SPDX identifier, such as CC-BY-4.0, or a URL. Without it, none is claimed.",
)
@click.option(
    "--title", default="Agent Skills", show_default=True, help="The name of the site and dataset."
)
def publish(directory: str, base: str, license: str | None, title: str) -> None:
    """Write the approved Skills as a static linked-data site.

    Any file server can serve it. Publishing again replaces the site, and touches no other file in
    DIR. Prints the IRI of each Skill.
    """
    iris = open_ledger().publish(directory, base=base, license=license, title=title)
    for iri in iris:
        say(iri)
    notify(f"Published {counted(len(iris), 'Skill')} to {directory}.")
    if not iris:
        notify("No Skill is approved. See `aiobr skills approve`.")
    elif license is None:
        notify("The site states no licence; --license gives one.")
    ledger = Path(ledger_location()).expanduser().resolve()
    if ledger.is_dir() and ledger.is_relative_to(Path(directory).expanduser().resolve()):
        notify(f"warning: {directory} holds the ledger itself; serving it would give out every run")
