"""Writing named graphs as N-Quads, TriG or JSON-LD, a graph at a time and with no literal changed.

pyld would round doubles and large integers, and needs the whole dataset in memory.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from aiobr_graph.rdf.terms import RDF, XSD, Description, Term, Triple, by_subject, value_of
from aiobr_graph.text.names import PREFIXES

Graphs = Iterable[tuple[str, list[Triple]]]

_LOCAL_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
_SMALL_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")


@lru_cache(maxsize=4096)
def _prefixed(term: Term) -> str | None:
    for prefix, namespace in PREFIXES.items():
        if term.startswith(namespace, 1) and _LOCAL_NAME.fullmatch(term[len(namespace) + 1 : -1]):
            return f"{prefix}:{term[len(namespace) + 1 : -1]}"
    return None


def _literal_parts(term: Term) -> tuple[str, str]:
    """The quoted text, and what follows it: nothing, `@language` or `^^<datatype>`."""
    end = term.rindex('"') + 1
    return term[:end], term[end:]


def nquads(graphs: Graphs) -> Iterator[str]:
    for graph, triples in graphs:
        yield "".join([f"{s} {p} {o} <{graph}> .\n" for s, p, o in triples])


def trig(graphs: Graphs) -> Iterator[str]:
    yield "".join(f"@prefix {prefix}: <{namespace}> .\n" for prefix, namespace in PREFIXES.items())
    for graph, triples in graphs:
        nodes = (_turtle_node(subject, node) for subject, node in by_subject(triples).items())
        yield f"\n<{graph}> {{\n{''.join(nodes)}}}\n"


def turtle(triples: Iterable[Triple]) -> str:
    nodes = (_turtle_node(subject, node) for subject, node in by_subject(triples).items())
    return "\n".join([*trig([]), *nodes])


def _turtle_node(subject: Term, node: Description) -> str:
    properties = (
        f"{'a' if p == RDF.type else _turtle_term(p)} {', '.join(map(_turtle_term, objects))}"
        for p, objects in node.items()
    )
    return f"  {_turtle_term(subject)}\n    " + " ;\n    ".join(properties) + " .\n"


def _turtle_term(term: Term) -> str:
    if term[0] == "<":
        return _prefixed(term) or term
    quoted, rest = _literal_parts(term)
    if rest == f"^^{XSD.integer}" and _SMALL_INTEGER.fullmatch(quoted[1:-1]):
        return quoted[1:-1]
    return f"{quoted}^^{_turtle_term(rest[2:])}" if rest.startswith("^^") else term


def jsonld(graphs: Graphs) -> Iterator[str]:
    yield f'{{\n"@context": {json.dumps(PREFIXES)},\n"@graph": ['
    separator = "\n"
    for graph, triples in graphs:
        nodes = (_jsonld_node(subject, node) for subject, node in by_subject(triples).items())
        lines = ",\n  ".join(json.dumps(node, ensure_ascii=False) for node in nodes)
        yield f'{separator}{{"@id": {json.dumps(graph)}, "@graph": [\n  {lines}\n]}}'
        separator = ",\n"
    yield "\n]}\n"


def _jsonld_node(subject: Term, node: Description) -> dict[str, Any]:
    members: dict[str, Any] = {"@id": _jsonld_name(subject)}
    for predicate, objects in node.items():
        classes = predicate == RDF.type and all(term[0] == "<" for term in objects)
        values = [_jsonld_name(term) if classes else _jsonld_value(term) for term in objects]
        members["@type" if classes else _jsonld_name(predicate)] = (
            values if values[1:] else values[0]
        )
    return members


def _jsonld_name(term: Term) -> str:
    return _prefixed(term) or term[1:-1]


def _jsonld_value(term: Term) -> Any:
    if term[0] == "<":
        return {"@id": _jsonld_name(term)}
    quoted, rest = _literal_parts(term)
    lexical = value_of(quoted)
    if not rest:
        return lexical
    if rest[0] == "@":
        return {"@value": lexical, "@language": rest[1:]}
    if rest == f"^^{XSD.integer}" and _SMALL_INTEGER.fullmatch(lexical):
        return int(lexical)
    return {"@value": lexical, "@type": _jsonld_name(rest[2:])}


WRITERS: dict[str, Callable[[Graphs], Iterator[str]]] = {
    "nquads": nquads,
    "trig": trig,
    "jsonld": jsonld,
}
