"""The journal's database as one SQLite file."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from aiobr_graph.model.errors import LedgerError, LedgerUnavailableError
from aiobr_graph.store.backends.database import (
    FORMAT_VERSION,
    OWN_FOLDERS,
    Sql,
    add_later_tables,
    create_tables,
    missing_ledger,
    require_known_format,
)

LOCK_WAIT_SECONDS = 900
_UNWRITABLE = ("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")
_NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR")

Role = Literal["writer", "reader", "snapshot", "scratch"]

FILE_NAME = "journal.sqlite"
_OWN_FILES = (f"{FILE_NAME}*", "view", "hooks", "mcp")
_MAY_COME_FIRST = {*OWN_FOLDERS, ".gitignore", "mcp", "lost+found"}

TYPES = {"key": "INTEGER PRIMARY KEY", "bytes": "BLOB", "text": "TEXT"}
_SCRUB_WAIT_SECONDS = 10
# The first with RETURNING.
_OLDEST_SQLITE = (3, 35)


class Connection:
    """One connection, opened on first use, for one thread at a time.

    Reading in WAL mode needs files beside the database. Where the folder is read-only or the disk
    is full and nobody writes, a reader takes the file as immutable, for as long as that is true.
    """

    def __init__(
        self, file: Path | None, location: str, role: Role, lock_wait: float | None = None
    ) -> None:
        self._lock_wait = lock_wait or LOCK_WAIT_SECONDS
        self._file = file
        self._location = location
        self._connection: sqlite3.Connection | None = None
        self._immutable_stamp: tuple[int, int] | None = None
        self.role = role
        self.lock = threading.RLock()
        self.begun = False
        self.closed = False
        with _registry_lock:
            _connections.add(self)

    def rows(self, statement: str, parameters: Sequence[Any] = ()) -> list[Any]:
        deadline = time.monotonic() + self._lock_wait
        with self.lock:
            while True:
                try:
                    return self._ready().execute(statement, parameters).fetchall()
                except sqlite3.Error as error:
                    # Waiting here, not in SQLite, lets Ctrl-C through, and SQLite's growing
                    # pauses would starve the writer that has waited longest.
                    if not _name(error).startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                        raise _kind_of(error)(f"{self._location}: {self._cause(error)}") from error
                    time.sleep(0.001)

    def _ready(self) -> sqlite3.Connection:
        if self.closed:
            raise LedgerError(f"{self._location}: the ledger is closed")
        if self._immutable_stamp and self._was_written_since():
            self.disconnect()
        if self.begun and not (self._connection and self._connection.in_transaction):
            # Going on would commit the remaining statements one by one.
            raise LedgerError(
                f"{self._location}: a fork, a failure or another writer broke off the transaction; "
                "nothing of it was kept, so try again"
            )
        if self._connection is None:
            self._connection = self._open()
        return self._connection

    def _open(self) -> sqlite3.Connection:
        if self._file is None:
            return _connect("")
        uri = self._file.as_uri()
        try:
            return _connect(f"{uri}?mode=ro" if self.role == "snapshot" else uri)
        except sqlite3.Error as error:
            stamp = _stamp(self._file)
            hindered = _name(error).startswith(_UNWRITABLE + _NO_ROOM)
            if self.role == "writer" or not hindered or _has_log(self._file):
                raise
        connection = _connect(f"{uri}?mode=ro&immutable=1")
        self._immutable_stamp = stamp
        return connection

    def _was_written_since(self) -> bool:
        assert self._file
        return _stamp(self._file) != self._immutable_stamp or (
            not self.begun and _has_log(self._file)
        )

    def _cause(self, error: sqlite3.Error) -> str:
        name, file = _name(error), self._file.name if self._file else "a temporary file"
        reading = self.role in ("reader", "snapshot")
        kept = "" if reading or name.endswith("FSYNC") else "; nothing of this write was kept"
        if name.startswith("SQLITE_FULL") or name == "SQLITE_IOERR_SHMSIZE":
            return f"the disk is full{kept}"
        if name.startswith(_UNWRITABLE):
            verb = "read" if reading else "written"
            return f"the ledger cannot be {verb} ({error}); check the permissions of its folder"
        if name.startswith("SQLITE_BUSY"):
            return f"another process has held the write lock for {self._lock_wait} seconds"
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return f"{file} is damaged ({error}); restore it from a copy"
        if name.startswith("SQLITE_IOERR"):
            return f"the disk failed or is full ({error}){kept}"
        return f"{file} cannot be used: {error}"

    @property
    def in_transaction(self) -> bool:
        return self._connection is not None and self._connection.in_transaction

    def disconnect(self) -> None:
        with self.lock:
            connection, self._connection, self._immutable_stamp = self._connection, None, None
            if connection is not None:
                connection.close()

    def close(self) -> None:
        with self.lock:
            self.closed = True
            self.disconnect()


def _connect(uri: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        uri, uri=True, timeout=0.01, isolation_level=None, check_same_thread=False
    )
    try:
        for pragma in ("synchronous=FULL", "fullfsync=ON", "journal_size_limit=8388608"):
            connection.execute(f"PRAGMA {pragma}")
        connection.execute("PRAGMA user_version").fetchall()
    except BaseException:
        connection.close()
        raise
    return connection


def _kind_of(error: sqlite3.Error) -> type[LedgerError]:
    """After a failed sync the write may have been kept, so it is not one to try again."""
    passing = _name(error).startswith(("SQLITE_BUSY", *_NO_ROOM))
    return LedgerUnavailableError if passing and "FSYNC" not in _name(error) else LedgerError


def _name(error: sqlite3.Error) -> str:
    return getattr(error, "sqlite_errorname", None) or ""


def _stamp(file: Path) -> tuple[int, int]:
    try:
        status = file.stat()
    except OSError:
        return 0, 0
    return status.st_mtime_ns, status.st_size


def _has_log(file: Path) -> bool:
    return _stamp(Path(f"{file}-wal"))[1] > 0


# A connection carried over a fork makes SQLite in the child believe that it holds locks which it
# does not, and the parent may then delete a WAL that the child is writing. So a fork waits for the
# writes under way, and connections are closed before it. A snapshot must go on in the parent, so
# the child closes it, which touches no file because it is read-only.
_connections: "weakref.WeakSet[Connection]" = weakref.WeakSet()
_registry_lock = threading.RLock()
_held = threading.local()


def _before_fork() -> None:
    held = _held.connections = []

    def hold(connections: list[Connection]) -> None:
        for connection in sorted(connections, key=lambda c: (c.role != "writer", id(c))):
            connection.lock.acquire()
            held.append(connection)
            if connection.role in ("writer", "reader"):
                with suppress(sqlite3.Error):
                    connection.disconnect()

    with _registry_lock:
        writers = [connection for connection in _connections if connection.role == "writer"]
    # A write may need a new connection before it can end.
    hold(writers)
    _registry_lock.acquire()
    hold(list(_connections))


def _after_fork() -> None:
    while _held.connections:
        _held.connections.pop().lock.release()
    _registry_lock.release()


def _after_fork_in_child() -> None:
    for connection in _held.connections:
        if connection.role == "snapshot":
            with suppress(sqlite3.Error):
                connection.disconnect()
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
    )


def holds_other_files(folder: Path) -> bool:
    names = {path.name for path in folder.iterdir() if not path.name.startswith(FILE_NAME)}
    return not names <= _MAY_COME_FIRST


def _make_private_folder(folder: Path) -> None:
    """Make a ledger's folder, which only its owner can read and which git ignores.

    In a folder that also holds other files, such as `--ledger .`, those stay as they are.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    is_shared = holds_other_files(folder)
    if not is_shared:
        # A mounted volume may belong to someone else. The journal is private all the same.
        with suppress(PermissionError):
            folder.chmod(0o700)
    ignore = folder / ".gitignore"
    listed = ignore.read_bytes().splitlines() if ignore.exists() else None
    names = [f"/{name}" for name in _OWN_FILES] if is_shared or listed is not None else ["*"]
    if b"*" not in (listed or ()):
        with ignore.open("a", encoding="utf-8") as stream:
            stream.write("\n".join(["", *names, ""] if listed else [*names, ""]))
    # SQLite gives its other files the journal's mode.
    with suppress(FileExistsError):
        (folder / FILE_NAME).touch(mode=0o600, exist_ok=False)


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
        self._prepare_folder(create)
        self._reader = Connection(self._file, self.location, "reader", self._lock_wait)
        self._writer = Connection(self._file, self.location, "writer", self._lock_wait)
        self.rows = self._reader.rows
        try:
            self._prepare_tables(create)
            add_later_tables(self, "SELECT 1 FROM sqlite_master WHERE name = 'spans'", **TYPES)
        except BaseException:
            self.close()
            raise

    def _prepare_folder(self, create: bool) -> None:
        try:
            if self.folder.is_file():
                raise LedgerError(f"{self.location} is a file; a ledger is a folder")
            if not self._file.exists():
                if not create:
                    raise missing_ledger(self.location)
                _make_private_folder(self.folder)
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
