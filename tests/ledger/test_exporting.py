import json
import subprocess

import pyshacl
import pytest
import rdflib
from pyoxigraph import RdfFormat, Store

from aiobr_graph import AiobrError, Ledger, UsageError
from aiobr_graph.files.package_data import resource_texts
from tests.ledgers import chat, column, document, record, write_json

# Reads JSON-LD on stdin with jsonld.js in safe mode, which fails on anything it would drop.
TO_NQUADS = """
const input = JSON.parse(require("fs").readFileSync(0, "utf8"));
require("jsonld").toRDF(input, {format: "application/n-quads", safe: true})
  .then(quads => process.stdout.write(quads));
"""


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    """A ledger with something of everything."""
    folder = tmp_path_factory.mktemp("rich")
    with Ledger.open(folder / "ledger") as ledger:
        ledger.config(artifact_bytes=200, half_life_preference=77)
        for number in range(5):
            with ledger.run(f"Refund {number}", task=str(number)) as run:
                run.step("look", result={"big": 2**61 + 1, "half": 0.5, "text": '超时\n"\\\0'})
                run.step("refund", error="needs a reason")
                run.step("refund", arguments={"reason": "x"}, result="long " * 100)
                run.finish("success", reward=1, cost=0.1 + 0.2)
        ledger.label(run, "failure")
        ledger.retract(record(ledger, "look"), reason="a test")
        ledger.remember("Port is 80", key="port")
        ledger.remember("Port is 443", key="port", confidence=0.07)
        ledger.import_files(write_json(folder / "gone.json", chat("Gone", ("a", {}, "b"))))
        ledger.erase(ledger.runs(search="Gone")[0])
        about = {"@id": "ex:o", "@type": "Observation", "confidence": 1, "content": "Foreign"}
        about["ex:by"] = {"ex:name": {"@value": "Zoë", "@language": "fr"}}
        ledger.import_files(document(folder / "foreign.jsonld", about))
        ledger.evolve()
        ledger.approve(ledger.skills()[0].id)
        ledger.retract(ledger.lessons()[0].id)
        ledger.world(bump=3)
        yield ledger, folder


@pytest.mark.parametrize("format", ["nquads", "trig", "jsonld"])
def test_a_restored_export_is_the_same_ledger(rich, ledger, tmp_path, format):
    original, folder = rich
    original.export(tmp_path / "export", format=format)
    ledger.import_files(tmp_path / "export", restore=True)
    assert ledger.export() == original.export()
    assert (ledger.world(), ledger.config()) == (original.world(), original.config())
    assert ledger.skills(approved=True) == original.skills(approved=True) != []
    assert ledger.artifact(column(ledger, "SELECT ?a { ?s aku:artifact ?a }")[0]) == "long " * 100
    assert ledger.import_files(folder / "gone.json").erased == 1
    assert ledger.remember("Port is 8443", key="port").supersedes is not None
    assert ledger.verify()


def test_a_plain_import_of_an_export_brings_no_approval(rich, ledger, tmp_path):
    rich[0].export(tmp_path / "export.nq")
    assert ledger.import_files(tmp_path / "export.nq").trajectories == 6
    assert not ledger.query("ASK { ?s aku:approval ?a }")
    assert ledger.verify()
    head = rich[0].verify().head
    rich[0].import_files(tmp_path / "export.nq")
    assert rich[0].verify().head == head


@pytest.mark.parametrize("format", ["nquads", "trig", "jsonld"])
def test_an_export_that_was_cut_short_restores_nothing(rich, ledger, tmp_path, format):
    lines = rich[0].export(format=format).split("\n")
    (tmp_path / "cut").write_text("\n".join(lines[: len(lines) // 2]) + "\n", encoding="utf-8")
    with pytest.raises(AiobrError, match="cut"):
        ledger.import_files(tmp_path / "cut", restore=True)
    assert ledger.verify().entries == 0


def test_a_restore_needs_an_empty_ledger(rich, tmp_path):
    rich[0].export(tmp_path / "export.nq")
    with pytest.raises(UsageError, match="not empty"):
        rich[0].import_files(tmp_path / "export.nq", restore=True)


def test_pyshacl_by_itself_finds_the_export_conforming(rich):
    shapes = rdflib.Graph()
    for text in resource_texts("shapes", ".ttl").values():
        shapes.parse(data=text, format="turtle")
    data = rdflib.Graph()
    for *triple, _ in rdflib.Dataset().parse(data=rich[0].export(), format="nquads").quads():
        data.add(tuple(triple))
    conforms, _, report = pyshacl.validate(data, shacl_graph=shapes)
    assert conforms, report


def test_no_triple_lies_in_two_graphs(rich):
    query = "ASK { GRAPH ?a { ?s ?p ?o } GRAPH ?b { ?s ?p ?o } FILTER (?a != ?b) }"
    assert not rich[0].query(query)


@pytest.mark.needs("node")
def test_jsonld_js_in_safe_mode_reads_the_export_to_the_same_quads(rich):
    probe = ["node", "-e", "require('jsonld')"]
    if subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("jsonld.js is not on NODE_PATH")
    exported = rich[0].export(format="jsonld")
    assert json.loads(exported)["@graph"]
    read = subprocess.run(
        ["node", "-e", TO_NQUADS], input=exported.encode(), capture_output=True, check=True
    )
    # A store compares numbers by value: jsonld.js writes 0.5 as 5.0E-1.
    theirs, ours = Store(), Store()
    theirs.load(read.stdout, RdfFormat.N_QUADS)
    ours.load(rich[0].export(), RdfFormat.N_QUADS)
    assert set(theirs) == set(ours)
