"""Giving every spelling of the same `aku:` data the same quads, with IRIs for its blank nodes.

Other vocabularies stay as given.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from operator import itemgetter

from aiobr_graph.rdf import terms
from aiobr_graph.rdf.parsing.literals import (
    LossError,
    Quad,
    Statements,
    canonical,
    comparable,
    iri_term,
)
from aiobr_graph.rdf.terms import RDF, RDFS, XSD, Term
from aiobr_graph.rdf.vocabulary import AKU_START, vocabulary
from aiobr_graph.text.names import expand

_ANY_TEXT = ('"', XSD.anyURI)

GENID = "urn:aiobr:genid:"
_SPARE_WORK = 500_000
_WORK_AN_EDGE = 8

_Edges = dict[Term, list[tuple[str, Term]]]


def normalise(statements: Statements) -> dict[Quad, int]:
    """Each quad once, with its index among the statements. Losses are added to theirs."""
    quads = _without_lists(statements.quads)
    known = vocabulary()
    predicates = set(map(itemgetter(1), statements.quads))
    # PROV is shared with other vocabularies, whose nodes are left as they are.
    shared = predicates & known.links.union(known.datatypes).difference(known.properties)
    unsettled = {p for p in predicates if p.startswith(AKU_START)} - statements.settled | shared
    implied = _implied_types(quads) if RDFS.subClassOf in predicates else {}
    ours = _our_nodes([*quads.values(), *implied]) if shared else set()
    respell = cache(lambda p, o: _respelt(p, o, statements.prefixes))
    normal: dict[Quad, int] = {}
    for index, quad in quads.items():
        if (
            quad[1] in unsettled
            and quad[2][0] == '"'
            and (quad[1] not in shared or quad[0] in ours)
        ):
            s, p, o, g = quad
            try:
                quad = s, p, respell(p, o), g
            except LossError as loss:
                statements.losses.append(loss.at(s, p, statements.line(index)))
                continue
        normal.setdefault(quad, index)
    for quad, index in implied.items():
        normal.setdefault(quad, index)
    return normal


def _our_nodes(quads: Iterable[Quad]) -> set[Term]:
    return {s for s, p, o, _ in quads if (o if p == RDF.type else p).startswith(AKU_START)}


def _implied_types(quads: Mapping[int, Quad]) -> dict[Quad, int]:
    """An instance of the document's subclass of a class of ours is an instance of ours."""
    below: dict[Term, list[Term]] = {}
    for s, p, o, _ in quads.values():
        if p == RDFS.subClassOf:
            below.setdefault(o, []).append(s)
    implied: dict[Quad, int] = {}
    for kind in vocabulary().classes:
        if kinds := set(_subclasses(kind, dict(below))):
            implied |= {
                (s, p, kind, g): index
                for index, (s, p, o, g) in quads.items()
                if p == RDF.type and o in kinds
            }
    return implied


def _subclasses(kind: Term, below: dict[Term, list[Term]]) -> Iterator[Term]:
    pending = list(below.pop(kind, ()))
    for each in pending:
        yield each
        pending += below.pop(each, ())


def _respelt(predicate: Term, literal: Term, prefixes: Mapping[str, str]) -> Term:
    if predicate in vocabulary().links:
        if not literal.endswith(_ANY_TEXT):
            return literal
        written = terms.value_of(literal)
        prefix, colon, rest = written.partition(":")
        iri = prefixes[prefix] + rest if colon and prefix in prefixes else written
        return iri_term(expand(iri) if iri == iri.strip() else iri)
    wanted = vocabulary().datatypes.get(predicate)
    if literal[-1] == ">" or wanted not in (None, XSD.string):
        return canonical(literal, wanted)
    return literal


def _without_lists(given: list[Quad]) -> dict[int, Quad]:
    """Our properties hold sets, so a list under one stands for its members."""
    quads = dict(enumerate(given))
    if RDF.nil not in map(itemgetter(2), given):
        return quads
    properties = vocabulary().properties
    cells: dict[Term, dict[Term, int]] = {}
    for index, (s, p, _, _) in quads.items():
        if p in (RDF.first, RDF.rest):
            cells.setdefault(s, {})[p] = index
    mentions = Counter(term for s, _, o, _ in given for term in (s, o) if term in cells)
    for index, (s, p, o, g) in enumerate(given):
        if (o in cells or o == RDF.nil) and p in properties:
            members = []
            # A plain cell is mentioned three times: once from outside and by its own two triples.
            while o[0] == "_" and mentions.get(o) == 3 and len(cells[o]) == 2:
                members.append(cells[o])
                o = given[cells[o][RDF.rest]][2]
            if o == RDF.nil:
                del quads[index]
                for cell in members:
                    del quads[cell[RDF.rest]]
                    quads[cell[RDF.first]] = s, p, given[cell[RDF.first]][2], g
    return quads


def blank_node_iris(quads: Sequence[Quad]) -> dict[Term, Term]:
    """An IRI for each blank node. A triple's graph and a value's spelling make no difference.

    RDFC-1.0 takes factorial time on a few dozen look-alike nodes, and Oxigraph's does not say which
    node got which label. Colour refinement does, and its work can be bounded: past the bound, ties
    fall to the document's order, so the IRIs stay unique but may differ between spellings.
    """
    graphs = dict.fromkeys(g for _, _, _, g in quads if g and g[0] == "_")
    if not graphs and not any(s[0] == "_" or o[0] == "_" for s, _, o, _ in quads):
        return {}
    # Plain text and our own values have one spelling already.
    triples = dict.fromkeys(
        (s, p, o if o[-1] == '"' or p.startswith(AKU_START) else comparable(o))
        for s, p, o, _ in quads
    )
    edges: _Edges = {}
    for s, p, o in triples:
        if s[0] == "_":
            edges.setdefault(s, []).append((f"+{p}", o))
        if o[0] == "_":
            edges.setdefault(o, []).append((f"-{p}", s))
    colours = _colours(edges)
    ordered = dict.fromkeys([*sorted(edges, key=colours.__getitem__), *graphs])
    labels = {node: f"b{number}" for number, node in enumerate(ordered)}
    digest = _digest(f"{labels.get(s, s)} {p} {labels.get(o, o)}" for s, p, o in triples)
    return {node: f"<{GENID}{digest}/{label}>" for node, label in labels.items()}


def blank_node_for(iri: Term) -> Term:
    """The blank node that an IRI from `blank_node_iris` stands for."""
    return "_:" + iri[len(GENID) + 1 : -1].replace("/", "")


def _colours(edges: _Edges) -> dict[Term, str]:
    colours = dict.fromkeys(edges, "")
    work = _SPARE_WORK + _WORK_AN_EDGE * sum(map(len, edges.values()))
    tied = list(edges)
    while tied and work > 0:
        work -= sum(len(edges[node]) for node in tied)
        before = len({colours[node] for node in tied})
        colours |= {
            node: _digest(
                [colours[node], *(way + colours.get(end, end) for way, end in edges[node])]
            )
            for node in tied
        }
        sizes = Counter(colours[node] for node in tied)
        tied = [node for node in tied if sizes[colours[node]] > 1]
        if tied and len(sizes) == before:
            # Nothing tells these apart any more, so any one of them can be singled out.
            chosen = min(tied, key=colours.__getitem__)
            colours[chosen] += "*"
    return colours


def _digest(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(sorted(lines)).encode("utf-8", "replace")).hexdigest()[:32]
