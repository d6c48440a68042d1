"""Writing what a rule derived, as the difference from what it derived before."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from aiobr_graph.rdf.terms import (
    AKU,
    PROV,
    RDF,
    Triple,
    integer,
    ntriples,
    text,
)
from aiobr_graph.rdf.validation.shacl import require_valid
from aiobr_graph.store import graphs
from aiobr_graph.store.catalogue import withdrawn_lessons
from aiobr_graph.store.journal.entries import Entry
from aiobr_graph.store.journal.transactions import Head, Journal, Reader, Transaction

VERSION = 3
"""Raise it with any change to what the rules write, so that older ledgers derive that anew."""

# Differences are kept until they outweigh the graph by this much; then it is written anew.
_SLACK_TRIPLES = 150
_TRIPLES_AN_ENTRY = 1_000
_VALIDATED_AT_ONCE = 20_000


class StaleError(Exception):
    """What a rule read has been erased or retracted, or another run of it came first."""


class Change(NamedTuple):
    """A validated entry to be, which holds only while its graph's last entry is `after`."""

    op: str
    subject: str
    graph: str
    after: int
    removed: list[Triple]
    added: list[Triple]
    difference: tuple[int, int]


def derivation_iri(graph: str) -> str:
    return f"{graph}/derivation"


def provenance(
    graph: str, rule: str, version: int, *, queries: Iterable[str] = (), runs: int | None = None
) -> list[Triple]:
    """What the rule that owns `graph` read, and at which version."""
    activity = f"<{derivation_iri(graph)}>"
    triples = [
        (f"<{graph}>", RDF.type, PROV.Entity),
        (f"<{graph}>", PROV.wasGeneratedBy, activity),
        (activity, RDF.type, AKU.Derivation),
        (activity, AKU.rule, text(rule)),
        (activity, AKU.ruleVersion, integer(VERSION)),
        (activity, AKU.worldVersion, integer(version)),
        *((activity, PROV.used, f"<urn:aiobr:query:{name}>") for name in queries),
    ]
    return triples if runs is None else [*triples, (activity, AKU.runsRead, integer(runs))]


def is_outdated(reader: Reader) -> bool:
    """Whether the rules last ran in a release that derived other facts."""
    # Each run of all the rules describes itself in this graph, which holds nothing else.
    stamps = {(p, o) for _, p, o in reader.triples(reader.graph(graphs.PREDICT))}
    return bool(stamps) and (AKU.ruleVersion, integer(VERSION)) not in stamps


def plan_difference(
    graph: str, after: int, removed: list[Triple], added: list[Triple]
) -> list[Change]:
    """The entry for a difference that is known, and whose nodes have been validated."""
    if not removed and not added:
        return []
    return [Change("derive", graph, graph, after, removed, added, (len(added), len(removed)))]


def plan_graph(reader: Reader, read: Head, graph: str, triples: Iterable[Triple]) -> list[Change]:
    """The entry, if any, that makes a derived graph hold exactly these triples."""
    after = _last_seq(reader, read, graph)
    wanted = dict.fromkeys(triples, False)
    removed, added, replayed = _difference(reader.entries(graph=graph, until=after), wanted)
    if not removed and not added:
        return []
    counts = (len(added), len(removed))
    if replayed + sum(counts) > 2 * len(wanted) + _SLACK_TRIPLES:
        return [Change("replace", graph, graph, after, [], list(wanted), counts)]
    return [Change("derive", graph, graph, after, removed, added, counts)]


def plan_lessons(reader: Reader, read: Head, lessons: dict[str, list[Triple]]) -> list[Change]:
    """An entry for each lesson that is new, differs, or is no longer borne out.

    A retracted lesson stays as it was, for audit, and an erased one is never written again.
    """
    graph = reader.graph(graphs.LESSONS)
    after = _last_seq(reader, read, graph)
    histories: dict[str, list[Entry]] = {}
    for entry in reader.entries(graph=graph, until=after):
        histories.setdefault(entry.subject, []).append(entry)
    changes = []
    for lesson in sorted({*lessons, *histories} - withdrawn_lessons(reader)):
        wanted = dict.fromkeys(lessons.get(lesson, ()), False)
        removed, added, _ = _difference(histories.get(lesson, []), wanted)
        if removed or added:
            counts = (len(added), len(removed))
            changes.append(Change("lesson", lesson, graph, after, removed, added, counts))
    return changes


def _last_seq(reader: Reader, read: Head, graph: str) -> int:
    after = reader.last_seq(graph)
    if after > read.seq:
        raise StaleError
    return after


def _difference(
    entries: Iterable[Entry], wanted: dict[Triple, bool]
) -> tuple[list[Triple], list[Triple], int]:
    """What to remove and to add, and how many triples the entries hold.

    The stored graph may be large, so it is only ticked off in `wanted`, an entry at a time.
    """
    unwanted: dict[Triple, None] = {}
    replayed = 0
    for entry in entries:
        gone, come = entry.triples()
        replayed += len(gone) + len(come)
        for triple in gone:
            unwanted.pop(triple, None)
            if triple in wanted:
                wanted[triple] = False
        for triple in come:
            if triple in wanted:
                wanted[triple] = True
            else:
                unwanted[triple] = None
    removed, added = list(unwanted), [triple for triple, held in wanted.items() if not held]
    if removed or added:
        _validate_changed({s for s, _, _ in chain(removed, added)}, wanted)
    return removed, added, replayed


def _validate_changed(changed: set[str], triples: Iterable[Triple]) -> None:
    """Validate each changed node whole, together with the nodes whose IRIs lie beneath its own."""
    roots = {_root(node) for node in changed}
    families: dict[str, list[Triple]] = {}
    subject = root = ""
    for triple in triples:
        if triple[0] != subject:
            subject, root = triple[0], _root(triple[0])
        if root in roots:
            families.setdefault(root, []).append(triple)
    batch: list[Triple] = []
    for family in families.values():
        batch += family
        if len(batch) >= _VALIDATED_AT_ONCE:
            require_valid(ntriples(batch))
            batch = []
    if batch:
        require_valid(ntriples(batch))


def _root(node: str) -> str:
    """`<base/skill/ID` for a Skill and for its steps. Nodes of other IRIs are one family."""
    return "/".join(node[:-1].split("/", 3)[:3]) if node.startswith("<urn:aiobr:") else ""


def commit(journal: Journal, read: Head, changes: Sequence[Change]) -> int:
    """Write the changes in one transaction, unless what they rest on has gone since `read`.

    Gives the position of the last entry, or 0 if there was no change.
    """

    def write(transaction: Transaction) -> int:
        withdrawn = """SELECT 1 FROM entries WHERE seq > ? AND op IN ('erase', 'redact', 'retract')
                       LIMIT 1"""
        positions = {change.graph: change.after for change in changes}
        if transaction.sql.rows(withdrawn, (read.seq,)) or any(
            transaction.last_seq(graph) != after for graph, after in positions.items()
        ):
            raise StaleError
        for op, subject, graph, _, removed, added, _ in changes:
            if op == "lesson":
                transaction.append(op, subject, graph, added=added, removed=removed)
            else:
                append_derived(transaction, op, graph, removed, added)
        return transaction.head().seq

    return journal.write(write) if changes else 0


def append_derived(
    transaction: Transaction, op: str, graph: str, removed: list[Triple], added: list[Triple]
) -> None:
    """A `derive` or a `replace`, in entries small enough that no reader need hold it whole."""
    if op == "replace":
        transaction.drop(graph, graph)
    for start in range(0, max(1, len(removed), len(added)), _TRIPLES_AN_ENTRY):
        part = slice(start, start + _TRIPLES_AN_ENTRY)
        name = "derive" if start else op
        transaction.append(name, graph, graph, added=added[part], removed=removed[part])


def derived_graphs(reader: Reader) -> list[str]:
    """The IRIs of the derived graphs that have entries, apart from the lessons."""
    base = reader.head().base
    found, last = [], reader.graph("")
    statement = "SELECT MIN(graph) FROM entries WHERE graph > ?"
    while (last := reader.sql.rows(statement, (last,))[0][0]) and graphs.own_name(base, last):
        if graphs.is_derived(base, last) and graphs.own_name(base, last) != graphs.LESSONS:
            found.append(last)
    return found
