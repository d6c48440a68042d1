"""A user's RDF document: read into normalised quads that know their lines."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from pyoxigraph import NamedNode, RdfFormat

from aiobr_graph.collector import without_collection
from aiobr_graph.files.context_folder import ContextFiles
from aiobr_graph.files.limits import MAX_CHARACTERS
from aiobr_graph.files.sources import Source
from aiobr_graph.model.errors import UsageError
from aiobr_graph.model.validation import Finding
from aiobr_graph.rdf.parsing import markup
from aiobr_graph.rdf.parsing.literals import NO_BASE, Quad, Statements
from aiobr_graph.rdf.parsing.normalization import blank_node_iris, normalise
from aiobr_graph.rdf.parsing.turtle import read_rdf_xml, read_turtle
from aiobr_graph.rdf.terms import RDF, SH, Description, Term, Triple, by_subject, text, well_formed
from aiobr_graph.rdf.validation.violations import Violation, distinct, explain, short_name
from aiobr_graph.rdf.vocabulary import AKU_START, OWL
from aiobr_graph.text.names import BASE_SCHEME, PREFIXES

if TYPE_CHECKING:
    from aiobr_graph.rdf.parsing.context_loader import ContextLoader

_SYNTAXES = {
    "turtle": RdfFormat.TURTLE,
    "trig": RdfFormat.TRIG,
    "ntriples": RdfFormat.N_TRIPLES,
    "nquads": RdfFormat.N_QUADS,
}
FORMATS = ("jsonld", *_SYNTAXES)
_SUFFIXES = (".jsonld", ".json-ld", ".ttl", ".trig", ".nt", ".nq", ".nquads")
_XML_SUFFIXES = (".rdf", ".rdfs", ".owl", ".xml")
_HTML_SUFFIXES = (".html", ".htm", ".xhtml")
# Turtle may begin with an IRI, but that has no attribute.
_XML_START = re.compile(r"\s*<(?:\?xml|!--|!DOCTYPE|[\w:.-]+\s+[\w:.-]+\s*=)")
_HTML_START = re.compile(
    r"(?>\s+|<\?.*?>|<!--.*?-->)*+<(?:!doctype\s+html|html>|(?:html|head|meta|script|div)\s)",
    re.IGNORECASE | re.DOTALL,
)
_JSON_SUFFIXES = (".jsonld", ".json-ld", ".json", ".jsonl")
_JSON_START = re.compile(r'[\s\[]*\{\s*["}]|\s*\[\s*\]\s*\Z')
_JSONLD_KEY = re.compile(r'"@(?:context|graph|id|type)"\s*:')
_HEAD = 2**16
_LOCAL_NAME = re.compile(r"\w([\w.-]*[\w-])?")
_ABOUT_DATA = (OWL.Ontology, SH.NodeShape, "<http://rdfs.org/ns/void#Dataset>")


@dataclass(frozen=True, kw_only=True)
class Document:
    """Quads spelt as `terms` spells them, each once, with no blank node.

    `blank_labels` has the document's own label for each IRI that stands for a blank node.
    """

    name: str
    quads: list[Quad]
    losses: tuple[Violation, ...] = ()
    blank_labels: Mapping[Term, str] = field(default_factory=dict)
    prefixes: Mapping[str, str] = field(default_factory=dict)
    line_of_quad: Callable[[int], int | None] = field(default=lambda _: None, repr=False)

    @property
    def findings(self) -> list[Finding]:
        """What reading lost. `check_document` repeats these."""
        return [finding for finding, _ in self.results(distinct(self.losses))]

    @cached_property
    def triples(self) -> list[Triple]:
        """The union of its graphs."""
        return list(dict.fromkeys([quad[:3] for quad in self.quads]))

    @cached_property
    def nodes(self) -> dict[Term, Description]:
        return by_subject(self.triples)

    @cached_property
    def uses_our_terms(self) -> bool:
        return any((o if p == RDF.type else p).startswith(AKU_START) for _, p, o, _ in self.quads)

    @property
    def holds_no_data(self) -> bool:
        """Whether it is only a context, an ontology, shapes or VoID, as a published site has."""
        if self.losses or self.uses_our_terms:
            return False
        return not self.quads or any(
            p == RDF.type and o in _ABOUT_DATA for _, p, o, _ in self.quads
        )

    def with_quads(self, quads: Mapping[Quad, int]) -> "Document":
        """A copy with these quads, each at the line of the original quad whose index it has."""
        origins = list(quads.values())
        return replace(
            self, quads=list(quads), line_of_quad=lambda n: self.line_of_quad(origins[n])
        )

    def line(
        self, node: Term, predicate: Term | None = None, value: Term | None = None
    ) -> int | None:
        """The line of a triple, else of the node's property, else of the node or a link to it."""
        mentions = [(self.quads[index], index) for index in self._mentions.get(node, ())]
        if not mentions:
            return None
        _, index = min(
            mentions,
            key=lambda each: (
                each[0][0] != node,
                each[0][1] != predicate,
                each[0][1:3] != (predicate, value),
                each[0][1] != RDF.type,
            ),
        )
        return self.line_of_quad(index)

    def name_of(self, term: Term) -> str:
        """A node as the document's author would know it."""
        label = self.blank_labels.get(term, term)
        if label.startswith("_:"):
            named = {"=": f"_:{text(label[3:])[1:-1]}", "!": text(label[3:])[1:-1], "#": "[]"}
            return named.get(label[2], "[]" if len(label) > 30 else label)
        if term.startswith(f"<{BASE_SCHEME}"):
            return term[1:-1]
        name = short_name(term)
        if term == f"<{name}>":
            for prefix, namespace in self.prefixes.items():
                local = name[len(namespace) :]
                if name.startswith(namespace) and _LOCAL_NAME.fullmatch(local):
                    return name if prefix in PREFIXES else f"{prefix}:{local}"
        return name.removeprefix(NO_BASE)

    def results(self, violations: Iterable[Violation]) -> list[tuple[Finding, Violation]]:
        """Each violation in words, with its file and line, in the order of the lines."""
        results = [(self.finding(each), each) for each in violations]
        return sorted(results, key=lambda result: result[0].line or 0)

    def finding(self, violation: Violation) -> Finding:
        if violation.line is None and violation.focus:
            line = self.line(violation.focus, violation.path, violation.value)
            violation = replace(violation, line=line)
        return replace(explain(violation, self.nodes, self.name_of), file=self.name)

    @cached_property
    def _mentions(self) -> dict[Term, list[int]]:
        mentions: dict[Term, list[int]] = {}
        for index, (s, _, o, _) in enumerate(self.quads):
            mentions.setdefault(s, []).append(index)
            mentions.setdefault(o, [index])
        return mentions


def is_document(source: Source) -> bool:
    """Whether a file's name, with a look at its text where that is not enough, says it is RDF."""
    suffix = _suffix(source)
    if suffix in _HTML_SUFFIXES:
        with source.open(strict=False) as stream:
            text = stream.read(MAX_CHARACTERS)
        return "ld+json" in text.lower() and bool(markup.Page(text).scripts)
    if suffix in _XML_SUFFIXES:
        return suffix != ".xml" or (PREFIXES["rdf"] in (head := _head(source)) and ":RDF" in head)
    if suffix in _SUFFIXES:
        return True
    return suffix in _JSON_SUFFIXES and bool(_JSONLD_KEY.search(_head(source)))


@without_collection()
def read_document(
    source: Source,
    *,
    contexts: "ContextFiles | ContextLoader | None" = None,
    fetch_contexts: bool = False,
    format: str | None = None,
    base: str | None = None,
    relative_iris: bool = False,
) -> Document:
    """Read JSON-LD, also from HTML, or RDF/XML or one of Turtle's family, as the content says.

    Raises UnreadableError for a fault of syntax, or a context that may not be read.
    `relative_iris` lets Turtle do without a base, as files of shapes often do.
    Documents that share a `ContextLoader` have each context processed once.
    """

    if format not in (None, *FORMATS):
        raise UsageError(f"{format!r} is not one of the formats {', '.join(FORMATS)}")
    try:
        base = NO_BASE if base is None else NamedNode(base).value
    except ValueError as error:
        raise UsageError(f"the base {base!r} is not an absolute IRI: {error}") from None
    head, name = "" if format else _head(source), source.name
    if format == "jsonld" or (not format and _is_json(source, head)):
        is_whole = 0 < len(head) < _HEAD and well_formed(head) == head
        json = head if is_whole else source.read()
        statements = _read_jsonld(json, name, base, contexts, fetch=fetch_contexts)
    elif _HTML_START.match(head) or (not format and _suffix(source) in _HTML_SUFFIXES):
        page = markup.Page(markup.markup_text(source))
        base = urljoin(base, page.base or "")
        base = base if ":" in base else NO_BASE
        statements = _read_jsonld(page.json(name), name, base, contexts, fetch=fetch_contexts)
    elif _XML_START.match(head):
        xml = markup.rdf_xml(markup.markup_text(source), name)
        statements = read_rdf_xml(xml, name, base, relative=relative_iris)
    else:
        guesses = ["nquads", "trig"] if _suffix(source) in (".nq", ".nt") else ["trig", "nquads"]
        syntaxes = [_SYNTAXES[name] for name in ([format] if format else guesses)]
        statements = read_turtle(source, syntaxes, base, relative=relative_iris)
    return _document(name, statements)


def _read_jsonld(
    text: str, name: str, base: str, contexts: "ContextFiles | ContextLoader | None", *, fetch: bool
) -> Statements:
    from aiobr_graph.rdf.parsing import jsonld
    from aiobr_graph.rdf.parsing.context_loader import OFFLINE, ContextLoader

    if not isinstance(contexts, ContextLoader):
        contexts = ContextLoader(contexts or {}, fetch=fetch) if contexts or fetch else OFFLINE
    return jsonld.read_jsonld(text, name, base, contexts)


def _suffix(source: Source) -> str:
    return PurePath(source.name.lower().removesuffix(".gz")).suffix


def _head(source: Source) -> str:
    with source.open(strict=False) as stream:
        return stream.read(_HEAD)


def _is_json(source: Source, head: str) -> bool:
    if _JSON_START.match(head):
        return True
    return _suffix(source) in _JSON_SUFFIXES and head.lstrip()[:1] not in ("@", "<", "#", "P", "_")


def _document(name: str, statements: Statements) -> Document:
    normal = normalise(statements)
    quads, indexes, line = list(normal), list(normal.values()), statements.line
    losses = statements.losses
    if iris := blank_node_iris(quads):
        get = iris.get
        quads = [(get(s, s), p, get(o, o), g and get(g, g)) for s, p, o, g in quads]
        losses = [
            replace(each, focus=each.focus and get(each.focus, each.focus)) for each in losses
        ]
    return Document(
        name=name,
        quads=quads,
        losses=tuple(losses),
        blank_labels={iri: label for label, iri in iris.items()},
        prefixes=statements.prefixes,
        line_of_quad=lambda index: line(indexes[index]),
    )
