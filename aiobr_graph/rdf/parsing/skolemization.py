"""IRIs for blank nodes, from a canonical form of their document.

RDFC-1.0 takes factorial time on a few dozen look-alike nodes, and Oxigraph's does not say which
node got which label. Colour refinement does, and its work can be bounded: past the bound, ties
fall to the document's order, so the IRIs stay unique but may differ between spellings.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence

from aiobr_graph.rdf.parsing.literals import comparable
from aiobr_graph.rdf.parsing.quads import Quad
from aiobr_graph.rdf.terms import Term
from aiobr_graph.rdf.vocabulary import AKU_START

GENID = "urn:aiobr:genid:"
_SPARE_WORK = 500_000
_WORK_AN_EDGE = 8

_Edges = dict[Term, list[tuple[str, Term]]]


def blank_node_iris(quads: Sequence[Quad]) -> dict[Term, Term]:
    """An IRI for each blank node. A triple's graph and a value's spelling make no difference."""
    graphs = dict.fromkeys(g for _, _, _, g in quads if g and g[0] == "_")
    if not graphs and not any(s[0] == "_" or o[0] == "_" for s, _, o, _ in quads):
        return {}
    # Our own values have one spelling already.
    triples = dict.fromkeys(
        (s, p, o if p.startswith(AKU_START) else comparable(o)) for s, p, o, _ in quads
    )
    edges: _Edges = {}
    for s, p, o in triples:
        if s[0] == "_":
            edges.setdefault(s, []).append((f"+{p}", o))
        if o[0] == "_":
            edges.setdefault(o, []).append((f"-{p}", s))
    colours = _colours(edges)
    ordered = dict.fromkeys([*sorted(edges, key=colours.__getitem__), *graphs])
    labels = {node: f"b{number}" for number, node in enumerate(ordered)}
    digest = _digest(f"{labels.get(s, s)} {p} {labels.get(o, o)}" for s, p, o in triples)
    return {node: f"<{GENID}{digest}/{label}>" for node, label in labels.items()}


def _colours(edges: _Edges) -> dict[Term, str]:
    colours = dict.fromkeys(edges, "")
    work = _SPARE_WORK + _WORK_AN_EDGE * sum(map(len, edges.values()))
    tied = list(edges)
    while tied and work > 0:
        work -= sum(len(edges[node]) for node in tied)
        before = len({colours[node] for node in tied})
        colours |= {
            node: _digest(
                [colours[node], *(way + colours.get(end, end) for way, end in edges[node])]
            )
            for node in tied
        }
        sizes = Counter(colours[node] for node in tied)
        tied = [node for node in tied if sizes[colours[node]] > 1]
        if tied and len(sizes) == before:
            # Nothing tells these apart any more, so any one of them can be singled out.
            chosen = min(tied, key=colours.__getitem__)
            colours[chosen] += "*"
    return colours


def _digest(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(sorted(lines)).encode("utf-8", "replace")).hexdigest()[:32]
