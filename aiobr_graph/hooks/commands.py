"""The command that a hook runs. What is particular to this machine never reaches a commit."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from aiobr_graph.hooks.agents import MODULE, Agent
from aiobr_graph.model.errors import UsageError

# Gemini CLI takes most other exit statuses for a refusal. Every shell can read this ending.
_ENDING = " ; exit 0"


def direct(agent: Agent, ledger: str | None, *, powershell: bool = os.name == "nt") -> str:
    """It names this Python, which an agent's PATH may lack."""
    words = [sys.executable, "-P", "-m", MODULE, agent.name, *_option(ledger)]
    if not powershell:
        return shlex.join(words) + _ENDING
    return f"& {' '.join(map(_for_powershell, words))}{_ENDING}"


def portable(agent: Agent) -> str:
    """The same for everyone, and for every shell. It does nothing where `link` has not been run.

    Git is the one program that all who share a repository have. It runs an alias in its own shell.
    """
    if_linked = f"git config alias.{_alias(agent)} >/dev/null && git {_alias(agent)}"
    return f'git -c "alias.aiobr=!{if_linked}" aiobr -P -m {MODULE} {agent.name}{_ENDING}'


def link(agent: Agent, checkout: Path, ledger: str | None) -> None:
    """Tell the portable command, in the repository's own configuration, which Python to run."""
    python, option = shlex.quote(Path(sys.executable).as_posix()), shlex.join(_option(ledger))
    alias = f'!run() {{ exec {python} "$@" {option}; }}; run'
    done = git(checkout, "config", "--local", f"alias.{_alias(agent)}", alias)
    if done.returncode:
        raise UsageError(f"git cannot keep the hooks' settings: {done.stderr.strip()}")


def unlink(agent: Agent, checkout: Path) -> None:
    git(checkout, "config", "--local", "--unset", f"alias.{_alias(agent)}")


def is_portable(command: str) -> bool:
    return command.startswith("git ")


def words_of(command: str, agent: Agent, checkout: Path) -> list[str]:
    """The Python that a command runs here, and its arguments. Empty if it is not linked."""
    is_posix = os.name == "posix" or is_portable(command)
    if is_portable(command):
        command = git(checkout, "config", f"alias.{_alias(agent)}").stdout
        command = command.partition("exec ")[2].rpartition("; }")[0]
    try:
        words = shlex.split(command.removeprefix("& "), posix=is_posix)
    except ValueError:
        words = command.split()
    return words if is_posix else [word.strip("\"'") for word in words]


def is_ignored(checkout: Path, file: Path) -> bool:
    """A file that git tracks never is."""
    return not git(checkout, "check-ignore", "--quiet", str(file)).returncode


def git(checkout: Path, *words: str) -> subprocess.CompletedProcess[str]:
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


def _option(ledger: str | None) -> list[str]:
    return ["--ledger", ledger] if ledger else []


def _for_powershell(word: str) -> str:
    return word if re.fullmatch(r"[\w.-]+", word) else "'" + word.replace("'", "''") + "'"
