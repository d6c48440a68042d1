"""Named queries, and answers in the formats of the SPARQL protocol."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]
"""One solution of a SELECT, as Python values by the names of its variables."""


@dataclass(frozen=True, kw_only=True)
class NamedQuery:
    """A file of `queries/`. `parameters` gives the meaning of each, by name."""

    name: str
    purpose: str
    parameters: Mapping[str, str]
    text: str


@dataclass(frozen=True, kw_only=True)
class QueryAnswer:
    """Serialised results. `form` is `select`, `ask` or `graph`.

    `warnings` name the slips in the query that SPARQL answers with no rows and no error.
    """

    form: str
    media_type: str
    body: bytes
    warnings: tuple[str, ...] = ()
