"""The text index: a view of the live memories, caught up from the journal before each use."""

import hashlib
import heapq
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice, takewhile
from typing import TypeVar

import Stemmer

from aiobr_graph.rdf.terms import AKU
from aiobr_graph.recall.lexicon import CHANGE
from aiobr_graph.recall.records import Record, observation_record, skill_records
from aiobr_graph.recall.sqlite_view import TOKENIZER, SqliteView, StaleViewError, transaction
from aiobr_graph.store import graphs
from aiobr_graph.store.catalogue import scope_given, time_of
from aiobr_graph.store.journal.entries import Entry
from aiobr_graph.store.journal.transactions import Head, Journal
from aiobr_graph.text.names import graph_name

# The scopes that a recall sees, where "" holds the unscoped memories. None is all of them.
Scopes = tuple[str, ...] | None

# Scoring costs about a microsecond a memory, so terms beyond this many matches only add weight.
_MOST_SCORED = 5000
# A language's word forms are looked for where at least one memory in this many shows its signs.
_ONE_IN = 20
_MOST_FORMS = 200
# BM25's k1 and b, at the low end of their usual ranges, since memories are short: holding each
# word of the query counts for more than repeating one, and a longer memory mostly says more.
_SATURATION = 0.9
_LENGTH_PENALTY = 0.5
# The term of each memory that announces a change. No word begins with a bar.
CHANGED = "|changed"

T = TypeVar("T")

# The number changes with the tables, and with the way that text becomes terms, `CHANGE` included.
FILE_NAME = f"text-4-{Stemmer.version()}.sqlite"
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
    f"CREATE VIRTUAL TABLE texts USING fts5(terms, content='', columnsize=0, {TOKENIZER})",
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


def damping(relative_length: float) -> float:
    """BM25's length normalisation."""
    return _SATURATION * (1 + _LENGTH_PENALTY * (relative_length - 1))


def _scope_tag(scope: str) -> str:
    """The suffix of a scope's tokens, so that another scope's are never counted or read."""
    return f":{hashlib.blake2b(scope.encode(), digest_size=10).hexdigest()}" if scope else ":"


def _kind_term(kind: str) -> str:
    return f"|{kind}"


class IndexReader:
    """The index at one moment. `total` memories are live in the scopes, of `mean_length` terms."""

    def __init__(self, connection: sqlite3.Connection, scopes: Scopes) -> None:
        self._connection = connection
        self.scopes = scopes
        self._within = "1" if scopes is None else f"+scope IN ({', '.join('?' * len(scopes))})"
        statement = f"SELECT * FROM totals WHERE records AND {self._within.lstrip('+')}"
        rows = connection.execute(statement, scopes or ()).fetchall()
        self.total = sum(row[2] for row in rows)
        self.mean_length = max(1.0, sum(row[3] for row in rows) / max(1, self.total))
        signs: Counter[str] = Counter()
        for _, languages, records, _ in rows:
            signs.update(dict.fromkeys(languages.split(), records))
        self.languages = {name for name, count in signs.items() if count * _ONE_IN >= self.total}
        self._tags = scopes and [_scope_tag(s) for s in {row[0] for row in rows} or scopes]
        self._ends = [f'{tag}"' for tag in self._tags] if self._tags else [':"*']
        self._forms: dict[str, list[str]] = {}

    def equate(self, term: str, forms: Iterable[str]) -> None:
        """From now on, memories that hold one of these forms are read as holding the term."""
        self._forms[term] = sorted({*self._forms.get(term, ()), *forms})

    def terms_from(self, start: str) -> list[str]:
        """The indexed terms with this prefix."""
        own = "1" if self._tags is None else "instr(?, substr(term, instr(term, ':')) || ' ')"
        statement = f"""SELECT DISTINCT substr(term, 1, instr(term, ':') - 1) FROM vocabulary
                        WHERE term >= ? AND term < ? AND {own} LIMIT {_MOST_FORMS}"""
        tags = [" ".join([*self._tags, ""])] if self._tags else []
        rows = self._connection.execute(statement, (start, f"{start}\U0010ffff", *tags))
        return [term for (term,) in rows]

    def _match(self, terms: Iterable[str], operator: str) -> str:
        return f"({f' {operator} '.join(map(self._spellings, terms))})"

    def _spellings(self, term: str) -> str:
        """No term holds a quotation mark, so no text can reach the query syntax."""
        forms = (term, *self._forms.get(term, ()))
        phrases = [
            '"' + form.replace(" ", f'{end} + "') + end for form in forms for end in self._ends
        ]
        return f"({' OR '.join(phrases)})"

    def count(self, *terms: str) -> int:
        """How many memories hold all these terms."""
        statement = "SELECT COUNT(*) FROM texts WHERE texts MATCH ?"
        return int(self._connection.execute(statement, (self._match(terms, "AND"),)).fetchone()[0])

    def best(
        self,
        weights: Mapping[str, float],
        counts: Mapping[str, int],
        kinds: Sequence[str],
        limit: int,
        *,
        without: Collection[str] = (),
    ) -> list[Record]:
        """The best matches, if they are of one of the kinds and lack one of the terms `without`.

        `counts` has the terms that `weights` has, the rarest first.
        """
        rest = f" AND {self._match(map(_kind_term, kinds), 'OR')}" if kinds else ""
        rest += f" NOT {self._match(without, 'AND')}" if without else ""
        rare, matches = [], 0
        for term, count in counts.items():
            matches += count
            if matches <= _MOST_SCORED or kinds or limit >= self.total:
                rare.append(term)
        common = [term for term in counts if term not in rare]
        found: list[Record] = []
        if rare:
            among = f" AND {self._match(rare, 'OR')}{rest}"
            found = self._ranked(
                weights, dict.fromkeys(rare, rest) | dict.fromkeys(common, among), limit
            )
        if common and len(found) < limit:
            among = f" AND {self._narrowest(common, limit)}{rest}"
            found += self._ranked(weights, dict.fromkeys(counts, among), limit)
        return found

    def _narrowest(self, terms: list[str], limit: int) -> str:
        """All of as many of the terms as still leaves enough matches; failing that, any."""
        kept = terms[:1]
        for term in terms[1:]:
            together = self.count(*kept, term)
            if 0 < together < limit:
                break
            if together:
                kept.append(term)
        return self._match(kept, "AND")

    def _ranked(
        self, weights: Mapping[str, float], conditions: Mapping[str, str], limit: int
    ) -> list[Record]:
        """By BM25, less the repeats of a term. That of FTS5 would weigh terms over all scopes."""
        postings = " UNION ALL ".join(
            f"SELECT rowid AS row, {weights[term]} AS weight FROM texts WHERE texts MATCH ?"
            for term in conditions
        )
        least, each = damping(0), damping(1 / self.mean_length) - damping(0)
        chosen = f"""SELECT row >> 8 FROM ({postings}) GROUP BY row
                     ORDER BY SUM(weight) / ({1 + least} + {each} * (row & 255)) DESC, row DESC"""
        matches = [self._match([term], "OR") + rest for term, rest in conditions.items()]
        return self._records(f"id IN ({chosen} LIMIT ?)", [*matches, limit])

    def latest(self, terms: Iterable[str], kind: str | None, limit: int) -> list[Record]:
        """The memories last written or confirmed that hold all the terms."""
        match = self._match([*terms, *([_kind_term(kind)] if kind else [])], "AND")
        chosen = "SELECT rowid >> 8 FROM texts WHERE texts MATCH ? ORDER BY rowid DESC LIMIT ?"
        return self._records(f"id IN ({chosen})", [match, limit])

    def has_kind(self, kinds: Iterable[str]) -> bool:
        statement = "SELECT 1 FROM texts WHERE texts MATCH ? LIMIT 1"
        match = self._match(map(_kind_term, kinds), "OR")
        return bool(self._connection.execute(statement, (match,)).fetchall())

    def of_kind(self, kind: str, limit: int = -1) -> list[Record]:
        """The latest first."""
        return sorted(self.latest([], kind, limit), reverse=True)

    def with_ids(self, ids: Iterable[int]) -> list[Record]:
        return self._records(f"id IN ({', '.join(f'{id:d}' for id in ids)})", [])

    def at_places(self, places: Iterable[int]) -> list[Record]:
        return self._records(f"place IN ({', '.join(f'{place:d}' for place in places)})", [])

    def since(self, id: int) -> list[Record]:
        """Every Skill, and the other memories written or confirmed after this one."""
        return self._records("id < 0", []) + self._records("id > ?", [id])

    def _records(self, condition: str, values: Sequence[object]) -> list[Record]:
        statement = f"SELECT * FROM records WHERE {condition} AND {self._within}"
        rows = self._connection.execute(statement, [*values, *(self.scopes or ())])
        records = map(Record._make, rows)
        return list(map(self._equated, records) if self._forms else records)

    def _equated(self, record: Record) -> Record:
        terms = record.terms
        for term, forms in self._forms.items():
            for form in forms:
                if " " not in form:
                    terms = terms.replace(f" {form} ", f" {term} ")
                elif f" {form} " in terms and f" {term} " not in terms:
                    terms += f"{'' if '|' in terms else '| '}{term} "
        return record._replace(terms=terms)


class TextIndex:
    """With `as_of`, the Observations and lessons of that version, in memory.

    With `ended`, it also keeps those that have ended, in a file of its own.
    """

    def __init__(self, journal: Journal, *, as_of: int | None = None, ended: bool = False) -> None:
        self._journal = journal
        self._as_of, self._ended = as_of, ended
        name = f"ended-{FILE_NAME}" if ended else FILE_NAME
        self._file = SqliteView(journal, name if as_of is None else None, _TABLES)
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
        """An index is also stale if the machine's clock has gone back past a memory's end."""
        statement = "SELECT seq, hash FROM position WHERE expired IS NULL OR expired <= ?"
        seq, hash = connection.execute(statement, (self._now(),)).fetchone() or (None, "")
        if not isinstance(seq, int) or (seq and not self._journal.holds(seq, hash)):
            raise StaleViewError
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
            records = (
                observation_record(h, places.get(h[-1].seq), ended=self._ended)
                for h in histories.values()
            )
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
            ((place,),) = connection.execute(_NEXT_PLACE, (scope, entry.time)).fetchall()
            places[entry.seq] = place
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
        terms += [_kind_term(record.kind), *([] if CHANGE.isdisjoint(terms) else [CHANGED]), ""]
        return f"{_scope_tag(record.scope)} ".join(terms)

    sign = -1 if command else 1
    connection.executemany(
        _ADD_TO_TOTALS, [(r.scope, r.languages, sign, sign * r.length) for r in records]
    )
    if records:
        connection.executemany(
            "INSERT INTO texts (texts, rowid, terms) VALUES (?, ?, ?)",
            [(command, r.id << 8 | min(r.length, 255), tokens(r)) for r in records],
        )
