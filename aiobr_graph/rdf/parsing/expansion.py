"""pyld's JSON-LD expansion, with the origin of each node and a record of what is dropped.

pyld decides what is valid and what it means. It has no hook for where a node came from, what it
dropped, or going on past an error, so this overrides its steps; hence the pin on its version.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from pyld import jsonld

from aiobr_graph.rdf import terms
from aiobr_graph.rdf.parsing.context_loader import (
    Context,
    ContextError,
    ContextLoader,
    Meanings,
    reason_of,
)
from aiobr_graph.rdf.parsing.literals import MAPPED_KEY, TEXT_TYPES, LossError, iri_term
from aiobr_graph.rdf.parsing.located_json import JsonObject
from aiobr_graph.rdf.terms import AKU, RDF, Term
from aiobr_graph.rdf.validation.term_checks import near_property
from aiobr_graph.rdf.vocabulary import vocabulary
from aiobr_graph.text.names import expand

_COLON_IN_PATH, _COLON = re.compile(r"[^:/?#]*[/?#][^:]*:"), "\udbfe"
_SCALARS = frozenset((str, int, float, bool))
_VALUE_KEYWORDS = {"@value", "@type", "@language", "@direction", "@index"}
_NODE_KEYWORDS = {"@id", "@type", "@graph", "@included", "@reverse", "@nest", "@index"}
_KEYWORDS = {*_VALUE_KEYWORDS, *_NODE_KEYWORDS, "@list", "@set", "@context"}
_ALWAYS_OBJECTS = (AKU.delta, AKU.values)
# On some malformed values pyld fails with whatever Python raises first.
_MALFORMED = (TypeError, KeyError, AttributeError, ValueError, IndexError, OverflowError)


@dataclass(slots=True, eq=False)
class Key:
    """What a key means in one context. A property with no map, list or scope is `plain`."""

    context: Context
    written: str
    iri: Any
    type: str | None
    predicate: Term | None = None
    plain: bool = False
    json: bool = False
    dropped: bool = False


class Place(NamedTuple):
    """A key of an object of the document, and the expanded node that the object went into."""

    node: JsonObject | None
    element: JsonObject | None
    name: str | None
    predicate: Term | None


class Expansion(jsonld.JsonLdProcessor):  # type: ignore[misc]
    """`origins` has the objects that each expanded one came from, by its id, with their keys."""

    def __init__(self, loader: ContextLoader, base: str) -> None:
        super().__init__()
        self.origins: dict[int, list[tuple[JsonObject, JsonObject, dict[str, Key]]]] = {}
        self.losses: list[tuple[Place, LossError]] = []
        self.place = Place(None, None, None, None)
        self.prefixes: dict[str, str] = {}
        self._loader, self._base = loader, base
        self._options = {"base": base, "processingMode": "json-ld-1.1", "isFrame": False}
        self._meanings = dict[int, Meanings]()
        self._scalar = lru_cache(None, typed=True)(self._expand_scalar)
        self._iris: dict[tuple[int, str, Any, Any], str | None] = {}
        self._last: JsonObject = {}

    def expanded(self, document: Any) -> list[JsonObject]:
        top = self._expand(self._root, None, document, self._options)
        if isinstance(top, dict) and list(top) == ["@graph"]:
            top = top["@graph"]
        return [] if top is None else list(self.arrayify(top))

    def close(self) -> None:
        """Drop the caches, whose cycles would leave a document to the collector."""
        del self._scalar
        self._iris.clear()

    @property
    def _root(self) -> Any:
        return self._get_initial_context(self._options)

    def _process_context(self, active: Context, local: Any, _: Any, **flags: bool) -> Context:
        context = self._loader.process(active, local, self._base, **flags)
        if id(context) not in self._meanings:
            self._meanings[id(context)] = meanings = self._loader.meanings(context)
            self.prefixes |= meanings.prefixes
        return context

    def _expand_iri(
        self, context: Context, value: Any, base: Any = None, vocab: Any = False
    ) -> Any:
        if type(value) is not str:
            return value
        if (iri := self._iris.get(asked := (id(context), value, base, vocab))) is None:
            if base and _COLON_IN_PATH.match(value) and value not in context["mappings"]:
                # pyld takes any colon for the end of a scheme.
                iri = super()._expand_iri(context, value.replace(":", _COLON), base, vocab)
                iri = iri and iri.replace(_COLON, ":")
            else:
                iri = super()._expand_iri(context, value, base, vocab)
            self._iris[asked] = iri
        return iri

    def _expand(self, context: Context, name: Any, element: Any, *more: Any, **flags: Any) -> Any:
        outer = self.place
        # pyld refuses an integer beyond the doubles, and the long way says where it is.
        with suppress(OverflowError):
            if type(element) is dict and (node := self._flat_node(context, name, element)):
                return node
        try:
            expanded = super()._expand(context, name, element, *more, **flags)
        except ContextError:
            if self.place is outer and isinstance(element, dict) and "@context" in element:
                self.place = Place(None, element, "@context", None)
            raise
        except (jsonld.JsonLdError, *_MALFORMED) as error:
            self._refuse(outer if outer.predicate else Place(None, element, None, None), error)
            return None
        if expanded is None and element is not None:
            last = self._last if isinstance(element, dict) else {"@value": element}
            if last.get("@value") is not None or "@list" in last or list(last) == ["@language"]:
                lacks = "has no @value" if list(last) == ["@language"] else "belongs to no property"
                message = f"a value that {lacks} would be lost"
                self.losses.append((outer, LossError(message, "a node object", last.get("@value"))))
        return expanded

    def _expand_object(
        self,
        context: Context,
        name: Any,
        meaning: Any,
        element: JsonObject,
        node: JsonObject,
        *more: Any,
        **flags: Any,
    ) -> None:
        """Expand a key at a time, so that an error has a line and the other keys are checked."""
        keys, outer = self._keys_of(context, element), self.place
        self.origins.setdefault(id(node), []).append((node, element, keys))
        is_value = any(keys[written].iri == "@value" for written in element)
        for written, value in sorted(element.items()):
            key = keys[written]
            self.place = Place(node, element, written, key.predicate)
            if key.dropped:
                self.losses.append((self.place, _dropped_key(written, context is self._root)))
            elif is_value:
                continue
            elif key.json and not self._is_typed_literal(context, key, value):
                node.setdefault(key.iri, []).extend(_as_json(key, value))
            elif key.plain and type(value) is str:
                node.setdefault(key.iri, []).append(self._scalar(key, value))
            else:
                try:
                    one = {written: value}
                    super()._expand_object(context, name, meaning, one, node, *more, **flags)
                except (jsonld.JsonLdError, *_MALFORMED) as error:
                    self._refuse(self.place, error)
                self._as_links(context, key, node.get(key.iri, []))
        self.place = outer
        if is_value:
            super()._expand_object(context, name, meaning, element, node, *more, **flags)
        self._last = node

    def _flat_node(self, context: Context, name: Any, element: JsonObject) -> JsonObject | None:
        """The commonest node, the short way: a name, a type and scalars.

        With no context in play the algorithm comes to Value Expansion, done once for each value.
        """
        terms, keys = context["mappings"], self._keys_of(context, element)
        scoped = "previousContext" in context or "@context" in terms.get(name, ())
        # A node with one key is dropped unless it is a property's value.
        may_be_dropped = len(element) < 2 and not (name in keys and keys[name].plain)
        if scoped or may_be_dropped or name == "@reverse":
            return None
        node: JsonObject = {}
        for written, value in element.items():
            key, kind = keys[written], type(value)
            if key.plain and kind in _SCALARS:
                node[key.iri] = [self._scalar(key, value)]
            elif key.plain and kind is list and _SCALARS.issuperset(map(type, value)):
                node[key.iri] = [self._scalar(key, each) for each in value]
            elif key.json and not self._is_typed_literal(context, key, value):
                node[key.iri] = _as_json(key, value)
            elif key.iri == "@id" and kind is str:
                node["@id"] = self._expand_iri(context, value, self._base)
            elif key.iri == "@type" and kind is str and "@context" not in terms.get(value, ()):
                node["@type"] = [self._expand_iri(context, value, self._base, True)]
            else:
                return None
        if len(node) < len(element):
            return None
        self.origins[id(node)] = [(node, element, keys)]
        return node

    def _keys_of(self, context: Context, element: JsonObject) -> dict[str, Key]:
        if id(context) not in self._meanings:
            self._meanings[id(context)] = self._loader.meanings(context)
        keys = self._meanings[id(context)].keys
        if not element.keys() <= keys.keys():
            keys |= {name: self._key(context, name) for name in element if name not in keys}
        return keys

    def _expand_scalar(self, key: Key, value: Any) -> JsonObject:
        item: JsonObject = self._expand_value(key.context, key.written, value, self._options)
        if "@value" in item:
            self._as_links(key.context, key, [item])
        return item

    def _key(self, context: Context, written: str) -> Key:
        iri = self._expand_iri(context, written, vocab=True)
        term = context["mappings"].get(written) or {}
        key = Key(context, written, iri, term.get("@type"))
        try:
            key.predicate = iri_term(iri or "")
        except LossError:
            # A term that is set to null leaves its key out on purpose.
            key.dropped = iri not in _KEYWORDS and not (iri is None and term)
            return key
        if not term.get("reverse"):
            key.json = key.predicate in vocabulary().json_valued
            unusual = key.json or key.type == "@json" or "@context" in term
            key.plain = not unusual and term.get("@container", ["@set"]) == ["@set"]
        return key

    def _as_links(self, context: Context, key: Key, items: list[JsonObject]) -> None:
        """Turn text into links, as the protocol writes them. Our prefixes always apply."""
        if key.predicate not in vocabulary().own_links:
            return
        for item in items:
            self._as_links(context, key, item.get("@list", []))
            if isinstance(written := item.get("@value"), str) and item.get("@type") in TEXT_TYPES:
                iri = self._expand_iri(context, written, self._base) or written
                item.clear()
                item["@id"] = expand(iri) if iri == iri.strip() else iri

    def _is_typed_literal(self, context: Context, key: Key, value: Any) -> bool:
        """Whether what a property of ours holds is JSON-LD's own way to write JSON."""
        if key.type == "@json":
            return False
        if isinstance(value, str):
            return key.type == RDF.JSON[1:-1]
        members = _members(value)
        for item in members:
            if not isinstance(item, dict):
                return False
            meanings = set()
            for name in item:
                # Most JSON shows by its first key that it is data.
                if (meaning := self._expand_iri(context, name, None, True)) not in _VALUE_KEYWORDS:
                    return False
                meanings.add(meaning)
            if "@value" not in meanings:
                return False
        return bool(members)

    def _refuse(self, place: Place, error: Exception) -> None:
        reason = reason_of(error) if isinstance(error, jsonld.JsonLdError) else "it is malformed"
        message = terms.well_formed(f"is not valid JSON-LD: {reason}")
        self.losses.append((place, LossError(message, "valid JSON-LD")))


def _members(value: Any) -> list[Any]:
    items = value["@set"] if isinstance(value, dict) and list(value) == ["@set"] else value
    return items if isinstance(items, list) else [items]


def _as_json(key: Key, value: Any) -> list[JsonObject]:
    """The value of a property that holds JSON, which is data and not more JSON-LD."""
    # Any value may be wrapped in an array. Only where an array is never meant is that clear.
    if key.type != "@json" and key.predicate in _ALWAYS_OBJECTS and len(_members(value)) == 1:
        (value,) = _members(value)
    return [] if value is None else [{"@type": "@json", "@value": value}]


def _dropped_key(written: str, no_context: bool) -> LossError:
    meant = {"id": "@id", "type": "@type"}.get(written) or near_property(written)
    advice = f"did you mean {meant}?" if meant else "give it a prefix or define it in the @context"
    cause = "there is no @context" if no_context else None
    message = f"the key {terms.text(written)} maps to no IRI and would be lost; {cause or advice}"
    return LossError(message, MAPPED_KEY, written, cause)
