"""A memory read beside a query: which of its words name the fact, and which give the answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, pairwise

from aiobr_graph.recall import lexicon
from aiobr_graph.recall.query_terms import Question, joined
from aiobr_graph.recall.records import Record
from aiobr_graph.text.words import STOP_WORDS, fold, has_digit, is_character, parts, split, stem

# In words, what may be put into a sentence that stays the same one.
ELABORATION = 2
# Dice's coefficient of two memories' words, from which they are alike whatever the query.
_ALIKE = 0.6
_EDGE = ""
_AFTER_A_NOUN = lexicon.LINKING | {_EDGE, "s"}


@dataclass
class Statement:
    """`telling` are its terms but for filler, `asked` those that the query has, `own` the rest.

    `terms` has an empty one at each end.
    """

    text: str
    terms: list[str]
    telling: frozenset[str]
    asked: frozenset[str]
    own: frozenset[str]
    changes: frozenset[str]

    @classmethod
    def read(cls, record: Record, sought: frozenset[str]) -> "Statement":
        """A camelCase name is read as its parts where the query has several of those."""
        text, (whole, _, inner) = record.content, record.terms.partition("|")
        terms = whole.split()
        if inner and len(sought.intersection(inner.split()).difference(terms)) > 1:
            words = split(text)
            apart = [part for w in words for part in ([w] if stem(w) in sought else parts(w))]
            text, terms = " ".join(apart), [*map(stem, apart), *terms[len(words) :]]
        held = frozenset(terms)
        asked, own = held & sought, held - STOP_WORDS - lexicon.CHANGE - sought
        changes = held & lexicon.CHANGE - sought
        return cls(text, [_EDGE, *terms, _EDGE], own | asked, asked, own, changes)

    @cached_property
    def pairs(self) -> set[tuple[str, str]]:
        return set(pairwise(self.terms))

    @cached_property
    def triples(self) -> set[tuple[str, str, str]]:
        return _triples(self.terms)

    @cached_property
    def words(self) -> list[tuple[str, str]]:
        """Each word as it was written, with its term."""
        return list(zip(split(self.text), self.terms[1:], strict=False))

    def asserts(self) -> bool:
        """Whether it announces a change, or says outright that an asked thing is something."""
        return bool(self.changes) or any(
            link in ("is", "are", "是") and value in self.own and value not in lexicon.TALK
            for term, link, value in self.triples
            if term in self.asked
        )

    @cached_property
    def names(self) -> set[str]:
        """The terms of its words with a capital, which the opening word has whatever it is."""
        return {term for word, term in self.words[1:] if word[0].isupper()}

    def shapes(self, *, opening: bool) -> set[str]:
        """What its own words look like. The opening word has a capital whatever it is."""
        own = [(at, word) for at, (word, term) in enumerate(self.words) if term in self.own]
        numbers = {"number" for _, word in own if has_digit(word)}
        return numbers | {"name" for at, word in own if (at or opening) and word[0].isupper()}

    def extends(self, subject: str, *, closing: bool) -> bool:
        """Whether a noun of its own follows a term, to make another name: "billing worker is".

        `closing` says that no verb is due after the term, so that any word there is a noun.
        A term that comes again is part of the value: "the host of billing is billing.internal".
        """
        if len(self.own) < 2 or subject not in self.terms[1:-2]:
            return False
        at = self.terms.index(subject, 1)
        word, after = self.terms[at + 1 : at + 3]
        return word in self.own and not has_digit(word) and (closing or after in _AFTER_A_NOUN)

    def ends_in(self, names: frozenset[str]) -> bool:
        """Whether one of the names is its value: "the manager of Jun is now Dara Silva"."""
        before = next(dropwhile(names.__contains__, self.terms[-2::-1]))
        return self.terms[-2] in names and (before in lexicon.LINKING or before in self.changes)

    @cached_property
    def hyphenated(self) -> set[str]:
        """The terms that it has only as part of a name such as billing-eu."""
        pairs = joined(self.text)
        return {
            term
            for (left, first), (right, second) in pairwise(self.words if pairs else ())
            if (fold(left), fold(right)) in pairs and self.own & {first, second}
            for term in (first, second)
            if self.terms.count(term) == 1
        }


def _triples(terms: list[str]) -> set[tuple[str, str, str]]:
    return set(zip(terms, terms[1:], terms[2:], strict=False))


def size(terms: frozenset[str] | list[str]) -> float:
    """In words, of which a Chinese one has about two characters."""
    return len(terms) - sum(map(is_character, terms)) / 2


def is_alike(one: Statement, other: Statement) -> bool:
    return 2 * len(one.telling & other.telling) >= _ALIKE * (len(one.telling) + len(other.telling))


def contradictions(one: Statement) -> list[str]:
    """Its gist, each time with one word of the query turned into its opposite."""
    turns = {
        word: opposites
        for word, opposites in lexicon.opposites(ascii=one.text.isascii()).items()
        if word.partition(" ")[0] in one.asked
    }
    for term in one.asked:
        prefixes = lexicon.NEGATIVE_PREFIXES if len(term) > 2 else ()
        turned = [term[len(p) :] if term.startswith(p) else p + term for p in prefixes]
        turns[term] = [*turns.get(term, ()), *(each for each in turned if len(each) > 2)]
    gist = gist_of(one)
    return [
        gist.replace(f" {word} ", f" {opposite} ")
        for word, opposites in turns.items()
        if f" {word} " in gist and gist.count(" ") > word.count(" ") + 2
        for opposite in opposites
    ]


def gist_of(one: Statement) -> str:
    return f" {' '.join(t for t in one.terms if t in one.telling and t not in lexicon.EMPHASIS)} "


def is_about_another(one: Statement, other: Statement, question: Question, subject: str) -> bool:
    """Whether `other` has the query's words, but speaks of some other thing than `one` does."""
    asked = one.asked
    lost_pairs = one.pairs - other.pairs
    if question.compounds & lost_pairs:
        return True
    naming = other.own - lexicon.NEGATIONS
    blanked = {_blank(run, at) for run in other.triples for at in range(3) if run[at] in naming}
    # A word of its own beside an asked one: "the backup database", for "the database".
    qualified = any(
        (left, None, right) in blanked
        for left, right in lost_pairs
        if asked & {left, right} and not one.own & {left, right}
    )
    closing = one.terms[-2] == subject and tuple(one.terms[-3:-1]) in other.pairs
    return bool(
        qualified
        or other.ends_in(question.names) > one.ends_in(question.names)
        or other.extends(subject, closing=closing) > one.extends(subject, closing=closing)
        or asked & other.hyphenated - one.hyphenated
        or any(run in blanked for run in _places(one, other, question))
    )


def _blank(run: tuple[str, str, str], at: int) -> tuple[str | None, ...]:
    return (*run[:at], None, *run[at + 1 :])


def _places(one: Statement, other: Statement, question: Question) -> Iterator[tuple[object, ...]]:
    """Where `one` has an asked word that `other` has moved: "of _ is", for "of billing is"."""
    texts = [f" {' '.join(each.terms)} " for each in (one, other)]
    phrases = [f" {phrase} " for phrase in question.phrases if f" {phrase} " in texts[0]]
    if phrases and all(phrase in texts[1] for phrase in phrases):
        return
    settled = {term for pair in one.pairs & other.pairs for term in pair}
    once = {term for term in one.asked if one.terms.count(term) == 1}
    moved, as_asked = once - (settled - question.names), _triples(question.terms)
    for run in one.triples - other.triples:
        if run[1] in once:
            yield _blank(run, 1)
        if run in as_asked:
            yield from (_blank(run, at) for at in (0, 2) if run[at] in moved)
