"""Planning a document's import: where each node goes, and the entries or conflicts that follow."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from aiobr_graph.model.errors import ConflictError, InvalidDataError
from aiobr_graph.model.validation import Finding
from aiobr_graph.rdf.documents import Document
from aiobr_graph.rdf.parsing.literals import comparable
from aiobr_graph.rdf.parsing.normalization import GENID
from aiobr_graph.rdf.terms import (
    AKU,
    PROV,
    RDF,
    Description,
    Term,
    Triple,
    by_subject,
    first,
    integer,
    value_of,
)
from aiobr_graph.rdf.trajectories import change_triples, follow_chain
from aiobr_graph.rdf.validation.conformance import check_document
from aiobr_graph.rdf.validation.violations import shown
from aiobr_graph.store import graphs
from aiobr_graph.store.catalogue import holder
from aiobr_graph.store.journal.entries import replay
from aiobr_graph.store.journal.transactions import Reader
from aiobr_graph.text.names import graph_name

Nodes = Mapping[Term, Description]

_STATE_LINKS = (AKU.source, AKU.target, AKU.firstState)
_PART_LINKS = (AKU.change, AKU.skillStep, AKU.otherUsage)
_INDEPENDENT_CLASSES = frozenset(
    (AKU.Trajectory, AKU.Observation, AKU.Skill, AKU.Transition, AKU.State)
)
_VERSIONS = frozenset(
    (AKU.worldVersion, AKU.labelledAt, AKU.retractedAt, AKU.supersededAt, AKU.ruledAt, AKU.erasedAt)
)

_LINKS = (AKU.step, *_STATE_LINKS, AKU.supersedes)

_UNKNOWN = '"unknown"'
_RETRACTION = (AKU.retractedAt, AKU.supersededAt, AKU.reason)
_LATE = (AKU.result, AKU.error, AKU.artifact, AKU.status, PROV.endedAtTime)
_WITH_A_RESULT = (AKU.delta, AKU.change)


class Location(NamedTuple):
    """The subject and the graph of the entries that hold a node."""

    subject: str
    graph: str

    @property
    def is_run(self) -> bool:
        return self.subject == self.graph


def _has_class(node: Description, kind: Term) -> bool:
    return kind in node.get(RDF.type, ())


def latest_version(triples: Iterable[Triple]) -> int:
    versions = (value_of(o) for _, p, o in triples if p in _VERSIONS)
    return max((version for version in versions if type(version) is int), default=0)


def linked(node: Description, predicates: Iterable[Term]) -> Iterator[Term]:
    return (o for predicate in predicates for o in node.get(predicate, ()) if o[0] == "<")


def assign_locations(
    nodes: Nodes, base: str, *, fixed: Mapping[Term, Location], named_graphs: Mapping[Term, Term]
) -> dict[Term, Location]:
    """A location for each node. Those in `fixed` keep theirs.

    A run holds its steps, their States, and what the document put in a graph of the run's name.
    Whatever has no class or name of its own goes with the node that links to it, and is erased
    with it.
    """
    locations = dict(fixed)
    order = sorted(nodes)
    runs = [term for term in order if _has_class(nodes[term], AKU.Trajectory)]
    for term in order:
        if _has_class(nodes[term], AKU.Trajectory):
            locations[term] = Location(term[1:-1], term[1:-1])
        elif _has_class(nodes[term], AKU.Observation):
            locations.setdefault(term, Location(term[1:-1], graph_name(base, graphs.OBSERVATIONS)))
    for run in runs:
        for step in linked(nodes[run], [AKU.step]):
            locations.setdefault(step, locations[run])
    for term, graph in named_graphs.items():
        in_run = _has_class(nodes.get(graph, {}), AKU.Trajectory)
        if in_run and not _has_class(nodes[term], AKU.Skill):
            locations.setdefault(term, locations[graph])
    for term in order:
        if term in locations and locations[term].is_run:
            for state in linked(nodes[term], _STATE_LINKS):
                locations.setdefault(state, locations[term])
    _assign_parts(nodes, locations, [term for term in order if term in locations])
    alone = [
        term for term in order if _INDEPENDENT_CLASSES.intersection(nodes[term].get(RDF.type, ()))
    ]
    for term in alone + [term for term in order if not term.startswith(f"<{GENID}")] + order:
        if term not in locations:
            locations[term] = Location(term[1:-1], graph_name(base, graphs.NODES))
            _assign_parts(nodes, locations, [term])
    return {term: locations[term] for term in nodes}


def _assign_parts(nodes: Nodes, locations: dict[Term, Location], queue: list[Term]) -> None:
    for term in queue:
        beneath = (f"<{GENID}", f"{term[:-1]}/", f"{term[:-1]}#", f"<{locations[term].subject}/")
        for predicate, objects in nodes[term].items():
            for child in objects:
                if child in locations or child not in nodes:
                    continue
                part = predicate in _PART_LINKS or child.startswith(beneath)
                if part and not _INDEPENDENT_CLASSES.intersection(nodes[child].get(RDF.type, ())):
                    locations[child] = locations[term]
                    queue.append(child)


class _StoredNodes:
    """What a ledger already holds of the nodes that a document mentions.

    `locations` also has the nodes that a stored run links to but nothing describes yet.
    `past_triples` has every triple that these subjects have ever held, so that importing an old
    document again is no conflict.
    """

    def __init__(self, reader: Reader, document: Nodes) -> None:
        self._reader = reader
        self._asked: set[Term] = set()
        self._loaded: set[Location] = set()
        self.nodes: dict[Term, Description] = {}
        self.locations: dict[Term, Location] = {}
        self.past_triples: set[Triple] = set()
        self._look_up([*document, *(o for node in document.values() for o in linked(node, _LINKS))])
        self._look_up(self._steps_between(document))
        # Twice: for the steps of the runs that were found, and then for the States of those.
        for _ in range(2):
            self._look_up([o for node in self.nodes.values() for o in linked(node, _LINKS)])

    def _look_up(self, terms: Iterable[Term]) -> None:
        for term in terms:
            if term in self._asked or term in self.nodes:
                continue
            self._asked.add(term)
            found = holder(self._reader, term[1:-1])
            if found and Location(*found) not in self._loaded:
                self._load(Location(*found))

    def _load(self, location: Location) -> None:
        self._loaded.add(location)
        entries = [e for e in self._reader.history(location.subject) if e.graph == location.graph]
        self.past_triples.update(triple for entry in entries for triple in entry.triples()[1])
        nodes = by_subject(replay(entries))
        self.nodes.update(nodes)
        self.locations.update(dict.fromkeys(nodes, location))
        if location.is_run:
            for node in nodes.values():
                for term in linked(node, (AKU.step, *_STATE_LINKS)):
                    self.locations.setdefault(term, location)

    def _steps_between(self, document: Nodes) -> list[Term]:
        """Stored Transitions outside any run that link to a State which is new here."""
        states = {term for term, node in document.items() if _has_class(node, AKU.State)}
        if not states.difference(self.nodes):
            return []
        loose = self._reader.triples(self._reader.graph(graphs.NODES))
        return [s for s, p, o in loose if p in _STATE_LINKS and o in states]


def erased_nodes(reader: Reader, nodes: Iterable[Term]) -> set[Term]:
    """The nodes that have a tombstone, or whose IRIs lie beneath one that has."""
    if not reader.head().erased:
        return set()
    ancestry = {term: _with_ancestors(term[1:-1]) for term in nodes}
    erased = reader.erased(sorted(set().union(*ancestry.values())))
    return {term for term, names in ancestry.items() if not erased.isdisjoint(names)}


def _with_ancestors(iri: str) -> list[str]:
    return [iri, *(iri[:n] for n, char in enumerate(iri) if char == "/")]


@dataclass
class Edit:
    removed: list[Triple] = field(default_factory=list)
    added: list[Triple] = field(default_factory=list)


@dataclass
class Plan:
    """`touched` has every location that was read or will be written; `known`, those that exist."""

    edits: dict[Location, Edit]
    touched: set[Location]
    known: set[Location]
    repeated: set[Location]
    erased: int
    warnings: list[Finding]

    @property
    def added(self) -> list[Triple]:
        return [triple for edit in self.edits.values() for triple in edit.added]


def plan_import(reader: Reader, document: Document) -> Plan:
    base = reader.head().base
    held = _StoredNodes(reader, document.nodes)
    locations = _locations(document, held, base)
    erased = erased_nodes(reader, document.nodes)
    erased_locations = {locations[term] for term in erased if locations[term].subject == term[1:-1]}
    erased.update(term for term in document.nodes if locations[term] in erased_locations)
    revised = _revised_skills(document, held, locations)
    replacing = {term for term, location in locations.items() if location in revised}
    new_triples, outdated, conflicts = _compare(document, held, erased, replacing, base)
    warnings = _check(document, held, new_triples, outdated, conflicts)
    stored = [t for t in _triples(held.nodes) if t not in outdated]
    after = by_subject(_with_implied([*stored, *new_triples], set(new_triples), locations))
    locations = _locations_after(after, locations)
    edits: dict[Location, Edit] = defaultdict(Edit)
    before = {triple: held.locations[triple[0]] for triple in _triples(held.nodes)}
    wanted = {triple: locations[triple[0]] for triple in _triples(after)}
    for triple, location in before.items():
        if wanted.get(triple) != location:
            edits[location].removed.append(triple)
    for triple, location in wanted.items():
        if before.get(triple) != location:
            edits[location].added.append(triple)
    known = set(before.values())
    repeated = {locations[term] for term in document.nodes if term not in erased}.difference(edits)
    return Plan(dict(edits), {*known, *edits}, known, repeated, len(erased_locations), warnings)


def _triples(nodes: Nodes) -> list[Triple]:
    return [(s, p, o) for s, node in nodes.items() for p, objects in node.items() for o in objects]


def _locations(document: Document, held: _StoredNodes, base: str) -> dict[Term, Location]:
    """Where each node goes. A stored node moves only from outside any run into its run."""
    nodes = by_subject(dict.fromkeys([*_triples(held.nodes), *document.triples]))
    fixed = {
        term: location
        for term, location in held.locations.items()
        if location.is_run or _has_class(held.nodes.get(term, {}), AKU.Observation)
    }
    named_graphs = {s: graph for s, _, _, graph in document.quads if graph}
    locations = assign_locations(nodes, base, fixed=fixed, named_graphs=named_graphs)
    return {
        t: held.locations[t] if t in held.nodes and not h.is_run else h
        for t, h in locations.items()
    }


def _locations_after(after: Nodes, locations: dict[Term, Location]) -> dict[Term, Location]:
    changes = {c: locations[s] for s, node in after.items() for c in linked(node, [AKU.change])}
    return changes | locations


def _revised_skills(
    document: Document, held: _StoredNodes, locations: dict[Term, Location]
) -> set[Location]:
    """The imported Skills of which the document is a whole version that was not seen before.

    It takes the place of the stored one. An approval has its own snapshot, and stays as it is.
    """
    skills = {
        locations[term]
        for term, node in document.nodes.items()
        if (AKU.procedure in node or AKU.successfulRuns in node)
        and _has_class(node, AKU.Skill)
        and _has_class(held.nodes.get(term, {}), AKU.Skill)
        and locations[term].graph.endswith(f"/{graphs.NODES}")
    }
    if not skills:
        return skills
    return skills.intersection(
        locations[t[0]] for t in document.triples if t not in held.past_triples
    )


def _compare(
    document: Document, held: _StoredNodes, erased: set[Term], replacing: set[Term], base: str
) -> tuple[list[Triple], set[Triple], list[Finding]]:
    """The document's new triples, the stored ones that they replace, and the conflicts."""
    new_triples: list[Triple] = []
    earlier = set(_triples({term: held.nodes.get(term, {}) for term in replacing}))
    outdated = earlier.difference(document.triples) if earlier else set()
    conflicts: list[Finding] = []
    for triple in document.triples:
        s, p, o = triple
        if s in erased or triple in (earlier if s in replacing else held.past_triples):
            continue
        stored = {} if s in replacing else held.nodes.get(s, {})
        values = stored.get(p, [])
        if s.startswith(f"<{base}") and not s.startswith(("run/", "observation/"), len(base) + 1):
            conflicts.append(_conflict(document, triple, "only this ledger writes under that IRI"))
        elif not stored or _may_gain(stored, p):
            new_triples.append(triple)
            if p not in (AKU.step, AKU.tag, AKU.change, AKU.failedTest, AKU.otherUsage):
                outdated.update((s, p, value) for value in values)
        elif comparable(o) in values:
            # A ledger of format 1 may hold another vocabulary's literal respelt.
            continue
        elif not (p in (AKU.outcome, AKU.status) and (o == _UNKNOWN or AKU.labelledAt in stored)):
            has = ", ".join(shown(value, document.name_of) for value in values[:3]) or "none"
            conflicts.append(_conflict(document, triple, f"the ledger holds this node with {has}"))
    return new_triples, outdated, conflicts


def _may_gain(stored: Description, predicate: Term) -> bool:
    """Whether a stored node may gain this: a late step, result, outcome or retraction."""
    unset = stored.get(predicate, [_UNKNOWN]) == [_UNKNOWN]
    if _has_class(stored, AKU.Trajectory):
        if predicate == AKU.outcome:
            return unset and AKU.labelledAt not in stored
        return predicate in (AKU.step, AKU.tag) or predicate not in stored
    if _has_class(stored, AKU.Transition):
        waiting = stored.get(AKU.status) == [_UNKNOWN]
        late = predicate in _LATE or (waiting and predicate in _WITH_A_RESULT)
        return predicate == AKU.position or (late and unset)
    # An older ledger holds changes and the parts of Skills without their class.
    return predicate in (*_RETRACTION, RDF.type) and predicate not in stored


def _conflict(document: Document, triple: Triple, cause: str) -> Finding:
    s, p, o = triple
    name, value = document.name_of, shown(o, document.name_of)
    return Finding(
        message=f"conflict: {name(p)} is {value}, but {cause}",
        file=document.name,
        line=document.line(s, p, o),
        node=name(s),
        property=name(p),
        value=value,
        expected="what the ledger holds, or another IRI",
    )


def _check(
    document: Document,
    held: _StoredNodes,
    new_triples: list[Triple],
    outdated: set[Triple],
    conflicts: list[Finding],
) -> list[Finding]:
    """Validate the document together with what it joins. Gives the warnings."""
    new = set(new_triples)
    # Where the document and the ledger both give a value, the check sees only the one that stays.
    stored = set(_triples(held.nodes)) - outdated
    quads = {
        quad: n
        for n, quad in enumerate(document.quads)
        if (quad[0] not in held.nodes and quad[:3] not in held.past_triples)
        or quad[:3] in new
        or quad[:3] in stored
    }
    # Positions follow from the chain, and an earlier step may arrive after a later one.
    context = sorted(triple for triple in stored if triple[1] != AKU.position)
    findings = []
    if quads or document.losses or not (conflicts or held.nodes):
        findings = check_document(document.with_quads(quads), context=context)
    if any(finding.severity == "error" for finding in findings):
        raise InvalidDataError(sorted(findings + conflicts, key=lambda each: each.line or 0))
    if conflicts:
        raise ConflictError(conflicts)
    return findings if new_triples else []


def _with_implied(
    triples: list[Triple], new_triples: set[Triple], locations: dict[Term, Location]
) -> list[Triple]:
    """The triples and those that they imply: each delta's change nodes, and each step's position.

    A step that two runs share has its position in the one whose graph holds it.
    """
    nodes = by_subject(triples)
    changed = {s for s, _, _ in new_triples}
    positions: dict[Term, int] = {}
    for term, node in nodes.items():
        if AKU.delta in node and AKU.change not in node and term in changed:
            triples += change_triples(term, first(node, AKU.delta))
        steps = node.get(AKU.step, []) if _has_class(node, AKU.Trajectory) else []
        if steps and not changed.isdisjoint([term, *steps]):
            chain = follow_chain(node, nodes)
            if len(chain) == len(steps):
                for position, step in enumerate(chain, 1):
                    if locations.get(step) == locations.get(term):
                        positions[step] = position
    kept = [t for t in triples if t[1] != AKU.position or t[0] not in positions]
    return kept + [(step, AKU.position, integer(n)) for step, n in positions.items()]
