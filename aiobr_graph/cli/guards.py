"""`aiobr guards` and `aiobr check`."""

import json
from typing import Any

import click

from aiobr_graph.cli.opening import note_retractions, open_ledger
from aiobr_graph.cli.output import (
    format_option,
    notify,
    print_json,
    print_record,
    print_rows,
    say,
    say_wrapped,
)
from aiobr_graph.model.errors import NotFoundError
from aiobr_graph.model.guards import Guard
from aiobr_graph.model.runs import Step
from aiobr_graph.text.lesson_text import example_line, fix_line
from aiobr_graph.text.names import short
from aiobr_graph.text.phrasing import counted

_FIELDS = ["id", "kind", "message", "trigger", "failures", "calls", "tasks", "approval", "file"]
_NONE = "No Guards. `aiobr evolve` finds them, once calls have failed alike in several tasks."
_STEPS_SHOWN = 8
_EFFECTS = {"approved": "refuses", "rejected": "rejected", None: "warns"}


@click.group(invoke_without_command=True)
@format_option
@click.pass_context
def guards(context: click.Context, format: str) -> None:
    """List, show, approve, reject or export Guards."""
    if context.invoked_subcommand:
        return
    found = note_retractions(open_ledger()).guards()
    if format != "table" or not found:
        print_rows(found, format, columns=_FIELDS, fields=_FIELDS, empty=_NONE)
        return
    for guard in found:
        _print_guard(guard)


@guards.command()
@click.argument("iri")
@format_option
def show(iri: str, format: str) -> None:
    """Show a Guard with the failed steps behind it, or a lesson's fix that needs approval."""
    if "lesson/" in iri:
        _show_fix(iri, format)
        return
    guard = note_retractions(open_ledger()).guard(iri)
    if format == "json":
        print_json(guard)
    elif format == "csv":
        print_rows([guard], format, columns=_FIELDS)
    else:
        _print_guard(guard)
        if guard.file:
            met = counted(guard.calls, "run" if guard.kind == "outcome" else "past call")
            say(f"  It would have spoken against {met}, of which {guard.failures:,} failed.")
        for step in guard.evidence[:_STEPS_SHOWN]:
            say(f"    {short(step)}")
        if guard.evidence and not guard.file:
            say(f"All its calls: aiobr query @guard-calls --param guard={short(guard.id)}")


@guards.command()
@click.argument("iri")
def approve(iri: str) -> None:
    """Let a Guard refuse calls, or let a lesson's fix that overrides a safeguard reach agents."""
    _rule(iri, approved=True)


@guards.command()
@click.argument("iri")
def reject(iri: str) -> None:
    """Silence a Guard, or withdraw the approval of a fix."""
    _rule(iri, approved=False)


@guards.command()
def export() -> None:
    """Print the learned Guards as SHACL shapes, in Turtle."""
    say(open_ledger().export_guards().rstrip("\n"))


@click.command()
@click.argument("trigger")
@click.argument("arguments", required=False)
@click.option("--run", metavar="IRI", help="The call comes after this stored run's steps.")
@click.option("--goal", metavar="TEXT", help="The run's goal.")
@click.option("--cue", metavar="TEXT", help="What the user has said since the last step.")
@click.option("--graph", is_flag=True, help="Print the graph that the shapes see, and no verdict.")
@format_option
def check(trigger: str, arguments: str | None, graph: bool, format: str, **known: Any) -> None:
    """Test a call against the Guards before it runs.

    ARGUMENTS is a JSON object or, for a shell tool, the command. Exits 1 if an approved Guard
    refuses the call.
    """
    ledger = open_ledger()
    run = ledger.replay(known["run"]) if known["run"] else None
    step = Step(trigger, arguments=_parsed(arguments), cue=known["cue"])
    goal, steps = known["goal"] or (run.goal if run else None), run.steps if run else ()
    if graph:
        say(ledger.call_graph(step, goal=goal, steps=steps).rstrip("\n"))
        return
    found = ledger.check(step, goal=goal, steps=steps)
    if format != "table" or not found:
        columns = ["kind", "message", "guard", "evidence", "refuses"]
        print_rows(found, format, columns=columns, empty="No Guard speaks against this call.")
    for objection in found if format == "table" else ():
        verdict = "refused" if objection.refuses else "warning"
        say_wrapped(f"{verdict}: {objection.message} [{short(objection.guard)}]")
    if any(objection.refuses for objection in found):
        raise SystemExit(1)


def _show_fix(name: str, format: str) -> None:
    lessons = (each for each in open_ledger().lessons() if short(each.id).startswith(short(name)))
    fix = next((each.fix for each in lessons), None)
    if fix is None:
        raise NotFoundError(f"there is no lesson {name!r} with a fix")
    if format != "table":
        print_record(fix, format)
        return
    say_wrapped(f"{fix_line(fix)} {example_line(fix)}")
    if not fix.may_be_shown:
        notify(f"Agents are not told this until: aiobr guards approve {name}")


def _parsed(arguments: str | None) -> Any:
    if arguments is None or not arguments.lstrip().startswith(('{"', "{}", "{'", '{ "', "{\n")):
        return arguments and {"command": arguments}
    try:
        return json.loads(arguments)
    except ValueError as error:
        raise click.BadParameter(f"it is not valid JSON: {error}", param_hint="ARGUMENTS") from None


def _rule(name: str, *, approved: bool) -> None:
    ledger = open_ledger()
    subject = name if "lesson/" in name else ledger.guard(name)
    ruled = (ledger.approve if approved else ledger.reject)(subject)
    if isinstance(ruled, Guard):
        _print_guard(ruled)
    else:
        say_wrapped(ruled.content)
    if approved:
        notify(f"Approved. To withdraw it: aiobr guards reject {short(ruled.id)}")


def _print_guard(guard: Guard) -> None:
    say(f"{short(guard.id)}  {guard.kind}, {_EFFECTS[guard.approval]}")
    say_wrapped(guard.message or f"Your own, in {guard.file}", indent=2)
