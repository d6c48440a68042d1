"""Removing an Observation, a scope, a Trajectory, or an imported node or graph for good."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain
from pathlib import PurePosixPath

from aiobr_graph.model.changes import Erasure
from aiobr_graph.model.errors import LedgerError, UsageError
from aiobr_graph.rdf.terms import AKU, RDF, Triple, integer, ntriples, text
from aiobr_graph.rdf.validation.shacl import require_valid
from aiobr_graph.store import graphs
from aiobr_graph.store.artifacts import drop_artifacts_of
from aiobr_graph.store.catalogue import holder, is_run, missing, scope_given
from aiobr_graph.store.derived import append_derived, derived_graphs
from aiobr_graph.store.journal.index_tables import LINKS
from aiobr_graph.store.journal.transactions import Journal, Reader, Transaction
from aiobr_graph.store.scopes import scoped_runs
from aiobr_graph.store.trajectories import load_trajectory
from aiobr_graph.store.views.checkpoints import sweep
from aiobr_graph.text.names import short

# These rules read runs alone, so erasing anything else leaves their graphs as they are.
_FROM_RUNS_ALONE = (graphs.SCORE, graphs.GUARD, graphs.PREDICT)
_NOT_FROM_MEMORIES = (graphs.LINK, graphs.COMPRESS, *_FROM_RUNS_ALONE)
_LATER = "once that is mended, the next process to open the ledger clears it"
_FILE_IS_BUSY = (
    "a running process is reading the journal, so its files still hold a copy; "
    "the next process to open the ledger clears it"
)
_SERVER_IS_BUSY = (
    "a transaction is open on the server, or this role does not own the tables, so their "
    "files still hold a copy; the owner's next opening of the ledger clears it"
)

Lasting = Callable[[Reader], list[Triple]]
"""What of the Guards' graph stays in force until the rule has run again. It quotes no run."""
_LINK = re.compile(f"{AKU.parentRun} <([^>]+)>".encode())
# The first version of the readers that marks a fork.
_MARKING = 3


def erase(journal: Journal, iri: str, lasting: Lasting) -> tuple[Erasure, list[str]]:
    """Erase from the journal. Also gives the names of the derived graphs that were emptied.

    `scrub` must follow, to clear the files.
    """
    return journal.write(lambda transaction: _erase(transaction, iri, lasting))


def erase_scope(journal: Journal, scope: str, lasting: Lasting) -> tuple[Erasure, list[str]]:
    """As `erase`, for every run and memory of a scope, ended or not, in one transaction."""

    def bury_all(transaction: Transaction) -> tuple[Erasure, list[str]]:
        memories = memories_in(transaction, scope)
        runs = [run for run, own in sorted(scoped_runs(transaction).items()) if own == scope]
        erased, emptied = Erasure(id=scope, entries=0, lessons=0, artifacts=0), list[str]()
        if runs:
            erased, emptied = _erase_runs(transaction, scope, runs, lasting)
        if memories:
            emptied += _empty_derived(transaction, _NOT_FROM_MEMORIES, lasting)
            entries = erased.entries + _bury(transaction, *memories)
            erased = replace(erased, entries=entries, memories=len(memories))
        return erased, emptied

    return journal.write(bury_all)


def memories_in(reader: Reader, scope: str) -> list[str]:
    held = reader.entries(graph=reader.graph(graphs.OBSERVATIONS))
    return sorted({entry.subject for entry in held if scope_given(entry) == scope})


def _erase(transaction: Transaction, iri: str, lasting: Lasting) -> tuple[Erasure, list[str]]:
    if transaction.erased([iri]):
        return Erasure(id=iri, entries=0, lessons=0, artifacts=0), []
    if is_run(transaction, iri):
        return _erase_runs(transaction, iri, [iri], lasting)
    artifacts = 0
    keep: tuple[str, ...]
    memories = (transaction.graph(graphs.OBSERVATIONS), transaction.graph(graphs.LESSONS))
    held = holder(transaction, iri)
    if any(entry.graph in memories for entry in transaction.history(iri)):
        keep = _NOT_FROM_MEMORIES
    elif held == (iri, transaction.graph(graphs.NODES)):
        keep, artifacts = _FROM_RUNS_ALONE, drop_artifacts_of(transaction, iri)
        for state in _states_of_step_alone(transaction, iri):
            _bury(transaction, state)
    elif graphs.is_imported(transaction.head().base, iri) and transaction.last_seq(iri):
        keep = _NOT_FROM_MEMORIES
    elif held and any(t[0] == f"<{iri}>" for t in transaction.triples(held[1], held[0])):
        raise UsageError(f"{short(iri)} is a part of {short(held[0])}; erase that as a whole")
    else:
        raise missing(transaction, iri, "Observation, run, imported node or imported graph")
    emptied = _empty_derived(transaction, keep, lasting)
    entries = _bury(transaction, iri)
    return Erasure(id=iri, entries=entries, lessons=0, artifacts=artifacts), emptied


def _erase_runs(
    transaction: Transaction, name: str, runs: list[str], lasting: Lasting
) -> tuple[Erasure, list[str]]:
    """The runs go with those that they started."""
    runs = with_sub_runs(transaction, runs)
    emptied = _empty_derived(transaction, (), lasting)
    cited = [node for run in runs for node in _erase_parts_of_run(transaction, run)]
    lessons = _purge_lessons(transaction, [*runs, *cited])
    entries = artifacts = 0
    for run in runs:
        artifacts += drop_artifacts_of(transaction, run)
        entries += _bury(transaction, run)
    erased = Erasure(id=name, entries=entries, lessons=lessons, artifacts=artifacts, runs=len(runs))
    return erased, emptied


def _erase_parts_of_run(transaction: Transaction, run: str) -> list[str]:
    """Erase what the run left under other subjects. Gives its nodes that lie outside its IRI."""
    triples, loose = transaction.triples(run), transaction.graph(graphs.NODES)
    nodes = _parts_of(triples, run)
    # A step that arrived before its run has entries of its own, and could arrive so again.
    for node, stands_alone in nodes.items():
        if stands_alone and not node.startswith(f"{run}/"):
            _bury(transaction, node)
        else:
            _purge(transaction, node, loose)
    # Once the run's payloads are gone, only an entry can show that it was first to claim a node.
    for node in sorted({o[1:-1] for _, p, o in triples if p in LINKS}.difference(nodes)):
        if holder(transaction, node) == (run, run) and not node.startswith(f"{run}/"):
            transaction.drop(node, loose)
            transaction.append("purge", node, loose)
    return [node for node in nodes if not node.startswith(f"{run}/")]


def _states_of_step_alone(transaction: Transaction, step: str) -> list[str]:
    """The States outside any run that no other node links to. They hold what the step changed."""
    loose = transaction.graph(graphs.NODES)
    states = {o for _, p, o in transaction.triples(loose, step) if p in (AKU.source, AKU.target)}
    if states:
        states -= {o for s, _, o in transaction.triples(loose) if s != f"<{step}>"}
    names = sorted(state[1:-1] for state in states)
    return [name for name in names if holder(transaction, name) == (name, loose)]


def _parts_of(triples: Iterable[Triple], iri: str) -> dict[str, bool]:
    """The other nodes that the subject's entries describe, and whether each is a step or State."""
    parts: dict[str, bool] = {}
    for s, p, o in triples:
        stands_alone = p == RDF.type and o in (AKU.Transition, AKU.State)
        parts[s[1:-1]] = parts.get(s[1:-1], False) or stands_alone
    parts.pop(iri, None)
    return parts


def _bury(transaction: Transaction, *iris: str) -> int:
    """A tombstone keeps a run's record keys, so that no copy of its log brings the text back."""
    dropped, held = 0, "SELECT record FROM run_records WHERE run = ? ORDER BY record"
    tombstones = {}
    for iri in iris:
        keys = (
            (f"<{iri}>", AKU.erasedRecord, text(k)) for (k,) in transaction.sql.rows(held, (iri,))
        )
        tombstones[iri] = [(f"<{iri}>", AKU.erasedAt, integer(transaction.clock)), *keys]
        dropped += transaction.drop(iri)
    require_valid(ntriples(chain(*tombstones.values())))
    for iri, triples in tombstones.items():
        transaction.append("erase", iri, transaction.graph(graphs.TOMBSTONES), added=triples)
    return dropped


def _purge(transaction: Transaction, subject: str, graph: str) -> bool:
    dropped = transaction.drop(subject, graph)
    if dropped:
        transaction.append("purge", subject, graph)
    return bool(dropped)


def drop_derived(transaction: Transaction, runs: Iterable[str], lasting: Lasting) -> list[str]:
    """Drop all that rules may have taken from these runs. Gives the graphs that were emptied."""
    _purge_lessons(transaction, runs)
    return _empty_derived(transaction, (), lasting)


def _purge_lessons(transaction: Transaction, nodes: Iterable[str]) -> int:
    """Drop the whole history of each lesson that ever cited a node, as it may quote it."""
    graph = transaction.graph(graphs.LESSONS)
    marks = [f"<{node}{end}".encode() for node in nodes for end in ">/"]
    citing = {
        entry.subject
        for entry in transaction.entries(graph=graph)
        if any(mark in (entry.payload or b"") for mark in marks)
    }
    return sum(_purge(transaction, lesson, graph) for lesson in sorted(citing))


def _empty_derived(transaction: Transaction, keep: tuple[str, ...], lasting: Lasting) -> list[str]:
    emptied = []
    for graph in derived_graphs(transaction):
        name = graphs.own_name(transaction.head().base, graph) or ""
        held = "SELECT 1 FROM entries WHERE graph = ? AND LENGTH(payload) > 0 LIMIT 1"
        # What `suggest` learned lies among the views, and is learned again when it is next needed.
        if name not in (*keep, graphs.PREDICT) and transaction.sql.rows(held, (graph,)):
            kept = lasting(transaction) if name == graphs.GUARD else []
            append_derived(transaction, "replace", graph, [], kept)
            emptied.append(name)
    return emptied


def scrub(journal: Journal) -> list[str]:
    """Clear erased text out of the files, and say where a copy of it may still be.

    Until this has succeeded the journal shows it as owed, and each opening tries again.
    """
    erased = journal.head().erased
    notices: list[str] = []
    holders: set[int] = set()
    try:
        holders = sweep(journal) - {os.getpid()}
    except OSError as error:
        notices.append(f"the views could not be deleted ({error}), and still hold a copy; {_LATER}")
    try:
        if not journal.database.scrub():
            notices.append(_SERVER_IS_BUSY if journal.database.shared else _FILE_IS_BUSY)
        elif not notices:
            mark = "UPDATE ledger SET scrubbed = ? WHERE scrubbed < ?"
            journal.write(lambda transaction: transaction.sql.rows(mark, (erased, erased)))
    except LedgerError as error:
        cause = str(error).partition("; ")[0]
        notices.append(f"the journal's files may still hold a copy ({cause}); {_LATER}")
    return notices + [
        f"process {pid} has the ledger open, and holds a copy in memory and in deleted files "
        "until it next reads the ledger or ends"
        for pid in sorted(holders)
    ]


def with_sub_runs(reader: Reader, runs: Iterable[str]) -> list[str]:
    """These runs, then those that they started, however deep."""
    started = defaultdict(set)
    for entry in reader.entries():
        if entry.payload and entry.subject == entry.graph:
            for parent in _LINK.findall(entry.payload):
                started[parent.decode()].add(entry.subject)
    found = list(runs)
    for parent in found:
        children = sorted(started.pop(parent, set()).difference(found))
        found += [child for child in children if _was_started_by(reader, child, parent)]
    return found


def _was_started_by(reader: Reader, run: str, parent: str) -> bool:
    if not is_run(reader, run):
        return False
    child = load_trajectory(reader, run)
    if child.parent_run != parent or child.forked:
        return False
    if (child.reader_version or _MARKING) >= _MARKING or not is_run(reader, parent):
        return True
    if child.agent == "claude-code" and child.log:
        inside = child.log == load_trajectory(reader, parent).log
        return inside or PurePosixPath(child.log).name.startswith("agent-")
    if child.agent == "codex":
        return any("spawn" in step.trigger for step in load_trajectory(reader, parent).steps)
    return True
