"""Small views that are one file each, tagged with the entry that they were made at."""

import zlib
from contextlib import suppress

from aiobr_graph.files.atomic import drafting
from aiobr_graph.store.journal.entries import pack, unpack
from aiobr_graph.store.journal.transactions import Head, Journal

LEARNED = "learned-3.bin"
"""The parameters of `suggest` and `assess`."""


def read_cache(journal: Journal, name: str) -> tuple[int, bytes] | None:
    """The position at which a cache was written, and its data; None if absent or unsound."""
    try:
        tag, _, data = (journal.view_folder(journal.head()) / name).read_bytes().partition(b"\n")
        seq, hash, checksum = tag.decode().split()
        sound = int(checksum) == zlib.crc32(data) and journal.holds(int(seq), hash)
    except (OSError, ValueError):
        return None
    return (int(seq), unpack(data)) if sound else None


def write_cache(journal: Journal, name: str, head: Head, data: bytes) -> None:
    """A cache only saves time, so failing to write one is no failure."""
    file, data = journal.view_folder(head) / name, pack(data)
    with suppress(OSError):
        try:
            journal.make_view_folder(head)
            for abandoned in file.parent.glob(f".{name}.*.draft"):
                abandoned.unlink()
            with drafting(file, durable=False) as stream:
                stream.write(f"{head.seq} {head.hash} {zlib.crc32(data)}\n".encode() + data)
        finally:
            if journal.head().generation != head.generation:
                file.unlink(missing_ok=True)
