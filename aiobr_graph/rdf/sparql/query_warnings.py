"""Slips that SPARQL answers with no rows and no error."""

import re
from collections.abc import Iterator
from typing import Any

from pyoxigraph import NamedNode, Store

from aiobr_graph.rdf.sparql.json_function import json_path
from aiobr_graph.rdf.sparql.query_forms import words_of
from aiobr_graph.rdf.terms import AKU, RDFS, Term, first
from aiobr_graph.rdf.validation.term_checks import local_name, nearest
from aiobr_graph.rdf.validation.violations import short_name
from aiobr_graph.rdf.vocabulary import AKU_START, vocabulary
from aiobr_graph.text.phrasing import clipped, listed

_ON_TEXT = frozenset(
    "contains strstarts strends strbefore strafter strlen substr ucase lcase regex replace concat"  # noqa: SIM905
    " encode_for_uri group_concat md5 sha1 sha256 sha384 sha512".split()
)
_FLAGS_PLACE = {"regex": 2, "replace": 3}
_QUOTES = "\"'"


def query_warnings(text: str, store: Store) -> tuple[str, ...]:
    """For a query that parses."""
    words = ["", *words_of(text), "", "", ""]
    found = [*_unknown_terms(words, store), *_not_text(words), *_bad_arguments(words)]
    return tuple(dict.fromkeys(found))


def _unknown_terms(words: list[str], store: Store) -> Iterator[str]:
    known = {**vocabulary().classes, **vocabulary().properties}
    for term in dict.fromkeys(words):
        is_ours = term.startswith(AKU_START) and term not in (f"{AKU_START}>", AKU.get)
        if is_ours and term not in known and not _is_used(term, store):
            meant = [short_name(each) for each in _meant(term)]
            advice = f"; did you mean {listed(meant, 'or')}?" if meant else ""
            yield f"{short_name(term)} is not a term of the vocabulary, so nothing has it{advice}"


def _is_used(term: Term, store: Store) -> bool:
    node = NamedNode(term[1:-1])
    patterns = ((node, None, None), (None, node, None), (None, None, node))
    return any(next(store.quads_for_pattern(*each), None) for each in patterns)


def _meant(term: Term) -> list[Term]:
    """The term that is spelt most like it, or else those whose definitions use its word most."""
    name = local_name(term[1:-1])
    kindred = vocabulary().classes if name[:1].isupper() else vocabulary().properties
    if near := nearest(name, kindred) or nearest(name, vocabulary().classes):
        return [near]
    word = re.compile(rf"\b{re.escape(name)}\b", re.IGNORECASE)
    uses = {each: len(word.findall(first(kindred[each], RDFS.comment) or "")) for each in kindred}
    most = max(uses.values())
    best = [each for each in uses if uses[each] == most]
    return best if most and len(best) <= 3 else []


def _not_text(words: list[str]) -> Iterator[str]:
    """JSON and IRIs, where they are taken for text."""
    known = vocabulary()
    kinds = {}
    for n, word in enumerate(words):
        if word in known.properties and words[n - 1][:1] == "?":
            kinds[words[n - 1]] = "an IRI"
        if word in known.links and words[n + 1][:1] == "?":
            kinds[words[n + 1]] = "an IRI"
        elif word in known.json_valued and words[n - 1] != "^":
            if words[n + 1][:1] == "?":
                kinds[words[n + 1]] = "JSON"
            elif _is_text(words, n + 1):
                yield f"{short_name(word)} is JSON, which no text equals; use aku:get, or STR()"
    for n, word in enumerate(words):
        if word in _ON_TEXT and words[n + 1] == "(":
            for argument in _arguments(words, n):
                if len(argument) == 1 and (kind := kinds.get(argument[0])):
                    yield _needs_str(argument[0], kind, f"{word.upper()} takes only text")
        elif word == "=":
            sign = "!=" if words[n - 1] == "!" else "="
            left, right = n - len(sign), n + 1
            for one, other in ((left, right), (right, left)):
                if kinds.get(words[one]) == "JSON" and (sign == "!=" or _is_text(words, other)):
                    yield _needs_str(words[one], "JSON", f"{sign} cannot compare that")
        elif word in ("<", ">"):
            for near in (words[n - 1], words[n + 1 + (words[n + 1] == "=")]):
                if kinds.get(near) == "JSON":
                    yield _needs_str(near, "JSON", f"{word} cannot compare that")


def _needs_str(variable: str, kind: str, reason: str) -> str:
    inside = f', or aku:get({variable}, "$.key") for a value in it' if kind == "JSON" else ""
    return f"{variable} is {kind}, and {reason}; write STR({variable}){inside}"


def _is_text(words: list[str], n: int) -> bool:
    return words[n].startswith(tuple(_QUOTES)) and words[n + 1] != "^"


def _bad_arguments(words: list[str]) -> Iterator[str]:
    """Patterns and paths, where they are written in the query."""
    for n, word in enumerate(words):
        if (word not in _FLAGS_PLACE and word != AKU.get) or words[n + 1] != "(":
            continue
        given = [
            each[0] if len(each) == 1 and each[0][0] in _QUOTES else None
            for each in _arguments(words, n)
        ]
        if word == AKU.get and len(given) != 2:
            yield 'aku:get takes the JSON and a path, as in aku:get(?result, "$.total")'
        elif not given[1]:
            continue
        elif word == AKU.get:
            try:
                json_path(_value(given[1]).value)
            except ValueError as error:
                yield f"{clipped(given[1], 80)} is not JSONPath: {error}"
        else:
            flags = [*given, None, None][_FLAGS_PLACE[word]] or '""'
            if _value(f'REGEX("", {given[1]}, {flags})') is None:
                reason = _regex_fault(_value(given[1]).value, _value(flags).value)
                yield f"{clipped(given[1], 80)} is not a valid regular expression: {reason}"


def _regex_fault(pattern: str, flags: str) -> str:
    if set(flags) - set("smixq"):
        return "the flags are s, m, i, x and q"
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        return str(error)
    return "SPARQL has no look-ahead, look-behind or back-reference, and { must be escaped"


def _value(expression: str) -> Any:
    rows: Any = Store().query(f"SELECT ({expression} AS ?value) {{}}")
    return next(rows)[0]


def _arguments(words: list[str], function: int) -> list[list[str]]:
    arguments: list[list[str]] = [[]]
    depth = 0
    for word in words[function + 2 :]:
        depth += (word == "(") - (word == ")")
        if depth < 0:
            break
        if word in (",", ";") and not depth:
            arguments.append([])
        elif word != "distinct":
            arguments[-1].append(word)
    return arguments
