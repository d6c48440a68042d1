"""Ordering the memories for one query: by relevance, then by confidence and for diversity."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from aiobr_graph.model.memories import BINDING_KINDS, KINDS, LASTING_KINDS, SKILL
from aiobr_graph.recall import lexicon
from aiobr_graph.recall.conflicts import ELABORATION, Rivalry, Statement, is_alike, size
from aiobr_graph.recall.query_terms import Question
from aiobr_graph.recall.records import Record
from aiobr_graph.recall.text_index import CHANGED, IndexReader, damping
from aiobr_graph.text.words import has_digit

SPARE_CANDIDATES = 50
_LATEST = 25
# How many of the best matches keep their places, whatever was remembered around the others.
_UNMOVED = 3
# How many matches have their neighbours looked up. Weaker matches' could not gain enough.
_WITH_NEIGHBOURS = 12
# Rivals are looked for this far down; below it, relevance alone gives the order.
_MOST_COMPARED = 30
# And among so many, since telling near-copies apart takes the square of their number.
_MOST_RIVALS = 500
# Cosines: below the first a memory is unrelated, and from the second a rule applies.
_RELATED = 0.15
_APPLIES = 0.4
# A rival must be nearly as close to the query in meaning as the memory that it passes.
_AS_CLOSE = 0.7

# Of a word's weight, of which one occurrence earns about a half.
_PHRASE_SHARE = 0.1
_COMPOUND_SHARE = 0.4
_MEANING_SHARE = 0.5
# Java is a part of JavaScript, and a weaker match there than on its own.
_PART_SHARE = 0.7
# Of the score of the memory so many places away. An answer comes after its question.
_CONTEXT_SHARES = {-2: 0.25, -1: 0.5, 1: 0.3, 2: 0.25}

# How many near-copies keep their places: enough for a fact and its last change.
_KEPT = 2
# How little a memory adds to those before it.
_NEW, _ALIKE, _RESTATED = range(3)


class Meaning(NamedTuple):
    """What an embedding model adds: the nearest memories, and the cosine of any with the query."""

    nearest: list[Record]
    closeness: Callable[[Iterable[Record]], dict[int, float]]


class Ranking:
    def __init__(
        self,
        index: IndexReader,
        question: Question,
        confidence: Callable[[Record], float],
        meaning: Meaning | None,
    ) -> None:
        self._index = index
        self._question = question
        self._rivalry = Rivalry(question, index.count)
        self._confidence = confidence
        self._meaning = meaning
        self._by_words: dict[int, float] = {}
        self._cosines: dict[int, float] = {}
        self._priority: dict[int, tuple[float, int, int]] = {}

    def ranked(self, kind: str | None, limit: int) -> list[Record]:
        """More than `limit` memories where there are more, and the rules that apply."""
        size = limit + SPARE_CANDIDATES
        found = self._candidates(kind, size)
        ordered = self._by_relevance(found)
        if ordered and len(found) > SPARE_CANDIDATES:
            more = self._latest_like(ordered[0], kind)
            more |= self._without_common_terms(ordered, kind, size)
            more |= self._neighbours(ordered, kind)
            ordered = self._by_relevance(found | more)
        ordered = self._with_context(ordered)
        best = self._with_rivals_first(ordered[:_MOST_RIVALS], min(limit, _MOST_COMPARED))
        return best + ordered[_MOST_RIVALS:]

    def _best(self, kinds: Sequence[str], size: int, without: Sequence[str] = ()) -> set[Record]:
        weights, counts = self._question.weights, self._question.counts
        return set(self._index.best(weights, counts, kinds, size, without=without))

    def _candidates(self, kind: str | None, size: int) -> set[Record]:
        found = self._best([kind] if kind else [], size)
        if not kind and len(found) >= size and self._index.has_kind(BINDING_KINDS):
            found |= self._best(BINDING_KINDS, size)
        if self._meaning:
            rules = [] if kind else [c for k in BINDING_KINDS for c in self._index.of_kind(k)]
            cosines = self._meaning.closeness([*self._meaning.nearest, *rules])
            found.update(
                record
                for record in (*self._meaning.nearest, *rules)
                if cosines.get(record.id, 0)
                >= (_APPLIES if record.kind in BINDING_KINDS and not kind else _RELATED)
            )
        return found

    def _latest_like(self, best: Record, kind: str | None) -> set[Record]:
        """The latest memories on the same subject, which its many old values could crowd out."""
        asked = self._rivalry.matched_terms(best)
        if not asked:
            return set()
        subject = [term for term in asked if term in self._question.names]
        subject = subject or self._rivalry.nouns(best)[:1] or asked
        return {
            *self._index.latest(asked, kind, _LATEST),
            *self._index.latest([*subject, CHANGED], kind, _LATEST),
        }

    def _without_common_terms(
        self, ordered: list[Record], kind: str | None, size: int
    ) -> set[Record]:
        """Matches without the terms that most candidates share, which near-copies crowd out."""
        shared = [
            term
            for term in sorted(self._rivalry.statement(ordered[0]).other_words)[:_LATEST]
            if 4 * sum(f" {term} " in record.terms for record in ordered) > 3 * len(ordered)
        ]
        return self._best([kind] if kind else [], size, shared) if shared else set()

    def _neighbours(self, ordered: list[Record], kind: str | None) -> set[Record]:
        """The matches around the best ones, however weak they are on their own."""
        places = {record.place for record in ordered[:_WITH_NEIGHBOURS] if record.place is not None}
        around = {place + distance for place in places for distance in _CONTEXT_SHARES}
        marks = self._question.marks
        return {
            record
            for record in self._index.at_places(around - places)
            if kind in (None, record.kind) and any(map(record.terms.__contains__, marks))
        }

    def _by_relevance(self, records: set[Record]) -> list[Record]:
        new = [record for record in records if record.id not in self._by_words]
        self._by_words |= _word_scores(self._question, new, self._index.mean_length)
        self._cosines |= self._meaning.closeness(new) if self._meaning else {}
        self._priority |= {r.id: (self._confidence(r), r.version, r.id) for r in new}
        return self._sorted(records, self._by_words)

    def _sorted(self, records: Iterable[Record], words: dict[int, float]) -> list[Record]:
        scores = _fused(words, self._cosines) if self._meaning else words
        return sorted(records, key=lambda r: (scores[r.id], self._priority[r.id]), reverse=True)

    def _with_context(self, ordered: list[Record]) -> list[Record]:
        """Partial matches change places among themselves, by what was remembered around them.

        A turn of a conversation is often understood only so. A fact that has every word of the
        query, or that stands alone, keeps its place.
        """
        marks = self._question.marks
        partial = {
            at: record
            for at, record in enumerate(ordered)
            if at >= _UNMOVED
            and record.place is not None
            and not all(map(record.terms.__contains__, marks))
        }
        scores = in_context(ordered, self._by_words)
        moved = dict(zip(partial, self._sorted(partial.values(), scores), strict=True))
        return [moved.get(at, record) for at, record in enumerate(ordered)]

    def _with_rivals_first(self, waiting: list[Record], wanted: int) -> list[Record]:
        """Each memory in turn lets its more confident rivals go before it."""
        placed: list[Record] = []
        settled: set[int] = set()
        diversity = _Diversity(waiting, self._rivalry.statement)
        while waiting and len(placed) < wanted:
            group = [record := diversity.choose(waiting, placed)]
            if record.id not in settled:
                others = [other for other in waiting if other.id not in settled]
                group[:0] = self._overrides(record, others) or self._rivals(record, others)
            ids = {each.id for each in group}
            settled |= ids
            placed.append(group[0])
            waiting = group[1:] + [other for other in waiting if other.id not in ids]
        return placed + waiting

    def _overrides(self, record: Record, others: list[Record]) -> list[Record]:
        """A scope's own value for a key goes before the one that all share, unless that lasts."""
        if record.scope or not record.key or record.kind in LASTING_KINDS:
            return []
        return [other for other in others if other.scope and other.key == record.key]

    def _rivals(self, record: Record, others: list[Record]) -> list[Record]:
        """The most confident first. A wording may drift, so that one's own rivals count too."""
        asked, rivals = self._rivalry.matched_terms(record), []
        while True:
            others = self._may_pass(record, others)
            found = self._rivalry.rivals(record, others)
            rivals += found
            record = max(found, key=lambda rival: self._priority[rival.id], default=record)
            if not found or self._rivalry.matched_terms(record) != asked:
                return sorted(rivals, key=lambda rival: self._priority[rival.id], reverse=True)

    def _may_pass(self, record: Record, others: list[Record]) -> list[Record]:
        """The others that may outrank a memory: they are more confident, and last as long."""
        priority, cosines = self._priority, self._cosines
        least, closest = priority[record.id], _AS_CLOSE * max(0, cosines.get(record.id, 0))
        if record.kind == SKILL:
            return []
        kinds = LASTING_KINDS if record.kind in LASTING_KINDS else KINDS
        return [
            other
            for other in others
            if priority[other.id] > least
            and other.kind in kinds
            and (other.scope == record.scope or not (other.scope and record.scope))
            and (not closest or cosines.get(other.id, 0) >= closest)
        ]


def _word_scores(
    question: Question, records: Iterable[Record], mean_length: float
) -> dict[int, float]:
    """BM25, and a little for words that stand together as they do in the query."""
    phrases = [(f" {text} ", _PHRASE_SHARE * weight) for text, weight in question.phrases.items()]
    phrases += [
        (f" {left} {right} ", _COMPOUND_SHARE * question.weights[right])
        for left, right in sorted(question.compounds)
    ]
    # A second "Silva" is more likely another person than more about the same one.
    weights = [(f" {t} ", weight, t in question.names) for t, weight in question.weights.items()]
    scores = {}
    for record in records:
        damped, words = damping(record.length / mean_length), record.terms.partition("|")[0]
        score = sum([weight for phrase, weight in phrases if phrase in record.terms])
        for term, weight, is_name in weights:
            if term in record.terms:
                times = words.count(term)
                share = weight if times else _PART_SHARE * weight
                score += share / (1 + damped / (1 if is_name else times or 1))
        scores[record.id] = score
    return scores


def in_context(records: Iterable[Record], scores: Mapping[int, float]) -> dict[int, float]:
    """Each score, and a share of those of the memories written just before and after."""
    at = {record.place: record.id for record in records if record.place is not None}
    gained = dict(scores)
    for place, id in at.items():
        for distance, share in _CONTEXT_SHARES.items():
            if place + distance in at:
                gained[id] += share * scores[at[place + distance]]
    return gained


def _fused(words: Mapping[int, float], meaning: Mapping[int, float]) -> dict[int, float]:
    """Both scores in one, each scaled so that its best is 1."""
    best_words = max(words.values(), default=0) or 1
    best_meaning = max([0, *meaning.values()]) or 1
    return {
        id: (1 - _MEANING_SHARE) * score / best_words
        + _MEANING_SHARE * meaning.get(id, 0) / best_meaning
        for id, score in words.items()
    }


class _Diversity:
    """Keeps near-copies from crowding out a memory that says something else."""

    def __init__(self, records: list[Record], read: Callable[[Record], Statement]) -> None:
        self._records = records
        self._read = read
        self._gists: dict[int, frozenset[str]] = {}
        self._alike: dict[int, tuple[int, list[Record]]] = {}

    @cached_property
    def _statements(self) -> list[Statement]:
        return list(map(self._read, self._records))

    def choose(self, waiting: list[Record], placed: list[Record]) -> Record:
        """The first, unless it adds little and one that adds more matches the query about as well.

        One that is like those placed gives way to any with all its words of the query. One that
        only restates them gives way to any with most of those words. The best match never does.
        """
        first = waiting[0]
        if first is self._records[0] or not (repeats := self._repeats(first, placed)):
            return first
        asked = self._read(first).query_words
        least = len(asked) // 2 + 1 if repeats == _RESTATED else len(asked)
        marks = [f" {term} " for term in asked]
        for other in waiting[1:]:
            held = sum(map(other.terms.__contains__, marks))
            if held >= least and self._repeats(other, placed) < repeats:
                return other
        return first

    def _repeats(self, record: Record, placed: list[Record]) -> int:
        if len(placed) < _KEPT:
            return _NEW
        one, (seen, alike) = self._read(record), self._alike.get(record.id, (0, []))
        alike += [
            each
            for each in placed[seen:]
            if (other := self._read(each)).query_words == one.query_words
            and each.scope == record.scope
            and is_alike(one, other)
            and not _tell_apart(one, other)
        ]
        self._alike[record.id] = len(placed), alike
        if len(alike) < _KEPT:
            return _NEW
        gist = self._gist(record)
        if sum(self._gist(each) == gist for each in alike) >= _KEPT:
            return _RESTATED
        # Those that passed the best match may only have looked like newer values of it.
        return _NEW if record is self._records[0] else _ALIKE

    def _gist(self, record: Record) -> frozenset[str]:
        """The terms of the shortest memory that this one repeats with a plain word or two more."""
        if record.id not in self._gists:
            one = self._read(record)
            shorter = [
                other.content_words
                for other in self._statements
                if other.content_words < one.content_words
                and other.other_words
                and size(added := one.content_words - other.content_words) <= ELABORATION
                and not any(map(has_digit, added))
                and not _tell_apart(one, other)
            ]
            self._gists[record.id] = min(shorter, key=len, default=one.content_words)
        return self._gists[record.id]


def _tell_apart(one: Statement, other: Statement) -> bool:
    """Whether only one has some name or negation, which makes it another fact."""
    differing = one.other_words ^ other.other_words
    return not differing.isdisjoint(lexicon.NEGATIONS | one.names | other.names)
