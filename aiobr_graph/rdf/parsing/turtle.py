"""Turtle, TriG, N-Triples, N-Quads and RDF/XML, parsed by Oxigraph."""

import io
import json
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import accumulate, islice
from typing import cast

import pyoxigraph
from pyoxigraph import RdfFormat

from aiobr_graph.files import limits
from aiobr_graph.files.sources import Source
from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.rdf import terms
from aiobr_graph.rdf.parsing.literals import NO_SCHEME, LossError, Quad, Statements, iri_term

_BATCH = 10_000

# Oxigraph's buffer holds 16 MiB, and a character may take four bytes.
_LONG_LINE = 2**21
_OPENING = ("[", "(", "{", "<<")
# Each match passes over strings, IRIs and comments, and ends at a bracket.
_UP_TO_BRACKET = re.compile(
    r'(?:[^"\'<>#\\\[\](){}]++|<[^<>"\s]*+>|#[^\r\n]*+|\\.'
    r'|"""(?:[^"\\]++|\\.|"(?!""))*+(?:""")?|"(?:[^"\\\n]++|\\.)*+"?'
    r"|'''(?:[^'\\]++|\\.|'(?!''))*+(?:''')?|'(?:[^'\\\n]++|\\.)*+'?"
    r"|<(?!<)|>(?!>))*+(?:(<<|[\[({])|(>>|[\])}]))?",
    re.DOTALL,
)


def read_turtle(
    source: Source, syntaxes: Sequence[RdfFormat], base: str, *, relative: bool
) -> Statements:
    """Read the first of the syntaxes that fits. `relative` lets relative IRIs stand."""
    with source.open() as stream:
        # A line end inside a long string is a part of it.
        cast(io.TextIOWrapper, stream).reconfigure(newline="")
        text = stream.read()
    _check_nesting(text, source.name)
    failures = []
    for syntax in syntaxes:
        try:
            return _read_any_length(text, source.name, syntax, base, relative=relative)
        except SyntaxError as error:
            failures.append(error)
        except (MemoryError, UnicodeError) as error:
            raise UnreadableError(f"{source.name}  cannot be read: {error}") from None
    furthest = max(failures, key=lambda error: error.lineno or 0)
    reason = furthest.msg.split(": ", 1)[-1]
    raise UnreadableError(
        f"{source.name}:{furthest.lineno or 1}  is not valid JSON-LD, Turtle, TriG or N-Quads"
        f" at column {furthest.offset or 1}: {reason}"
    )


def read_rdf_xml(text: str, name: str, base: str, *, relative: bool) -> Statements:
    data = text.encode()
    try:
        return _read(data, RdfFormat.RDF_XML, base, relative=relative)
    except SyntaxError as error:
        feed = _LineFeed(data)
        with suppress(SyntaxError):
            list(pyoxigraph.parse(feed, RdfFormat.RDF_XML, base_iri=base))
        raise UnreadableError(f"{name}:{feed.line}  is not valid RDF/XML: {error.msg}") from None


def _read_any_length(
    text: str, name: str, syntax: RdfFormat, base: str, *, relative: bool
) -> Statements:
    try:
        return _read(text.encode(), syntax, base, relative=relative)
    except MemoryError:
        shortened, lifted = _without_long_literals(text)
    statements = _read(shortened.encode(), syntax, base, relative=relative)
    restored = set()
    for index, (s, p, o, g) in enumerate(statements.quads):
        if (stand_in := o[: o.rfind('"') + 1]) in lifted:
            statements.quads[index] = s, p, lifted[stand_in] + o[len(stand_in) :], g
            restored.add(stand_in)
    if len(restored) < len(lifted):
        raise UnreadableError(f"{name}  has a literal over 16 MiB that is not on one line")
    return statements


def _read(data: bytes, syntax: RdfFormat, base: str, *, relative: bool) -> Statements:
    quads: list[Quad] = []
    suspect = False
    parser = pyoxigraph.parse(data, syntax, base_iri=base)
    # Writing batches as N-Quads and splitting the text is far quicker than reading each term.
    while batch := pyoxigraph.serialize(islice(parser, _BATCH), format=RdfFormat.N_QUADS):
        written = batch.decode()
        suspect = suspect or "<<(" in written or (not relative and f"<{NO_SCHEME}" in written)
        quads += map(_split, written.split("\n")[:-1])
    lines = cache(lambda: list(_lines(data, syntax, base)))
    statements = Statements(quads, [], lambda index: lines()[index], parser.prefixes)
    if suspect:
        for index, (s, p, o, g) in enumerate(quads):
            try:
                _require_plain(quads[index])
            except LossError as loss:
                statements.losses.append(loss.at(s, p, statements.line(index)))
                quads[index] = s, p, "_:!triple" if o.startswith("<<(") else o, g
    return statements


def _split(line: str) -> Quad:
    s, p, rest = line[:-2].split(" ", 2)
    if rest[0] != '"':
        if rest.startswith("<<("):
            return s, p, rest, None
        o, _, g = rest.partition(" ")
        return s, p, o, g or None
    end = rest.rindex('"') + 1
    lexical = rest[:end]
    if "\\u" in lexical:
        lexical = terms.text(json.loads(lexical, strict=False))
    suffix, _, g = rest[end:].partition(" ")
    return s, p, lexical + suffix, g or None


def _require_plain(quad: Quad) -> None:
    for term in filter(None, quad):
        if term.startswith("<<("):
            raise LossError("a triple term (RDF 1.2) cannot be kept", "an IRI or a literal")
        name = term[term.rfind('"') + 1 :].removeprefix("^^")[1:-1]
        if name.startswith(NO_SCHEME):
            iri_term(name)


def _lines(data: bytes, syntax: RdfFormat, base: str) -> Iterator[int]:
    """Oxigraph gives no places, but it streams: fed line by line, it yields each quad there."""
    feed = _LineFeed(data)
    for _ in pyoxigraph.parse(feed, syntax, base_iri=base):
        yield feed.line


class _LineFeed(io.BytesIO):
    line, _line_end = 0, 0

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._line_ends = accumulate(map(len, data.splitlines(keepends=True)))

    def read(self, size: int | None = None) -> bytes:
        if self.tell() == self._line_end and (end := next(self._line_ends, None)):
            self.line, self._line_end = self.line + 1, end
        return super().read(min(size or self._line_end, self._line_end - self.tell()))


def _check_nesting(text: str, name: str) -> None:
    """Deep blank nodes and lists are slow to read, and deep triple terms crash the process."""
    if sum(map(text.count, _OPENING)) <= limits.MAX_NESTING:
        return
    depth = 0
    for token in _UP_TO_BRACKET.finditer(text):
        if token[1]:
            depth += 1
        elif token[2] and depth:
            depth -= 1
        if depth > limits.MAX_NESTING:
            line = text.count("\n", 0, token.end()) + 1
            raise limits.too_deep(f"{name}:{line}")


def _without_long_literals(text: str) -> tuple[str, dict[terms.Term, terms.Term]]:
    """The text with a short literal for each very long one, and what each stands for."""
    lines = text.split("\n")
    lifted = {}
    for number, line in enumerate(lines):
        if len(line) > _LONG_LINE and '"' in line:
            start, end = line.index('"'), line.rindex('"') + 1
            try:
                literal = terms.text(json.loads(line[start:end], strict=False))
            except ValueError:
                continue
            lifted[stand_in := terms.text(secrets.token_hex())] = literal
            lines[number] = line[:start] + stand_in + line[end:]
    return "\n".join(lines), lifted
