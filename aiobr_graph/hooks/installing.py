"""Putting hooks into a project, taking them out, and finding out whether they work.

What is particular to this machine, such as the path of its Python, never reaches a commit.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import aiobr_graph.learner as learner
from aiobr_graph.advice import sessions
from aiobr_graph.hooks.agents import MODULE, Agent, ledger_for
from aiobr_graph.hooks.settings import Settings, settings_of
from aiobr_graph.ledger import Ledger
from aiobr_graph.model.errors import AiobrError, UsageError
from aiobr_graph.project import FOLDER, Project, folder_in_checkout, shown
from aiobr_graph.state_folder import State, is_old
from aiobr_graph.text.phrasing import listed

_LOCK_WAIT_SECONDS = 2

# Gemini CLI takes most other exit statuses for a refusal. Every shell can read this ending.
_ENDING = " ; exit 0"


def install(project: Project, agents: list[Agent], named: Path | None) -> Iterator[str]:
    """Yields the lines to print. `named` is the ledger that the user has chosen, if any."""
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
        _unlink(agent, project.checkout)
    yield from said
    yield "The ledger stays." if said else f"{agent.title} has no hooks of aiobr."


def _add(project: Project, agent: Agent, settings: Settings, ledger: str | None) -> Iterator[str]:
    is_shared = project.git is not None and not _keep_from_git(project, agent, settings.file)
    if is_shared:
        _link(agent, project.checkout, ledger)
    command = _portable_command(agent) if is_shared else direct_command(agent, ledger)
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
    """Have git ignore the file if it is one person's settings. Returns whether git ignores it."""
    assert project.git
    if agent.team_settings is None:
        return False
    if _git(project.main, "ls-files", str(file)).stdout:
        return False
    if not _is_ignored(project.main, file):
        (project.git / "info").mkdir(exist_ok=True)
        with (project.git / "info" / "exclude").open("a", encoding="utf-8") as patterns:
            patterns.write(f"\n**/{agent.settings}\n")
    return _is_ignored(project.main, file)


def _moved(ledger: Path, place: Path) -> tuple[Path, list[str]]:
    """Take a ledger from among the project's files, where `git clean` would delete it."""
    old, new = shown(ledger), shown(place)
    stays = f"Using the ledger {old}, which `git clean -x` would delete. It was not moved to {new}"
    # SQLite's last connection deletes this file.
    if (ledger / "journal.sqlite-wal").exists():
        return ledger, [f"{stays}, as another process has it open. End that, and install again."]
    names = _git(ledger.parent, "ls-files", "-z", FOLDER).stdout.split("\0")[:-1]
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
        words = _words_of(settings.entries()[0].command, agent, project.checkout)
    except AiobrError as error:
        return replace(status, troubles=(str(error),))
    if not words:
        command = _install_command(agent)
        absent = f"The hooks in {status.settings} do nothing here until you run {command}"
        return replace(status, troubles=(absent,))
    named = dict(pairwise(words)).get("--ledger")
    found = Path(named) if named else ledger_for(agent, project)
    state = State((found or project.lasting_place()).absolute())
    troubles = list(_troubles_in_settings(agent, project, settings, words[0]))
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
            when, cause = _modified_at(file).astimezone(), file.read_text("utf-8", "replace")
            troubles.append(f"{when:%Y-%m-%d %H:%M}, {file.name}: {cause}")
    seen = state.folder / "seen" / agent.name
    return replace(
        status,
        installed=True,
        ledger=shown(state.ledger),
        last_heard=_modified_at(seen) if seen.exists() else None,
        waiting=len(learner.waiting(state)),
        troubles=tuple(troubles),
    )


def _troubles_in_settings(
    agent: Agent, project: Project, settings: Settings, python: str
) -> Iterator[str]:
    again, entries = f"run {_install_command(agent)} again", settings.entries()
    for each in settings_of(agent, project):
        if each.switched_off:
            yield f"{shown(each.file)} switches all hooks off"
    if lacking := sorted(set(agent.events) - {entry.event for entry in entries}):
        yield f"There is no hook for {', '.join(lacking)}; {again}"
    if not shutil.which(python):
        yield f"{python} is gone; {again}"
    is_direct = not _is_portable(entries[0].command)
    if project.git and is_direct and not _is_ignored(settings.folder, settings.file):
        yield f"{shown(settings.file)} would take this machine's paths into a commit; {again}"


def _install_command(agent: Agent) -> str:
    return f"`aiobr hooks install --agent {agent.name}`"


def _modified_at(file: Path) -> datetime:
    return datetime.fromtimestamp(int(file.stat().st_mtime), UTC)


def direct_command(agent: Agent, ledger: str | None, *, powershell: bool = os.name == "nt") -> str:
    """A command that names this Python by its path, since an agent's PATH may lack it."""
    words = [sys.executable, "-P", "-m", MODULE, agent.name, *_ledger_option(ledger)]
    if not powershell:
        return shlex.join(words) + _ENDING
    return f"& {' '.join(map(_for_powershell, words))}{_ENDING}"


def _portable_command(agent: Agent) -> str:
    """A command that is the same for everyone, and does nothing until `_link` has been run.

    Git is the one program that all who share a repository have. It runs an alias in its own shell.
    """
    if_linked = f"git config alias.{_alias(agent)} >/dev/null && git {_alias(agent)}"
    return f'git -c "alias.aiobr=!{if_linked}" aiobr -P -m {MODULE} {agent.name}{_ENDING}'


def _link(agent: Agent, checkout: Path, ledger: str | None) -> None:
    """Tell the portable command, in the repository's own configuration, which Python to run."""
    python, option = (
        shlex.quote(Path(sys.executable).as_posix()),
        shlex.join(_ledger_option(ledger)),
    )
    alias = f'!run() {{ exec {python} "$@" {option}; }}; run'
    done = _git(checkout, "config", "--local", f"alias.{_alias(agent)}", alias)
    if done.returncode:
        raise UsageError(f"git cannot keep the hooks' settings: {done.stderr.strip()}")


def _unlink(agent: Agent, checkout: Path) -> None:
    _git(checkout, "config", "--local", "--unset", f"alias.{_alias(agent)}")


def _is_portable(command: str) -> bool:
    return command.startswith("git ")


def _words_of(command: str, agent: Agent, checkout: Path) -> list[str]:
    """The Python that a command runs here, and its arguments. Empty if it is not linked."""
    is_posix = os.name == "posix" or _is_portable(command)
    if _is_portable(command):
        command = _git(checkout, "config", f"alias.{_alias(agent)}").stdout
        command = command.partition("exec ")[2].rpartition("; }")[0]
    try:
        words = shlex.split(command.removeprefix("& "), posix=is_posix)
    except ValueError:
        words = command.split()
    return words if is_posix else [word.strip("\"'") for word in words]


def _is_ignored(checkout: Path, file: Path) -> bool:
    """False for a file that git tracks, whatever the patterns say."""
    return not _git(checkout, "check-ignore", "--quiet", str(file)).returncode


def _git(checkout: Path, *words: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            ["git", *words],
            cwd=checkout,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            check=False,
        )
    except OSError as error:
        raise UsageError(f"hooks in a repository need git, which cannot be run: {error}") from None


def _alias(agent: Agent) -> str:
    return f"aiobr-{agent.name}"


def _ledger_option(ledger: str | None) -> list[str]:
    return ["--ledger", ledger] if ledger else []


def _for_powershell(word: str) -> str:
    return word if re.fullmatch(r"[\w.-]+", word) else "'" + word.replace("'", "''") + "'"
