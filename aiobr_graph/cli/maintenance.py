"""`aiobr world`, `verify`, `redact`, `upgrade`, `config`, `artifact` and `files`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from aiobr_graph.cli.opening import open_ledger
from aiobr_graph.cli.output import format_option, notify, print_record, say, to_json
from aiobr_graph.model.errors import NotFoundError
from aiobr_graph.model.settings import Settings
from aiobr_graph.text.names import short
from aiobr_graph.text.phrasing import counted, safe


@click.command()
@click.option("--head", metavar="HASH", help="A head hash noted earlier, to detect a cut tail.")
@click.option("--rebuild", is_flag=True, help="First rebuild the index and the views.")
@format_option
def verify(head: str | None, rebuild: bool, format: str) -> None:
    """Check that no journal entry was changed, removed or moved."""
    result = open_ledger().verify(head=head, rebuild=rebuild)
    if format != "table":
        print_record({"ok": result.ok, **asdict(result)}, format)
    elif result.ok:
        say(f"ok: {counted(result.entries, 'entry', 'entries')}, head {result.head}")
    else:
        say("\n".join([*result.problems, f"failed: {counted(len(result.problems), 'problem')}"]))
    if not result.ok:
        raise SystemExit(1)


@click.command()
@click.option("--dry-run", is_flag=True, help="Only list what holds a secret.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@format_option
def redact(dry_run: bool, yes: bool, format: str) -> None:
    """Hide the secrets that the ledger already holds.

    It applies today's patterns, and yours, to all that was written before.
    """
    ledger = open_ledger()
    if not (yes or dry_run):
        if not sys.stdin.isatty():
            raise click.UsageError("redact cannot be undone; add --yes, or --dry-run to look first")
        click.confirm("Hide every secret in the ledger for good?", abort=True, err=True)
    found = ledger.redact(dry_run=dry_run)
    if format != "table":
        print_record(found, format)
    elif found:
        places = [counted(found.entries, "journal entry", "journal entries")]
        others = ((found.artifacts, "artifact"), (found.spans, "span"))
        places += [counted(count, noun) for count, noun in others if count]
        say(f"{'Found' if dry_run else 'Hid'} secrets in {', '.join(places)}.")
        for subject in found.subjects:
            say(f"  {short(subject)}")
    else:
        say("No secret was found.")
    for notice in found.notices:
        notify(f"warning: {notice}")


@click.command()
def upgrade() -> None:
    """Bring the ledger to the present format, which is smaller.

    Earlier releases then refuse it, so stop their processes first.
    """
    say("Upgraded." if open_ledger().upgrade() else "The ledger has the present format.")


@click.command()
@click.argument("name", required=False)
@click.argument("values", nargs=-1)
@click.option("--reset", is_flag=True, help="Give NAME its default again.")
@format_option
def config(name: str | None, values: tuple[str, ...], reset: bool, format: str) -> None:
    """Show the settings, or set NAME to a value.

    redact_patterns takes any number of regular expressions, in place of those it had.
    prices takes a model and its dollars for a million tokens, and keeps those of other models:
    `prices my-model input=0.5 output=2 cache_read=0.05`. A model alone loses its price.
    """
    known = asdict(Settings())
    name = name and name.replace("-", "_")
    if name not in known and (name or reset):
        raise click.UsageError(f"name one of the settings: {', '.join(known)}")
    changes = {name: None if reset else _value(name, values)} if name and (values or reset) else {}
    settings = asdict(open_ledger(create=bool(changes)).config(**changes))
    if name and not changes and format == "table":
        say(settings[name] if isinstance(settings[name], str) else to_json(settings[name]))
    else:
        print_record({name: settings[name]} if name else settings, format)


def _value(name: str, values: tuple[str, ...]) -> Any:
    if name == "redact_patterns":
        return values
    if name == "prices":
        model, *pairs = values
        known = open_ledger(create=True).config().prices
        price = {kind: _value(kind, (n,)) for kind, _, n in (each.partition("=") for each in pairs)}
        if not price and model not in known:
            raise click.UsageError(f"give the price too: prices {model} input=0.5 output=2")
        return {each: own for each, own in (known | {model: price}).items() if own}
    if len(values) > 1:
        raise click.UsageError(f"{name} takes one value")
    try:
        return values[0] if name == "embedder" else json.loads(values[0].lower())
    except ValueError:
        return values[0]


@click.command()
@click.argument("hash")
def artifact(hash: str) -> None:
    """Print a large result whole, by its hash or the start of it."""
    text = open_ledger().artifact(hash)
    if sys.stdout.isatty():
        click.echo(safe(text))
    else:
        click.echo(text.encode(), nl=False)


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
