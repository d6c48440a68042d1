"""`aiobr brief`."""

import difflib
from pathlib import Path

import click

from aiobr_graph.cli.opening import open_ledger
from aiobr_graph.cli.output import notify, say
from aiobr_graph.hooks import user_files
from aiobr_graph.ledger import Ledger
from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.model.reports import BRIEF_BUDGET


@click.command()
@click.option(
    "--write",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Keep it in a marked block of this file, such as AGENTS.md, and show what changed.",
)
@click.option(
    "--budget",
    type=click.IntRange(min=1),
    default=BRIEF_BUDGET,
    show_default=True,
    metavar="TOKENS",
    help="The most that it may cost.",
)
@click.option("--replace", is_flag=True, help="Also replace a block that another ledger wrote.")
def brief(file: Path | None, budget: int, replace: bool) -> None:
    """Print the few lines that an agent should know in this project."""
    ledger = open_ledger()
    text = ledger.brief(budget, notify=notify)
    if not text:
        notify(
            f"Nothing to tell in {budget} tokens. Fixes, Guards, rules and approved Skills go here."
        )
    elif not file:
        say(text)
    if file:
        _write(file, text, ledger, replace)


def _write(file: Path, text: str, ledger: Ledger, replace: bool) -> None:
    old = user_files.read(file)
    try:
        new = ledger.with_brief(old, text, replace=replace)
    except UnreadableError as error:
        raise UnreadableError(f"{file}: {error}. It was left as it is") from None
    if new is None:
        say(
            f"{file} is unchanged: its block was written from another ledger, such as a "
            "teammate's, and holds what this one does not know. --replace overwrites it."
        )
        return
    if new == old:
        say(f"{file} is unchanged.")
        return
    user_files.write(file, new)
    lines = old.splitlines(), new.splitlines()
    say("\n".join(difflib.unified_diff(*lines, str(file), str(file), n=0, lineterm="")))
