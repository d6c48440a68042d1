"""`aiobr hooks`."""

from pathlib import Path

import click

from aiobr_graph.cli.opening import ledger_location, open_ledger
from aiobr_graph.cli.output import format_option, print_rows, say, say_wrapped
from aiobr_graph.hooks import user_files
from aiobr_graph.hooks.agents import AGENTS, Agent
from aiobr_graph.hooks.settings import DEFAULT_LEDGER, Settings, command_for
from aiobr_graph.hooks.state import State
from aiobr_graph.hooks.status import Status, status_of
from aiobr_graph.model.errors import UsageError
from aiobr_graph.text.phrasing import counted, listed

_AGENT = click.Choice(list(AGENTS))
_any_agent = click.option(
    "--agent", "agents", type=_AGENT, multiple=True, help="May be repeated. Default: all."
)


@click.group()
def hooks() -> None:
    """Have a coding agent record its sessions, and hear of its mistakes."""


@hooks.command()
@click.option(
    "--agent", "agents", type=_AGENT, multiple=True, required=True, help="May be repeated."
)
def install(agents: tuple[str, ...]) -> None:
    """Add hooks to an agent's settings for the project in this folder."""
    location = ledger_location()
    if "://" in location:
        raise UsageError("hooks need a ledger in a folder, not at a URL; give --ledger .aiobr")
    folder = Path(location).expanduser().absolute()
    location = DEFAULT_LEDGER if folder == Path(DEFAULT_LEDGER).absolute() else str(folder)
    chosen = [(agent, Settings(agent)) for agent in _chosen(agents)]
    is_new = not folder.exists()
    open_ledger(create=True)
    say(f"{'Made' if is_new else 'Using'} the ledger {location}.")
    if user_files.keep_out_of_git(folder):
        say(f"Wrote {location}/.gitignore, which keeps the ledger out of git.")
    for trouble in State(folder).files("trouble"):
        trouble.unlink(missing_ok=True)
    for agent, settings in chosen:
        command = command_for(agent, location)
        events = settings.install(command)
        settings.save()
        if events:
            say_wrapped(f"Added hooks for {listed(events)} to {settings.file}. Each runs:")
            say(f"  {command}")
        else:
            say(f"{settings.file} already has the hooks.")
        say_wrapped(f"Left for you: {agent.trust}")
    say("`aiobr hooks status` shows if they run. `aiobr report --local` learns from past sessions.")


@hooks.command()
@_any_agent
def uninstall(agents: tuple[str, ...]) -> None:
    """Take the hooks out of an agent's settings. The ledger stays."""
    for settings in [Settings(agent) for agent in _chosen(agents)]:
        ledgers = {entry.ledger for entry in settings.entries()}
        if events := settings.uninstall():
            settings.save()
            gone = "" if settings.file.exists() else ", and the file, which held nothing else"
            say_wrapped(f"Removed the hooks for {listed(events)} from {settings.file}{gone}.")
            say(f"The ledger stays in {listed(sorted(ledgers))}.")
        else:
            say(f"{settings.file} has no hooks of aiobr.")


@hooks.command()
@_any_agent
@format_option
def status(agents: tuple[str, ...], format: str) -> None:
    """Show whether the hooks run, what they have learned, and any trouble."""
    found = [status_of(agent) for agent in _chosen(agents)]
    if format != "table":
        print_rows(found, format, columns=[])
        return
    for each in found:
        state = f"installed in {each.settings}" if each.installed else "not installed"
        say(f"{AGENTS[each.agent].title}: {state}")
        for line in _details(each):
            say_wrapped(line, indent=2)


def _chosen(names: tuple[str, ...]) -> list[Agent]:
    return [AGENTS[name] for name in dict.fromkeys(names or AGENTS)]


def _details(status: Status) -> list[str]:
    lines = []
    if status.last_heard:
        lines.append(f"Last heard from at {status.last_heard.astimezone():%Y-%m-%d %H:%M}.")
    elif status.installed:
        lines.append(f"No hook has run yet. {AGENTS[status.agent].trust}")
    if status.guards is not None:
        held = counted(status.runs or 0, "run"), counted(status.fixes or 0, "fix", "fixes")
        lines.append(f"{status.ledger} has {listed([*held, counted(status.guards, 'Guard')])}.")
    if status.waiting:
        lines.append(f"Still to be recorded: the latest of {counted(status.waiting, 'session')}.")
    return lines + [f"Trouble: {trouble}" for trouble in status.troubles]
