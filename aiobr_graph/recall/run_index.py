"""The index of all that runs hold as text, caught up from the journal before each search."""

import re
import sqlite3
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import Stemmer

from aiobr_graph.model.runs import Found, Trajectory
from aiobr_graph.recall.sqlite_view import TOKENIZER, SqliteView, StaleViewError, transaction
from aiobr_graph.store.artifacts import whole_result
from aiobr_graph.store.helpers import helping, jobs_of_runs
from aiobr_graph.store.journal.transactions import Head, Journal, Reader
from aiobr_graph.store.trajectories import load_trajectory
from aiobr_graph.text.phrasing import clipped
from aiobr_graph.text.words import parts, split, stem

# The number changes with the tables, and with the way that text becomes terms.
_FILE_NAME = f"runs-1-{Stemmer.version()}.sqlite"
_TABLES = (
    "CREATE TABLE position (seq INTEGER, hash TEXT)",
    "INSERT INTO position VALUES (0, '')",
    "CREATE TABLE steps (id INTEGER PRIMARY KEY, run, position, text)",
    "CREATE INDEX steps_by_run ON steps (run)",
    f"CREATE VIRTUAL TABLE terms USING fts5(words, parts, content='', columnsize=0, {TOKENIZER})",
)
_CHANGE_TERMS = "INSERT INTO terms (terms, rowid, words, parts) VALUES (?, ?, ?, ?)"
_EXCERPT = 160
_APOSTROPHE = re.compile(r"(?<=\w)['’ʼ](?=\w)")

_Texts = dict[int, str]
_Spelt = dict[str, tuple[str, str]]


class RunIndex:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._file = SqliteView(journal, _FILE_NAME, _TABLES)

    def close(self) -> None:
        self._file.close()

    def find(self, head: Head, text: str) -> dict[str, Found]:
        """The runs that have the text's words, in its order."""
        words, pieces = _spellings(text)
        if not words:
            return {}
        # Notepad++ is sought with its sign, and `fetchTotals` also as `fetch_totals`.
        phrases = [words, pieces] if pieces.count(" ") > words.count(" ") else [words]

        def work(connection: sqlite3.Connection) -> dict[str, Found]:
            with transaction(connection, "IMMEDIATE"):
                self._catch_up(connection)
            statement = """SELECT run, position, text FROM steps WHERE id IN
                           (SELECT rowid FROM terms WHERE terms MATCH ?) ORDER BY run, position"""
            # No term holds a quotation mark, so no text can reach the query syntax.
            match = " OR ".join(f'"{phrase}"' for phrase in phrases)
            positions, excerpts = defaultdict(list), {}
            for run, position, held in connection.execute(statement, (match,)):
                positions[run].append(position)
                if run not in excerpts:
                    excerpts[run] = _excerpt(held, phrases)
            return {run: Found(tuple(at), excerpts[run]) for run, at in positions.items()}

        return self._file.use(head, work)

    def _catch_up(self, connection: sqlite3.Connection) -> None:
        seq, hash = connection.execute("SELECT seq, hash FROM position").fetchone()
        with self._journal.snapshot() as reader:
            if seq and not reader.holds(seq, hash):
                raise StaleViewError
            changed = reader.sql.rows("SELECT iri, steps FROM runs WHERE seq > ?", (seq,))
            jobs = jobs_of_runs(changed)
            with helping(self._journal, _spelt_texts, jobs) as results:
                for runs, result in zip(jobs, results, strict=True):
                    texts, spelt = result or (_texts_of(reader, runs), {})
                    for run in runs:
                        _update(connection, run, texts[run], spelt)
            if changed:
                head = reader.head()
                connection.execute("UPDATE position SET seq = ?, hash = ?", (head.seq, head.hash))


def _texts_of(reader: Reader, runs: list[str]) -> dict[str, _Texts]:
    return {run: dict(_texts(reader, load_trajectory(reader, run))) for run in runs}


def _spelt_texts(journal: Journal, runs: list[str]) -> tuple[dict[str, _Texts], _Spelt]:
    texts = _texts_of(journal, runs)
    return texts, {text: _spellings(text) for each in texts.values() for text in each.values()}


def _update(connection: sqlite3.Connection, run: str, texts: _Texts, spelt: _Spelt) -> None:
    """A run that has grown pays only for its new steps."""
    held = connection.execute("SELECT id, position, text FROM steps WHERE run = ?", (run,))
    for id, position, text in held.fetchall():
        if texts.get(position) == text:
            del texts[position]
        else:
            connection.execute(_CHANGE_TERMS, ("delete", id, *_spellings(text)))
            connection.execute("DELETE FROM steps WHERE id = ?", (id,))
    for position, text in texts.items():
        row = connection.execute("INSERT INTO steps VALUES (NULL, ?, ?, ?)", (run, position, text))
        terms = spelt.get(text) or _spellings(text)
        connection.execute(_CHANGE_TERMS, (None, row.lastrowid, *terms))


def _texts(reader: Reader, run: Trajectory) -> Iterator[tuple[int, str]]:
    """The text at each position: 0 is the start, and the end is one past the last step."""
    said: list[str | None]
    yield 0, _flat([run.goal, run.values])
    for step in run.steps:
        said = [message.text for message in step.messages] or [step.cue, step.said]
        call = [step.trigger, step.arguments, step.error, step.feedback]
        yield step.position, _flat([said, call, whole_result(reader, step) or step.delta])
    said = [message.text for message in run.closing_messages] or [run.closing_cue, run.answer]
    yield len(run.steps) + 1, _flat([said, run.failed_tests])


def _flat(value: Any) -> str:
    """A JSON value as lines of plain text, since an escaped line feed would join two words."""
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_flat(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        return "\n".join(filter(None, map(_flat, value)))
    return "" if value is None else str(value).encode("utf-8", "replace").decode()


def _spellings(text: str) -> tuple[str, str]:
    """A text's terms with each name whole, and with each in its parts."""
    spelt = list(filter(any, map(_between_spaces, text.split())))
    return " ".join([words for words, _ in spelt]), " ".join([pieces for _, pieces in spelt])


@lru_cache(maxsize=1 << 16)
def _between_spaces(text: str) -> tuple[str, str]:
    """An apostrophe is a term, or "I'd" would be found in `for i, d in`."""
    words = [word for piece in _APOSTROPHE.split(text) for word in ("|", *split(piece))][1:]
    return " ".join(map(stem, words)), " ".join([stem(p) for word in words for p in parts(word)])


def _excerpt(text: str, phrases: list[str]) -> str | None:
    """The first line that has one of the phrases, cut so that this shows."""

    def holds(line: str) -> bool:
        return any(f" {p} " in f" {terms} " for terms in _spellings(line) for p in phrases)

    line = next(filter(holds, text.splitlines()), None)
    if line is None or len(line) <= _EXCERPT:
        return line and clipped(line, _EXCERPT)
    end = bisect_left(range(len(line)), True, key=lambda length: holds(line[:length]))
    start = max(0, end - _EXCERPT * 2 // 3)
    return ("…" if start else "") + clipped(line[start:], _EXCERPT)
