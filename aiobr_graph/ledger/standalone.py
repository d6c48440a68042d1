"""What the ways in need from below that takes no open ledger."""

from __future__ import annotations

from pathlib import Path

from aiobr_graph.files.atomic import drafting
from aiobr_graph.files.caching import cache_folder
from aiobr_graph.lazy import lazy_imports
from aiobr_graph.recall.decay import decayed
from aiobr_graph.store.sandbox.cancellation import stopping_when

with lazy_imports():
    from aiobr_graph import _public as api
    from aiobr_graph.rdf import package_data
    from aiobr_graph.rules.compress import effects
    from aiobr_graph.skills import folders, markdown

__all__ = [
    "cache_folder",
    "decayed",
    "drafting",
    "exported_skills",
    "named_as_effect",
    "ontology_turtle",
    "page_query",
    "skill_markdown",
    "stopping_when",
]


def ontology_turtle() -> str:
    """Every file of `ontology/`, as one Turtle document."""
    return "\n".join(package_data.resource_texts("ontology", ".ttl").values())


def named_as_effect(action: str) -> bool:
    """Whether the action's name begins with a word for writing."""
    return effects.verb(action) > 0


def page_query(name: str) -> str:
    """A query of `queries/pages/`. These have no `@name`, so they are free to change."""
    return package_data.resource_texts("queries/pages", ".rq")[name]


def skill_markdown(skill: api.Skill) -> str:
    return markdown.skill_markdown(skill)


def exported_skills(directory: Path) -> list[Path]:
    """The folders that `export_skills`, of any ledger, has written there."""
    return folders.exported_folders(directory)
