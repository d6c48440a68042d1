"""Which term of the vocabulary a wrong one was meant to be."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache

from aiobr_graph.rdf.terms import Term
from aiobr_graph.rdf.validation.violations import short_name
from aiobr_graph.rdf.vocabulary import vocabulary
from aiobr_graph.text.names import AKU_NAMESPACE

_LONGEST = 200


def local_name(iri: str) -> str:
    return iri[max(map(iri.rfind, "/#:")) + 1 :]


def nearest(written: str, known: Iterable[Term]) -> Term | None:
    """The known term whose local name is most like the written one's, if any is close."""
    known = list(known)
    if same := [term for term in known if local_name(term[1:-1]) == local_name(written)]:
        return same[-1]
    by_name = {local_name(term[1:-1]).lower(): term for term in sorted(known)}
    close = get_close_matches(local_name(written).lower()[:_LONGEST], by_name, n=1, cutoff=0.8)
    return by_name[close[0]] if close else None


@lru_cache(maxsize=256)
def near_class(written: str) -> str | None:
    meant = nearest(written, vocabulary().classes)
    return short_name(meant) if meant else None


@lru_cache(maxsize=256)
def near_property(written: str) -> str | None:
    meant = nearest(written, vocabulary().properties)
    return short_name(meant) if meant else None


def similar_namespace(iri: str) -> str | None:
    """The namespace of a class or property, where it resembles ours but is not ours."""
    if len(iri) > _LONGEST:
        return None
    known = [*vocabulary().classes, *vocabulary().properties]
    names = sorted((term[len(AKU_NAMESPACE) + 1 : -1] for term in known), key=len, reverse=True)
    name = next((name for name in names if iri.endswith(name)), "")
    namespace = iri.removesuffix(name)
    if not name or (namespace[-1:].isalpha() and namespace != AKU_NAMESPACE):
        return None
    alike = SequenceMatcher(None, namespace.lower(), AKU_NAMESPACE).ratio() > 0.85
    return namespace if namespace != AKU_NAMESPACE and (alike or is_near_miss(namespace)) else None


def is_near_miss(namespace: str) -> bool:
    """Whether it has our host, give or take a slip. Any other host is somebody else's."""
    host = re.sub(r"^\w*:?/+(www\.)?|/.*", "", namespace.lower())
    named = any(name in namespace.lower() for name in ("aiobn.", "aiobr."))
    return named or SequenceMatcher(None, host, "aiobn.com").ratio() > 0.85
