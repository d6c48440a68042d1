"""Spelling changes as SPARQL updates that any server reads alike, in requests of bounded size."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from string import Template

from aiobr_graph.files.package_data import resource_texts

# Virtuoso compiles a request to SQL, and runs out of room at a few thousand triples.
MOST_TRIPLES = 500
MOST_CHARACTERS = 200_000
_ESCAPE = re.compile(r"\\\\[uU]|\\u[0-9a-fA-F]{4}|\\.")


@cache
def _template(name: str) -> Template:
    stem, _, suffix = name.partition(".")
    return Template(resource_texts("queries/mirror", f".{suffix}")[stem].rstrip())


def filled(template: str, /, **terms: str) -> str:
    """A file of `queries/mirror/`, with these terms in their places."""
    return _template(template).substitute(terms)


def for_sparql(ntriples: str) -> str:
    r"""The same triples, safe both where `\u` is undone before parsing and where it is not.

    A `u` after a user's backslash is itself escaped, so that the two never read as an escape.
    Escapes have eight digits, since some parsers would take the next four characters too.
    """

    def respell(found: re.Match[str]) -> str:
        escape = found[0]
        if len(escape) == 3:
            return f"\\\\\\U{ord(escape[2]):08X}"
        return f"\\U0000{escape[2:]}" if len(escape) == 6 else escape

    return _ESCAPE.sub(respell, ntriples) if "\\" in ntriples else ntriples


class Updates:
    """Sends operations in order, as many to a request as fit."""

    def __init__(self, send: Callable[[str], None]) -> None:
        self._send = send
        self._operations: list[str] = []
        self._triples = self._characters = 0

    def drop(self, graph: str) -> None:
        self._add(filled("drop.ru", graph=f"<{graph}>"), MOST_TRIPLES // 50)

    def delete(self, lines: Mapping[str, Iterable[str]]) -> None:
        """`lines` has N-Triples lines by graph."""
        self._change("delete.ru", lines)

    def insert(self, lines: Mapping[str, Iterable[str]]) -> None:
        self._change("insert.ru", lines)

    def _change(self, template: str, lines: Mapping[str, Iterable[str]]) -> None:
        for piece in _pieces(lines):
            quads = "\n".join(
                filled("graph.ru", graph=f"<{graph}>", triples=for_sparql("\n".join(triples)))
                for graph, triples in piece.items()
            )
            self._add(filled(template, quads=quads), sum(map(len, piece.values())))

    def _add(self, operation: str, triples: int) -> None:
        too_long = self._characters + len(operation) > MOST_CHARACTERS
        if too_long or self._triples + triples > MOST_TRIPLES:
            self.flush()
        self._operations.append(operation)
        self._triples += triples
        self._characters += len(operation)

    def flush(self) -> None:
        operations, self._operations = self._operations, []
        self._triples = self._characters = 0
        if operations:
            self._send(" ;\n".join(operations))


def _pieces(lines: Mapping[str, Iterable[str]]) -> Iterator[dict[str, list[str]]]:
    piece: dict[str, list[str]] = {}
    triples = characters = 0
    for graph, group in lines.items():
        for line in group:
            if piece and (triples == MOST_TRIPLES or characters + len(line) > MOST_CHARACTERS):
                yield piece
                piece, triples, characters = {}, 0, 0
            piece.setdefault(graph, []).append(line)
            triples, characters = triples + 1, characters + len(line)
    if piece:
        yield piece
