"""`aiobr runs`, `replay`, `compare` and `label`."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import click

from aiobr_graph.cli.opening import open_ledger, project_folder
from aiobr_graph.cli.output import (
    cell_text,
    format_option,
    notify,
    one_line,
    print_json,
    print_rows,
    say,
    say_wrapped,
    to_json,
)
from aiobr_graph.model.json_values import apply_delta
from aiobr_graph.model.projections import AlignedStep, moved_calls, stretches
from aiobr_graph.model.runs import OUTCOMES, Found, Message, RunSummary, Trajectory, Transition
from aiobr_graph.text.names import short
from aiobr_graph.text.phrasing import clipped, counted

_VALUE_LENGTH = 48
_LINE_LENGTH = 200
_STATE_KEYS = 250

_VALUE_SHOWN = 150


@click.command()
@click.option("--outcome", type=click.Choice(OUTCOMES), help="Only runs that ended so.")
@click.option("--task", help="Only runs of this task.")
@click.option("--agent", help="Only runs of this agent.")
@click.option("--model", help="Only runs of this model.")
@click.option("--tag", help="Only runs with this tag.")
@click.option("--log", metavar="PATH", help="Only runs from this log, or from this folder of logs.")
@click.option("--project", metavar="FOLDER", help="Only runs in or below this folder; . is here.")
@click.option("--search", metavar="TEXT", help="Only runs that hold this text, each with its step.")
@click.option("--limit", type=click.IntRange(min=0), metavar="N", help="At most N runs.")
@format_option
def runs(format: str, project: str | None, **filters: Any) -> None:
    """List the runs, newest first."""
    found = open_ledger().runs(project=project_folder(project), **filters)
    optional = [
        name
        for name in ("task", "agent", "project", "log", "retracted")
        if any(vars(r)[name] for r in found)
    ]
    columns = ["id", "outcome", "steps", "errors", *optional, "goal"]
    if format == "table" and any(run.found and any(run.found.positions) for run in found):
        columns = [
            "id",
            "outcome",
            *(n for n in optional if n in ("task", "retracted")),
            "at",
            "text",
        ]
        print_rows(map(_match_row, found), format, columns=columns)
    else:
        print_rows(found, format, columns=columns, fields=_fields(RunSummary), empty="No runs.")


def _match_row(run: RunSummary) -> dict[str, Any]:
    found = run.found or Found((0,))
    first, *others = found.positions
    at = {0: "goal", run.steps + 1: "end"}.get(first, f"step {first}")
    at += f" (+{len(others)})" if others else ""
    return vars(run) | {"at": at, "text": found.excerpt or (None if first else run.goal)}


@click.command()
@click.argument("iri")
@click.option("--all-states", is_flag=True, help="Give each step's state, however large.")
@format_option
def replay(iri: str, all_states: bool, format: str) -> None:
    """Show a run step by step, with each delta and the new state.

    The table cuts long values; JSON and CSV have them whole. They give a state of over 250 keys
    only for the last step, since the deltas imply the others.
    """
    run = open_ledger().replay(iri)
    if format == "table":
        print_replay(run)
        return
    steps = [
        vars(step) | {"state": step.state if all_states or len(state) <= _STATE_KEYS else None}
        for step, state in _with_states(run)
    ]
    if any(step["state"] is None for step in steps[:-1]):
        notify(f"States of over {_STATE_KEYS} keys are left out; --all-states gives them.")
    steps[-1:] = [vars(step) | {"state": step.state} for step in run.steps[-1:]]
    if format == "json":
        print_json(vars(run) | {"steps": steps})
    else:
        print_rows(steps, format, columns=(), fields=_fields(Transition))


def _with_states(run: Trajectory) -> Iterator[tuple[Transition, dict[str, Any]]]:
    """Updates one state from step to step, since `step.state` would build it anew each time."""
    state = dict(run.values) if isinstance(run.values, dict) else {}
    for step in run.steps:
        apply_delta(state, step.delta)
        yield step, state


def _fields(row_type: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(row_type)]


def print_replay(run: Trajectory) -> None:
    say(f"{cell_text(run.id)}  {_cut(one_line(run.goal or ''), _LINE_LENGTH)}".rstrip())
    if run.log or run.project:
        places = (("from", run.log), ("in", run.project))
        say(" ".join(f"{word} {one_line(place)}" for word, place in places if place))
    start = "" if run.first_version is None else f" at worldVersion {run.first_version}"
    say(f"starts{start}" + (f" with {_pairs(run.values)}" if run.values else ""))
    for step, state in _with_states(run):
        _print_messages([m for m in step.messages if step.position > 1 or m.text != run.goal])
        _print_step(step, state)
    _print_messages([m for m in run.closing_messages if run.steps or m.text != run.goal])
    last = run.steps[-1] if run.steps else None
    end = f" at worldVersion {last.world_version}" if last and last.world_version else ""
    retracted = f" (retracted at {run.retracted_at})" if run.retracted_at is not None else ""
    say(f"ends{end}: {run.outcome}{retracted}")
    if last and last.state:
        say(f"final state: {_pairs(last.state)}")


def _print_messages(messages: list[Message]) -> None:
    for message in messages:
        say(f"     {message.role}: {_cut(one_line(message.text), _LINE_LENGTH)}")


def _print_step(step: Transition, state: dict[str, Any]) -> None:
    facts = [
        f"v{step.world_version}" if step.world_version is not None else None,
        one_line(step.trigger),
        one_line(step.transition_type),
        None if step.confidence is None else f"confidence {step.confidence:g}",
        None if step.status in (None, "ok") else step.status,
        step.cancelled_by and f"by the {step.cancelled_by}",
    ]
    say(f"{step.position:3}  {'  '.join(filter(None, facts))}")
    changes = (
        f"{one_line(k)}: {_value(a)} → {_value(b)}" for k, (a, b) in (step.delta or {}).items()
    )
    details = {
        "arguments": "" if step.arguments is None else to_json(step.arguments),
        "error": one_line(step.error or ""),
        "feedback": one_line(step.feedback or ""),
        "result": "" if step.delta or step.result is None else to_json(step.result),
        "artifact": step.artifact or "",
        "delta": ", ".join(changes),
        "state": _pairs(dict(islice(state.items(), _LINE_LENGTH // 4))) if step.delta else "",
    }
    for name, text in details.items():
        if text:
            say(f"       {name:9} {_cut(text, _LINE_LENGTH)}")


def _pairs(values: Any) -> str:
    return ", ".join(f"{one_line(key)}={_value(value)}" for key, value in values.items())


def _value(value: Any) -> str:
    return _cut(to_json(value), _VALUE_LENGTH)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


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
        columns = ["position", "other_position", "action", "same", "arguments"]
        print_rows(map(_pair_row, found.steps), format, columns=columns)
    elif found.other is None:
        raise click.UsageError("No other run with this task or a like goal succeeded; name OTHER.")
    else:
        say(f"- {short(found.run.id)}  {found.run.outcome}")
        say(f"+ {short(found.other.id)}  {found.other.outcome}")
        say_wrapped(clipped(found.run.goal or "(no goal)", 2 * _VALUE_SHOWN))
        say()
        blamed = found.diagnosis.position if found.diagnosis else None
        moved = moved_calls(found)
        for pairs in stretches(found):
            for line in _compared_lines(pairs, blamed, moved):
                say(line)
        say()
        say_wrapped(found.verdict)


def _compared_lines(
    pairs: Sequence[AlignedStep], blamed: int | None, moved: Mapping[str, int]
) -> Iterator[str]:
    if len(pairs) > 1:
        actions = dict.fromkeys(pair.step.action or "" for pair in pairs if pair.step)
        yield f"           ⋯ {counted(len(pairs), 'step')} alike: {clipped(', '.join(actions), 70)}"
        return
    for pair in pairs:
        sides = [(sign, step) for sign, step in (("-", pair.step), ("+", pair.other)) if step]
        mark = " " if pair.same else "~" if len(sides) == 2 else sides[0][0]
        note = "   <- went wrong here" if blamed and _position(pair.step) == blamed else ""
        places = f"{_position(pair.step) or '':>4}{_position(pair.other) or '':>4}"
        yield f"{mark}{places}  {clipped(sides[0][1].action or '', 70)}{note}"
        for sign, step in sides:
            for line in _differences(step, pair, alone=len(sides) == 1):
                yield f"{'':13}{sign} {clipped(line, _VALUE_SHOWN)}"
            if step.id in moved:
                yield f"{'':13}{sign} the other run made this call at step {moved[step.id]}"


def _differences(step: Transition, pair: AlignedStep, *, alone: bool) -> Iterator[str]:
    given = step.arguments if isinstance(step.arguments, dict) else {"arguments": step.arguments}
    if alone and step.arguments:
        yield ", ".join(f"{name}={cell_text(value)}" for name, value in given.items())
    yield from (f"{name}={cell_text(given[name])}" for name in pair.arguments if name in given)
    if step.status == "error" and not pair.same:
        yield f"failed: {step.error or ''}"


def _position(step: Transition | None) -> int | None:
    return step.position if step else None


def _pair_row(pair: AlignedStep) -> dict[str, Any]:
    either = pair.step or pair.other
    return {
        "position": _position(pair.step),
        "other_position": _position(pair.other),
        "action": either and either.action,
        "same": pair.same,
        "arguments": pair.arguments,
    }


@click.command()
@click.argument("run", metavar="[IRI]", required=False)
@click.argument(
    "outcome",
    metavar="[OUTCOME]",
    required=False,
    type=click.Choice(OUTCOMES, case_sensitive=False),
)
@click.option("--from", "file", metavar="FILE", help="CSV or JSON, by IRI or task; - for stdin.")
def label(run: str | None, outcome: str | None, file: str | None) -> None:
    """Say how runs ended: success, failure or unknown.

    Your label beats the log's outcome, which stays in the journal. A file has the columns
    `outcome`, and `id` or `task`; it is applied whole or not at all.
    """
    if file is not None and run is None:
        count = open_ledger().label_from(file)
        say(f"Labelled {counted(count, 'run')}." if count else "No run has a new label.")
    elif file is None and run is not None and outcome is not None:
        open_ledger().label(run, outcome)
        say(f"Labelled {short(run)} {outcome}.")
    else:
        raise click.UsageError("give either IRI and OUTCOME, or --from FILE")
