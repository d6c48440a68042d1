"""What the parsers share: their output, and terms that are exact and in canonical form."""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

import pyoxigraph

from aiobr_graph.files.limits import nests_too_deeply
from aiobr_graph.model.json_values import decode_json
from aiobr_graph.rdf import terms
from aiobr_graph.rdf.terms import RDF, XSD, Term
from aiobr_graph.rdf.validation.violations import Violation, short_name

Quad = tuple[Term, Term, Term, Term | None]

NO_SCHEME = "relative:"
NO_BASE = f"{NO_SCHEME}//document/"
"""Stands in for a missing base, so that a relative IRI can be told apart and reported."""

_INTEGER = re.compile(r"[+-]?[0-9]{1,4000}\Z")
_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?\Z")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,6}0*)?(?:Z|[+-]\d\d:\d\d)?\Z")
_FRACTIONS = (XSD.double, XSD.float, XSD.decimal)
_INTEGERS = (
    *(XSD.integer, XSD.long, XSD.int, XSD.short, XSD.byte),
    *(XSD.unsignedLong, XSD.unsignedInt, XSD.unsignedShort, XSD.unsignedByte),
    *(XSD.nonNegativeInteger, XSD.positiveInteger, XSD.nonPositiveInteger, XSD.negativeInteger),
)
_BOOLEANS = {"1": True, "true": True, "0": False, "false": False}
TEXT_TYPES = (None, XSD.string[1:-1], XSD.anyURI[1:-1])
MAPPED_KEY = "a key that the context maps to an IRI"
"""What is expected where a key would be dropped."""


@dataclass(frozen=True)
class Statements:
    """Quads in the document's order, blank nodes and all. `line` takes a quad's index.

    The literals of the `settled` predicates are already in their one spelling.
    """

    quads: list[Quad]
    losses: list[Violation]
    line: Callable[[int], int | None]
    prefixes: Mapping[str, str] = field(default_factory=dict)
    settled: frozenset[Term] = frozenset()


class LossError(Exception):
    """A value cannot be kept as it was meant. The reader adds the node and the line."""

    def __init__(
        self, message: str, expected: str, written: str | None = None, cause: str | None = None
    ) -> None:
        super().__init__(message)
        self.message, self.expected, self.written, self.cause = message, expected, written, cause

    def at(self, subject: Term | None, predicate: Term | None, line: int | None) -> Violation:
        named = predicate and predicate != RDF.type
        return Violation(
            message=f"{short_name(predicate)}: {self.message}"
            if predicate and named
            else self.message,
            focus=subject,
            path=predicate,
            value=None if self.written is None else terms.text(str(self.written)),
            expected=self.expected,
            line=line,
            cause=self.cause or self.message,
        )


@lru_cache(maxsize=4096)
def iri_term(iri: str) -> Term:
    """The term for an absolute, well-formed IRI."""
    written = iri.removeprefix(NO_BASE).removeprefix(NO_SCHEME)
    if written != iri or ":" not in iri:
        # With "@base": null in its context, a document takes no base from outside.
        advice = ", or give --base" if written != iri else ", or set @base in the context"
        raise LossError(
            f"{terms.text(written)} is a relative IRI and there is no base, so it would be lost;"
            f" write it in full or with a prefix{advice}",
            "an absolute IRI",
            written,
            cause=NO_BASE,
        )
    try:
        pyoxigraph.NamedNode(iri)
    except ValueError as error:
        message = f"{terms.text(written)} is not an IRI ({error}), so it would be lost"
        raise LossError(terms.well_formed(message), "a well-formed IRI", written) from None
    return f"<{iri}>"


def jsonld_literal(item: dict[str, Any], *, as_json: bool) -> Term:
    """An expanded value object's literal. `as_json` is for our properties that hold JSON."""
    value, datatype = item["@value"], item.get("@type")
    if datatype == "@json":
        return json_literal(held_json(value) if as_json else value)
    if isinstance(value, str):
        term = terms.text(value)
    elif isinstance(value, float) and not math.isfinite(value):
        raise LossError(f"{json.dumps(value)} is not a JSON number", "a finite number")
    # JSON-LD tells integers from doubles by value, not by spelling.
    elif (isinstance(value, float) and (value % 1 or abs(value) >= 1e21)) or (
        datatype == XSD.double[1:-1] and not isinstance(value, bool)
    ):
        term = _canonical_double(value)
    else:
        term = terms.literal(int(value) if isinstance(value, float) else value)
    if "@language" in item:
        term += f"@{_language(item['@language'])}"
    elif datatype is not None:
        if not isinstance(datatype, str) or (kind := iri_term(datatype)) == RDF.langString:
            raise LossError("a value has one @type, or else a @language", "a datatype")
        term = term[: term.rindex('"') + 1] + ("" if kind == XSD.string else f"^^{kind}")
    return canonical(term, RDF.JSON) if as_json else term


def _canonical_double(number: float) -> Term:
    """As JSON-LD spells a double, but with all the digits that it needs."""
    digits, exponent = f"{Decimal(repr(number)):E}".split("E")
    whole, _, fraction = digits.partition(".")
    return f'"{whole}.{fraction.rstrip("0") or 0}E{int(exponent) if number else 0}"^^{XSD.double}'


def _language(tag: str) -> str:
    try:
        return str(pyoxigraph.Literal("", language=tag).language)
    except ValueError:
        raise LossError(f"{terms.text(tag)} is not a language tag", "a tag such as en") from None


def json_literal(value: Any) -> Term:
    try:
        return terms.json_value(value)
    except ValueError:
        raise LossError("NaN and Infinity are not JSON numbers", "finite numbers") from None


def held_json(value: Any) -> Any:
    """The object or array that a text holds, or else the value itself."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return _parse_json(value)
        except LossError:
            pass
    return value


def canonical(term: Term, wanted: Term | None) -> Term:
    """A literal in its one spelling, and in the `wanted` datatype where its value fits that."""
    end = term.rindex('"') + 1
    lexical, datatype = terms.value_of(term[:end]), term[end + 2 :] if term[-1] == ">" else None
    if datatype == RDF.JSON:
        return json_literal(_parse_json(lexical))
    number = _number(lexical, datatype)
    if number is not None:
        if wanted == RDF.JSON:
            return json_literal(number)
        if wanted == XSD.integer and number == int(number):
            return terms.integer(int(number))
        if XSD.double in (wanted, datatype) and abs(number) < 1.7e308:
            return terms.double(number)
        return terms.integer(int(number)) if datatype == XSD.integer else term
    if datatype == XSD.boolean and lexical in _BOOLEANS:
        return (json_literal if wanted == RDF.JSON else terms.literal)(_BOOLEANS[lexical])
    is_text = end == len(term)
    if wanted == RDF.JSON and is_text:
        return json_literal(held_json(lexical))
    if wanted == XSD.dateTime and (is_text or datatype in (XSD.dateTime, XSD.dateTimeStamp)):
        return _moment(lexical) or term
    return term


def comparable(term: Term, wanted: Term | None = None) -> Term:
    """Any term, in its one spelling if it has one."""
    try:
        return canonical(term, wanted) if term[0] == '"' else term
    except LossError:
        return term


def _number(lexical: str, datatype: Term | None) -> float | None:
    if datatype in _INTEGERS and _INTEGER.match(lexical):
        return int(lexical)
    if datatype in _FRACTIONS and _NUMBER.match(lexical) and math.isfinite(float(lexical)):
        return float(lexical)
    return None


def _moment(lexical: str) -> Term | None:
    try:
        moment = datetime.fromisoformat(lexical)
        if _MOMENT.match(lexical):
            return terms.moment(moment)
    except (ValueError, OverflowError):
        return None
    # Python would round what is finer than a microsecond.
    return f"{terms.text(lexical)}^^{XSD.dateTime}" if lexical[19:20] == "." else None


def _parse_json(lexical: str) -> Any:
    if nests_too_deeply(lexical):
        raise LossError("its JSON is nested too deeply", "JSON of less depth")
    try:
        return decode_json(lexical)
    except ValueError as error:
        raise LossError(f"its rdf:JSON text is not JSON: {error}", "well-formed JSON") from None
