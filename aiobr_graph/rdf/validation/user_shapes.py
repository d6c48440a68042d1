"""A user's own shapes, for any vocabulary."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import TypeVar

from aiobr_graph.model.errors import QueryError, UnreadableError
from aiobr_graph.rdf.documents import Document
from aiobr_graph.rdf.parsing.literals import MAPPED_KEY, comparable
from aiobr_graph.rdf.parsing.normalization import blank_node_for
from aiobr_graph.rdf.terms import (
    RDF,
    RDFS,
    SH,
    SH_NAMESPACE,
    XSD,
    Term,
    Triple,
    by_subject,
    ntriples,
)
from aiobr_graph.rdf.validation.conformance import checked_nodes, document_violations
from aiobr_graph.rdf.validation.pyshacl_engine import Pyshacl
from aiobr_graph.rdf.validation.shacl import shape_triples
from aiobr_graph.rdf.validation.term_checks import nearest, nothing_checked, unknown_term
from aiobr_graph.rdf.validation.violations import Violation, turtle_triples
from aiobr_graph.rdf.vocabulary import AKU_START, OWL, vocabulary
from aiobr_graph.text.names import AKU_NAMESPACE, PREFIXES

_Result = TypeVar("_Result")
_LIKE_SHACL = re.compile(r"<https?://(?:www\.)?w3\.org/ns/shacl[#/]*([A-Za-z]+)>")
_CLASS, _IN = f"<{SH_NAMESPACE}class>", f"<{SH_NAMESPACE}in>"
_COMPARED = (SH.minInclusive, SH.minExclusive, SH.maxInclusive, SH.maxExclusive, SH.hasValue)
_NAMING_TERMS = (RDF.type, SH.nodeKind, SH.severity)
_UNDER_HIERARCHY = (
    " (by the subclasses that the shapes name; SHACL counts only those that the data names)"
)


class UserShapes:
    """The union of some files of shapes."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self._prefixes = {key: iri for each in documents for key, iri in each.prefixes.items()}
        self._names = ", ".join(document.name for document in documents)
        triples = [triple for document in documents for triple in _with_blank_nodes(document)]
        if any(o.startswith(f"<{AKU_NAMESPACE}shapes/") for _, _, o in triples):
            triples += shape_triples()
        self._triples = _normalised(triples)
        self._terms = {o for _, _, o in triples if o[0] == "<"} - {RDF.type}
        self._classes = {o for _, p, o in triples if p == SH.targetClass}
        self._hierarchy = [t for t in triples if t[1] == RDFS.subClassOf and t[2][0] == "<"]
        self._engine: tuple[dict[str, str], Pyshacl] | None = None

    def with_prefixes(self, document: Document) -> Document:
        """The document with the shapes' prefixes for the namespaces that it has none for."""
        taken = set(document.prefixes.values())
        spare = {key: iri for key, iri in self._prefixes.items() if iri not in taken}
        return replace(document, prefixes={**spare, **document.prefixes})

    def our_violations(self, document: Document) -> list[Violation]:
        """What our own checks find. A term that the shapes use too is no slip."""
        return [
            each
            for each in document_violations(document, may_be_unchecked=True)
            if each.is_error
            or each.expected != AKU_NAMESPACE
            or self._terms.isdisjoint((each.path, each.value))
        ]

    def violations(self, document: Document) -> list[Violation]:
        """Every result, and a warning where the shapes check less than they seem to."""
        engine, triples = self._engine_for(document), _with_blank_nodes(document)
        data = ntriples(triples)
        found = self._run(engine.results, data)
        classes = {o for _, p, o in triples if p in (RDF.type, RDFS.subClassOf)}
        absent = set(self._hierarchy).difference(triples)
        if any(s in classes for s, _, _ in absent):
            data += ntriples(absent)
            told = set(map(_identity, found))
            found += [
                replace(
                    each, severity=SH.Warning, message=each.message + _UNDER_HIERARCHY, messages=()
                )
                for each in self._run(engine.results, data)
                if _identity(each) not in told
            ]
        if not (found or checked_nodes(document.nodes) or self._run(engine.targets_any, data)):
            doubt = nothing_checked(document.triples, self._classes, document.name_of)
            return [replace(doubt, severity=SH.Warning)]
        iris = {blank_node_for(iri): iri for iri in document.blank_labels}
        return [_with_iris(each, iris) for each in found]

    def _engine_for(self, document: Document) -> Pyshacl:
        """pyshacl words its messages, and reads queries, with the prefixes that it is given."""
        prefixes = {**PREFIXES, **document.prefixes, **self._prefixes}
        if self._engine is None or self._engine[0] != prefixes:
            self._engine = prefixes, Pyshacl(self._triples, prefixes)
        return self._engine[1]

    def _run(self, check: Callable[[str], _Result], data: str) -> _Result:
        try:
            return check(data)
        except QueryError as error:
            raise QueryError(f"{self._names}  {error}") from None
        except Exception as error:
            # A malformed shape, pattern or query surfaces as any of a dozen libraries' errors.
            reason = str(getattr(error, "message", error)).strip().partition("\n")[0]
            raise UnreadableError(
                f"{self._names}  these shapes cannot be run: {reason or type(error).__name__}"
            ) from None


def runnable_triples(shapes: Document) -> list[Triple]:
    """A file of shapes as an engine takes it. What the engine would skip in silence is refused."""
    if fault := next(shape_violations(shapes, [shapes]), None):
        raise UnreadableError(f"{shapes.name}  {fault.message}")
    return _normalised(_with_blank_nodes(shapes))


def shape_violations(shapes: Document, given: Sequence[Document]) -> Iterator[Violation]:
    """What an engine would skip without a word, leaving the data less checked than it seems."""
    for loss in shapes.losses:
        yield replace(loss, severity=SH.Warning) if loss.expected == MAPPED_KEY else loss
    known = _shacl_terms()
    classes, properties = vocabulary().classes, vocabulary().properties
    ours = {SH.targetClass: classes, _CLASS: classes, SH.path: properties}
    for s, p, o in shapes.triples:
        doubts = [_unknown(term, known) for term in ((p, o) if p in _NAMING_TERMS else (p,))]
        if p in ours and o.startswith(AKU_START) and o not in ours[p]:
            yield replace(unknown_term(o, is_class=p != SH.path), focus=s, path=p, value=o)
        elif p == SH.js:
            doubts.append(("sh:js is not run; write it in SHACL Core or SPARQL", "no JavaScript"))
        elif p == OWL.imports and o not in known and not any(o in each.nodes for each in given):
            message = f"owl:imports {o} is not followed; pass a copy with --shapes"
            doubts.append((message, "every file of shapes given by name"))
        for message, expected in filter(None, doubts):
            yield Violation(
                message=message, focus=s, path=p, value=o, severity=SH.Warning, expected=expected
            )


@cache
def _shacl_terms() -> frozenset[Term]:
    standard = (files("pyshacl") / "assets/shacl.ttl").read_text(encoding="utf-8")
    return frozenset(s for s, _, _ in turtle_triples(standard) if s.startswith(f"<{SH_NAMESPACE}"))


def _unknown(term: Term, known: frozenset[Term]) -> tuple[str, str] | None:
    """The message and what was expected, for a term that looks like SHACL's but is not."""
    if term in known or not (like := _LIKE_SHACL.fullmatch(term)):
        return None
    if not term.startswith(f"<{SH_NAMESPACE}"):
        message = f"{term} is not a term of SHACL and is ignored; its namespace is {SH_NAMESPACE}"
        return message, SH_NAMESPACE
    message = f"sh:{like[1]} is not a term of SHACL and is ignored"
    # Properties begin in lower case, and classes do not.
    kindred = [
        each for each in known if each[len(SH_NAMESPACE) + 1].islower() == like[1][0].islower()
    ]
    if meant := nearest(term[1:-1], kindred):
        expected = f"sh:{meant[len(SH_NAMESPACE) + 1 : -1]}"
        return f"{message}; did you mean {expected}?", expected
    return message, "a term of SHACL"


def _identity(result: Violation) -> tuple[Term | None, ...]:
    return result.focus, result.value, result.shape, result.component


def _with_iris(result: Violation, iris: dict[Term, Term]) -> Violation:
    return replace(
        result,
        focus=iris.get(result.focus or "", result.focus),
        value=iris.get(result.value or "", result.value),
        details=tuple(_with_iris(inner, iris) for inner in result.details),
    )


def _with_blank_nodes(document: Document) -> list[Triple]:
    """`sh:nodeKind`, and the syntax of paths, depend on which nodes are blank."""
    blank = {iri: blank_node_for(iri) for iri in document.blank_labels}
    return [(blank.get(s, s), p, blank.get(o, o)) for s, p, o in document.triples]


def _normalised(triples: list[Triple]) -> list[Triple]:
    """Our properties' values are normalised, so what a shape compares them with is too."""
    nodes, wanted = by_subject(triples), dict[Term, Term | None]()
    for shape, node in nodes.items():
        if (path := node.get(SH.path, [""])[0]).startswith(AKU_START):
            kind = XSD.double if vocabulary().datatypes.get(path) == XSD.double else None
            cells = [shape, *node.get(_IN, ())]
            for cell in cells:
                if cell not in wanted:
                    wanted[cell] = kind
                    cells += nodes.get(cell, {}).get(RDF.rest, ())
    return [
        (s, p, comparable(o, wanted[s]) if s in wanted and p in (*_COMPARED, RDF.first) else o)
        for s, p, o in triples
    ]
