"""Data made from the shapes themselves, so that a new shape is tested without a new case."""

from aiobr_graph.rdf.terms import AKU, RDF, SH, XSD, double, integer, json_value, text
from aiobr_graph.rdf.validation.shacl import shape_nodes

SHAPES = shape_nodes()
TARGETS = (SH.targetClass, SH.targetSubjectsOf, SH.targetObjectsOf)
NODE_SHAPES = [name for name, shape in SHAPES.items() if shape.keys() & TARGETS]
OTHER, STRANGER = "<urn:x:other>", "<urn:x:stranger>"
# What a link may find: a node of no class that any shape wants.
BACKGROUND = [(STRANGER, RDF.type, "<urn:x:Thing>")]
COMPARED_WITH = {SH.lessThanOrEquals: double(0.5), SH.lessThan: double(1), SH.disjoint: OTHER}
VALUES = [
    *map(integer, (1, 2, 0, -1, 2**53 - 1, 2**53, 10**30)),
    *map(double, (0.5, 1, 0, -0.5, 1.5, 1e300, float("inf"), float("-inf"), float("nan"))),
    *map(text, ("word", "other", "", "rule", "a\nb", "超时", "[REDACTED]", "long" * 99)),
    *map(text, ("user:4 agent:9", "0123456789abcdef")),
    *(json_value({}), json_value([1]), '"word"@en', f'"true"^^{XSD.boolean}'),
    *(f'"2026-01-0{day}T00:00:00Z"^^{XSD.dateTime}' for day in (1, 2)),
    *(f'"junk"^^{kind}' for kind in (XSD.integer, XSD.double, XSD.dateTime)),
    *(OTHER, "<urn:x:another>", STRANGER, f"<urn:sha256:{'0' * 64}>", f"<urn:sha256:{'1' * 64}>"),
]


def members(cell):
    while cell != RDF.nil:
        yield SHAPES[cell][RDF.first][0]
        cell = SHAPES[cell][RDF.rest][0]


def rules(name):
    return [SHAPES[rule] for rule in SHAPES[name].get(SH.property, ())]


def values_for(rule):
    return [*(v for cell in rule.get(getattr(SH, "in"), ()) for v in members(cell)), *VALUES]


def targeting(name, node, without=None):
    """The least that makes the node a target of the shape."""
    shape = SHAPES[name]
    subject_of = shape.get(SH.targetSubjectsOf, ())
    return [
        *((node, RDF.type, kind) for kind in shape.get(SH.targetClass, ())[:1]),
        *((node, p, double(0.5)) for p in subject_of[-1:] if without not in subject_of),
        *(("<urn:x:owner>", p, node) for p in shape.get(SH.targetObjectsOf, ())[:1]),
    ]


def falling_versions(node):
    return [
        ("<urn:x:step>", AKU.source, OTHER),
        ("<urn:x:step>", AKU.target, node),
        (OTHER, AKU.worldVersion, integer(2)),
        (node, AKU.worldVersion, integer(2)),
    ]


def battery(name, rule):
    """One node for each way to fill the rule's property: absent, each value alone, and a pair."""
    path, values = rule[SH.path][0], values_for(rule)
    choices = [(), *([value] for value in values), values[:2]]
    nodes = [f"<urn:x:{number}>" for number in range(len(choices))]
    triples = list(BACKGROUND)
    for node, chosen in zip(nodes, choices, strict=True):
        triples += targeting(name, node, without=path if chosen else None)
        if path.startswith("<"):
            triples += [(node, path, value) for value in chosen]
        elif chosen:
            triples += falling_versions(node)
        for key, value in COMPARED_WITH.items():
            triples += [(node, other, value) for other in rule.get(key, ()) if path[0] == "<"]
    return nodes, triples
