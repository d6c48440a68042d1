"""`aiobr compare`."""

from collections.abc import Iterator, Sequence
from typing import Any

import click

from aiobr_graph.cli.opening import open_ledger
from aiobr_graph.cli.output import (
    cell_text,
    format_option,
    print_json,
    print_rows,
    say,
    say_wrapped,
)
from aiobr_graph.model.projections import AlignedStep, stretches
from aiobr_graph.model.runs import Transition
from aiobr_graph.text.names import short
from aiobr_graph.text.phrasing import clipped, counted

_VALUE_SHOWN = 150


@click.command()
@click.argument("run")
@click.argument("other", required=False)
@format_option
def compare(run: str, other: str | None, format: str) -> None:
    """Show two runs aligned, with like stretches folded.

    OTHER is by default the nearest run that succeeded.
    """
    found = open_ledger().compare(run, other)
    if format == "json":
        print_json(found)
    elif format == "csv":
        print_rows(
            map(_row, found.steps), format, columns=list(_row(AlignedStep(step=None, other=None)))
        )
    elif found.other is None:
        raise click.UsageError("No other run with this task or a like goal succeeded; name OTHER.")
    else:
        say(f"- {short(found.run.id)}  {found.run.outcome}")
        say(f"+ {short(found.other.id)}  {found.other.outcome}")
        say_wrapped(clipped(found.run.goal or "(no goal)", 2 * _VALUE_SHOWN))
        say()
        blamed = found.diagnosis.position if found.diagnosis else None
        for pairs in stretches(found):
            for line in _lines(pairs, blamed):
                say(line)
        say()
        say_wrapped(found.verdict)


def _lines(pairs: Sequence[AlignedStep], blamed: int | None) -> Iterator[str]:
    if len(pairs) > 1:
        actions = dict.fromkeys(pair.step.action or "" for pair in pairs if pair.step)
        yield f"           ⋯ {counted(len(pairs), 'step')} alike: {clipped(', '.join(actions), 70)}"
        return
    for pair in pairs:
        sides = [(sign, step) for sign, step in (("-", pair.step), ("+", pair.other)) if step]
        mark = " " if pair.same else "~" if len(sides) == 2 else sides[0][0]
        note = "   <- went wrong here" if blamed and _at(pair.step) == blamed else ""
        places = f"{_at(pair.step) or '':>4}{_at(pair.other) or '':>4}"
        yield f"{mark}{places}  {clipped(sides[0][1].action or '', 70)}{note}"
        for sign, step in sides:
            for line in _details(step, pair, alone=len(sides) == 1):
                yield f"{'':13}{sign} {clipped(line, _VALUE_SHOWN)}"


def _details(step: Transition, pair: AlignedStep, *, alone: bool) -> Iterator[str]:
    given = step.arguments if isinstance(step.arguments, dict) else {"arguments": step.arguments}
    if alone and step.arguments:
        yield ", ".join(f"{name}={cell_text(value)}" for name, value in given.items())
    yield from (f"{name}={cell_text(given[name])}" for name in pair.arguments if name in given)
    if step.status == "error" and not pair.same:
        yield f"failed: {step.error or ''}"


def _at(step: Transition | None) -> int | None:
    return step.position if step else None


def _row(pair: AlignedStep) -> dict[str, Any]:
    either = pair.step or pair.other
    return {
        "position": _at(pair.step),
        "other_position": _at(pair.other),
        "action": either and either.action,
        "same": pair.same,
        "arguments": pair.arguments,
    }
