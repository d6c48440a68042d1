import re

import pytest

from aiobr_graph import Ledger
from aiobr_graph.rdf.sparql.named import named_query
from aiobr_graph.rules.guard import wording
from aiobr_graph.rules.link import updating
from aiobr_graph.store.backends.database import FORMAT_VERSION
from tests.formats.test_formats import unpack
from tests.ledgers import column
from tests.rules.worlds import record, run, sh

READ = "SELECT ?path { ?step aku:reads ?path } ORDER BY ?path"
ORDERS = "SELECT DISTINCT ?order { ?step arg:order ?order } ORDER BY ?order"


def test_a_query_of_the_past_has_the_facts_of_that_time(ledger, aiobr):
    with ledger.run("Look") as live:
        for name in ("a.py", "b.py"):
            live.step("Bash", arguments={"command": f"cat {name}"})
    ledger.evolve(fit=False)
    assert column(ledger, READ) == ["a.py", "b.py"]
    assert column(ledger, READ, as_of=1) == ["a.py"]
    assert aiobr("query", READ, "--as-of", "1", "--format", "csv").stdout.split() == [
        "path",
        "a.py",
    ]


def test_only_the_runs_that_changed_are_read_again(ledger, monkeypatch):
    first, _ = record(ledger, [run([sh("cat a.py")]), run([sh("cat b.py")])])
    ledger.evolve(fit=False)
    read, link = [], updating.link_triples
    monkeypatch.setattr(
        updating, "link_triples", lambda r, *rest: read.append(r.id) or link(r, *rest)
    )
    added = record(ledger, [run([sh("cat c.py")])])
    ledger.retract(first)
    ledger.evolve(fit=False)
    assert (read, column(ledger, READ)) == (added, ["b.py", "c.py"])
    ledger.verify(rebuild=True)
    assert ledger.evolve(fit=False).added == 0


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_an_older_ledger_derives_the_new_facts_once_unasked(tmp_path, version):
    expected = unpack(version, tmp_path)
    with Ledger.open(tmp_path) as ledger:
        assert column(ledger, ORDERS) == [0, 1, 2, 7]
        assert ledger.verify().head == expected["journal"][1]
        ledger.report()
        head = ledger.verify().head
        assert "urn:aiobr:argument:order" in ledger.export()
        ledger.report()
        assert ledger.verify().head == head != expected["journal"][1]
        assert [skill.id for skill in ledger.skills(approved=True)] == [expected["skills"][0][0]]
        assert sum(each.retracted for each in ledger.runs()) == 1


def test_the_guard_rule_asks_for_every_kind_of_fact():
    assert set(re.findall(r"call:(\w+)", named_query("call-facts").text)) == wording._FACTS.keys()


@pytest.mark.parametrize("names_its_ledger", [True, False])
def test_derived_facts_that_come_back_without_their_graph_count_once(
    ledger, tmp_path, names_its_ledger
):
    steps = [sh("pytest", error="pytest: command not found"), sh("uv run pytest"), sh("git commit")]
    record(ledger, [run(steps, goal=f"Job {n}") for n in range(5)])
    said = [claim.text for section in ledger.report().sections for claim in section.claims]
    triples = re.sub(r"(?m) <[^<>]*> \.$", " .", ledger.export()).splitlines()
    own = f"<{ledger.world().base}> "
    kept = (line for line in triples if names_its_ledger or not line.startswith(own))
    (tmp_path / "flat.nt").write_text("\n".join(kept))
    with Ledger.open(tmp_path / "other") as other:
        other.import_files(tmp_path / "flat.nt")
        assert bool(column(other, "SELECT ?a { ?step aku:action ?a }")) != names_its_ledger
        assert [
            claim.text for section in other.report().sections for claim in section.claims
        ] == said
