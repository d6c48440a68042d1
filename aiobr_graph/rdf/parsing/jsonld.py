"""Expanded JSON-LD as quads.

pyld's own conversion rounds numbers, drops bad IRIs in silence and takes most of its time.
"""

from dataclasses import replace
from typing import Any
from urllib.parse import quote

from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.rdf import terms
from aiobr_graph.rdf.parsing.context_loader import ContextError, ContextLoader
from aiobr_graph.rdf.parsing.expansion import Expansion, Place
from aiobr_graph.rdf.parsing.literals import (
    NO_BASE,
    LossError,
    Quad,
    Statements,
    iri_term,
    jsonld_literal,
)
from aiobr_graph.rdf.parsing.located_json import JsonObject, LocatedJson
from aiobr_graph.rdf.terms import RDF, SH, Term
from aiobr_graph.rdf.validation.term_checks import near_class
from aiobr_graph.rdf.validation.violations import Violation
from aiobr_graph.rdf.vocabulary import vocabulary

_IRI_SIGNS = "/?#%:@!$&'()*+,;="


def read_jsonld(text: str, name: str, base: str, loader: ContextLoader) -> Statements:
    json = LocatedJson(text, name)
    expansion = Expansion(loader, base)
    dataset = _Dataset(json, expansion)
    try:
        for number, document in enumerate(json.values):
            # Each line of JSON Lines is a document, with blank nodes of its own.
            dataset.label_suffix = f" ({number + 1})" if number else ""
            for node in expansion.expanded(document):
                dataset.add_node(node, None)
    except ContextError as error:
        raise UnreadableError(f"{name}:{dataset.line(expansion.place)}  {error}") from None
    except RecursionError:
        raise UnreadableError(f"{name}  is nested too deeply") from None
    finally:
        expansion.close()
    return dataset.statements()


def _faulty_name(loss: LossError) -> Term | None:
    if loss.cause == NO_BASE:
        return f"<{NO_BASE}{quote(loss.written or '', _IRI_SIGNS, errors='replace')}>"
    return f"_:!{loss.written}" if loss.written else None


class _Dataset:
    def __init__(self, json: LocatedJson, expansion: Expansion) -> None:
        self.label_suffix = ""
        self._json, self._expansion = json, expansion
        self._quads: list[Quad] = []
        self._stated_by: list[JsonObject] = []
        self._subjects: dict[int, Term] = {}
        self._blanks = 0
        self._losses: list[tuple[Place, LossError, Term]] = []
        # By the item's id. The item is kept, so that the id stays its own.
        self._terms: dict[int, tuple[Term, JsonObject]] = {}

    def statements(self) -> Statements:
        self._terms.clear()
        losses = [(place, loss, SH.Violation) for place, loss in self._expansion.losses]
        if self._json.repeats:
            nodes = {id(e): n for all in self._expansion.origins.values() for n, e, _ in all}
            for owner, name in self._json.repeats:
                message = f"the key {terms.text(name)} is repeated; only its last value is kept"
                place = Place(nodes.get(id(owner)), owner, name, None)
                losses.append((place, LossError(message, "each key once", name), SH.Violation))
        quads, stated_by = self._quads, self._stated_by
        return Statements(
            quads,
            [self._violation(*each) for each in losses + self._losses],
            lambda index: self.line(Place(stated_by[index], None, None, quads[index][1])),
            self._expansion.prefixes,
            settled=vocabulary().json_valued,
        )

    def line(self, place: Place) -> int:
        if isinstance(place.element, dict):
            return self._json.line(place.element, place.name)
        origins = self._expansion.origins.get(id(place.node), [])
        wanted = "@type" if place.predicate == RDF.type else place.name
        for _, element, keys in origins:
            for name in element:
                if (wanted or place.predicate or "") in (keys[name].iri, keys[name].predicate):
                    return self._json.line(element, name)
        return self._json.line(origins[0][1] if origins else None)

    def add_node(self, node: JsonObject, graph: Term | None) -> Term:
        subject = self._subjects[id(node)] = self._subject(node)
        for key, items in node.items():
            if key[0] != "@":
                predicate = iri_term(key)
                for item in items:
                    known = self._terms.get(id(item))
                    if term := known[0] if known else self._object(item, node, predicate, graph):
                        self._quads.append((subject, predicate, term, graph))
                        self._stated_by.append(node)
            elif key != "@id":
                self._add_keyword(node, subject, key, graph)
        return subject

    def _add_keyword(self, node: JsonObject, subject: Term, key: str, graph: Term | None) -> None:
        if key == "@type":
            for name in node[key]:
                try:
                    self._add(node, (subject, RDF.type, self._reference(name), graph))
                except LossError as loss:
                    meant = near_class(loss.written or "")
                    advice = f" (did you mean {meant}?)" if meant else ""
                    loss.message, loss.cause = f"the @type {loss.message}{advice}", None
                    self._lose(node, RDF.type, loss)
        elif key in ("@graph", "@included"):
            for member in node[key]:
                if "@value" in member or "@list" in member:
                    message = f"a value or list in a {key} would be lost"
                    self._lose(node, None, LossError(message, "a node object"), key)
                else:
                    self.add_node(member, subject if key == "@graph" else graph)
        elif key == "@reverse":
            for iri, members in node[key].items():
                for member in members:
                    self._add(node, (self.add_node(member, graph), f"<{iri}>", subject, graph))
        elif key == "@index":
            self._warn(node, None, "an @index is not kept", "no @index")
        else:
            message = f"{key} has no meaning on a node and would be lost"
            self._lose(node, None, LossError(message, "a keyword of a node", key), key)

    def _subject(self, node: JsonObject) -> Term:
        try:
            return self._reference(node["@id"]) if "@id" in node else self._blank()
        except LossError as loss:
            # The node is kept under its faulty name, so that the rest of it is checked too.
            self._lose(node, None, loss, "@id")
            return _faulty_name(loss) or self._blank()

    def _object(
        self, item: JsonObject, node: JsonObject, predicate: Term, graph: Term | None
    ) -> Term | None:
        try:
            if "@list" in item:
                return self._list(item["@list"], node, predicate, graph)
            if "@value" in item:
                term = jsonld_literal(item, as_json=predicate in vocabulary().json_valued)
            elif len(item) == 1 and "@id" in item:
                term = self._reference(item["@id"])
            else:
                return self.add_node(item, graph)
        except LossError as loss:
            self._lose(node, predicate, loss)
            # Shapes still see a relative link, so that the missing base is the only finding.
            return _faulty_name(loss) if loss.cause == NO_BASE and "@id" in item else None
        if item.get("@type") == "@json":
            return term
        value = item.get("@value")
        if isinstance(value, str) and terms.well_formed(value) != value:
            self._warn(node, predicate, "a lone surrogate is read as U+FFFD", "well-formed Unicode")
        elif unkept := [key for key in ("@direction", "@index") if key in item]:
            self._warn(node, predicate, f"a value's {unkept[0]} is not kept", f"no {unkept[0]}")
        elif term[0] != "_":
            self._terms[id(item)] = term, item
        return term

    def _list(
        self, items: list[JsonObject], node: JsonObject, predicate: Term, graph: Term | None
    ) -> Term:
        members = [self._object(item, node, predicate, graph) for item in items]
        rest = RDF.nil
        for member in filter(None, reversed(members)):
            cell = self._blank()
            self._add(node, (cell, RDF.first, member, graph))
            self._add(node, (cell, RDF.rest, rest, graph))
            rest = cell
        return rest

    def _reference(self, iri: Any) -> Term:
        if not isinstance(iri, str):
            raise LossError("a keyword stands where an IRI must, so it would be lost", "an IRI")
        return f"_:={iri[2:]}{self.label_suffix}" if iri.startswith("_:") else iri_term(iri)

    def _blank(self) -> Term:
        self._blanks += 1
        return f"_:#{self._blanks}"

    def _add(self, node: JsonObject, quad: Quad) -> None:
        self._quads.append(quad)
        self._stated_by.append(node)

    def _lose(
        self, node: JsonObject, predicate: Term | None, loss: LossError, key: str | None = None
    ) -> None:
        self._losses.append((Place(node, None, key, predicate), loss, SH.Violation))

    def _warn(self, node: JsonObject, predicate: Term | None, message: str, expected: str) -> None:
        place = Place(node, None, None, predicate)
        self._losses.append((place, LossError(message, expected), SH.Warning))

    def _violation(self, place: Place, loss: LossError, severity: Term) -> Violation:
        found = loss.at(self._subjects.get(id(place.node)), place.predicate, self.line(place))
        return replace(found, severity=severity)
