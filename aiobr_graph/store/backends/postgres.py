"""The journal's database as a schema in PostgreSQL, which many hosts share."""

import hashlib
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from aiobr_graph.extras import install_hint
from aiobr_graph.model.errors import LedgerError, LedgerUnavailableError
from aiobr_graph.project import cache_folder
from aiobr_graph.store.backends.database import (
    FILES_TABLE,
    FORMAT_VERSION,
    INDEX_TABLE_NAMES,
    ConnectionLostError,
    Sql,
    add_later_tables,
    create_tables,
    missing_ledger,
    require_known_format,
)

try:
    from aiobr_graph.store.backends.postgres_sessions import (
        LockTimeoutError,
        Pool,
        Session,
        UnreachableError,
        read_address,
    )
except ImportError as error:
    raise LedgerError(
        f"a ledger in PostgreSQL needs psycopg: {install_hint('postgres')}"
    ) from error

T = TypeVar("T")

TYPES = {"key": "BIGINT PRIMARY KEY", "bytes": "BYTEA", "text": 'TEXT COLLATE "C"'}
_RETRIES = 5
_SCRUB_WAIT_SECONDS = 3
# Shorter than the others' wait for the lock, so a frozen writer cannot make them fail.
_IDLE_WRITER_SECONDS = 600
# The keepalives free the write lock of a host that has vanished.
_WRITING = f"""SET LOCAL idle_in_transaction_session_timeout = '{_IDLE_WRITER_SECONDS}s';
    SET LOCAL tcp_keepalives_idle = 30; SET LOCAL tcp_keepalives_interval = 10;
    SET LOCAL tcp_keepalives_count = 3; SELECT set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') = 'off'"""
# The planner's statistics would keep samples of these columns, out of an erasure's reach.
_UNSAMPLED = {
    "entries": ("salt", "payload"),
    "artifacts": ("data",),
    "run_facts": ("goal", "task", "agent", "model", "tags"),
    "run_origins": ("value",),
    "spans": ("data",),
    "observations": ("key_digest", "fingerprint"),
}
_OF_SCHEMA = "FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = ?"


class PostgresDatabase:
    shared = True

    def __init__(self, url: str, *, create: bool) -> None:
        address = read_address(url)
        self.location = address.location
        self._schema = address.schema
        self._pool = Pool(address)
        digest = hashlib.sha256(f"aiobr-graph {address.schema}".encode()).digest()
        self._locking = f"{_WRITING}; SELECT pg_advisory_xact_lock({int.from_bytes(digest[:7])})"
        self._locks: dict[tuple[int, str], threading.RLock] = {}
        self._thread = threading.local()
        try:
            _retried(lambda: self._prepare_tables(create))
            add_later_tables(self, "SELECT 1 WHERE to_regclass('spans') IS NOT NULL", **TYPES)
            self.folder = self._prepare_folder()
        except BaseException:
            self.close()
            raise

    def _prepare_tables(self, create: bool) -> None:
        if not self._laid_out(self):
            if not create:
                raise missing_ledger(self.location)
            with self.transaction() as sql:
                if not self._laid_out(sql):
                    self._lay_out(sql)
        self.version: int = self.rows("SELECT MAX(version) FROM aiobr_format")[0][0] or 0
        require_known_format(self.location, self.version)

    def raise_version(self) -> None:
        with self.transaction() as sql:
            sql.rows("UPDATE aiobr_format SET version = GREATEST(version, ?)", (FORMAT_VERSION,))
        self.version = FORMAT_VERSION

    def _laid_out(self, sql: Sql) -> bool:
        names = [row[0] for row in sql.rows(f"SELECT relname {_OF_SCHEMA}", (self._schema,))]
        if names and "aiobr_format" not in names:
            raise LedgerError(
                f"{self.location}: the schema {self._schema} holds some other program's tables; "
                "name another with ?schema=NAME"
            )
        return bool(names)

    def _lay_out(self, sql: Sql) -> None:
        encoding = sql.rows("SELECT current_setting('server_encoding')")[0][0]
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise LedgerError(
                f"{self.location}: the database's encoding is {encoding}, and a ledger needs UTF8"
            )
        # IF NOT EXISTS would need the right to create schemas, even where this one is there.
        if not sql.rows("SELECT 1 FROM pg_namespace WHERE nspname = ?", (self._schema,)):
            sql.rows(f'CREATE SCHEMA "{self._schema}"')
        create_tables(sql, **TYPES)
        for table, columns in _UNSAMPLED.items():
            changes = ", ".join(f"ALTER {column} SET STATISTICS 0" for column in columns)
            sql.rows(f"ALTER TABLE {table} {changes}")
        sql.rows(FILES_TABLE)
        sql.rows("CREATE TABLE aiobr_format (version BIGINT NOT NULL, id TEXT NOT NULL)")
        sql.rows("INSERT INTO aiobr_format VALUES (?, ?)", (FORMAT_VERSION, os.urandom(4).hex()))

    def _prepare_folder(self) -> Path:
        """Named by what the server says, so that every URL of one ledger leads to one folder."""
        ((database, mark),) = self.rows("SELECT current_database(), id FROM aiobr_format")
        folder = cache_folder() / re.sub(r"\W", "-", f"{database}-{self._schema}-{mark}")
        # Where it cannot be made, the views are kept in memory.
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder

    def _thread_lock(self, purpose: str) -> threading.RLock:
        """Threads take turns, so a process needs two connections however many threads it has.

        A forked child gets locks of its own.
        """
        return self._locks.setdefault((os.getpid(), purpose), threading.RLock())

    def rows(self, statement: str, parameters: Sequence[Any] = ()) -> list[Any]:
        def read() -> list[Any]:
            with self._thread_lock("read"), self._pool.session() as session:
                return session.rows(statement, parameters)

        return _retried(read)

    @contextmanager
    def transaction(self) -> Iterator[Sql]:
        thread = self._thread
        try:
            with self._thread_lock("write"), self._pool.session() as session:
                session.begin("READ COMMITTED", self._locking)
                yield session
                if not session.in_transaction:
                    raise LedgerError(f"{self.location}: a statement failed; nothing was kept")
                thread.in_doubt = True
                session.run("COMMIT")
                thread.in_doubt = False
        except UnreachableError as error:
            doubt, thread.in_doubt = getattr(thread, "in_doubt", False), False
            fate = "this write may or may not have been" if doubt else "nothing of this write was"
            kind = LedgerError if doubt else LedgerUnavailableError
            raise kind(f"{error}; {fate} kept, and all earlier writes were") from None

    @contextmanager
    def snapshot(self) -> Iterator[Sql]:
        # This read finds out whether the idle connections have outlived a restart.
        self.rows("SELECT 1")
        with self._pool.session() as session:
            patient = "SET LOCAL idle_in_transaction_session_timeout = 0"
            session.begin("REPEATABLE READ READ ONLY", f"{patient}; SELECT base FROM ledger")
            yield session

    def scrub(self) -> bool:
        # A plain VACUUM frees the space of a deleted row, but leaves its bytes in the page.
        # CLUSTER rewrites a table as VACUUM FULL does, but can do so inside a transaction.
        not_ours = f"SELECT 1 {_OF_SCHEMA} AND NOT pg_has_role(relowner, 'USAGE')"
        with (
            suppress(LockTimeoutError, ConnectionLostError, UnreachableError),
            self._pool.session() as session,
        ):
            if session.rows(not_ours, (self._schema,)) or not _wait_for_readers(session):
                return False
            # Everyone else queues behind a CLUSTER that is waiting for its lock.
            impatient = f"SET LOCAL lock_timeout = '{_SCRUB_WAIT_SECONDS}s'"
            for table in ("entries", "artifacts", "spans", *INDEX_TABLE_NAMES):
                rewrite = f"CLUSTER {table} USING {table}_pkey"
                session.begin("READ COMMITTED", f"{impatient}; {rewrite}; COMMIT")
            return True
        return False

    def close(self) -> None:
        self._pool.close()


def _retried(action: Callable[[], T]) -> T:
    for _ in range(_RETRIES):
        with suppress(ConnectionLostError):
            return action()
    return action()


def _wait_for_readers(session: Session) -> bool:
    """Wait for the transactions that could still see a deleted row, since VACUUM would keep it."""
    now = session.rows("SELECT pg_current_xact_id()::xid::text")[0][0]
    older = """SELECT 1 FROM pg_stat_activity WHERE age(backend_xmin) > age(?::xid)
               AND (datname = current_database() OR datname IS NULL) UNION ALL
               SELECT 1 FROM pg_replication_slots WHERE age(xmin) > age(?::xid)"""
    deadline = time.monotonic() + _SCRUB_WAIT_SECONDS
    while session.rows(older, (now, now)):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
