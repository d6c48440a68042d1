"""Connections to PostgreSQL: made on demand, kept for reuse, and never carried over a fork.

Nothing is set for longer than a transaction, and no statement is prepared: behind a pooler, the
next transaction may run on a server connection that another ledger has used.
"""

import os
import re
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg import Error, pq
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from aiobr_graph.model.errors import LedgerError, LedgerUnavailableError, UsageError
from aiobr_graph.store.backends.database import ConnectionLostError

DEFAULT_SCHEMA = "aiobr"
DEFAULT_WAIT_SECONDS = 60
# The credentials end where libpq ends them, so a `?` in a password starts no query.
_URL = re.compile(r"(\w+://(?:[^@/]*@)?[^?]*)\??(.*)", re.DOTALL)
_SCHEMA = re.compile(r"(?!pg_)[a-z_][a-z0-9_]{0,62}")
# A server that vanishes without closing its connections is noticed within a minute.
_DEFAULTS = {
    "fallback_application_name": "aiobr",
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "tcp_user_timeout": "60000",
}

LOCK_WAIT_SECONDS = 900
_FIRST_WAIT_SECONDS = 2
_MOST_IDLE = 2
# Every statement has an index, which a table's stale statistics must not talk the planner out of.
_SETTINGS = """SELECT set_config('search_path', '"{schema}", pg_temp', true),
    set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true),
    set_config('lock_timeout', '{wait}s', true)"""
_CAUSES = {
    "53100": "the server's disk is full; nothing of this write was kept",
    "55P03": "another process has held the ledger's lock for too long",
    "25006": "the server or the role is read-only; nothing of this write was kept",
    "54000": "an IRI is too long for PostgreSQL to index; nothing of this write was kept",
}


@dataclass(frozen=True, kw_only=True)
class Address:
    """What a `postgresql://` URL says. `wait` is how many seconds to wait for a lost server."""

    location: str
    schema: str
    wait: float
    conninfo: str = field(repr=False)


def read_address(url: str) -> Address:
    """`schema` and `wait` are our parameters. The others are libpq's."""
    match = _URL.fullmatch(url)
    assert match
    pairs = [pair.partition("=") for pair in match[2].split("&") if pair]
    ours = {name: unquote(value) for name, _, value in pairs if name in ("schema", "wait")}
    theirs = "&".join("".join(pair) for pair in pairs if pair[0] not in ours)
    parts = _url_parts(f"{match[1]}?{theirs}" if theirs else match[1])
    schema, wait = ours.get("schema", DEFAULT_SCHEMA), ours.get("wait", str(DEFAULT_WAIT_SECONDS))
    if not _SCHEMA.fullmatch(schema):
        raise UsageError(
            "the ledger's URL: a schema is up to 63 lower-case letters, digits and underscores, "
            "and starts with neither a digit nor pg_"
        )
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", wait):
        raise UsageError("the ledger's URL: wait must be a number of seconds")
    user = f"{parts['user']}@" if "user" in parts else ""
    server = parts.get("host", "") + (f":{parts['port']}" if "port" in parts else "")
    query = "" if schema == DEFAULT_SCHEMA else f"?schema={schema}"
    return Address(
        location=f"postgresql://{user}{server}/{parts.get('dbname', '')}{query}",
        schema=schema,
        wait=float(wait),
        conninfo=make_conninfo("", **(_DEFAULTS | parts | {"client_encoding": "UTF8"})),
    )


def _url_parts(url: str) -> dict[str, str]:
    try:
        parts = {name: str(value) for name, value in conninfo_to_dict(url).items()}
    except (Error, UnicodeError):
        # libpq's message quotes the URL.
        parts = None
    # A password with a bare `@` or `/` spills into these, and from there into messages.
    if (
        parts is None
        or "@" in parts.get("host", "")[1:] + parts.get("dbname", "")
        or not re.fullmatch("[0-9,]*", parts.get("port", ""))
    ):
        raise UsageError(
            "the ledger's URL cannot be read; it must be postgresql://USER:PASSWORD@HOST:PORT/"
            "DATABASE, with any @ / or % in a part percent-encoded, and no parameters but "
            "libpq's, schema and wait"
        )
    return parts


class LockTimeoutError(LedgerUnavailableError):
    """Another connection held a lock for longer than this one would wait."""


class UnreachableError(LedgerUnavailableError):
    """No connection could be made."""


@lru_cache(maxsize=512)
def _numbered(statement: str) -> bytes:
    numbers = count(1)
    return re.sub(
        r"'[^']*'|\?", lambda found: f"${next(numbers)}" if found[0] == "?" else found[0], statement
    ).encode()


class Session:
    """One connection, for one thread at a time."""

    def __init__(self, connection: psycopg.Connection[Any], address: Address) -> None:
        self._connection = connection
        self._cursor = psycopg.RawCursor(connection)
        self._location = address.location
        self._settings = _SETTINGS.format(schema=address.schema, wait=LOCK_WAIT_SECONDS)
        _sessions.add(self)

    def rows(self, statement: str, parameters: Sequence[Any] = ()) -> list[Any]:
        # PostgreSQL's text cannot hold NUL, and the index tables store U+FFFD for it.
        values = [v.replace("\0", "\ufffd") if type(v) is str else v for v in parameters]
        try:
            if self._connection.pgconn.transaction_status == pq.TransactionStatus.IDLE:
                # A pipeline is one transaction, and one round trip.
                with self._connection.pipeline():
                    self._connection.execute(self._settings.encode())
                    self._cursor.execute(_numbered(statement), values, binary=True)
            else:
                self._cursor.execute(_numbered(statement), values, binary=True)
            result = self._cursor.pgresult
            return self._cursor.fetchall() if result and result.nfields else []
        except psycopg.Error as error:
            raise self._failure(error) from None

    def begin(self, mode: str, script: str) -> None:
        """Begin a transaction in the ledger's schema, and run statements in it."""
        self.run(f"BEGIN ISOLATION LEVEL {mode}; {self._settings}; {script}")

    def run(self, script: str) -> None:
        """Run statements that take no parameters, in one round trip."""
        try:
            self._cursor.execute(script.encode())
        except psycopg.Error as error:
            raise self._failure(error) from None

    def _failure(self, error: psycopg.Error) -> LedgerError:
        # The details of an error may quote a row, so only its first line is passed on.
        reason = error.diag.message_primary or str(error).partition("\n")[0]
        if self._connection.closed:
            return ConnectionLostError(f"{self._location}: the connection was lost ({reason})")
        passing = {"55P03": LockTimeoutError, "53100": LedgerUnavailableError}
        kind = passing.get(error.sqlstate or "", LedgerError)
        cause = _CAUSES.get(error.sqlstate or "")
        return kind(
            f"{self._location}: {cause} ({reason})" if cause else f"{self._location}: {reason}"
        )

    @property
    def in_transaction(self) -> bool:
        """False too for a transaction in which a statement has failed."""
        return self._connection.pgconn.transaction_status == pq.TransactionStatus.INTRANS

    def reset(self) -> bool:
        """End any transaction. False if the connection is of no more use."""
        status = self._connection.pgconn.transaction_status
        if status in (pq.TransactionStatus.INTRANS, pq.TransactionStatus.INERROR):
            with suppress(LedgerError):
                self.run("ROLLBACK")
        return self._connection.pgconn.transaction_status == pq.TransactionStatus.IDLE

    def close(self) -> None:
        self._connection.close()

    def abandon(self) -> None:
        """In a forked child: let go of the parent's socket without saying a word on it.

        A child that kept it open would keep a dead parent's write lock held.
        """
        with suppress(psycopg.Error, OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), self._connection.fileno(), inheritable=False)
            self.close()


class Pool:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._idle: list[Session] = []
        self._reached = False
        self._closed = False

    @contextmanager
    def session(self) -> Iterator[Session]:
        session = self._take()
        try:
            yield session
        except ConnectionLostError:
            self._close_idle()
            raise
        finally:
            kept = False
            try:
                kept = session.reset() and len(self._idle) < _MOST_IDLE and not self._closed
            finally:
                if kept:
                    self._idle.append(session)
                else:
                    session.close()

    def _take(self) -> Session:
        if self._closed:
            raise LedgerError(f"{self._address.location}: the ledger is closed")
        with suppress(IndexError):
            while not (session := self._idle.pop()).reset():
                session.close()
            return session
        return Session(self._connect(), self._address)

    def _connect(self) -> psycopg.Connection[Any]:
        """Wait for a server that is restarting, but not for one that refuses us or never was."""
        address, started, refusals = self._address, time.monotonic(), 0
        while True:
            try:
                connection = psycopg.connect(
                    address.conninfo, autocommit=True, prepare_threshold=None
                )
            except psycopg.Error as error:
                reason = " ".join(str(error).partition("\n")[0].rpartition("failed: ")[2].split())
                silent = isinstance(error, psycopg.errors.ConnectionTimeout)
            else:
                self._reached = True
                return connection
            state = pq.Ping.NO_RESPONSE if silent else pq.PGconn.ping(address.conninfo.encode())
            if state == pq.Ping.REJECT:
                self._reached = True
            # It may have come up between the attempt and the ping, so one refusal proves nothing.
            refusals = refusals + 1 if state in (pq.Ping.OK, pq.Ping.NO_ATTEMPT) else 0
            if refusals > 1:
                raise UnreachableError(f"{address.location}: the connection was refused ({reason})")
            waited = time.monotonic() - started
            wait = address.wait if self._reached else min(address.wait, _FIRST_WAIT_SECONDS)
            if waited >= wait and not refusals:
                raise UnreachableError(
                    f"{address.location}: the server could not be reached in {wait:g} s ({reason})"
                )
            time.sleep(min(0.05 + waited / 10, 1))

    def _close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def close(self) -> None:
        self._closed = True
        self._close_idle()


_sessions: "weakref.WeakSet[Session]" = weakref.WeakSet()


def _after_fork() -> None:
    for session in list(_sessions):
        session.abandon()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
