"""Holding validated runs on disk until they are written, so that memory stays flat."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from datetime import UTC
from typing import Any, NamedTuple

from aiobr_graph.importers.log_file import run_iri
from aiobr_graph.importers.transcript import HASH_PREFIX
from aiobr_graph.model.errors import InvalidDataError
from aiobr_graph.model.runs import RunFacts, RunRecord, Trajectory, with_totals
from aiobr_graph.model.settings import Settings
from aiobr_graph.rdf.terms import Triple, ntriples
from aiobr_graph.rdf.trajectories import head_triples, step_triples, version_triple
from aiobr_graph.rdf.validation.shacl import require_valid, require_valid_step
from aiobr_graph.store.backends.sqlite import scratch_database
from aiobr_graph.store.catalogue import record_key
from aiobr_graph.store.intake import Intake
from aiobr_graph.store.journal.index_tables import indexed
from aiobr_graph.text.names import mint

_FACTS = tuple(field.name for field in fields(RunFacts))


class Sequel(NamedTuple):
    """It holds while the run's last entry is `after`, at which that has so many `steps`."""

    after: int
    steps: int
    removed: list[Triple]


class StagedRun(NamedTuple):
    """A run that is ready to be written, except for its world versions.

    `earlier` holds the IRIs that it had while its log was shorter, longest first, and `former`
    those that earlier readers gave it. `given` names the facts that the user gave, which override
    the stored ones. `keys` are its values of `aku:recordKey`. `prefix_key` is the last of them if
    its log has no id and no outcome, and so may be a shorter copy of a stored run. `started_by` is
    its parent, unless it is a fork. `time` is when it began, in seconds. Of a `sequel` to a
    stored run, the keys, steps and triples are only those that it gains.
    """

    file: str
    iri: str
    keys: tuple[str, ...]
    steps: int
    triples: str
    artifacts: dict[str, bytes]
    redacted: int
    time: float | None
    line: int | None = None
    earlier: tuple[str, ...] = ()
    former: tuple[str, ...] = ()
    indexed: Sequence[Triple] = ()
    given: tuple[str, ...] = ()
    prefix_key: str | None = None
    started_by: str | None = None
    is_excerpt: bool = False
    revisable: bool = False
    sequel: Sequel | None = None


def validated_triples(run: Trajectory) -> list[Triple]:
    triples = head_triples(run)
    require_valid(ntriples([*triples, version_triple(run.id, 0, 0)]))
    for step in run.steps:
        added = step_triples(run.id, step)
        require_valid_step(run.id, step.position, added)
        triples += added
    return triples


def prepare_run(
    record: RunRecord, file: str, base: str, settings: Settings, given: dict[str, Any], version: int
) -> StagedRun:
    """Clean and validate a record. `given` holds the user's own facts, and tags to add."""
    intake = Intake(settings)
    iri = mint(base, "run", str(record.id))
    facts = {name: getattr(record, name) for name in _FACTS} | given
    facts["tags"] = (*record.tags, *given.get("tags", ()))
    facts = intake.facts(facts)
    state = dict(facts["values"] or {})
    try:
        run = Trajectory(
            id=iri,
            steps=tuple(intake.step(step, iri, n, state) for n, step in enumerate(record.steps, 1)),
            parent_run=record.parent_id and run_iri(base, str(record.parent_id)),
            forked=record.forked or None,
            # Any whole record of the run then takes the place of an excerpt.
            reader_version=1 if record.is_excerpt else version,
            **facts,
        )
        triples = validated_triples(with_totals(run))
    except InvalidDataError as error:
        placed = (replace(finding, file=file, line=record.line) for finding in error.findings)
        raise InvalidDataError(placed) from None
    keys = tuple(dict.fromkeys(map(record_key, record.record_ids)))
    unfinished = keys and str(record.id).startswith(HASH_PREFIX) and run.outcome == "unknown"
    start = record.started_at or next((step.started_at for step in record.steps), None)
    return StagedRun(
        file=file,
        line=record.line,
        iri=iri,
        earlier=tuple(mint(base, "run", name) for name in reversed(record.earlier_ids)),
        former=tuple(mint(base, "run", name) for name in record.former_ids),
        keys=keys,
        steps=len(run.steps),
        triples=ntriples(triples),
        indexed=indexed(triples),
        artifacts=intake.artifacts,
        redacted=intake.redactor.count,
        given=tuple(given.keys() - {"tags"}),
        prefix_key=keys[-1] if unfinished else None,
        started_by=None if record.forked else run.parent_run,
        is_excerpt=record.is_excerpt,
        revisable=record.revisable,
        time=start.replace(tzinfo=start.tzinfo or UTC).timestamp() if start else None,
    )


class Stage:
    """Runs from any number of files, given back in wall-time order."""

    def __init__(self) -> None:
        self._sql = scratch_database()
        self._sql.rows("CREATE TABLE runs (file INTEGER, time REAL, run BLOB, iri, is_excerpt)")
        self._sql.rows("CREATE INDEX runs_by_time ON runs (time)")
        self._time: dict[int, float] = {}

    def add(self, file: int, run: StagedRun) -> None:
        """A run with no time of its own keeps its place after the one before it in its file."""
        if run.time is not None:
            self._time[file] = run.time
        row = (file, self._time.get(file, float("-inf")), pickle.dumps(run))
        self._sql.rows("INSERT INTO runs VALUES (?, ?, ?, ?, ?)", (*row, run.iri, run.is_excerpt))

    def drop_excerpts(self) -> None:
        """Leave out the excerpt of each run that is staged whole as well."""
        whole = "SELECT iri FROM runs WHERE NOT is_excerpt"
        self._sql.rows(f"DELETE FROM runs WHERE is_excerpt AND iri IN ({whole})")

    def discard(self, file: int) -> None:
        self._sql.rows("DELETE FROM runs WHERE file = ?", (file,))

    def __len__(self) -> int:
        return int(self._sql.rows("SELECT COUNT(*) FROM runs")[0][0])

    def __iter__(self) -> Iterator[tuple[int, StagedRun]]:
        self._sql.rows("DROP TABLE IF EXISTS queue")
        self._sql.rows(
            "CREATE TABLE queue AS SELECT rowid AS run FROM runs ORDER BY time, file, rowid"
        )
        statement = """SELECT file, runs.run FROM queue JOIN runs ON runs.rowid = queue.run
                       WHERE queue.rowid = ?"""
        for place in range(1, len(self) + 1):
            file, run = self._sql.rows(statement, (place,))[0]
            yield file, pickle.loads(run)

    def close(self) -> None:
        self._sql.close()
