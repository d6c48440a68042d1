"""Checking that a journal is as it was written."""

import hashlib
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice

from aiobr_graph.model.errors import LedgerError
from aiobr_graph.model.ledgers import Verification
from aiobr_graph.store.artifacts import artifact_hashes
from aiobr_graph.store.backends.database import (
    INDEX_TABLE_NAMES,
    ConnectionLostError,
    Sql,
    create_tables,
)
from aiobr_graph.store.backends.sqlite import TYPES, Connection, scratch_database
from aiobr_graph.store.journal.entries import (
    COLUMNS,
    Entry,
    chain_hash,
    first_hash,
    payload_digest,
    read_entry,
    unpack,
)
from aiobr_graph.store.journal.index_tables import index_entry
from aiobr_graph.store.journal.transactions import Journal, Reader
from aiobr_graph.text.names import short

_MOST_PROBLEMS = 50


def verify(reader: Reader, expected_head: str | None) -> Verification:
    """Check the chain, each payload, the artifacts and the index tables, in one snapshot.

    Any column may hold a value of any type, so nothing here relies on `Reader.head`.
    """
    checks = (_file_problems(reader), _chain_problems(reader, expected_head))
    found = chain(*map(_with_read_errors, checks), _with_read_errors(_artifact_problems(reader)))
    problems = list(islice(found, _MOST_PROBLEMS)) or list(
        _with_read_errors(_index_problems(reader))
    )
    try:
        head = reader.head()
    except LedgerError as error:
        return Verification(entries=0, head="", problems=tuple(problems or [str(error)]))
    return Verification(entries=head.seq, head=head.hash, problems=tuple(dict.fromkeys(problems)))


def _with_read_errors(problems: Iterator[str]) -> Iterator[str]:
    """What cannot even be read is one more problem."""
    try:
        yield from problems
    except ConnectionLostError:
        raise
    except LedgerError as error:
        yield str(error)


def _file_problems(reader: Reader) -> Iterator[str]:
    """A damaged index of SQLite's own would hide entries from readers, but not from the chain."""
    if isinstance(reader.sql, Connection):
        for (finding,) in reader.sql.rows("PRAGMA integrity_check(3)"):
            if finding != "ok":
                yield f"the file is damaged ({' '.join(finding.split())}); restore it from a copy"


def _base(reader: Reader) -> str:
    rows = reader.sql.rows("SELECT base FROM ledger")
    if len(rows) != 1 or not isinstance(rows[0][0], str):
        raise LedgerError("the table ledger was changed: it must have one row, with the base IRI")
    return rows[0][0]


def _every_entry(reader: Reader) -> Iterator[Entry]:
    """Every entry, even one at a position below the first, which readers would never see."""
    stray = reader.sql.rows(f"SELECT {COLUMNS} FROM entries WHERE seq < 1 ORDER BY seq")
    yield from map(read_entry, stray)
    yield from reader.entries(until=reader.sql.rows("SELECT MAX(seq) FROM entries")[0][0] or 0)


def _chain_problems(reader: Reader, expected_head: str | None) -> Iterator[str]:
    previous, seq = first_hash(_base(reader)), 0
    wanted = (expected_head or previous).strip().lower()
    found = previous == wanted
    dropped: dict[str, list[Entry]] = {}
    redactions = reader.redactions(_base(reader))
    for entry in _every_entry(reader):
        name = _name_of(entry)
        if entry.seq != seq + 1:
            gap = f"entry {seq + 1} is" if entry.seq == seq + 2 else f"entries from {seq + 1} are"
            yield f"{gap} missing before {name}"
        elif entry.hash != chain_hash(previous, entry[:7]):
            yield f"{name} was changed or moved: it does not follow from the entry before"
        if entry.subject in dropped:
            dropped[entry.subject] = [e for e in dropped[entry.subject] if not _accounts(entry, e)]
        if entry.payload is None:
            dropped.setdefault(entry.subject, []).append(entry)
        elif not is_intact(entry, redactions):
            yield f"{name} was changed: its payload does not match its digest"
        previous, seq = str(entry.hash), entry.seq
        found = found or entry.hash == wanted
    for entry in sorted(entry for entries in dropped.values() for entry in entries):
        yield f"{_name_of(entry)} has lost its payload, and no later entry accounts for that"
    if not found:
        yield f"no entry has the hash {wanted}: the journal's tail was cut, or it is another's"


def _name_of(entry: Entry) -> str:
    return f"entry {entry.seq} ({entry.op} {short(str(entry.subject))})"


def is_intact(entry: Entry, redactions: dict[int, str]) -> bool:
    salt, payload = entry.salt, entry.payload
    usable = isinstance(salt, bytes) and isinstance(payload, bytes)
    digest = redactions.get(entry.seq, entry.digest)
    return usable and payload_digest(salt or b"", payload or b"") == digest


def _accounts(later: Entry, dropped: Entry) -> bool:
    """Whether an entry on the same subject explains why an earlier payload is gone."""
    return later.op == "erase" or (
        later.op in ("purge", "replace") and later.graph == dropped.graph
    )


def _artifact_problems(reader: Reader) -> Iterator[str]:
    for digest in artifact_hashes(reader):
        rows = reader.sql.rows("SELECT data FROM artifacts WHERE hash = ?", (digest,))
        data = unpack(rows[0][0]) if rows else None
        if not isinstance(data, bytes) or hashlib.sha256(data).hexdigest() != digest:
            yield f"artifact {digest} was changed"
    for (digest,) in reader.sql.rows(
        """SELECT DISTINCT hash FROM artifact_uses WHERE hash NOT IN (SELECT hash FROM artifacts)
           ORDER BY hash"""
    ):
        yield f"artifact {digest} is missing"


def _index_problems(reader: Reader) -> Iterator[str]:
    with closing(scratch_database()) as scratch:
        create_tables(scratch, **TYPES)
        _reindex(reader, scratch)
        tables = [f"SELECT * FROM {table}" for table in INDEX_TABLE_NAMES]
        for statement in [*tables, "SELECT configured, erased FROM ledger"]:
            if set(reader.sql.rows(statement)) != set(scratch.rows(statement)):
                yield (
                    f"the table {statement.split()[-1]} does not follow from the entries: the "
                    "journal's last entries are missing, or the table was changed, in which case "
                    "`aiobr verify --rebuild` mends it"
                )
    scrubbed, erased = reader.sql.rows("SELECT scrubbed, erased FROM ledger")[0]
    if type(erased) is int and not (type(scrubbed) is int and 0 <= scrubbed <= erased):
        yield "the table ledger was changed; `aiobr verify --rebuild` mends it"


def _reindex(reader: Reader, sql: Sql) -> None:
    base = _base(reader)
    for entry in _every_entry(reader):
        index_entry(sql, base, entry, *entry.triples())


def rebuild_index(journal: Journal) -> None:
    """Fill the index tables anew from the entries, unless the chain itself is broken."""
    with journal.database.transaction() as sql:
        reader = Reader(sql)
        if next(_with_read_errors(_chain_problems(reader, None)), None) is None:
            refill_index(reader)


def refill_index(writer: Reader) -> None:
    for table in INDEX_TABLE_NAMES:
        writer.sql.rows(f"DELETE FROM {table}")
    writer.sql.rows("UPDATE ledger SET configured = 0, erased = 0")
    _reindex(writer, writer.sql)
    writer.sql.rows("UPDATE ledger SET scrubbed = 0 WHERE scrubbed <> erased")


def require_intact(reader: Reader) -> None:
    """Refuse to rewrite a journal that was tampered with, which would then pass as sound."""
    if problem := next(chain(_chain_problems(reader, None), _artifact_problems(reader)), None):
        raise LedgerError(f"the ledger fails verification ({problem}), so nothing was changed")
