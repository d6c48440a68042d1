"""Each named query gives the same answer on a mirror as on the ledger."""

import itertools
import re
from pathlib import Path

import pyoxigraph
import pytest
import rdflib

from aiobr_graph import Ledger
from aiobr_graph.rdf.sparql.evaluation import python_results
from aiobr_graph.rdf.sparql.parameters import substitute
from tests.importers.test_harbor import trial
from tests.ledgers import AKU, column
from tests.publishing.mirrors import ask, comparable, empty, select, sign_in

# Virtuoso orders long texts that begin alike by their length, unless a query sorts on STR().
LONG = "mcp://a-server-with-a-long-name/"
TAGS = ["é", f"{LONG}z", f"{LONG}a longer one"]


def refund(ledger, number):
    careful = number % 2 == 0
    facts = {"task": f"t{number // 2}", "agent": f"a{number % 3}", "model": "m", "tags": TAGS}
    with ledger.run(f"Refund order {number // 2}", **facts) as run:
        found = {"paid": careful, "total": number / 3, "items": [number], "name": "Zoë 退"}
        given = {"order": f"ORD-{number}"}
        run.step(f"{LONG}get_order", arguments={"id": number}, result=found | given)
        if careful:
            run.step(f"{LONG}check_policy", result={"paid": "twice", "total": number})
        if number % 4 < 2:
            run.step(f"{LONG}refund", arguments=given, error=f"Order A{number} needs a reason, Zoë")
        run.step(f"{LONG}refund", arguments=given | {"reason": "late"}, result={"paid": None})
        run.step(
            "Read",
            arguments={"file_path": f"{number % 2}.md"},
            result={"id": "A-1001", "status": "paid"},
        )
        run.step("close", arguments={"id": "A-1001"})
        run.finish("success" if careful else "failure")


def code(ledger):
    with ledger.run("Mend the parser", values={"branch": "main"}) as run:
        run.step("bash", arguments={"command": "zig build"}, error="zig: command not found")
        run.step("bash", arguments={"command": "sed -i s/a/b/ a.py"}, cue="Use Python, Zoë")
        run.step("bash", arguments={"command": "pytest"}, result="3 passed")
        run.step("bash", arguments={"command": "git push"}, cancelled_by="user", feedback="Not yet")


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with Ledger.open(tmp_path_factory.mktemp("world")) as ledger:
        for number in range(24):
            refund(ledger, number)
        ledger.run(agent="idle").finish()
        ledger.run("Gave up").finish("failure")
        ledger.retract(ledger.runs()[3].id)
        code(ledger)
        job = tmp_path_factory.mktemp("job")
        trial(job, "slow__1", exception="AgentTimeoutError")
        ledger.import_files(job)
        decays = itertools.product(["exponential", "linear", "step"], [0.5, 3, 11.5, 70, None])
        for number, (decay, half_life) in enumerate(decays):
            options = {"decay": decay, "half_life": half_life, "confidence": 0.9}
            ledger.remember(f"Note {number}", **options)
        ledger.remember("Refunds need a reason", kind="rule")
        ledger.remember("ZOË likes tea", kind="preference", key="drink")
        ledger.remember("Zoë likes coffee", kind="preference", key="drink")
        ledger.retract(ledger.remember("Wrong"))
        ledger.remember("Shut for lunch", until="2001-01-01T00:00Z")
        ledger.remember("Shut for good", until="2200-01-01T00:00Z", scope="u1")
        ledger.world(bump=40)
        ledger.evolve()
        yield ledger


@pytest.fixture(scope="module")
def server(world, sparql_server):
    with pytest.MonkeyPatch.context() as patch:
        sign_in(sparql_server, patch)
        world.mirror(sparql_server.update_url)
    yield sparql_server
    empty(sparql_server)


@pytest.fixture(scope="module")
def examples(world):
    """Values for the parameters, by their names."""
    run = column(world, "SELECT ?r { ?r aku:task 't0' ; aku:outcome 'success' }")
    skills = column(world, "SELECT ?s { ?s a aku:Skill }")
    lessons = column(world, "SELECT ?l { ?l aku:kind 'lesson' }")
    return {
        "run": run,
        "step": [f"{run[0]}/step/1"],
        "lone": [True],
        "skip": [0],
        "skill": skills,
        "lesson": lessons,
        "observation": lessons[:1],
        "node": [*run, *skills[:1], *lessons[:1]],
        "below": [0.5],
        "ofKind": ["environment"],
        "containing": ["zoë"],
        "live": [True, False],
        "now": [0, 1234],
        "by": ["task"],
        "tool": [f"{LONG}refund"],
        "key": ["paid"],
        "kind": ["order … needs a reason, zoë"],
        "guard": column(world, "SELECT ?g { ?g a aku:Guard }"),
    }


def rows_of(answer, *, ordered):
    if isinstance(answer, rdflib.Graph):
        return sorted(tuple(comparable(term.toPython()) for term in triple) for triple in answer)
    rows = [tuple(map(comparable, row.values())) for row in answer]
    return rows if ordered else sorted(rows)


def answer_of(server, text, *, graph):
    if graph:
        return rdflib.Graph().parse(
            data=ask(server, text, "application/n-triples").text, format="turtle"
        )
    return select(server, text)


@pytest.mark.parametrize("query", Ledger.queries(), ids=lambda query: query.name)
def test_a_named_query_gives_the_same_answer(world, server, examples, query):
    cases = [{name: value} for name in query.parameters for value in examples.get(name, ())]
    # Without a node, these two would also describe the graphs that Virtuoso has of its own.
    cases += [] if "node" in query.parameters else [{}]
    answered = False
    for params in cases:
        here = world.query(f"@{query.name}", params=params)
        text = substitute(*world._parts.queries._text_and_terms(f"@{query.name}", params, None))
        there = answer_of(server, text, graph=isinstance(here, rdflib.Graph))
        ordered = "\nORDER BY" in text
        assert rows_of(there, ordered=ordered) == rows_of(here, ordered=ordered), params
        answered |= len(here) > 0
    assert answered


def test_with_the_documented_update_any_store_answers_from_an_export(world):
    (update,) = re.findall(
        "^INSERT .*",
        Path(__file__).parents[2].joinpath("docs/linked-data.md").read_text("utf-8"),
        re.MULTILINE,
    )
    store = pyoxigraph.Store()
    store.load(world.export(), pyoxigraph.RdfFormat.N_QUADS)
    store.update(update)
    for query in Ledger.queries():
        if "node" not in query.parameters:
            here, there = world.query(f"@{query.name}"), python_results(store.query(query.text))
            assert rows_of(there, ordered=False) == rows_of(here, ordered=False), query.name


def test_decay_runs_on_a_mirror_as_it_stands(world, server):
    (query,) = (query for query in Ledger.queries() if query.name == "observe")
    graph = answer_of(server, query.text, graph=True)
    decayed = graph.subject_objects(rdflib.URIRef(f"{AKU}currentConfidence"))
    stored = world.query("SELECT ?o ?c { ?o aku:currentConfidence ?c }")
    assert len(stored) > 15
    assert {str(o): c.toPython() for o, c in decayed} == pytest.approx(
        {row["o"]: row["c"] for row in stored}, rel=1e-10
    )
