"""How well a memory answers a query, whatever its confidence."""

from collections.abc import Iterable, Mapping

from aiobr_graph.recall.query_terms import Question
from aiobr_graph.recall.records import Record

# BM25's k1 and b, at the low end of their usual ranges, since memories are short: holding each
# word of the query counts for more than repeating one, and a longer memory mostly says more.
_SATURATION = 0.9
_LENGTH_PENALTY = 0.5
# Of a word's weight, of which one occurrence earns about a half.
_PHRASE_SHARE = 0.1
_COMPOUND_SHARE = 0.4
_MEANING_SHARE = 0.5
# Java is a part of JavaScript, and a weaker match there than on its own.
_PART_SHARE = 0.7
# Of the score of the memory so many places away. An answer comes after its question.
CONTEXT_SHARES = {-2: 0.25, -1: 0.5, 1: 0.3, 2: 0.25}


def damping(relative_length: float) -> float:
    return _SATURATION * (1 + _LENGTH_PENALTY * (relative_length - 1))


def by_words(question: Question, records: Iterable[Record], mean_length: float) -> dict[int, float]:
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
        for distance, share in CONTEXT_SHARES.items():
            if place + distance in at:
                gained[id] += share * scores[at[place + distance]]
    return gained


def fused(words: Mapping[int, float], meaning: Mapping[int, float]) -> dict[int, float]:
    """Both scores in one, each scaled so that its best is 1."""
    best_words = max(words.values(), default=0) or 1
    best_meaning = max([0, *meaning.values()]) or 1
    return {
        id: (1 - _MEANING_SHARE) * score / best_words
        + _MEANING_SHARE * meaning.get(id, 0) / best_meaning
        for id, score in words.items()
    }
