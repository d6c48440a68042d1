import pytest

from aiobr_graph import NotFoundError
from tests.ledgers import document, record


def actions(explanation):
    return [event.action for event in explanation.history]


def links(explanation):
    return [(each.relation, each.id) for each in explanation.evidence]


def fail_to_refund(ledger, times):
    runs = []
    for _ in range(times):
        with ledger.run("Refund the order", task=f"t{ledger.world_version}") as run:
            run.step("refund", error="needs a reason")
            run.finish("failure")
        runs.append(run.id)
    ledger.evolve()
    return runs


def test_a_memory_shows_its_history_its_successor_and_all_that_it_replaced(ledger):
    first, second = (ledger.remember(f"Plan is {plan}", key="plan") for plan in ("free", "basic"))
    third = ledger.remember("Plan is gold", key="plan", confidence=0.5)
    ledger.remember("Plan is gold", key="plan", confidence=0.9)
    fourth = ledger.remember("Plan is iron", key="plan")
    ledger.retract(third, reason="a typo")
    why = ledger.why(third)
    assert (why.status, why.summary) == ("retracted", "Plan is gold")
    assert [(event.version, event.action) for event in why.history] == [
        (3, "remembered"),
        (4, "reinforced"),
        (5, "superseded"),
        (6, "retracted"),
    ]
    assert why.history[1].detail == "confidence 0.9 (was 0.5)"
    assert why.history[3].detail == "reason a typo"
    assert links(why) == [
        ("superseded by", fourth.id),
        ("supersedes", second.id),
        ("supersedes", first.id),
    ]


def test_an_erased_memory_keeps_its_dates_and_none_of_its_text(ledger):
    old = ledger.remember("The word is xylophonist", key="word")
    new = ledger.remember("The word is gone", key="word")
    ledger.erase(old)
    why = ledger.why(old)
    assert (why.status, actions(why)) == ("erased", ["remembered", "superseded", "erased"])
    assert ledger.why(new).evidence[0].status == "erased"
    assert "xylo" not in f"{why}{ledger.why(new)}"


def test_a_lesson_shows_its_steps_its_runs_and_its_earlier_wordings(ledger):
    runs = fail_to_refund(ledger, 4)
    (early,), then = ledger.recall("reason", kind="lesson"), ledger.world_version
    runs += fail_to_refund(ledger, 2)
    (late,) = ledger.recall("reason", kind="lesson")
    assert late.source == "learned"
    assert ledger.recall("reason", kind="lesson", as_of=then) == [early]
    why = ledger.why(late)
    assert [(event.action, event.detail) for event in why.history] == [
        ("learned", early.content),
        ("reworded", late.content),
    ]
    assert {each.id for each in why.evidence if each.kind == "run"} == set(runs)
    steps = [each for each in why.evidence if each.kind == "step"]
    assert {step.summary for step in steps} == {"refund (step 1): needs a reason"}
    assert {step.evidence[0].id for step in steps} == set(runs)


def test_a_lesson_whose_runs_were_retracted_is_withdrawn_but_still_explained(ledger):
    runs = fail_to_refund(ledger, 4)
    (lesson,) = ledger.recall("reason", kind="lesson")
    for run in runs:
        ledger.retract(run)
    ledger.evolve()
    why = ledger.why(lesson)
    assert ledger.recall("reason") == []
    assert (why.status, why.summary) == ("withdrawn", lesson.content)
    assert {each.status for each in why.evidence if each.kind == "run"} == {"retracted"}


def test_a_retracted_lesson_stays_retracted_when_the_rules_reword_it(ledger):
    fail_to_refund(ledger, 4)
    (lesson,) = ledger.recall("reason", kind="lesson")
    ledger.retract(lesson)
    fail_to_refund(ledger, 1)
    assert ledger.recall("reason", kind="lesson") == []
    assert ledger.why(lesson).status == "retracted"


def test_a_skill_shows_its_runs_and_rulings_up_to_the_limit(ledger):
    runs = [record(ledger, "get_order", "refund", "notify") for _ in range(5)]
    ledger.evolve()
    skill = ledger.skills()[0]
    ledger.approve(skill.id)
    why = ledger.why(skill)
    assert (why.kind, why.status, actions(why)) == ("skill", "approved", ["derived", "approved"])
    assert {each.id for each in why.evidence} == set(runs)
    cut = ledger.why(skill, limit=2)
    assert (len(cut.evidence), cut.omitted) == (2, 3)


def test_a_projection_shows_the_runs_that_took_its_branch(ledger):
    checked = {record(ledger, "look", "check") for _ in range(3)}
    stopped = {record(ledger, "look", outcome="failure") for _ in range(2)}
    ledger.evolve()
    rows = ledger.query("SELECT * { ?p aku:branchesAt/aku:lastTrigger 'look'; aku:alternative ?a }")
    found = {row["a"] == "check": ledger.why(row["p"]) for row in rows}
    assert found[True].summary.startswith("check after look (ok): 3 runs")
    assert {each.id for each in found[True].evidence} == checked
    assert {each.id for each in found[False].evidence} == stopped


def test_a_run_shows_its_recording_labels_and_retraction(ledger):
    run = record(ledger, "look", "check", outcome="failure")
    ledger.label(run, "success")
    ledger.retract(run)
    why = ledger.why(run)
    assert actions(why) == ["begun", "recorded", "finished", "labelled", "retracted"]
    assert why.history[3].detail == "outcome success (was failure)"


def test_sources_that_cite_each_other_or_nothing_end_the_walk(ledger, tmp_path):
    derived = "http://www.w3.org/ns/prov#wasDerivedFrom"
    nodes = [
        {
            "@id": f"ex:{a}",
            "@type": "Observation",
            "confidence": 1,
            derived: [{"@id": b}, {"@id": "ex:x"}],
        }
        for a, b in (("a", "ex:b"), ("b", "ex:a"))
    ]
    ledger.import_files([document(tmp_path / "in.jsonld", *nodes)])
    why = ledger.why("https://example.org/a")
    assert sorted((each.status, len(each.evidence)) for each in why.evidence) == [
        ("absent", 0),
        ("live", 1),
    ]
    with pytest.raises(NotFoundError, match="holds no memory"):
        ledger.why("https://example.org/x")
