"""The journal's entries: their payloads, plain or compressed, and the hashes that chain them."""

import hashlib
import threading
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from typing import Any, NamedTuple

from aiobr_graph.model.errors import LedgerError
from aiobr_graph.rdf.terms import Triple, parse_line

# Operations after which the earlier payloads on the same subject may be dropped.
DROPPING = ("erase", "purge", "replace")
# Operations that end a generation of views, and after which the files must be scrubbed.
ERASING = ("erase", "redact")
_REMOVED = "- "

# Opens a compressed value (format 2 on), and no UTF-8 text. As a line of its own, it also stops an
# earlier release that had the ledger open during an upgrade from reading an entry as empty.
MARK = b"\xff\n"
_SHORTEST_PACKED = 200
_PIECE_BYTES = 2**20
# Making a compressor takes longer than compressing a step.
_thread = threading.local()


class Entry(NamedTuple):
    """One operation on one subject, whose triples all lie in one graph.

    The payload is N-Triples, with the triples that it removes first, each behind `- `.
    It is None once dropped, and so is the salt, without which the digest tells nothing of it.
    """

    seq: int
    op: str
    subject: str
    graph: str
    clock: int
    time: str
    digest: str
    hash: str
    salt: bytes | None
    payload: bytes | None

    def text(self) -> bytes:
        """Its payload, or nothing if that was dropped."""
        if not isinstance(self.payload, bytes | None) or (self.payload or b"").startswith(MARK):
            raise _damage(self.seq)
        return self.payload or b""

    @property
    def removes(self) -> bool:
        return self.text().startswith(_REMOVED.encode())

    def lines(self) -> tuple[list[str], list[str]]:
        """The N-Triples lines that it removes, and those that it adds."""
        lines = self.text().decode("utf-8", "replace").split("\n")[:-1]
        removed = 0
        while removed < len(lines) and lines[removed].startswith(_REMOVED):
            removed += 1
        return [line[len(_REMOVED) :] for line in lines[:removed]], lines[removed:]

    def triples(self) -> tuple[list[Triple], list[Triple]]:
        """The triples that it removes, and those that it adds."""
        removed, added = self.lines()
        return list(map(parse_line, removed)), list(map(parse_line, added))


COLUMNS = ", ".join(Entry._fields)


def _damage(seq: int) -> LedgerError:
    return LedgerError(f"entry {seq} of the journal is damaged; run `aiobr verify`")


def read_entry(row: Sequence[Any]) -> Entry:
    return Entry._make((*row[:-1], unpack(row[-1])))


def redaction_iri(base: str, seq: int, digest: str) -> str:
    """The subject of a `redact` entry, which gives the digest of another's rewritten payload."""
    return f"{base}entry/{seq}/{digest}"


def encode_payload(removed: Iterable[Triple], added: Iterable[Triple]) -> bytes:
    lines = [f"{_REMOVED}{s} {p} {o} .\n" for s, p, o in removed]
    lines += [f"{s} {p} {o} .\n" for s, p, o in added]
    return "".join(lines).encode()


def payload_digest(salt: bytes, payload: bytes) -> str:
    return hashlib.sha256(salt + payload).hexdigest()


def first_hash(base: str) -> str:
    return hashlib.sha256(base.encode()).hexdigest()


def chain_hash(previous: str, fields: Iterable[object]) -> str:
    """The hash of an entry, from the one before and its own fields up to the digest."""
    return hashlib.sha256("\n".join([previous, *map(str, fields)]).encode()).hexdigest()


def replay_lines(entries: Iterable[Entry], start: str = "") -> dict[str, None]:
    """The lines that stand after these entries of one graph, in the order of their arrival.

    Only those that begin with `start` are kept.
    """
    lines: dict[str, None] = {}
    for entry in entries:
        if entry.op == "replace":
            lines.clear()
        removed, added = entry.lines()
        for line in removed:
            lines.pop(line, None)
        lines.update(dict.fromkeys([a for a in added if a.startswith(start)] if start else added))
    return lines


def replay(entries: Iterable[Entry]) -> list[Triple]:
    """The triples that stand after these entries of one graph."""
    return list(map(parse_line, replay_lines(entries)))


def pack(data: bytes) -> bytes:
    """The data as one Zstandard frame behind the mark, unless that gains nothing."""

    if len(data) < _SHORTEST_PACKED or data.startswith(MARK):
        return data
    from aiobr_graph.files import compression

    if not hasattr(_thread, "compressor"):
        _thread.compressor = compression.zstd.ZstdCompressor()
    frame: bytes = _thread.compressor.compress(data, compression.zstd.ZstdCompressor.FLUSH_FRAME)
    return min(data, MARK + frame, key=len)


def unpack(stored: Any) -> Any:
    """The plain data. A damaged value comes back as it is, and then fails its digest."""
    if type(stored) is not bytes or not stored.startswith(MARK):
        return stored
    from aiobr_graph.files import compression

    try:
        return compression.zstd.decompress(stored[len(MARK) :])
    except compression.zstd.ZstdError:
        return stored


def unpacked_pieces(seq: int, stored: bytes) -> Iterator[bytes]:
    """An entry's payload in pieces of whole lines, so that a long one is never held at once."""
    from aiobr_graph.files.compression import zstd

    if not isinstance(stored, bytes):
        raise _damage(seq)
    data = BytesIO(stored)
    try:
        with zstd.open(data) if data.read(len(MARK)) == MARK else BytesIO(stored) as file:
            while piece := file.read(_PIECE_BYTES):
                yield piece + file.readline()
    except (zstd.ZstdError, EOFError):
        raise _damage(seq) from None
