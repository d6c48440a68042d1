"""RDF terms as their N-Triples text.

The journal stores N-Triples, SHACL reads them and SPARQL accepts the same spelling, so text is
the one form that needs no conversion on the way. Each value has exactly one spelling here, which
lets triples be compared as strings.
"""

import json
import math
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from aiobr_graph.model.errors import UsageError
from aiobr_graph.model.json_values import encode_json
from aiobr_graph.text.names import PREFIXES

Term = str
Triple = tuple[Term, Term, Term]
Description = dict[Term, list[Term]]


class Namespace:
    """Terms by attribute: `AKU.trigger`."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def __getattr__(self, name: str) -> Term:
        if name.startswith("_"):
            raise AttributeError(name)
        term = self.__dict__[name] = f"<{self._prefix}{name}>"
        return term


AKU = Namespace(PREFIXES["aku"])
PROV = Namespace(PREFIXES["prov"])
RDF = Namespace(PREFIXES["rdf"])
RDFS = Namespace(PREFIXES["rdfs"])
XSD = Namespace(PREFIXES["xsd"])
SH_NAMESPACE = "http://www.w3.org/ns/shacl#"
SH = Namespace(SH_NAMESPACE)
INFLUENCES = (PROV.wasInfluencedBy, PROV.wasDerivedFrom)
"""The links to what a node rests on. In PROV-O the second is a kind of the first."""

_SURROGATE = re.compile("[\ud800-\udfff]")
_IRI = re.compile(r'[A-Za-z][A-Za-z0-9+.-]*:[^\x00-\x20<>"{}|^`\\]*\Z')
# JSON's string escapes are a subset of those of N-Triples, and its encoder is written in C.
_quote = json.encoder.encode_basestring
_unquote = json.JSONDecoder(strict=False).raw_decode


def well_formed(value: str) -> str:
    """The text with U+FFFD for each lone surrogate, which no RDF literal can hold."""
    if value.isascii() or not _SURROGATE.search(value):
        return value
    return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def iri(value: str) -> Term:
    """The term for an absolute IRI."""
    if not _IRI.match(value):
        raise UsageError(f"{value!r} is not an absolute IRI")
    return f"<{value}>"


def text(value: str) -> Term:
    return _quote(well_formed(value))


def integer(value: int) -> Term:
    return f'"{value:d}"^^{XSD.integer}'


def double(value: float) -> Term:
    """Spelt as Oxigraph gives it back, so that the journal and the view agree to the letter."""

    value = float(value)
    if math.isfinite(value):
        lexical = repr(value)
        if "e" in lexical:
            import decimal

            lexical = format(decimal.Decimal(lexical), "f")
        lexical = lexical.removesuffix(".0")
    else:
        lexical = "NaN" if math.isnan(value) else "INF" if value > 0 else "-INF"
    return f'"{lexical}"^^{XSD.double}'


def moment(value: datetime) -> Term:
    """A time in UTC. One without a zone is taken as UTC, so that no machine's zone shows."""
    if value.tzinfo is not None:
        value = value.astimezone(UTC).replace(tzinfo=None)
    lexical = value.isoformat()
    return f'"{lexical.rstrip("0") if value.microsecond else lexical}Z"^^{XSD.dateTime}'


def json_text(value: Any) -> str:
    """The one spelling of a JSON value: keys sorted, no spaces, integers exact."""
    return well_formed(encode_json(value))


def json_value(value: Any) -> Term:
    return f"{_quote(json_text(value))}^^{RDF.JSON}"


def literal(value: Any) -> Term:
    """A scalar as an ordinary typed literal, and an array or object as `rdf:JSON`."""
    if isinstance(value, str):
        return text(value)
    if isinstance(value, bool):
        return f'"{str(value).lower()}"^^{XSD.boolean}'
    if isinstance(value, int):
        return integer(value)
    if isinstance(value, float):
        return double(value)
    if isinstance(value, datetime):
        return moment(value)
    return json_value(value)


def value_of(term: Term) -> Any:
    """The Python value of a term. An IRI, or a literal of another datatype, gives its text."""
    if term[0] != '"':
        return term[1:-1] if term[0] == "<" else term
    end = term.rindex('"')
    lexical = term[1:end]
    if "\\" in lexical:
        lexical = _unquote(term)[0]
    return lexical if term[-1] != ">" else typed_value(lexical, term[end + 4 : -1])


def typed_value(lexical: str, datatype: str) -> Any:
    """The Python value of a literal; its text where the datatype is unknown or does not fit."""
    read = _READERS.get(datatype)
    if read is None:
        return lexical
    try:
        return read(lexical)
    except (ValueError, KeyError, RecursionError):
        return lexical


_READERS: dict[str, Any] = {
    XSD.integer[1:-1]: int,
    XSD.double[1:-1]: float,
    XSD.float[1:-1]: float,
    XSD.decimal[1:-1]: float,
    XSD.boolean[1:-1]: {"true": True, "1": True, "false": False, "0": False}.__getitem__,
    XSD.dateTime[1:-1]: datetime.fromisoformat,
    RDF.JSON[1:-1]: json.loads,
}


def ntriples(triples: Iterable[Triple]) -> str:
    return "".join([f"{s} {p} {o} .\n" for s, p, o in triples])


def parse_line(line: str) -> Triple:
    """One line that `ntriples` wrote, without its line end."""
    s, p, o = line.split(" ", 2)
    return s, p, o[:-2]


def parse_ntriples(document: str) -> list[Triple]:
    """The inverse of `ntriples`, and of nothing else: this is no general parser."""
    return [parse_line(line) for line in document.split("\n")[:-1]]


def by_subject(triples: Iterable[Triple]) -> dict[Term, Description]:
    nodes: dict[Term, Description] = {}
    for s, p, o in triples:
        nodes.setdefault(s, {}).setdefault(p, []).append(o)
    return nodes


def members(nodes: Mapping[Term, Description], head: Term) -> list[Term] | None:
    """The members of an RDF list, or None if it is not one."""
    found: list[Term] = []
    while head != RDF.nil:
        cell = nodes.get(head, {})
        if RDF.first not in cell or RDF.rest not in cell or len(found) > len(nodes):
            return None
        found.append(cell[RDF.first][0])
        head = cell[RDF.rest][0]
    return found


def first(node: Description, predicate: Term) -> Any:
    """The Python value of a property that has at most one, or None."""
    terms = node.get(predicate)
    return value_of(terms[0]) if terms else None
