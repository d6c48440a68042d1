"""One graph as Turtle, as JSON-LD that needs no network, and as JSON-LD inside a page."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from pyoxigraph import RdfFormat, parse, serialize

from aiobr_graph.rdf import writing
from aiobr_graph.rdf.terms import Term, Triple, by_subject, ntriples
from aiobr_graph.text.error_kinds import BLANK
from aiobr_graph.text.names import PREFIXES

SITE_PREFIXES = {
    **PREFIXES,
    "dcat": "http://www.w3.org/ns/dcat#",
    "dcterms": "http://purl.org/dc/terms/",
    "owl": "http://www.w3.org/2002/07/owl#",
    "void": "http://rdfs.org/ns/void#",
}


@dataclass(frozen=True)
class Syntax:
    name: str
    suffix: str
    media_type: str
    write: Callable[[Iterable[Triple]], str]


def turtle(triples: Iterable[Triple]) -> str:
    nodes = by_subject(triples).items()
    grouped = ntriples((s, p, o) for s, node in nodes for p, values in node.items() for o in values)
    used = {prefix: iri for prefix, iri in SITE_PREFIXES.items() if f"<{iri}" in grouped}
    quads = parse(grouped, RdfFormat.N_TRIPLES)
    text = (serialize(quads, format=RdfFormat.TURTLE, prefixes=used) or b"").decode()
    # File servers name no encoding for Turtle, and browsers then garble a pattern's blank.
    return text.replace(BLANK, f"\\u{ord(BLANK):04X}")


def jsonld(triples: Iterable[Triple]) -> str:
    return json.dumps(_document(triples), ensure_ascii=False, indent=2) + "\n"


def script_text(triples: Iterable[Triple]) -> str:
    """JSON-LD with no character that could end a script element, or start a comment in it."""
    document = _document(triples)
    # Comunica reads a script's top-level @graph as a named graph, where queries do not look.
    main, *others = document.pop("@graph")
    compact = json.dumps({**document, **main, "@included": others}, separators=(",", ":"))
    return re.sub("[<>&\x7f]", lambda match: f"\\u{ord(match[0]):04x}", compact)


def _document(triples: Iterable[Triple]) -> dict[str, Any]:
    """The export's JSON-LD, which changes no literal, with its one graph made the default."""
    labels: dict[Term, Term] = {}

    def named(term: Term) -> Term:
        # The ontology has blank nodes, to which the parser gives other labels each time.
        return labels.setdefault(term, f"<_:b{len(labels)}>") if term[0] == "_" else term

    graph = [(named(s), p, named(o)) for s, p, o in triples]
    exported = json.loads("".join(writing.jsonld([("", graph)])))
    return {**exported, "@graph": exported["@graph"][0]["@graph"]}


SYNTAXES = (
    Syntax("Turtle", "ttl", "text/turtle", turtle),
    Syntax("JSON-LD", "jsonld", "application/ld+json", jsonld),
)
