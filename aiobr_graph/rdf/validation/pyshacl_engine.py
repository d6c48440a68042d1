"""SHACL Core and SHACL-SPARQL, by pyshacl's constraints.

pyshacl's own loop reads the shapes again for each graph, and passes whatever lies more than three
steps down a recursive shape. So this one takes its place; hence the pin on its version.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import rdflib
from pyshacl.functions import apply_functions, gather_functions, unapply_functions
from pyshacl.graph_abstraction import DataGraph
from pyshacl.pytypes import SHACLExecutor
from pyshacl.rules import apply_rules, gather_rules
from pyshacl.target import apply_target_types, gather_target_types
from rdflib.plugins.stores.memory import SimpleMemory

from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.rdf.terms import SH, Description, Term, Triple, parse_ntriples
from aiobr_graph.rdf.validation.constraint_wording import Wording
from aiobr_graph.rdf.validation.pyshacl_shapes import (
    ReadyShape,
    ReadyShapes,
    offline_query,
    rdflib_triples,
    reason_of,
)
from aiobr_graph.rdf.validation.rdflib_terms import exact_and_quiet, term_of
from aiobr_graph.rdf.validation.violations import Violation, short_name, shown, violation_of
from aiobr_graph.text.names import PREFIXES

_Pair = tuple[ReadyShape, Any]
"""A shape and a focus node."""

_DEEPEST = 30
_MOST_CHANGES = 100
_TYPE, _SUBCLASS, _DETAIL = rdflib.RDF.type, rdflib.RDFS.subClassOf, rdflib.SH.detail


class ShapeError(UnreadableError):
    """A shape cannot be run. Whoever knows its file can add the place."""

    def __init__(self, reason: str, shape: Term | None = None) -> None:
        super().__init__(reason)
        self.shape = shape


class Pyshacl:
    """Shapes, prepared for many graphs. Each is seen with the `ontology`, without inference."""

    def __init__(
        self,
        shapes: list[Triple],
        prefixes: Mapping[str, str] = PREFIXES,
        ontology: Iterable[Triple] = (),
    ) -> None:
        self._parents = {o: s for s, p, o in shapes if p == SH.property}
        self._by_target: dict[tuple[str, Any], list[ReadyShape]] = defaultdict(list)
        self._by_query: list[ReadyShape] = []
        with exact_and_quiet():
            self._ontology = _Triples(None, ontology)
            self._shapes = ready = ReadyShapes(shapes, prefixes)
            self.faults = ready.faults
            if any(fault.is_error for fault in self.faults):
                return
            try:
                apply_target_types(gather_target_types(ready))
                self._is_advanced = bool(
                    gather_functions(_executor(None), ready) or gather_rules(_executor(None), ready)
                )
            except Exception as error:
                raise ShapeError(f"these shapes cannot be run: {reason_of(error)}") from None
            for shape in ready.targeted:
                self._index(shape)

    def _index(self, shape: ReadyShape) -> None:
        node = self._shapes.nodes[term_of(shape.node)]
        if SH.targetNode in node or SH.target in node:
            self._by_query.append(shape)
            return
        _, classes, itself, objects_of, subjects_of = shape.target()  # type: ignore[no-untyped-call]
        kinds = {"class": [*classes, *itself], "object": objects_of, "subject": subjects_of}
        for kind, terms in kinds.items():
            for term in terms:
                self._by_target[kind, term].append(shape)

    def failures(self, data: str) -> list[Violation]:
        """The results, each under the node shape that its property shape belongs to."""
        found = self.results(data)
        return [replace(v, shape=self._parents.get(v.shape or "", v.shape)) for v in found]

    def results(self, data: str) -> list[Violation]:
        """The standard results."""
        return self.check(parse_ntriples(data)) or []

    def check(
        self, data: Iterable[Triple], name: Callable[[Term], str] = short_name
    ) -> list[Violation] | None:
        """The standard results, or None if no shape has a target, not even a deactivated one."""
        if broken := next((fault for fault in self.faults if fault.is_error), None):
            raise ShapeError(f"a shape cannot be run: {broken.message}", broken.focus)
        with exact_and_quiet():
            triples = _Triples(self._ontology, data)
            graph = _OfflineGraph(triples, "urn:aiobr:data", self._shapes.graph.namespace_manager)
            run = _Run(graph)
            try:
                with self._with_functions_and_rules(graph):
                    targets = dict.fromkeys(self._targets(graph, triples))
                    run.settle(targets)
            except Exception as error:
                shape = term_of(run.open[-1][0].node) if run.open else None
                raise ShapeError(f"a shape cannot be run: {reason_of(error)}", shape) from None
        word = partial(_violation, self._shapes.nodes, name)
        return run.report(targets, word) if targets else None

    @contextmanager
    def _with_functions_and_rules(self, graph: rdflib.Graph) -> Iterator[None]:
        if not self._is_advanced:
            yield
            return
        # Rules change the graph, so no verdict on a rule's condition is kept.
        executor = _executor(lambda *pair: _Run(graph).settle([pair]))
        functions = gather_functions(executor, self._shapes)
        data = DataGraph.from_rdflib(graph)
        apply_functions(executor, functions, data)
        try:
            apply_rules(executor, gather_rules(executor, self._shapes), data)
            yield
        finally:
            unapply_functions(functions, data)

    def _targets(self, graph: rdflib.Graph, triples: "_Triples") -> Iterator[_Pair]:
        """Found from the data's side, as there may be many more shapes than nodes."""
        for shape in self._by_query:
            for node in shape.focus_nodes(graph):  # type: ignore[no-untyped-call]
                if node in triples.forward or node not in self._ontology.forward:
                    yield shape, node
        known = self._by_target
        above = cache(lambda kind: list(graph.transitive_objects(kind, _SUBCLASS)))
        for subject, node in triples.forward.items():
            for kind in graph.objects(subject, _TYPE):
                for each in above(kind):
                    yield from ((shape, subject) for shape in known.get(("class", each), ()))
            for predicate, values in node.items():
                for shape in known.get(("subject", predicate), ()):
                    yield shape, subject
                for shape in known.get(("object", predicate), ()):
                    yield from ((shape, value) for value in values)


class _Run:
    """The verdicts on one graph, each worked out once.

    A node that is met again inside itself, or too deep for Python's stack, is taken to conform for
    now. Whatever relied on a verdict is worked out again when that verdict changes.
    """

    def __init__(self, graph: rdflib.Graph) -> None:
        self.open: list[_Pair] = []
        self._graph, self._executor = graph, _executor(self._verdict)
        self._results: dict[_Pair, list[Any]] = {}
        self._readers: dict[_Pair, set[_Pair]] = defaultdict(set)
        self._changes: Counter[_Pair] = Counter()
        self._pending: dict[_Pair, None] = {}

    def settle(self, targets: Iterable[Any]) -> tuple[bool, list[Any]]:
        """Work out every verdict, and say whether all conform."""
        for target in targets:
            self._verdict(*target)
            while self._pending:
                self._evaluate(self._pending.popitem()[0])
        return not any(map(self._results.get, targets)), []

    def _verdict(self, shape: ReadyShape, focus: Any) -> tuple[bool, list[Any]]:
        """As pyshacl wants it, but with one stand-in for all the results."""
        pair = shape, focus
        if (results := self._results.get(pair)) is None:
            results = self._results[pair] = []
            if len(self.open) < _DEEPEST:
                results = self._evaluate(pair)
            else:
                self._pending[pair] = None
        if self.open and (shape.names_shapes or self._pending):
            self._readers[pair].add(self.open[-1])
        return (False, [("", pair, [])]) if results else (True, [])

    def _evaluate(self, pair: _Pair) -> list[Any]:
        self.open.append(pair)
        results = pair[0].results(self._executor, self._graph, pair[1])
        if pair in self._readers and bool(results) != bool(self._results[pair]):
            self._pending |= dict.fromkeys(self._readers[pair])
            self._changes[pair] += 1
            if self._changes[pair] > _MOST_CHANGES:
                raise ValueError("it is recursive, and a node meets it only if it does not")
        self._results[pair] = results
        self.open.pop()
        return results

    def report(self, targets: Iterable[_Pair], word: Callable[[Any], Violation]) -> list[Violation]:
        explained: set[_Pair] = set()
        found = [
            replace(word(result), details=_in_order(map(word, self._causes(result, explained))))
            for target in targets
            for result in self._of(target)
        ]
        return list(_in_order(found))

    def _of(self, pair: _Pair) -> Iterator[Any]:
        """A shape's results, with those of its property shapes in place of their stand-ins."""
        pending, seen = [pair], {pair}
        for each in pending:
            for _, inner, triples in self._results[each]:
                if triples:
                    yield triples
                elif inner not in seen or not inner[0].names_shapes:
                    seen.add(inner)
                    pending.append(inner)

    def _causes(self, result: Any, explained: set[_Pair]) -> Iterator[Any]:
        """The innermost results of `sh:node`. A long way down is followed once in a graph."""
        pending = _inner(result)
        for pair in pending:
            for each in self._of(pair):
                deeper = _inner(each)
                if not deeper or any(p == rdflib.SH.resultMessage for _, p, _ in each):
                    yield each
                pending += [other for other in deeper if other not in explained]
                explained.update(deeper)


def _executor(verdict: Any) -> SHACLExecutor:
    return SHACLExecutor(validator=verdict, advanced_mode=True)


def _inner(result: Any) -> list[_Pair]:
    return [o for _, p, o in result if p == _DETAIL]


def _in_order(found: Iterable[Violation]) -> tuple[Violation, ...]:
    return tuple(sorted(found, key=lambda violation: violation.order))


def _violation(
    shapes: Mapping[Term, Description], name: Callable[[Term], str], triples: Any
) -> Violation:
    result: Description = {}
    for _, p, o in triples:
        if p != _DETAIL:
            result.setdefault(term_of(p), []).append(term_of(o[1] if isinstance(o, tuple) else o))
    found = violation_of(result, shapes)
    if found.messages:
        return found
    wording = Wording(shapes, name)
    message = f"must {wording.demand(result[SH.sourceShape][0], found.component)}"
    if path := result.get(SH.resultPath):
        value = f" {shown(found.value, name)}" if found.value and not found.path else ""
        message = f"{wording.path(path[0])}{value} {message}"
    return replace(found, message=message)


class _Triples(SimpleMemory):
    """A document's triples above an ontology's. Most shapes only look from subject to object."""

    # pyshacl runs rules and functions on a dataset, of which this is the one graph.
    context_aware = graph_aware = True

    def __init__(self, below: "_Triples | None", triples: Iterable[Triple]) -> None:
        super().__init__()
        self.below = below if below and below.forward else None
        self.forward: dict[Any, dict[Any, list[Any]]] = {}
        self._unindexed: list[Any] = []
        for triple in rdflib_triples(dict.fromkeys(triples)):
            self._append(triple)

    def __bool__(self) -> bool:
        return True

    def _append(self, triple: Any) -> None:
        self.forward.setdefault(triple[0], {}).setdefault(triple[1], []).append(triple[2])
        self._unindexed.append(triple)

    def objects(self, subject: Any, predicate: Any) -> list[Any]:
        own: list[Any] = self.forward.get(subject, {}).get(predicate, [])
        if self.below and (others := self.below.objects(subject, predicate)):
            return list(dict.fromkeys([*own, *others]))
        return own

    def add(self, triple: Any, context: Any, quoted: bool = False) -> None:
        if triple[2] not in self.objects(*triple[:2]):
            self._append(triple)

    def triples(self, triple_pattern: Any, context: Any = None) -> Iterator[Any]:
        while self._unindexed:
            super().add(self._unindexed.pop(), context)
        yield from super().triples(triple_pattern, context)
        for found in self.below.triples(triple_pattern) if self.below else ():
            s, p, o = found[0]
            if o not in self.forward.get(s, {}).get(p, ()):
                yield found


class _OfflineGraph(rdflib.Graph):
    """Checks each query as pyshacl has finally put it together, from prefixes, path and text."""

    store: _Triples

    def objects(self, subject: Any = None, predicate: Any = None, unique: bool = False) -> Any:
        if type(predicate) is rdflib.URIRef and isinstance(subject, str):
            return iter(self.store.objects(subject, predicate))
        return super().objects(subject, predicate, unique)

    def query(self, query_object: Any, *arguments: Any, **options: Any) -> Any:
        prepared = offline_query(str(query_object), tuple(self.namespaces()))
        return super().query(prepared, *arguments, **options)
