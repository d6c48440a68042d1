"""Writing staged runs to the journal: new runs whole, and stored runs as amendments."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from aiobr_graph.importers.merging import DisagreementError, correct, merge, merge_across_redaction
from aiobr_graph.importers.staging import Sequel, Stage, StagedRun
from aiobr_graph.model.errors import ConflictError
from aiobr_graph.model.runs import Trajectory
from aiobr_graph.model.validation import Finding
from aiobr_graph.rdf.terms import AKU, Triple, ntriples, parse_ntriples, text
from aiobr_graph.rdf.trajectories import read_trajectory, run_triples, state_term, version_triple
from aiobr_graph.rdf.validation.shacl import require_valid
from aiobr_graph.store import graphs
from aiobr_graph.store.artifacts import put_artifacts
from aiobr_graph.store.backends.database import Sql, rows_for
from aiobr_graph.store.catalogue import erased_records
from aiobr_graph.store.journal.transactions import Journal, Transaction
from aiobr_graph.store.memories import mark_retracted
from aiobr_graph.store.trajectories import load_trajectory
from aiobr_graph.text.names import short

_MOST_CONFLICTS = 10
_MOST_COMPARED = 8
# An erased run can be matched only by its keys. The third covers four events, too many for chance.
_ENOUGH_KEYS = 3


class _ConflictsFoundError(Exception):
    """Undoes the transaction, so that the other files can go in without these."""


class OutdatedError(Exception):
    """The run that a sequel was made for has changed since."""


@dataclass
class Stored:
    """What became of one file's runs. `entries` has the position of each one's last entry."""

    counts: Counter[str] = field(default_factory=Counter)
    entries: dict[str, int] = field(default_factory=dict)


def store_runs(
    journal: Journal, stage: Stage, *, progress: Callable[[int], None]
) -> tuple[dict[int, Stored], dict[int, ConflictError | None]]:
    """Write the staged runs in one transaction, leaving out each file that has a conflict.

    That is None for a file whose sequel is outdated, and which must be read whole.
    """
    refused: dict[int, ConflictError | None] = {}
    conflicts: dict[int, list[Finding]] = {}
    seen, unchanged = _unchanged(journal, stage)
    erased = erased_records(journal)

    def store(transaction: Transaction, file: int, run: StagedRun) -> dict[str, int]:
        if (file, hash(run.triples)) in unchanged:
            since = (
                transaction.head().erased,
                *_stored_runs(transaction, _possible_iris(run)).values(),
            )
            if max(since) <= seen:
                return {"unchanged": 1}
        return store_run(transaction, run, erased=erased)

    def write(transaction: Transaction) -> dict[int, Stored]:
        stored: defaultdict[int, Stored] = defaultdict(Stored)
        conflicts.clear()
        for done, (file, run) in enumerate(stage, 1):
            try:
                stored[file].counts.update(store(transaction, file, run))
            except OutdatedError:
                conflicts.setdefault(file, [])
            except DisagreementError as error:
                message = f"conflicts with an earlier record of the same run: {error}"
                finding = Finding(
                    message=message, file=run.file, line=run.line, node=short(run.iri)
                )
                conflicts.setdefault(file, []).append(finding)
            # The run of an excerpt goes on in a log of its own.
            if not run.is_excerpt:
                stored[file].entries |= _stored_runs(transaction, _possible_iris(run))
            progress(done)
        if conflicts:
            raise _ConflictsFoundError
        return stored

    while True:
        try:
            return journal.write(write), refused
        except _ConflictsFoundError:
            for file, findings in conflicts.items():
                refused[file] = ConflictError(findings[:_MOST_CONFLICTS]) if findings else None
                stage.discard(file)


def _continue(transaction: Transaction, run: StagedRun, sequel: Sequel) -> dict[str, int]:
    if _stored_runs(transaction, [run.iri]) != {run.iri: sequel.after}:
        raise OutdatedError
    if not (run.triples or run.keys or sequel.removed):
        return {"unchanged": 1}
    added = parse_ntriples(run.triples) + _key_triples(run.iri, run.keys)
    put_artifacts(transaction, run.artifacts)
    _append_amendment(transaction, run.iri, sequel.removed, added, sequel.steps, run.steps)
    return {"amended": 1, "transitions": run.steps, "redacted": run.redacted}


def _late_versions(transaction: Transaction, run: str, known: int, late: int) -> list[Triple]:
    return [version_triple(run, known + n, transaction.clock + n) for n in range(1, late + 1)]


def _append_amendment(
    transaction: Transaction,
    run: str,
    removed: list[Triple],
    added: list[Triple],
    known: int,
    late: int,
) -> None:
    """`late` steps follow the `known` ones, and each moves the clock."""
    added = added + _late_versions(transaction, run, known, late)
    clock = transaction.clock + late
    transaction.append("amend", run, run, removed=removed, added=added, clock=clock)


class _WouldWriteError(Exception):
    """Ends the dry run of a run that has something to add."""


class _DryRun(NamedTuple):
    sql: Sql

    def rows(self, statement: str, parameters: Sequence[Any] = ()) -> list[Any]:
        if not statement.startswith("SELECT"):
            raise _WouldWriteError
        return self.sql.rows(statement, parameters)


def _unchanged(journal: Journal, stage: Stage) -> tuple[int, set[tuple[int, int]]]:
    """The head's position and the runs that add nothing at it, found without the write lock."""
    found = set()
    with journal.snapshot() as reader:
        dry_run = Transaction(_DryRun(reader.sql))
        if not dry_run.head().seq:
            return 0, set()
        for file, run in stage:
            with suppress(_WouldWriteError, DisagreementError):
                is_known = not run.sequel and _stored_runs(dry_run, _possible_iris(run))
                if is_known and "unchanged" in store_run(dry_run, run):
                    found.add((file, hash(run.triples)))
        return dry_run.head().seq, found


def _possible_iris(run: StagedRun) -> list[str]:
    return list(dict.fromkeys((run.iri, *run.former, *run.earlier)))


def store_run(
    transaction: Transaction,
    run: StagedRun,
    *,
    whole: bool = False,
    erased: Container[str | None] = (),
) -> dict[str, int]:
    """Write one run. If it is known to be `whole`, it takes the place of what is stored.

    `erased` has the record keys of erased runs.
    """
    if run.sequel:
        return _continue(transaction, run, run.sequel)
    names = _possible_iris(run)
    known = _stored_runs(transaction, names)
    if run.iri not in known and transaction.erased([*names, *filter(None, [run.started_by])]):
        return {"erased": 1}
    record = read_trajectory(run.iri, parse_ntriples(run.triples)) if known else None
    for name in names:
        if record and name in known:
            stored = load_trajectory(transaction, name)
            given = _with_given(stored, record, run)
            try:
                if whole:
                    merged = correct(replace(given, agent=None), record)
                else:
                    merged = _merged(transaction, given, record, run)
            except DisagreementError:
                # Two runs may begin alike. Only a record's own id must agree with the ledger.
                if name != run.iri:
                    continue
                if not run.revisable:
                    raise
                older = record.ended_at and stored.ended_at and record.ended_at < stored.ended_at
                merged = given if older else correct(given, record)
            if len(merged.steps) > len(stored.steps):
                for other in known.keys() & set(run.former) - {name}:
                    withdraw(transaction, other, name)
            return _amend(transaction, stored, merged, run)
    if run.prefix_key and _is_start_of_stored(transaction, run, run.prefix_key):
        return {"unchanged": 1}
    if run.prefix_key in erased and (len(run.keys) >= _ENOUGH_KEYS or len(run.earlier) < 2):
        return {"erased": 1}
    start = transaction.clock
    versions = [version_triple(run.iri, n, start + n) for n in range(run.steps + 1)]
    put_artifacts(transaction, run.artifacts)
    late = _key_triples(run.iri, run.keys) + versions
    payload, clock = (run.triples + ntriples(late)).encode(), start + run.steps
    added = [*run.indexed, *late]
    transaction.append("import", run.iri, run.iri, added=added, payload=payload, clock=clock)
    return {"trajectories": 1, "transitions": run.steps, "redacted": run.redacted}


def _is_start_of_stored(transaction: Transaction, run: StagedRun, prefix_key: str) -> bool:
    """Whether a stored run has all that this one has, and goes on from there."""
    alike = """SELECT iri FROM run_records JOIN runs ON iri = run WHERE record = ? AND steps >= ?
               ORDER BY seq DESC LIMIT ?"""
    names = transaction.sql.rows(alike, (prefix_key, run.steps, _MOST_COMPARED))
    if not names:
        return False
    record = read_trajectory(run.iri, parse_ntriples(run.triples))
    for (name,) in names:
        stored = load_trajectory(transaction, name)
        with suppress(DisagreementError):
            merged = merge(stored, record)
            same_ending = merged.closing_messages == stored.closing_messages
            same_start = record.started_at == stored.started_at
            if same_start and same_ending and merged.steps == stored.steps:
                return True
    return False


def withdraw(transaction: Transaction, run: str, whole: str) -> None:
    """Retract a run that has turned out to be a part of another."""
    mark_retracted(transaction, run, f"It is a part of {short(whole)}.")


def _merged(
    transaction: Transaction, stored: Trajectory, record: Trajectory, run: StagedRun
) -> Trajectory:
    """Merge records of one reader version. A newer version replaces; an older one is ignored."""
    same_id = stored.id == run.iri
    newer_by = (record.reader_version or 1) - (stored.reader_version or 1)
    if run.is_excerpt:
        # An excerpt leaves out what was said, so only an earlier excerpt is sure to agree with it.
        with suppress(DisagreementError):
            return merge(stored, record, same_id=same_id)
        return stored
    if newer_by == 0 or _was_recorded_live(transaction, stored):
        try:
            return merge(stored, record, same_id=same_id)
        except DisagreementError:
            if not _redaction_has_changed(transaction, stored.id):
                raise
        return merge_across_redaction(stored, record)
    try:
        merged = merge(stored, record, same_id=same_id)
        if newer_by < 0 or _is_shorter_copy(record, stored):
            return merged
    except DisagreementError:
        if not (same_id or stored.id in run.former):
            merge(_without_reader_differences(stored, record), record)
    return correct(stored, record) if newer_by > 0 else stored


def _is_shorter_copy(record: Trajectory, stored: Trajectory) -> bool:
    """Whether the log was cut short. If it ends as late, the stored run had too many steps."""
    as_late = record.ended_at and stored.ended_at and record.ended_at >= stored.ended_at
    return len(record.steps) < len(stored.steps) and not as_late


def _redaction_has_changed(transaction: Transaction, run: str) -> bool:
    """Whether the redaction settings changed, or the run was redacted, since it began."""
    own = {
        seq for (seq,) in transaction.sql.rows("SELECT seq FROM entries WHERE graph = ?", (run,))
    }
    changes = transaction.entries(graph=transaction.graph(graphs.LEDGER))
    places = [0, *(entry.seq for entry in changes if entry.op == "configure")]
    since = map(transaction.settings_at, places[bisect(places, min(own)) - 1 :])
    rewritten = transaction.redactions(transaction.head().base)
    settings = {(each.redact, each.redact_patterns) for each in since}
    return len(settings) > 1 or not own.isdisjoint(rewritten)


def _was_recorded_live(transaction: Transaction, run: Trajectory) -> bool:
    first = "SELECT op FROM entries WHERE graph = ? ORDER BY seq LIMIT 1"
    return bool(transaction.sql.rows(first, (run.id,))[0][0] == "begin")


def _without_reader_differences(stored: Trajectory, record: Trajectory) -> Trajectory:
    """The stored run without what two reader versions may read differently.

    That is a step's status, and where the messages belong if the earlier reader saw no call.
    """
    if not stored.steps and all(
        map(str.startswith, _joined_messages(record), _joined_messages(stored))
    ):
        return replace(stored, answer=None, closing_cue=None)
    differing = {
        a.position for a, b in zip(stored.steps, record.steps, strict=False) if a.status != b.status
    }
    steps = (replace(s, status="unknown") if s.position in differing else s for s in stored.steps)
    return replace(stored, steps=tuple(steps))


def _joined_messages(run: Trajectory) -> list[str]:
    """All that the agent said, and all that the user did."""
    turns = [*((step.said, step.cue) for step in run.steps), (run.answer, run.closing_cue)]
    return ["\n\n".join(filter(None, side)) for side in zip(*turns, strict=True)]


def _with_given(stored: Trajectory, record: Trajectory, run: StagedRun) -> Trajectory:
    """The stored run with the facts that the user gave for this import. A label stays."""
    names = set(run.given) - ({"outcome"} if stored.labelled_at is not None else set())
    return replace(stored, **{name: getattr(record, name) for name in names})


def _key_triples(iri: str, keys: Sequence[str]) -> list[Triple]:
    return [(f"<{iri}>", AKU.recordKey, text(key)) for key in keys]


def _stored_runs(transaction: Transaction, names: list[str]) -> dict[str, int]:
    """Those of the names that are runs, each with the position of its last entry."""
    return dict(rows_for(transaction.sql, "SELECT iri, seq FROM runs WHERE iri IN ({})", names))


def _amend(
    transaction: Transaction, stored: Trajectory, merged: Trajectory, run: StagedRun
) -> dict[str, int]:
    held = transaction.sql.rows("SELECT record FROM run_records WHERE run = ?", (stored.id,))
    keys = _key_triples(stored.id, sorted(set(run.keys) - {key for (key,) in held}))
    if merged == stored and not keys:
        return {"unchanged": 1}
    before, after = dict.fromkeys(run_triples(stored)), dict.fromkeys(run_triples(merged))
    if before == after and not keys:
        return {"unchanged": 1}
    known = len(stored.steps)
    late = max(len(merged.steps) - known, 0)
    versions = _late_versions(transaction, stored.id, known, late)
    gone = {state_term(stored.id, n) for n in range(len(merged.steps) + 1, known + 1)}
    earlier = [t for t in transaction.triples(stored.id) if t[1] == AKU.worldVersion]
    require_valid(ntriples([*after, *(t for t in earlier if t[0] not in gone), *versions]))
    used = {step.artifact.rpartition(":")[2] for step in merged.steps if step.artifact}
    put_artifacts(transaction, {h: data for h, data in run.artifacts.items() if h in used})
    removed = [t for t in before if t not in after] + [t for t in earlier if t[0] in gone]
    added = [triple for triple in after if triple not in before] + keys
    _append_amendment(transaction, stored.id, removed, added, known, late)
    return {"amended": 1, "transitions": late, "redacted": run.redacted}
