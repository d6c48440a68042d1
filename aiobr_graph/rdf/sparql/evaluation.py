"""Running a checked query on an Oxigraph store, and reading its results as Python values."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from pyoxigraph import Literal, NamedNode, QueryBoolean, QuerySolutions, RdfFormat, Store

from aiobr_graph.model.errors import QueryError
from aiobr_graph.rdf import terms
from aiobr_graph.rdf.sparql import query_forms
from aiobr_graph.rdf.sparql.graph_subqueries import in_each_graph
from aiobr_graph.rdf.sparql.json_function import GET, getter
from aiobr_graph.rdf.sparql.parameters import substitute
from aiobr_graph.rdf.terms import XSD, Term, Triple
from aiobr_graph.text.names import PREFIXES

_STRING = NamedNode(XSD.string[1:-1])


class Query(NamedTuple):
    """A text that only reads the store. Without graphs, it reads the union of all."""

    text: str
    union: bool = True
    default_graphs: tuple[str, ...] | None = None
    named_graphs: tuple[str, ...] | None = None


def prepare(text: str, parameters: Mapping[str, Term] | None = None) -> Query:
    """Fill in the parameters, and refuse what would write, use the network or crash."""
    return _prepare(text, tuple(sorted((parameters or {}).items())))


@lru_cache(maxsize=256)
def _prepare(text: str, parameters: tuple[tuple[str, Term], ...]) -> Query:
    text = terms.well_formed(text.removeprefix("\ufeff"))
    query_forms.query_form(text)
    if parameters:
        text = substitute(text, dict(parameters))
    query_forms.refuse_network(text)
    return Query(text, union=not query_forms.names_its_dataset(text))


def start_query(
    store: Store, query: Query, read_artifact: Callable[[str], bytes] | None = None
) -> Any:
    options: dict[str, Any] = {"prefixes": query_forms.QUERY_PREFIXES}
    if read_artifact and "get" in query.text:
        options["custom_functions"] = {GET: getter(store, read_artifact)}
    try:
        if query.default_graphs is None and query.named_graphs is None:
            options["use_default_graph_as_union"] = query.union
        else:
            options["default_graph"] = [NamedNode(graph) for graph in query.default_graphs or ()]
            options["named_graphs"] = [NamedNode(graph) for graph in query.named_graphs or ()]
        if (text := in_each_graph(query.text, store)) != query.text:
            # A fault is told at its place in the text as it was written.
            Store().query(query.text, **options)
        return store.query(text, **options)
    except SyntaxError as error:
        raise query_forms.syntax_error(error) from None
    except ValueError as error:
        raise QueryError(f"the query's dataset is not named by IRIs: {error}") from None


def python_value(term: Any) -> Any:
    if term is None:
        return None
    if type(term) is Literal:
        datatype = term.datatype
        return term.value if datatype == _STRING else terms.typed_value(term.value, datatype.value)
    return term.value if type(term) is NamedNode else str(term)


def python_results(results: Any, value: Callable[[Any], Any] = python_value) -> Any:
    """Rows by name for SELECT, a bool for ASK, an rdflib Graph for CONSTRUCT and DESCRIBE."""
    if isinstance(results, QuerySolutions):
        names = [variable.value for variable in results.variables]
        return [dict(zip(names, map(value, row), strict=True)) for row in results]
    if isinstance(results, QueryBoolean):
        return bool(results)
    return rdflib_graph(results.serialize(format=RdfFormat.N_TRIPLES))


def rdflib_graph(ntriples: bytes) -> Any:
    import rdflib

    graph = rdflib.Graph().parse(data=ntriples, format="nt")
    for prefix, namespace in PREFIXES.items():
        graph.bind(prefix, namespace)
    return graph


def stored_term(term: Any) -> Term:
    """An Oxigraph term as the journal spells it."""
    if type(term) is not Literal:
        return str(term)
    if term.language:
        return f"{terms.text(term.value)}@{term.language}"
    return terms.text(term.value) + ("" if term.datatype == _STRING else f"^^{term.datatype}")


def stored_triples(results: Any) -> list[Triple]:
    return [(str(t.subject), str(t.predicate), stored_term(t.object)) for t in results]
