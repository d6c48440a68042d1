"""The life of an Observation: remembered, reinforced, superseded, retracted."""

import os
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from aiobr_graph.model.errors import ConflictError, UsageError
from aiobr_graph.model.memories import KINDS, LASTING_KINDS, Observation
from aiobr_graph.rdf.observations import has_passed, observation_triples, read_observation
from aiobr_graph.rdf.terms import (
    AKU,
    RDF,
    Triple,
    by_subject,
    integer,
    literal,
    ntriples,
)
from aiobr_graph.rdf.validation.shacl import require_valid
from aiobr_graph.store import graphs
from aiobr_graph.store.catalogue import is_run, missing
from aiobr_graph.store.intake import Intake
from aiobr_graph.store.journal.entries import replay
from aiobr_graph.store.journal.index_tables import scoped_digest
from aiobr_graph.store.journal.transactions import Journal, Reader, Transaction
from aiobr_graph.store.trajectories import own_triples, set_properties
from aiobr_graph.text.names import short

_DATE_LENGTH = len("2031-01-31")


def observation_of(reader: Reader, iri: str) -> list[Triple]:
    """The triples of a remembered Observation or a lesson, with its retraction; else none."""
    places = (reader.graph(graphs.OBSERVATIONS), reader.graph(graphs.LESSONS))
    triples = replay(entry for entry in reader.history(iri) if entry.graph in places)
    return triples if (f"<{iri}>", RDF.type, AKU.Observation) in triples else []


def load_observation(reader: Reader, iri: str) -> Observation:
    triples = observation_of(reader, iri)
    if not triples:
        raise missing(reader, iri, "Observation")
    return read_observation(iri, by_subject(triples)[f"<{iri}>"], reader.settings())


def remember(journal: Journal, content: str, **given: Any) -> Observation:
    """`given` holds `kind`, `confidence`, `half_life`, `decay`, `key`, `scope` and `until`."""
    if not isinstance(content, str) or not content.strip():
        raise UsageError("there is nothing to remember: the content must be some text")
    settings = journal.settings()
    intake = Intake(settings)
    kind, half_life, decay = given["kind"] or "", given["half_life"], given["decay"]
    if not isinstance(kind, str):
        raise UsageError(f"the kind is {kind!r}; it must be one of {', '.join(KINDS)}")
    # Forms and models send an unset field as blank; as a key it would tie unrelated memories.
    key = "" if given["key"] is None else str(given["key"])
    if kind in LASTING_KINDS and decay is not None and half_life is None:
        raise UsageError(f"a {kind} never decays, so it takes no decay function")
    scope = intake.scope(given["scope"])
    draft = Observation(
        id=f"{journal.head().base}observation/{os.urandom(8).hex()}",
        content=intake.text(content),
        kind=kind,
        confidence=intake.text(given["confidence"]),
        world_version=0,
        half_life=settings.half_life(kind) if half_life is None else intake.text(half_life),
        decay=None if kind in LASTING_KINDS else decay or "exponential",
        key=intake.text(key) if key.strip() else None,
        scope=scope,
        until=_end(given["until"]),
    )
    require_valid(ntriples(observation_triples(draft)))
    asked = {name: getattr(draft, name) for name in ("half_life", "decay") if given[name]}

    def settle(transaction: Transaction) -> Observation:
        note = replace(
            draft, confidence=float(draft.confidence), world_version=transaction.clock + 1
        )
        fingerprint = scoped_digest(note.scope, note.kind, note.key, note.content)
        statement = "SELECT iri FROM observations WHERE fingerprint = ? AND live = 1 ORDER BY iri"
        if same := transaction.sql.rows(statement, (fingerprint,)):
            return _reinforce(transaction, same[0][0], note, asked)
        return _add(transaction, note)

    return journal.write(settle)


def _end(until: object) -> datetime | None:
    """In UTC. A day lasts to its end, and what has no zone is in this machine's, as `now()` is."""
    end = until
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(until, str):
            written = until.strip().upper()
            reader = date if len(written) <= _DATE_LENGTH else datetime
            end = reader.fromisoformat(written) if written else None
        if end is None:
            return None
        if isinstance(end, datetime):
            return end.astimezone(UTC)
        if isinstance(end, date):
            return datetime.combine(end + timedelta(days=1), time()).astimezone(UTC)
    raise UsageError(
        f"until is {until!r:.80}; it must be a day or a time before the year 9999, such as "
        "2031-01-31 or 2031-01-31T17:00+01:00"
    )


def _reinforce(
    transaction: Transaction, iri: str, repeat: Observation, asked: dict[str, Any]
) -> Observation:
    before = observation_of(transaction, iri)
    stored = read_observation(iri, by_subject(before)[f"<{iri}>"], transaction.settings())
    note = replace(
        stored,
        confidence=max(stored.confidence, repeat.confidence),
        world_version=repeat.world_version,
        # What is said again after its end holds again.
        until=repeat.until or (None if has_passed(stored.until) else stored.until),
        **asked,
    )
    after = observation_triples(note)
    require_valid(ntriples(after))
    changing = (AKU.confidence, AKU.worldVersion, AKU.halfLife, AKU.decayFunction, AKU.until)
    transaction.append(
        "reinforce",
        iri,
        transaction.graph(graphs.OBSERVATIONS),
        removed=[t for t in before if t[0] == f"<{iri}>" and t[1] in changing and t not in after],
        added=[t for t in after if t[1] in changing and t not in before],
        clock=note.world_version,
    )
    return note


def _add(transaction: Transaction, note: Observation) -> Observation:
    graph = transaction.graph(graphs.OBSERVATIONS)
    for earlier, kind in live_with_key(transaction, note):
        outranks = kind in LASTING_KINDS and note.kind not in LASTING_KINDS
        if outranks and not has_passed(load_observation(transaction, earlier).until):
            raise ConflictError(
                f"the key {note.key!r} belongs to the {kind} {short(earlier)}, which a memory of "
                f"kind {note.kind} cannot supersede; retract it first, or remember a {kind}"
            )
        supersede(transaction, earlier, note.world_version)
        note = replace(note, supersedes=earlier)
    triples = observation_triples(note)
    if note.supersedes:
        require_valid(ntriples(triples))
    transaction.append("remember", note.id, graph, added=triples, clock=note.world_version)
    return note


def live_with_key(reader: Reader, note: Observation) -> list[tuple[str, str]]:
    """The IRI and kind of each live Observation that has this one's key and scope."""
    if note.key is None:
        return []
    statement = "SELECT iri, kind FROM observations WHERE key_digest = ? AND live = 1 ORDER BY iri"
    return reader.sql.rows(statement, (scoped_digest(note.scope, note.key),))


def supersede(transaction: Transaction, iri: str, version: int) -> None:
    """Mark the earlier memory itself, so that the mark outlasts the later one."""
    added = [(f"<{iri}>", AKU.supersededAt, integer(version))]
    graph = transaction.graph(graphs.OBSERVATIONS)
    transaction.append("supersede", iri, graph, added=added, clock=version)


def retract(journal: Journal, iri: str, reason: str | None) -> bool:
    """Retract an Observation, a lesson or a run. False if it was retracted already."""
    reason = Intake(journal.settings()).text(reason)
    return journal.write(lambda transaction: mark_retracted(transaction, iri, reason))


def mark_retracted(transaction: Transaction, iri: str, reason: str | None) -> bool:
    run = is_run(transaction, iri)
    stored = own_triples(transaction, iri) if run else observation_of(transaction, iri)
    if not stored:
        raise missing(transaction, iri, "Observation or run")
    if any(predicate == AKU.retractedAt for _, predicate, _ in stored):
        return False
    version = transaction.clock + 1
    changes = {AKU.retractedAt: integer(version)}
    if reason is not None:
        changes[AKU.reason] = literal(reason)
    if run:
        set_properties(transaction, "retract", iri, stored, changes, clock=version)
        return True
    added = [(f"<{iri}>", predicate, value) for predicate, value in changes.items()]
    removed = [triple for triple in stored if triple[0] == f"<{iri}>" and triple[1] in changes]
    require_valid(ntriples([t for t in stored if t not in removed] + added))
    graph = transaction.graph(graphs.OBSERVATIONS)
    transaction.append("retract", iri, graph, added=added, removed=removed, clock=version)
    return True
