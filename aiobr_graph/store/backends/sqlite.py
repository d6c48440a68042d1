"""The journal's database as one SQLite file."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aiobr_graph.model.errors import LedgerError
from aiobr_graph.store.backends.database import (
    FORMAT_VERSION,
    Sql,
    add_later_tables,
    create_tables,
    missing_ledger,
    require_known_format,
)
from aiobr_graph.store.backends.private_folder import FILE_NAME, make_private_folder
from aiobr_graph.store.backends.sqlite_connections import Connection

TYPES = {"key": "INTEGER PRIMARY KEY", "bytes": "BLOB", "text": "TEXT"}
_SCRUB_WAIT_SECONDS = 10
# The first with RETURNING.
_OLDEST_SQLITE = (3, 35)


def scratch_database() -> Connection:
    """A database that spills to a file with no name, and vanishes when closed."""
    connection = Connection(None, "the temporary folder", "scratch")
    connection.rows("PRAGMA journal_mode=OFF")
    connection.rows("PRAGMA synchronous=OFF")
    connection.rows("BEGIN")
    return connection


class SqliteDatabase:
    shared = False

    def __init__(self, folder: Path, *, create: bool, lock_wait: float | None = None) -> None:
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise LedgerError(
                f"this Python has SQLite {sqlite3.sqlite_version}, and a ledger needs 3.35 or "
                "later; use a newer Python build, or upgrade the system's SQLite"
            )
        self.location = str(folder)
        self.folder = folder.absolute()
        self._file = self.folder / FILE_NAME
        self._lock_wait = lock_wait
        self._prepare_folder(self._file, create)
        self._reader = Connection(self._file, self.location, "reader", self._lock_wait)
        self._writer = Connection(self._file, self.location, "writer", self._lock_wait)
        self.rows = self._reader.rows
        try:
            self._prepare_tables(create)
            add_later_tables(self, "SELECT 1 FROM sqlite_master WHERE name = 'spans'", **TYPES)
        except BaseException:
            self.close()
            raise

    def _prepare_folder(self, file: Path, create: bool) -> None:
        try:
            if self.folder.is_file():
                raise LedgerError(f"{self.location} is a file; a ledger is a folder")
            if not file.exists():
                if not create:
                    raise missing_ledger(self.location)
                make_private_folder(self.folder)
        except OSError as error:
            raise LedgerError(
                f"{self.location}: the ledger cannot be opened: {error.strerror}"
            ) from error

    def _prepare_tables(self, create: bool) -> None:
        if not self.rows("PRAGMA user_version")[0][0]:
            self._lay_out(create)
        self.version: int = self.rows("PRAGMA user_version")[0][0]
        require_known_format(self.location, self.version)

    def _lay_out(self, create: bool) -> None:
        if self.rows("SELECT 1 FROM sqlite_master, pragma_user_version WHERE user_version = 0"):
            raise LedgerError(f"{self.location}: {FILE_NAME} is some other program's database")
        if not create:
            raise missing_ledger(self.location)
        self._writer.rows("PRAGMA journal_mode=WAL")
        with self.transaction() as sql:
            if not sql.rows("PRAGMA user_version")[0][0]:
                create_tables(sql, **TYPES)
                sql.rows(f"PRAGMA user_version={FORMAT_VERSION}")

    def raise_version(self) -> None:
        with self.transaction() as sql:
            require_known_format(self.location, sql.rows("PRAGMA user_version")[0][0])
            sql.rows(f"PRAGMA user_version={FORMAT_VERSION}")
        self.version = FORMAT_VERSION

    @contextmanager
    def transaction(self) -> Iterator[Sql]:
        writer = self._writer
        with writer.lock:
            if writer.begun:
                raise LedgerError(f"{self.location}: this thread is already in mid-write")
            try:
                writer.rows("BEGIN IMMEDIATE")
                writer.begun = True
                yield writer
                writer.rows("COMMIT")
            finally:
                writer.begun = False
                if writer.in_transaction:
                    # Closing rolls back, even where the disk would refuse a ROLLBACK.
                    writer.disconnect()

    @contextmanager
    def snapshot(self) -> Iterator[Sql]:
        if self._reader.closed:
            raise LedgerError(f"{self.location}: the ledger is closed")
        connection = Connection(self._file, self.location, "snapshot", self._lock_wait)
        try:
            connection.rows("BEGIN")
            connection.begun = True
            connection.rows("SELECT COUNT(*) FROM sqlite_master")
            yield connection
        finally:
            connection.close()

    def scrub(self) -> bool:
        # Only a rewrite of the whole file is sure to leave no part of a deleted row in a page.
        self._writer.rows("VACUUM")
        deadline = time.monotonic() + _SCRUB_WAIT_SECONDS
        while self._writer.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.005)
        return True

    def close(self) -> None:
        self._writer.close()
        self._reader.close()
