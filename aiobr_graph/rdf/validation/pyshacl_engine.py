"""SHACL Core and SHACL-SPARQL, run by pyshacl, which is complete but slow."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import pyshacl
import rdflib
from pyshacl.shapes_graph import ShapesGraph
from pyshacl.target import apply_target_types, gather_target_types
from rdflib.plugins.sparql.algebra import translateQuery, traverse
from rdflib.plugins.sparql.parser import parseQuery
from rdflib.plugins.sparql.sparql import Query

from aiobr_graph.model.errors import QueryError
from aiobr_graph.rdf.terms import SH, Triple, parse_ntriples
from aiobr_graph.rdf.validation.rdflib_terms import exact_and_quiet, rdflib_node, results_in
from aiobr_graph.rdf.validation.violations import Violation
from aiobr_graph.text.names import PREFIXES

_REACHING_OUT = {"ServiceGraphPattern": "SERVICE", "DatasetClause": "FROM"}


class Pyshacl:
    """Shapes, prepared for many graphs. Data is N-Triples. RDFS inference is off."""

    def __init__(self, shapes: list[Triple], prefixes: Mapping[str, str] = PREFIXES) -> None:
        self._prefixes = prefixes
        self._parents = {o: s for s, p, o in shapes if p == SH.property}
        with exact_and_quiet():
            self._shapes = self._graph(shapes)

    def failures(self, data: str) -> list[Violation]:
        """The results, each under the node shape that its property shape belongs to."""
        found = self.results(data)
        return [replace(v, shape=self._parents.get(v.shape or "", v.shape)) for v in found]

    def results(self, data: str) -> list[Violation]:
        """The standard results."""
        with exact_and_quiet():
            graph = self._graph(parse_ntriples(data))
            _, report, _ = pyshacl.validate(
                graph, shacl_graph=self._shapes, advanced=True, inplace=True
            )
        if isinstance(report, Exception):
            raise report
        return results_in(report)

    def targets_any(self, data: str) -> bool:
        """Whether some shape, be it deactivated, has a target."""
        with exact_and_quiet():
            graph, shapes = self._graph(parse_ntriples(data)), ShapesGraph(self._shapes)
            apply_target_types(gather_target_types(shapes))
            for shape in shapes.shapes:
                shape.set_advanced(True)
                if shape.focus_nodes(graph):
                    return True
        return False

    def _graph(self, triples: Iterable[Triple]) -> rdflib.Graph:
        graph = _OfflineGraph()
        for prefix, namespace in self._prefixes.items():
            graph.bind(prefix, namespace, replace=True)
        for s, p, o in triples:
            graph.add((rdflib_node(s), rdflib_node(p), rdflib_node(o)))
        return graph


class _OfflineGraph(rdflib.Graph):
    """Checks each query as pyshacl has finally put it together, from prefixes, path and text."""

    def query(self, query_object: Any, *arguments: Any, **options: Any) -> Any:
        prepared = _offline_query(str(query_object), tuple(self.namespaces()))
        return super().query(prepared, *arguments, **options)


@lru_cache(maxsize=256)
def _offline_query(sparql: str, prefixes: tuple[tuple[str, str], ...]) -> Query:
    # rdflib runs these queries, so its own parse tree says what they would reach for.
    def refuse(part: Any) -> None:
        if keyword := _REACHING_OUT.get(getattr(part, "name", "")):
            raise QueryError(f"{keyword} is refused: a shape's query reads only the document")

    tree = parseQuery(sparql)
    traverse(tree[1], visitPre=refuse)
    return translateQuery(tree, initNs=dict(prefixes))
