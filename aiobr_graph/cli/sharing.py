"""`aiobr export`, `publish`, `copy` and `mirror`."""

import sys
from pathlib import Path

import click

from aiobr_graph.cli.opening import ledger_location, open_ledger
from aiobr_graph.cli.output import format_option, formats_option, notify, print_record, say
from aiobr_graph.cli.skills import note_stale
from aiobr_graph.text.phrasing import counted


@click.command()
@formats_option("nquads", "trig", "jsonld", help="The syntax to write.")
def export(format: str) -> None:
    """Write everything to stdout, as linked data.

    `aiobr import --restore` makes the same ledger from it.
    """
    open_ledger().export(sys.stdout.buffer, format=format)
    sys.stdout.buffer.flush()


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
    opened = open_ledger()
    iris = opened.publish(directory, base=base, license=license, title=title)
    for iri in iris:
        say(iri)
    notify(f"Published {counted(len(iris), 'Skill')} to {directory}.")
    note_stale(opened.skills(approved=True))
    if not iris:
        notify("No Skill is approved. See `aiobr skills approve`.")
    elif license is None:
        notify("The site states no licence; --license gives one.")
    ledger = Path(ledger_location()).expanduser().resolve()
    if ledger.is_dir() and ledger.is_relative_to(Path(directory).expanduser().resolve()):
        notify(f"warning: {directory} holds the ledger itself; serving it would give out every run")


@click.command()
@click.argument("target")
@format_option
def copy(target: str, format: str) -> None:
    """Copy the ledger to a new folder or a postgresql:// URL.

    The copy has the whole history, up to one moment. Writers may go on meanwhile, so this is
    also the way to take a backup.
    """
    result = open_ledger().copy(target)
    if format == "table":
        say(
            f"copied and verified {counted(result.entries, 'entry', 'entries')}, head {result.head}"
        )
    else:
        print_record(result, format)


@click.command()
@click.argument("url")
@click.option("--query-url", metavar="URL", help="The server's query endpoint, if it is another.")
@click.option("--follow", is_flag=True, help="Go on, sending each change as it is written.")
@click.option("--rebuild", is_flag=True, help="First empty the ledger's graphs on the server.")
@format_option
def mirror(url: str, query_url: str | None, follow: bool, rebuild: bool, format: str) -> None:
    """Keep a SPARQL 1.1 server in step with the ledger.

    URL is the server's update endpoint. Credentials, for Basic or Digest authentication, come
    from AIOBR_MIRROR_USER and AIOBR_MIRROR_PASSWORD.
    """
    result = open_ledger().mirror(
        url, query_url=query_url, follow=follow, rebuild=rebuild, notify=notify
    )
    if format == "table":
        sent = counted(result.entries, "new entry", "new entries")
        say(f"in step at version {result.world_version}: {sent}")
    else:
        print_record(result, format)
