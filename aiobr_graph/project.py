"""The project that a folder lies in, and its one ledger.

Hooks ask at every call, so git's own files are read, and git is not started.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

FOLDER = ".aiobr"
"""A ledger among the project's files."""


class Project(NamedTuple):
    """As seen from `start`, which lies in `checkout`. Outside git, `git` is None.

    `git` is the folder that all of a repository's worktrees share, and `main` its first checkout.
    """

    start: Path
    checkout: Path
    main: Path
    git: Path | None = None

    @property
    def own_ledger(self) -> Path:
        """The place for a ledger that must outlast `git clean` and any worktree."""
        return self.git / "aiobr" if self.git else self.main / FOLDER

    def folders(self) -> list[Path]:
        """From `start` up to the top of its checkout."""
        return [
            each for each in (self.start, *self.start.parents) if each.is_relative_to(self.checkout)
        ]

    def ledgers(self) -> list[Path]:
        """Those that exist, the one to use first. A sub-folder may have been given its own."""
        *below, top = (folder / FOLDER for folder in self.folders())
        places = dict.fromkeys([*below, self.own_ledger, top, self.main / FOLDER])
        return [place for place in places if _is_ledger(place)]

    def ledger(self, *, lasting: bool = False) -> Path:
        """The ledger, or the place for a new one. A `lasting` one goes under git's folder."""
        found = self.ledgers()
        if found:
            return found[0]
        # It may hold the user's Guards or rules already.
        prepared = (f / FOLDER for f in self.folders() if (f / FOLDER).is_dir())
        return next(prepared, self.own_ledger if lasting else self.main / FOLDER)

    def checkouts(self) -> list[Path]:
        """The main checkout and every worktree."""
        found = [self.main, self.checkout]
        for pointer in self.git.glob("worktrees/*/gitdir") if self.git else ():
            with suppress(OSError):
                found.append(_named_in(pointer).parent)
        return list(dict.fromkeys(found))


def project_at(start: Path) -> Project:
    """A repository that holds the home folder is for its settings, and no project of all in it."""
    start = start.resolve()
    home = Path(os.path.expanduser("~")).resolve()  # noqa: PTH111
    folders = [start, *(above for above in start.parents if not home.is_relative_to(above))]
    for folder in folders:
        with suppress(OSError):
            if git := _git_folder(folder):
                return Project(start, folder, git.parent if git.name == ".git" else folder, git)
    # Outside git, only installing hooks makes a project of a folder.
    top = start
    for folder in reversed(folders):
        if os.path.isdir(folder / FOLDER / "hooks") and _is_mine(folder / FOLDER):  # noqa: PTH112
            top = folder
    return Project(start, top, top)


def default_ledger(*, lasting: bool = False) -> str:
    """For a command or a program that names none."""
    return os.environ.get("AIOBR_LEDGER") or shown(project_at(Path.cwd()).ledger(lasting=lasting))


def located(name: str) -> str:
    """The ledger that a user's name stands for. `.aiobr` leads on to where it was moved."""
    folder = Path(os.path.expanduser(name))  # noqa: PTH111
    if folder.name == FOLDER and "://" not in name and not _is_ledger(folder):
        project = project_at(folder.parent)
        if project.git and project.start == project.checkout and _is_ledger(project.own_ledger):
            return str(project.own_ledger)
    return name


def shown(path: Path) -> str:
    """From the current folder, if it lies there."""
    here = Path.cwd().resolve()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def _is_ledger(folder: Path) -> bool:
    return os.path.isfile(folder / "journal.sqlite")  # noqa: PTH113


def _git_folder(checkout: Path) -> Path | None:
    git = checkout / ".git"
    if git.is_file():
        git = _named_in(git)
    if not (git / "HEAD").is_file() or not _is_mine(git):
        return None
    return _named_in(git / "commondir") if (git / "commondir").is_file() else git


def _named_in(pointer: Path) -> Path:
    name = os.fsdecode(pointer.read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")
    return (pointer.parent / name).resolve()


def _is_mine(folder: Path) -> bool:
    """Anyone can make a folder in /tmp, and must not get the runs of all who work beneath it."""
    return not hasattr(os, "geteuid") or os.geteuid() in (0, folder.stat().st_uid)
