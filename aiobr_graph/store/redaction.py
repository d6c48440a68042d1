"""Hiding the secrets that a ledger already holds.

An entry keeps its place, its version and its hash. Its payload is rewritten under a new salt, and
a `redact` entry gives the new digest, so the chain still vouches for every byte.
"""

import hashlib
import os
import re
from dataclasses import replace
from typing import Any

from aiobr_graph.model.changes import Redaction
from aiobr_graph.model.json_values import as_json
from aiobr_graph.rdf.terms import AKU, Term, Triple, json_text, value_of
from aiobr_graph.redaction.names import judge_name
from aiobr_graph.redaction.secrets import Redactor
from aiobr_graph.store import graphs, recent_spans
from aiobr_graph.store.artifacts import all_artifacts, artifact_hashes, put_artifacts, read_artifact
from aiobr_graph.store.erasure import Lasting, drop_derived
from aiobr_graph.store.intake import Intake
from aiobr_graph.store.journal.entries import (
    Entry,
    encode_payload,
    pack,
    payload_digest,
    redaction_iri,
    unpack,
)
from aiobr_graph.store.journal.transactions import Journal, Reader, Transaction
from aiobr_graph.store.journal.verification import refill_index, require_intact
from aiobr_graph.text.names import short

# The shapes allow these only a few words, whatever a user's pattern matches.
_FIXED: tuple[Term, ...] = (
    AKU.status,
    AKU.cancelledBy,
    AKU.endedBy,
    AKU.outcome,
    AKU.transitionType,
    AKU.kind,
    AKU.decayFunction,
    AKU.approval,
    AKU.turns,
    AKU.closingTurns,
    AKU.recordKey,
    AKU.erasedRecord,
)
# A memory whose scope was rewritten would be lost to its owner, and to the scope's erasure.
_FIXED += (AKU.scope,)
_OF_CALLS = (AKU.arguments, AKU.result, AKU.delta, AKU.before, AKU.after)
# A string in JSON text, and the start of a text that a delta or an artifact's summary has cut.
_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"')
_CUT = re.compile(r'(?:\A|")((?:[^"\\…]|\\.){8,400})\\?… \[\d+ (?:characters|bytes)')
_MEMORY = re.compile(rb"observation/[0-9a-f]{16}")
_ARTIFACT = re.compile(rb"(?<=<urn:sha256:)[0-9a-f]{64}|(?<=; artifact )[0-9a-f]{16}")


def redact(journal: Journal, lasting: Lasting, *, dry_run: bool) -> tuple[Redaction, list[str]]:
    """Also gives the names of the derived graphs that were emptied. `scrub` must follow."""
    with journal.snapshot() as reader:
        require_intact(reader)
        search = _SecretSearch(Intake(replace(reader.settings(), redact=True)))
        search.read(reader)
    if dry_run or not search.found():
        return search.found(), []
    emptied = journal.write(lambda transaction: _rewrite(transaction, search, lasting))
    return search.found(), emptied


def hide_quotations(journal: Journal, memories: list[str], lasting: Lasting) -> list[str]:
    """Hide these memories' text in the runs that name them, as a recorded `remember` call does.

    Gives the names of the derived graphs that were emptied.
    """
    with journal.snapshot() as reader:
        graph = reader.graph(graphs.OBSERVATIONS)
        texts = {
            value_of(term)
            for memory in memories
            for _, predicate, term in reader.triples(graph, memory)
            if predicate == AKU.content
        }
        runs = _runs_naming(reader, memories) if texts else set()
        if not runs:
            return []
        intake = Intake(reader.settings())
        intake.redactor = _Quotations(texts)
        search = _SecretSearch(intake, runs)
        search.read(reader)
    if not search.found():
        return []
    return journal.write(lambda transaction: _rewrite(transaction, search, lasting))


class _Quotations(Redactor):
    """Hides a value that is one of the texts, and leaves any that only has their words."""

    def __init__(self, texts: set[str]) -> None:
        super().__init__()
        self._texts = texts | {json_text(each)[1:-1] for each in texts}

    def text(self, text: str) -> str:
        if text in self._texts:
            return self.hide(text, [(0, len(text))])
        whole = [found.span(1) for found in _STRING.finditer(text) if found[1] in self._texts]
        cuts = _CUT.finditer(text) if "… [" in text else ()
        begun = [cut.span(1) for cut in cuts if any(t.startswith(cut[1]) for t in self._texts)]
        return self.hide(text, whole + begun)

    def json(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.json(member) for key, member in value.items()}
        if isinstance(value, list):
            return list(map(self.json, value))
        return self.text(value) if isinstance(value, str) else value


def _runs_naming(reader: Reader, memories: list[str]) -> set[str]:
    names = {short(memory).encode() for memory in memories}
    runs = {row[0] for row in reader.sql.rows("SELECT iri FROM runs")}
    found = {
        entry.subject
        for entry in reader.entries()
        if entry.subject in runs and not names.isdisjoint(_MEMORY.findall(entry.payload or b""))
    }
    for digest, data in all_artifacts(reader):
        if not names.isdisjoint(_MEMORY.findall(data)):
            users = reader.sql.rows("SELECT run FROM artifact_uses WHERE hash = ?", (digest,))
            found.update(row[0] for row in users)
    return found


class _SecretSearch:
    """Reads on from where it stopped, so that most of the work needs no lock.

    With `runs`, it looks at nothing but their calls and artifacts.
    """

    def __init__(self, intake: Intake, runs: set[str] | None = None) -> None:
        self._intake, self._runs = intake, runs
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
        hashes = set(artifact_hashes(reader))
        if self._runs is not None:
            uses = reader.sql.rows("SELECT hash, run FROM artifact_uses")
            hashes &= {digest for digest, run in uses if run in self._runs}
            self._runs |= {run for digest, run in uses if digest in hashes}
        for digest in hashes - self._seen:
            self._read_artifact(digest, read_artifact(reader, digest))
        for entry in reader.entries(after=self._seq, until=head.seq):
            name = graphs.own_name(head.base, entry.graph)
            recorded = name == graphs.LESSONS or not graphs.is_derived(head.base, entry.graph)
            wanted = self._runs is None or entry.graph in self._runs
            if entry.payload and recorded and wanted and name != graphs.LEDGER:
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
        if self._runs is not None and predicate not in _OF_CALLS:
            return triple
        return node, predicate, self._intake.literal(predicate, term, self._keys.get(node))


def _rewrite(transaction: Transaction, search: _SecretSearch, lasting: Lasting) -> list[str]:
    search.read(transaction)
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
    emptied = drop_derived(transaction, {entry.subject for entry in search.payloads}, lasting)
    refill_index(transaction)
    return emptied
