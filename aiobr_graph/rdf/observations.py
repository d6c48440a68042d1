"""Observations as triples, and back."""

from datetime import MAXYEAR, UTC, datetime

from aiobr_graph.model.memories import LASTING_KINDS, Observation
from aiobr_graph.model.settings import Settings
from aiobr_graph.rdf.terms import AKU, RDF, Description, Triple, first, integer, iri, literal
from aiobr_graph.rdf.trajectories import Fields, field_triples, number

_FIELDS: Fields = (
    ("content", AKU.content, literal),
    ("kind", AKU.kind, literal),
    ("confidence", AKU.confidence, number),
    ("world_version", AKU.worldVersion, integer),
    ("decay", AKU.decayFunction, literal),
    ("half_life", AKU.halfLife, number),
    ("key", AKU.key, literal),
    ("supersedes", AKU.supersedes, iri),
    ("superseded_at", AKU.supersededAt, integer),
    ("retracted_at", AKU.retractedAt, integer),
    ("scope", AKU.scope, literal),
    ("until", AKU.until, literal),
)


def observation_triples(observation: Observation) -> list[Triple]:
    node = f"<{observation.id}>"
    return [(node, RDF.type, AKU.Observation), *field_triples(node, vars(observation), _FIELDS)]


def end_of(node: Description) -> datetime | None:
    """An Observation's `until`. The year 9999, where Python's calendar ends, stands for never."""
    until = first(node, AKU.until)
    if isinstance(until, datetime) and until.year < MAXYEAR:
        return until.replace(tzinfo=until.tzinfo or UTC)
    return None


def has_passed(until: datetime | None) -> bool:
    return until is not None and until <= datetime.now(UTC)


def read_observation(name: str, node: Description, settings: Settings) -> Observation:
    """What another writer left out takes the ledger's defaults, as in `@observe`."""
    fields = {field: first(node, predicate) for field, predicate, _ in _FIELDS}
    kind = fields["kind"] or "environment"
    lasting = kind in LASTING_KINDS
    fields.update(
        content=fields["content"] or "",
        kind=kind,
        until=end_of(node),
        world_version=fields["world_version"] or 0,
        decay=None if lasting else fields["decay"] or "exponential",
        half_life=None if lasting else fields["half_life"] or settings.half_life(kind),
    )
    return Observation(id=name, **fields)
