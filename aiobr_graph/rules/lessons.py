"""Lessons as Observations."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict
from typing import Any

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.model.guards import Fix
from aiobr_graph.model.memories import Observation
from aiobr_graph.model.settings import Settings
from aiobr_graph.rdf.terms import AKU, PROV, Triple, json_value, text

with lazy_imports():
    from aiobr_graph.model import experience
    from aiobr_graph.rdf import observations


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
