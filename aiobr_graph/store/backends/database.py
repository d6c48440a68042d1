"""What the journal needs of a database, and the tables that it keeps there."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, Protocol

from aiobr_graph.model.errors import LedgerError
from aiobr_graph.text.names import BASE_SCHEME

FORMAT_VERSION = 3
_MOST_PARAMETERS = 500
# The folders of the user's own files, each with the suffix of those that are run.
OWN_FOLDERS = {"rules": ".rq", "guards": ".ttl", "claims": ".rq"}

# `{key}` is a 64-bit primary key, `{bytes}` a byte string, and `{text}` text in byte order.
JOURNAL_TABLES = (
    """CREATE TABLE ledger (
        base {text} NOT NULL, configured BIGINT NOT NULL, erased BIGINT NOT NULL,
        scrubbed BIGINT NOT NULL)""",
    """CREATE TABLE entries (
        seq {key}, op {text} NOT NULL, subject {text} NOT NULL, graph {text} NOT NULL,
        clock BIGINT NOT NULL, time {text} NOT NULL, digest {text} NOT NULL, hash {text} NOT NULL,
        salt {bytes}, payload {bytes})""",
    "CREATE INDEX entries_by_graph ON entries (graph, seq)",
    "CREATE INDEX entries_by_subject ON entries (subject, seq) WHERE subject <> graph",
    "CREATE TABLE artifacts (hash {text} PRIMARY KEY, data {bytes} NOT NULL)",
)
INDEX_TABLES = (
    """CREATE TABLE runs (
        iri {text} PRIMARY KEY, seq BIGINT NOT NULL, outcome {text} NOT NULL,
        steps BIGINT NOT NULL, errors BIGINT NOT NULL, version BIGINT,
        retracted BIGINT NOT NULL)""",
    """CREATE TABLE run_facts (
        iri {text} PRIMARY KEY, seq BIGINT NOT NULL, goal {text}, task {text}, agent {text},
        model {text}, tags {text})""",
    """CREATE TABLE observations (
        iri {text} PRIMARY KEY, kind {text} NOT NULL, key_digest {text},
        fingerprint {text} NOT NULL, live BIGINT NOT NULL)""",
    """CREATE INDEX observations_by_key ON observations (key_digest)
        WHERE live = 1 AND key_digest IS NOT NULL""",
    "CREATE INDEX observations_by_fingerprint ON observations (fingerprint) WHERE live = 1",
    """CREATE TABLE nodes (
        iri {text} PRIMARY KEY, subject {text} NOT NULL, graph {text} NOT NULL, kind {text})""",
    "CREATE INDEX nodes_by_subject ON nodes (subject)",
    "CREATE TABLE artifact_uses (hash {text}, run {text}, PRIMARY KEY (hash, run))",
    """CREATE TABLE derived_counts (
        graph {text}, kind {text}, total BIGINT NOT NULL, PRIMARY KEY (graph, kind))""",
)
# A ledger of the first release gains these when it is opened.
# `spans` holds what has come by OTLP, for as long as more of its trace may follow.
LATER_TABLES = (
    """CREATE TABLE run_origins (
        run {text}, name {text}, value {text} NOT NULL, PRIMARY KEY (run, name))""",
    "CREATE TABLE run_records (record {text}, run {text}, PRIMARY KEY (record, run))",
    "CREATE INDEX run_records_by_run ON run_records (run)",
    """CREATE TABLE spans (
        trace {text}, id {text}, received BIGINT NOT NULL, data {bytes} NOT NULL,
        PRIMARY KEY (trace, id))""",
    "CREATE INDEX spans_by_time ON spans (received)",
)
# Only in PostgreSQL. A ledger of format 1 or 2 gains it with its first file.
FILES_TABLE = "CREATE TABLE files (name TEXT PRIMARY KEY, data BYTEA NOT NULL)"
INDEX_TABLE_NAMES = (
    "runs",
    "run_facts",
    "observations",
    "nodes",
    "artifact_uses",
    "derived_counts",
    "run_origins",
    "run_records",
)


class ConnectionLostError(LedgerError):
    """The database went away during a transaction, which may or may not have been committed."""


class Sql(Protocol):
    def rows(self, statement: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """Run one statement, with `?` for each parameter, and give all its rows as tuples."""


class Database(Sql, Protocol):
    """Safe across threads and forks. Failures of the storage are `LedgerError`s."""

    @property
    def location(self) -> str:
        """How messages name the ledger. It holds no password."""

    @property
    def folder(self) -> Path:
        """Where this machine keeps the ledger's `view/`."""

    @property
    def shared(self) -> bool:
        """Whether other machines may use the journal, each with a folder of its own."""

    @property
    def version(self) -> int:
        """The format version that the ledger had when it was opened, or was raised to since."""

    def raise_version(self) -> None:
        """Mark the ledger as of the present format, which earlier releases refuse."""

    def transaction(self) -> AbstractContextManager[Sql]:
        """Hold the ledger's one write lock. What is written is durable on leaving."""

    def snapshot(self) -> AbstractContextManager[Sql]:
        """Read the ledger as it is now, whatever is written meanwhile."""

    def scrub(self) -> bool:
        """Rid the files of deleted rows. False if a reader stood in the way."""

    def close(self) -> None: ...


def rows_for(sql: Sql, statement: str, values: Sequence[str]) -> Iterator[Any]:
    """Run a statement that has `IN ({})` for any number of values, a batch at a time."""
    for start in range(0, len(values), _MOST_PARAMETERS):
        batch = values[start : start + _MOST_PARAMETERS]
        yield from sql.rows(statement.format(", ".join("?" * len(batch))), batch)


def create_tables(sql: Sql, **types: str) -> None:
    """Lay out a new ledger, with a base of its own, in the database's own column types."""
    import uuid

    for statement in JOURNAL_TABLES + INDEX_TABLES + LATER_TABLES:
        sql.rows(statement.format(**types))
    sql.rows("INSERT INTO ledger VALUES (?, 0, 0, 0)", (f"{BASE_SCHEME}{uuid.uuid4()}/",))


def add_later_tables(database: Database, probe: str, **types: str) -> None:
    """Add `LATER_TABLES` unless `probe` finds them. What cannot be written must still open."""
    with suppress(LedgerError):
        if not database.rows(probe):
            with database.transaction() as sql:
                # Another process may have added them since the first look.
                if not sql.rows(probe):
                    for statement in LATER_TABLES:
                        sql.rows(statement.format(**types))


def require_known_format(location: str, version: int) -> None:
    if version > FORMAT_VERSION:
        raise LedgerError(
            f"{location}: the ledger has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}; upgrade aiobr-graph. The ledger was not touched"
        )


def missing_ledger(location: str) -> LedgerError:
    return LedgerError(
        f"there is no ledger at {location}; `aiobr import` or `aiobr remember` creates one, "
        "and --ledger or AIOBR_LEDGER names another"
    )
