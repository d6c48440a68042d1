"""What the index keeps of each live memory, read from the journal's entries."""

import hashlib
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from aiobr_graph.model.memories import BINDING_KINDS, LASTING_KINDS, SKILL, Recollection, decayed
from aiobr_graph.model.settings import Settings
from aiobr_graph.rdf.observations import end_of
from aiobr_graph.rdf.terms import AKU, RDF, RDFS, Description, Term, by_subject, first, value_of
from aiobr_graph.recall.languages import languages_of
from aiobr_graph.store import graphs
from aiobr_graph.store.journal.entries import Entry, replay
from aiobr_graph.store.journal.transactions import Reader
from aiobr_graph.text.names import graph_name
from aiobr_graph.text.words import has_digit, parts, split, stem

# A Skill none of whose runs has a known outcome is as likely to work as not.
_UNKNOWN_RATE = 0.5
_EPOCH = datetime.fromtimestamp(0, UTC)


class Record(NamedTuple):
    """`id` is the position of the memory's latest entry; a Skill's is a negative hash.

    `terms` has one for each word of the text, with a space around each; then, after a bar, those
    of the parts of camelCase names. `scope` is "" for none, and `until` a Unix time. Memories that
    were written one after another in a scope have consecutive `place`s. A rule or commitment stands
    alone, and so does what was learned.
    """

    id: int
    iri: str
    kind: str
    content: str
    confidence: float
    version: int
    half_life: float | None
    decay: str | None
    key: str | None
    source: str
    terms: str
    languages: str
    scope: str = ""
    until: float | None = None
    place: int | None = None

    @property
    def length(self) -> int:
        return self.terms.partition("|")[0].count(" ") - 1

    def confidence_at(self, version: int, settings: Settings) -> float:
        if self.kind == SKILL or self.kind in LASTING_KINDS:
            return self.confidence
        half_life = self.half_life or settings.half_life(self.kind)
        # A tiny half-life must not overflow the count of those that have passed.
        half_life = max(half_life or 0, 1e-9)
        return decayed(self.confidence, version - self.version, half_life, self.decay)

    def recollection(self, version: int, settings: Settings) -> Recollection:
        return Recollection(
            id=self.iri,
            content=self.content,
            kind=self.kind,
            confidence=self.confidence,
            current_confidence=self.confidence_at(version, settings),
            age=max(0, version - self.version),
            source=self.source,
            key=self.key,
            scope=self.scope or None,
            until=None if self.until is None else _EPOCH + timedelta(seconds=self.until),
        )


def last_stated(entries: list[Entry]) -> Description:
    """A memory as it stands, or a lesson as it did before the rules withdrew it."""
    for end in range(len(entries), 0, -1):
        node = by_subject(replay(entries[:end])).get(f"<{entries[0].subject}>", {})
        if RDF.type in node:
            return node
    return {}


def observation_record(entries: list[Entry], place: int | None, *, ended: bool) -> Record | None:
    """The record of an Observation or a lesson. One that has ended has none, unless `ended`."""
    opening = entries[0]
    if ended:
        node = last_stated(entries)
    else:
        node = by_subject(replay(entries)).get(f"<{opening.subject}>", {})
        if AKU.retractedAt in node or AKU.supersededAt in node:
            return None
    if AKU.Observation not in node.get(RDF.type, ()) or AKU.content not in node:
        return None
    content, key = str(first(node, AKU.content)), first(node, AKU.key)
    kind, until = first(node, AKU.kind) or "environment", None if ended else end_of(node)
    words = split(content)
    return Record(
        id=entries[-1].seq,
        iri=opening.subject,
        kind=kind,
        content=content,
        confidence=first(node, AKU.confidence),
        version=first(node, AKU.worldVersion) or 0,
        half_life=first(node, AKU.halfLife),
        decay=first(node, AKU.decayFunction),
        key=key,
        source=_source(opening),
        terms=_terms([*words, *_key_words(key or "", content)]),
        languages=" ".join(languages_of(words)),
        scope=first(node, AKU.scope) or "",
        until=None if until is None else until.timestamp(),
        place=None if kind in BINDING_KINDS else place,
    )


def _terms(words: list[str]) -> str:
    inner = [part for word in words if (pieces := parts(word)) != [word] for part in pieces]
    return " ".join(["", *map(stem, words), *(["|", *map(stem, inner)] if inner else []), ""])


def _key_words(key: str, content: str) -> list[str]:
    """What a key adds to the text. Its numbers are mostly serial, and would match by accident."""
    said = content.casefold() if key else ""
    return [word for word in split(key) if not has_digit(word) and word.casefold() not in said]


def _source(opening: Entry) -> str:
    """A restored ledger imports its own memories, which then lie under its base."""
    if opening.op == "lesson":
        return "learned"
    base = opening.graph.removesuffix(graph_name("", graphs.OBSERVATIONS))
    return "remembered" if opening.subject.startswith(f"{base}observation/") else "imported"


def skill_records(reader: Reader) -> list[Record]:
    """Learned, imported and approved Skills, less the rejected."""
    mark = AKU.Skill.encode()
    loose = reader.standing(reader.graph(graphs.NODES))
    records: dict[str, Record] = {}
    if any(mark in (entry.payload or b"") for entry in loose):
        records.update((record.iri, record) for record in _described(loose, "imported"))
    learned = reader.standing(reader.graph(graphs.COMPRESS))
    records.update((record.iri, record) for record in _described(learned, "learned"))
    for subject, ruling in by_subject(reader.triples(reader.graph(graphs.APPROVALS))).items():
        iri, kept = subject[1:-1], first(ruling, AKU.approvedProcedure)
        if first(ruling, AKU.approval) == "rejected":
            records.pop(iri, None)
        elif iri not in records and isinstance(kept, dict):
            source = "learned" if iri.startswith(reader.head().base) else "imported"
            texts = (kept.get("name"), kept.get("description"))
            version = first(ruling, AKU.ruledAt) or 0
            records[iri] = _skill(iri, texts, (), kept.get("success_rate"), version, source)
    return list(records.values())


def _described(entries: list[Entry], source: str) -> Iterator[Record]:
    nodes = by_subject(replay(entries))
    versions = {entry.subject: entry.clock for entry in entries}
    for subject, node in nodes.items():
        if AKU.Skill in node.get(RDF.type, ()):
            iri, triggers = subject[1:-1], _triggers(node, nodes)
            texts = (first(node, RDFS.label), first(node, RDFS.comment) or ", ".join(triggers))
            cues = (*triggers, *map(value_of, node.get(AKU.typicalGoal, ())))
            version = versions.get(iri, entries[-1].clock)
            yield _skill(iri, texts, cues, first(node, AKU.successRate), version, source)


def _triggers(skill: Description, nodes: dict[Term, Description]) -> list[str]:
    steps = [nodes.get(step, {}) for step in skill.get(AKU.skillStep, ())]
    steps.sort(key=lambda step: first(step, AKU.position) or 0)
    return [str(first(step, AKU.stepTrigger)) for step in steps if AKU.stepTrigger in step]


def _skill(
    iri: str, texts: Iterable[Any], cues: Iterable[str], rate: Any, version: int, source: str
) -> Record:
    name, description = (str(text or "") for text in texts)
    content = description if description.startswith(name) else f"{name}: {description}"
    digest = hashlib.sha256(f"{iri} {content}".encode()).digest()
    return Record(
        id=-1 - int.from_bytes(digest[:6]),
        iri=iri,
        kind=SKILL,
        content=content,
        confidence=rate if isinstance(rate, float) else _UNKNOWN_RATE,
        version=version,
        half_life=None,
        decay=None,
        key=None,
        source=source,
        terms=_terms(split(" ".join([content, *cues]))),
        languages="",
    )
