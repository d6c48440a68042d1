"""The query of the observe rule, which is all there is to that rule."""

from typing import Any

from aiobr_graph.model.settings import Settings
from aiobr_graph.rdf.sparql.evaluation import Query, prepare, stored_triples
from aiobr_graph.rdf.sparql.named import named_query
from aiobr_graph.rdf.terms import AKU, Term, Triple, double, integer, value_of

QUERY = "observe"


def decay_parameters(version: int, settings: Settings) -> dict[str, Term]:
    return {
        "now": integer(version),
        "environmentHalfLife": double(settings.half_life_environment),
        "preferenceHalfLife": double(settings.half_life_preference),
        "lessonHalfLife": double(settings.half_life_lesson),
    }


def decay_query(version: int, settings: Settings) -> Query:
    """A CONSTRUCT of each Observation's confidence at this version."""
    return prepare(named_query(QUERY).text, decay_parameters(version, settings))


def confidence_triples(results: Any) -> list[Triple]:
    """The query's triples, to the twelve digits that its series is good for."""
    return [
        (s, p, double(float(f"{value_of(o):.12g}")) if p == AKU.currentConfidence else o)
        for s, p, o in stored_triples(results)
    ]
