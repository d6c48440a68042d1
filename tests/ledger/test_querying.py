import socket

import pytest
import rdflib
from hypothesis import given, settings
from hypothesis import strategies as st
from pyoxigraph import Store

from aiobr_graph import Ledger, QueryError
from aiobr_graph.rdf.sparql.parameters import TOKEN
from tests.ledgers import column, record


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    with Ledger.open(tmp_path_factory.mktemp("filled")) as ledger:
        for number, agent in enumerate("aab"):
            with ledger.run("Pay", task=f"t{number}", agent=agent, tags=["live"]) as run:
                run.step("look", result={"due": number + 1})
                run.step("pay", error=f"card {number}1 declined" if agent == "a" else None)
                run.finish("failure" if agent == "a" else "success")
        ledger.remember("Cards expire", half_life=1)
        ledger.world(bump=1)
        ledger.evolve(min_support=1)
        yield ledger


def test_each_form_of_query_gives_python_values(filled):
    query = "SELECT ?n ?none { ?r aku:task 't0' ; aku:step/aku:position ?n } ORDER BY ?n"
    assert filled.query(query) == [{"n": 1, "none": None}, {"n": 2, "none": None}]
    assert filled.query("ASK { ?r aku:task 't9' }") is False
    graph = filled.query("CONSTRUCT WHERE { ?r aku:task ?t }")
    assert isinstance(graph, rdflib.Graph)
    assert len(graph) == 3


def test_a_query_that_names_its_dataset_reads_only_that(filled):
    run = filled.runs(task="t1")[0].id
    assert column(filled, f"SELECT ?t FROM <{run}> {{ ?r aku:task ?t }}") == ["t1"]
    assert len(filled.query("SELECT ?from { ?r aku:task ?from FILTER (?from != 'from') }")) == 3


def test_a_parameter_may_stand_wherever_a_variable_does(filled):
    query = """SELECT ?task (COUNT(*) AS ?n) { ?r aku:task $task ; aku:step ?s # ?task
               FILTER (BOUND(?task) && "?task" != ?task) } GROUP BY ?task ORDER BY ?task"""
    assert filled.query(query, params={"task": "t1"}) == [{"task": "t1", "n": 2}]
    iri = rdflib.URIRef("https://aiobn.com/schema/v1/Trajectory")
    assert len(filled.query("SELECT ?r { ?r a ?class }", params={"class": iri})) == 3
    with pytest.raises(QueryError, match=r"no variable \?tsak"):
        filled.query(query, params={"tsak": "t1"})


@settings(max_examples=60)
@given(st.text() | st.sampled_from(['" } SERVICE <x> {', "\\u0022 from", "'''", "\\", "?v #"]))
def test_a_parameters_text_stays_text(filled, text):
    assert filled.query("SELECT (?v AS ?out) {}", params={"v": text}) == [{"out": text}]


@pytest.mark.parametrize(
    "form",
    [
        "SELECT * {{ SERVICE <{}> {{ ?s ?p ?o }} }}",
        "SELECT * {{ sErViCe SILENT <{}> {{ ?s ?p ?o }} }}",
        "SELECT * {{ OPTIONAL {{ ?a ?b 1SERVICE<{}>{{ ?s ?p ?o }} }} }}",
        "PREFIX : <{}> SELECT * {{ SERVICE:x {{ ?s ?p ?o }} }}",
        "SELECT * {{ \\u0053ERVICE <{}> {{ ?s ?p ?o }} }}",
        "ASK {{ FILTER(1<2)SERVICE<{}>{{ ?s ?p ?o }} }}",
        "LOAD <{}>",
    ],
)
def test_a_query_cannot_reach_the_network(filled, form):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        with pytest.raises(QueryError):
            filled.query(form.format(f"http://127.0.0.1:{listener.getsockname()[1]}/"))
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_the_word_service_is_fine_where_it_is_no_keyword(filled):
    query = "PREFIX service: <urn:service:> SELECT ?service { BIND ('SERVICE <x>' AS ?service) }"
    assert column(filled, query) == ["SERVICE <x>"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("DELETE WHERE { ?s ?p ?o }", "only read"),
        ("SELECT * {\n ?s ?p }", "line 2"),
        ("SELECT * { FILTER " + "(" * 10_000 + "1" + ")" * 10_000 + "}", "nested"),
        ("SELECT (<urn:f>(1) AS ?x) {}", "urn:f"),
        ("@failing-tool", "did you mean @failing-tools"),
    ],
)
def test_a_refused_query_gets_its_cause(filled, text, cause):
    with pytest.raises(QueryError, match=cause):
        filled.query(text)


@pytest.mark.parametrize("named", Ledger.queries(), ids=lambda named: named.name)
def test_each_named_query_is_valid_as_it_stands(filled, named):
    Store().query(named.text)
    assert named.purpose
    assert {f"?{name}" for name in named.parameters} <= set(TOKEN.findall(named.text))
    assert filled.query(f"@{named.name}") is not None


def test_named_queries_answer_a_developers_first_questions(filled):
    def rows(name, *columns, **params):
        return [tuple(row[c] for c in columns) for row in filled.query(name, params=params)]

    assert rows("@failing-tools", "tool", "calls", "errors", "errorRate") == [("pay", 3, 2, 0.667)]
    assert rows("@tool-errors", "error", "times", tool="pay") == [("card # declined", 2)]
    assert rows("@failure-endings", "lastTool", "lastStatus", "failures") == [("pay", "error", 2)]
    assert rows("@rates", "value", "runs", "successRate", "errorRate", by="agent") == [
        ("a", 2, 0.0, 0.5),
        ("b", 1, 1.0, 0.0),
    ]
    assert rows("@rates", "property") == [("all",), ("agent",), ("agent",), ("tag",)]
    assert rows("@what-follows", "next", "times", "inFailures", tool="look") == [("pay", 3, 2)]
    assert rows("@who-changed", "after", "agent", key="due") == [(1, "a"), (2, "a"), (3, "b")]
    assert rows("@faded", "content", "currentConfidence", below="0.6")[0] == ("Cards expire", 0.5)


@pytest.mark.sqlite_only
def test_a_query_sees_what_another_handle_just_wrote(ledger, tmp_path):
    assert ledger.query("ASK { ?r a aku:Trajectory }") is False
    with Ledger.open(tmp_path / "ledger") as other:
        record(other, "a")
    assert ledger.query("ASK { ?r aku:outcome 'success' }") is True
    assert ledger.query("ASK { ?r aku:outcome 'unknown' }") is False


@pytest.mark.parametrize(
    "pattern",
    [
        "?step aku:position 1 ; ?term 'look' . ?term rdfs:comment ?comment",
        "aku:trigger rdfs:label ?label",
        "GRAPH aku: { ?term ?property 'trigger' }",
        "?run a/rdfs:subClassOf prov:Activity",
    ],
)
def test_a_query_about_terms_sees_the_ontology_beside_the_data(filled, pattern):
    everything = "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }"
    before = filled.query(everything), filled.sparql(everything).body
    assert filled.query(f"ASK {{ {pattern} }}") is True
    assert b"true" in filled.sparql(f"ASK {{ {pattern} }}").body
    assert (filled.query(everything), filled.sparql(everything).body) == before
    assert not filled.query("ASK { ?term rdfs:label 'trigger' }")
