"""Deciding which subject and graph each node of a document belongs to."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from aiobr_graph.rdf.parsing.skolemization import GENID
from aiobr_graph.rdf.terms import AKU, RDF, Description, Term, Triple, value_of
from aiobr_graph.store import graphs
from aiobr_graph.text.names import graph_name

Nodes = Mapping[Term, Description]

STATE_LINKS = (AKU.source, AKU.target, AKU.firstState)
_PART_LINKS = (AKU.change, AKU.skillStep)
_INDEPENDENT_CLASSES = frozenset(
    (AKU.Trajectory, AKU.Observation, AKU.Skill, AKU.Transition, AKU.State)
)
_VERSIONS = frozenset(
    (AKU.worldVersion, AKU.labelledAt, AKU.retractedAt, AKU.supersededAt, AKU.ruledAt, AKU.erasedAt)
)


class Location(NamedTuple):
    """The subject and the graph of the entries that hold a node."""

    subject: str
    graph: str

    @property
    def is_run(self) -> bool:
        return self.subject == self.graph


def has_class(node: Description, kind: Term) -> bool:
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
    runs = [term for term in order if has_class(nodes[term], AKU.Trajectory)]
    for term in order:
        if has_class(nodes[term], AKU.Trajectory):
            locations[term] = Location(term[1:-1], term[1:-1])
        elif has_class(nodes[term], AKU.Observation):
            locations.setdefault(term, Location(term[1:-1], graph_name(base, graphs.OBSERVATIONS)))
    for run in runs:
        for step in linked(nodes[run], [AKU.step]):
            locations.setdefault(step, locations[run])
    for term, graph in named_graphs.items():
        in_run = has_class(nodes.get(graph, {}), AKU.Trajectory)
        if in_run and not has_class(nodes[term], AKU.Skill):
            locations.setdefault(term, locations[graph])
    for term in order:
        if term in locations and locations[term].is_run:
            for state in linked(nodes[term], STATE_LINKS):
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
