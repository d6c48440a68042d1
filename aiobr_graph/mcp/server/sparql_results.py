"""A SPARQL answer as plain, bounded JSON."""

import json
import math
from contextlib import suppress
from typing import Any

from aiobr_graph.mcp.server.outputs import Answer
from aiobr_graph.mcp.truncation import REPLY_LENGTH, VALUE_LENGTH, clipped, fitting, json_of
from aiobr_graph.model.errors import QueryLimitError
from aiobr_graph.model.queries import QueryAnswer
from aiobr_graph.text.names import PREFIXES

_READERS: dict[str, Any] = {
    PREFIXES["xsd"] + "integer": int,
    PREFIXES["xsd"] + "double": float,
    PREFIXES["xsd"] + "decimal": float,
    PREFIXES["xsd"] + "boolean": lambda text: text in ("true", "1"),
}


def plain_answer(answer: QueryAnswer) -> Answer:
    if answer.form == "graph":
        lines = [line for line in answer.body.decode().split("\n") if line]
        triples = fitting(map(clipped, lines))
        return Answer(triples=triples, total=len(lines), truncated=len(triples) < len(lines))
    document = json.loads(answer.body)
    if answer.form == "ask":
        return Answer(boolean=document["boolean"])
    names, bindings = document["head"]["vars"], document["results"]["bindings"]
    length = max(100, min(VALUE_LENGTH, REPLY_LENGTH // 2 // max(1, len(names))))
    rows = fitting({n: clipped(_value(row.get(n)), length) for n in names} for row in bindings)
    if len(json_of(rows)) > REPLY_LENGTH + 2:
        raise QueryLimitError("even one row is too long for a reply; select fewer variables")
    return Answer(rows=rows, total=len(bindings), truncated=len(rows) < len(bindings))


def _value(term: dict[str, Any] | None) -> Any:
    if term is None:
        return None
    with suppress(KeyError, ValueError):
        value = _READERS[term["datatype"]](term["value"])
        if not isinstance(value, float) or math.isfinite(value):
            return value
    return term["value"]
