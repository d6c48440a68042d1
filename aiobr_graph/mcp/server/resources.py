"""The ontology, the named queries, approved Skills and artifacts, as resources."""

from collections.abc import Iterable

from mcp import types

from aiobr_graph.files.package_data import ontology_turtle
from aiobr_graph.ledger import Ledger
from aiobr_graph.mcp.artifacts import artifact_contents
from aiobr_graph.mcp.jsonrpc import ARTIFACT_URI
from aiobr_graph.mcp.truncation import json_of
from aiobr_graph.model.errors import NotFoundError
from aiobr_graph.model.skills import Skill
from aiobr_graph.skills.markdown import skill_markdown

_ONTOLOGY = types.Resource(
    name="ontology",
    uri="aiobr://ontology",
    description="The classes and properties that the query tool can ask about.",
    mime_type="text/turtle",
)
_QUERIES = types.Resource(
    name="queries",
    uri="aiobr://queries",
    description="The named queries of the query tool, with their parameters.",
    mime_type="application/json",
)
TEMPLATES = [
    types.ResourceTemplate(
        name="artifact",
        uri_template=ARTIFACT_URI + "{hash}{?page}",
        description="The whole of a large tool result, a page at a time. It is stored data.",
        mime_type="text/plain",
    )
]


def listed(skills: Iterable[Skill]) -> list[types.Resource]:
    return [_ONTOLOGY, _QUERIES, *map(_skill_resource, skills)]


def contents(ledger: Ledger, uri: str, scope: str | None) -> list[types.TextResourceContents]:
    if uri.startswith(ARTIFACT_URI):
        pages = artifact_contents(ledger, uri, scope)
        return list(map(types.TextResourceContents.model_validate, pages))
    if uri == _ONTOLOGY.uri:
        return _text(_ONTOLOGY, ontology_turtle())
    if uri == _QUERIES.uri:
        named = {
            f"@{query.name}": {"purpose": query.purpose, "params": dict(query.parameters)}
            for query in ledger.queries()
        }
        return _text(_QUERIES, json_of(named))
    for skill in ledger.skills(approved=True):
        if (resource := _skill_resource(skill)).uri == uri:
            return _text(resource, skill_markdown(skill))
    raise NotFoundError("there is no such resource")


def _skill_resource(skill: Skill) -> types.Resource:
    return types.Resource(
        name=skill.slug,
        uri=f"skill://{skill.slug}/SKILL.md",
        description=skill.procedure.description[:1000] or skill.slug,
        mime_type="text/markdown",
    )


def _text(resource: types.Resource, text: str) -> list[types.TextResourceContents]:
    return [types.TextResourceContents(uri=resource.uri, mime_type=resource.mime_type, text=text)]
