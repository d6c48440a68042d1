"""The entries of a site's reference page, read from `ontology/` and `shapes/`."""

from dataclasses import dataclass

from aiobr_graph.rdf.terms import RDFS, SH, Description, Term, first
from aiobr_graph.rdf.validation.shacl import shape_nodes
from aiobr_graph.rdf.validation.violations import short_name
from aiobr_graph.rdf.vocabulary import vocabulary


@dataclass(frozen=True, kw_only=True)
class Entry:
    """`name` and the values of `relations` are prefixed names."""

    name: str
    definition: str
    from_protocol: bool
    relations: dict[str, list[str]]
    rules: list[str]


def class_entries() -> list[Entry]:
    entries = []
    for term, node in sorted(vocabulary().classes.items()):
        rules = _rules_on(term)
        required = [rule[SH.path][0] for rule in rules if first(rule, SH.minCount)]
        relations = {
            "Subclass of": node.get(RDFS.subClassOf, []),
            "Requires": required,
            "May have": [rule[SH.path][0] for rule in rules if rule[SH.path][0] not in required],
        }
        entries.append(_entry(term, node, relations))
    return entries


def property_entries() -> list[Entry]:
    links = {"Domain": RDFS.domain, "Range": RDFS.range, "Subproperty of": RDFS.subPropertyOf}
    return [
        _entry(term, node, {label: node.get(link, []) for label, link in links.items()})
        for term, node in sorted(vocabulary().properties.items(), key=lambda e: e[0][:-1].lower())
    ]


def _rules_on(kind: Term) -> list[Description]:
    shapes = shape_nodes()
    targeting = (shape for shape in shapes.values() if kind in shape.get(SH.targetClass, ()))
    rules = (shapes[name] for shape in targeting for name in shape.get(SH.property, ()))
    return [rule for rule in rules if rule[SH.path][0].startswith("<")]


def _entry(term: Term, node: Description, relations: dict[str, list[Term]]) -> Entry:
    rules = (shape for shape in shape_nodes().values() if shape.get(SH.path) == [term])
    return Entry(
        name=short_name(term),
        definition=first(node, RDFS.comment),
        from_protocol=term in vocabulary().from_protocol,
        relations={
            label: list(dict.fromkeys(map(short_name, others)))
            for label, others in relations.items()
            if others
        },
        rules=sorted({first(rule, SH.message) for rule in rules if SH.message in rule}),
    )
