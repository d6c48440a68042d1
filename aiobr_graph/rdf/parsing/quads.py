"""What a reader of one syntax hands on, before anything is normalised."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from aiobr_graph.rdf.terms import Term
from aiobr_graph.rdf.validation.violations import Violation

Quad = tuple[Term, Term, Term, Term | None]

NO_SCHEME = "relative:"
NO_BASE = f"{NO_SCHEME}//document/"
"""Stands in for a missing base, so that a relative IRI can be told apart and reported."""


@dataclass(frozen=True)
class Statements:
    """Quads in the document's order, blank nodes and all. `line` takes a quad's index.

    The literals of the `settled` predicates are already in their one spelling.
    """

    quads: list[Quad]
    losses: list[Violation]
    line: Callable[[int], int | None]
    prefixes: Mapping[str, str] = field(default_factory=dict)
    settled: frozenset[Term] = frozenset()
