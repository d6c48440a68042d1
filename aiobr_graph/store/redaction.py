"""Hiding the secrets that a ledger already holds.

An entry keeps its place, its version and its hash. Its payload is rewritten under a new salt, and
a `redact` entry gives the new digest, so the chain still vouches for every byte.
"""

import hashlib
import os
import re
from dataclasses import replace

from aiobr_graph.model.changes import Redaction
from aiobr_graph.rdf.terms import AKU, Term, Triple, json_text, value_of
from aiobr_graph.store import graphs, recent_spans
from aiobr_graph.store.artifacts import artifact_hashes, put_artifacts, read_artifact
from aiobr_graph.store.erasure import drop_derived
from aiobr_graph.store.intake import Intake
from aiobr_graph.store.journal.entries import Entry, encode_payload, payload_digest, redaction_iri
from aiobr_graph.store.journal.packing import pack, unpack
from aiobr_graph.store.journal.transactions import Journal, Reader, Transaction
from aiobr_graph.store.journal.upgrading import upgrade
from aiobr_graph.store.journal.verification import refill_index, require_intact
from aiobr_graph.text.json_values import as_json
from aiobr_graph.text.secret_names import judge_name

# The shapes allow these only a few words, whatever a user's pattern matches.
_FIXED: tuple[Term, ...] = (
    AKU.status,
    AKU.cancelledBy,
    AKU.outcome,
    AKU.transitionType,
    AKU.kind,
    AKU.decayFunction,
    AKU.approval,
    AKU.turns,
    AKU.closingTurns,
    AKU.recordKey,
)
# A memory whose scope was rewritten would be lost to its owner, and to the scope's erasure.
_FIXED += (AKU.scope,)
_ARTIFACT = re.compile(rb"(?<=<urn:sha256:)[0-9a-f]{64}|(?<=; artifact )[0-9a-f]{16}")


def redact(journal: Journal, *, dry_run: bool) -> tuple[Redaction, list[str]]:
    """Also gives the names of the derived graphs that were emptied. `scrub` must follow."""
    with journal.snapshot() as reader:
        require_intact(reader)
        search = _Search(Intake(replace(reader.settings(), redact=True)))
        search.read(reader)
    if dry_run or not search.found():
        return search.found(), []
    upgrade(journal)

    def write(transaction: Transaction) -> list[str]:
        search.read(transaction)
        return _rewrite(transaction, search)

    emptied = journal.write(write)
    return search.found(), emptied


class _Search:
    """Reads on from where it stopped, so that most of the work needs no lock."""

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._seq = 0
        self._seen: set[str] = set()
        self._renamed: dict[bytes, bytes] = {}
        self._keys: dict[Term, str] = {}
        self.artifacts: dict[str, bytes] = {}
        self.payloads: list[Entry] = []
        self.spans: list[tuple[bytes, str, str]] = []

    def found(self) -> Redaction:
        subjects = tuple(dict.fromkeys(entry.subject for entry in self.payloads))
        return Redaction(
            subjects=subjects,
            entries=len(self.payloads),
            artifacts=len(self.artifacts),
            spans=len(self.spans),
        )

    def read(self, reader: Reader) -> None:
        head = reader.head()
        for digest in set(artifact_hashes(reader)) - self._seen:
            self._read_artifact(digest, read_artifact(reader, digest))
        for entry in reader.entries(after=self._seq, until=head.seq):
            name = graphs.own_name(head.base, entry.graph)
            recorded = name == graphs.LESSONS or not graphs.is_derived(head.base, entry.graph)
            if entry.payload and recorded and name != graphs.LEDGER:
                self._read_entry(entry)
        self._seq = head.seq
        self.spans = list(recent_spans.with_secrets(reader.sql, self._intake.redactor))

    def _read_artifact(self, digest: str, data: bytes) -> None:
        self._seen.add(digest)
        value = as_json(data.decode())
        if (hidden := self._intake.redactor.json(value)) != value:
            data = (hidden if isinstance(hidden, str) else json_text(hidden)).encode()
            self.artifacts[digest] = data
            old, new = digest.encode(), hashlib.sha256(data).hexdigest().encode()
            self._renamed |= {old: new, old[:16]: new[:16]}

    def _read_entry(self, entry: Entry) -> None:
        removed, added = entry.triples()
        removed = list(map(self._hidden, removed))
        for node, predicate, term in added:
            if predicate == AKU.changedKey and (judge_name(value_of(term)) or node in self._keys):
                self._keys[node] = value_of(term)
        payload = encode_payload(removed, map(self._hidden, added))
        if self._renamed:
            payload = _ARTIFACT.sub(lambda old: self._renamed.get(old[0], old[0]), payload)
        if payload != entry.payload:
            self.payloads.append(entry._replace(payload=pack(payload)))

    def _hidden(self, triple: Triple) -> Triple:
        node, predicate, term = triple
        if term[0] != '"' or predicate in _FIXED:
            return triple
        return node, predicate, self._intake.literal(predicate, term, self._keys.get(node))


def _rewrite(transaction: Transaction, search: _Search) -> list[str]:
    base, sql = transaction.head().base, transaction.sql
    for digest, data in search.artifacts.items():
        if sql.rows("DELETE FROM artifacts WHERE hash = ? RETURNING 1", (digest,)):
            put_artifacts(transaction, {hashlib.sha256(data).hexdigest(): data})
    for row in search.spans:
        sql.rows("UPDATE spans SET data = ? WHERE trace = ? AND id = ?", row)
    # An entry that was erased or rewritten meanwhile has another salt, or none.
    statement = "UPDATE entries SET salt = ?, payload = ? WHERE seq = ? AND salt = ? RETURNING 1"
    for entry in search.payloads:
        salt = os.urandom(16)
        if sql.rows(statement, (salt, entry.payload, entry.seq, entry.salt)):
            subject = redaction_iri(base, entry.seq, payload_digest(salt, unpack(entry.payload)))
            transaction.append("redact", subject, transaction.graph(graphs.TOMBSTONES))
    # What was derived may hold a secret cut short or split into words, where nothing finds it.
    emptied = drop_derived(transaction, {entry.subject for entry in search.payloads})
    refill_index(transaction)
    return emptied
