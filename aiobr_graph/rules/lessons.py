"""Lessons as Observations."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from aiobr_graph.model.guards import Fix
from aiobr_graph.model.memories import Observation
from aiobr_graph.model.projections import LessonSummary
from aiobr_graph.model.settings import Settings
from aiobr_graph.rdf import observations
from aiobr_graph.rdf.terms import (
    AKU,
    PROV,
    Description,
    Triple,
    by_subject,
    first,
    json_value,
    text,
)
from aiobr_graph.store import graphs
from aiobr_graph.store.catalogue import withdrawn_lessons
from aiobr_graph.store.journal.transactions import Reader

if TYPE_CHECKING:
    from aiobr_graph.model import experience


def lesson_triples(lesson: experience.Lesson, settings: Settings, derivation: str) -> list[Triple]:

    node = f"<{lesson.id}>"
    triples = observations.observation_triples(
        Observation(
            id=lesson.id,
            content=lesson.content,
            kind="lesson",
            confidence=lesson.confidence,
            world_version=lesson.world_version,
            decay="exponential",
            half_life=settings.half_life("lesson"),
        )
    )
    triples.append((node, PROV.wasGeneratedBy, f"<{derivation}>"))
    about = {
        AKU.concerns: lesson.trigger,
        AKU.aboutAction: lesson.action,
        AKU.aboutError: lesson.error_kind,
    }
    triples += [(node, predicate, text(value)) for predicate, value in about.items() if value]
    if lesson.fix:
        triples.append((node, AKU.fix, json_value(asdict(lesson.fix))))
    triples += [(node, PROV.wasDerivedFrom, f"<{source}>") for source in lesson.derived_from]
    return triples + [(node, AKU.evidence, f"<{run}>") for run in lesson.evidence]


def read_fix(stored: Any) -> Fix | None:
    with suppress(TypeError, KeyError):
        return Fix(**{**stored, "steps": tuple(stored["steps"])})
    return None


def read_lessons(reader: Reader) -> list[LessonSummary]:
    """The lessons about errors that are not withdrawn."""
    withdrawn = withdrawn_lessons(reader)
    return [
        _lesson(subject[1:-1], node)
        for subject, node in sorted(
            by_subject(reader.triples(reader.graph(graphs.LESSONS))).items()
        )
        if AKU.aboutError in node and subject[1:-1] not in withdrawn
    ]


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
