"""What `ontology/` and `shapes/` say about each term, for code that must follow them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

from aiobr_graph.files.package_data import resource_texts
from aiobr_graph.rdf.terms import RDF, RDFS, SH, Description, Namespace, Term, by_subject, first
from aiobr_graph.rdf.validation.shacl import shape_nodes
from aiobr_graph.rdf.validation.violations import turtle_triples
from aiobr_graph.text.names import AKU_NAMESPACE

OWL = Namespace("http://www.w3.org/2002/07/owl#")
DCTERMS = Namespace("http://purl.org/dc/terms/")
SKOS = Namespace("http://www.w3.org/2004/02/skos/core#")
AKU_START = f"<{AKU_NAMESPACE}"
"""How every term of our namespace begins."""


@dataclass(frozen=True, kw_only=True)
class Vocabulary:
    """`links` and `datatypes` also cover the PROV properties that our shapes constrain.

    `untyped_properties` are those that a shape checks on a node that needs no class.
    """

    classes: Mapping[Term, Description]
    properties: Mapping[Term, Description]
    links: frozenset[Term]
    datatypes: Mapping[Term, Term]
    domains: Mapping[Term, Term]
    from_protocol: frozenset[Term]
    targets_subjects_of: frozenset[Term]
    targets_objects_of: frozenset[Term]
    untyped_properties: frozenset[Term]

    @cached_property
    def own_links(self) -> frozenset[Term]:
        return self.links.intersection(self.properties)

    @cached_property
    def json_valued(self) -> frozenset[Term]:
        return frozenset(term for term, datatype in self.datatypes.items() if datatype == RDF.JSON)


@cache
def vocabulary() -> Vocabulary:
    nodes = by_subject(turtle_triples("\n".join(resource_texts("ontology", ".ttl").values())))
    terms = {term: node for term, node in nodes.items() if term.startswith(AKU_START)}
    by_name = shape_nodes()
    shapes = by_name.values()
    untyped = [s for s in shapes if SH.targetSubjectsOf in s or SH.targetObjectsOf in s]
    on_path = [(shape[SH.path][0], shape) for shape in shapes if SH.path in shape]
    on_property = [(path, shape) for path, shape in on_path if path.startswith("<")]
    objects = _of_type(terms, OWL.ObjectProperty)
    properties = objects | _of_type(terms, OWL.DatatypeProperty)
    return Vocabulary(
        classes=_of_type(terms, OWL.Class),
        properties=properties,
        links=frozenset(objects).union(
            path
            for path, shape in on_property
            if {SH.IRI, SH.BlankNodeOrIRI}.intersection(shape.get(SH.nodeKind, ()))
        ),
        datatypes={
            path: shape[SH.datatype][0] for path, shape in on_property if SH.datatype in shape
        },
        domains={
            term: node[RDFS.domain][0]
            for term, node in properties.items()
            if node.get(RDFS.domain, [""])[0].startswith(AKU_START)
        },
        from_protocol=frozenset(
            term for term, node in terms.items() if first(node, DCTERMS.source) == "AIOBR protocol"
        ),
        targets_subjects_of=_values(shapes, SH.targetSubjectsOf),
        targets_objects_of=_values(shapes, SH.targetObjectsOf),
        untyped_properties=_values(untyped, SH.targetSubjectsOf)
        | _values((by_name[name] for name in _values(untyped, SH.property)), SH.path),
    )


def _of_type(nodes: Mapping[Term, Description], kind: Term) -> dict[Term, Description]:
    return {term: node for term, node in nodes.items() if kind in node.get(RDF.type, ())}


def _values(nodes: Iterable[Description], predicate: Term) -> frozenset[Term]:
    return frozenset(value for node in nodes for value in node.get(predicate, ()))
