"""Terms that would keep a shape from checking: unknown, misspelt, or with no prefix defined."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher, get_close_matches
from functools import cache, lru_cache
from itertools import chain

from aiobr_graph.rdf.terms import RDF, SH, Term, Triple
from aiobr_graph.rdf.validation.violations import Violation, short_name, shown
from aiobr_graph.rdf.vocabulary import AKU_START, vocabulary
from aiobr_graph.text.names import AKU_NAMESPACE, PREFIXES

_Name = Callable[[Term], str]

_LONGEST = 200


def term_violations(triples: Sequence[Triple]) -> Iterator[Violation]:
    """Classes and properties that are not ours but look it. A wrong namespace is reported once."""
    classes = {o for _, p, o in triples if p == RDF.type}.difference(vocabulary().classes)
    properties = {p for _, p, _ in triples}.difference(vocabulary().properties)
    faults = {
        (term, is_class): fault
        for is_class, terms in ((True, classes), (False, properties))
        for term in terms
        if (fault := _term_fault(term, is_class=is_class))
    }
    reported = set()
    if faults:
        for s, p, o in triples:
            fault = faults.get((o, True) if p == RDF.type else (p, False))
            if fault and fault.message not in reported:
                if fault.expected == AKU_NAMESPACE:
                    reported.add(fault.message)
                yield replace(fault, focus=s, path=p, value=o)
    yield from _prefix_violations(triples)


@lru_cache(maxsize=4096)
def _term_fault(term: Term, *, is_class: bool) -> Violation | None:
    if term.startswith(AKU_START):
        return unknown_term(term, is_class=is_class)
    if namespace := _similar_namespace(term[1:-1]):
        return Violation(
            message=f"the namespace {namespace} is not the vocabulary's, which is {AKU_NAMESPACE}",
            severity=SH.Violation if _is_near_miss(namespace) else SH.Warning,
            expected=AKU_NAMESPACE,
        )
    return None


def _prefix_violations(triples: Sequence[Triple]) -> Iterator[Violation]:
    """JSON-LD reads a prefixed name whose prefix it does not know as an IRI, without a word.

    That is valid, so it is an error only in data of our vocabulary.
    """
    every_term = "\n".join(set(chain.from_iterable(triples)))
    ours = AKU_START in every_term or "<aku:" in every_term
    for prefix, namespace in PREFIXES.items():
        if f"<{prefix}:" not in every_term:
            continue
        for s, p, o in triples:
            if f"<{prefix}:" in s + p + o[o.rfind('"') + 1 :]:
                yield Violation(
                    message=f"the prefix {prefix}: is undefined, or its namespace lacks the last"
                    f" character; define it as {namespace}",
                    focus=s,
                    path=p,
                    value=o,
                    severity=SH.Violation if ours else SH.Warning,
                    expected=namespace,
                )
                break


def unknown_term(term: Term, *, is_class: bool) -> Violation:
    """Other writers of the protocol have properties that we have not seen, so those only warn."""
    kind = "class" if is_class else "property"
    meant = (near_class if is_class else near_property)(term[1:-1])
    message = f"{shown(term)} is not a {kind} of the vocabulary"
    return Violation(
        message=f"{message}; did you mean {meant}?" if meant else message,
        severity=SH.Violation if is_class else SH.Warning,
        expected=meant or f"a {kind} of the vocabulary",
    )


def nothing_checked(
    triples: Sequence[Triple], other_classes: tuple[Term, ...] | None, name: _Name
) -> Violation:
    """Why no shape found a node to check, most likely. A user's shapes target `other_classes`."""
    types = [triple for triple in triples if triple[1] == RDF.type]
    message, expected = "no shape checked anything", "a node with a class that a shape targets"
    for s, p, o in types[:1000]:
        if meant := _near_target(o, other_classes or ()):
            cause = f"no shape targets {name(o)}; did you mean {meant[1:-1]}?"
            return Violation(
                message=f"{message}: {cause}", focus=s, path=p, value=o, expected=name(meant)
            )
    if not triples:
        cause = "the document holds no triples"
    elif not types:
        cause = "no node has a type"
    else:
        cause = f"no shape targets its classes, such as {name(types[0][2])}"
    if triples and other_classes is None:
        cause += "; add yours with --shapes, or give --syntax-only"
    return Violation(message=f"{message}: {cause}", expected=expected, line=1)


@lru_cache(maxsize=1024)
def _near_target(kind: Term, other_classes: tuple[Term, ...]) -> Term | None:
    return nearest(kind[1:-1], [*vocabulary().classes, *other_classes])


def local_name(iri: str) -> str:
    return iri[max(map(iri.rfind, "/#:")) + 1 :]


@lru_cache(maxsize=8)
def _by_local_name(known: tuple[Term, ...]) -> tuple[dict[str, Term], dict[str, Term]]:
    """The terms by their local names as they are written, and in lower case."""
    exact = {local_name(term[1:-1]): term for term in known}
    return exact, {local_name(term[1:-1]).lower(): term for term in sorted(known)}


def nearest(written: str, known: Iterable[Term]) -> Term | None:
    """The known term whose local name is most like the written one's, if any is close."""
    same, by_name = _by_local_name(tuple(known))
    if found := same.get(local_name(written)):
        return found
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


def _similar_namespace(iri: str) -> str | None:
    """The namespace of a class or property, where it resembles ours but is not ours."""
    if len(iri) > _LONGEST:
        return None
    name = next((iri[start:] for start in range(len(iri)) if iri[start:] in _our_names()), "")
    namespace = iri.removesuffix(name)
    if not name or (namespace[-1:].isalpha() and namespace != AKU_NAMESPACE):
        return None
    alike = SequenceMatcher(None, namespace.lower(), AKU_NAMESPACE).ratio() > 0.85
    return namespace if namespace != AKU_NAMESPACE and (alike or _is_near_miss(namespace)) else None


@cache
def _our_names() -> frozenset[str]:
    known = [*vocabulary().classes, *vocabulary().properties]
    return frozenset(term[len(AKU_START) : -1] for term in known)


def _is_near_miss(namespace: str) -> bool:
    """Whether it has our host, give or take a slip. Any other host is somebody else's."""
    host = re.sub(r"^\w*:?/+(www\.)?|/.*", "", namespace.lower())
    named = any(name in namespace.lower() for name in ("aiobn.", "aiobr."))
    return named or SequenceMatcher(None, host, "aiobn.com").ratio() > 0.85
