"""`aiobr report` and `aiobr diff`."""

import os
import shutil
from pathlib import Path
from typing import Any

import click

from aiobr_graph.cli import exit_status
from aiobr_graph.cli.importing import import_paths, label_options, showing_progress
from aiobr_graph.cli.opening import ledger_location, named_ledger, open_ledger, project_folder
from aiobr_graph.cli.output import complain, notify, print_json, say
from aiobr_graph.model.errors import AiobrError, NotFoundError, UsageError
from aiobr_graph.model.reports import Report
from aiobr_graph.project import project_at
from aiobr_graph.report import diff_formats
from aiobr_graph.report.formats import as_markdown, as_text
from aiobr_graph.text.phrasing import counted, listed

_WIDEST = 110
_FILTERS = ("since", "until", "model", "agent", "tag", "project")


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH...]")
@click.option(
    "--local",
    is_flag=True,
    help="Also read this project's logs of Claude Code, Codex, Gemini CLI and OpenCode.",
)
@label_options
@click.option(
    "--since", metavar="DAY", help="Only runs that began on this day or later: 2026-01-31."
)
@click.option("--until", metavar="DAY", help="Only runs that began on this day or earlier.")
@click.option("--model", help="Only runs of this model.")
@click.option("--agent", help="Only runs of this agent.")
@click.option("--tag", help="Only runs with this tag.")
@click.option("--project", metavar="FOLDER", help="Only runs in or below this folder; . is here.")
@click.option(
    "--format",
    "format",
    type=click.Choice(["text", "markdown", "json", "html"]),
    default="text",
    show_default=True,
    help="How to print it. HTML is one file, which loads nothing.",
)
def report(paths: tuple[str, ...], local: bool, format: str, **options: Any) -> None:
    """Import logs, learn, and say what works, what fails and why.

    Without PATH it reports on the runs that the ledger holds.
    """
    errors: list[AiobrError] = []
    chosen = {name: options.pop(name) for name in _FILTERS}
    chosen["project"] = project_folder(chosen["project"])
    logs = (*paths, *(_local_logs() if local else ()))
    if logs:
        imported, errors = import_paths(logs, **options)
        for notice in imported.notices:
            notify(notice)
        for error in errors:
            complain(error)
        if errors and not imported.files:
            raise SystemExit(max(map(exit_status, errors)))
        if not imported.files:
            raise UsageError(f"there is no agent's log in {', '.join(map(os.fspath, logs))}")
    with showing_progress() as show:
        ledger = open_ledger()
        ledger.catch_up(show)
        found = ledger.report(**chosen)
    if given := " ".join(f"--{name} {value}" for name, value in chosen.items() if value):
        if not found.totals.runs:
            raise NotFoundError(f"no run fits {given}; `aiobr query @run-totals` lists them all")
        notify(f"Only the runs that fit {given}.")
    if not found.totals.runs:
        raise UsageError("there are no runs to report on; name a log, or a folder of logs")
    if format == "html":
        _print_html(found, given)
    else:
        print_report(found, format)
    for problem in found.problems:
        notify(f"A claim was left out. {problem}")
    if errors:
        notify(f"The report leaves out {counted(len(errors), 'file')} that could not be read.")
        raise SystemExit(max(map(exit_status, errors)))


@click.command()
@click.argument("base")
@click.argument("new")
@click.option("--check", is_flag=True, help="Exit with 1 if NEW is worse.")
@click.option(
    "--format",
    "format",
    type=click.Choice(["text", "markdown", "json"]),
    default="text",
    show_default=True,
    help="How to print it. Markdown fits a pull request.",
)
def diff(base: str, new: str, check: bool, format: str) -> None:
    """Say whether one set of runs does better than another.

    BASE and NEW are each model:M, agent:A, tag:T or log:FOLDER, which is the name of any folder in
    a log's path, the imported one included. Their runs are paired by task.
    """
    found = open_ledger().diff(base, new)
    if format == "json":
        print_json(found)
    elif format == "markdown":
        say(diff_formats.as_markdown(found))
    else:
        say(diff_formats.as_text(found, _width()))
    if check and found.verdict == "worse":
        raise SystemExit(1)


def _width() -> int:
    return min(shutil.get_terminal_size((_WIDEST, 24)).columns, _WIDEST)


def _local_logs() -> list[os.PathLike[str]]:
    from aiobr_graph.hooks import local_logs

    project, location = project_at(Path.cwd()), ledger_location(lasting=True)
    # A sub-folder that has a ledger of its own is a project of its own.
    own = project.ledgers().get(Path(location).resolve(), project.checkout)
    found = local_logs.find(project.checkouts() if own == project.checkout else [own])
    counts = [f"{counted(len(logs), 'log')} of {agent}" for agent, logs in found.items() if logs]
    if not counts:
        places = listed(map(str, local_logs.homes().values()), "or")
        raise NotFoundError(f"no session in {project.checkout} has a log in {places}")
    notify(f"Found {listed(counts)}.")
    if found.get("Claude Code") and not Path(location).exists():
        notify("Claude Code deletes its logs after 30 days. The ledger keeps what it has read.")
    if not named_ledger():
        notify(f"The ledger is in {location}.")
    return [log for logs in found.values() for log in logs]


def _print_html(found: Report, filters: str) -> None:
    """It is named for the ledger's folder or the project's. A database's URL may hold a secret."""
    from aiobr_graph.web import rendering

    location = ledger_location()
    folders = () if "://" in location else Path(location).resolve().parts
    name = next(
        (f for f in reversed(folders) if f not in (".aiobr", "aiobr", ".git")), "the ledger"
    )
    page = rendering.report_file(found, f"{name} {filters}".rstrip(), open_ledger().runs())
    # As bytes, since the page declares UTF-8 whatever the terminal's encoding is.
    click.echo(page.encode())


def print_report(found: Report, format: str = "text") -> None:
    if format == "json":
        print_json(found)
    else:
        say((as_markdown(found) if format == "markdown" else as_text(found, _width())).rstrip("\n"))
