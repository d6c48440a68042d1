"""Giving a query's variables fixed values.

The terms go into the text, because Oxigraph plans such a query thousands of times better than
one with VALUES or with its own substitutions.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import pyoxigraph

from aiobr_graph.model.errors import QueryError, UsageError
from aiobr_graph.model.json_values import plain
from aiobr_graph.rdf.sparql.query_forms import TOKEN, is_significant
from aiobr_graph.rdf.terms import Term, iri, literal
from aiobr_graph.text.names import BASE_SCHEME


def parameter_term(name: str, value: Any) -> Term:
    """Text is a literal, unless it is an IRI of a ledger; rdflib's and Oxigraph's terms stay."""

    kind = type(value).__name__
    if kind in ("URIRef", "NamedNode"):
        return iri(str(getattr(value, "value", value)))
    if kind == "Literal":
        if isinstance(value, pyoxigraph.Literal):
            return str(value)
        datatype = pyoxigraph.NamedNode(str(value.datatype)) if value.datatype else None
        return str(pyoxigraph.Literal(str(value), language=value.language, datatype=datatype))
    if isinstance(value, str) and value.startswith(BASE_SCHEME):
        try:
            return iri(value)
        except UsageError:
            return literal(value)
    if value is None:
        raise UsageError(f"the parameter {name} is None; leave it out to leave it unbound")
    return literal(value if isinstance(value, datetime) else plain(value))


def substitute(text: str, terms: Mapping[str, Term]) -> str:
    """The query with each of these variables replaced, wherever the grammar has it."""
    tokens = TOKEN.findall(text)
    significant = [n for n, token in enumerate(tokens) if is_significant(token)]
    words = [tokens[n].lower() for n in significant]
    unused = set(terms)
    clause, depth = "", 0
    for at, n in enumerate(significant):
        word, name = words[at], tokens[n][1:]
        if word in ("select", "by", "where", "having", "values") or (word in "{}" and not depth):
            clause, depth = word, 0
        elif word in "()" and clause in ("select", "by"):
            depth += 1 if word == "(" else -1
        elif word[0] in "?$" and name in terms:
            unused.discard(name)
            before = words[max(0, at - 2) : at]
            if before[-1:] == ["as"] or clause == "values":
                raise QueryError(f"?{name} cannot be a parameter: the query gives it a value")
            if before == ["bound", "("]:
                tokens[significant[at - 2]], tokens[n] = "", "true"
            elif clause == "select" and not depth:
                tokens[n] = f"({terms[name]} AS ?{name})"
            elif clause == "by" and not depth:
                tokens[n] = f"({terms[name]})"
            else:
                tokens[n] = f" {terms[name]} "
    if unused:
        raise QueryError(f"the query has no variable ?{min(unused)} for that parameter")
    return "".join(tokens)
