"""`aiobr remember`, `retract` and `erase`."""

import re
import sys
from datetime import UTC, datetime
from typing import Any

import click

from aiobr_graph.cli.opening import note_retractions, open_ledger
from aiobr_graph.cli.output import format_option, notify, print_record, say
from aiobr_graph.model.memories import DECAY_FUNCTIONS, KINDS
from aiobr_graph.text.names import scope_name, short
from aiobr_graph.text.phrasing import counted

_LONG_OPTION = re.compile(r"--[a-z][a-z-]*(=.*)?", re.DOTALL)


class TextCommand(click.Command):
    """Takes "-5 degrees" or "- a list item" as text. A misspelt --option is still an error."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        takes_value = {
            name: not param.is_flag
            for param in self.get_params(ctx)
            if isinstance(param, click.Option)
            for name in param.opts
        }
        options: list[str] = []
        texts: list[str] = []
        words = iter(args)
        for word in words:
            if word == "--":
                texts += words
            elif takes_value.get(word):
                value = next(words, None)
                if value is None:
                    raise click.BadOptionUsage(word, f"Option '{word}' requires an argument.", ctx)
                options += [word, value]
            elif word in takes_value or _LONG_OPTION.fullmatch(word):
                options.append(word)
            else:
                texts.append(word)
        return super().parse_args(ctx, [*options, "--", *texts] if texts else options)


@click.command(cls=TextCommand)
@click.argument("text")
@click.option(
    "--kind",
    type=click.Choice(KINDS),
    default="environment",
    show_default=True,
    help="A rule, commitment or audit never decays.",
)
@click.option("--confidence", type=float, default=1.0, show_default=True, help="From 0 to 1.")
@click.option("--half-life", type=float, metavar="VERSIONS", help="Default: the kind's setting.")
@click.option("--decay", type=click.Choice(DECAY_FUNCTIONS), help="Default: exponential.")
@click.option("--key", help="What it is about: it supersedes the memory that has this key.")
@click.option("--scope", help="Whose it is, such as a user's id: it is recalled only there.")
@click.option(
    "--until",
    metavar="TIME",
    help="When it ends: 2031-01-31 (that day's end) or 2031-01-31T17:00Z. No zone is local time.",
)
@format_option
def remember(text: str, format: str, **options: Any) -> None:
    """Record an Observation, and print its IRI."""
    from aiobr_graph.redaction.secrets import REDACTED

    note = open_ledger(create=True).remember(text, **options)
    if format == "table":
        say(note.id)
    else:
        print_record(note, format)
    given, kept = f"{text} {options['key']}", f"{note.content} {note.key}"
    if hidden := kept.count(REDACTED) - given.count(REDACTED):
        notify(f"Redacted {counted(hidden, 'secret')}.")
    if note.supersedes:
        notify(f"It supersedes {short(note.supersedes)}.")
    if note.until and note.until <= datetime.now(UTC):
        notify("warning: its time has already passed, so it will not be recalled")


@click.command()
@click.argument("iri")
@click.option("--reason", help="Why it was wrong; kept for audit.")
def retract(iri: str, reason: str | None) -> None:
    """Mark an Observation, a lesson or a run as wrong, and keep it for audit."""
    ledger = open_ledger()
    ledger.retract(iri, reason=reason)
    say(f"Retracted {short(iri)}.")
    note_retractions(ledger)


@click.command()
@click.argument("iri", required=False)
@click.option("--scope", help="Remove every memory and run of this scope, in place of IRI.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def erase(iri: str | None, scope: str | None, yes: bool) -> None:
    """Remove a memory, a run with its sub-agents, an imported graph or a scope for good."""
    if (iri is None) == (scope is None):
        raise click.UsageError("give the IRI to erase, or --scope, but not both")
    ledger, whole = open_ledger(), f"the scope {scope_name(scope)}"
    if not yes:
        if not sys.stdin.isatty():
            raise click.UsageError("erase cannot be undone; add --yes to do it from a script")
        click.confirm(f"Erase {short(iri) if iri else whole} for good?", abort=True, err=True)
    erasure = ledger.erase(iri, scope=scope)
    gone = [counted(erasure.entries, "journal entry", "journal entries")]
    gone += [
        counted(n, noun)
        for n, noun in ((erasure.lessons, "lesson"), (erasure.artifacts, "artifact"))
        if n
    ]
    if erasure.runs > (0 if scope else 1):
        gone.insert(0, counted(erasure.runs, "run"))
    if scope:
        gone.insert(0, counted(erasure.memories, "memory", "memories"))
    name = whole if scope else short(erasure.id)
    nothing = f"There is no memory or run in {name}." if scope else f"{name} was erased before."
    say(f"Erased {name}: {', '.join(gone)}." if erasure.entries else nothing)
    for notice in erasure.notices:
        notify(f"warning: {notice}")
