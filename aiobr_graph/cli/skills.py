"""`aiobr skills`: list, show, approve, reject and export."""

from pathlib import Path
from typing import Any

import click

from aiobr_graph.cli.opening import note_retractions, open_ledger
from aiobr_graph.cli.output import format_option, notify, one_line, print_json, print_rows, say
from aiobr_graph.model.skills import Procedure, Skill
from aiobr_graph.skills import wording as skill_text
from aiobr_graph.skills.markdown import exported_folders
from aiobr_graph.text.names import short
from aiobr_graph.text.phrasing import counted, percent

_FIELDS = [
    *("id", "name", "triggers", "support", "success_rate", "low", "high", "base_rate"),
    *("approval", "current", "outdated", "origin", "weight"),
]
_NONE = "No Skills. `aiobr evolve` finds them, once a few runs have taken the same steps."
_RUNS_SHOWN = 5


@click.group(invoke_without_command=True)
@click.option("--approved/--unapproved", default=None, help="List only these.")
@format_option
@click.pass_context
def skills(context: click.Context, approved: bool | None, format: str) -> None:
    """List, show, approve, reject or export Skills."""
    if context.invoked_subcommand:
        return
    found = note_retractions(open_ledger()).skills(approved=approved)
    empty = _NONE if approved is None else "No such Skills."
    if format != "table":
        print_rows(found, format, columns=_FIELDS, fields=_FIELDS, empty=empty)
        return
    rows = list(map(_row, found))
    status = ["status"] if any(row["status"] for row in rows) else []
    print_rows(rows, format, columns=["id", "runs", "success", *status, "name"], empty=empty)
    if learned := [skill for skill in found if skill.current and not skill.origin]:
        rate = learned[0].base_rate
        notify(
            "Success is unknown: no run has an outcome. `aiobr label` gives one."
            if rate is None
            else f"In brackets, the 95% interval. Of all labelled runs, {percent(rate)} succeeded."
        )


@skills.command()
@click.argument("iri")
@click.option("--shared", is_flag=True, help="Show only what may leave the ledger.")
@format_option
def show(iri: str, shared: bool, format: str) -> None:
    """Show when a Skill applies, its steps, its exceptions and its evidence."""
    skill = note_retractions(open_ledger()).skill(iri)
    if format == "json":
        print_json(skill.procedure if shared else skill)
    elif format == "csv":
        print_rows((skill.procedure if shared else skill.observed).steps, format, columns=[])
    elif shared:
        _print_procedure(skill, skill.procedure)
    else:
        _print_procedure(skill, skill.observed)
        _print_section("Typical goals", list(skill.goals))
        _print_section("Evidence", _evidence(skill))


@skills.command()
@click.argument("iri")
def approve(iri: str) -> None:
    """Approve a Skill, and print all of it that can now be exported, published and run."""
    skill = open_ledger().approve(iri)
    _print_procedure(skill, skill.procedure)
    _print_section("Description", [skill.procedure.description])
    notify(f"\nApproved as shown. To withdraw it: aiobr skills reject {short(skill.id)}")


@skills.command()
@click.argument("iri")
def reject(iri: str) -> None:
    """Reject a Skill, withdrawing any approval."""
    skill = open_ledger().reject(iri)
    say(one_line(f"Rejected {short(skill.id)}: {skill.name}"))


@skills.command()
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
def export(directory: Path) -> None:
    """Write the approved Skills as Agent Skills folders, and remove those no longer approved."""
    before = exported_folders(directory.expanduser())
    ledger = open_ledger()
    folders = ledger.export_skills(directory)
    note_stale(ledger.skills(approved=True))
    for folder in folders:
        say(str(folder))
    if not folders:
        notify("No Skill is approved, so none was exported. See `aiobr skills approve`.")
    for folder in sorted(set(before).difference(folders)):
        if (folder / "SKILL.md").exists():
            notify(f"{folder} was exported by another ledger, and stays.")
        else:
            notify(f"Removed {folder}, which is no longer approved.")


def note_stale(approved: list[Skill]) -> None:
    """Name each Skill that goes out as it was approved, though the runs now say otherwise."""
    for skill in approved:
        name = f"{short(skill.id)} ({one_line(skill.procedure.name)})"
        if not skill.current:
            notify(f"The runs no longer bear out {name}. `aiobr skills reject` withdraws it.")
        elif skill.outdated:
            notify(f"{name} has changed since it was approved. `aiobr skills approve` updates it.")


def _row(skill: Skill) -> dict[str, Any]:
    success = "unknown" if skill.success_rate is None else percent(skill.success_rate)
    if skill.low is not None and skill.high is not None:
        success += f" ({percent(skill.low)[:-1]}-{percent(skill.high)[:-1]})"
    return {
        "id": skill.id,
        "runs": skill.support,
        "success": success,
        "status": _status(skill),
        "name": skill.name,
    }


def _status(skill: Skill) -> str:
    notes = {
        skill.approval: skill.approval,
        "changed since": skill.outdated,
        "no longer found": not skill.current,
        "imported": skill.origin,
    }
    return ", ".join(note for note, holds in notes.items() if note and holds)


def _print_procedure(skill: Skill, procedure: Procedure) -> None:
    say(one_line(procedure.name))
    say("  ".join(filter(None, [one_line(short(skill.id)), _status(skill)])))
    if skill.origin not in (None, skill.id):
        say(one_line(f"From {skill.origin}"))
    say(skill_text.record(procedure))
    _print_section("When to use it", skill_text.applicability(procedure))
    _print_section("When not to", [f"{g.id}: {skill_text.guard_line(g)}" for g in procedure.guards])
    say("\nHow")
    for number, step in enumerate(procedure.steps, 1):
        say(f"{number:3}. {one_line(skill_text.step_heading(step, procedure.support))}")
        for line in skill_text.step_details(step).values():
            say(f"       {one_line(line)}")
    variants = [
        f"{' > '.join(v.actions or v.triggers)}: {counted(v.support, 'run')}"
        for v in procedure.variants
    ]
    _print_section("Sequences seen", variants)
    _print_section("What goes wrong", skill_text.exceptions(procedure))


def _evidence(skill: Skill) -> list[str]:
    procedure = skill.observed
    examples = [(e.example, f'"{e.pattern}"') for step in procedure.steps for e in step.errors]
    examples += [(one.example, skill_text.deviation_line(one)) for one in procedure.deviations]
    lines = [f"{short(run)}: {what}" for run, what in examples if run]
    if skill.evidence:
        lines.append(", ".join(map(short, skill.evidence[:_RUNS_SHOWN])))
        lines.append(f"More: aiobr query @skill-origin --param skill={short(skill.id)}")
    return lines


def _print_section(title: str, lines: list[str]) -> None:
    if lines:
        say(f"\n{title}")
        for line in lines:
            say(f"  {one_line(line)}")
