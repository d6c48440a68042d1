"""JSON-LD contexts. One named by URL comes from ourselves, a user's file, or the network."""

import json
import re
import warnings
from collections.abc import Mapping
from functools import lru_cache
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.parse import urljoin
from urllib.request import Request, urlopen

from pyld import iri_resolver, jsonld
from pyld.resolved_context import ResolvedContext

from aiobr_graph.files.context_folder import (
    ContextFiles,
    context_files,
    context_name,
    is_on_the_web,
)
from aiobr_graph.files.package_data import resource_texts
from aiobr_graph.files.sources import Source, one_source, text_source
from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.rdf.parsing.literals import NO_BASE
from aiobr_graph.rdf.parsing.located_json import LocatedJson
from aiobr_graph.text.names import AKU_NAMESPACE

Context = Mapping[str, Any]
"""One of pyld's active contexts."""

CONTEXT_URL = f"{AKU_NAMESPACE}context.jsonld"
_OUR_URLS = (CONTEXT_URL, f"{AKU_NAMESPACE}context", AKU_NAMESPACE, AKU_NAMESPACE.rstrip("/"))
_FETCH_SECONDS = 15
_FETCH_BYTES = 16 * 2**20
_MAX_URLS = 64
_MAX_REMEMBERED = 256
_MAX_KEYS = 10_000
_ALTERNATE = re.compile(r'<([^>]*)>(?=[^,]*rel="?alternate)(?=[^,]*application/ld\+json)')


class ContextError(Exception):
    """A context cannot be had or used. The reader adds the place."""


class Meanings(NamedTuple):
    """What a context gives every document that uses it. `keys` fills as they are met."""

    context: Context
    prefixes: dict[str, str]
    keys: dict[str, Any]


class ContextLoader:
    """Has pyld process each context once, and is the only way that pyld gets one by URL."""

    def __init__(self, files: ContextFiles, *, fetch: bool) -> None:
        self.fetched: dict[str, bytes] = {}
        self._files, self._fetch = context_files(files), fetch
        self._by_name = {context_name(url): file for url, file in self._files.items()}
        self._spellings: dict[object, str] = {}
        self._processed: dict[tuple[int, str], tuple[Context, Context]] = {}
        self._meanings: dict[int, Meanings] = {}

    def process(self, active: Context, local: Any, base: str, **flags: bool) -> Context:
        if isinstance(local, str) and (file := self._file_for(local)):
            local = self._spellings.setdefault(file, local)
        identity = id(active), json.dumps([local, base, flags])
        if (known := self._processed.get(identity)) is None:
            if len(self._processed) >= _MAX_REMEMBERED:
                self._processed.clear()
                self._meanings.clear()
            start = active
            # Documents that add terms of their own to a large context share the work on that.
            if not flags and _begins_with_url(local) and "@propagate" not in identity[1]:
                start, local = self.process(active, local[0], base), local[1:]
            # The active context is kept too, so that its id stays its own.
            known = self._processed[identity] = active, self._process(start, local, base, flags)
        return known[1]

    def meanings(self, context: Context) -> Meanings:
        known = self._meanings.get(id(context))
        if known is None or len(known.keys) > _MAX_KEYS:
            named = context["mappings"].items()
            prefixes = {name: term["@id"] for name, term in named if term.get("_prefix")}
            known = self._meanings[id(context)] = Meanings(context, prefixes, {})
        return known

    def _process(self, active: Context, local: Any, base: str, flags: dict[str, bool]) -> Any:
        # A new cache each time: pyld's @import changes the contexts in it.
        resolver = _Resolver({}, lambda url, _: self._load(url, base), _MAX_URLS)
        options = {"base": base, "processingMode": "json-ld-1.1", "contextResolver": resolver}
        try:
            with warnings.catch_warnings(action="ignore"):
                return _Processor()._process_context(active, local, options, **flags)
        except Exception as error:
            # On some malformed definitions pyld fails with whatever Python raises first.
            reason, cause = "a definition is malformed", error
            while isinstance(cause, jsonld.JsonLdError):
                reason, cause = reason_of(cause), cause.__cause__
            if isinstance(cause, ContextError | UnreadableError):
                raise cause from None
            raise ContextError(f"the context is not valid JSON-LD: {reason}") from None

    def _file_for(self, url: str) -> Any:
        return self._files.get(url) or self._by_name.get(context_name(url))

    def _load(self, url: str, base: str) -> dict[str, Any]:
        files = {iri_resolver.resolve(name, base): file for name, file in self._files.items()}
        if file := files.get(url) or self._file_for(url):
            source = one_source(file)
        elif url in _OUR_URLS:
            source = text_source(url, resource_texts("ontology", ".jsonld")["context"])
        elif self._fetch and is_on_the_web(url):
            source = text_source(url, body := _fetch(url))
            _context_in(source)
            self.fetched[url] = body
        else:
            url = url.removeprefix(NO_BASE)
            advice = f"supply a copy with --context {url}=FILE"
            if is_on_the_web(url):
                advice += ", or run `aiobr fetch` and give --context FOLDER"
            raise ContextError(f"the context {url} was not read; {advice}")
        return {"document": _context_in(source), "documentUrl": url, "contextUrl": None}


OFFLINE = ContextLoader({}, fetch=False)
"""Shared, so that a thousand files with one context have it processed once."""


def _begins_with_url(local: Any) -> bool:
    return isinstance(local, list) and len(local) > 1 and isinstance(local[0], str)


def reason_of(error: jsonld.JsonLdError) -> str:
    """pyld's sentence, with the standard's name for the error and the term at fault."""
    reason = str(error.args[0]).removeprefix("Invalid JSON-LD syntax; ").rstrip(".")
    term = (error.details or {}).get("term")
    return f"{reason} ({error.code}{f', at {term!r}' if isinstance(term, str) else ''})"


class _Resolver(jsonld.ContextResolver):  # type: ignore[misc]
    def resolve(self, active: Context, local: Any, *more: Any) -> Any:
        # pyld would write each context out as a key to its cache, a third of a large one's time.
        if isinstance(local, dict) and isinstance(inner := local.get("@context", local), dict):
            return [ResolvedContext(inner)]
        return super().resolve(active, local, *more)


class _Clone(dict[str, Any]):
    def __delitem__(self, key: str) -> None:
        self.pop(key, None)


class _Processor(jsonld.JsonLdProcessor):  # type: ignore[misc]
    def _clone_active_context(self, active: Context) -> _Clone:
        # pyld fails on a default that is set to null where there was none.
        return _Clone(super()._clone_active_context(active))


def _context_in(source: Source) -> Any:
    document = LocatedJson(source.read(), source.name).values[0]
    if not isinstance(document, dict) or "@context" not in document:
        raise UnreadableError(f'{source.name}  is not a context: it has no "@context" key')
    if isinstance(context := document["@context"], dict) and context.get("@version") == 1.1:
        # It is the only mode here, and pyld cannot @import a context that states it.
        del context["@version"]
    return document


@lru_cache(maxsize=32)
def _fetch(url: str, *, follow_link: bool = True) -> bytes:

    try:
        request = Request(url, headers={"Accept": "application/ld+json, application/json;q=0.9"})
        with urlopen(request, timeout=_FETCH_SECONDS) as response:
            link = _ALTERNATE.search(", ".join(response.headers.get_all("Link", ())))
            if link and follow_link and "json" not in response.headers.get_content_type():
                alternate = urljoin(response.url, link[1])
                if alternate.startswith(("http://", "https://")):
                    return _fetch(alternate, follow_link=False)
            body: bytes = response.read(_FETCH_BYTES + 1)
    except (OSError, HTTPException, ValueError) as error:
        raise ContextError(f"the context {url} could not be fetched: {error}") from None
    if len(body) > _FETCH_BYTES:
        raise ContextError(f"the context {url} is larger than {_FETCH_BYTES:,} bytes")
    return body
