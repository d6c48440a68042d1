"""Telling whether a view's files are as RocksDB wrote them.

RocksDB takes a shortened log or manifest for a crash's work. It does notice a damaged table file,
but inside a FILTER or an aggregate Oxigraph takes that for an unbound value, and answers wrongly.
"""

import os
import zlib
from contextlib import suppress
from pathlib import Path

_SEAL = "SEAL"
# Reading more would delay every process's first query, so larger views go by their files' times.
_CHECKSUMMED_BYTES = 16 * 2**20

Stamps = dict[str, tuple[int, int]]


def seal(checkpoint: Path) -> None:
    (checkpoint / _SEAL).write_bytes(_description(checkpoint))


def is_as_sealed(checkpoint: Path) -> bool:
    try:
        return (checkpoint / _SEAL).read_bytes() == _description(checkpoint)
    except OSError:
        return False


def _description(checkpoint: Path) -> bytes:
    files = {file: file.stat() for file in sorted(checkpoint.iterdir()) if file.name != _SEAL}
    large = sum(status.st_size for status in files.values()) > _CHECKSUMMED_BYTES
    lines = []
    for file, status in files.items():
        by_time = large and file.suffix == ".sst"
        mark = status.st_mtime_ns if by_time else zlib.crc32(file.read_bytes())
        lines.append(b"%s %d %d\n" % (os.fsencode(file.name), status.st_size, mark))
    return b"".join(lines)


def table_stamps(folder: Path) -> Stamps:
    """The size and time of each table file. A finished one never changes, but may be merged."""
    stamps = {}
    for file in folder.glob("*.sst"):
        with suppress(FileNotFoundError):
            status = file.stat()
            stamps[file.name] = (status.st_size, status.st_mtime_ns)
    return stamps
