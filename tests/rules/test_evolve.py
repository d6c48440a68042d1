import shutil

import pytest

from aiobr_graph import Ledger, Step
from aiobr_graph.demo import simulate
from tests.ledgers import column, document, record, tamper
from tests.rules import worlds

LESSONS = "SELECT ?c { ?o aku:kind 'lesson' ; aku:content ?c }"


def fail(ledger, times):
    for number in range(times):
        with ledger.run("Pay", task=f"{ledger.world_version}") as run:
            run.step("pay", error=f"card {number} declined")


def test_evolving_an_empty_ledger_or_twice_adds_nothing(ledger):
    assert (ledger.evolve().added, ledger.verify().entries) == (0, 0)
    simulate(ledger, runs=18)
    clock = ledger.world_version
    assert ledger.evolve().skills > 0
    head = ledger.verify().head
    again = ledger.evolve()
    assert (again.added, again.removed, ledger.verify().head, ledger.world_version) == (
        0,
        0,
        head,
        clock,
    )


@pytest.mark.sqlite_only
def test_an_incremental_run_equals_a_full_one(ledger, tmp_path):
    simulate(ledger, runs=18)
    ledger.evolve()
    simulate(ledger, runs=6, seed=1)
    ledger.label(ledger.runs()[-1], "failure")
    ledger.retract(ledger.runs()[-2])
    ledger.close()
    with Ledger.open(tmp_path / "ledger") as reopened:
        reopened.evolve()
        advice = reopened.suggest("Refund order A1")
    shutil.rmtree(tmp_path / "ledger" / "view")
    with Ledger.open(tmp_path / "ledger") as rebuilt:
        assert rebuilt.suggest("Refund order A1") == advice
        full = rebuilt.evolve()
        assert (full.added, full.removed) == (0, 0)


def test_each_rule_records_what_it_read_and_when(ledger):
    record(ledger, "a", "b")
    ledger.remember("x")
    ledger.evolve(min_support=1)
    query = """SELECT DISTINCT ?rule ?version { GRAPH ?g {
               ?g prov:wasGeneratedBy [ aku:rule ?rule ; aku:worldVersion ?version ] } }"""
    found = {row["rule"]: row["version"] for row in ledger.query(query)}
    assert found == dict.fromkeys(["link", "compress", "score", "guard", "predict", "observe"], 3)
    used = column(ledger, "SELECT ?q { ?activity aku:rule 'compress' ; prov:used ?q }")
    assert "urn:aiobr:query:data-flow" in used
    assert all(ledger.query("@" + name.rpartition(":")[2]) is not None for name in used)


def test_a_retracted_run_teaches_nothing(ledger):
    runs = [record(ledger, "a", "b") for _ in range(3)]
    assert ledger.compress().skills == 1
    ledger.retract(runs[0])
    assert ledger.compress().skills == 0


def test_the_earlier_wording_of_a_lesson_stays_in_the_past(ledger):
    fail(ledger, 4)
    ledger.evolve()
    then, wording = ledger.world_version, column(ledger, LESSONS)
    fail(ledger, 3)
    ledger.evolve()
    assert len(wording) == len(column(ledger, LESSONS)) == 1
    assert column(ledger, LESSONS) != wording == column(ledger, LESSONS, as_of=then)


@pytest.mark.parametrize("withdraw", ["retract", "erase"])
def test_a_withdrawn_lesson_is_not_taught_again(ledger, withdraw):
    fail(ledger, 4)
    ledger.evolve()
    getattr(ledger, withdraw)(ledger.lessons()[0].id)
    fail(ledger, 2)
    ledger.evolve()
    assert ledger.lessons() == ledger.recall("declined") == []


def test_a_retraction_during_evolve_makes_it_start_again(ledger, monkeypatch):
    from aiobr_graph.rules.compress import rule as skills

    runs = [record(ledger, "a", "b") for _ in range(3)]
    derive = skills.derive_skills

    def derive_then_retract(*given):
        triples = derive(*given)
        ledger.retract(runs[0])
        return triples

    monkeypatch.setattr(skills, "derive_skills", derive_then_retract)
    assert ledger.compress().skills == 0


@pytest.mark.sqlite_only
def test_outdated_derived_payloads_are_dropped_and_the_chain_holds(ledger, tmp_path):
    for number in range(60):
        ledger.remember(f"note {number}")
    sizes = []
    for _ in range(12):
        ledger.world(bump=1)
        ledger.observe()
        query = "SELECT SUM(LENGTH(payload)) FROM entries WHERE graph LIKE '%/observe'"
        sizes.append(tamper(tmp_path / "ledger", query)[0][0])
    assert max(sizes) < 4 * sizes[0]
    assert len(column(ledger, "SELECT ?c { ?o aku:currentConfidence ?c }")) == 60
    assert ledger.verify()


def test_at_a_support_of_one_even_a_bare_transition_becomes_a_skill(ledger, tmp_path):
    step = {"@id": "ex:t", "@type": "Transition", "transitionType": "action", "trigger": "search"}
    ledger.import_files(
        document(tmp_path / "t.jsonld", step | {"source": "ex:a", "target": "ex:b"})
    )
    assert ledger.compress().skills == 0
    assert ledger.evolve(min_support=1).skills == 1
    assert ledger.skills()[0].triggers == ("search",)


def test_transitions_outside_any_run_change_no_diagnosis(ledger, tmp_path):
    step = {"@type": "Transition", "transitionType": "action", "trigger": "t1"}
    for n in range(12):
        lone = step | {"@id": f"ex:t{n}", "source": "ex:a", "target": "ex:b"}
        ledger.import_files(document(tmp_path / f"{n}.jsonld", lone))
    attempts = [
        worlds.run([Step(t, arguments={"n": n}) for t in ("t1", "refund")], n == 1, task="t")
        for n in (1, 2)
    ]
    worlds.record(ledger, attempts)
    ledger.evolve(fit=False)
    assert column(ledger, "SELECT ?a { ?run aku:diagnosis/aku:aboutAction ?a }") == ["refund"]


def test_the_link_rule_writes_actions_kinds_data_flow_and_retries(ledger):
    steps = [
        worlds.sh("gh issue list", "4711 open"),
        worlds.sh("gh issue view 4711 --bad-flag notes.md", error="unknown flag: --bad-flag"),
        worlds.sh("gh issue view 4711", "see docs/plan.md"),
        worlds.sh("cat docs/plan.md"),
    ]
    [name] = worlds.record(ledger, [worlds.run(steps)])
    ledger.evolve(fit=False)
    assert [step.action for step in ledger.replay(name).steps][:2] == [
        "gh issue list",
        "gh issue view",
    ]
    assert [(r["action"], r["calls"], r["errors"]) for r in ledger.query("@actions")] == [
        ("gh issue view", 2, 1),
        ("cat", 1, 0),
        ("gh issue list", 1, 0),
    ]
    [failure] = ledger.query("@error-steps")
    assert (failure["errorKind"], failure["retry"]) == (
        "unknown flag: --bad-flag",
        f"{name}/step/3",
    )
    assert ("cat", "gh issue view") in [
        (r["action"], r["supplier"]) for r in ledger.query("@informed-by")
    ]


@pytest.mark.parametrize(
    "query",
    [
        "failing-tools",
        "tool-errors",
        "what-follows",
        "rates",
        "failure-endings",
        "who-changed",
        "actions",
        "error-kinds",
        "error-steps",
        "run-totals",
    ],
)
def test_a_retracted_run_counts_for_nothing_at_once(ledger, query):
    steps = [Step("find", result={"paid": True}), Step("refund", error="no reason")]
    [name] = worlds.record(ledger, [worlds.run(steps, "failure")])
    ledger.compress()
    assert ledger.query(f"@{query}")
    ledger.retract(name)
    assert ledger.query(f"@{query}") == []


def test_erasing_a_run_keeps_the_support_that_compress_was_given(ledger):
    names = worlds.record(ledger, [worlds.run("a b"), worlds.run("c d")])
    assert ledger.compress(min_support=1).skills == 2
    ledger.erase(names[0])
    assert [skill.triggers for skill in ledger.skills()] == [("c", "d")]


def test_suggest_learns_commands_and_keeps_errors_of_different_kinds_apart(ledger):
    def session(n):
        fetch = worlds.sh("curl api", error=f"HTTP {404 if n < 7 else 503} for item {n}")
        return worlds.run([fetch, worlds.sh("git commit -am x")], goal="Ship it")

    worlds.record(ledger, map(session, range(10)))
    ledger.evolve(fit=False)
    first = ledger.suggest("Ship it")[0]
    assert (first.trigger, first.action) == ("Bash", "curl")
    assert [(each.error[:8], each.count) for each in first.pitfalls] == [
        ("HTTP 404", 7),
        ("HTTP 503", 3),
    ]
