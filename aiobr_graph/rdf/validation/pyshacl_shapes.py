"""Shapes made ready for pyshacl's constraints, once, with whatever is wrong with them."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import rdflib
from pyshacl.errors import ConstraintLoadWarning
from pyshacl.helper.path_helper import shacl_path_to_sparql_path
from pyshacl.shape import Shape
from pyshacl.shapes_graph import ShapesGraph
from rdflib.plugins.sparql.algebra import translateQuery, traverse
from rdflib.plugins.sparql.parser import parseQuery
from rdflib.plugins.sparql.sparql import Query

from aiobr_graph.model.errors import QueryError
from aiobr_graph.rdf.terms import RDF, SH, Term, Triple, by_subject, first, members, value_of
from aiobr_graph.rdf.validation.constraints import COMPONENTS, constraint
from aiobr_graph.rdf.validation.rdflib_terms import rdflib_node, term_of
from aiobr_graph.rdf.validation.violations import Violation

_REACHING_OUT = {"ServiceGraphPattern": "SERVICE", "DatasetClause": "FROM"}
TARGETS = (SH.targetClass, SH.targetSubjectsOf, SH.targetObjectsOf, SH.targetNode, SH.target)
_ONE_SHAPE = (SH.property, SH.node, getattr(SH, "not"), SH.qualifiedValueShape)
_SHAPE_LISTS = (getattr(SH, "and"), getattr(SH, "or"), SH.xone)
_LISTS = (*_SHAPE_LISTS, getattr(SH, "in"), SH.languageIn, SH.ignoredProperties)
_NEVER_LITERALS = (
    *(*TARGETS[:3], *_ONE_SHAPE, getattr(SH, "class"), SH.datatype),
    *(SH.equals, SH.disjoint, SH.lessThan, SH.lessThanOrEquals),
)
_NODE_KINDS = (
    *(SH.IRI, SH.Literal, SH.BlankNode),
    *(SH.BlankNodeOrIRI, SH.BlankNodeOrLiteral, SH.IRIOrLiteral),
)
_LITERALS = (SH.pattern, SH.minInclusive, SH.minExclusive, SH.maxInclusive, SH.maxExclusive)


class ReadyShape(Shape):
    """Its constraints are built once, where pyshacl builds them again for each node."""

    constraints: list[Any]
    names_shapes = False
    by_sparql = False

    def validate(self, executor: Any, graph: Any, focus: Any = None, **_: Any) -> Any:  # type: ignore[override]
        """pyshacl's constraints call this for each shape that they name."""
        return executor.validator(self, focus)

    def results(self, executor: Any, graph: Any, focus: Any) -> list[Any]:
        values = self.value_nodes(graph, [focus], sparql_mode=self.by_sparql)
        # With no path to look back on, pyshacl never backs out of a recursive shape.
        return [
            result
            for each in self.constraints
            for result in each.evaluate(executor, graph, values, [])[1]
        ]


class ReadyShapes(ShapesGraph):
    """`faults` are errors in the shapes that a target leads to, and warnings in the others."""

    def __init__(self, triples: list[Triple], prefixes: Mapping[str, str]) -> None:
        graph = rdflib.Graph("SimpleMemory")
        for prefix, namespace in prefixes.items():
            graph.bind(prefix, namespace, replace=True)
        for triple in rdflib_triples(triples):
            graph.add(triple)
        super().__init__(graph)
        self.nodes = by_subject(triples)
        self.faults: list[Violation] = []
        self._ready: dict[Any, ReadyShape] = {}
        named = [
            subject
            for subject, node in self.nodes.items()
            if not node.keys().isdisjoint((*TARGETS, SH.rule, SH.property, SH.node))
            or not {SH.NodeShape, SH.PropertyShape}.isdisjoint(node.get(RDF.type, ()))
        ]
        targeted = [each for each in named if self._has_target(each)]
        conditions = [
            each
            for _, p, o in triples
            if p in (SH.condition, SH.filterShape)
            for each in members(self.nodes, o) or [o]
        ]
        self._prepare([*targeted, *conditions], SH.Violation)
        self._prepare(named, SH.Warning)
        self.targeted = list(filter(None, map(self._ready.get, map(rdflib_node, targeted))))

    def lookup_shape_from_node(self, node: Any) -> ReadyShape:
        return self._ready[node]

    def _has_target(self, shape: Term) -> bool:
        node = self.nodes[shape]
        kinds = map(rdflib_node, node.get(RDF.type, ()))
        return not node.keys().isdisjoint((*TARGETS, SH.rule)) or any(
            rdflib.RDFS.Class in self.graph.transitive_objects(kind, rdflib.RDFS.subClassOf)
            for kind in kinds
        )

    def _prepare(self, shapes: list[Term], severity: Term) -> None:
        pending = list(shapes)
        for term in pending:
            if rdflib_node(term) not in self._ready:
                self.faults += (
                    Violation(message=reason, focus=term, path=key, value=value, severity=severity)
                    for key, value, reason in self._build(term, pending)
                )

    def _build(self, term: Term, inner: list[Term]) -> Iterator[tuple[Term, Term, str]]:
        """Make one shape, add those that it names to `inner`, and give its faults."""
        node, subject = self.nodes.get(term, {}), rdflib_node(term)
        path = rdflib_node(node[SH.path][0]) if SH.path in node else None
        try:
            shape = ReadyShape(self, subject, p=path is not None, path=path)
        except Exception as error:
            yield SH.deactivated, node[SH.deactivated][0], reason_of(error)
            return
        self._ready[subject], shape.constraints = shape, []
        shape.set_advanced(True)  # type: ignore[no-untyped-call]
        if shape.deactivated:
            return
        built = set() if SH.closed in node else {COMPONENTS[rdflib.SH.ignoredProperties]}
        for key, values in node.items():
            parameter, value = rdflib_node(key), values[0]
            try:
                for value in values:
                    if reason := self._fault(shape, term, key, value):
                        yield key, value, reason
                    elif named := named_shapes(self.nodes, key, value):
                        inner += named
                        shape.names_shapes = True
                if (kind := COMPONENTS.get(parameter)) and kind not in built:
                    built.add(kind)
                    shape.constraints.append(constraint(shape, parameter))
            except ConstraintLoadWarning:
                continue
            except Exception as error:
                yield key, value, reason_of(error)
        for custom in shape.find_custom_constraints():  # type: ignore[no-untyped-call]
            try:
                shape.constraints.append(custom.make_validator_for_shape(shape))
            except Exception as error:
                yield SH.sourceConstraintComponent, term_of(custom.node), reason_of(error)
        for each in shape.constraints:
            # pyshacl would write out each shape and node in full, for results that nobody reads.
            each.make_v_result_description = lambda *_, **__: ""
            each.make_generic_messages = lambda *_: []

    def _fault(self, shape: ReadyShape, term: Term, key: Term, value: Term) -> str | None:
        node, other = self.nodes[term], self.nodes.get(value, {})
        if key in _NEVER_LITERALS and value[0] == '"':
            return "it must be an IRI, not a literal"
        if key in _LITERALS and value[0] != '"':
            return "it must be a literal"
        if key == SH.nodeKind and value not in _NODE_KINDS:
            return "it must be a kind of node, such as sh:IRI or sh:Literal"
        if key in _LISTS and (listed := members(self.nodes, value)) is None:
            return "it must be a list"
        if key in _SHAPE_LISTS and not listed:
            return "it must list at least one shape"
        if key == SH.property and SH.path not in other:
            return "it has no sh:path" if other else "it is nowhere described"
        if key == SH.node and SH.path in other:
            return "it has a sh:path, so name it with sh:property"
        if (key, value) == (RDF.type, SH.NodeShape) and SH.path in node:
            return "a node shape has no sh:path"
        needs_path = key == SH.qualifiedValueShape or (key, value) == (RDF.type, SH.PropertyShape)
        if needs_path and SH.path not in node:
            return "the shape needs a sh:path"
        if key == SH.path:
            if value != node[key][0]:
                return "a shape has only one"
            # pyshacl's own walk takes the steps of an inverted sequence in the wrong order.
            shape.by_sparql = "^(" in shacl_path_to_sparql_path(self, rdflib_node(value))
        if key in (SH.sparql, SH.target, SH.rule) and not first(other, SH.deactivated):
            for query in (*other.get(SH.select, ()), *other.get(SH.construct, ())):
                offline_query(value_of(query), self._every_prefix())
        return None

    def _every_prefix(self) -> tuple[tuple[str, str], ...]:
        declared = [node for node in self.nodes.values() if SH.prefix in node]
        pairs = [(first(node, SH.prefix), first(node, SH.namespace)) for node in declared]
        return (*self.graph.namespaces(), *pairs)


def named_shapes(nodes: Mapping[Term, Any], key: Term, value: Term) -> list[Term]:
    """The shapes that one property of a shape names."""
    if key in _SHAPE_LISTS:
        return members(nodes, value) or []
    return [value] if key in _ONE_SHAPE else []


def rdflib_triples(triples: Iterable[Triple]) -> Iterator[Any]:
    return ((rdflib_node(s), rdflib_node(p), rdflib_node(o)) for s, p, o in triples)


def reason_of(error: Exception) -> str:
    """A malformed shape, pattern or query surfaces as any of a dozen libraries' errors."""
    reason = str(getattr(error, "message", error)).strip().partition("\n")[0]
    return reason or type(error).__name__


@lru_cache(maxsize=256)
def offline_query(sparql: str, prefixes: tuple[tuple[str, str], ...]) -> Query:
    # rdflib runs these queries, so its own parse tree says what they would reach for.
    def refuse(part: Any) -> None:
        if keyword := _REACHING_OUT.get(getattr(part, "name", "")):
            raise QueryError(f"{keyword} is refused: a shape's query reads only the document")

    tree = parseQuery(sparql)
    traverse(tree[1], visitPre=refuse)
    return translateQuery(tree, initNs=dict(prefixes))
