"""`aiobr copy` and `mirror`."""

import click

from aiobr_graph.cli.opening import open_ledger
from aiobr_graph.cli.output import format_option, notify, print_record, say
from aiobr_graph.text.phrasing import counted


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
