"""Other people's SPARQL clients, unchanged."""

import json
import subprocess

import pytest
from rdflib import Dataset, Graph, Literal, Namespace, URIRef
from rdflib.plugins.stores.sparqlstore import SPARQLStore

from tests.web.simulated import MARKUP, RUNS

AKU = Namespace("https://aiobn.com/schema/v1/")
PREFIX = f"PREFIX aku: <{AKU}> "
TASKS = PREFIX + "SELECT ?task { ?run a aku:Trajectory ; aku:task ?task }"
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
ALL_TASKS = {f"task {number}" for number in range(RUNS)}


@pytest.mark.parametrize("method", ["GET", "POST", "POST_FORM"])
@pytest.mark.parametrize("format", ["xml", "json"])
def test_rdflibs_store_reads_the_ledger(server, stored, method, format):
    store = SPARQLStore(f"{server.url}/sparql", method=method, returnFormat=format)
    everything, run = Dataset(store), URIRef(stored.runs[1])
    assert {str(row.task) for row in everything.query(TASKS)} == ALL_TASKS
    assert {str(task) for task in Graph(store).objects(None, AKU.task)} == ALL_TASKS
    assert everything.query("ASK { ?s ?p ?o }").askAnswer
    # With "json" the store accepts only a table, which a graph is not.
    if format == "xml":
        assert len(everything.query(PREFIX + "CONSTRUCT WHERE { ?run aku:task ?task }")) == RUNS
    one_run = Graph(store, identifier=run)
    assert list(one_run.objects(None, AKU.goal)) == [Literal(f"Refund order 1 {MARKUP}")]
    assert len(one_run) == len(list(one_run)) > 20


@pytest.mark.parametrize("method", ["GET", "POST", "directly"])
def test_sparqlwrapper_reads_the_ledger_in_each_format(server, method):
    wrapper = pytest.importorskip("SPARQLWrapper").SPARQLWrapper(f"{server.url}/sparql")
    wrapper.setMethod("GET" if method == "GET" else "POST")
    if method == "directly":
        wrapper.setRequestMethod("postdirectly")

    def answer(query, format):
        wrapper.setQuery(query)
        wrapper.setReturnFormat(format)
        return wrapper.queryAndConvert()

    rows = answer(TASKS, "json")["results"]["bindings"]
    assert {row["task"]["value"] for row in rows} == ALL_TASKS
    assert len(answer(TASKS, "xml").getElementsByTagName("result")) == RUNS
    assert set(answer(TASKS, "csv").decode().splitlines()) == {"task", *ALL_TASKS}
    assert len(answer(TASKS, "tsv").splitlines()) == RUNS + 1
    graph = PREFIX + "CONSTRUCT WHERE { ?run aku:task ?task }"
    assert len(answer(graph, "xml")) == len(answer(graph, "json-ld")) == RUNS
    assert len(Graph().parse(data=answer(graph, "turtle"))) == RUNS


def comunica(*arguments):
    command = ["comunica-sparql", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return {json.loads(row["task"]) for row in json.loads(done.stdout)}


@pytest.mark.needs("comunica-sparql")
def test_comunica_finds_the_endpoint_by_its_description_and_queries_it(server):
    assert comunica(f"{server.url}/sparql", TASKS) == ALL_TASKS


@pytest.mark.needs("comunica-sparql")
def test_comunica_reads_a_resources_url_as_linked_data(server, stored):
    assert comunica(stored.runs[2].replace(stored.base, f"{server.url}/"), TASKS) == {"task 2"}
