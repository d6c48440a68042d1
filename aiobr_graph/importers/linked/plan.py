"""Working out the entries that would bring a document into a ledger, or why none can."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from aiobr_graph.importers.linked.placement import (
    STATE_LINKS,
    Home,
    Nodes,
    assign_homes,
    has_class,
    linked,
)
from aiobr_graph.model.errors import ConflictError, InvalidDataError
from aiobr_graph.model.findings import Finding
from aiobr_graph.rdf.documents import Document
from aiobr_graph.rdf.parsing.literals import comparable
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
)
from aiobr_graph.rdf.trajectories import change_triples, follow_chain
from aiobr_graph.rdf.validation.conformance import check_document
from aiobr_graph.rdf.validation.violations import shown
from aiobr_graph.store import graphs
from aiobr_graph.store.catalogue import holder
from aiobr_graph.store.journal.entries import replay
from aiobr_graph.store.journal.transactions import Reader

_LINKS = (AKU.step, *STATE_LINKS, AKU.supersedes)

_UNKNOWN = '"unknown"'
_MARKS = (AKU.retractedAt, AKU.supersededAt, AKU.reason)
_LATE = (AKU.result, AKU.error, AKU.artifact, AKU.status, PROV.endedAtTime)
_WITH_A_RESULT = (AKU.delta, AKU.change)


class _StoredNodes:
    """`homes` also has the nodes that a stored run links to but nothing describes yet.

    `ever` has every triple that these subjects have held, so that a document which the ledger
    has since moved on from is not taken for a conflict.
    """

    def __init__(self, reader: Reader, document: Nodes) -> None:
        self._reader = reader
        self._asked: set[Term] = set()
        self._loaded: set[Home] = set()
        self.nodes: dict[Term, Description] = {}
        self.homes: dict[Term, Home] = {}
        self.ever: set[Triple] = set()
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
            if found and Home(*found) not in self._loaded:
                self._load(Home(*found))

    def _load(self, home: Home) -> None:
        self._loaded.add(home)
        entries = [e for e in self._reader.history(home.subject) if e.graph == home.graph]
        self.ever.update(triple for entry in entries for triple in entry.triples()[1])
        nodes = by_subject(replay(entries))
        self.nodes.update(nodes)
        self.homes.update(dict.fromkeys(nodes, home))
        if home.is_run:
            for node in nodes.values():
                for term in linked(node, (AKU.step, *STATE_LINKS)):
                    self.homes.setdefault(term, home)

    def _steps_between(self, document: Nodes) -> list[Term]:
        """Stored Transitions outside any run, whose versions a new State lets us check at last."""
        states = {term for term, node in document.items() if has_class(node, AKU.State)}
        if not states.difference(self.nodes):
            return []
        loose = self._reader.triples(self._reader.graph(graphs.NODES))
        return [s for s, p, o in loose if p in STATE_LINKS and o in states]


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
    """`touched` has every home that was read or will be written; `known`, those that exist."""

    edits: dict[Home, Edit]
    touched: set[Home]
    known: set[Home]
    repeated: set[Home]
    erased: int
    warnings: list[Finding]

    @property
    def added(self) -> list[Triple]:
        return [triple for edit in self.edits.values() for triple in edit.added]


def plan_import(reader: Reader, document: Document) -> Plan:
    base = reader.head().base
    held = _StoredNodes(reader, document.nodes)
    homes = _homes(document, held, base)
    gone = erased_nodes(reader, document.nodes)
    gone_homes = {homes[term] for term in gone if homes[term].subject == term[1:-1]}
    gone.update(term for term in document.nodes if homes[term] in gone_homes)
    revised = _revised_skills(document, held, homes)
    replacing = {term for term, home in homes.items() if home in revised}
    fresh, outdated, conflicts = _compare(document, held, gone, replacing, base)
    warnings = _check(document, held, fresh, outdated, conflicts)
    stored = [t for t in _triples(held.nodes) if t not in outdated]
    after = by_subject(_completed([*stored, *fresh], set(fresh), homes))
    homes = _homes_after(after, homes)
    edits: dict[Home, Edit] = defaultdict(Edit)
    before = {triple: held.homes[triple[0]] for triple in _triples(held.nodes)}
    wanted = {triple: homes[triple[0]] for triple in _triples(after)}
    for triple, home in before.items():
        if wanted.get(triple) != home:
            edits[home].removed.append(triple)
    for triple, home in wanted.items():
        if before.get(triple) != home:
            edits[home].added.append(triple)
    known = set(before.values())
    repeated = {homes[term] for term in document.nodes if term not in gone}.difference(edits)
    return Plan(dict(edits), {*known, *edits}, known, repeated, len(gone_homes), warnings)


def _triples(nodes: Nodes) -> list[Triple]:
    return [(s, p, o) for s, node in nodes.items() for p, objects in node.items() for o in objects]


def _homes(document: Document, held: _StoredNodes, base: str) -> dict[Term, Home]:
    """Only a node outside any run may move: into the run that turns out to be its own."""
    nodes = by_subject(dict.fromkeys([*_triples(held.nodes), *document.triples]))
    settled = {
        term: home
        for term, home in held.homes.items()
        if home.is_run or has_class(held.nodes.get(term, {}), AKU.Observation)
    }
    named_graphs = {s: graph for s, _, _, graph in document.quads if graph}
    homes = assign_homes(nodes, base, settled=settled, named_graphs=named_graphs)
    return {t: held.homes[t] if t in held.nodes and not h.is_run else h for t, h in homes.items()}


def _homes_after(after: Nodes, homes: dict[Term, Home]) -> dict[Term, Home]:
    changes = {c: homes[s] for s, node in after.items() for c in linked(node, [AKU.change])}
    return changes | homes


def _revised_skills(document: Document, held: _StoredNodes, homes: dict[Term, Home]) -> set[Home]:
    """The imported Skills of which the document is a whole version that was not seen before.

    It takes the place of the stored one. An approval has its own snapshot, and stays as it is.
    """
    skills = {
        homes[term]
        for term, node in document.nodes.items()
        if AKU.procedure in node
        and has_class(node, AKU.Skill)
        and has_class(held.nodes.get(term, {}), AKU.Skill)
        and homes[term].graph.endswith(f"/{graphs.NODES}")
    }
    if not skills:
        return skills
    return skills.intersection(homes[t[0]] for t in document.triples if t not in held.ever)


def _compare(
    document: Document, held: _StoredNodes, gone: set[Term], replacing: set[Term], base: str
) -> tuple[list[Triple], set[Triple], list[Finding]]:
    """The document's new triples, the stored ones that they replace, and the conflicts."""
    fresh: list[Triple] = []
    earlier = set(_triples({term: held.nodes.get(term, {}) for term in replacing}))
    outdated = earlier.difference(document.triples) if earlier else set()
    conflicts: list[Finding] = []
    for triple in document.triples:
        s, p, o = triple
        if s in gone or triple in (earlier if s in replacing else held.ever):
            continue
        stored = {} if s in replacing else held.nodes.get(s, {})
        values = stored.get(p, [])
        if s.startswith(f"<{base}") and not s.startswith(("run/", "observation/"), len(base) + 1):
            conflicts.append(_conflict(document, triple, "only this ledger writes under that IRI"))
        elif not stored or _amends(stored, p):
            fresh.append(triple)
            if p not in (AKU.step, AKU.tag, AKU.change):
                outdated.update((s, p, value) for value in values)
        elif comparable(o) in values:
            # A ledger of format 1 may hold another vocabulary's literal respelt.
            continue
        elif not (p in (AKU.outcome, AKU.status) and (o == _UNKNOWN or AKU.labelledAt in stored)):
            has = ", ".join(shown(value, document.name_of) for value in values[:3]) or "none"
            conflicts.append(_conflict(document, triple, f"the ledger holds this node with {has}"))
    return fresh, outdated, conflicts


def _amends(stored: Description, predicate: Term) -> bool:
    """Whether a stored node may gain this: a late step, result, outcome or retraction."""
    unset = stored.get(predicate, [_UNKNOWN]) == [_UNKNOWN]
    if has_class(stored, AKU.Trajectory):
        if predicate == AKU.outcome:
            return unset and AKU.labelledAt not in stored
        return predicate in (AKU.step, AKU.tag) or predicate not in stored
    if has_class(stored, AKU.Transition):
        waiting = stored.get(AKU.status) == [_UNKNOWN]
        late = predicate in _LATE or (waiting and predicate in _WITH_A_RESULT)
        return predicate == AKU.position or (late and unset)
    # An older ledger holds changes and the parts of Skills without their class.
    return predicate in (*_MARKS, RDF.type) and predicate not in stored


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
    fresh: list[Triple],
    outdated: set[Triple],
    conflicts: list[Finding],
) -> list[Finding]:
    """Validate the document together with what it joins. Gives the warnings."""
    new = set(fresh)
    # Where the document and the ledger both give a value, the check sees only the one that stays.
    stored = set(_triples(held.nodes)) - outdated
    quads = {
        quad: n
        for n, quad in enumerate(document.quads)
        if (quad[0] not in held.nodes and quad[:3] not in held.ever)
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
    return findings if fresh else []


def _completed(triples: list[Triple], fresh: set[Triple], homes: dict[Term, Home]) -> list[Triple]:
    """With what follows from them: each delta's change nodes, and each step's position.

    A step that two runs share has its position in the one whose graph holds it.
    """
    nodes = by_subject(triples)
    changed = {s for s, _, _ in fresh}
    positions: dict[Term, int] = {}
    for term, node in nodes.items():
        if AKU.delta in node and AKU.change not in node and term in changed:
            triples += change_triples(term, first(node, AKU.delta))
        steps = node.get(AKU.step, []) if has_class(node, AKU.Trajectory) else []
        if steps and not changed.isdisjoint([term, *steps]):
            chain = follow_chain(node, nodes)
            if len(chain) == len(steps):
                for position, step in enumerate(chain, 1):
                    if homes.get(step) == homes.get(term):
                        positions[step] = position
    kept = [t for t in triples if t[1] != AKU.position or t[0] not in positions]
    return kept + [(step, AKU.position, integer(n)) for step, n in positions.items()]
