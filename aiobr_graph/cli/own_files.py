"""`aiobr files`: the user's own rules, Guards and claims."""

from pathlib import Path

import click

from aiobr_graph.cli.opening import open_ledger
from aiobr_graph.cli.output import notify, say
from aiobr_graph.model.errors import NotFoundError


@click.group(invoke_without_command=True)
@click.pass_context
def files(context: click.Context) -> None:
    """List, add, show or remove your own rules, Guards and claims."""
    if not context.invoked_subcommand:
        names = list(open_ledger().files())
        if names:
            say("\n".join(names))
        else:
            notify("The ledger has no files of yours. `aiobr files add` gives it one.")


@files.command()
@click.argument("folder", type=click.Choice(["rules", "guards", "claims"]))
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def add(folder: str, file: Path) -> None:
    """Copy FILE into the ledger, in place of any of that name."""
    name = f"{folder}/{file.name}"
    open_ledger(create=True).put_file(name, file.read_bytes())
    say(f"Added {name}.")


@files.command()
@click.argument("name")
def show(name: str) -> None:
    """Print a file, such as guards/limits.ttl."""
    data = open_ledger().files().get(name)
    if data is None:
        raise NotFoundError(f"the ledger has no file {name!r}; `aiobr files` lists them")
    say(data.decode("utf-8", "replace").removesuffix("\n"))


@files.command()
@click.argument("name")
def remove(name: str) -> None:
    """Take a file out of the ledger."""
    open_ledger().remove_file(name)
    say(f"Removed {name}.")
