"""`aku:get(?json, "$.path")`, a value inside a result or any other JSON."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from pyoxigraph import Literal, NamedNode, Store

from aiobr_graph.model.errors import NotFoundError
from aiobr_graph.model.json_values import as_json
from aiobr_graph.rdf import terms
from aiobr_graph.rdf.terms import AKU, RDF

GET = NamedNode(AKU.get[1:-1])
_JSON, _RESULT, _ARTIFACT = (NamedNode(term[1:-1]) for term in (RDF.JSON, AKU.result, AKU.artifact))


@lru_cache(maxsize=256)
def json_path(path: str) -> Any:
    """Raises ValueError with the reason, if it is not JSONPath."""
    import jsonpath

    try:
        compiled = jsonpath.compile(path)
    except jsonpath.JSONPathError as error:
        raise ValueError(error.args[0]) from None
    if not isinstance(compiled, jsonpath.JSONPath):
        raise ValueError("it is several paths")
    return compiled


def getter(store: Store, read_artifact: Callable[[str], bytes]) -> Callable[..., Any]:
    """The function for one query. As with SPARQL's own, whatever fails is unbound."""

    @lru_cache(maxsize=4)
    def whole(given: Literal) -> Any:
        value = json.loads(given.value) if given.datatype == _JSON else given.value
        if not isinstance(value, str):
            return value
        # A large result is found through its step, so that a query reads none beyond its view.
        if "artifact" in value[-32:]:
            for quad in store.quads_for_pattern(None, _RESULT, given):
                for link in store.quads_for_pattern(quad.subject, _ARTIFACT, None):
                    return as_json(read_artifact(str(link.object)[1:-1]).decode("utf-8", "replace"))
        return as_json(value)

    def get(*arguments: Any) -> Literal | None:
        if [type(each) for each in arguments] != [Literal, Literal]:
            return None
        try:
            path, value = json_path(arguments[1].value), whole(arguments[0])
            # The library would read a text as JSON once more.
            found = path.findall(json.dumps(value) if isinstance(value, str) else value)
        except (ValueError, RecursionError, NotFoundError):
            return None
        if not found:
            return None
        return _literal(found[0] if path.singular_query() else found)

    return get


def _literal(value: Any) -> Literal | None:
    if value is None:
        return None
    lexical, _, datatype = terms.literal(value).rpartition('"')
    kind = NamedNode(datatype[3:-1]) if datatype else None
    return Literal(terms.value_of(f'{lexical}"'), datatype=kind)
