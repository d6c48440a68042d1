"""Reading the text index, as one scope sees it."""

import hashlib
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from aiobr_graph.recall.records import Record
from aiobr_graph.recall.relevance import damping

# The scopes that a recall sees, where "" holds the unscoped memories. None is all of them.
Scopes = tuple[str, ...] | None

# Scoring costs about a microsecond a memory, so terms beyond this many matches only add weight.
_MOST_SCORED = 5000
# A language's word forms are looked for where one memory in so many shows its signs.
_ONE_IN = 20
_MOST_FORMS = 200
# The term of each memory that announces a change. No word begins with a bar.
CHANGED = "|changed"


def scope_tag(scope: str) -> str:
    """What ends each token of a scope, so that no other scope's are counted, or even read."""
    return f":{hashlib.blake2b(scope.encode(), digest_size=10).hexdigest()}" if scope else ":"


def kind_term(kind: str) -> str:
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
        self._tags = scopes and [scope_tag(s) for s in {row[0] for row in rows} or scopes]
        self._ends = [f'{tag}"' for tag in self._tags] if self._tags else [':"*']
        self._forms: dict[str, list[str]] = {}

    def equate(self, term: str, forms: Iterable[str]) -> None:
        """From now on, memories that hold one of these forms are read as holding the term."""
        self._forms[term] = sorted({*self._forms.get(term, ()), *forms})

    def terms_from(self, start: str) -> list[str]:
        """The terms that begin so."""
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
        rest = f" AND {self._match(map(kind_term, kinds), 'OR')}" if kinds else ""
        rest += f" NOT {self._match(without, 'AND')}" if without else ""
        rare, matches = [], 0
        for term, count in counts.items():
            matches += count
            if matches <= _MOST_SCORED or kinds:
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
        match = self._match([*terms, *([kind_term(kind)] if kind else [])], "AND")
        chosen = "SELECT rowid >> 8 FROM texts WHERE texts MATCH ? ORDER BY rowid DESC LIMIT ?"
        return self._records(f"id IN ({chosen})", [match, limit])

    def has_kind(self, kinds: Iterable[str]) -> bool:
        statement = "SELECT 1 FROM texts WHERE texts MATCH ? LIMIT 1"
        match = self._match(map(kind_term, kinds), "OR")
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
