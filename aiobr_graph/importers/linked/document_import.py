"""Importing a JSON-LD, Turtle, TriG or N-Quads document, which keeps its own versions.

RDF of other vocabularies goes into a named graph, which a later version of the file replaces.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import PurePath
from urllib.parse import quote

from aiobr_graph.files.package_data import link_names
from aiobr_graph.files.sources import Source
from aiobr_graph.importers.linked.plan import (
    Location,
    Plan,
    erased_nodes,
    latest_version,
    plan_import,
)
from aiobr_graph.model.changes import ImportReport
from aiobr_graph.model.errors import ConflictError, InvalidDataError, UsageError
from aiobr_graph.model.memories import LASTING_KINDS
from aiobr_graph.model.validation import Finding
from aiobr_graph.rdf.documents import Document, read_document
from aiobr_graph.rdf.parsing.literals import Quad
from aiobr_graph.rdf.parsing.normalization import GENID
from aiobr_graph.rdf.terms import (
    AKU,
    PROV,
    RDF,
    Description,
    Term,
    Triple,
    first,
    integer,
    json_value,
    text,
    value_of,
)
from aiobr_graph.rdf.validation.conformance import check_document
from aiobr_graph.store import graphs
from aiobr_graph.store.artifacts import ARTIFACT_PREFIX, put_artifacts
from aiobr_graph.store.intake import Intake
from aiobr_graph.store.journal.transactions import Journal, Transaction
from aiobr_graph.store.memories import live_with_key, load_observation, supersede
from aiobr_graph.text.names import LINK_PREFIXES, short

CLOCK_JUMP = 10_000

_APPROVAL = (AKU.approval, AKU.ruledAt, AKU.approvedProcedure, AKU.approvedFix)
_DERIVED = (AKU.currentConfidence, AKU.currentAt, AKU.situation)

_TRIPLES_AN_ENTRY = 5_000


def import_linked(
    journal: Journal,
    source: Source,
    *,
    format: str | None,
    agent: str | None,
    tags: Sequence[str],
    advance_clock: bool = False,
    contexts: Mapping[str, str | os.PathLike[str]] | None = None,
    fetch_contexts: bool = False,
    base: str | None = None,
    graph: str | None = None,
) -> ImportReport:
    read = read_document(
        source, contexts=contexts, fetch_contexts=fetch_contexts, format=format, base=base
    )
    if source.in_folder and read.holds_no_data:
        return ImportReport(notices=(f"{source.name}: skipped, as it holds nothing to record",))
    intake = Intake(journal.settings())
    document, notices = _recordable(read, intake, agent, list(tags))
    if read.quads and not read.uses_our_terms:
        report = _import_graph(journal, document, graph)
        return replace(report, redacted=0 if report.unchanged else intake.redactor.count)
    if graph is not None:
        raise UsageError(f"{source.name}: --graph is for RDF with no aku: class or property")
    if notices and not document.quads and not read.losses:
        return ImportReport(files=1, notices=tuple(notices))
    with journal.snapshot() as reader:
        seq, draft = reader.head().seq, plan_import(reader, document)

    def write(transaction: Transaction) -> Plan:
        plan = (
            plan_import(transaction, document) if _is_outdated(transaction, seq, draft) else draft
        )
        if not advance_clock:
            _check_clock_jump(transaction, plan, document)
        _put_used_artifacts(transaction, plan, intake, document)
        _append(transaction, plan, document)
        return plan

    plan = journal.write(write)
    return replace(
        _report(plan),
        files=1,
        redacted=intake.redactor.count if plan.edits else 0,
        notices=(*notices, *map(str, plan.warnings)),
    )


def _is_outdated(transaction: Transaction, seq: int, plan: Plan) -> bool:
    """Whether anything written since the plan was made could bear on it."""
    subjects = {location.subject for location in plan.touched}
    since = transaction.sql.rows("SELECT op, subject FROM entries WHERE seq > ?", (seq,))
    return any(
        op in ("import", "amend", "erase", "redact") or name in subjects for op, name in since
    )


def _check_clock_jump(transaction: Transaction, plan: Plan, document: Document) -> None:
    added = plan.added
    latest, steps = latest_version(added), sum(t[1:] == (RDF.type, AKU.Transition) for t in added)
    in_use = "SELECT 1 FROM entries WHERE op <> 'configure' LIMIT 1"
    if latest - transaction.clock > steps + CLOCK_JUMP and transaction.sql.rows(in_use):
        message = (
            f"would move the world clock from {transaction.clock:,} to {latest:,}, and every "
            "memory would age by as much; if that is meant, add --advance-clock"
        )
        raise ConflictError([Finding(message=message, file=document.name)])


def _put_used_artifacts(
    transaction: Transaction, plan: Plan, intake: Intake, document: Document
) -> None:
    for step, predicate, term in plan.added:
        if predicate == AKU.artifact and term.startswith(f"<{ARTIFACT_PREFIX}"):
            digest = term[1:-1].removeprefix(ARTIFACT_PREFIX)
            if digest in intake.artifacts:
                put_artifacts(transaction, {digest: intake.artifacts[digest]})
            elif not transaction.sql.rows("SELECT 1 FROM artifacts WHERE hash = ?", (digest,)):
                message = f"its artifact {digest} is neither in the document nor in the ledger"
                raise _conflict(document, step, message)


def _conflict(document: Document, node: str, message: str) -> ConflictError:
    line, name = document.line(node), document.name_of(node)
    return ConflictError([Finding(message=message, file=document.name, line=line, node=name)])


def _append(transaction: Transaction, plan: Plan, document: Document) -> None:
    """Oldest first, so that the ledger as of a version holds what the document had by then."""
    observations = transaction.graph(graphs.OBSERVATIONS)
    now = max(transaction.clock, latest_version(plan.added))
    versions = {}
    for location, edit in plan.edits.items():
        node = f"<{location.subject}>"
        new_memory = location.graph == observations and location not in plan.known
        undated = new_memory and not any(t[:2] == (node, AKU.worldVersion) for t in edit.added)
        added = list(edit.added)
        if undated:
            added.append((node, AKU.worldVersion, integer(now)))
        versions[location] = (bool(added), latest_version(added), added)
    for location in sorted(versions, key=lambda location: (versions[location][:2], location)):
        _, clock, added = versions[location]
        op = "import"
        if location in plan.known:
            op = "amend" if added else "move"
        transaction.append(
            op, *location, added=added, removed=plan.edits[location].removed, clock=clock
        )
        if op == "import" and location.graph == observations:
            _supersede_older(transaction, location.subject, document)


def _supersede_older(transaction: Transaction, iri: str, document: Document) -> None:
    """Keep only the newest of a scope's memories that share a key or supersede one another."""
    memory = load_observation(transaction, iri)
    live = "SELECT iri FROM observations WHERE iri = ? AND live = 1"
    others = {name for name, _ in live_with_key(transaction, memory) if name != iri}
    others.update(row[0] for row in transaction.sql.rows(live, (memory.supersedes or "",)))
    if memory.retracted_at is not None or memory.superseded_at is not None:
        return
    for other in (load_observation(transaction, name) for name in sorted(others - {iri})):
        if other.scope != memory.scope:
            continue
        newer = other.id == memory.supersedes or memory.world_version >= other.world_version
        memory_lasts, other_lasts = memory.kind in LASTING_KINDS, other.kind in LASTING_KINDS
        if newer and other_lasts and not memory_lasts:
            message = f"a {memory.kind} memory cannot supersede the {other.kind} {short(other.id)}"
            raise _conflict(document, f"<{iri}>", message)
        if not newer and (other_lasts or not memory_lasts):
            supersede(transaction, iri, transaction.clock)
            return
        supersede(transaction, other.id, transaction.clock)


def _report(plan: Plan) -> ImportReport:
    def is_memory(location: Location) -> bool:
        return location.graph.endswith(f"/{graphs.OBSERVATIONS}") and not location.is_run

    new = [location for location in plan.edits if location not in plan.known]
    moved = {triple for edit in plan.edits.values() for triple in edit.removed}
    steps = {t[0] for t in plan.added if t[1:] == (RDF.type, AKU.Transition) and t not in moved}
    others = [h for h in new if not (h.is_run or is_memory(h) or f"<{h.subject}>" in steps)]
    return ImportReport(
        trajectories=sum(location.is_run for location in new),
        transitions=len(steps),
        observations=sum(map(is_memory, new)),
        nodes=len(others),
        amended=sum(
            location in plan.known and bool(edit.added) for location, edit in plan.edits.items()
        ),
        unchanged=len(plan.repeated),
        erased=plan.erased,
    )


def _recordable(
    document: Document, intake: Intake, agent: str | None, tags: list[str]
) -> tuple[Document, list[str]]:
    """The document as it is stored, redacted and with large results set aside, and notices.

    The artifacts that go with it, and the count of secrets, are left in `intake`.
    """
    nodes = document.nodes
    ledgers = [s[1:-1] for s, node in nodes.items() if AKU.Ledger in node.get(RDF.type, ())]
    artifacts = _artifacts(nodes, intake)
    left_out: dict[str, None] = {}
    kept: dict[Quad, int] = {}
    for index, quad in enumerate(document.quads):
        if reason := _not_recorded(quad, ledgers):
            left_out[reason] = None
        elif quad[0] not in artifacts and not (agent and quad[1] == AKU.agent):
            for cleaned in _cleaned(quad, nodes[quad[0]], intake, artifacts):
                kept.setdefault(cleaned, index)
    given = [(AKU.agent, agent)] if agent else []
    given += [(AKU.tag, tag) for tag in tags]
    for index, (s, p, o, graph) in enumerate(document.quads):
        if (p, o) == (RDF.type, AKU.Trajectory):
            kept.update({(s, key, text(intake.text(value)), graph): index for key, value in given})
    notices = [f"{document.name}: left out {reason}" for reason in left_out]
    if not ledgers and any(AKU.Guard in node.get(RDF.type, ()) for node in nodes.values()):
        notices.append(
            f"{document.name}: an import puts no Guard to work; "
            "read the file, and take it in with `aiobr files add guards FILE`"
        )
    return document.with_quads(kept), notices


def _not_recorded(quad: Quad, ledgers: list[str]) -> str | None:
    subject, predicate, _, graph = quad
    if predicate in _APPROVAL:
        return "approvals, which only `import --restore` brings"
    if predicate in (AKU.erasedAt, AKU.erasedRecord) or subject[1:-1] in ledgers:
        return "another ledger's clock, settings and tombstones, which `import --restore` brings"
    if graph is not None and any(graphs.is_imported(base, graph[1:-1]) for base in ledgers):
        return "the graphs of other vocabularies; import their own files, or use `--restore`"
    derived = graph is not None and any(graphs.is_derived(base, graph[1:-1]) for base in ledgers)
    on_a_lesson = any(subject.startswith(f"<{base}lesson/") for base in ledgers)
    # An export without graphs has them among the triples of its runs.
    about_a_run = bool(ledgers) and predicate.startswith(_derived_of_runs())
    if derived or on_a_lesson or about_a_run or predicate in _DERIVED:
        return "what rules derived; `evolve` derives it here"
    return None


@cache
def _derived_of_runs() -> tuple[str, ...]:
    """Each property that rules give to steps and runs, or the start of its term."""
    scored = ("finalSituation", "diagnosis", "ownTaskKey")
    named = (getattr(AKU, name) for name in (*link_names(), *scored))
    return (*named, PROV.wasInformedBy, *(f"<{start}" for start in LINK_PREFIXES.values()))


def _artifacts(nodes: dict[Term, Description], intake: Intake) -> dict[Term, Term]:
    """Each artifact's IRI in the document, and here: hiding a secret changes its hash."""
    renamed = {}
    for subject, node in nodes.items():
        if AKU.Artifact in node.get(RDF.type, ()) and isinstance(first(node, AKU.data), str):
            digest = intake.add_artifact(intake.text(first(node, AKU.data)).encode())
            renamed[subject] = f"<{ARTIFACT_PREFIX}{digest}>"
    return renamed


def _cleaned(
    quad: Quad, node: Description, intake: Intake, artifacts: dict[Term, Term]
) -> list[Quad]:
    subject, predicate, term, graph = quad
    if term[0] != '"':
        return [(subject, predicate, artifacts.get(term, term), graph)]
    hidden = intake.literal(predicate, term, first(node, AKU.changedKey))
    if predicate == AKU.result and hidden.endswith(RDF.JSON) and AKU.artifact not in node:
        summary, artifact = intake.bounded(value_of(hidden))
        if artifact:
            link = (subject, AKU.artifact, f"<{artifact}>", graph)
            return [(subject, predicate, json_value(summary), graph), link]
    return [(subject, predicate, hidden, graph)]


def _import_graph(journal: Journal, document: Document, name: str | None) -> ImportReport:
    """Make the graph of this name, or else of the file's name, hold the document's triples."""
    findings = check_document(document, may_be_unchecked=True)
    if any(finding.severity == "error" for finding in findings):
        raise InvalidDataError(findings)
    stem = PurePath(document.name.strip("<>").removesuffix(".gz")).stem
    graph = journal.graph(graphs.IMPORTED + quote(name or stem, safe="", errors="replace"))

    def write(transaction: Transaction) -> ImportReport:
        if transaction.erased([graph]):
            notice = f"{document.name}: {short(graph)} was erased; --graph gives it another name"
            return ImportReport(files=1, erased=1, notices=(notice,))
        erased = erased_nodes(transaction, document.nodes)
        stored = set(transaction.triples(graph))
        wanted = {triple for triple in document.triples if triple[0] not in erased}
        if (
            stored
            and name is None
            and _identifying_terms(stored).isdisjoint(_identifying_terms(document.triples))
        ):
            message = (
                f"{short(graph)} holds other nodes, from another file of this name; give this one"
                f" its own graph with --graph NAME, or replace that one with --graph {stem}"
            )
            raise ConflictError([Finding(message=message, file=document.name)])
        added, removed = sorted(wanted - stored), sorted(stored - wanted)
        if not (added or removed):
            return ImportReport(files=1, unchanged=1, erased=len(erased))
        _append_in_parts(transaction, graph, added, removed)
        change = f"{len(added):,} triples added, {len(removed):,} removed"
        return ImportReport(
            files=1,
            nodes=len({s for s, _, _ in added}.difference(s for s, _, _ in stored)),
            amended=int(bool(stored)),
            erased=len(erased),
            notices=(*map(str, findings), f"{document.name}: kept as {short(graph)} ({change})"),
        )

    return journal.write(write)


def _append_in_parts(
    transaction: Transaction, graph: str, added: list[Triple], removed: list[Triple]
) -> None:
    """Append a difference in entries of bounded size.

    Removals come first, since a view takes `7` and `007` for one term.
    """
    for start in range(0, len(removed), _TRIPLES_AN_ENTRY):
        transaction.append(
            "amend", graph, graph, removed=removed[start : start + _TRIPLES_AN_ENTRY]
        )
    for start in range(0, len(added), _TRIPLES_AN_ENTRY):
        transaction.append("import", graph, graph, added=added[start : start + _TRIPLES_AN_ENTRY])


def _identifying_terms(triples: Iterable[Triple]) -> set[Term]:
    """What two versions of a file would share: a named node, or a blank node's property."""
    return {p if s.startswith(f"<{GENID}") else s for s, p, _ in triples}
