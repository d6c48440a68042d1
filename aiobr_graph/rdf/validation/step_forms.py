"""Keeping the engine's verdict on a step for the later steps of the same form.

`step_triples` lays out every step alike, and of most values the shapes ask only the datatype. A
step's form is its triples less such values, so the engine gives one verdict to all of a form.
"""

from functools import cache

from aiobr_graph.rdf.terms import AKU, RDF, SH, Description, Term, Triple, integer, ntriples
from aiobr_graph.rdf.trajectories import state_term, version_triple
from aiobr_graph.rdf.validation.shacl import require_valid, shape_nodes

Form = frozenset[tuple[Term, str]]

# The writer makes these values itself, whatever the step was given.
_LAID_OUT = {AKU.step, AKU.position, AKU.source, AKU.target, AKU.change, AKU.artifact, AKU.turns}
_OF_KIND_ALONE = {SH.minCount, SH.maxCount, SH.datatype, SH.nodeKind}
_UNJUDGING = {RDF.type, SH.path, SH.message, SH.severity, SH.name, SH.description}
_MOST_FORMS = 10_000

_passed: set[Form] = set()


def require_valid_step(run: str, position: int, triples: list[Triple]) -> None:
    """As `require_valid`, for what `step_triples` gave, together with its run and its States."""
    form = _form(triples)
    if form not in _passed:
        surroundings = [
            (f"<{run}>", RDF.type, AKU.Trajectory),
            (state_term(run, position - 1), RDF.type, AKU.State),
            *(version_triple(run, n, n) for n in (position - 1, position)),
        ]
        require_valid(ntriples(triples + surroundings))
        if len(_passed) < _MOST_FORMS:
            _passed.add(form)


def _form(triples: list[Triple]) -> Form:
    free = _free_properties()
    return frozenset(
        (p, (o[o.rfind('"') :] if o[:2] != '""' and o[0] == '"' else o) if p in free else o)
        for _, p, o in triples
        if p not in _LAID_OUT
    )


@cache
def _free_properties() -> frozenset[Term]:
    """The properties of whose literals no shape asks more than the datatype, and some length."""
    nodes = shape_nodes()
    free = {node[SH.path][0] for node in nodes.values() if SH.path in node}
    for node in nodes.values():
        # A node with no path of its own may name a property in a longer path, or as a target.
        if SH.path not in node or not _asks_kind_alone(node, nodes):
            free.difference_update(term for terms in node.values() for term in terms)
    return frozenset(free)


def _asks_kind_alone(shape: Description, nodes: dict[Term, Description]) -> bool:
    def holds(constraint: Term, value: Term) -> bool:
        if constraint in (SH.node, RDF.first, RDF.rest, getattr(SH, "or")):
            return _asks_kind_alone(nodes.get(value, {}), nodes)
        return (constraint, value) == (SH.minLength, integer(1)) or constraint in _OF_KIND_ALONE

    constraints = ((key, value) for key in shape.keys() - _UNJUDGING for value in shape[key])
    return all(holds(*each) for each in constraints)
