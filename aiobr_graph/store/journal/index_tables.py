"""The index tables beside the journal. Each row follows from the entries alone."""

import hashlib
import json
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from aiobr_graph.rdf.terms import AKU, RDF, Term, Triple, by_subject, first, value_of
from aiobr_graph.store import graphs
from aiobr_graph.store.backends.database import Sql
from aiobr_graph.store.journal.entries import ERASING, Entry
from aiobr_graph.text.names import AKU_NAMESPACE

_FACT_COLUMNS = {AKU.goal: "goal", AKU.task: "task", AKU.agent: "agent", AKU.model: "model"}
_ORIGINS = {AKU.log: "log", AKU.project: "project", AKU.scope: "scope", AKU.recordKey: None}
LINKS = frozenset((AKU.step, AKU.source, AKU.target, AKU.firstState))
_RUN_PROPERTIES = frozenset(
    (AKU.outcome, AKU.step, AKU.status, AKU.worldVersion, AKU.retractedAt, AKU.artifact, AKU.tag)
) | frozenset((*_FACT_COLUMNS, *_ORIGINS))


def digest_of(*parts: str | None) -> str:
    """A short stand-in for text of any length, to look it up by.

    Texts that differ only in the space around them, or in how accents are encoded, share one.
    """
    alike = [part and unicodedata.normalize("NFC", part.strip()) for part in parts]
    return hashlib.sha256(json.dumps(alike).encode()).hexdigest()[:32]


def scoped_digest(scope: str | None, *parts: str | None) -> str:
    """The digest of a key or a memory within its scope, whose name must match to the letter."""
    return digest_of(*parts) if scope is None else digest_of(*parts, json.dumps(scope))


def index_entry(
    sql: Sql, base: str, entry: Entry, removed: Sequence[Triple], added: Sequence[Triple]
) -> None:
    name = graphs.own_name(base, entry.graph)
    if entry.op in ERASING:
        _forget(sql, entry.subject)
        sql.rows("UPDATE ledger SET erased = ?", (entry.seq,))
    elif entry.op == "configure":
        sql.rows("UPDATE ledger SET configured = ?", (entry.seq,))
    elif name is None:
        if entry.payload is not None:
            _index_run(sql, entry, removed, added)
            _index_nodes(sql, entry, removed, added)
    elif name == graphs.OBSERVATIONS:
        _index_observation(sql, entry, added)
        _index_nodes(sql, entry, removed, added)
    elif name == graphs.NODES:
        _index_loose_artifacts(sql, entry, removed, added)
        _index_nodes(sql, entry, removed, added)
    elif name == graphs.LESSONS:
        _index_lesson(sql, entry, removed, added)
    elif graphs.is_derived(base, entry.graph):
        _count_derived(sql, entry, removed, added)


def indexed(triples: Iterable[Triple]) -> list[Triple]:
    """Of a run whose nodes all lie beneath its own IRI, the triples that the index reads."""
    return [triple for triple in triples if triple[1] in _RUN_PROPERTIES]


def _forget(sql: Sql, subject: str) -> None:
    for table in ("runs", "run_facts", "observations", "nodes"):
        sql.rows(f"DELETE FROM {table} WHERE iri = ?", (subject,))
    sql.rows("DELETE FROM nodes WHERE subject = ?", (subject,))
    held = "SELECT record FROM run_records WHERE run = ?"
    sql.rows(f"DELETE FROM spans WHERE trace IN ({held})", (subject,))
    for table in ("artifact_uses", "run_origins", "run_records"):
        sql.rows(f"DELETE FROM {table} WHERE run = ?", (subject,))


def _index_run(sql: Sql, entry: Entry, removed: Sequence[Triple], added: Sequence[Triple]) -> None:
    run = f"<{entry.subject}>"
    steps = errors = retracted = 0
    version: int | None = None
    outcome: str | None = None
    facts: dict[str, str | None] = {}
    tags: dict[str, bool] = {}
    for sign, triples in ((-1, removed), (1, added)):
        for s, p, o in triples:
            if p not in _RUN_PROPERTIES:
                continue
            if p == AKU.status:
                if o == '"error"':
                    errors += sign
            elif p == AKU.worldVersion:
                version = max(version or 0, value_of(o)) if sign > 0 else version
            elif p == AKU.artifact:
                _use_artifact(sql, o, entry.subject)
            elif s != run:
                continue
            elif p == AKU.step:
                steps += sign
            elif p == AKU.outcome:
                outcome = value_of(o) if sign > 0 else "unknown"
            elif p == AKU.retractedAt:
                retracted += sign
            elif p in _ORIGINS:
                _index_origin(sql, entry.subject, _ORIGINS[p], _storable(o), present=sign > 0)
            elif p == AKU.tag:
                tags[str(value_of(o))] = sign > 0
            else:
                facts[_FACT_COLUMNS[p]] = _storable(o) if sign > 0 else None
    known = sql.rows(
        """UPDATE runs SET seq = ?, outcome = COALESCE(?, outcome), steps = steps + ?,
           errors = errors + ?, retracted = retracted + ?,
           version = CASE WHEN version > ? THEN version ELSE COALESCE(?, version) END
           WHERE iri = ? RETURNING 1""",
        (entry.seq, outcome, steps, errors, retracted, version, version, entry.subject),
    )
    if not known:
        row = (entry.subject, entry.seq, outcome or "unknown", steps, errors, version, retracted)
        sql.rows("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        sql.rows("INSERT INTO run_facts (iri, seq) VALUES (?, ?)", (entry.subject, entry.seq))
    if tags:
        stored = sql.rows("SELECT tags FROM run_facts WHERE iri = ?", (entry.subject,))[0][0]
        tags = dict.fromkeys(json.loads(stored or "[]"), True) | tags
        facts["tags"] = json.dumps(sorted(tag for tag, present in tags.items() if present))
    if facts:
        columns = ", ".join(f"{column} = ?" for column in facts)
        sql.rows(f"UPDATE run_facts SET {columns} WHERE iri = ?", (*facts.values(), entry.subject))


def _index_origin(sql: Sql, run: str, name: str | None, value: str, *, present: bool) -> None:
    if name and present:
        sql.rows(
            "INSERT INTO run_origins VALUES (?, ?, ?) ON CONFLICT DO NOTHING", (run, name, value)
        )
    elif name:
        sql.rows("DELETE FROM run_origins WHERE run = ? AND name = ?", (run, name))
    elif present:
        sql.rows("INSERT INTO run_records VALUES (?, ?) ON CONFLICT DO NOTHING", (value, run))
    else:
        sql.rows("DELETE FROM run_records WHERE record = ? AND run = ?", (value, run))


def _storable(term: Term) -> str:
    # PostgreSQL's text cannot hold NUL.
    return str(value_of(term)).replace("\0", "\ufffd")


def _use_artifact(sql: Sql, artifact: Term, run: str) -> None:
    if artifact.startswith("<urn:sha256:"):
        statement = "INSERT INTO artifact_uses VALUES (?, ?) ON CONFLICT DO NOTHING"
        sql.rows(statement, (artifact[:-1].rpartition(":")[2], run))


def _index_loose_artifacts(
    sql: Sql, entry: Entry, removed: Sequence[Triple], added: Sequence[Triple]
) -> None:
    """A step outside any run keeps its artifact alive, until it moves into one."""
    if entry.op == "purge" or any(p == AKU.artifact for _, p, _ in removed):
        sql.rows("DELETE FROM artifact_uses WHERE run = ?", (entry.subject,))
    for _, predicate, term in added:
        if predicate == AKU.artifact:
            _use_artifact(sql, term, entry.subject)


def _index_observation(sql: Sql, entry: Entry, added: Sequence[Triple]) -> None:
    node = by_subject(added).get(f"<{entry.subject}>", {})
    live = AKU.retractedAt not in node and AKU.supersededAt not in node
    if AKU.Observation in node.get(RDF.type, ()):
        kind, key = first(node, AKU.kind) or "environment", first(node, AKU.key)
        scope = first(node, AKU.scope)
        fingerprint = scoped_digest(scope, kind, key, first(node, AKU.content))
        key_digest = None if key is None else scoped_digest(scope, key)
        sql.rows(
            "INSERT INTO observations VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            (entry.subject, kind, key_digest, fingerprint, int(live)),
        )
    elif not live:
        sql.rows("UPDATE observations SET live = 0 WHERE iri = ?", (entry.subject,))


def _index_lesson(
    sql: Sql, entry: Entry, removed: Sequence[Triple], added: Sequence[Triple]
) -> None:
    typed = (f"<{entry.subject}>", RDF.type, AKU.Observation)
    if typed in added:
        row = (entry.subject, entry.subject, entry.graph)
        sql.rows("INSERT INTO nodes VALUES (?, ?, ?, 'Observation') ON CONFLICT DO NOTHING", row)
    elif typed in removed or entry.op == "purge":
        sql.rows("DELETE FROM nodes WHERE iri = ? AND graph = ?", (entry.subject, entry.graph))


def _index_nodes(
    sql: Sql, entry: Entry, removed: Sequence[Triple], added: Sequence[Triple]
) -> None:
    """Note which subject holds each node whose IRI does not say so by lying beneath it.

    A run also claims the steps and States that it links to before they are described. A `move`
    gives up the nodes whose triples it removes, and a `purge` all those of its subject, and
    any claim on it.
    """
    in_run = entry.subject == entry.graph
    loose = entry.graph.endswith(f"/{graphs.NODES}") and not in_run
    itself, beneath = f"<{entry.subject}>", f"<{entry.subject}/"
    if entry.op == "purge":
        sql.rows("DELETE FROM nodes WHERE subject = ? AND graph = ?", (entry.subject, entry.graph))
        sql.rows("DELETE FROM nodes WHERE iri = ? AND kind IS NULL", (entry.subject,))
    kinds: dict[Term, str | None] = {}
    claimed: list[Term] = []
    for s, p, o in added:
        if not s.startswith(beneath) and (loose or s != itself):
            kinds[s] = (_class_name(o) if p == RDF.type else None) or kinds.get(s)
        if in_run and p in LINKS and not o.startswith(beneath):
            claimed.append(o)
    if entry.op == "move":
        for node in {s for s, _, _ in removed}:
            sql.rows("DELETE FROM nodes WHERE iri = ? AND graph = ?", (node[1:-1], entry.graph))
    for node, kind in kinds.items():
        sql.rows(
            """INSERT INTO nodes VALUES (?, ?, ?, ?) ON CONFLICT (iri) DO UPDATE SET
               subject = excluded.subject, graph = excluded.graph,
               kind = COALESCE(excluded.kind, nodes.kind)""",
            (node[1:-1], entry.subject, entry.graph, kind),
        )
    for node in claimed:
        row = (node[1:-1], entry.subject, entry.graph)
        sql.rows("INSERT INTO nodes VALUES (?, ?, ?, NULL) ON CONFLICT DO NOTHING", row)


def _class_name(term: Term) -> str | None:
    return term[len(AKU_NAMESPACE) + 1 : -1] if term.startswith(f"<{AKU_NAMESPACE}") else None


def _count_derived(
    sql: Sql, entry: Entry, removed: Sequence[Triple], added: Sequence[Triple]
) -> None:
    if entry.op == "replace":
        sql.rows("DELETE FROM derived_counts WHERE graph = ?", (entry.graph,))
    typed = RDF.type
    change = Counter(_class_name(o) for _, p, o in added if p == typed)
    change.subtract(_class_name(o) for _, p, o in removed if p == typed)
    for kind, total in change.items():
        if kind and total:
            sql.rows(
                """INSERT INTO derived_counts VALUES (?, ?, ?) ON CONFLICT (graph, kind)
                   DO UPDATE SET total = derived_counts.total + excluded.total""",
                (entry.graph, kind, total),
            )
