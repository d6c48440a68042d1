"""RDF/XML, and the JSON-LD in an HTML page."""

import re
from html.parser import HTMLParser
from xml.parsers import expat

from aiobr_graph.files import limits
from aiobr_graph.files.sources import Source
from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.rdf.parsing.located_json import LocatedJson
from aiobr_graph.text.names import PREFIXES

_DECLARED = re.compile(rb"""<(?:\?xml[^>]*?encoding|meta[^>]*?charset)\s*=\s*["']?([\w-]+)""", re.I)
_DECLARATION = re.compile(r"\A<\?xml\s[^>]*>")


def markup_text(source: Source) -> str:
    """Its text, in the encoding that it declares if it is not Unicode."""
    try:
        return source.read()
    except UnreadableError as error:
        with source.content() as stream:
            data = stream.read(limits.MAX_CHARACTERS + 1)
        declared = _DECLARED.search(data[:4096])
        if not declared or len(data) > limits.MAX_CHARACTERS:
            raise
        try:
            return data.decode(declared[1].decode())
        except (LookupError, ValueError):
            raise error from None


def rdf_xml(text: str, name: str) -> str:
    """The text as Oxigraph takes it, which is lax about XML, and has no limit on entities."""
    parser, depth = expat.ParserCreate(namespace_separator=""), 0

    def enter(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > limits.MAX_NESTING:
            raise limits.too_deep(f"{name}:{parser.CurrentLineNumber}")

    def leave(tag: str) -> None:
        nonlocal depth
        depth -= 1

    parser.StartElementHandler, parser.EndElementHandler = enter, leave
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        reason = f"is not valid XML at column {error.offset + 1}: {expat.ErrorString(error.code)}"
        raise UnreadableError(f"{name}:{error.lineno}  {reason}") from None
    if PREFIXES["rdf"] not in text:
        raise UnreadableError(f"{name}  is XML, but not RDF/XML: it lacks RDF's namespace")
    return _DECLARATION.sub(lambda found: "\n" * found[0].count("\n"), text)


class Page(HTMLParser):
    """`scripts` has each block of JSON-LD with the line on which it begins."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.base: str | None = None
        self.scripts: list[tuple[int, list[str]]] = []
        self._inside = False
        self.feed(text)
        if self._inside:
            self.handle_data(self.rawdata)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        if tag == "base" and self.base is None:
            self.base = given.get("href")
        kind = (given.get("type") or "").partition(";")[0].strip().lower()
        self._inside = tag == "script" and kind == "application/ld+json"
        if self._inside:
            line = self.getpos()[0] + (self.get_starttag_text() or "").count("\n")
            self.scripts.append((line, []))

    def handle_endtag(self, tag: str) -> None:
        self._inside = False

    def handle_data(self, data: str) -> None:
        if self._inside:
            self.scripts[-1][1].append(data)

    def json(self, name: str) -> str:
        """The blocks as one array, as JSON-LD reads a page, each still on its lines."""
        blocks, reached = [], 1
        for line, parts in self.scripts:
            block = "".join(parts)
            if LocatedJson("\n" * (line - 1) + block, name).values[1:]:
                raise UnreadableError(f"{name}:{line}  a script holds several values; use an array")
            blocks.append("\n" * (line - reached) + block)
            reached = line + block.count("\n")
        if not blocks:
            raise UnreadableError(f'{name}  has no <script type="application/ld+json">')
        return f"[{','.join(blocks)}]"
