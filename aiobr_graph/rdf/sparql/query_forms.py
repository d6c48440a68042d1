"""Deciding what a SPARQL text does before it is run.

A second parser, or a regular expression, can read a text otherwise than Oxigraph will. So the
question "does it use this keyword?" is put to Oxigraph's own parser: with the word misspelt
wherever it occurs, the text still parses only if the word was never a keyword.
"""

import re
from itertools import product
from string import ascii_lowercase

from pyoxigraph import Store

from aiobr_graph.model.errors import QueryError
from aiobr_graph.text.names import LINK_PREFIXES, PREFIXES

MAX_NESTING = 200
QUERY_PREFIXES = PREFIXES | LINK_PREFIXES

# Strings, IRIs and comments come first, so that what is inside them is never taken for syntax.
TOKEN = re.compile(
    r'''"""(?:[^"\\]|\\.|"(?!""))*+"""|"(?:[^"\\\n\r]|\\.)*+"'''
    r"""|'''(?:[^'\\]|\\.|'(?!''))*+'''|'(?:[^'\\\n\r]|\\.)*+'"""
    r"""|<[^<>"{}|^`\x00-\x20]*+>|#[^\n\r]*+|[?$][\w\u00b7\u0300-\u036f]++"""
    r"""|(?:[\w:%-]|\\.|\.(?=[\w:]))++|\s++|.""",
    re.DOTALL,
)
_ESCAPED_LETTER = re.compile(r"\\\\|\\(?:u|U0000)00([4-7][0-9A-Fa-f])")
_UPDATES = frozenset(
    ("insert", "delete", "load", "clear", "create", "drop", "copy", "move", "add", "with")
)
_FORMS = frozenset(("select", "ask", "construct", "describe"))
_OURS = f"<{PREFIXES['aku']}"
_ABOUT_TERMS = re.compile(
    rf"(graph|from|named) {_OURS}>|describe {_OURS}|[{{}}.] {_OURS}\w+> (\?|a |<http://)"
    rf"|<{PREFIXES['rdfs']}(comment|domain|range|subClassOf|subPropertyOf)>"
    r"|<http://www.w3.org/2002/07/owl#(Class|Ontology|\w+Property)>"
)


def query_form(text: str) -> str | None:
    """`select`, `ask`, `construct` or `describe`; an update is refused."""
    for match in TOKEN.finditer(text):
        word = match.group().lower()
        if word in _FORMS:
            return word
        if word in _UPDATES:
            raise QueryError(f"{word.upper()} is refused: queries only read the ledger")
    return None


def is_significant(token: str) -> bool:
    return not token.isspace() and token[0] != "#"


def words_of(text: str) -> list[str]:
    """The tokens, with names as IRIs, keywords in lower case, and `?` for `$`."""
    tokens = filter(is_significant, TOKEN.findall(text))
    prefixes, words = dict(QUERY_PREFIXES), []
    for token in tokens:
        prefix, colon, name = token.partition(":")
        if token.lower() == "prefix":
            declared = next(tokens, "")[:-1]
            prefixes[declared] = next(tokens, "")[1:-1]
        elif token[0] in "?$":
            words.append(f"?{token[1:]}")
        elif colon and prefix in prefixes:
            words.append(f"<{prefixes[prefix]}{name}>")
        else:
            words.append(token if token[0] in "<'\"" else token.lower())
    return words


def asks_about_terms(text: str) -> bool:
    """Whether a query names the ontology's graph or what defines a term, or describes a term."""
    return bool(_ABOUT_TERMS.search(" ".join(w for w in words_of(text) if w[0] not in "'\"")))


def refuse_deep_nesting(text: str) -> None:
    """Oxigraph's parser recurses, and enough brackets would crash the process."""
    if text.count("(") + text.count("{") + text.count("[") <= MAX_NESTING:
        return
    depth = 0
    for token in TOKEN.findall(text):
        if not token.startswith(("'", '"', "#")):
            depth += sum(map(token.count, "({[")) - sum(map(token.count, ")}]"))
        if depth > MAX_NESTING:
            raise QueryError(f"the query is nested more than {MAX_NESTING} brackets deep")


def refuse_network(text: str) -> None:
    """Raise unless the text is a query that cannot reach beyond the store."""
    refuse_deep_nesting(text)
    if _has_keyword(text, "service"):
        # The text may just be malformed. This other keyword fits wherever SERVICE does.
        probe = re.sub(r"(?i)service(\s*silent)?", lambda m: "GRAPH".ljust(len(m[0])), text)
        if not any(token.lower() == "service" for token in TOKEN.findall(text)):
            _parse(_misspelt(probe, "service"), explain=True)
        raise QueryError("SERVICE is refused: a query cannot reach the network")


def names_its_dataset(text: str) -> bool:
    """Whether a text that `refuse_network` passed has a FROM clause."""
    return _has_keyword(text, "from")


def _has_keyword(text: str, keyword: str) -> bool:
    if keyword not in _unescaped(text).lower():
        return False
    return not _parse(_misspelt(_misspelt(text, "service"), keyword))


def _unescaped(text: str) -> str:
    def letter(match: re.Match[str]) -> str:
        char = chr(int(match[1] or "0", 16))
        return char if char.isalpha() else match[0]

    return _ESCAPED_LETTER.sub(letter, text) if "\\" in text else text


def _misspelt(text: str, keyword: str) -> str:
    """The text with two letters of the keyword changed, to a spelling that it does not use."""
    text = _unescaped(text)
    lowered = text.lower()
    for pair in map("".join, product("qxz", ascii_lowercase)):
        if keyword[0] + pair + keyword[3:] not in lowered:
            break
    else:
        raise QueryError(f"the query cannot be checked for {keyword.upper()}")

    def respell(match: re.Match[str]) -> str:
        word = match[0]
        cased = (
            new.upper() if old.isupper() else new for old, new in zip(word[1:3], pair, strict=True)
        )
        return word[0] + "".join(cased) + word[3:]

    return re.sub(keyword, respell, text, flags=re.IGNORECASE | re.ASCII)


def _parse(text: str, *, explain: bool = False) -> bool:
    try:
        Store().query(text, prefixes=QUERY_PREFIXES)
    except SyntaxError as error:
        if explain:
            raise syntax_error(error) from None
        return False
    except (RuntimeError, OSError):
        return True
    return True


def syntax_error(error: SyntaxError) -> QueryError:
    message = str(error.msg)
    place = re.match(r"error at (\d+):(\d+): (.*)", message, re.DOTALL)
    if place is None:
        return QueryError(f"the query is malformed: {message}")
    where = f"line {place[1]}, column {place[2]}"
    return QueryError(f"the query is malformed at {where}: {_cause(place[3])}")


def _cause(expected: str) -> str:
    """Oxigraph lists the last tokens that it tried, which misleads, and any real cause."""
    if "Prefix not found" in expected:
        return f"a prefix is not declared; only {', '.join(QUERY_PREFIXES)} need no PREFIX line"
    if "variable that is unbound" in expected:
        return "a selected variable is neither in GROUP BY nor inside an aggregate"
    cause = re.search(r"\b[A-Z][A-Za-z]*(?: [^\s,\"']+){2,}", expected)
    if cause:
        return cause[0]
    return "unexpected text or end; look for a misspelt keyword, or a missing bracket, quote or dot"
