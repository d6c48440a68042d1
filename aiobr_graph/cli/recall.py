"""`aiobr recall` and `why`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from aiobr_graph.cli.memory import TextCommand
from aiobr_graph.cli.opening import open_ledger
from aiobr_graph.cli.output import notify, one_line, print_json, print_rows, say
from aiobr_graph.model.memories import RECALLED_KINDS, Recollection
from aiobr_graph.text.names import short
from aiobr_graph.text.prompts import as_prompt

if TYPE_CHECKING:
    from aiobr_graph.model.reports import Explanation

_LONGEST_SUMMARY = 100


@click.command(cls=TextCommand)
@click.argument("text", nargs=-1)
@click.option("--limit", type=click.IntRange(0), default=10, show_default=True, help="At most.")
@click.option("--kind", type=click.Choice(RECALLED_KINDS), help="Only this kind.")
@click.option(
    "--budget", type=click.IntRange(0), metavar="TOKENS", help="What the prompt form may take."
)
@click.option("--as-of", type=int, metavar="VERSION", help="As things stood at this version.")
@click.option("--all-rules", is_flag=True, help="Add every rule and commitment.")
@click.option("--scope", help="Search this scope's memories beside the unscoped ones.")
@click.option(
    "--format",
    type=click.Choice(["table", "json", "csv", "prompt"]),
    default="table",
    show_default=True,
    help="How to print the results; prompt is ready to paste.",
)
def recall(text: tuple[str, ...], format: str, **options: Any) -> None:
    """Find Observations, lessons and Skills, best first."""
    if not text and not options["kind"] and not options["all_rules"]:
        raise click.UsageError("give the TEXT to look for, or --kind, or --all-rules")
    found = open_ledger().recall(" ".join(text), **options)
    nothing = f"No memory matches{'' if options['budget'] is None else ' and fits the budget'}."
    if format != "prompt":
        extra = [name for name in ("scope", "until") if any(getattr(m, name) for m in found)]
        columns = ("id", "kind", "current_confidence", "age", "source", *extra, "content")
        fields = list(Recollection.__annotations__)
        print_rows(found, format, columns=columns, fields=fields, empty=nothing)
    elif found:
        say(as_prompt(found))
    else:
        notify(nothing)


@click.command()
@click.argument("iri")
@click.option(
    "--limit",
    type=click.IntRange(0),
    default=50,
    show_default=True,
    help="How much evidence to follow from each thing.",
)
@click.option(
    "--format",
    type=click.Choice(["table", "json"]),
    default="table",
    show_default=True,
    help="How to print the result.",
)
def why(iri: str, limit: int, format: str) -> None:
    """Show the history and evidence of a memory, Skill or run, or the queries behind a claim."""
    explanation = open_ledger().why(iri, limit=limit)
    if format == "json":
        print_json(explanation)
        return
    say(_heading(explanation))
    if explanation.summary:
        say(f"  {one_line(explanation.summary)}")
    if explanation.history:
        say("\nHistory")
        width = len(str(max(event.version for event in explanation.history)))
        for event in explanation.history:
            told = f"{event.action:10}  {one_line(event.detail)}"
            say(f"  version {event.version:{width}}  {event.time}  {told}".rstrip())
    if explanation.evidence or explanation.omitted:
        say("\n".join(["\nEvidence", *_evidence_lines(explanation, "  ")]))
    for figure in explanation.figures:
        say(f"\n# {one_line(figure.name)}: {figure.value:,}\n{figure.query}")


def _heading(explanation: Explanation) -> str:
    return one_line(f"{short(explanation.id)} ({explanation.kind}, {explanation.status})")


def _evidence_lines(explanation: Explanation, indent: str) -> Iterator[str]:
    for each in explanation.evidence:
        summary = one_line(each.summary)
        if len(summary) > _LONGEST_SUMMARY:
            summary = f"{summary[: _LONGEST_SUMMARY - 1]}…"
        yield f"{indent}{each.relation} {_heading(each)}  {summary}".rstrip()
        yield from _evidence_lines(each, f"{indent}  ")
    if explanation.omitted:
        yield f"{indent}and {explanation.omitted:,} more; raise --limit to see them"
