"""The view's files: immutable checkpoints, and each process's private copy of one."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from aiobr_graph.store.journal.transactions import Head, Journal
from aiobr_graph.store.views.checksums import Tables, checked, seal
from aiobr_graph.store.views.generations import delete_generation


def _folder_lock(root: Path) -> FileLock:
    """Held for the moment that it takes to copy, publish or sweep."""
    return FileLock(root / "lock", thread_local=False)


class PrivateCopy:
    """A folder that only this process opens. A lock beside it shows that the process lives."""

    def __init__(self, journal: Journal, head: Head) -> None:
        self._journal = journal
        self._folder = journal.view_folder(head)
        self._root = self._folder.parent
        name = f"copy-{os.getpid()}-{os.urandom(4).hex()}"
        self.path = self._folder / name
        self._marker = str(self.path / "CURRENT")
        self._tables = Tables(self.path, {})
        journal.make_view_folder(head)
        self._alive = FileLock(self._root / f"{name}.lock", thread_local=False)
        with _folder_lock(self._root):
            _sweep(journal)
            self._folder.mkdir(exist_ok=True)
            self._alive.acquire()

    def fill(self) -> tuple[int, str] | None:
        """Start from the latest checkpoint of this journal, and say how far it had read."""
        with _folder_lock(self._root):
            for seq, hash, checkpoint in self._checkpoints():
                if self._journal.holds(seq, hash) and (sealed := checked(checkpoint)):
                    shutil.copytree(checkpoint, self.path, copy_function=_link_or_copy)
                    self._tables = Tables(self.path, sealed)
                    return seq, hash
                shutil.rmtree(checkpoint, ignore_errors=True)
        return None

    def require_intact(self) -> None:
        """Raise if the copy was deleted or written to by others, as no answer from it is sure."""
        os.stat(self._marker)  # noqa: PTH116 - after every query, where pathlib's cost shows
        self._tables.require_unchanged()

    def publish(self, head: Head, back_up: Callable[[Path], None]) -> None:
        """Make this copy's state the latest checkpoint, unless there is a later one."""
        draft = self.path.with_name(f"{self.path.name}.draft")
        try:
            back_up(draft)
            self._tables.require_unchanged(now=True)
            self._tables = Tables(self.path, seal(draft, self._tables.checksums))
            # Oxigraph does not sync, and a checkpoint outlives a power cut under its final name.
            for file in draft.iterdir():
                with file.open("rb+") as handle:
                    os.fsync(handle.fileno())
            with _folder_lock(self._root):
                older = self._checkpoints()
                if not older or older[0][0] < head.seq:
                    draft.rename(self._folder / f"checkpoint-{head.seq}-{head.hash}")
                    for _, _, checkpoint in older:
                        _delete_checkpoint(checkpoint)
                _sweep(self._journal)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def distrust_checkpoints(self) -> None:
        with suppress(OSError), _folder_lock(self._root):
            for _, _, checkpoint in self._checkpoints():
                _delete_checkpoint(checkpoint)

    def _checkpoints(self) -> list[tuple[int, str, Path]]:
        found = []
        for path in self._folder.glob("checkpoint-*-*"):
            _, seq, hash = path.name.split("-", 2)
            if seq.isdecimal():
                found.append((int(seq), hash, path))
        return sorted(found, reverse=True)

    def delete(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        with suppress(OSError):
            self._alive.release()
            Path(self._alive.lock_file).unlink()


def _delete_checkpoint(checkpoint: Path) -> None:
    # Renamed first, so that a process killed halfway leaves nothing that passes for a checkpoint.
    doomed = checkpoint.rename(checkpoint.with_name(f"copy-0-{os.urandom(4).hex()}"))
    shutil.rmtree(doomed, ignore_errors=True)


def _link_or_copy(source: str, target: str) -> None:
    """Table files never change, so copies can share them. The others are appended to."""
    if source.endswith(".sst"):
        with suppress(OSError):
            os.link(source, target)
            return
    shutil.copyfile(source, target)


def _sweep(journal: Journal) -> set[int]:
    """Delete earlier generations and dead processes' copies. Gives the processes that live."""
    folder = journal.view_folder(journal.head())
    alive = set()
    for path in folder.parent.iterdir():
        if path.is_dir() and path != folder:
            with suppress(PermissionError):
                delete_generation(path)
        elif path.name.startswith("copy-") and path.suffix == ".lock":
            try:
                with FileLock(path, blocking=False):
                    pass
            except Timeout:
                alive.add(path.stem)
            else:
                path.unlink(missing_ok=True)
    for path in folder.glob("copy-*"):
        if path.name.partition(".")[0] not in alive:
            shutil.rmtree(path, ignore_errors=True)
    return {int(name.split("-")[1]) for name in alive}


def sweep(journal: Journal, *, everything: bool = False) -> set[int]:
    """Delete outdated views, or all. Gives the ids of the processes that hold a copy open."""
    folder = journal.view_folder(journal.head())
    if not folder.parent.is_dir():
        return set()
    with _folder_lock(folder.parent):
        for path in list(folder.parent.iterdir()):
            if path.is_dir() and (everything or path != folder):
                delete_generation(path)
        return _sweep(journal)
