import json
import socket
from collections import Counter
from pathlib import Path

import pyshacl
import pytest
import rdflib
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyshacl.errors import ReportableRuntimeError
from rdflib import SH

from aiobr_graph import validate
from aiobr_graph.model.errors import AiobrError, UnreadableError, UsageError
from tests.rdf.sample_documents import CONTEXT, TURTLE, document, run_document, state, transition

HEAD = (
    TURTLE
    + """@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix e: <http://e.example/> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
"""
)
PERSON = {
    "@context": {"@vocab": "http://e.example/"},
    "@type": "Person",
    "age": 12,
    "pet": {"age": 30},
}


@pytest.fixture
def shapes(tmp_path):
    def save(constraints, target="e:Person"):
        (file := tmp_path / "shapes.ttl").write_text(
            f"{HEAD}<#S> sh:targetClass {target} ;\n{constraints} ."
        )
        return file

    return save


def test_a_path_several_paths_or_parsed_json_ld_are_taken(tmp_path):
    (file := tmp_path / "run.jsonld").write_text(json.dumps(run_document()))
    array = [{"@context": CONTEXT} | node for node in run_document()["@graph"]]
    for source in (file, str(file), [file, file], tmp_path.glob("*"), run_document(), array):
        assert validate(source, strict=True).conforms
    report = validate(document(state(-11)))
    assert not report
    assert [(each.file, each.line, each.value) for each in report.findings] == [(None, None, "-1")]


def test_what_cannot_be_read_is_raised(tmp_path):
    for source in (tmp_path / "absent", [], {"@context": "urn:x:context"}, {"a": object()}):
        with pytest.raises(UnreadableError):
            validate(source)
    with pytest.raises(UsageError):
        validate(7)


@pytest.mark.parametrize(
    ("constraints", "conforms"),
    [
        ("sh:property [ sh:path e:age ; sh:maxInclusive 12 ]", True),
        ("sh:property [ sh:path e:age ; sh:minInclusive 18 ]", False),
        ("sh:property [ sh:path e:age ; sh:minInclusive 18 ; sh:severity sh:Warning ]", True),
        ("sh:property [ sh:path (e:pet e:age) ; sh:lessThan e:age ]", False),
        ("sh:property [ sh:path e:pet ; sh:nodeKind sh:BlankNode ]", True),
        ("sh:closed true ; sh:property [ sh:path e:age ]", False),
        ('sh:sparql [ sh:select "SELECT $this { $this e:age ?age FILTER (?age < 18) }" ]', False),
        ('sh:sparql [ sh:select "SELECT $this { $this e:serviceFrom ?age }" ]', True),
        (
            """e:under 10 . e:C a sh:ConstraintComponent ; sh:parameter [ sh:path e:under ] ;
            sh:validator [ a sh:SPARQLAskValidator ;
            sh:ask "ASK { $value e:age ?n FILTER (?n < $under) }" ]""",
            False,
        ),
    ],
)
def test_a_users_shapes_check_any_vocabulary(shapes, constraints, conforms):
    assert validate(PERSON, shapes=shapes(constraints)).conforms == conforms


def test_a_users_finding_has_its_place_and_message_beside_ours(shapes, tmp_path):
    (file := tmp_path / "data.ttl").write_text(f"{HEAD}[] a aku:State ;\n e:age 3 .")
    own = shapes(
        'sh:property [ sh:path e:age ; sh:minInclusive 18 ; sh:message "too young" ]', "aku:State"
    )
    found = [(each.line, each.value, each.expected) for each in validate(file, shapes=own).findings]
    assert found == [(4, None, "one whole number from 0 to 2^53 - 1"), (5, "3", "too young")]


def test_a_value_that_a_shape_names_is_normalised_as_the_data_is(shapes):
    for constraint in ("sh:hasValue 9e-1", "sh:in (0.1 0.90)"):
        own = shapes(f"sh:property [ sh:path aku:confidence ; {constraint} ]", "aku:Transition")
        assert validate(document(transition(confidence=0.9)), shapes=own)
        assert not validate(document(transition(confidence=0.8)), shapes=own)


def test_a_decimal_bound_admits_the_same_confidence(shapes):
    own = shapes("sh:property [ sh:path aku:confidence ; sh:maxInclusive 0.9 ]", "aku:Transition")
    assert validate(document(transition(confidence=0.9)), shapes=own)
    assert not validate(document(transition(confidence=0.91)), shapes=own)


@pytest.mark.parametrize(
    ("constraints", "target", "told"),
    [
        ("sh:property [ sh:path e:age ; sh:mincount 1 ]", "e:Person", "did you mean sh:minCount?"),
        ("<https://www.w3.org/ns/shacl#closed> true", "e:Person", "its namespace is"),
        ("sh:shape e:Other", "e:Person", "sh:shape is not a term of SHACL"),
        ("sh:closed true", "e:Persons", "did you mean http://e.example/Persons?"),
    ],
)
def test_shapes_that_would_check_less_than_they_seem_give_a_warning(
    shapes, constraints, target, told
):
    report = validate(PERSON, shapes=shapes(constraints, target))
    assert report and told in str(report)
    assert not validate(PERSON, shapes=shapes(constraints, target), strict=True)


def test_a_class_that_our_vocabulary_lacks_is_an_error_in_shapes(shapes):
    report = validate(PERSON, shapes=shapes("sh:targetClass aku:Transtion"))
    assert not report and "did you mean aku:Transition?" in str(report)


@pytest.mark.parametrize(
    "constraints",
    [
        "sh:closed true ; sh:deactivated true",
        "<http://www.w3.org/ns/shacl-test#dataGraph> e:graph",
        "sh:property [ sh:path <https://acme.com/schema/v1/source> ; sh:minCount 1 ]",
    ],
)
def test_shapes_with_nothing_to_say_conform_strictly(shapes, constraints):
    data = PERSON | ({"https://acme.com/schema/v1/source": "fair"} if "acme" in constraints else {})
    assert validate(data, shapes=shapes(constraints), strict=True)


def test_a_doubt_about_the_shapes_is_a_comment_on_the_report_and_no_result(shapes):
    report = rdflib.Graph().parse(data=validate(PERSON, shapes=shapes("sh:shape e:S")).shacl())
    assert not report.value(None, SH.resultSeverity, SH.Warning)
    assert any("sh:shape" in comment for comment in report.objects(None, rdflib.RDFS.comment))


def test_inner_results_are_told_in_the_documents_prefixes(shapes, tmp_path):
    (file := tmp_path / "data.ttl").write_text(
        "@prefix my: <http://e.example/> . my:ann a my:Person ; my:pet my:rex .\nmy:rex my:age -1 ."
    )
    inner = "[ sh:property [ sh:path e:age ; sh:minInclusive 0 ] ]"
    own = shapes(f"sh:property [ sh:path e:pet ; sh:node {inner} ; sh:severity sh:Info ]")
    report = validate(file, shapes=own)
    assert [(each.line, each.node, each.property, each.severity) for each in report.findings] == [
        (1, "my:ann", "my:pet", "warning"),
        (2, "my:rex", "my:age", "warning"),
    ]
    assert "sh:detail" in report.shacl() and "sh:focusNode my:rex" in report.shacl()


def test_long_values_that_differ_only_at_their_ends_are_told_apart(shapes):
    data = PERSON | {"file": ["x" * 200 + end for end in "ab"]}
    own = shapes('sh:property [ sh:path e:file ; sh:maxLength 9 ; sh:message "too long" ]')
    assert len(set(map(str, validate(data, shapes=own).findings))) == 2


def test_what_fails_only_by_the_subclasses_in_the_shapes_is_a_warning(shapes):
    below = "<http://www.w3.org/2000/01/rdf-schema#subClassOf>"
    own = shapes(
        f"sh:property [ sh:path e:name ; sh:minCount 1 ] . e:Person {below} e:Being", "e:Being"
    )
    (found,) = validate(PERSON, shapes=own).findings
    assert (found.severity, found.property) == ("warning", "e:name")
    assert validate(PERSON | {"name": "Ann"}, shapes=own, strict=True)


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        ("dateTime", "2025-03-14T07:45:00Z", "2025-03-14"),
        ("dateTime", "2025-03-14T07:45:00.5+01:00", "2025-03-14 07:45:00"),
        ("dateTime", "2025-03-14T24:00:00", "2025-03-14T24:00:01"),
        ("dateTime", "12025-03-14T07:45:00+14:00", "2025-03-14T07:45:00+15:00"),
        ("dateTimeStamp", "-0044-03-15T12:00:00Z", "-0044-03-15T12:00:00"),
        ("date", "2025-03-14Z", "20250314"),
        ("date", "-0753-04-21", "-0753-04-31"),
        ("date", "0000-02-29", "2025-02-29"),
        ("time", "24:00:00", "25:00:00"),
        ("gYear", "-0753", "-753"),
        ("gYearMonth", "-0753-04", "-0753-13"),
        ("time", "07:45:00", "07:45"),
        ("integer", "+007", "1_000"),
        ("decimal", ".5", "1e5"),
        ("double", "-INF", "infinity"),
        ("boolean", "1", "TRUE"),
        ("duration", "P1Y2DT3.5S", "P1W"),
        ("gYear", "2025", "25"),
    ],
)
def test_a_literal_outside_its_lexical_space_breaks_sh_datatype(shapes, kind, good, bad):
    own = shapes(f"sh:property [ sh:path e:at ; sh:datatype xsd:{kind} ]")
    for lexical in (good, bad):
        data = PERSON | {"at": {"@value": lexical, "@type": f"{rdflib.XSD}{kind}"}}
        assert validate(data, shapes=own).conforms == (lexical == good)


NODES = st.sampled_from(["e:a", "e:b", "e:c"])
PATHS = st.sampled_from(["e:p", "e:q", "(e:p e:q)", "[ sh:inversePath e:p ]"])
VALUES = NODES | st.sampled_from(["1", "5", "2.5", '"x"', '"x"@en', "true", "[]", "[ e:q 1 ]"])
CONSTRAINTS = st.recursive(
    st.sampled_from(
        [
            *("sh:class e:Person", "sh:datatype xsd:integer", "sh:nodeKind sh:IRI"),
            *("sh:minInclusive 2", 'sh:pattern "x"', "sh:in (1 e:a)", "sh:hasValue 5"),
            *("sh:closed true", "sh:deactivated true", "sh:minLength true", "sh:disjoint e:q"),
        ]
    ),
    lambda inner: (
        st.builds("sh:property [ sh:path {} ; {} ; sh:maxCount 1 ]".format, PATHS, inner)
        | st.builds("sh:{} [ {} ]".format, st.sampled_from(["not", "node"]), inner)
        | st.builds("sh:or ([ {} ] [ {} ])".format, inner, inner)
        | st.builds("{} ; {}".format, inner, inner)
    ),
    max_leaves=4,
)


SHACL_FOR_SHACL = Path(pyshacl.__file__).parent / "assets/shacl-shacl.ttl"


def graph(file):
    return rdflib.Graph().parse(file)


def results_of(report):
    fields = (SH.focusNode, SH.resultPath, SH.value, SH.sourceConstraintComponent)
    return Counter(
        tuple(
            None if isinstance(term := report.value(result, field), rdflib.BNode) else term
            for field in fields
        )
        for result in report.objects(None, SH.result)
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(CONSTRAINTS, st.lists(st.tuples(NODES, st.sampled_from(["e:p", "e:q"]), VALUES), max_size=6))
def test_the_verdict_and_the_results_are_those_of_pyshacl(shapes, tmp_path, constraints, triples):
    statements = "".join(f"{s} {p} {o} .\n" for s, p, o in triples)
    (data := tmp_path / "data.ttl").write_text(
        f"{HEAD}e:a a e:Person . e:b a e:Person .{statements}"
    )
    own = shapes(constraints)
    try:
        conforms, expected, _ = pyshacl.validate(graph(data), shacl_graph=graph(own))
    except ReportableRuntimeError:
        with pytest.raises(UnreadableError):
            validate(data, shapes=own)
        return
    try:
        report = validate(data, shapes=own, strict=True)
    except UnreadableError:
        # pyshacl sees a broken shape only if the data leads to it.
        assert not pyshacl.validate(graph(own), shacl_graph=graph(SHACL_FOR_SHACL))[0]
        return
    assert report.conforms == conforms
    assert results_of(rdflib.Graph().parse(data=report.shacl())) == results_of(expected)


@pytest.mark.parametrize(
    "constraints",
    [
        'sh:property [ sh:path e:age ; sh:pattern "(" ]',
        'sh:sparql [ sh:select "SELEC" ]',
        "sh:property [ sh:minCount 1 ]",
    ],
)
def test_malformed_shapes_are_unreadable(shapes, constraints):
    with pytest.raises(UnreadableError, match=r"shapes\.ttl"):
        validate(PERSON, shapes=shapes(constraints))


def test_shapes_cannot_reach_the_network(shapes):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        for rest in (
            f"{{ $this ?p 1SERVICE<{url}>{{?s ?p ?o}} }}",
            f"FROM <{url}> {{ $this ?p ?o }}",
        ):
            with pytest.raises(AiobrError, match=r"SERVICE|FROM"):
                validate(PERSON, shapes=shapes(f'sh:sparql [ sh:select "SELECT $this {rest}" ]'))
        report = validate(PERSON, shapes=shapes(f"<http://www.w3.org/2002/07/owl#imports> <{url}>"))
        assert report and "not followed" in str(report)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_context_or_an_ontology_in_a_folder_is_skipped_unless_named(tmp_path):
    state = '{"@context": "https://aiobn.com/schema/v1/", "@type": "State", "worldVersion": 1}'
    (tmp_path / "data.jsonld").write_text(state)
    (tmp_path / "context.jsonld").write_text('{"@context": {"ex": "urn:ex:"}}')
    (tmp_path / "terms.ttl").write_text("<urn:ex:> a <http://www.w3.org/2002/07/owl#Ontology> .")
    report = validate(tmp_path)
    assert (report.conforms, len(report.files), len(report.skipped)) == (True, 1, 2)
    assert not validate(tmp_path / "terms.ttl").conforms
