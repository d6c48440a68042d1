"""A user's own shapes, for any vocabulary."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from importlib.resources import files

from aiobr_graph.model.errors import UnreadableError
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
)
from aiobr_graph.rdf.validation.conformance import checked_nodes, document_violations
from aiobr_graph.rdf.validation.pyshacl_engine import Pyshacl, ShapeError
from aiobr_graph.rdf.validation.pyshacl_shapes import named_shapes
from aiobr_graph.rdf.validation.shacl import shape_nodes, shape_triples
from aiobr_graph.rdf.validation.term_checks import nearest, nothing_checked, unknown_term
from aiobr_graph.rdf.validation.violations import Violation, shown, turtle_triples
from aiobr_graph.rdf.vocabulary import AKU_START, OWL, vocabulary
from aiobr_graph.text.names import AKU_NAMESPACE, PREFIXES

_LIKE_SHACL = re.compile(r"<https?://(?:www\.)?w3\.org/ns/shacl[#/]*([A-Za-z]+)>")
_CLASS, _IN = f"<{SH_NAMESPACE}class>", f"<{SH_NAMESPACE}in>"
_COMPARED = (SH.minInclusive, SH.minExclusive, SH.maxInclusive, SH.maxExclusive, SH.hasValue)
_NAMING_TERMS = (RDF.type, SH.nodeKind, SH.severity)
_UNDER_HIERARCHY = " (by the subclasses that the shapes name; give them as --ontology too)"
_NEEDS_ONTOLOGY = "; it would pass with the classes in the shapes, so give them as --ontology too"
_OF_SCHEMAS = re.compile(r"<http://www\.w3\.org/[^#]*(?:shacl|rdf-syntax-ns|rdf-schema|owl)#")


class UserShapes:
    """The union of some files of shapes. Raises UnreadableError for those that cannot be run."""

    def __init__(self, documents: Sequence[Document], ontologies: Sequence[Document] = ()) -> None:
        self._documents = documents
        self._prefixes = {key: iri for each in documents for key, iri in each.prefixes.items()}
        triples = [triple for document in documents for triple in _with_blank_nodes(document)]
        if any(o.startswith(f"<{AKU_NAMESPACE}shapes/") for _, _, o in triples):
            triples += shape_triples()
        ontology = dict.fromkeys(t for each in ontologies for t in _with_blank_nodes(each))
        self._terms = {o for _, _, o in triples if o[0] == "<"} - {RDF.type}
        self._classes = tuple(sorted({o for _, p, o in triples if p == SH.targetClass}))
        self._model: dict[Term, list[Triple]] = {}
        for s, p, o in triples:
            of_data = p == RDFS.subClassOf or (p == RDF.type and not _OF_SCHEMAS.match(o))
            if of_data and s[0] == o[0] == "<" and (s, p, o) not in ontology:
                self._model.setdefault(s, []).append((s, p, o))
        try:
            shapes = _normalised(list(dict.fromkeys(triples)))
            self._engine = Pyshacl(shapes, PREFIXES | self._prefixes, ontology)
        except ShapeError as error:
            raise self._located(error) from None
        faults = [(file, each) for file in documents for each in self._faults(file)]
        if broken := [str(file.finding(each)) for file, each in faults if each.is_error]:
            raise UnreadableError("\n".join(broken))

    def doubts(self, file: Document) -> list[Violation]:
        """Where one of the files checks less than it seems to."""
        return [*shape_violations(file, self._documents), *self._faults(file)]

    def _faults(self, file: Document) -> Iterator[Violation]:
        iris, name = _iris(file), _namer(file)
        for each in (_with_iris(fault, iris) for fault in self._engine.faults):
            stated = file.nodes.get(each.focus or "", {})
            if each.path and each.value and each.value in stated.get(each.path, ()):
                said = f"{name(each.path)} {shown(each.value, name)}"
                yield replace(each, message=f"{said} cannot be run: {each.message}")

    def _located(self, error: ShapeError) -> UnreadableError:
        for file in self._documents:
            if (shape := _iris(file).get(error.shape or "", error.shape)) in file.nodes:
                return UnreadableError(
                    str(file.finding(Violation(message=str(error), focus=shape)))
                )
        return UnreadableError(f"{', '.join(file.name for file in self._documents)}  {error}")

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
        triples, name = _with_blank_nodes(document), _namer(document)
        results = self._check(triples, name)
        found = results or []
        if model := self._model_of(triples):
            results = self._check([*triples, *model], name)
            found = _compared(found, results or [], triples)
        if results is None and not (found or checked_nodes(document.nodes)):
            doubt = nothing_checked(document.triples, self._classes, document.name_of)
            return [replace(doubt, severity=SH.Warning)]
        iris = _iris(document) if found else {}
        return [_with_iris(each, iris) for each in found]

    def _check(self, triples: list[Triple], name: Callable[[Term], str]) -> list[Violation] | None:
        try:
            return self._engine.check(triples, name)
        except ShapeError as error:
            raise self._located(error) from None

    def _model_of(self, triples: list[Triple]) -> list[Triple]:
        """The classes above the data's classes and individuals, which only the shapes give."""
        model: list[Triple] = []
        pending = list(self._model.keys() & {o for _, _, o in triples})
        seen = set(pending)
        for term in pending:
            model += self._model[term]
            above = {o for _, _, o in self._model[term] if o in self._model} - seen
            pending += above
            seen |= above
        return list(set(model).difference(triples)) if model else []


def _compared(
    found: list[Violation], with_model: list[Violation], data: list[Triple]
) -> list[Violation]:
    """SHACL reads classes only in the data, so say where those of the shapes would matter."""
    before, after = set(map(_identity, found)), set(map(_identity, with_model))
    mended = [
        each
        if _identity(each) in after
        else replace(each, message=each.message + _NEEDS_ONTOLOGY, cause=_NEEDS_ONTOLOGY)
        for each in found
    ]
    described = {s for s, _, _ in data}
    return mended + [
        replace(each, severity=SH.Warning, message=each.message + _UNDER_HIERARCHY, messages=())
        for each in with_model
        if _identity(each) not in before and each.focus in described
    ]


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
    unknown = cache(partial(_unknown, known=known))
    for s, p, o in shapes.triples:
        doubts = [unknown(term) for term in ((p, o) if p in _NAMING_TERMS else (p,))]
        for named in named_shapes(shapes.nodes, p, o) if p != SH.property else ():
            if _is_undescribed(named, given):
                doubts.append(_undescribed(named, shapes))
        if p in ours and o.startswith(AKU_START) and o not in ours[p]:
            yield replace(unknown_term(o, is_class=p != SH.path), focus=s, path=p, value=o)
        elif p == SH.js:
            doubts.append(("sh:js is not run; write it in SHACL Core or SPARQL", "no JavaScript"))
        elif p == OWL.imports and o not in known and not any(o in each.nodes for each in given):
            message = f"owl:imports {o} is not followed; pass a copy with --shapes"
            doubts.append((message, "every file of shapes given by name"))
        for message, expected in filter(None, doubts):
            yield Violation(
                message=message,
                focus=s,
                path=p,
                value=o,
                severity=SH.Warning,
                expected=expected,
                cause=message,
            )


def _is_undescribed(shape: Term, given: Sequence[Document]) -> bool:
    return shape not in shape_nodes() and not any(
        shape in each.nodes or shape in each.blank_labels for each in given
    )


def _undescribed(shape: Term, shapes: Document) -> tuple[str, str]:
    message = f"the shape {shapes.name_of(shape)} is nowhere described, so every value meets it"
    if meant := nearest(shape[1:-1], shapes.nodes.keys() - shapes.blank_labels.keys()):
        return f"{message}; did you mean {shapes.name_of(meant)}?", shapes.name_of(meant)
    return f"{message}; pass its file with --shapes", "a shape that is described"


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


def _iris(document: Document) -> dict[Term, Term]:
    return {blank_node_for(iri): iri for iri in document.blank_labels}


def _namer(document: Document) -> Callable[[Term], str]:
    """Names for the terms of `_with_blank_nodes`."""
    return lambda term: "[]" if term[0] == "_" else document.name_of(term)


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
