"""`aiobr hooks`."""

from pathlib import Path

import click

from aiobr_graph.cli.opening import named_ledger
from aiobr_graph.cli.output import format_option, print_rows, say, say_wrapped
from aiobr_graph.hooks import installing
from aiobr_graph.hooks.agents import AGENTS, Agent
from aiobr_graph.model.errors import UsageError
from aiobr_graph.project import project_at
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
    """Add hooks to an agent's settings for this project."""
    named = named_ledger()
    if named and "://" in named:
        raise UsageError("hooks need a ledger in a folder, not at a URL; give --ledger FOLDER")
    project = project_at(Path.cwd())
    folder = Path(named).expanduser().resolve() if named else None
    for line in installing.install(project, _chosen(agents), folder):
        say_wrapped(line)
    say("`aiobr hooks status` shows if they run. `aiobr report --local` learns from past sessions.")


@hooks.command()
@_any_agent
def uninstall(agents: tuple[str, ...]) -> None:
    """Take the hooks out of an agent's settings. The ledger stays."""
    project = project_at(Path.cwd())
    for agent in _chosen(agents):
        for line in installing.uninstall(project, agent):
            say_wrapped(line)


@hooks.command()
@_any_agent
@format_option
def status(agents: tuple[str, ...], format: str) -> None:
    """Show whether the hooks run, what they have learned, and any trouble."""
    project = project_at(Path.cwd())
    found = [installing.status_of(agent, project) for agent in _chosen(agents)]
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


def _details(status: installing.Status) -> list[str]:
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
    lines += [
        f"The session {name} was erased, and is no longer recorded." for name in status.erased
    ]
    return lines + [f"Trouble: {trouble}" for trouble in status.troubles]
