"""The text index: a view of the live memories, caught up from the journal before each use."""

import heapq
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, takewhile
from typing import TypeVar

import Stemmer

from aiobr_graph.rdf.terms import AKU
from aiobr_graph.recall.index_reader import CHANGED, IndexReader, Scopes, kind_term, scope_tag
from aiobr_graph.recall.lexicon import CHANGE
from aiobr_graph.recall.records import Record, observation_record, skill_records
from aiobr_graph.recall.sqlite_view import SqliteView, UnsoundError, transaction
from aiobr_graph.store import graphs
from aiobr_graph.store.catalogue import scope_given, time_of
from aiobr_graph.store.journal.entries import Entry
from aiobr_graph.store.journal.transactions import Head, Journal
from aiobr_graph.text.names import graph_name

T = TypeVar("T")

# The number changes with the tables, and with the way that text becomes terms, `CHANGE` included.
FILE_NAME = f"text-3-{Stemmer.version()}.sqlite"
_TABLES = (
    # `expired` is the latest `until` of the memories that were taken out for having passed it.
    "CREATE TABLE position (seq INTEGER, hash TEXT, expired REAL)",
    "INSERT INTO position VALUES (0, '', NULL)",
    f"CREATE TABLE records (id INTEGER PRIMARY KEY, {', '.join(Record._fields[1:])})",
    "CREATE UNIQUE INDEX records_by_iri ON records (iri)",
    "CREATE INDEX records_by_place ON records (place)",
    "CREATE INDEX records_by_end ON records (until) WHERE until NOT NULL",
    "CREATE TABLE places (scope PRIMARY KEY, place, time)",
    """CREATE TABLE totals (scope, languages, records, terms, PRIMARY KEY (scope, languages))
       WITHOUT ROWID""",
    # A row's id is the record's, then a byte of its length, so that scoring reads no record.
    """CREATE VIRTUAL TABLE texts
       USING fts5(terms, content='', columnsize=0, tokenize="ascii tokenchars '+#:|'")""",
    "CREATE VIRTUAL TABLE vocabulary USING fts5vocab(texts, row)",
)
# Each scope counts its places apart, and after an hour's silence leaves a gap in them.
_NEXT_PLACE = """
    INSERT INTO places VALUES (?, (SELECT (IFNULL(MAX(rowid), 0) + 1) << 32 FROM places), ?)
    ON CONFLICT DO UPDATE SET time = excluded.time,
    place = place + IIF(julianday(excluded.time) - julianday(time) > 1.0 / 24, 9, 1)
    RETURNING place"""
_ADD_TO_TOTALS = """
    INSERT INTO totals VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE
    SET records = records + excluded.records, terms = terms + excluded.terms"""
_MEMORY_GRAPHS = (graphs.OBSERVATIONS, graphs.LESSONS)
_SKILL_GRAPHS = (graphs.COMPRESS, graphs.APPROVALS, graphs.NODES)
_BATCH = 5000


class TextIndex:
    """With `as_of`, the Observations and lessons of that version, in memory."""

    def __init__(self, journal: Journal, *, as_of: int | None = None) -> None:
        self._journal = journal
        self._as_of = as_of
        self._file = SqliteView(journal, FILE_NAME if as_of is None else None, _TABLES)
        self._then = None if as_of is None else time_of(journal, as_of).timestamp()

    def close(self) -> None:
        self._file.close()

    def use(self, head: Head, scopes: Scopes, work: Callable[[IndexReader], T]) -> T:
        """Run `work` on the index, once that has read at least as far as `head`."""

        def caught_up(connection: sqlite3.Connection) -> T:
            with transaction(connection):
                if not self._is_behind(connection, head):
                    return work(IndexReader(connection, scopes))
            with transaction(connection, "IMMEDIATE"):
                self._catch_up(connection, head)
                self._expire(connection)
            with transaction(connection):
                return work(IndexReader(connection, scopes))

        return self._file.use(head, caught_up)

    def _now(self) -> float:
        return time.time() if self._then is None else self._then

    def _position(self, connection: sqlite3.Connection) -> int:
        """An index is also unsound if the machine's clock has gone back past a memory's end."""
        statement = "SELECT seq, hash FROM position WHERE expired IS NULL OR expired <= ?"
        seq, hash = connection.execute(statement, (self._now(),)).fetchone() or (None, "")
        if not isinstance(seq, int) or (seq and not self._journal.holds(seq, hash)):
            raise UnsoundError
        return seq

    def _is_behind(self, connection: sqlite3.Connection, head: Head) -> bool:
        seq = self._position(connection)
        if connection.execute("SELECT 1 FROM records WHERE until <= ?", (self._now(),)).fetchone():
            return True
        return seq < head.seq and any(
            self._journal.last_seq(graph_name(head.base, name)) > seq
            for name in _MEMORY_GRAPHS + _SKILL_GRAPHS
        )

    def _expire(self, connection: sqlite3.Connection) -> None:
        if ends := [record.until for record in _remove(connection, "until <= ?", [self._now()])]:
            statement = "UPDATE position SET expired = MAX(IFNULL(expired, :end), :end)"
            connection.executemany(statement, [{"end": end} for end in ends])

    def _catch_up(self, connection: sqlite3.Connection, head: Head) -> None:
        after = self._position(connection)
        if after >= head.seq:
            return
        entries = self._entries(head, after, _MEMORY_GRAPHS)
        while batch := list(islice(entries, _BATCH)):
            histories = self._histories(head, batch)
            places = _places(connection, head, batch, histories)
            _remove(connection, "iri = ?", histories)
            records = (observation_record(h, places.get(h[-1].seq)) for h in histories.values())
            _add(connection, filter(None, records))
        if self._as_of is None and self._skills_changed(connection, head, after):
            _remove(connection, "id < ?", [0])
            _add(connection, skill_records(self._journal))
        connection.execute("UPDATE position SET seq = ?, hash = ?", (head.seq, head.hash))

    def _entries(self, head: Head, after: int, names: Iterable[str]) -> Iterator[Entry]:
        merged = heapq.merge(
            *(
                self._journal.entries(after=after, until=head.seq, graph=graph_name(head.base, n))
                for n in names
            )
        )
        return takewhile(lambda entry: self._as_of is None or entry.clock <= self._as_of, merged)

    def _histories(self, head: Head, batch: list[Entry]) -> dict[str, list[Entry]]:
        """The entries on each subject of the batch, from its first up to the batch's end."""
        places = [graph_name(head.base, name) for name in _MEMORY_GRAPHS]
        histories: dict[str, list[Entry]] = {}
        for entry in batch:
            if entry.subject not in histories:
                earlier = [] if entry.op == "remember" else self._journal.history(entry.subject)
                histories[entry.subject] = [
                    each for each in earlier if each.seq < entry.seq and each.graph in places
                ]
            histories[entry.subject].append(entry)
        return histories

    def _skills_changed(self, connection: sqlite3.Connection, head: Head, after: int) -> bool:
        if any(
            self._journal.last_seq(graph_name(head.base, name)) > after
            for name in (graphs.COMPRESS, graphs.APPROVALS)
        ):
            return True
        known = {iri for (iri,) in connection.execute("SELECT iri FROM records WHERE id < 0")}
        return any(
            entry.subject in known or AKU.Skill.encode() in (entry.payload or b"")
            for entry in self._entries(head, after, [graphs.NODES])
        )


def _places(
    connection: sqlite3.Connection,
    head: Head,
    batch: list[Entry],
    histories: dict[str, list[Entry]],
) -> dict[int, int]:
    """The place in its scope of each entry that says something."""
    graph, places = graph_name(head.base, graphs.OBSERVATIONS), {}
    for entry in batch:
        if entry.graph == graph and entry.payload and entry.op not in ("supersede", "retract"):
            scope = scope_given(histories[entry.subject][0]) or ""
            places[entry.seq] = connection.execute(_NEXT_PLACE, (scope, entry.time)).fetchall()[0][
                0
            ]
    return places


def _add(connection: sqlite3.Connection, records: Iterable[Record]) -> None:
    added, marks = sorted(records), ", ".join("?" * len(Record._fields))
    connection.executemany(f"INSERT OR REPLACE INTO records VALUES ({marks})", added)
    _change_texts(connection, added, None)


def _remove(connection: sqlite3.Connection, where: str, values: Iterable[object]) -> list[Record]:
    statement = f"DELETE FROM records WHERE {where} RETURNING *"
    rows = [row for value in values for row in connection.execute(statement, (value,))]
    removed = sorted(map(Record._make, rows))
    _change_texts(connection, removed, "delete")
    return removed


def _change_texts(
    connection: sqlite3.Connection, records: list[Record], command: str | None
) -> None:
    def tokens(record: Record) -> str:
        terms = record.terms.split()
        terms += [kind_term(record.kind), *([] if CHANGE.isdisjoint(terms) else [CHANGED]), ""]
        return f"{scope_tag(record.scope)} ".join(terms)

    sign = -1 if command else 1
    connection.executemany(
        _ADD_TO_TOTALS, [(r.scope, r.languages, sign, sign * r.length) for r in records]
    )
    if records:
        connection.executemany(
            "INSERT INTO texts (texts, rowid, terms) VALUES (?, ?, ?)",
            [(command, r.id << 8 | min(r.length, 255), tokens(r)) for r in records],
        )
