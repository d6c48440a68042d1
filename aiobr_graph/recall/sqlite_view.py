"""A view that is one SQLite file, shared by every process that has the ledger open."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from aiobr_graph.model.errors import LedgerError
from aiobr_graph.store.journal.transactions import Head, Journal

T = TypeVar("T")

# For FTS5, which is given terms with spaces between them and must part nothing else.
TOKENIZER = """tokenize="ascii tokenchars '+#*:|'" """
_WAIT_SECONDS = 60
_NO_FAULT_OF_THE_FILE = ("SQLITE_BUSY", "SQLITE_READONLY", "SQLITE_FULL", "SQLITE_CANTOPEN")


class StaleViewError(sqlite3.DatabaseError):
    """The file reads as a database, but holds what this journal never put there."""


class SqliteView:
    """Runs work on the file, made anew if it is stale, or in memory if it cannot be written.

    The file is open only while work runs. So nothing holds erased text once the folder is
    deleted, and no connection is carried over a fork. With no `name`, it is always in memory.
    It serves one thread at a time.
    """

    def __init__(self, journal: Journal, name: str | None, tables: Sequence[str]) -> None:
        self._journal = journal
        self._name = name
        self._tables = tables
        self._memory: tuple[str, sqlite3.Connection] | None = None

    def use(self, head: Head, work: Callable[[sqlite3.Connection], T]) -> T:
        """`work` may be run more than once."""
        if self._memory and self._memory[0] != head.generation:
            self.close()
        if self._name and not self._memory:
            file = self._journal.view_folder(head) / self._name
            for _ in range(3):
                try:
                    return self._on_disk(file, head, work)
                except (sqlite3.DatabaseError, OSError, UnicodeError) as error:
                    _discard_if_damaged(file, error)
        try:
            return self._in_memory(head, work)
        except sqlite3.Error as error:
            raise LedgerError(f"the text index cannot be made: {error}") from error

    def _on_disk(self, file: Path, head: Head, work: Callable[[sqlite3.Connection], T]) -> T:
        fresh = not file.exists()
        try:
            if fresh:
                self._journal.make_view_folder(head)
            with closing(self._connect(file)) as connection:
                return work(connection)
        finally:
            if fresh:
                self._sweep(file.parent, head)

    def _sweep(self, folder: Path, head: Head) -> None:
        """An erasure may have come first, or have been made on another machine."""

        outdated = self._journal.head().generation != head.generation
        if outdated or any(path.is_dir() and path != folder for path in folder.parent.iterdir()):
            from aiobr_graph.store.views import checkpoints

            checkpoints.sweep(self._journal)

    def _in_memory(self, head: Head, work: Callable[[sqlite3.Connection], T]) -> T:
        if self._memory:
            with suppress(StaleViewError):
                return work(self._memory[1])
            self.close()
        self._memory = (head.generation, self._connect(":memory:"))
        return work(self._memory[1])

    def _connect(self, file: Path | str) -> sqlite3.Connection:
        connection = sqlite3.connect(
            file, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            connection.execute("PRAGMA synchronous=NORMAL")
            connection.execute("PRAGMA temp_store=MEMORY")
            if not connection.execute("PRAGMA user_version").fetchone()[0]:
                with transaction(connection, "IMMEDIATE"):
                    if not connection.execute("PRAGMA user_version").fetchone()[0]:
                        for statement in (*self._tables, "PRAGMA user_version=1"):
                            connection.execute(statement)
        except BaseException:
            connection.close()
            raise
        return connection

    def close(self) -> None:
        if self._memory:
            self._memory[1].close()
        self._memory = None


@contextmanager
def transaction(connection: sqlite3.Connection, mode: str = "DEFERRED") -> Iterator[None]:
    connection.execute(f"BEGIN {mode}")
    with connection:
        yield


def _discard_if_damaged(file: Path, error: Exception) -> None:
    name = getattr(error, "sqlite_errorname", None) or ""
    if not isinstance(error, OSError) and not name.startswith(_NO_FAULT_OF_THE_FILE):
        for path in (Path(f"{file}-journal"), file):
            with suppress(OSError):
                path.unlink()
