"""Bringing a ledger of an earlier format version to the present one."""

from aiobr_graph.store.backends.database import FORMAT_VERSION, Sql
from aiobr_graph.store.journal.packing import pack
from aiobr_graph.store.journal.transactions import Journal

_AT_ONCE = 200


def upgrade(journal: Journal) -> bool:
    """Whether anything changed. No hash does, since digests are of the plain bytes.

    Plain and compressed values may stand side by side. So once the version is raised, the
    ledger is whole after each batch, and an upgrade that was cut short is simply run again.
    """
    database = journal.database
    changed = database.version < FORMAT_VERSION
    if changed:
        database.raise_version()
    for table, key, column in (("entries", "seq", "payload"), ("artifacts", "hash", "data")):
        keys = [row[0] for row in database.rows(f"SELECT {key} FROM {table} ORDER BY {key}")]
        for start in range(0, len(keys), _AT_ONCE):
            with database.transaction() as sql:
                changed |= _compress(sql, table, key, column, keys[start : start + _AT_ONCE])
    return changed


def _compress(sql: Sql, table: str, key: str, column: str, names: list[object]) -> bool:
    changed = False
    for name in names:
        for (data,) in sql.rows(f"SELECT {column} FROM {table} WHERE {key} = ?", (name,)):
            if isinstance(data, bytes) and (packed := pack(data)) != data:
                sql.rows(f"UPDATE {table} SET {column} = ? WHERE {key} = ?", (packed, name))
                changed = True
    return changed
