"""The view's files: checkpoints with checksums, and each process's private copy of one."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from filelock import FileLock, Timeout
from xxhash import xxh3_64

from aiobr_graph.store.journal.transactions import Head, Journal, delete_generation

_SEAL = "SEAL"
_CHECK_SECONDS = 0.25
# A running process spends at most a hundredth of its time on reading its tables again.
_REST = 100

_Checksums = dict[str, str]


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
        self._tables = _Tables(self.path, {})
        journal.make_view_folder(head)
        self._alive = FileLock(self._root / f"{name}.lock", thread_local=False)
        with _folder_lock(self._root):
            _sweep(journal)
            self._folder.mkdir(exist_ok=True)
            self._alive.acquire()

    def fill(self) -> tuple[int, str] | None:
        """Start from the latest checkpoint of this journal, and say how far it had read."""
        with _folder_lock(self._root):
            for seq, hash, checkpoint in checkpoints_in(self._folder):
                if self._journal.holds(seq, hash) and (sealed := _checked(checkpoint)):
                    shutil.copytree(checkpoint, self.path, copy_function=_link_or_copy)
                    self._tables = _Tables(self.path, sealed)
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
            self._tables = _Tables(self.path, _seal(draft, self._tables.checksums))
            # Oxigraph does not sync, and a checkpoint outlives a power cut under its final name.
            for file in draft.iterdir():
                with file.open("rb+") as handle:
                    os.fsync(handle.fileno())
            with _folder_lock(self._root):
                older = checkpoints_in(self._folder)
                if not older or older[0][0] < head.seq:
                    draft.rename(self._folder / f"checkpoint-{head.seq}-{head.hash}")
                    for _, _, checkpoint in older:
                        _delete_checkpoint(checkpoint)
                _sweep(self._journal)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def distrust_checkpoints(self) -> None:
        with suppress(OSError), _folder_lock(self._root):
            for _, _, checkpoint in checkpoints_in(self._folder):
                _delete_checkpoint(checkpoint)

    def delete(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        with suppress(OSError):
            self._alive.release()
            Path(self._alive.lock_file).unlink()


def checkpoints_in(folder: Path) -> list[tuple[int, str, Path]]:
    """Each with the position and the hash of its last entry, the latest first."""
    found = []
    for path in folder.glob("checkpoint-*-*"):
        _, seq, hash = path.name.split("-", 2)
        if seq.isdecimal():
            found.append((int(seq), hash, path))
    return sorted(found, reverse=True)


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


def _seal(checkpoint: Path, known: _Checksums) -> _Checksums:
    """Write a checkpoint's checksums. `known` has those of the tables shared with the last."""
    found = {file.name: known.get(file.name) or _checksum(file) for file in checkpoint.iterdir()}
    (checkpoint / _SEAL).write_text(json.dumps(found))
    return found


def _checked(checkpoint: Path) -> _Checksums | None:
    """The checksums of its files, if they are as they were sealed."""
    with suppress(OSError, ValueError):
        found = {file.name: _checksum(file) for file in checkpoint.iterdir() if file.name != _SEAL}
        if found == json.loads((checkpoint / _SEAL).read_bytes()):
            return found
    return None


class _Tables:
    """The table files of a view in use, with their checksums. One may be merged away, not changed.

    RocksDB takes a shortened log or manifest for a crash's work. It does notice a damaged table,
    but in a FILTER or an aggregate Oxigraph takes that for an unbound value, and answers wrongly.
    """

    def __init__(self, folder: Path, sealed: _Checksums) -> None:
        self._folder = folder
        self.checksums = {name: sealed[name] for name in sealed if name.endswith(".sst")}
        self._stamps = table_stamps(folder)
        self._looked = self._read = time.monotonic()
        # Until a reading has been timed, this allows for 2 GB a second.
        self._seconds = sum(size for size, _ in self._stamps.values()) / 2e9

    def require_unchanged(self, *, now: bool = False) -> None:
        """A write shows at once in a file's time. A fault of the disk shows only in its bytes."""
        began = time.monotonic()
        if not now and began - self._looked < _CHECK_SECONDS:
            return
        stamps = {n: s for n, s in table_stamps(self._folder).items() if n in self.checksums}
        if any(self._stamps.get(name) != stamp for name, stamp in stamps.items()):
            raise OSError("a file of the view was changed")
        if began - self._read >= _REST * self._seconds:
            for name in stamps:
                with suppress(FileNotFoundError):
                    if _checksum(self._folder / name) != self.checksums[name]:
                        raise OSError("a file of the view is damaged")
            self._read = time.monotonic()
            self._seconds = self._read - began
        self._looked = time.monotonic()


def table_stamps(folder: Path) -> dict[str, tuple[int, int]]:
    """The size and time of each table file."""
    stamps = {}
    for file in folder.glob("*.sst"):
        with suppress(FileNotFoundError):
            status = file.stat()
            stamps[file.name] = (status.st_size, status.st_mtime_ns)
    return stamps


def _checksum(file: Path) -> str:
    with file.open("rb", buffering=0) as stream:
        return str(hashlib.file_digest(stream, cast(Any, xxh3_64)).hexdigest())
