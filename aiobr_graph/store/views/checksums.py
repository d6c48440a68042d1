"""Telling whether a view's files are as RocksDB wrote them.

RocksDB takes a shortened log or manifest for a crash's work. It does notice a damaged table file,
but inside a FILTER or an aggregate Oxigraph takes that for an unbound value, and answers wrongly.
"""

import hashlib
import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from xxhash import xxh3_64

_SEAL = "SEAL"
_CHECK_SECONDS = 0.25
# A running process spends at most a hundredth of its time on reading its tables again.
_REST = 100

Checksums = dict[str, str]


def seal(checkpoint: Path, known: Checksums) -> Checksums:
    """`known` has the checksums of the tables that it shares with an earlier checkpoint."""
    found = {file.name: known.get(file.name) or _checksum(file) for file in checkpoint.iterdir()}
    (checkpoint / _SEAL).write_text(json.dumps(found))
    return found


def checked(checkpoint: Path) -> Checksums | None:
    """The checksums of its files, if they are as they were sealed."""
    with suppress(OSError, ValueError):
        found = {file.name: _checksum(file) for file in checkpoint.iterdir() if file.name != _SEAL}
        if found == json.loads((checkpoint / _SEAL).read_bytes()):
            return found
    return None


class Tables:
    """The sealed table files of a view in use. One never changes, but it may be merged away."""

    def __init__(self, folder: Path, sealed: Checksums) -> None:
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
