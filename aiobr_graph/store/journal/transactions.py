"""The journal: the append-only truth of a ledger, in whichever database holds it."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from aiobr_graph.model.errors import LedgerError, UsageError
from aiobr_graph.model.settings import Settings
from aiobr_graph.rdf.terms import AKU, Triple, json_text, value_of
from aiobr_graph.store.backends import sqlite
from aiobr_graph.store.backends.database import (
    FORMAT_VERSION,
    ConnectionLostError,
    Database,
    Sql,
    rows_for,
)
from aiobr_graph.store.journal.entries import (
    COLUMNS,
    ERASING,
    Entry,
    chain_hash,
    encode_payload,
    first_hash,
    pack,
    payload_digest,
    read_entry,
    replay,
    unpacked_pieces,
)
from aiobr_graph.store.journal.index_tables import index_entry
from aiobr_graph.text.names import graph_name

T = TypeVar("T")

MAX_CLOCK = 2**53 - 1
_PAGE = 500
_HEAD_TYPES = (str, int, str, int, int, int, int)
_INSERT = f"INSERT INTO entries ({COLUMNS}) VALUES ({', '.join('?' * len(Entry._fields))})"

_UPGRADED_AT_ONCE = 200


class Head(NamedTuple):
    """Where a journal stands. The last three are the positions of the latest such entries."""

    base: str
    seq: int
    hash: str
    clock: int
    configured: int
    erased: int
    scrubbed: int

    @property
    def generation(self) -> str:
        """Views are good for one generation, which an erasure ends."""
        return f"{first_hash(self.base)[:8]}-{self.erased}"


class Reader:
    """Reads a journal, directly or inside a snapshot or a transaction."""

    def __init__(self, sql: Sql) -> None:
        self.sql = sql

    def head(self) -> Head:
        rows = self.sql.rows(
            """SELECT base, seq, hash, clock, configured, erased, scrubbed FROM ledger
               LEFT JOIN entries ON seq = (SELECT MAX(seq) FROM entries)"""
        )
        if len(rows) == 1:
            base, seq, last, clock, *marks = rows[0]
            if type(base) is str:
                head = Head(base, seq or 0, last or first_hash(base), clock or 0, *marks)
                if tuple(map(type, head)) == _HEAD_TYPES:
                    return head
        raise LedgerError(
            "the journal is damaged in its last entry or its table `ledger`; run `aiobr verify`"
        )

    def graph(self, name: str) -> str:
        """The IRI of one of the ledger's own graphs (see `store.graphs`)."""
        return graph_name(self.head().base, name)

    def holds(self, seq: int, hash: str) -> bool:
        """Whether a view that has read up to this entry is a view of this journal."""
        return bool(self.sql.rows("SELECT 1 FROM entries WHERE seq = ? AND hash = ?", (seq, hash)))

    def entries(
        self, *, after: int = 0, until: int | None = None, graph: str | None = None
    ) -> Iterator[Entry]:
        """Entries in order, read a page at a time. `until` defaults to the present head."""
        until = self.head().seq if until is None else until
        condition, values = ("", ()) if graph is None else ("graph = ? AND", (graph,))
        statement = f"""SELECT {COLUMNS} FROM entries WHERE {condition} seq > ? AND seq <= ?
                        ORDER BY seq LIMIT {_PAGE}"""
        while after < until:
            page = self.sql.rows(statement, (*values, after, until))
            yield from map(read_entry, page)
            if len(page) < _PAGE:
                return
            after = page[-1][0]

    def history(self, subject: str) -> list[Entry]:
        """Every entry on one Trajectory, Observation, Skill or derived graph, in order."""
        rows = self.sql.rows(
            f"""SELECT {COLUMNS} FROM entries WHERE graph = ? AND subject = graph UNION ALL
                SELECT {COLUMNS} FROM entries WHERE subject = ? AND subject <> graph""",
            (subject, subject),
        )
        return sorted(map(read_entry, rows))

    def last_seq(self, graph: str) -> int:
        """The position of the latest entry in a graph, or 0: a key to cache its triples by."""
        return self.sql.rows("SELECT MAX(seq) FROM entries WHERE graph = ?", (graph,))[0][0] or 0

    def standing(self, graph: str) -> list[Entry]:
        """The entries of a graph that still have their payload, read in one go."""
        statement = f"""SELECT {COLUMNS} FROM entries WHERE graph = ? AND payload IS NOT NULL
                        ORDER BY seq"""
        return list(map(read_entry, self.sql.rows(statement, (graph,))))

    def standing_pieces(self, graph: str, after: int, until: int) -> Iterator[bytes]:
        """Their payloads between two positions, read now and unpacked a piece at a time."""
        statement = """SELECT seq, payload FROM entries WHERE graph = ? AND seq > ? AND seq <= ?
                       AND payload IS NOT NULL ORDER BY seq"""
        rows = self.sql.rows(statement, (graph, after, until))
        return (piece for row in rows for piece in unpacked_pieces(*row))

    def triples(self, graph: str, subject: str | None = None) -> list[Triple]:
        """What a graph holds now; with `subject`, what the entries on that subject put there."""
        if subject is None or subject == graph:
            return replay(self.standing(graph))
        return replay(entry for entry in self.history(subject) if entry.graph == graph)

    def erased(self, subjects: Sequence[str]) -> set[str]:
        """Those of the subjects that have a tombstone."""
        if not self.head().erased:
            return set()
        statement = """SELECT subject FROM entries WHERE subject <> graph AND op = 'erase'
                       AND subject IN ({})"""
        return {subject for (subject,) in rows_for(self.sql, statement, subjects)}

    def redactions(self, base: str) -> dict[int, str]:
        """The digest that each rewritten payload must have, by the position of its entry."""
        statement = """SELECT subject FROM entries WHERE subject > ? AND subject < ?
                       AND subject <> graph AND op = 'redact' ORDER BY seq"""
        rows = self.sql.rows(statement, (f"{base}entry/", f"{base}entry0"))
        parts = (subject.split("/")[-2:] for (subject,) in rows)
        return {int(seq): digest for seq, digest in parts if seq.isdecimal()}

    def settings(self) -> Settings:
        return self.settings_at(self.head().configured)

    def settings_at(self, seq: int) -> Settings:
        for entry in self.entries(after=seq - 1, until=seq):
            for _, predicate, term in entry.triples()[1]:
                if predicate == AKU.settings:
                    return Settings.from_json(json_text(value_of(term)))
        return Settings()


class Transaction(Reader):
    """Appends entries under the write lock. All of them are kept, or none."""

    def __init__(self, sql: Sql) -> None:
        super().__init__(sql)
        self.start = self._head = super().head()

    def head(self) -> Head:
        return self._head

    @property
    def clock(self) -> int:
        return self._head.clock

    def append(
        self,
        op: str,
        subject: str,
        graph: str,
        *,
        added: Sequence[Triple] = (),
        removed: Sequence[Triple] = (),
        clock: int = 0,
        payload: bytes | None = None,
    ) -> Entry:
        """Add an entry of validated triples, moving the clock up to `clock` if that is later.

        With its `payload` made beforehand, `added` need hold only what the index reads.
        """
        head = self._head
        if clock > MAX_CLOCK:
            raise UsageError(f"worldVersion {clock} is beyond the clock's limit of {MAX_CLOCK}")
        salt, payload = os.urandom(16), payload or encode_payload(removed, added)
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        clock = max(clock, head.clock)
        fields = (head.seq + 1, op, subject, graph, clock, now, payload_digest(salt, payload))
        entry = Entry(*fields, chain_hash(head.hash, fields), salt, payload)
        self._insert(entry, removed, added)
        return entry

    def adopt(self, entries: Iterable[Entry]) -> None:
        """Add entries of another journal as they are. They must continue this one's chain."""
        for entry in entries:
            self._insert(entry, *entry.triples())

    def _insert(self, entry: Entry, removed: Sequence[Triple], added: Sequence[Triple]) -> None:
        head = self._head
        self.sql.rows(_INSERT, (*entry[:-1], entry.payload and pack(entry.payload)))
        index_entry(self.sql, head.base, entry, removed, added)
        self._head = Head(
            head.base,
            entry.seq,
            entry.hash,
            entry.clock,
            entry.seq if entry.op == "configure" else head.configured,
            entry.seq if entry.op in ERASING else head.erased,
            head.scrubbed,
        )

    def drop(self, subject: str, graph: str | None = None) -> int:
        """Drop the payloads on a subject. An entry of `DROPPING` must follow, to account for it."""
        statement = "UPDATE entries SET payload = NULL, salt = NULL WHERE payload IS NOT NULL AND "
        own = "graph = ? AND subject = graph"
        other = "subject = ? AND subject <> graph"
        if graph is None:
            cases = [(own, [subject]), (other, [subject])]
        elif graph == subject:
            cases = [(own, [subject])]
        else:
            cases = [(f"{other} AND graph = ?", [subject, graph])]
        return sum(
            len(self.sql.rows(f"{statement}{where} RETURNING seq", values))
            for where, values in cases
        )

    def rebase(self, base: str) -> None:
        """Give a journal with no entries the base of the ledger that it is to become."""
        if self._head.seq:
            raise UsageError("the ledger is not empty; name a new one with --ledger")
        self.sql.rows("UPDATE ledger SET base = ?", (base,))
        self._head = super().head()


class Journal(Reader):
    """Another process opens it by its `address`, which may hold a password."""

    def __init__(self, database: Database, address: str) -> None:
        super().__init__(database)
        self.database, self.address = database, address
        # As they were at the `configure` entry of that position, which may not be the last.
        self.last_settings = (0, Settings())
        self._swept = 0

    @classmethod
    def open(
        cls, location: str | os.PathLike[str], *, create: bool, lock_wait: float | None = None
    ) -> "Journal":
        """`lock_wait` is how many seconds a journal in a folder waits for another's lock."""

        if isinstance(location, str) and location.startswith(("postgresql://", "postgres://")):
            from aiobr_graph.store.backends import postgres

            return cls(postgres.PostgresDatabase(location, create=create), location)
        if isinstance(location, str) and (not location or "://" in location):
            scheme = f"{location.partition('://')[0]}://" if location else "an empty name"
            raise UsageError(f"a ledger is a folder or a postgresql:// URL, not {scheme}")
        folder = Path(location).expanduser()
        database = sqlite.SqliteDatabase(folder, create=create, lock_wait=lock_wait)
        return cls(database, str(database.folder))

    def close(self) -> None:
        self.database.close()

    def head(self) -> Head:
        head = super().head()
        if head.erased > self._swept:
            _delete_earlier_generations(self.view_folder(head).parent, head.erased)
            self._swept = head.erased
        return head

    def write(self, change: Callable[[Transaction], T]) -> T:
        """Run `change` in a transaction, and return its result once that is durable.

        Where the connection is lost, `change` is run again unless its entries did arrive. So it
        must leave nothing behind but what it writes.
        """
        attempt: tuple[Head, T] | None = None
        retries = 5
        while True:
            try:
                if self.database.version < FORMAT_VERSION:
                    self.database.raise_version()
                with self.database.transaction() as sql:
                    transaction = Transaction(sql)
                    if attempt and transaction.holds(attempt[0].seq, attempt[0].hash):
                        return attempt[1]
                    result = change(transaction)
                    wrote = transaction.head() != transaction.start
                    attempt = (transaction.head(), result) if wrote else None
                return result
            except ConnectionLostError:
                if not retries:
                    raise
                retries -= 1

    @contextmanager
    def snapshot(self) -> Iterator[Reader]:
        with self.database.snapshot() as sql:
            yield Reader(sql)

    def settings(self) -> Settings:
        seq, known = self.head().configured, self.last_settings
        if seq != known[0]:
            known = self.last_settings = (seq, self.settings_at(seq))
        return known[1]

    def upgrade(self) -> bool:
        """Bring the ledger to the present format, and say whether anything changed.

        No hash changes, since digests are of the plain bytes. Plain and compressed values may
        stand side by side, so an upgrade that was cut short is simply run again.
        """
        database = self.database
        changed = database.version < FORMAT_VERSION
        if changed:
            database.raise_version()
        for table, key, column in (("entries", "seq", "payload"), ("artifacts", "hash", "data")):
            keys = [row[0] for row in database.rows(f"SELECT {key} FROM {table} ORDER BY {key}")]
            for start in range(0, len(keys), _UPGRADED_AT_ONCE):
                with database.transaction() as sql:
                    changed |= _compress(
                        sql, table, key, column, keys[start : start + _UPGRADED_AT_ONCE]
                    )
        return changed

    def view_folder(self, head: Head) -> Path:
        """Where this machine keeps every view of the journal. An erasure deletes it."""
        return self.database.folder / "view" / head.generation

    def make_view_folder(self, head: Head) -> Path:
        folder = self.view_folder(head)
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(exist_ok=True)
        return folder


def _compress(sql: Sql, table: str, key: str, column: str, names: list[object]) -> bool:
    changed = False
    for name in names:
        for (data,) in sql.rows(f"SELECT {column} FROM {table} WHERE {key} = ?", (name,)):
            if isinstance(data, bytes) and (packed := pack(data)) != data:
                sql.rows(f"UPDATE {table} SET {column} = ? WHERE {key} = ?", (packed, name))
                changed = True
    return changed


def delete_generation(folder: Path) -> None:
    """Delete a folder of views, and raise only if that is forbidden.

    It is renamed first, so that whoever still uses it finds all of it gone and can add nothing.
    """
    import shutil

    with suppress(OSError):
        folder = folder.rename(folder.with_name(f"{os.urandom(4).hex()}-0"))
    try:
        shutil.rmtree(folder)
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, PermissionError):
            raise


def _delete_earlier_generations(root: Path, erased: int) -> None:
    """Delete the views from before an erasure, which may have been made on another machine."""
    with suppress(OSError):
        for folder in list(root.glob("*-*/")):
            ended = folder.name.partition("-")[2]
            if ended.isdecimal() and int(ended) < erased:
                delete_generation(folder)
