"""Whether two memories say nearly the same thing, as answers to one query.

Likeness alone cannot tell: "the port of billing is 80" is as like "the port of search is 80" as
it is like "the port of billing is 90". The query tells which words name the fact. A rival keeps
those, in the same role, and differs in the rest.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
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

# In words: the longest value, and what a plain rewording may add to one.
_LONGEST_VALUE = 12
_REWORDING = 4


@dataclass
class Statement:
    """A memory's terms, split into those that the query has and the others.

    `terms` has an empty one at each end. The sets leave out stop words that the query lacks.
    """

    text: str
    terms: list[str]
    content_words: frozenset[str]
    query_words: frozenset[str]
    other_words: frozenset[str]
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

    @property
    def is_question(self) -> bool:
        return self.text.rstrip().endswith(("?", "？"))

    def asserts(self) -> bool:
        """Whether it announces a change, or says outright that an asked thing is something."""
        return bool(self.changes) or any(
            link in ("is", "are", "是") and value in self.other_words and value not in lexicon.TALK
            for term, link, value in self.triples
            if term in self.query_words
        )

    @cached_property
    def names(self) -> set[str]:
        """The terms of its words with a capital, which the opening word has whatever it is."""
        return {term for word, term in self.words[1:] if word[0].isupper()}

    def shapes(self, *, opening: bool) -> set[str]:
        """Whether its other words include a number or a name. `opening` counts the first word."""
        own = [(at, word) for at, (word, term) in enumerate(self.words) if term in self.other_words]
        numbers = {"number" for _, word in own if has_digit(word)}
        return numbers | {"name" for at, word in own if (at or opening) and word[0].isupper()}

    def extends(self, subject: str, *, closing: bool) -> bool:
        """Whether a noun of its own follows a term, to make another name: "billing worker is".

        `closing` says that no verb is due after the term, so that any word there is a noun.
        A term that comes again is part of the value: "the host of billing is billing.internal".
        """
        if len(self.other_words) < 2 or subject not in self.terms[1:-2]:
            return False
        at = self.terms.index(subject, 1)
        word, after = self.terms[at + 1 : at + 3]
        return (
            word in self.other_words and not has_digit(word) and (closing or after in _AFTER_A_NOUN)
        )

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
            if (fold(left), fold(right)) in pairs and self.other_words & {first, second}
            for term in (first, second)
            if self.terms.count(term) == 1
        }


def _triples(terms: list[str]) -> set[tuple[str, str, str]]:
    return set(zip(terms, terms[1:], terms[2:], strict=False))


def size(terms: frozenset[str] | list[str]) -> float:
    """How many words the terms make. A Chinese word has about two characters."""
    return len(terms) - sum(map(is_character, terms)) / 2


def is_alike(one: Statement, other: Statement) -> bool:
    first, second = one.content_words, other.content_words
    return 2 * len(first & second) >= _ALIKE * (len(first) + len(second))


def _contradictions(one: Statement) -> list[str]:
    """Its content words, once for each query word that can be turned into its opposite."""
    turns = {
        word: opposites
        for word, opposites in lexicon.opposites(ascii=one.text.isascii()).items()
        if word.partition(" ")[0] in one.query_words
    }
    for term in one.query_words:
        prefixes = lexicon.NEGATIVE_PREFIXES if len(term) > 2 else ()
        turned = [term[len(p) :] if term.startswith(p) else p + term for p in prefixes]
        turns[term] = [*turns.get(term, ()), *(each for each in turned if len(each) > 2)]
    gist = _gist_of(one)
    return [
        gist.replace(f" {word} ", f" {opposite} ")
        for word, opposites in turns.items()
        if f" {word} " in gist and gist.count(" ") > word.count(" ") + 2
        for opposite in opposites
    ]


def _gist_of(one: Statement) -> str:
    kept = one.content_words - lexicon.EMPHASIS
    return f" {' '.join(term for term in one.terms if term in kept)} "


def _is_about_another(one: Statement, other: Statement, question: Question, subject: str) -> bool:
    """Whether `other` has the query's words, but speaks of some other thing than `one` does."""
    asked = one.query_words
    lost_pairs = one.pairs - other.pairs
    if question.compounds & lost_pairs:
        return True
    naming = other.other_words - lexicon.NEGATIONS
    blanked = {_blank(run, at) for run in other.triples for at in range(3) if run[at] in naming}
    # A word of its own beside an asked one: "the backup database", for "the database".
    qualified = any(
        (left, None, right) in blanked
        for left, right in lost_pairs
        if asked & {left, right} and not one.other_words & {left, right}
    )
    closing = one.terms[-2] == subject and tuple(one.terms[-3:-1]) in other.pairs
    return bool(
        qualified
        or (other.ends_in(question.names) and not one.ends_in(question.names))
        or (other.extends(subject, closing=closing) and not one.extends(subject, closing=closing))
        or asked & other.hyphenated - one.hyphenated
        or any(run in blanked for run in _moved_word_patterns(one, other, question))
    )


def _blank(run: tuple[str, str, str], at: int) -> tuple[str | None, ...]:
    return (*run[:at], None, *run[at + 1 :])


def _moved_word_patterns(
    one: Statement, other: Statement, question: Question
) -> Iterator[tuple[object, ...]]:
    """Where `one` has an asked word that `other` has moved: "of _ is", for "of billing is"."""
    texts = [f" {' '.join(each.terms)} " for each in (one, other)]
    phrases = [f" {phrase} " for phrase in question.phrases if f" {phrase} " in texts[0]]
    if phrases and all(phrase in texts[1] for phrase in phrases):
        return
    settled = {term for pair in one.pairs & other.pairs for term in pair}
    once = {term for term in one.query_words if one.terms.count(term) == 1}
    moved, as_asked = once - (settled - question.names), _triples(question.terms)
    for run in one.triples - other.triples:
        if run[1] in once:
            yield _blank(run, 1)
        if run in as_asked:
            yield from (_blank(run, at) for at in (0, 2) if run[at] in moved)


class Rivalry:
    """Finds the memories that give different answers to one query.

    `count` gives how many memories hold all of some terms.
    """

    def __init__(self, question: Question, count: Callable[..., int]) -> None:
        self._question = question
        self._count = cache(count)
        self._stretches = cache(question.stretches)
        self._sought = frozenset(" ".join(question.weights).split()) - lexicon.PRESENT
        # A rival must keep each of the query's names that the memory has.
        self._names = [
            f" {name} " for name in (*question.names, *map(" ".join, question.compounds))
        ]
        self._statements: dict[int, Statement] = {}

    def matched_terms(self, record: Record) -> list[str]:
        """The terms of the query that a memory holds, the rarest first."""
        matched = [term for term in self._question.counts if f" {term} " in record.terms]
        return [term for term in matched if term not in lexicon.PRESENT]

    def nouns(self, record: Record) -> list[str]:
        """The matched terms that a rewording would keep, which leaves out the verbs.

        A verb is known by its place in the query, or by an ending that the memory changes.
        """
        written = {word.lower() for word in split(record.content)}
        words = [word.lower() for word in self._question.words]
        verbs = {
            term
            for before, word, term in zip(["", *words], words, self._question.terms, strict=False)
            if word not in written or before == "who" or (len(word) > 4 and word.endswith("ed"))
        }
        loose = (verbs | lexicon.EMPTY) - self._question.names
        return [term for term in self.matched_terms(record) if term not in loose]

    def rivals(self, record: Record, others: list[Record]) -> list[Record]:
        """Those of the others that give an answer in place of this one's."""
        for name in self._names:
            if name in record.terms and not self._is_opening_verb(name, record):
                others = [other for other in others if name in other.terms]
        if not others:
            return []
        one, nouns = self.statement(record), " ".join(self.nouns(record)).split()
        names = [term for term in self._question.terms if term in self._question.names]
        subject = (names[-1:] or nouns or [""])[0]
        opposed = cache(partial(_contradictions, one))

        # Only what answers most of the query can be restated without a word of it.
        answers = len(one.query_words) > 1 and 3 * len(one.query_words) >= 2 * len(self._sought)
        kept, own = one.query_words.intersection(nouns), one.other_words - lexicon.EMPHASIS

        def is_rival(other: Statement) -> bool:
            if one.query_words <= other.query_words:
                restates = self._restates(one, other, answers=answers)
            elif own <= other.other_words and any(map(_gist_of(other).__contains__, opposed())):
                return not self._is_aside(one, other)
            else:
                likely = answers and (other.changes or kept <= other.query_words)
                restates = bool(likely) and self._implies(one, other, nouns)
            return restates and (
                _elaborates(one, other, self._question)
                or not _is_about_another(one, other, self._question, subject)
            )

        return [o for o in others if not (record.key and o.key) and is_rival(self.statement(o))]

    def _is_opening_verb(self, name: str, record: Record) -> bool:
        """Many languages open a question with its verb, which is no name for having a capital."""
        word, term = self._question.words[0], self._question.terms[0]
        return (
            name == f" {term} " and word != word.lower() and word.lower() in split(record.content)
        )

    def statement(self, record: Record) -> Statement:
        if record.id not in self._statements:
            self._statements[record.id] = Statement.read(record, self._sought)
        return self._statements[record.id]

    def _restates(self, one: Statement, other: Statement, *, answers: bool) -> bool:
        whole = bool(one.query_words) and one.query_words == self._sought
        return not self._is_aside(one, other) and (
            is_alike(one, other)
            or ((answers or whole) and _changes_one_span(one, other))
            or ((answers or (whole and bool(other.changes))) and self._rewords(one, other))
        )

    def _is_aside(self, one: Statement, other: Statement) -> bool:
        """Whether `other` only asks about the fact, doubts it or mentions it."""
        asks = other.is_question and not one.is_question
        added = other.other_words - one.other_words
        doubts = added & lexicon.DOUBT and not other.changes
        return bool(asks or doubts or (added & lexicon.TALK and not other.asserts()))

    def _rewords(self, one: Statement, other: Statement) -> bool:
        """Another sentence on the same words, which says little but a value or a change."""
        added = size(other.other_words - one.other_words)
        if other.changes and added < _REWORDING:
            return True
        plain = added <= size(one.other_words) + _REWORDING
        return (
            added <= _LONGEST_VALUE and (plain or other.asserts()) and _has_like_value(one, other)
        )

    def _implies(self, one: Statement, other: Statement, nouns: list[str]) -> bool:
        """Whether `other` names the fact without some words of the query: two signs must agree."""
        asked, question = one.query_words, self._question
        kept, missing = asked & other.content_words, asked - other.content_words
        lost = missing.intersection(nouns)
        matches_twice = not lost and self._stretches(kept) > 1
        if not (other.changes or matches_twice) or kept.isdisjoint(nouns):
            return False
        # A name that has become the last word is now the value: "was transferred to Ada".
        if other.terms[-2] in kept & question.names and other.terms[-2] != one.terms[-2]:
            return False
        if lost and (
            (nouns[0] in lost and not kept & question.names)
            or any(lost & {*pair} and kept & {*pair} for pair in pairwise(question.terms))
        ):
            return False
        if self._is_aside(one, other) or not self._rewords(one, other):
            return False
        kindred = (self._usually_occurs_with(term, missing) for term in other.other_words)
        return (
            (bool(other.changes) and matches_twice)
            or any(
                state & missing and by & other.changes for state, by in lexicon.BEGINNINGS.items()
            )
            or (bool(one.other_words) and one.other_words < other.other_words)
            or (0 < len(other.other_words) <= _REWORDING and (all if lost else any)(kindred))
        )

    def _usually_occurs_with(self, value: str, missing: frozenset[str]) -> bool:
        """Whether elsewhere in the ledger, a value mostly stands beside the missing words."""
        return 2 * self._count(value, *sorted(missing)) >= max(1, self._count(value) - 1)


def _elaborates(one: Statement, other: Statement, question: Question) -> bool:
    """The same sentence and the same value, with a word or two put in: "really likes tea"."""
    added, following = other.content_words - one.content_words, iter(other.terms)
    return (
        one.content_words <= other.content_words
        and size(added) <= ELABORATION < size(one.content_words)
        and not any(map(has_digit, added))
        and all(term in following for term in one.terms if term in one.content_words)
        and question.compounds & one.pairs <= other.pairs
        and other.hyphenated <= one.hyphenated
    )


def _changes_one_span(one: Statement, other: Statement) -> bool:
    """The same sentence, but for one stretch that the query does not ask about."""
    asked = one.query_words
    start = _common_length(one.terms, other.terms)
    end = _common_length(one.terms[start:][::-1], other.terms[start:][::-1])
    old, new = (each.terms[start : len(each.terms) - end] for each in (one, other))
    return (
        bool(asked)
        and (len(asked) > 1 or start + end > 4)
        and asked <= {*one.terms[:start], *one.terms[len(one.terms) - end :]}
        and max(size(old), size(new)) <= _LONGEST_VALUE
        and lexicon.LINKING.isdisjoint(old[:1] + new[:1])
    )


def _common_length(first: list[str], second: list[str]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(first), len(second)))


def _has_like_value(one: Statement, other: Statement) -> bool:
    """A number is replaced by a number, and a name by a name."""
    if one.changes or len(one.other_words) > _REWORDING:
        return True
    before = one.shapes(opening=False)
    return not before or not before.isdisjoint(other.shapes(opening=True))
