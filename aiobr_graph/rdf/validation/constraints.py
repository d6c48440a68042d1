"""pyshacl's constraint components, with ours where it departs from SHACL."""

import operator
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import rdflib
from pyshacl.constraints import CONSTRAINT_PARAMETERS_MAP
from pyshacl.constraints.advanced import ExpressionConstraint
from pyshacl.constraints.constraint_component import ConstraintComponent
from rdflib import RDF, RDFS, SH, XSD

from aiobr_graph.rdf.validation.rdflib_terms import is_well_formed, sparql_holds
from aiobr_graph.rdf.validation.xpath_patterns import xpath_pattern

_Values = dict[Any, set[Any]]
_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_BOUNDS = {SH.minExclusive: ">", SH.minInclusive: ">=", SH.maxExclusive: "<", SH.maxInclusive: "<="}
_STRING, _LANGUAGE_STRING, _ANY_LITERAL = XSD.string, RDF.langString, RDFS.Literal
_PAIRS = {SH.lessThan: "<", SH.lessThanOrEquals: "<="}


class _EachValue(ConstraintComponent):
    """A constraint that judges each value by itself."""

    def __init__(self, shape: Any, parameter: rdflib.URIRef) -> None:
        super().__init__(shape)
        self.parameter, self.given = parameter, list(shape.objects(parameter))
        self.shacl_constraint_component = COMPONENTS[parameter].shacl_constraint_component

    @classmethod
    def constraint_parameters(cls) -> list[rdflib.URIRef]:
        return []

    @classmethod
    def constraint_name(cls) -> str:
        return cls.__name__

    def evaluate(self, executor: Any, graph: Any, values: _Values, path: Any) -> Any:
        results = [
            self.make_v_result(graph, focus, value_node=value)
            for focus in values
            for value in values[focus]
            for holds in self.verdicts(graph, focus, value)
            if not holds
        ]
        return not results, results

    def verdicts(self, graph: Any, focus: Any, value: Any) -> Iterator[bool]:
        raise NotImplementedError


class _Pattern(_EachValue):
    """pyshacl runs a pattern as Python's, where `$` also matches before a final line feed."""

    def __init__(self, shape: Any, parameter: rdflib.URIRef) -> None:
        super().__init__(shape, parameter)
        flags = "".join(shape.objects(SH.flags))
        self._patterns = [xpath_pattern(str(pattern), flags) for pattern in self.given]

    def verdicts(self, graph: Any, focus: Any, value: Any) -> Iterator[bool]:
        for pattern in self._patterns:
            yield not isinstance(value, rdflib.BNode) and bool(pattern.search(str(value)))


class _Comparison(_EachValue):
    """rdflib gives any two literals an order, though SPARQL cannot compare a date with a number."""

    def verdicts(self, graph: Any, focus: Any, value: Any) -> Iterator[bool]:
        for given in self.given:
            if self.parameter in _BOUNDS:
                yield _holds(value, _BOUNDS[self.parameter], given)
            else:
                for other in graph.objects(focus, given):
                    yield _holds(value, _PAIRS[self.parameter], other)


def _holds(left: Any, sign: str, right: Any) -> bool:
    if not (is_well_formed(left) and is_well_formed(right)):
        return False
    # Python is quicker, and has no largest integer.
    kinds = {type(left.value), type(right.value)}
    if kinds <= {int, Decimal} or kinds <= {int, float}:
        return bool(_OPERATORS[sign](left.value, right.value))
    return sparql_holds(left, sign, right)


class _Datatype(_EachValue):
    """pyshacl takes what Python can parse, which is both more and less than XSD allows."""

    def __init__(self, shape: Any, parameter: rdflib.URIRef) -> None:
        super().__init__(shape, parameter)
        if self.given[1:]:
            raise ValueError("a shape has only one; use sh:or for a choice")

    def verdicts(self, graph: Any, focus: Any, value: Any) -> Iterator[bool]:
        yield is_well_formed(value) and self.given[0] in (
            value.datatype or (_LANGUAGE_STRING if value.language else _STRING),
            _ANY_LITERAL,
        )


COMPONENTS: dict[Any, Any] = {**CONSTRAINT_PARAMETERS_MAP, SH.expression: ExpressionConstraint}
"""pyshacl's class for each parameter."""

_OURS = {
    SH.pattern: _Pattern,
    SH.datatype: _Datatype,
    **dict.fromkeys((*_BOUNDS, *_PAIRS), _Comparison),
}


def constraint(shape: Any, parameter: rdflib.URIRef) -> Any:
    """What checks one parameter of a shape, and those that go with it."""
    if parameter in _OURS:
        return _OURS[parameter](shape, parameter)
    return COMPONENTS[parameter](shape)
