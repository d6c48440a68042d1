"""What a reader is given: a log's records, a way to report, and the index of known records."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from aiobr_graph.files.json_records import Record
from aiobr_graph.importers.fields import unread_verdicts
from aiobr_graph.importers.transcript import Transcript
from aiobr_graph.model.changes import ImportReport, PassedOver
from aiobr_graph.model.runs import RunRecord
from aiobr_graph.rdf.terms import AKU, value_of
from aiobr_graph.store.catalogue import erased_records, record_key, runs_holding
from aiobr_graph.store.journal.transactions import Reader
from aiobr_graph.store.trajectories import own_triples
from aiobr_graph.text.names import mint

Key = TypeVar("Key", bound=Hashable)
Part = TypeVar("Part")

_FAMILIES_HELD = 2
_MOST_EXAMPLES = 100


@dataclass
class Learned:
    """What one process's index has gained from logs, and what it was `asked` about them."""

    holders: dict[str, str] = field(default_factory=dict)
    spent: dict[str, tuple[float, int]] = field(default_factory=dict)
    continued_by: dict[str, set[str]] = field(default_factory=dict)
    models: dict[str, set[str]] = field(default_factory=dict)
    asked: set[str] = field(default_factory=set)


class RecordIndex:
    """Which run holds each record, so that history copied into another log is counted once.

    It covers the ledger's runs, the erased ones, and those that this import has read.
    """

    def __init__(self, ledger: Reader | None = None, *, erased_only: bool = False) -> None:
        self._ledger = None if erased_only else ledger
        self._base = ledger.head().base if ledger else ""
        self._erased = erased_records(ledger) if ledger else {}
        self._is_empty = not (self._ledger and self._ledger.head().seq)
        self.learned = Learned()

    def iri(self, run_id: str) -> str:
        return run_iri(self._base, run_id)

    def holder(self, record_id: str) -> str | None:
        """The IRI of the run that was first to have this record."""
        key = record_key(record_id)
        if stored := self._stored_holders(key):
            return stored[0]
        self.learned.asked.add(key)
        return self._erased.get(key) or self.learned.holders.get(key)

    def add(self, run: RunRecord) -> None:
        iri, learned = self.iri(run.id), self.learned
        for record_id in run.record_ids:
            learned.holders.setdefault(record_key(record_id), iri)
        learned.spent[iri] = run.cost or 0, run.tokens or 0
        if run.parent_id and continuing(run.parent_id) in run.record_ids:
            learned.continued_by.setdefault(run.parent_id, set()).add(iri)

    def add_model(self, setup: str, model: str) -> None:
        self.learned.models.setdefault(setup, set()).add(model)

    def only_model(self, setup: str) -> str | None:
        """The model of the trials of one set-up so far, if they agree."""
        self.learned.asked.add(setup)
        models = self.learned.models.get(setup, ())
        return min(models) if len(models) == 1 else None

    def adopt(self, other: Learned) -> bool:
        """Take in what a helper learned, unless this index would have told it something else."""
        own = self.learned
        known = (own.holders, own.spent, own.continued_by, own.models)
        if any(each.keys() & other.asked for each in known):
            return False
        for key, iri in other.holders.items():
            own.holders.setdefault(key, iri)
        own.spent |= other.spent
        for ours, theirs in ((own.continued_by, other.continued_by), (own.models, other.models)):
            for key, values in theirs.items():
                ours.setdefault(key, set()).update(values)
        return True

    def spending(self, run_id: str, *, but: str) -> list[tuple[float, int]]:
        """The stated cost and the tokens of a run, and of each other one that continues it."""
        stored = self._stored_holders(record_key(continuing(run_id)))
        later = self.learned.continued_by.get(run_id, ())
        runs = {self.iri(run_id), *stored, *later} - {self.iri(but)}
        self.learned.asked.update(runs, [run_id])
        found = (self.learned.spent.get(iri) or self._stored_spending(iri) for iri in sorted(runs))
        return [(cost, tokens) for cost, tokens in found if cost]

    def _stored_holders(self, key: str) -> list[str]:
        return runs_holding(self._ledger.sql, key) if self._ledger and not self._is_empty else []

    def _stored_spending(self, iri: str) -> tuple[float, int]:
        triples = own_triples(self._ledger, iri) if self._ledger else []
        values = {predicate: value_of(term) for _, predicate, term in triples}
        return values.get(AKU.cost, 0), values.get(AKU.tokens, 0)


def continuing(run_id: str) -> str:
    """The record id of every run that continues this one in a later log."""
    return f"{run_id} continued"


def run_iri(base: str, name: str) -> str:
    """The IRI of the run that has this id, or this IRI."""
    return name if name.startswith(f"{base}run/") else mint(base, "run", name)


class Notify(Protocol):
    def __call__(self, what: str, where: str, count: int = 1, /) -> None:
        """Tell the user that something was skipped. Notices with the same `what` are summed."""


class Notices:
    """Counts what is skipped, by kind, since a thousand logs may give the same notice."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, dict[str, None]] = {}

    def add(self, what: str, where: str, count: int = 1) -> None:
        self._counts[what] += count
        if len(examples := self._examples.setdefault(what, {})) < _MOST_EXAMPLES:
            examples[where] = None

    def count(self, what: str) -> int:
        return self._counts[what]

    def adopt(self, other: "Notices") -> None:
        for what, examples in other._examples.items():
            for where in examples:
                self.add(what, where, 0)
        self._counts.update(other._counts)

    def report(self) -> ImportReport:
        passed_over = tuple(
            PassedOver(what=what, count=count, examples=tuple(self._examples[what]))
            for what, count in self._counts.items()
        )
        return ImportReport(notices=tuple(map(str, passed_over)), passed_over=passed_over)


def ignore(what: str, where: str, count: int = 1) -> None:
    """The `Notify` that tells nobody."""


@dataclass(frozen=True)
class LogFile:
    """One file, or the `files` that belong together. `records` starts a new pass over them.

    A window has only the first record of its log, and the last ones.
    """

    files: Sequence[str]
    records: Callable[[], Iterator[Record]]
    notify: Notify
    index: RecordIndex
    is_window: bool = False

    def report_left_out(self, transcript: Transcript, start: Record) -> None:
        """Tell the user what the run that begins at `start` could not keep."""
        for what, count in transcript.left_out.items():
            self.notify(what, start.place, count)

    def report_verdicts(self, row: object, start: Record) -> None:
        """Tell the user of a reward or an outcome that a row has, but that cannot be read."""
        for what, value in unread_verdicts(row):
            self.notify(what, f"{value!r:.40} in {start.place}")

    def report_unread(self, format: str, kind: object) -> None:
        """Tell the user of a kind of record that adds nothing to a run."""
        self.notify(f"Records of {format} that are no message, call or result", str(kind)[:40])


def sections(log: LogFile, opens: Callable[[Record], object]) -> Iterator[list[Record]]:
    """The records in lists, with a new list at each record that `opens` a session."""
    section: list[Record] = []
    for record in log.records():
        if section and opens(record):
            yield section
            section = []
        section.append(record)
    if section:
        yield section


def grouped(
    parts: Callable[[], Iterable[tuple[Key, Part]]],
    family: Callable[[Key], Hashable] = lambda key: key,
) -> Iterator[tuple[Key, list[Part]]]:
    """The parts under each key, however they are interleaved.

    Where the keys are of several families, the first pass only finds where each group ends, so that
    only the open ones are held in memory. What is appended between the passes waits for next time.
    """
    ends: dict[Key, int] = {}
    families: set[Hashable] = set()
    groups: dict[Key, list[Part]] = {}
    for index, (key, part) in enumerate(parts()):
        ends[key] = index
        families.add(family(key))
        if len(families) <= _FAMILIES_HELD:
            groups.setdefault(key, []).append(part)
    if len(families) <= _FAMILIES_HELD:
        yield from ((key, groups.pop(key)) for key in sorted(ends, key=ends.__getitem__))
        return
    groups = {}
    for index, (key, part) in enumerate(parts()):
        if key in ends:
            groups.setdefault(key, []).append(part)
            if ends[key] == index:
                del ends[key]
                yield key, groups.pop(key)
