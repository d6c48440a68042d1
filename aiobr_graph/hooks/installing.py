"""Putting hooks into a project and taking them out. Each function gives the lines to tell."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from aiobr_graph.hooks import commands
from aiobr_graph.hooks.agents import Agent
from aiobr_graph.hooks.settings import Settings, settings_of
from aiobr_graph.ledger import Ledger
from aiobr_graph.project import FOLDER, Project, folder_in_checkout, shown
from aiobr_graph.state_folder import State
from aiobr_graph.text.phrasing import listed


def install(project: Project, agents: list[Agent], named: Path | None) -> Iterator[str]:
    """`named` is the ledger that the user has chosen, if any."""
    found = [(agent, settings_of(agent, project)) for agent in agents]
    ledger = named or project.ledger(lasting=True)
    is_new = not ledger.exists()
    Ledger.open(ledger).close()
    if not named and project.git and ledger.parent != project.git:
        ledger, said = _moved(ledger, project.lasting_place(project.ledgers()[ledger]))
        yield from said
    else:
        yield f"{'Made' if is_new else 'Using'} the ledger {shown(ledger)}."
    folders = {} if named else project.ledgers()
    for other, folder in folders.items():
        if other != ledger and folder == folders[ledger]:
            yield f"{shown(other)} is another ledger, which only --ledger reaches."
    State(ledger).prepare()
    for agent, (settings, *others) in found:
        # Hooks find these two for themselves, wherever the project is moved.
        is_found = ledger == settings.folder / FOLDER or (
            not named and ledger.parent == project.git
        )
        yield from _add(project, agent, settings, None if is_found else str(ledger))
        yield from _remove(others)
        yield f"Left for you: {agent.trust}"


def uninstall(project: Project, agent: Agent) -> Iterator[str]:
    said = list(_remove(settings_of(agent, project)))
    if project.git:
        commands.unlink(agent, project.checkout)
    yield from [*said, "The ledger stays."] if said else [f"{agent.title} has no hooks of aiobr."]


def _add(project: Project, agent: Agent, settings: Settings, ledger: str | None) -> Iterator[str]:
    is_shared = project.git is not None and not _keep_from_git(project, agent, settings.file)
    if is_shared:
        commands.link(agent, project.checkout, ledger)
    command = commands.portable(agent) if is_shared else commands.direct(agent, ledger)
    events = settings.install(command)
    settings.save()
    if events:
        yield f"Added hooks for {listed(events)} to {shown(settings.file)}."
    else:
        yield f"{shown(settings.file)} already has the hooks."
    if is_shared:
        yield (
            "Commit that file, so that every worktree has them. They do nothing for someone who "
            "has not run this command."
        )


def _remove(files: list[Settings]) -> Iterator[str]:
    for settings in files:
        if events := settings.uninstall():
            settings.save()
            gone = "" if settings.file.exists() else ", and the file, which held nothing else"
            yield f"Removed the hooks for {listed(events)} from {shown(settings.file)}{gone}."


def _keep_from_git(project: Project, agent: Agent, file: Path) -> bool:
    """Whether it is a file for one person's settings, which git is then made to ignore."""
    assert project.git
    if agent.team_settings is None:
        return False
    if commands.git(project.main, "ls-files", str(file)).stdout:
        return False
    if not commands.is_ignored(project.main, file):
        (project.git / "info").mkdir(exist_ok=True)
        with (project.git / "info" / "exclude").open("a", encoding="utf-8") as patterns:
            patterns.write(f"\n**/{agent.settings}\n")
    return commands.is_ignored(project.main, file)


def _moved(ledger: Path, place: Path) -> tuple[Path, list[str]]:
    """Take a ledger from among the project's files, where `git clean` would delete it."""
    old, new = shown(ledger), shown(place)
    stays = f"Using the ledger {old}, which `git clean -x` would delete. It was not moved to {new}"
    # SQLite's last connection deletes this file.
    if (ledger / "journal.sqlite-wal").exists():
        return ledger, [f"{stays}, as another process has it open. End that, and install again."]
    names = commands.git(ledger.parent, "ls-files", "-z", FOLDER).stdout.split("\0")[:-1]
    tracked = [name for name in names if name.endswith((".ttl", ".rq", ".gitignore"))]
    if ledger.is_symlink():
        place.symlink_to(ledger.resolve(), target_is_directory=True)
        return place, [f"Linked {new} to the ledger that {old} leads to."]
    try:
        ledger.rename(place)
    except OSError as error:
        return ledger, [f"{stays}: {error.strerror}."]
    place.chmod(0o700)
    said = [f"Moved the ledger from {old} to {new}, where `git clean` leaves it."]
    for name in tracked:
        moved, kept = place / os.path.relpath(name, FOLDER), ledger.parent / name
        if moved.exists():
            kept.parent.mkdir(parents=True, exist_ok=True)
            (shutil.move if folder_in_checkout(place) == ledger else shutil.copy2)(moved, kept)
    return place, said
