"""Preparing shapes for an engine, and running our own."""

import platform
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Protocol

from aiobr_graph.files.package_data import resource_texts
from aiobr_graph.model.errors import InvalidDataError
from aiobr_graph.rdf.terms import RDF, SH, Description, Term, Triple, by_subject, text
from aiobr_graph.rdf.validation.violations import Violation, blank_tree, explain, turtle_triples

# The same condition as on the dependency: there is no wheel for Intel macOS.
HAS_PYSHIFTY = sys.platform != "darwin" or platform.machine() != "x86_64"
_BEYOND_CORE = frozenset((SH.sparql, SH.select, SH.ask, SH.target, SH.rule, SH.expression))
_FIRST_USE = threading.Lock()
_NODES_A_BATCH = 150


class Shapes(Protocol):
    """Prepared shapes. `data` is what `terms.ntriples` writes."""

    def failures(self, data: str) -> list[Violation]:
        """The quick answer: each fault's node, message, severity and targeted `shape`."""

    def results(self, data: str) -> list[Violation]:
        """The results as SHACL defines them. Loads rdflib if there are any."""


def prepare_shapes(triples: Iterable[Triple]) -> Shapes:
    """SHACL Core goes to pyshifty. Anything more goes to pyshacl, whose queries stay offline."""

    shapes = list(triples)
    if HAS_PYSHIFTY and _BEYOND_CORE.isdisjoint(p for _, p, _ in shapes):
        from aiobr_graph.rdf.validation import pyshifty_engine

        return pyshifty_engine.Pyshifty(shapes)
    from aiobr_graph.rdf.validation import pyshacl_engine

    return pyshacl_engine.Pyshacl(shapes)


def require_valid(ntriples: str) -> None:
    """Raise InvalidDataError unless a write meets our shapes. Warnings are ignored."""
    try:
        found = [each for each in _ours().failures(ntriples) if each.is_error]
    except ValueError as error:
        raise InvalidDataError(f"the data is not valid RDF: {error}") from None
    if found:
        nodes = by_subject(turtle_triples(ntriples))
        raise InvalidDataError(dict.fromkeys(explain(each, nodes) for each in found))


def violations(ntriples: str) -> list[Violation]:
    """Every result of our shapes. Their messages say all, so inner results are left out."""
    return [
        replace(each, messages=(), details=(), path_triples=_long_path(each))
        for each in _ours().results(ntriples)
    ]


def batches(nodes: Mapping[Term, Description]) -> Iterator[str]:
    """N-Triples in parts that no link joins, so that our shapes can judge each alone.

    A small graph costs an engine less a triple, and only a part that fails needs a report.
    """
    linked: dict[Term, list[Term]] = {subject: [] for subject in nodes}
    lines = {}
    for s, node in nodes.items():
        lines[s] = "".join([f"{s} {p} {o} .\n" for p, objects in node.items() for o in objects])
        for o in [o for p in node if p != RDF.type for o in node[p] if o[0] != '"']:
            linked[s].append(o)
            linked.setdefault(o, []).append(s)
    batch = []
    for start in nodes:
        pending = [start]
        for term in pending:
            if term in linked:
                pending += linked.pop(term)
                batch.append(lines.get(term, ""))
        if len(batch) >= _NODES_A_BATCH:
            yield "".join(batch)
            batch = []
    yield "".join(batch)


def our_shapes() -> str:
    """Every file of `shapes/` as one Turtle document."""
    return "\n".join(resource_texts("shapes", ".ttl").values())


@cache
def shape_triples() -> list[Triple]:
    return turtle_triples(our_shapes())


@cache
def shape_nodes() -> dict[Term, Description]:
    return by_subject(shape_triples())


def _long_path(violation: Violation) -> tuple[Triple, ...]:
    """pyshifty leaves a longer path out of a result, so it is found by the shape's message."""
    shapes, message = shape_nodes(), [text(violation.message)]
    for shape in () if violation.path else shapes.values():
        if shape.get(SH.message) == message and SH.path in shape:
            return tuple(blank_tree(shape[SH.path][0], shapes, set()))
    return ()


def _ours() -> Shapes:
    with _FIRST_USE:
        return _prepared()


@cache
def _prepared() -> Shapes:
    # One validator serves all writes: shapes without a target in the data cost 0.03 ms a call.
    return prepare_shapes(shape_triples())
