"""The options that say where JSON-LD contexts come from."""

import click


def _files_by_url(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    """A URL may hold `=` too, so the last one divides."""
    parts = [pair.rpartition("=") for pair in pairs]
    if not all(url and file for url, _, file in parts):
        raise click.BadParameter("write it as URL=FILE")
    return {url: file for url, _, file in parts}


context_option = click.option(
    "--context",
    "contexts",
    metavar="URL=FILE",
    multiple=True,
    callback=_files_by_url,
    help="Read the JSON-LD context at URL from FILE.",
)
fetch_contexts_option = click.option(
    "--fetch-contexts", is_flag=True, help="Let JSON-LD contexts come from the network."
)

base_option = click.option("--base", metavar="IRI", help="Resolve relative IRIs against this one.")
