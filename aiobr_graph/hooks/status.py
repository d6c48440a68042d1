"""Whether an agent's hooks are set up and working. Hooks themselves never complain."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from shutil import which

from aiobr_graph.hooks import learning
from aiobr_graph.hooks.agents import Agent
from aiobr_graph.hooks.settings import Entry, Settings
from aiobr_graph.hooks.state import State, is_old
from aiobr_graph.ledger import for_hooks
from aiobr_graph.model.errors import AiobrError

_LOCK_WAIT_SECONDS = 2


@dataclass(frozen=True, kw_only=True)
class Status:
    """`waiting` counts the logs that have grown since they were last read."""

    agent: str
    settings: str
    installed: bool = False
    ledger: str | None = None
    last_heard: datetime | None = None
    runs: int | None = None
    fixes: int | None = None
    guards: int | None = None
    waiting: int = 0
    troubles: tuple[str, ...] = ()


def status_of(agent: Agent) -> Status:
    status = Status(agent=agent.name, settings=agent.settings)
    try:
        settings = Settings(agent)
    except AiobrError as error:
        return replace(status, troubles=(str(error),))
    entries = settings.entries()
    if not entries:
        return status
    state = State(Path(entries[0].ledger).absolute())
    troubles = _of_settings(agent, settings, entries)
    try:
        with for_hooks.open_briefly(Path(entries[0].ledger), _LOCK_WAIT_SECONDS) as ledger:
            fixes = len(for_hooks.error_lessons(ledger))
            world = ledger.world()
            status = replace(status, runs=world.trajectories - world.retracted, fixes=fixes)
            refused = learning.refusals(for_hooks.erasable_folder(ledger))
            troubles += [f"A session was not recorded: {why}" for why in refused]
            status = replace(status, guards=len(ledger.guards()))
            for_hooks.require_writable(ledger)
    except (AiobrError, OSError) as error:
        troubles.append(str(error))
    for file in state.files("trouble"):
        if file.name.partition(" ")[0] in (agent.name, learning.TOPIC) and not is_old(file):
            when, cause = _time(file).astimezone(), file.read_text("utf-8", "replace")
            troubles.append(f"{when:%Y-%m-%d %H:%M}, {file.name}: {cause}")
    seen = state.folder / "seen" / agent.name
    return replace(
        status,
        installed=True,
        ledger=entries[0].ledger,
        last_heard=_time(seen) if seen.exists() else None,
        waiting=len(learning.waiting(state)),
        troubles=tuple(troubles),
    )


def _of_settings(agent: Agent, settings: Settings, entries: list[Entry]) -> list[str]:
    again = f"run `aiobr hooks install --agent {agent.name}` again"
    troubles = [f"{settings.file} switches all hooks off"] * settings.switched_off
    if lacking := sorted(set(agent.events) - {entry.event for entry in entries}):
        troubles.append(f"There is no hook for {', '.join(lacking)}; {again}")
    programs = {entry.words[0] for entry in entries}
    return troubles + [f"{each} is gone; {again}" for each in sorted(programs) if not which(each)]


def _time(file: Path) -> datetime:
    return datetime.fromtimestamp(int(file.stat().st_mtime), UTC)
