"""Terms to and from rdflib, which both engines speak, with no literal respelt."""

import logging
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import rdflib

from aiobr_graph.rdf.terms import Term, text, value_of
from aiobr_graph.rdf.validation.violations import Violation, violations_in

# rdflib's settings and SPARQL parser, and pyshacl's functions, are global.
_ONE_AT_A_TIME = threading.Lock()
_DATE, _TIME = r"-?\d{4,}-\d\d-\d\d", r"\d\d:\d\d:\d\d(\.\d+)?"
_ZONE, _DECIMAL = r"(Z|[+-]\d\d:\d\d)", r"[+-]?(\d+\.?\d*|\.\d+)"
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


class _Literal(rdflib.Literal):
    @property
    def ill_typed(self) -> bool | None:
        space = _LEXICAL_SPACES.get(self.datatype) if self.datatype else None
        return bool(space and not space.fullmatch(self)) or super().ill_typed

    def __le__(self, other: object) -> bool:
        # Values that cannot be compared break sh:lessThanOrEquals; rdflib's would crash pyshacl.
        return super().__le__(other) is True


def rdflib_node(term: Term) -> rdflib.term.Identifier:
    if term[0] != '"':
        return rdflib.URIRef(term[1:-1]) if term[0] == "<" else rdflib.BNode(term[2:])
    end = term.rindex('"') + 1
    language = term[end + 1 :] if term[end : end + 1] == "@" else None
    datatype = term[end + 3 : -1] if term[-1] == ">" else None
    return _Literal(value_of(term[:end]), language, datatype, normalize=False)


def results_in(report: rdflib.Graph) -> list[Violation]:
    return violations_in((_term(s), _term(p), _term(o)) for s, p, o in report)


def _term(node: object) -> Term:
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
