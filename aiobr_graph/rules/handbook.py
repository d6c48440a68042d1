"""What is handed to an agent around a call: the Guards, and the lessons about errors.

Hooks ask at every call, each in a new process, so it is kept as one small file.
"""

import json
from dataclasses import asdict, dataclass, replace
from typing import Any

from aiobr_graph.model.guards import Guard
from aiobr_graph.model.projections import LessonSummary
from aiobr_graph.rdf.terms import AKU, RDF, SH, Description, Triple, by_subject, first, value_of
from aiobr_graph.rules.guard.call_shapes import needed_facts
from aiobr_graph.rules.lessons import read_fix
from aiobr_graph.store import graphs
from aiobr_graph.store.catalogue import withdrawn_lessons
from aiobr_graph.store.journal.transactions import Journal, Reader
from aiobr_graph.store.views.caches import read_cache, write_cache

_CACHE = "handbook-2.json"
_SOURCES = (graphs.GUARD, graphs.LESSONS, graphs.APPROVALS)


@dataclass(frozen=True)
class Entry:
    """A Guard with its shape. Only a call of its tool that has all it `needs` can break it."""

    guard: Guard
    shape: tuple[Triple, ...]
    needs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Handbook:
    """`approvals` has the latest ruling on each IRI."""

    guards: tuple[Entry, ...]
    lessons: tuple[LessonSummary, ...]
    approvals: dict[str, str]


class Handbooks:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._held: tuple[list[int], Handbook] | None = None

    def current(self) -> Handbook:
        """The same object until one of the graphs behind it changes."""
        with self._journal.snapshot() as reader:
            head = reader.head()
            state = [reader.last_seq(reader.graph(name)) for name in _SOURCES]
            state += [head.erased, len(withdrawn_lessons(reader))]
            if self._held is None or self._held[0] != state:
                cached = read_cache(self._journal, _CACHE)
                stored = json.loads(cached[1]) if cached else {}
                if stored.get("state") != state:
                    stored = {"state": state, **asdict(_read(reader))}
                    write_cache(self._journal, _CACHE, head, json.dumps(stored).encode())
                self._held = state, _from_json(stored)
            return self._held[1]


def _read(reader: Reader) -> Handbook:
    triples, lessons, rulings = (reader.triples(reader.graph(name)) for name in _SOURCES)
    approvals = {value_of(s): value_of(o) for s, p, o in rulings if p == AKU.approval}
    shapes = [t for t in triples if "/ns/shacl#" in t[1] or "/ns/shacl#" in t[2]]
    entries = []
    for subject, node in by_subject(triples).items():
        if AKU.Guard in node.get(RDF.type, ()):
            shape = tuple(sorted(t for t in shapes if t[0].startswith(subject[:-1])))
            guard = replace(_guard(subject[1:-1], node), approval=approvals.get(subject[1:-1]))
            entries.append(Entry(guard, shape, needed_facts(shape)))
    entries.sort(key=lambda each: (each.guard.kind, -each.guard.failures, each.guard.id))
    withdrawn = withdrawn_lessons(reader)
    live = (
        _lesson(subject[1:-1], node)
        for subject, node in sorted(by_subject(lessons).items())
        if AKU.aboutError in node and subject[1:-1] not in withdrawn
    )
    return Handbook(tuple(entries), tuple(live), approvals)


def _guard(iri: str, node: Description) -> Guard:
    return Guard(
        id=iri,
        kind=first(node, AKU.guardKind),
        message=first(node, SH.message),
        trigger=first(node, AKU.concerns),
        failures=first(node, AKU.failures),
        calls=first(node, AKU.matches),
        tasks=first(node, AKU.tasks),
        evidence=tuple(sorted(map(value_of, node.get(AKU.failedStep, ())))),
    )


def _lesson(iri: str, node: Description) -> LessonSummary:
    return LessonSummary(
        id=iri,
        content=first(node, AKU.content),
        confidence=first(node, AKU.confidence),
        world_version=first(node, AKU.worldVersion),
        basis="errors",
        trigger=first(node, AKU.concerns),
        evidence=len(node.get(AKU.evidence, ())),
        action=first(node, AKU.aboutAction),
        error_kind=first(node, AKU.aboutError),
        fix=first(node, AKU.fix) and read_fix(first(node, AKU.fix)),
    )


def _from_json(stored: dict[str, Any]) -> Handbook:
    guards = (
        Entry(
            Guard(**each["guard"] | {"evidence": tuple(each["guard"]["evidence"])}),
            tuple(map(tuple, each["shape"])),
            tuple(each["needs"]),
        )
        for each in stored["guards"]
    )
    lessons = (
        LessonSummary(**each | {"avoid": (), "fix": read_fix(each["fix"])})
        for each in stored["lessons"]
    )
    return Handbook(tuple(guards), tuple(lessons), stored["approvals"])
