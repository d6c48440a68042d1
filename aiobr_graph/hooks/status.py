"""Whether an agent's hooks are set up and working. Hooks themselves never complain."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from shutil import which

import aiobr_graph.learner as learner
from aiobr_graph.advice import sessions
from aiobr_graph.hooks import commands
from aiobr_graph.hooks.agents import Agent, ledger_for
from aiobr_graph.hooks.settings import Settings, settings_of
from aiobr_graph.ledger import Ledger
from aiobr_graph.model.errors import AiobrError
from aiobr_graph.project import Project, shown
from aiobr_graph.state_folder import State, is_old

_LOCK_WAIT_SECONDS = 2


@dataclass(frozen=True, kw_only=True)
class Status:
    """`waiting` counts the logs that have grown since they were last read.

    `erased` names the recent sessions that are no longer recorded.
    """

    agent: str
    settings: str
    installed: bool = False
    ledger: str | None = None
    last_heard: datetime | None = None
    runs: int | None = None
    fixes: int | None = None
    guards: int | None = None
    waiting: int = 0
    erased: tuple[str, ...] = ()
    troubles: tuple[str, ...] = ()


def status_of(agent: Agent, project: Project) -> Status:
    status = Status(agent=agent.name, settings=agent.settings)
    try:
        settings = next((each for each in settings_of(agent, project) if each.entries()), None)
        if settings is None:
            return status
        status = replace(status, settings=shown(settings.file))
        words = commands.words_of(settings.entries()[0].command, agent, project.checkout)
    except AiobrError as error:
        return replace(status, troubles=(str(error),))
    if not words:
        absent = f"The hooks in {status.settings} do nothing here until you run {_install(agent)}"
        return replace(status, troubles=(absent,))
    named = dict(pairwise(words)).get("--ledger")
    found = Path(named) if named else ledger_for(agent, project)
    state = State((found or project.lasting_place()).absolute())
    troubles = list(_of_settings(agent, project, settings, words[0]))
    try:
        with Ledger.open_briefly(state.ledger, _LOCK_WAIT_SECONDS) as ledger:
            erased = sessions.erased_sessions(ledger.adviser, learner.sessions(state, agent.format))
            status = replace(status, erased=tuple(sorted(e.partition(":")[2] for e in erased)))
            stored = ledger.adviser.stored()
            fixes = len(stored.lessons)
            world = ledger.world()
            status = replace(status, runs=world.trajectories - world.retracted, fixes=fixes)
            refused = learner.refusals(stored.folder)
            troubles += [f"A session was not recorded: {why}" for why in refused]
            status = replace(status, guards=len(ledger.guards()))
            sessions.require_recordable(ledger.adviser)
    except (AiobrError, OSError) as error:
        troubles.append(str(error))
    for file in state.files("trouble"):
        if file.name.partition(" ")[0] in (agent.name, learner.TOPIC) and not is_old(file):
            when, cause = _time(file).astimezone(), file.read_text("utf-8", "replace")
            troubles.append(f"{when:%Y-%m-%d %H:%M}, {file.name}: {cause}")
    seen = state.folder / "seen" / agent.name
    return replace(
        status,
        installed=True,
        ledger=shown(state.ledger),
        last_heard=_time(seen) if seen.exists() else None,
        waiting=len(learner.waiting(state)),
        troubles=tuple(troubles),
    )


def _of_settings(agent: Agent, project: Project, settings: Settings, python: str) -> Iterator[str]:
    again, entries = f"run {_install(agent)} again", settings.entries()
    for each in settings_of(agent, project):
        if each.switched_off:
            yield f"{shown(each.file)} switches all hooks off"
    if lacking := sorted(set(agent.events) - {entry.event for entry in entries}):
        yield f"There is no hook for {', '.join(lacking)}; {again}"
    if not which(python):
        yield f"{python} is gone; {again}"
    is_direct = not commands.is_portable(entries[0].command)
    if project.git and is_direct and not commands.is_ignored(settings.folder, settings.file):
        yield f"{shown(settings.file)} would take this machine's paths into a commit; {again}"


def _install(agent: Agent) -> str:
    return f"`aiobr hooks install --agent {agent.name}`"


def _time(file: Path) -> datetime:
    return datetime.fromtimestamp(int(file.stat().st_mtime), UTC)
