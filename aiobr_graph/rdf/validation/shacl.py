"""Preparing shapes for an engine, and running our own."""

import json
import platform
import re
import sys
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import islice, pairwise
from typing import Any, Protocol

from aiobr_graph.files.package_data import resource_texts
from aiobr_graph.model.errors import InvalidDataError
from aiobr_graph.rdf.terms import (
    AKU,
    RDF,
    SH,
    XSD,
    Description,
    Term,
    Triple,
    by_subject,
    integer,
    ntriples,
    text,
    value_of,
)
from aiobr_graph.rdf.trajectories import state_term, version_triple
from aiobr_graph.rdf.validation.violations import Violation, blank_tree, explain, turtle_triples

# The same condition as on the dependency: there is no wheel for Intel macOS.
HAS_PYSHIFTY = sys.platform != "darwin" or platform.machine() != "x86_64"
_BEYOND_CORE = frozenset((SH.sparql, SH.select, SH.ask, SH.target, SH.rule, SH.expression))
_FIRST_USE = threading.Lock()
_NODES_A_BATCH = 150

_Form = frozenset[tuple[Term, str]]

# The writer makes these values itself, whatever the step was given.
_LAID_OUT = {AKU.step, AKU.position, AKU.source, AKU.target, AKU.change, AKU.artifact, AKU.turns}
# Of an amount the shapes ask only its datatype, and that it lies in a range which has all these.
_AMOUNT = re.compile(rf'"[0-9]{{1,15}}(?:"\^\^{XSD.integer}|(?:\.[0-9]+)?"\^\^{XSD.double})')
_LARGEST_AMOUNT = 10**15
_TYPE_CONSTRAINTS = {SH.datatype, SH.nodeKind}
_NOT_CONSTRAINTS = {RDF.type, SH.path, SH.message, SH.severity, SH.name, SH.description}
_MOST_FORMS = 10_000

_passed: set[_Form] = set()

_PYSHIFTY_OPTIONS: dict[str, Any] = {
    "graph_mode": "data",
    "infer": False,
    "sort_results": False,
    "on_unsupported": "error",
}
_SEVERITIES = {"Violation": SH.Violation, "Warning": SH.Warning, "Info": SH.Info}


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
        return _Pyshifty(shapes)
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
    if violation.path:
        return ()
    shapes, message = shape_nodes(), [text(violation.message)]
    for shape in shapes.values():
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


def require_valid_step(run: str, position: int, triples: list[Triple]) -> None:
    """As `require_valid`, for what `step_triples` gave, together with its run and its States.

    Every step is laid out alike, and of most values the shapes ask only the datatype. A step's form
    is its triples less such values, and the engine's verdict is kept for later steps of that form.
    """
    form = _form(triples)
    if form not in _passed:
        surroundings = [
            (f"<{run}>", RDF.type, AKU.Trajectory),
            (state_term(run, position - 1), RDF.type, AKU.State),
            *(version_triple(run, n, n) for n in (position - 1, position)),
        ]
        require_valid(ntriples(triples + surroundings))
        if len(_passed) < _MOST_FORMS:
            _passed.add(form)


def require_valid_links(triples: Iterable[Triple]) -> None:
    """As `require_valid`, for what link says of nodes. Its shapes judge each node by itself."""
    nodes: defaultdict[Term, list[Triple]] = defaultdict(list)
    named = _named_properties()
    for triple in triples:
        if triple[1] in named:
            nodes[triple[0]].append(triple)
    new = {form: node for node in nodes.values() if (form := _counted_form(node)) not in _passed}
    if new:
        require_valid(ntriples(triple for node in new.values() for triple in node))
        _passed.update(islice(new, max(_MOST_FORMS - len(_passed), 0)))


def _form(triples: list[Triple]) -> _Form:
    return frozenset(_pairs(triple for triple in triples if triple[1] not in _LAID_OUT))


def _counted_form(triples: list[Triple]) -> _Form:
    """With each pair that stands twice or more, which a shape may forbid."""
    pairs = sorted(_pairs(triples))
    return frozenset([*pairs, *((a[0], f"again {a[1]}") for a, b in pairwise(pairs) if a == b)])


def _pairs(triples: Iterable[Triple]) -> Iterator[tuple[Term, str]]:
    """Each property with its value, or with only as much of that as the shapes look at."""
    free, amounts = _free_properties(), _free_properties(amounts=True)
    for _, p, o in triples:
        if o[0] == "<":
            yield p, "<" if p in free else o
        else:
            is_free = o[:2] != '""' if p in free else p in amounts and _AMOUNT.fullmatch(o)
            yield p, o[o.rfind('"') :] if is_free and o[0] == '"' else o


@cache
def _named_properties() -> frozenset[Term]:
    return frozenset([RDF.type, *(o for _, _, o in shape_triples())])


@cache
def _free_properties(*, amounts: bool = False) -> frozenset[Term]:
    """The properties of whose values no shape asks more than the datatype, and some length.

    With `amounts`, it may also ask for a range that holds every `_AMOUNT`.
    """
    nodes = shape_nodes()
    free = {node[SH.path][0] for node in nodes.values() if SH.path in node}
    for node in nodes.values():
        # A node with no path of its own may name a property in a longer path, or as a target.
        if SH.path not in node or not _checks_only_type(node, nodes, amounts):
            named = (terms for key, terms in node.items() if key != SH.targetSubjectsOf)
            free.difference_update(term for terms in named for term in terms)
    return frozenset(free)


def _checks_only_type(shape: Description, nodes: dict[Term, Description], amounts: bool) -> bool:
    def holds(constraint: Term, value: Term) -> bool:
        if constraint in (SH.node, RDF.first, RDF.rest, getattr(SH, "or")):
            return _checks_only_type(nodes.get(value, {}), nodes, amounts)
        if constraint == SH.minInclusive:
            return amounts and value_of(value) <= 0
        if constraint == SH.maxInclusive:
            return amounts and value_of(value) >= _LARGEST_AMOUNT
        if constraint in (SH.minCount, SH.maxCount):
            return value in (integer(0), integer(1))
        return (constraint, value) == (SH.minLength, integer(1)) or constraint in _TYPE_CONSTRAINTS

    constraints = ((key, value) for key in shape.keys() - _NOT_CONSTRAINTS for value in shape[key])
    return all(holds(*each) for each in constraints)


class _Pyshifty:
    """SHACL Core, run by pyshifty. Data is N-Triples."""

    def __init__(self, shapes: Iterable[Triple]) -> None:
        import shifty

        # Bytes, since pyshifty takes a short text for a path or a URL.
        self._validator = shifty.PreparedValidator(ntriples(shapes).encode())

    def failures(self, data: str) -> list[Violation]:
        """What breaks each targeted shape, with no constraint component. Needs no rdflib."""
        found = self._validator.validate_algebra(data.encode(), **_PYSHIFTY_OPTIONS)
        return [
            Violation(
                message=reason.author_message or reason.message,
                focus=_term(failure.focus_node),
                path=reason.path if _is_iri(reason.path or "") else None,
                value=None if reason.value == failure.focus_node else _term(reason.value),
                severity=_SEVERITIES.get(reason.severity, f"<{reason.severity}>"),
                component=SH.ConstraintComponent,
                shape=failure.shape_name and f"<{failure.shape_name}>",
            )
            for failure in sorted(found.violations, key=lambda failure: failure.focus_node)
            for reason in failure.reasons
        ]

    def results(self, data: str) -> list[Violation]:
        """The standard results. They take longer, and pyshifty gives them only through rdflib."""

        if not self.failures(data):
            return []
        from aiobr_graph.rdf.validation import rdflib_terms

        with rdflib_terms.exact_and_quiet():
            _, report, _ = self._validator.validate(data.encode(), **_PYSHIFTY_OPTIONS)
        return rdflib_terms.results_in(report)


def _is_iri(path: str) -> bool:
    return path.startswith("<") and path.find(">") == len(path) - 1


def _term(written: str) -> Term:
    end = written.rfind('"') + 1
    return text(json.loads(written[:end], strict=False)) + written[end:] if end else written
