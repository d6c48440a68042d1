"""A query as the terms to look for, each with its weight."""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

from aiobr_graph.recall.languages import PLAIN_NAMES, languages_of, roots
from aiobr_graph.text.words import (
    STOP_WORDS,
    fold,
    has_digit,
    is_character,
    paired,
    parts,
    split,
    stem,
)

if TYPE_CHECKING:
    from aiobr_graph.recall.text_index import IndexReader

_LONGEST_QUERY = 20_000
_MOST_TERMS = 64
_SHORTEST_ROOT = 3


@dataclass(frozen=True)
class Question:
    """`words` are as typed, and `terms` their stems in the same order.

    `counts` and `weights` have the sought terms that some memory holds, the rarest first. Where
    a script has no spaces, a sought term is two characters with a space between them. `names`
    are the terms that were typed with a capital or a digit, and `compounds` the pairs of terms
    that make one name: Ada Silva, host 17, billing-eu.
    """

    words: list[str]
    terms: list[str]
    names: frozenset[str]
    compounds: frozenset[tuple[str, str]]
    counts: dict[str, int]
    weights: dict[str, float]

    def stretches(self, terms: Collection[str]) -> int:
        """In how many separate places the question has these terms."""
        return sum(inside for inside, _ in groupby(self.terms, terms.__contains__))

    @cached_property
    def marks(self) -> list[str]:
        """The sought terms with a space on each side, to look for in `Record.terms`."""
        return [f" {term} " for term in self.weights]

    @cached_property
    def phrases(self) -> dict[str, float]:
        """From each sought word to the next, as it was put, with the greater weight of the two."""
        terms, weights = self.terms, self.weights
        places = [at for at, term in enumerate(terms) if term in weights][:_MOST_TERMS]
        phrases = {}
        for start, end in pairwise(places):
            # A name goes in whole: "Ada Silva's manager" is not any "Silva's manager".
            first, last = start, end
            if start > 0 and (terms[start - 1], terms[start]) in self.compounds:
                first -= 1
            if tuple(terms[end : end + 2]) in self.compounds:
                last += 1
            weight = max(weights[terms[start]], weights[terms[end]])
            phrases[" ".join(terms[first : last + 1])] = weight
        return phrases


def read_question(text: str, index: "IndexReader") -> Question:
    """Parse a query, and tell the index which inflected forms to treat as its words."""
    text, count, total = text[:_LONGEST_QUERY], index.count, index.total
    words = list(_words(text, index))
    terms = list(map(stem, words))
    for language in sorted(index.languages.union(languages_of(words))):
        _equate_inflections(words, language, index)
    names = _names(words, terms)
    kept = [term if term in names or term not in STOP_WORDS else "" for term in terms]
    kept = kept if any(kept) else terms

    def held(sought: list[str]) -> dict[str, int]:
        return {term: n for term in dict.fromkeys(sought) if term and (n := count(term))}

    counts = held(paired(kept, " "))
    if not counts and len(terms) > 2:
        counts = held([term for term in kept if is_character(term)])
    counts = dict(sorted(counts.items(), key=lambda item: item[1])[:_MOST_TERMS])
    weights = {term: math.log(1 + (total - n + 0.5) / (n + 0.5)) for term, n in counts.items()}
    hyphenated = joined(text)
    compounds = frozenset(
        pair
        for pair, (left, right) in zip(pairwise(terms), pairwise(words), strict=True)
        if all(term in counts for term in pair)
        and (
            names.issuperset(pair) or right[0].isdigit() or (fold(left), fold(right)) in hyphenated
        )
    )
    return Question(words, terms, names, compounds, counts, weights)


def _words(text: str, index: "IndexReader") -> Iterator[str]:
    """A camelCase or signed name is one word if some memory has it so, and otherwise its parts."""
    for word in split(text):
        pieces = parts(word)
        if pieces != [word] and index.count(stem(word)):
            if len(pieces) > 1:
                index.equate(stem(word), [" ".join(map(stem, pieces))])
            pieces = [word]
        yield from pieces


def _equate_inflections(words: list[str], language: str, index: "IndexReader") -> None:
    asked = set(map(stem, words))
    inflected = (word for word in words if word.islower() or language not in PLAIN_NAMES)
    terms = [t for t in dict.fromkeys(map(stem, inflected)) if t.isalpha() and t not in STOP_WORDS]
    for term, own in zip(terms[:_MOST_TERMS], roots(terms, language), strict=False):
        if own := {root for root in own if len(root) >= _SHORTEST_ROOT}:
            # An ending may change the last letter of the root.
            held = index.terms_from(term[: max(_SHORTEST_ROOT, min(map(len, own)) - 1)])
            forms = {t for t, its in zip(held, roots(held, language), strict=True) if its & own}
            if forms := forms - asked - STOP_WORDS:
                index.equate(term, forms)


def _names(words: list[str], terms: list[str]) -> frozenset[str]:
    """Capitals make a name even of a stop word (the US, plan A), if they are the exception."""
    common = [word for word, term in zip(words, terms, strict=True) if term in STOP_WORDS]
    capitals_are_rare = sum(word[0].isupper() for word in common[1:]) <= 1 and len(words) < 20
    return frozenset(
        term
        for at, (word, term) in enumerate(zip(words, terms, strict=True))
        if has_digit(word)
        or (
            word[0].isupper()
            and word != "I"
            and (term not in STOP_WORDS or (capitals_are_rare and (at > 0 or word[1:].isupper())))
        )
    )


def joined(text: str) -> set[tuple[str, str]]:
    """The pairs of words that are written as one, such as billing-eu, folded."""
    wholes = re.findall(r"\b\w+(?:[-.]\w+)*", text) if "-" in text or "_" in text else ()
    names = (split(whole) for whole in wholes if "-" in whole or "_" in whole)
    return {pair for words in names for pair in pairwise(map(fold, words))}
