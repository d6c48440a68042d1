"""The project that a folder lies in, and its one ledger.

Hooks ask at every call, so git's own files are read, and git is not started.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from aiobr_graph.model.errors import LedgerError

FOLDER = ".aiobr"
"""A ledger among the project's files."""
_LASTING = "aiobr"
_BELOW = "%2F"


class Project(NamedTuple):
    """As seen from `start`, which lies in `checkout`. Outside git, `git` is None.

    `git` is the folder that all of a repository's worktrees share, and `main` its first checkout.
    """

    start: Path
    checkout: Path
    main: Path
    git: Path | None = None

    def folders(self) -> list[Path]:
        """From `start` up to the top of its checkout."""
        above = (self.start, *self.start.parents)
        return [folder for folder in above if folder.is_relative_to(self.checkout)]

    def lasting_place(self, folder: Path | None = None) -> Path:
        """Where the project's ledger, or a sub-folder's, outlasts `git clean` and a worktree."""
        if self.git is None:
            return (folder or self.checkout) / FOLDER
        below = folder.relative_to(self.checkout).parts if folder in self.folders() else ()
        return self.git / _BELOW.join([_LASTING, *below])

    def ledgers(self) -> dict[Path, Path]:
        """Those that exist, the one to use first, each with the folder that it is for."""
        places: dict[Path, Path] = {}
        for folder in self.folders():
            places |= dict.fromkeys([self.lasting_place(folder), folder / FOLDER], folder)
        places.setdefault(self.main / FOLDER, self.checkout)
        return {place: folder for place, folder in places.items() if _is_ledger(place)}

    def ledger(self, *, lasting: bool = False) -> Path:
        """The ledger, or the place for a new one. A `lasting` one goes under git's folder."""
        if found := self.ledgers():
            return next(iter(found))
        # The user may have made the folder, for their Guards or rules.
        prepared = next((each for each in self.folders()[:-1] if (each / FOLDER).is_dir()), None)
        # The worktrees of a bare repository have no main checkout.
        if lasting or self.main in self._worktrees():
            return self.lasting_place(prepared)
        return (prepared or self.main) / FOLDER

    def checkouts(self) -> list[Path]:
        """The main checkout and every worktree."""
        return list(dict.fromkeys([self.main, self.checkout, *self._worktrees()]))

    def _worktrees(self) -> list[Path]:
        found = []
        for pointer in self.git.glob("worktrees/*/gitdir") if self.git else ():
            with suppress(OSError):
                found.append(_named_in(pointer).parent)
        return found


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
        if _is_ledger(moved := project.lasting_place(project.start)):
            return str(moved)
    return name


def folder_in_checkout(ledger: Path) -> Path | None:
    """For a ledger under git's folder, the `.aiobr` where a team commits its Guards and rules."""
    name, *below = ledger.name.split(_BELOW)
    if name == _LASTING and ledger.parent.name == ".git":
        return ledger.parent.parent.joinpath(*below, FOLDER)
    return None


def own_roots(ledger: Path) -> list[Path]:
    """Where the user's rules and Guards lie. Of two with one name, that in the later counts."""
    return [ledger, *filter(None, [folder_in_checkout(ledger)])]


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


def cache_folder() -> Path:
    try:
        if chosen := os.environ.get("AIOBR_CACHE"):
            return Path(chosen).expanduser().absolute()
        caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    except RuntimeError:
        raise LedgerError("this user has no home folder; set AIOBR_CACHE to a folder") from None
    return Path(caches).absolute() / "aiobr-graph"
