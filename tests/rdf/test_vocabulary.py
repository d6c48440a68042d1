import runpy
from pathlib import Path

import pytest
import rdflib

from aiobr_graph.files.package_data import resource_texts
from aiobr_graph.rdf.terms import PREFIXES, RDF, RDFS, SH, XSD, first, ntriples
from aiobr_graph.rdf.validation.violations import short_name
from aiobr_graph.rdf.vocabulary import AKU_START, DCTERMS, OWL, SKOS, vocabulary
from tests.rdf.sample_documents import read, run_document
from tests.rdf.shape_cases import SHAPES

KNOWN = vocabulary()
WITHOUT_DOMAIN = {
    **dict.fromkeys(
        ("inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens", "model", "listCost"),
        "Trajectory, Transition, Usage",
    ),
    **dict.fromkeys(
        ("hourCacheTokens", "serviceTier", "day", "lostCacheCost", "pauseSeconds"),
        "Transition, Usage",
    ),
    **dict.fromkeys(
        ("taskKey", "lastVersion", "personalWords", "particularWords"),
        "a run, or a step outside any run",
    ),
    **dict.fromkeys(
        ("successfulRuns", "failedRuns", "callCount", "matchingCalls", "fixedValue", "learnedAs"),
        "a Skill and its parts",
    ),
    "tasks": "Guard, Observation",
    "scope": "a memory or a run",
    "erasedRecord": "a tombstone, which has no class",
    "approval": "whatever a user rules on",
    "concerns": "Observation, Deviation",
    "confidence": "Transition, Observation",
    "erasedAt": "whatever was erased, which keeps no class",
    "evidence": "Observation, StepError, Deviation",
    "high": "Skill, Projection",
    "low": "Skill, Projection",
    "position": "Transition, SkillStep",
    "reason": "whatever a user rules on",
    "aboutAction": "Observation, Projection, SkillStep, Diagnosis, Call",
    "approvedFix": "whatever a user rules on",
    "retractedAt": "Trajectory, Observation",
    "ruledAt": "whatever a user rules on",
    "sequence": "Variant, Deviation",
    "support": "Skill, Projection, StepError, Variant, Deviation",
    "worldVersion": "State, Observation, Ledger, Derivation",
}
CLASH = """
<urn:x:both> a <https://aiobn.com/schema/v1/Projection>, <http://www.w3.org/ns/prov#Activity> .
"""


def used(predicate):
    return {term for shape in SHAPES.values() for term in shape.get(predicate, ())}


def test_every_term_has_a_label_a_definition_and_a_source():
    for term, node in {**KNOWN.classes, **KNOWN.properties}.items():
        assert first(node, RDFS.label) and first(node, RDFS.comment), term
        assert first(node, DCTERMS.source) in ("AIOBR protocol", "aiobr-graph"), term
        assert len(node[RDFS.comment]) == 1, f"{term} is defined twice"


def test_every_term_has_an_example_in_turtle_that_uses_it_within_its_range():
    prefixes = "".join(f"@prefix {name}: <{iri}> ." for name, iri in PREFIXES.items())
    for term, node in {**KNOWN.classes, **KNOWN.properties}.items():
        example = rdflib.Graph().parse(data=prefixes + first(node, SKOS.example), format="turtle")
        name = rdflib.URIRef(term[1:-1])
        if term in KNOWN.classes:
            assert (None, rdflib.RDF.type, name) in example, term
            continue
        [value], [wanted] = example.objects(None, name), node[RDFS.range]
        if isinstance(value, rdflib.Literal):
            assert wanted in (RDFS.Literal, f"<{value.datatype or rdflib.XSD.string}>"), term
        else:
            assert wanted in KNOWN.classes or wanted == OWL.Thing, term


def test_every_property_has_a_range_and_a_domain_unless_several_classes_have_it():
    assert [term for term, node in KNOWN.properties.items() if RDFS.range not in node] == []
    without = {term for term, node in KNOWN.properties.items() if RDFS.domain not in node}
    assert {short_name(term).removeprefix("aku:") for term in without} <= WITHOUT_DOMAIN.keys()


def test_a_shape_for_one_class_constrains_no_property_of_another():
    for shape in SHAPES.values():
        for kind in shape.get(SH.targetClass, ()):
            for rule in shape.get(SH.property, ()):
                assert KNOWN.domains.get(SHAPES[rule][SH.path][0], kind) == kind


def test_the_ontology_has_a_version_iri():
    assert ontology_with_a_run().value(rdflib.URIRef(AKU_START[1:]), rdflib.OWL.versionIRI)


def test_shapes_and_ontology_have_the_same_terms():
    assert used(SH.targetClass) == KNOWN.classes.keys()
    assert {path for path in used(SH.path) if path.startswith(AKU_START)} == KNOWN.properties.keys()


def test_shapes_and_ontology_agree_on_each_kind_of_value():
    for shape in SHAPES.values():
        node = KNOWN.properties.get(shape.get(SH.path, [""])[0])
        if node and SH.datatype in shape:
            assert node[RDF.type] == [OWL.DatatypeProperty]
            assert shape[SH.datatype] == [KNOWN.datatypes[shape[SH.path][0]]]
            wanted = [RDFS.Literal] if shape[SH.datatype] == [RDF.JSON] else shape[SH.datatype]
            assert node.get(RDFS.range) in (
                wanted,
                [RDFS.Literal] if wanted == [XSD.string] else wanted,
            )
        elif node and shape.get(SH.nodeKind, [SH.Literal]) != [SH.Literal]:
            assert node[RDF.type] == [OWL.ObjectProperty]


def test_the_context_and_the_reference_page_are_current():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/generate.py"))
    for path, content in script["generated"]().items():
        assert path.read_text(encoding="utf-8") == content, "run python scripts/generate.py"


def ontology_with_a_run(extra=""):
    # OWL 2 has no rdf:JSON.
    run = [triple for triple in read(run_document()).triples if not triple[2].endswith(RDF.JSON)]
    turtle = "\n".join([*resource_texts("ontology", ".ttl").values(), ntriples(run), extra])
    return rdflib.Graph().parse(data=turtle, format="turtle")


@pytest.mark.parametrize(("extra", "consistent"), [("", True), (CLASH, False)])
def test_owl_rl_finds_the_ontology_consistent_and_a_clash_inconsistent(extra, consistent):
    owlrl = pytest.importorskip("owlrl")
    graph = ontology_with_a_run(extra)
    reasoner = owlrl.OWLRL_Semantics(graph, axioms=False, daxioms=False)
    reasoner.closure()
    assert (not reasoner.error_messages) == consistent
    assert (rdflib.URIRef("urn:x:t1"), rdflib.PROV.used, rdflib.URIRef("urn:x:s0")) in graph


@pytest.mark.needs("java")
def test_hermit_finds_every_class_satisfiable_and_a_clash_inconsistent(tmp_path):
    owlready2 = pytest.importorskip("owlready2")

    def reason(extra):
        ontology_with_a_run(extra).serialize(tmp_path / "aku.owl", format="xml")
        world = owlready2.World()
        world.get_ontology((tmp_path / "aku.owl").as_uri()).load()
        owlready2.sync_reasoner_hermit(world, debug=0)
        return world

    world = reason("")
    assert len(list(world.classes())) >= len(KNOWN.classes)
    assert not list(world.inconsistent_classes())
    with pytest.raises(owlready2.OwlReadyInconsistentOntologyError):
        reason(CLASH)


# What PROV-O says of the properties that a ledger uses, beyond the alignment's own declarations.
PROV_AXIOMS = (
    "".join(
        f"prov:{name} rdfs:domain prov:{domain} ; rdfs:range prov:{range_} .\n"
        for name, domain, range_ in [
            ("hadPrimarySource", "Entity", "Entity"),
            ("wasGeneratedBy", "Entity", "Activity"),
        ]
    )
    + "prov:startedAtTime rdfs:domain prov:Activity . prov:endedAtTime rdfs:domain prov:Activity ."
)


def test_a_ledger_and_its_prov_view_are_consistent_under_prov(ledger):
    owlrl = pytest.importorskip("owlrl")
    for number in range(3):
        with ledger.run(f"Refund order {number}", task=str(number)) as run:
            run.step("get_order", arguments={"id": number}, result={"payment": f"card-{number}77"})
            run.step("refund", arguments={}, error="a payment is required")
            run.step("refund", arguments={"payment": f"card-{number}77"}, result="done")
            run.finish("success")
    ledger.evolve()

    def reasoned(graph):
        graph.parse(data=resource_texts("ontology", ".ttl")["prov-alignment"] + PROV_AXIOMS)
        reasoner = owlrl.OWLRL_Semantics(graph, axioms=False, daxioms=False)
        reasoner.closure()
        return graph, reasoner.error_messages

    whole, clashes = reasoned(ledger.query("CONSTRUCT { ?s ?p ?o } { ?s ?p ?o FILTER isIRI(?o) }"))
    assert clashes == []
    assert ledger.query("ASK { [] a aku:Skill ; prov:wasInfluencedBy/a aku:Trajectory }")
    assert ledger.query("ASK { [] aku:kind 'lesson' ; prov:wasInfluencedBy/a aku:Transition }")
    view = ledger.query("@prov")
    assert (None, rdflib.PROV.wasInfluencedBy, None) in view
    for relation in (rdflib.PROV.used, rdflib.PROV.generated, rdflib.PROV.wasInformedBy):
        assert set(view.subject_objects(relation)) == set(whole.subject_objects(relation))
    for kind in (rdflib.PROV.Activity, rdflib.PROV.Plan):
        assert set(view.subjects(rdflib.RDF.type, kind)) == set(
            whole.subjects(rdflib.RDF.type, kind)
        )
    assert reasoned(view)[1] == []
