"""Whether two memories say nearly the same thing, as answers to one query.

Likeness alone cannot tell: "the port of billing is 80" is as like "the port of search is 80" as
it is like "the port of billing is 90". The query tells which words name the fact. A rival keeps
those, in the same role, and differs in the rest.
"""

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise

from aiobr_graph.recall import lexicon
from aiobr_graph.recall.query_terms import Question
from aiobr_graph.recall.records import Record
from aiobr_graph.recall.sentences import (
    ELABORATION,
    Statement,
    contradictions,
    gist_of,
    is_about_another,
    is_alike,
    size,
)
from aiobr_graph.text.words import has_digit, split

# In words: the longest value, and what a plain rewording may add to one.
_LONGEST_VALUE = 12
_REWORDING = 4


class Rivalry:
    """`count` gives how many memories hold all of some terms."""

    def __init__(self, question: Question, count: Callable[..., int]) -> None:
        self._question = question
        self._count = cache(count)
        self._stretches = cache(question.stretches)
        self._sought = frozenset(" ".join(question.weights).split()) - lexicon.PRESENT
        # A rival keeps those of them that the memory has.
        self._names = [
            f" {name} " for name in (*question.names, *map(" ".join, question.compounds))
        ]
        self._statements: dict[int, Statement] = {}

    def asked(self, record: Record) -> list[str]:
        """The terms of the query that a memory holds, the rarest first."""
        matched = [term for term in self._question.counts if f" {term} " in record.terms]
        return [term for term in matched if term not in lexicon.PRESENT]

    def nouns(self, record: Record) -> list[str]:
        """Those of them that a rewording would keep.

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
        return [term for term in self.asked(record) if term not in loose]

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
        opposed = cache(partial(contradictions, one))

        # Only what answers most of the query can be restated without a word of it.
        answers = len(one.asked) > 1 and 3 * len(one.asked) >= 2 * len(self._sought)
        kept, own = one.asked.intersection(nouns), one.own - lexicon.EMPHASIS

        def is_rival(other: Statement) -> bool:
            if one.asked <= other.asked:
                restates = self._restates(one, other, answers=answers)
            elif own <= other.own and any(map(gist_of(other).__contains__, opposed())):
                return not self._is_aside(one, other)
            else:
                likely = answers and (other.changes or kept <= other.asked)
                restates = bool(likely) and self._implies(one, other, nouns)
            return restates and (
                _elaborates(one, other, self._question)
                or not is_about_another(one, other, self._question, subject)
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
        whole = bool(one.asked) and one.asked == self._sought
        return not self._is_aside(one, other) and (
            is_alike(one, other)
            or ((answers or whole) and _fills_in(one, other))
            or ((answers or (whole and bool(other.changes))) and self._rewords(one, other))
        )

    def _is_aside(self, one: Statement, other: Statement) -> bool:
        asks = other.text.rstrip().endswith(("?", "？")) > one.text.rstrip().endswith(("?", "？"))
        added = other.own - one.own
        doubts = added & lexicon.DOUBT and not other.changes
        return bool(asks or doubts or (added & lexicon.TALK and not other.asserts()))

    def _rewords(self, one: Statement, other: Statement) -> bool:
        """Another sentence on the same words, which says little but a value or a change."""
        added = size(other.own - one.own)
        if other.changes and added < _REWORDING:
            return True
        plain = added <= size(one.own) + _REWORDING
        return (
            added <= _LONGEST_VALUE and (plain or other.asserts()) and _has_like_value(one, other)
        )

    def _implies(self, one: Statement, other: Statement, nouns: list[str]) -> bool:
        """Whether `other` names the fact without some words of the query: two signs must agree."""
        asked, question = one.asked, self._question
        kept, missing = asked & other.telling, asked - other.telling
        lost = missing.intersection(nouns)
        signs = bool(other.changes) + (not lost and self._stretches(kept) > 1)
        if not signs or kept.isdisjoint(nouns):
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
        kindred = (self._goes_with(term, missing) for term in other.own)
        return (
            signs > 1
            or any(
                state & missing and by & other.changes for state, by in lexicon.BEGINNINGS.items()
            )
            or (bool(one.own) and one.own < other.own)
            or (0 < len(other.own) <= _REWORDING and (all if lost else any)(kindred))
        )

    def _goes_with(self, value: str, missing: frozenset[str]) -> bool:
        """Whether elsewhere in the ledger, a value mostly stands beside the missing words."""
        return 2 * self._count(value, *sorted(missing)) >= max(1, self._count(value) - 1)


def _elaborates(one: Statement, other: Statement, question: Question) -> bool:
    """The same sentence and the same value, with a word or two put in: "really likes tea"."""
    added, following = other.telling - one.telling, iter(other.terms)
    return (
        one.telling <= other.telling
        and size(added) <= ELABORATION < size(one.telling)
        and not any(map(has_digit, added))
        and all(term in following for term in one.terms if term in one.telling)
        and question.compounds & one.pairs <= other.pairs
        and other.hyphenated <= one.hyphenated
    )


def _fills_in(one: Statement, other: Statement) -> bool:
    """The same sentence, but for one stretch that the query does not ask about."""
    asked = one.asked
    start = _common(one.terms, other.terms)
    end = _common(one.terms[start:][::-1], other.terms[start:][::-1])
    old, new = (each.terms[start : len(each.terms) - end] for each in (one, other))
    return (
        bool(asked)
        and (len(asked) > 1 or start + end > 4)
        and asked <= {*one.terms[:start], *one.terms[len(one.terms) - end :]}
        and max(size(old), size(new)) <= _LONGEST_VALUE
        and lexicon.LINKING.isdisjoint(old[:1] + new[:1])
    )


def _common(first: list[str], second: list[str]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(first), len(second)))


def _has_like_value(one: Statement, other: Statement) -> bool:
    """A number is replaced by a number, and a name by a name."""
    if one.changes or len(one.own) > _REWORDING:
        return True
    before = one.shapes(opening=False)
    return not before or not before.isdisjoint(other.shapes(opening=True))
