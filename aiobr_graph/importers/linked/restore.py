"""Filling an empty ledger from an export: the same quads, base, clock, settings and artifacts."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing

from pyoxigraph import DefaultGraph, RdfFormat, parse

from aiobr_graph.files.sources import Source, find_sources
from aiobr_graph.importers.linked.plan import assign_locations, latest_version
from aiobr_graph.model.changes import ImportReport
from aiobr_graph.model.errors import InvalidDataError, UnreadableError, UsageError
from aiobr_graph.model.settings import Settings
from aiobr_graph.rdf.documents import Document, read_document
from aiobr_graph.rdf.sparql.evaluation import stored_term
from aiobr_graph.rdf.terms import (
    AKU,
    RDF,
    SH,
    Triple,
    by_subject,
    first,
    json_text,
    ntriples,
    parse_ntriples,
    value_of,
)
from aiobr_graph.rdf.validation.conformance import document_violations
from aiobr_graph.rdf.validation.violations import distinct
from aiobr_graph.store import graphs
from aiobr_graph.store.artifacts import ARTIFACT_PREFIX, put_artifacts
from aiobr_graph.store.backends.database import Sql
from aiobr_graph.store.backends.sqlite import scratch_database
from aiobr_graph.store.derived import append_derived
from aiobr_graph.store.journal.transactions import Journal, Transaction
from aiobr_graph.text.names import BASE_SCHEME, graph_name

_BASE = re.compile(re.escape(BASE_SCHEME) + r"[0-9a-f-]{36}/")
_MARKS = {AKU.retractedAt: "retract", AKU.reason: "retract", AKU.supersededAt: "supersede"}
_QUADS_A_ROW = 5_000

# An entry's clock, operation, subject and triples.
_PlannedEntry = tuple[int, str, str, list[Triple]]


def restore_export(
    journal: Journal, path: str | os.PathLike[str], *, format: str | None
) -> ImportReport:
    if journal.head().seq:
        raise UsageError(
            f"{journal.database.location} is not empty; name a new ledger with --ledger"
        )
    sources = list(find_sources([path]))
    if len(sources) != 1 or sources[0].in_folder:
        raise UsageError(f"{path}: a restore takes one export, not a folder")
    with closing(scratch_database()) as scratch:
        name = sources[0].name
        base, clock = _spool(sources[0], format, scratch)
        counts = _stage(scratch, name, base, clock)
        journal.write(lambda transaction: _write(transaction, scratch, base, clock))
    return ImportReport(
        files=1,
        trajectories=counts[AKU.Trajectory],
        transitions=counts[AKU.Transition],
        observations=counts[AKU.Observation],
    )


def _quads(source: Source, format: str | None) -> Iterator[tuple[str, str, str, str | None]]:
    """N-Quads and TriG stream, since an export may be far larger than memory."""
    with source.open() as stream:
        start = stream.read(4096).lstrip()
    if format == "jsonld" or (format is None and start.startswith(("{", "["))):
        document = read_document(source, format="jsonld")
        if errors := [finding for finding in document.findings if finding.severity == "error"]:
            raise InvalidDataError(errors)
        yield from document.quads
        return
    trig = format in ("trig", "turtle") or (format is None and not start.startswith("<"))
    with source.open() as stream:
        try:
            for quad in parse(stream, RdfFormat.TRIG if trig else RdfFormat.N_QUADS):
                graph = None if isinstance(quad.graph_name, DefaultGraph) else str(quad.graph_name)
                yield str(quad.subject), str(quad.predicate), stored_term(quad.object), graph
        except SyntaxError as error:
            raise UnreadableError(f"{source.name}:{error.lineno}  {error.msg}") from None


def _spool(source: Source, format: str | None, scratch: Sql) -> tuple[str, int]:
    """Sort the quads by graph, on disk. Gives the base and the clock."""
    scratch.rows("CREATE TABLE quads (graph TEXT, triples TEXT)")
    scratch.rows("CREATE INDEX quads_by_graph ON quads (graph)")
    ledger: list[Triple] = []
    row: list[Triple] = []
    current = ""
    for s, p, o, graph in _quads(source, format):
        if graph is None or any(term.startswith(("_:", "<<")) for term in (s, o, graph)):
            raise _not_an_export(source.name, "it has blank nodes, or triples outside any graph")
        if row and (graph != current or len(row) == _QUADS_A_ROW or p == AKU.data):
            scratch.rows("INSERT INTO quads VALUES (?, ?)", (current[1:-1], ntriples(row)))
            row = []
        current = graph
        row.append((s, p, o))
        if _BASE.fullmatch(s[1:-1]):
            ledger.append((s, p, o))
    scratch.rows("INSERT INTO quads VALUES (?, ?)", (current[1:-1], ntriples(row)))
    described = list(by_subject(ledger).items())
    clock = first(described[0][1], AKU.worldVersion) if len(described) == 1 else None
    if type(clock) is not int:
        raise _not_an_export(source.name, "it does not name one aku:Ledger with its clock")
    return described[0][0][1:-1], clock


def _not_an_export(name: str, cause: str) -> UnreadableError:
    return UnreadableError(f"{name}: not a whole export of a ledger, as {cause}")


def _stage(scratch: Sql, name: str, base: str, clock: int) -> Counter[str]:
    """Validate each graph, and turn it into entries."""
    scratch.rows(
        "CREATE TABLE planned (clock INTEGER, op TEXT, subject TEXT, graph TEXT, body TEXT)"
    )
    scratch.rows("CREATE TABLE artifacts (hash TEXT PRIMARY KEY, data BLOB)")
    counts: Counter[str] = Counter()
    used: set[str] = set()
    for (graph,) in scratch.rows("SELECT DISTINCT graph FROM quads ORDER BY graph"):
        triples = _graph_triples(scratch, graph, graphs.own_name(base, graph))
        _validate(name, triples)
        counts.update(o for _, p, o in triples if p == RDF.type)
        used.update(o[1:-1] for _, p, o in triples if p == AKU.artifact)
        for version, op, subject, body in _planned_entries(name, base, graph, triples, clock):
            row = (min(version, clock), op, subject, graph, ntriples(body))
            scratch.rows("INSERT INTO planned VALUES (?, ?, ?, ?, ?)", row)
    present = {ARTIFACT_PREFIX + row[0] for row in scratch.rows("SELECT hash FROM artifacts")}
    if absent := {iri for iri in used if iri.startswith(ARTIFACT_PREFIX)} - present:
        raise _not_an_export(name, f"the artifact {min(absent)} is missing or was changed")
    return counts


def _graph_triples(scratch: Sql, graph: str, own: str | None) -> list[Triple]:
    """A graph's triples. Artifacts are set aside one at a time, as they may be large."""
    triples: dict[Triple, None] = {}
    for (row,) in scratch.rows("SELECT rowid FROM quads WHERE graph = ?", (graph,)):
        text = scratch.rows("SELECT triples FROM quads WHERE rowid = ?", (row,))[0][0]
        for s, p, o in parse_ntriples(text):
            if own != graphs.LEDGER or not s.startswith(f"<{ARTIFACT_PREFIX}"):
                triples[s, p, o] = None
            elif p == AKU.data:
                data = str(value_of(o)).encode()
                artifact = (hashlib.sha256(data).hexdigest(), data)
                scratch.rows("INSERT OR IGNORE INTO artifacts VALUES (?, ?)", artifact)
    return list(triples)


def _validate(name: str, triples: list[Triple]) -> None:
    document = Document(name=name, quads=[(*triple, None) for triple in triples])
    errors = [
        violation
        for violation in distinct(document_violations(document, may_be_unchecked=True))
        # A node's class may be given in another graph.
        if violation.severity == SH.Violation and (violation.path != RDF.type or violation.value)
    ]
    if errors:
        raise InvalidDataError(finding for finding, _ in document.results(errors))


def _planned_entries(
    name: str, base: str, graph: str, triples: list[Triple], clock: int
) -> Iterator[_PlannedEntry]:
    own = graphs.own_name(base, graph)
    if own is None:
        if (f"<{graph}>", RDF.type, AKU.Trajectory) not in triples:
            raise _not_an_export(name, f"its graph {graph} is not a Trajectory's")
        yield from _split_by_version("import", graph, triples)
    elif own == graphs.LEDGER:
        if settings := [triple for triple in triples if triple[1] == AKU.settings]:
            Settings.from_json(json_text(value_of(settings[0][2])))
            yield 0, "configure", base, [(f"<{base}>", RDF.type, AKU.Ledger), *settings]
    elif graphs.is_imported(base, graph):
        yield 0, "import", graph, triples
    elif graphs.is_derived(base, graph) and own != graphs.LESSONS:
        yield clock, "replace", graph, triples
    else:
        locations = assign_locations(by_subject(triples), base, fixed={}, named_graphs={})
        bodies: dict[str, list[Triple]] = {}
        for triple in triples:
            alone = own not in (graphs.OBSERVATIONS, graphs.NODES)
            subject = triple[0][1:-1] if alone else locations[triple[0]].subject
            bodies.setdefault(subject, []).append(triple)
        for subject, body in bodies.items():
            yield from _split_by_version(_operation(own, body), subject, body)


def _operation(own: str, body: list[Triple]) -> str:
    if own == graphs.APPROVALS:
        return "reject" if any(t[1:] == (AKU.approval, '"rejected"') for t in body) else "approve"
    return {graphs.TOMBSTONES: "erase", graphs.LESSONS: "lesson"}.get(own, "import")


def _split_by_version(op: str, subject: str, triples: list[Triple]) -> Iterator[_PlannedEntry]:
    """A retraction or a supersession gets an entry at its own version, for reads of the past."""
    parts: dict[str, list[Triple]] = {op: []}
    for triple in triples:
        marked = op == "import" and triple[0] == f"<{subject}>" and triple[1] in _MARKS
        parts.setdefault(_MARKS[triple[1]] if marked else op, []).append(triple)
    begun = latest_version(parts[op])
    for part, body in parts.items():
        if body:
            yield max(begun, latest_version(body)), part, subject, body


def _write(transaction: Transaction, scratch: Sql, base: str, clock: int) -> None:
    transaction.rebase(base)
    for (digest,) in scratch.rows("SELECT hash FROM artifacts"):
        data = scratch.rows("SELECT data FROM artifacts WHERE hash = ?", (digest,))[0][0]
        put_artifacts(transaction, {digest: data})
    for (row,) in scratch.rows("SELECT rowid FROM planned ORDER BY clock, op = 'replace', rowid"):
        (entry,) = scratch.rows("SELECT * FROM planned WHERE rowid = ?", (row,))
        version, op, subject, graph, body = entry
        if op == "replace":
            _move_clock(transaction, clock)
            append_derived(transaction, op, graph, [], parse_ntriples(body))
        else:
            transaction.append(op, subject, graph, added=parse_ntriples(body), clock=version)
    _move_clock(transaction, clock)
    transaction.sql.rows("UPDATE ledger SET scrubbed = erased")


def _move_clock(transaction: Transaction, clock: int) -> None:
    if transaction.clock < clock:
        base = transaction.head().base
        transaction.append("bump", base, graph_name(base, graphs.LEDGER), clock=clock)
