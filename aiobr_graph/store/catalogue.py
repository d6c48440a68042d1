"""What a ledger holds and where its runs came from, answered from the journal's index."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from aiobr_graph.model.errors import LedgerError, NotFoundError
from aiobr_graph.model.ledgers import World
from aiobr_graph.rdf.terms import AKU, parse_line, value_of
from aiobr_graph.store import graphs
from aiobr_graph.store.backends.database import Sql, rows_for
from aiobr_graph.store.journal.entries import Entry
from aiobr_graph.store.journal.transactions import Reader
from aiobr_graph.text.names import expand, graph_name, mint, short, short_hash

_KINDS = ("run", "observation", "lesson", "skill")
_DERIVED_IN = {"skill": graphs.COMPRESS, "situation": graphs.SCORE, "projection": graphs.SCORE}
_SHORT = re.compile(r"(?:([a-z]+)/)?([0-9a-f]{4,16})((?:/[\w/-]+)?)")

# A condition on a run's log or project: the whole value, or a folder above it.
AT_OR_BELOW = """iri IN (SELECT run FROM run_origins WHERE name = '{}'
                 AND SUBSTR(REPLACE(value, '\\', '/') || '/', 1, LENGTH(?)) = ?)"""


def count_world(reader: Reader) -> World:
    head = reader.head()

    def count(statement: str, *parameters: str) -> list[int]:
        return [int(total or 0) for total in reader.sql.rows(statement, parameters)[0]]

    runs, successes, failures, steps, errors, retracted = count(
        """SELECT COUNT(*), COUNT(*) FILTER (WHERE outcome = 'success'),
           COUNT(*) FILTER (WHERE outcome = 'failure'), SUM(steps), SUM(errors),
           COUNT(*) FILTER (WHERE retracted > 0) FROM runs"""
    )
    loose_steps, loose_skills, lessons = count(
        """SELECT COUNT(*) FILTER (WHERE kind = 'Transition'),
           COUNT(*) FILTER (WHERE kind = 'Skill'),
           COUNT(*) FILTER (WHERE graph = ? AND NOT EXISTS (
               SELECT 1 FROM entries WHERE entries.subject = nodes.iri
               AND entries.subject <> entries.graph AND op = 'retract'))
           FROM nodes WHERE graph IN (?, ?)""",
        *(graph_name(head.base, name) for name in (graphs.LESSONS, graphs.LESSONS, graphs.NODES)),
    )
    return World(
        world_version=head.clock,
        trajectories=runs,
        successes=successes,
        failures=failures,
        transitions=steps + loose_steps,
        errors=errors,
        observations=count("SELECT COUNT(*) FROM observations WHERE live = 1")[0],
        skills=count_derived(reader, graphs.COMPRESS, "Skill") + loose_skills,
        lessons=lessons,
        base=head.base,
        retracted=retracted,
    )


def count_newly_retracted(reader: Reader) -> int:
    """The runs that a rule may have learned from before they were retracted."""
    wrote = (
        reader.last_seq(reader.graph(g)) for g in (graphs.COMPRESS, graphs.SCORE, graphs.GUARD)
    )
    statement = "SELECT COUNT(*) FROM runs WHERE retracted > 0 AND seq > ?"
    since = min(filter(None, wrote), default=0)
    return int(reader.sql.rows(statement, (since,))[0][0]) if since else 0


def count_derived(reader: Reader, graph: str, kind: str) -> int:
    statement = "SELECT total FROM derived_counts WHERE graph = ? AND kind = ?"
    return sum(row[0] for row in reader.sql.rows(statement, (reader.graph(graph), kind)))


def is_run(reader: Reader, iri: str) -> bool:
    return bool(reader.sql.rows("SELECT 1 FROM runs WHERE iri = ?", (iri,)))


def has_failed(reader: Reader, iri: str) -> bool:
    return bool(reader.sql.rows("SELECT 1 FROM runs WHERE iri = ? AND outcome = 'failure'", (iri,)))


def holder(reader: Reader, iri: str) -> tuple[str, str] | None:
    """The subject and the graph of the entries that describe a recorded node or a lesson."""
    if rows := reader.sql.rows("SELECT subject, graph FROM nodes WHERE iri = ?", (iri,)):
        return rows[0][0], rows[0][1]
    name = iri
    while name:
        if is_run(reader, name):
            return name, name
        if reader.sql.rows("SELECT 1 FROM observations WHERE iri = ?", (name,)):
            return name, reader.graph(graphs.OBSERVATIONS)
        name = name.rpartition("/")[0]
    return None


def scope_given(entry: Entry) -> str | None:
    """The scope that an entry puts its memory or its run in. Only the first entry has one."""
    start = f"<{entry.subject}> {AKU.scope} "
    given = (parse_line(line)[2] for line in entry.lines()[1] if line.startswith(start))
    return next(map(value_of, given), None)


def time_of(reader: Reader, version: int) -> datetime:
    """When the world clock came to a version, which is the calendar's time as of that version."""
    statement = "SELECT time FROM entries WHERE clock >= ? ORDER BY seq LIMIT 1"
    rows = reader.sql.rows(statement, (version,))
    return datetime.fromisoformat(rows[0][0]) if rows else datetime.now(UTC)


def bindable(text: str) -> str:
    """A user's text as either database takes it: with no lone surrogate and no NUL."""
    return text.encode("utf-8", "replace").decode().replace("\0", "\ufffd")


def resolve(reader: Reader, name: str) -> str:
    """The IRI meant by an IRI, a prefixed name, a short id or its start, or a run's own id.

    A full IRI comes back as it is, whether or not the ledger holds it.
    """
    base = reader.head().base
    name = bindable(name)
    own_run = mint(base, "run", name)
    if is_run(reader, own_run) or reader.erased([own_run]):
        return own_run
    name = expand(name)
    if ":" in name:
        return name
    if graphs.is_imported(base, base + name):
        return base + name
    match = _SHORT.fullmatch(name)
    if match is None:
        raise NotFoundError(f"the ledger holds nothing called {name!r}; give an IRI or a short id")
    kind, digits, rest = match.groups()
    found = _starting(reader, base, [kind] if kind else _KINDS, digits)
    found = found or _of_other_ledgers(reader, kind, digits)
    if not found and kind and len(digits) == 16:
        return base + name
    if len(found) != 1:
        several = f"{name} fits {', '.join(sorted(map(short, found))[:5])}; give more of it"
        raise NotFoundError(several if found else f"the ledger holds nothing called {name}")
    return found.pop() + rest


def run_named(reader: Reader, name: str) -> str:
    """The run that a writer means: one that `resolve` finds, else a new one with this own id.

    A writer's own ids may look like the start of a short id, so that takes eight digits here.
    """
    base = reader.head().base
    if ":" in name or re.fullmatch("run/[0-9a-f]{8,16}", name):
        with suppress(NotFoundError):
            found = resolve(reader, name)
            ours = re.fullmatch(re.escape(base) + "run/[0-9a-f]{16}", name)
            if is_run(reader, found) or reader.erased([found]) or ours:
                return found
    return mint(base, "run", name)


def _starting(reader: Reader, base: str, kinds: Sequence[str], digits: str) -> set[str]:
    found: set[str] = set()
    for kind in kinds:
        start = f"{base}{kind}/{digits}"
        rows = reader.sql.rows(
            """SELECT graph FROM entries WHERE graph >= ? AND graph < ? UNION SELECT subject
               FROM entries WHERE subject >= ? AND subject < ? AND subject <> graph""",
            (start, start + "g") * 2,
        )
        found.update(row[0] for row in rows)
        if kind in _DERIVED_IN and (len(digits) < 16 or len(kinds) > 1):
            length = len(base) + len(kind) + 17
            triples = reader.triples(graph_name(base, _DERIVED_IN[kind]))
            found.update(s[1 : length + 1] for s, _, _ in triples if s.startswith(start, 1))
    return found


def _of_other_ledgers(reader: Reader, kind: str | None, digits: str) -> set[str]:
    """Listings shorten the IRIs of any ledger, so those that were imported must be found too."""
    pattern = f"urn:aiobr:%/{kind or '%'}/{digits}{'_' * (16 - len(digits))}"
    statement = " UNION ".join(
        f"SELECT iri FROM {table} WHERE iri LIKE ?" for table in ("runs", "observations", "nodes")
    )
    return {row[0] for row in reader.sql.rows(statement, [pattern] * 3)}


def missing(reader: Reader, iri: str, what: str) -> NotFoundError:
    """The error for an IRI that is not the `what` that was asked for."""
    if reader.erased([iri]):
        return NotFoundError(f"{short(iri)} was erased")
    return NotFoundError(f"the ledger holds no {what} {short(iri)}")


def withdrawn_lessons(reader: Reader) -> set[str]:
    """The IRIs of the lessons that a user has retracted or erased."""
    start = f"{reader.head().base}lesson/"
    rows = reader.sql.rows(
        """SELECT subject FROM entries WHERE subject > ? AND subject < ? AND subject <> graph
           AND op IN ('retract', 'erase')""",
        (start, start + "g"),
    )
    return {row[0] for row in rows}


def former_lessons(reader: Reader) -> list[str]:
    """The lessons that the rules no longer draw, and whose text is still held. The latest first."""
    statement = """SELECT subject FROM entries WHERE graph = ? AND op = 'lesson'
                   AND payload IS NOT NULL AND subject NOT IN (SELECT iri FROM nodes)
                   GROUP BY subject ORDER BY MAX(seq) DESC"""
    return [row[0] for row in reader.sql.rows(statement, (reader.graph(graphs.LESSONS),))]


def count_steps(reader: Reader) -> int:
    return int(reader.sql.rows("SELECT COALESCE(SUM(steps), 0) FROM runs")[0][0])


def record_key(record_id: str) -> str:
    """What stands for a log's id of a record, as the value of `aku:recordKey`."""
    return short_hash(record_id)


def runs_holding(sql: Sql, key: str) -> list[str]:
    statement = "SELECT run FROM run_records WHERE record = ? ORDER BY run"
    return [row[0] for row in sql.rows(statement, (key,))]


def erased_records(reader: Reader) -> dict[str, str]:
    """The erased run that held each record."""
    tombstones = reader.triples(reader.graph(graphs.TOMBSTONES)) if reader.head().erased else ()
    return {value_of(key): run[1:-1] for run, p, key in tombstones if p == AKU.erasedRecord}


def origins_of(sql: Sql, runs: list[str]) -> dict[str, dict[str, str]]:
    """The `log`, the `project` and the `scope` of each of these runs that has one."""
    origins: dict[str, dict[str, str]] = {}
    # A ledger of the first release that cannot be written has no such table, and no origins.
    with suppress(LedgerError):
        statement = "SELECT run, name, value FROM run_origins WHERE run IN ({})"
        for run, name, value in rows_for(sql, statement, runs):
            origins.setdefault(run, {})[name] = value
    return origins
