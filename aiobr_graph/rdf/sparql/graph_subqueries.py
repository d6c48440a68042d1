"""A subquery inside `GRAPH ?g`, which SPARQL runs in each graph and Oxigraph once over them all."""

from collections.abc import Iterator
from itertools import count

from pyoxigraph import Store

from aiobr_graph.rdf.sparql.query_forms import TOKEN, is_significant


def in_each_graph(text: str, store: Store) -> str:
    """The query with each such pattern written out as a union, with a branch for each graph."""
    if "select" not in text.lower().partition("graph")[2]:
        return text
    tokens = [token for token in TOKEN.findall(text) if is_significant(token) or token.isspace()]
    if not any(_patterns(tokens)):
        return text
    graphs = [str(graph) for graph in store.named_graphs()]
    return _written_out(tokens, graphs, count())


def _patterns(tokens: list[str]) -> Iterator[tuple[int, str, int, int]]:
    """Each outermost one: where it begins, its variable, and where its braces open and close."""
    places = [n for n, token in enumerate(tokens) if is_significant(token)]
    end = -1
    for start, variable, opening in zip(places, places[1:], places[2:], strict=False):
        if start > end and tokens[start].lower() == "graph" and tokens[variable][0] in "?$":
            depth = 0
            for closing in range(opening, len(tokens)):
                depth += (tokens[closing] == "{") - (tokens[closing] == "}")
                if not depth:
                    break
            if any(token.lower() == "select" for token in tokens[opening:closing]):
                end = closing
                yield start, tokens[variable], opening, closing + 1


def _written_out(tokens: list[str], graphs: list[str], copies: Iterator[int]) -> str:
    parts, done = [], 0
    for start, variable, opening, end in _patterns(tokens):
        branches = []
        for graph in graphs:
            # A blank node's label may stand in only one pattern of a query.
            mark = f"_:c{next(copies)}"
            inner = [mark + each[2:] if each[:2] == "_:" else each for each in tokens[opening:end]]
            pattern = _written_out(inner, graphs, copies)
            branches.append(f"{{ GRAPH {graph} {pattern} VALUES {variable} {{ {graph} }} }}")
        # The empty pattern keeps to the graphs of the query's dataset.
        union = _union(branches) if branches else "".join(tokens[opening:end])
        parts += [*tokens[done:start], f"{{ {union} GRAPH {variable} {{}} }}"]
        done = end
    return "".join([*parts, *tokens[done:]])


def _union(branches: list[str]) -> str:
    """Balanced, since Oxigraph would recurse once for each branch of a flat one."""
    if len(branches) == 1:
        return branches[0]
    half = len(branches) // 2
    return f"{{ {_union(branches[:half])} UNION {_union(branches[half:])} }}"
