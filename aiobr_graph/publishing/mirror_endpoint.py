"""A SPARQL 1.1 server: requests of bounded size, spelt so that any server reads them alike."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from string import Template
from typing import Any

import httpx

from aiobr_graph.files.package_data import resource_texts
from aiobr_graph.model.errors import LedgerError, UsageError

_TIMEOUT = httpx.Timeout(300, connect=10)
_TEMPORARY_STATUSES = (408, 409, 429)
_QUOTED_LENGTH = 300

# Virtuoso compiles a request to SQL, and runs out of room at a few thousand triples.
MOST_TRIPLES = 500
MOST_CHARACTERS = 200_000
_ESCAPE = re.compile(r"\\\\[uU]|\\u[0-9a-fA-F]{4}|\\.")


class UnavailableError(LedgerError):
    """The server could not be reached, or failed in a way that may pass."""


class Endpoint:
    def __init__(self, update_url: str, query_url: str | None) -> None:
        self._update_url = _checked(update_url)
        self._query_url = _checked(query_url) if query_url else _query_url(self._update_url)
        self.name = _shown(self._update_url)
        self._user = os.environ.get("AIOBR_MIRROR_USER", "")
        self._password = os.environ.get("AIOBR_MIRROR_PASSWORD", "")
        self._auth: dict[httpx.URL, httpx.Auth] = {}
        self._client = httpx.Client(timeout=_TIMEOUT, headers={"User-Agent": "aiobr-graph"})

    def close(self) -> None:
        self._client.close()

    def update(self, text: str) -> None:
        headers = {"Content-Type": "application/sparql-update"}
        self._post(self._update_url, content=text.encode(), headers=headers)

    def column(self, query: str) -> list[str]:
        """The values that a SELECT of one variable gives."""
        headers = {"Accept": "application/sparql-results+json", "Cache-Control": "no-cache"}
        response = self._post(self._query_url, data={"query": query}, headers=headers)
        try:
            rows = response.json()["results"]["bindings"]
            return [str(term["value"]) for row in rows for term in row.values()]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise LedgerError(
                f"{_shown(self._query_url)} does not answer with SPARQL results; "
                "name the query endpoint with --query-url"
            ) from None

    def _post(self, url: httpx.URL, **request: Any) -> httpx.Response:
        try:
            response = self._client.post(url, auth=self._auth.get(url, httpx.Auth()), **request)
            if response.status_code in (401, 403) and self._user and url not in self._auth:
                # Basic shows the password to the network, so it is only for where Digest is not.
                digest = "digest" in response.headers.get("WWW-Authenticate", "").lower()
                scheme = httpx.DigestAuth if digest else httpx.BasicAuth
                self._auth[url] = scheme(self._user, self._password)
                response = self._client.post(url, auth=self._auth[url], **request)
        except httpx.HTTPError as error:
            cause = self._quoted(str(error) or type(error).__name__)
            raise UnavailableError(f"{_shown(url)} could not be reached ({cause})") from None
        except (KeyError, NotImplementedError):
            raise LedgerError(f"{_shown(url)} asks for a kind of Digest that is unknown") from None
        if not response.is_success:
            raise self._failure(url, response)
        return response

    def _failure(self, url: httpx.URL, response: httpx.Response) -> LedgerError:
        status = response.status_code
        message = f"{_shown(url)} answered {status} {response.reason_phrase}".rstrip()
        if status in (401, 403):
            verb = "check" if self._user else "set"
            return LedgerError(f"{message}; {verb} AIOBR_MIRROR_USER and AIOBR_MIRROR_PASSWORD")
        if response.is_redirect:
            return LedgerError(f"{message}; a mirror follows no redirect, so give the final URL")
        # Servers go on to quote the request, which is the ledger's content.
        message += f": {self._quoted(response.text)}" if response.text.strip() else ""
        if status >= 500 or status in _TEMPORARY_STATUSES:
            return UnavailableError(message)
        if status in (404, 405, 415):
            message += "; URL must be the update endpoint, and --query-url the query endpoint"
        return LedgerError(message)

    def _quoted(self, text: str) -> str:
        line = text.strip().partition("\n")[0]
        return (line.replace(self._password, "***") if self._password else line)[:_QUOTED_LENGTH]


def _checked(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
    except (httpx.InvalidURL, TypeError, UnicodeError):
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise UsageError("a mirror is the http:// or https:// URL of a SPARQL update endpoint")
    if parsed.userinfo:
        raise UsageError(
            "the mirror's URL must hold no credentials, since other users can see a command "
            "line; set AIOBR_MIRROR_USER and AIOBR_MIRROR_PASSWORD"
        )
    return parsed


def _query_url(update: httpx.URL) -> httpx.URL:
    """Oxigraph and Fuseki have `/query` beside `/update`; RDF4J takes updates at `/statements`."""
    parent, _, last = update.path.rstrip("/").rpartition("/")
    paths = {"update": f"{parent}/query", "statements": parent or "/"}
    return update.copy_with(path=paths[last]) if last in paths else update


def _shown(url: httpx.URL) -> str:
    """The URL for a message, without its query, where some servers take a token."""
    return str(url.copy_with(query=None, fragment=None))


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
