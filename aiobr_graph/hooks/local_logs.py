"""Finding the logs that coding agents keep of their sessions in a folder."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from aiobr_graph.files.opencode_database import session_folders
from aiobr_graph.files.sources import Selection, one_source
from aiobr_graph.model.errors import AiobrError

_LONGEST_NAME = 200
_OPENING_LINES = 50


def homes() -> dict[str, Path]:
    """The folder in which each agent keeps its logs, by the agent's title."""

    def home(variable: str, default: Path) -> Path:
        return Path(os.environ.get(variable) or default).expanduser()

    return {
        "Claude Code": home("CLAUDE_CONFIG_DIR", Path.home() / ".claude") / "projects",
        "Codex": home("CODEX_HOME", Path.home() / ".codex"),
        "Gemini CLI": home("GEMINI_CLI_HOME", Path.home()) / ".gemini" / "tmp",
        "OpenCode": home("XDG_DATA_HOME", Path.home() / ".local" / "share") / "opencode",
    }


def find(folders: list[Path]) -> dict[str, Sequence[Path | Selection]]:
    """For each agent, the logs of the sessions that began in these folders or beneath them."""
    finders = {"Claude Code": _of_claude_code, "Codex": _of_codex, "Gemini CLI": _of_gemini}
    folders, home = [folder.resolve() for folder in folders], homes()
    files = {
        agent: sorted(filter(_has_content, set(finder(home[agent], folders))))
        for agent, finder in finders.items()
    }
    return {**files, "OpenCode": list(_of_opencode(home["OpenCode"], folders))}


def _of_claude_code(home: Path, project: list[Path]) -> Iterator[Path]:
    """A folder is named for its project with dashes, so `a/b` and `a-b` share one."""
    names = tuple(_dashed(str(folder))[:_LONGEST_NAME] for folder in project)
    for folder in home.glob("*/"):
        if _dashed(folder.name).startswith(names):
            yield from (log for log in folder.rglob("*.jsonl") if _within(_cwd_of(log), project))


def _of_codex(home: Path, project: list[Path]) -> Iterator[Path]:
    for folder in ("sessions", "archived_sessions"):
        logs = (home / folder).rglob("rollout-*.jsonl*")
        yield from (log for log in logs if _within(_cwd_of(log), project))


def _of_gemini(home: Path, project: list[Path]) -> Iterator[Path]:
    """Earlier versions name a project's folder by a hash of its path."""
    hashed = {hashlib.sha256(os.fsencode(folder)).hexdigest() for folder in project}
    for folder in home.glob("*/"):
        root = None
        with suppress(OSError):
            root = os.fsdecode((folder / ".project_root").read_bytes()).strip()
        if folder.name in hashed or _within(root, project):
            yield from (folder / "chats").rglob("*.json*")


def _of_opencode(home: Path, project: list[Path]) -> Iterator[Selection]:
    """One database holds every project's sessions. Each channel of releases has its own."""
    databases = {*home.glob("opencode*.db"), home / os.environ.get("OPENCODE_DB", "")}
    for database in sorted(filter(_has_content, databases)):
        try:
            own = frozenset(each for each in session_folders(database) if _within(each, project))
        except AiobrError:
            # The import says what is wrong with it, and goes on with the other logs.
            yield Selection(database, frozenset())
        else:
            yield from [Selection(database, own)] if own else ()


def _dashed(path: str) -> str:
    return re.sub("[^A-Za-z0-9]+", "-", path).strip("-")


def _cwd_of(log: Path) -> object:
    with suppress(OSError, AiobrError), one_source(log).content() as stream:
        for line in islice(stream, _OPENING_LINES):
            with suppress(ValueError, AttributeError, RecursionError):
                record = json.loads(line)
                if cwd := record.get("cwd") or record.get("payload", {}).get("cwd"):
                    return cwd
    return None


def _within(folder: object, project: list[Path]) -> bool:
    with suppress(OSError, ValueError):
        path = Path(folder) if isinstance(folder, str) else None
        return bool(
            path and path.is_absolute() and any(map(path.resolve().is_relative_to, project))
        )
    return False


def _has_content(log: Path) -> bool:
    return log.is_file() and log.stat().st_size > 0
