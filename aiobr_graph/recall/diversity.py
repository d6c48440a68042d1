"""Keeping near-copies from crowding out a memory that says something else."""

from collections.abc import Callable
from functools import cached_property

from aiobr_graph.recall import lexicon
from aiobr_graph.recall.records import Record
from aiobr_graph.recall.sentences import ELABORATION, Statement, is_alike, size
from aiobr_graph.text.words import has_digit

# So many of a sort keep their places, as a fact and its last change do.
_KEPT = 2
# How little a memory adds to those before it.
_NEW, _ALIKE, _RESTATED = range(3)


class Diversity:
    """Chooses among `records` by what is placed already."""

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
        asked = self._read(first).asked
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
            if (other := self._read(each)).asked == one.asked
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
                other.telling
                for other in self._statements
                if other.telling < one.telling
                and other.own
                and size(added := one.telling - other.telling) <= ELABORATION
                and not any(map(has_digit, added))
                and not _tell_apart(one, other)
            ]
            self._gists[record.id] = min(shorter, key=len, default=one.telling)
        return self._gists[record.id]


def _tell_apart(one: Statement, other: Statement) -> bool:
    """A name or a negation that only one has makes another fact of it, however alike they are."""
    return not (one.own ^ other.own).isdisjoint(lexicon.NEGATIONS | one.names | other.names)
