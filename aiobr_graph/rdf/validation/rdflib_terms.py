"""Terms to and from rdflib, which both engines speak, with no literal respelt."""

import logging
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import pyoxigraph
import rdflib

from aiobr_graph.rdf.terms import Term, text, value_of
from aiobr_graph.rdf.validation.violations import Violation, violations_in

# rdflib's settings and SPARQL parser, and pyshacl's functions, are global.
_ONE_AT_A_TIME = threading.Lock()
_DATE, _TIME = r"-?\d{4,}-\d\d-\d\d", r"([01]\d|2[0-4]):[0-5]\d:[0-5]\d(\.\d+)?"
_ZONE, _DECIMAL = r"(Z|[+-]((0\d|1[0-3]):[0-5]\d|14:00))", r"[+-]?(\d+\.?\d*|\.\d+)"
_INTEGERS = """integer long int short byte unsignedLong unsignedInt unsignedShort unsignedByte
    nonNegativeInteger positiveInteger nonPositiveInteger negativeInteger"""
_SECONDS = r"(T(?=.)(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?"
# rdflib takes whatever Python can parse: a date for a dateTime, `1_000`, `infinity`.
_LEXICAL_SPACES = {
    rdflib.XSD[name]: re.compile(pattern, re.ASCII)
    for names, pattern in {
        _INTEGERS: r"[+-]?\d+",
        "decimal": _DECIMAL,
        "double float": rf"{_DECIMAL}([eE][+-]?\d+)?|[+-]?INF|NaN",
        "boolean": "true|false|1|0",
        "dateTime": f"{_DATE}T{_TIME}{_ZONE}?",
        "dateTimeStamp": f"{_DATE}T{_TIME}{_ZONE}",
        "date": f"{_DATE}{_ZONE}?",
        "time": f"{_TIME}{_ZONE}?",
        "gYear": rf"-?\d{{4,}}{_ZONE}?",
        "gYearMonth": rf"-?\d{{4,}}-(0[1-9]|1[0-2]){_ZONE}?",
        "duration": rf"-?P(?=.)(\d+Y)?(\d+M)?(\d+D)?{_SECONDS}",
        "dayTimeDuration": rf"-?P(?=.)(\d+D)?{_SECONDS}",
        "yearMonthDuration": r"-?P(?=.)(\d+Y)?(\d+M)?",
    }.items()
    for name in names.split()
}
_MOMENTS = {rdflib.XSD[name] for name in ("dateTime", "date", "time")}
_YEAR, _END_OF_DAY = re.compile(r"\A-?\d{4,}"), re.compile(r"24:00:00(?!\.0*[1-9])")
_STAMP = rdflib.XSD.dateTimeStamp
_NO_DATA = pyoxigraph.Store()


def is_well_formed(node: object) -> bool:
    """Whether it is a literal whose text is of its datatype, as XSD defines that."""
    if not isinstance(node, rdflib.Literal):
        return False
    if node.datatype is None or not (space := _LEXICAL_SPACES.get(node.datatype)):
        return not node.ill_typed
    if not space.fullmatch(node):
        return False
    if node.datatype == _STAMP:
        return is_well_formed(rdflib.Literal(str(node), datatype=rdflib.XSD.dateTime))
    if node.ill_typed and node.datatype in _MOMENTS:
        # Python has no year before 1 or after 9999, and no 24:00:00. The calendar repeats itself.
        usual = _YEAR.sub(lambda year: str(2000 + int(year[0][-4:]) % 400), node)
        node = rdflib.Literal(_END_OF_DAY.sub("00:00:00", usual), datatype=node.datatype)
    return not node.ill_typed


def sparql_holds(left: object, sign: str, right: object) -> bool:
    return bool(_NO_DATA.query(f"ASK {{ FILTER ({term_of(left)} {sign} {term_of(right)}) }}"))


def rdflib_node(term: Term) -> Any:
    return _literal(term) if term[0] == '"' else _resource(term)


@lru_cache(maxsize=2**14)
def _resource(term: Term) -> rdflib.term.Identifier:
    return rdflib.URIRef(term[1:-1]) if term[0] == "<" else rdflib.BNode(term[2:])


def _literal(term: Term) -> rdflib.Literal:
    end = term.rindex('"') + 1
    language = term[end + 1 :] if term[end : end + 1] == "@" else None
    datatype = _resource(term[end + 2 :]) if term[-1] == ">" else None
    return rdflib.Literal(value_of(term[:end]), language, datatype, normalize=False)


def results_in(report: rdflib.Graph) -> list[Violation]:
    return violations_in((term_of(s), term_of(p), term_of(o)) for s, p, o in report)


def term_of(node: object) -> Term:
    if not isinstance(node, rdflib.Literal):
        return f"_:{node}" if isinstance(node, rdflib.BNode) else f"<{node}>"
    if node.language:
        return f"{text(str(node))}@{node.language}"
    return f"{text(str(node))}^^<{node.datatype}>" if node.datatype else text(str(node))


@contextmanager
def exact_and_quiet() -> Iterator[None]:
    """Literals keep their spelling, and no traceback is logged for what a result reports."""
    loggers = [logging.getLogger(name) for name in ("rdflib.term", "pyshacl-validate")]
    with _ONE_AT_A_TIME, warnings.catch_warnings(action="ignore"):
        normalize, disabled = rdflib.NORMALIZE_LITERALS, [logger.disabled for logger in loggers]
        rdflib.NORMALIZE_LITERALS = False
        for logger in loggers:
            logger.disabled = True
        try:
            yield
        finally:
            rdflib.NORMALIZE_LITERALS = normalize
            for logger, before in zip(loggers, disabled, strict=True):
                logger.disabled = before
