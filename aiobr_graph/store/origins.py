"""Where runs came from: their logs, projects and scopes, and the records that they hold."""

from contextlib import suppress

from aiobr_graph.model.errors import LedgerError
from aiobr_graph.rdf.terms import AKU, value_of
from aiobr_graph.store import graphs
from aiobr_graph.store.backends.database import Sql, rows_for
from aiobr_graph.store.journal.transactions import Reader
from aiobr_graph.text.names import short_hash

# The whole value, or a folder above it.
AT_OR_BELOW = """iri IN (SELECT run FROM run_origins WHERE name = '{}'
                 AND SUBSTR(REPLACE(value, '\\', '/') || '/', 1, LENGTH(?)) = ?)"""


def record_key(record_id: str) -> str:
    """What stands for a log's id of a record, as the value of `aku:recordKey`."""
    return short_hash(record_id)


def runs_holding(sql: Sql, key: str) -> list[str]:
    statement = "SELECT run FROM run_records WHERE record = ? ORDER BY run"
    return [row[0] for row in sql.rows(statement, (key,))]


def erased_records(reader: Reader) -> dict[str, str]:
    """The erased run that held each record."""
    tombstones = reader.triples(reader.graph(graphs.TOMBSTONES)) if reader.head().erased else ()
    return {value_of(key): run[1:-1] for run, p, key in tombstones if p == AKU.erasedRecord}


def origins_of(sql: Sql, runs: list[str]) -> dict[str, dict[str, str]]:
    """The `log`, the `project` and the `scope` of each of these runs that has one."""
    origins: dict[str, dict[str, str]] = {}
    # A ledger of the first release that cannot be written has no such table, and no origins.
    with suppress(LedgerError):
        statement = "SELECT run, name, value FROM run_origins WHERE run IN ({})"
        for run, name, value in rows_for(sql, statement, runs):
            origins.setdefault(run, {})[name] = value
    return origins
