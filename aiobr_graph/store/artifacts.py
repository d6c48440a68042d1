"""Large results, each stored once under its SHA-256."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from aiobr_graph.model.errors import NotFoundError
from aiobr_graph.model.json_values import as_json
from aiobr_graph.model.runs import Step, Transition
from aiobr_graph.store.journal.entries import pack, unpack
from aiobr_graph.store.journal.transactions import Reader, Transaction

ARTIFACT_PREFIX = "urn:sha256:"


def put_artifacts(transaction: Transaction, artifacts: Mapping[str, bytes]) -> None:
    for digest, data in artifacts.items():
        row = (digest, pack(data))
        transaction.sql.rows("INSERT INTO artifacts VALUES (?, ?) ON CONFLICT DO NOTHING", row)


def read_artifact(reader: Reader, name: str) -> bytes:
    """An artifact by its IRI, its hash, or the start of its hash."""
    digest = name.strip().lower().removeprefix("urn:").removeprefix("sha256:")
    statement = "SELECT data FROM artifacts WHERE hash >= ? AND hash < ? LIMIT 2"
    usable = re.fullmatch("[0-9a-f]{4,64}", digest)
    rows = reader.sql.rows(statement, (digest, digest + "g")) if usable else []
    if len(rows) != 1:
        raise NotFoundError(
            f"{name} is the start of several artifacts' hashes; give more of it"
            if rows
            else f"the ledger holds no artifact {name}"
        )
    return bytes(unpack(rows[0][0]))


def artifact_hashes(reader: Reader) -> list[str]:
    return [row[0] for row in reader.sql.rows("SELECT hash FROM artifacts ORDER BY hash")]


def whole_result(reader: Reader, step: Step) -> Any:
    """A step's result as a JSON value, even where the step holds only a summary of it."""
    with suppress(NotFoundError):
        if artifact := getattr(step, "artifact", None):
            return as_json(read_artifact(reader, artifact).decode("utf-8", "replace"))
    return step.result if isinstance(step, Transition) else as_json(step.result)


def all_artifacts(reader: Reader) -> Iterator[tuple[str, bytes]]:
    """Each hash with its bytes, one in memory at a time."""
    for digest in artifact_hashes(reader):
        for (data,) in reader.sql.rows("SELECT data FROM artifacts WHERE hash = ?", (digest,)):
            yield digest, unpack(data)


def drop_artifacts_of(transaction: Transaction, run: str) -> int:
    """Delete the artifacts that this run alone refers to."""
    statement = """DELETE FROM artifacts
                   WHERE hash IN (SELECT hash FROM artifact_uses WHERE run = ?)
                   AND hash NOT IN (SELECT hash FROM artifact_uses WHERE run <> ?) RETURNING 1"""
    return len(transaction.sql.rows(statement, (run, run)))
