from concurrent.futures import ThreadPoolExecutor

import pytest

from aiobr_graph import NotFoundError, UsageError
from aiobr_graph.ledger import scoring


def record(ledger, choice, outcome, goal="Rotate the key"):
    with ledger.run(goal) as run:
        run.step("look", result={"key": "old"})
        if choice:
            run.step(choice, result={"key": choice})
        run.finish(outcome)
    return run.id


@pytest.fixture
def runs(ledger):
    """Alternately a failure with `force` and a success with `renew`."""
    return [record(ledger, *each) for each in [("force", "failure"), ("renew", "success")] * 8]


def head(ledger):
    return ledger.verify().head


def test_the_rule_writes_a_lesson_that_leads_back_to_projections_and_runs(ledger, runs):
    assert ledger.score().lessons == 1
    (lesson,) = ledger.lessons()
    assert (lesson.basis, lesson.trigger, lesson.avoid) == ("projections", "renew", ("force",))
    assert (lesson.after, lesson.after_status, lesson.evidence) == ("look", "ok", 16)
    cited = ledger.query("@lesson-evidence", params={"lesson": lesson.id})
    assert sorted(row["run"] for row in cited) == sorted(runs)
    compared = ledger.query("@lesson-branches", params={"lesson": lesson.id})
    assert {row["alternative"]: row["support"] for row in compared} == {"force": 8, "renew": 8}


def test_running_the_rule_twice_adds_nothing(ledger, runs):
    ledger.score()
    before = head(ledger)
    ledger.score()
    assert head(ledger) == before


def test_an_errors_lesson_leads_back_to_the_failed_steps(ledger):
    for number in range(3):
        with ledger.run("Pay") as run:
            run.step("look")
            run.step("pay", error=f"card {number} declined")
    ledger.score()
    (lesson,) = ledger.lessons()
    assert (lesson.basis, lesson.trigger, lesson.avoid) == ("errors", "pay", ())
    rows = ledger.query("@lesson-evidence", params={"lesson": lesson.id})
    assert {(row["position"], row["error"]) for row in rows} == {
        (2, f"card {number} declined") for number in range(3)
    }


def test_a_retracted_lesson_stays_away_as_its_evidence_grows(ledger, runs):
    ledger.score()
    ledger.retract(ledger.lessons()[0].id, reason="a coincidence")
    record(ledger, "renew", "success")
    ledger.score()
    assert ledger.lessons() == []


def test_scoring_a_run_needs_no_rule_and_writes_nothing(ledger, runs):
    before = head(ledger)
    scored = ledger.score(runs[0])
    assert scored.went_wrong.step == ledger.replay(runs[0]).steps[1].id
    assert head(ledger) == before


def test_a_scored_run_agrees_with_the_stored_projections(ledger, runs):
    ledger.score()
    stored = {
        (row["position"], row["alternative"], row["expectedSuccess"], row["low"])
        for row in ledger.query("@branches", params={"run": runs[0]})
    }
    scored = [
        (decision.step and decision.position, branch)
        for decision in ledger.score(runs[0]).decisions
        for branch in (decision.taken, *decision.alternatives)
        if branch.support >= 2
    ]
    assert stored == {
        (at, b.alternative or "(stop)", b.expected_success, b.low) for at, b in scored
    }
    names = {row["p"] for row in ledger.query("SELECT ?p { ?p a aku:Projection }")}
    assert {branch.id for _, branch in scored} <= names


def test_branches_at_a_step_are_those_not_taken_and_at_a_run_those_of_its_end(ledger, runs):
    step = ledger.replay(runs[0]).steps[1]
    assert [each.alternative for each in ledger.branch_at_decision(step)] == ["renew", None]
    early = record(ledger, None, "failure")
    assert [each.alternative for each in ledger.branch_at_decision(early)] == ["renew", "force"]


def test_the_deterministic_model_replays_stored_deltas(ledger, runs):
    step = ledger.replay(runs[0]).steps[1]
    renewing, stopping = ledger.branch_at_decision(step.id, world_model="deterministic")
    assert (renewing.state, stopping.state) == ({"key": "renew"}, {"key": "old"})


def test_labels_retractions_and_erasures_count_at_once(ledger, runs):
    def renewing():
        branch = ledger.score(runs[0]).decisions[1].alternatives[0]
        return branch.support, branch.expected_success

    support, expected = renewing()
    ledger.label(runs[1], "failure")
    assert renewing()[1] < expected
    ledger.retract(runs[3], reason="a test run")
    assert renewing()[0] == support - 1
    ledger.erase(runs[5])
    assert renewing()[0] == support - 2


def test_a_large_ledger_bears_a_few_new_runs_but_no_retraction(ledger, runs, monkeypatch):
    monkeypatch.setattr(scoring, "_LARGE_LEDGER", 10)
    monkeypatch.setattr(scoring, "_DRIFT", 0.1)

    def support(run):
        return ledger.score(run).decisions[0].taken.support

    assert support(runs[0]) == 16
    newest = record(ledger, "renew", "success")
    assert (support(runs[0]), support(newest)) == (16, 17)
    ledger.retract(runs[1], reason="a test run")
    assert support(runs[0]) == 16


def test_a_retracted_run_can_be_scored_and_is_no_evidence(ledger, runs):
    ledger.retract(runs[0], reason="a test run")
    scored = ledger.score(runs[0])
    assert (scored.went_wrong.position, scored.decisions[1].taken.support) == (2, 7)


def test_threads_score_at_once(ledger, runs):
    with ThreadPoolExecutor(4) as pool:
        blamed = [each.went_wrong is not None for each in pool.map(ledger.score, runs)]
    assert blamed == [True, False] * 8


def test_an_event_is_no_decision(ledger):
    with ledger.run("Watch") as run:
        run.step("rain", transition_type="event")
    with pytest.raises(UsageError, match="did not choose"):
        ledger.branch_at_decision(ledger.replay(run.id).steps[0])


def test_what_is_no_run_or_step_is_named(ledger):
    note = ledger.remember("The sky is blue")
    for ask in (ledger.score, ledger.branch_at_decision):
        with pytest.raises(NotFoundError, match="holds no"):
            ask(note.id)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"world_model": "oracle"}, "no world model"),
        ({"world_model": 3}, "no world model"),
        ({"model": "small"}, "only for the world model llm"),
        ({"world_model": "llm", "model": "small"}, "needs an endpoint"),
        ({"world_model": "llm", "model": "small", "endpoint": "nowhere"}, "http or https URL"),
    ],
)
def test_options_that_cannot_be_used_are_refused(ledger, options, message):
    with pytest.raises(UsageError, match=message):
        ledger.score(record(ledger, "renew", "success"), **options)


def test_tau_airline_teaches_its_recurring_errors_and_no_transfer(ledger, shared):
    ledger.import_files([shared / "data/tau-airline/gpt-4o-airline.json"])
    assert ledger.score().projections > 0
    (row,) = ledger.query("SELECT (COUNT(*) AS ?n) { ?step aku:situation [ a aku:Situation ] }")
    assert row["n"] == 1111  # Of 1,164. No other run was where the rest were.
    lessons = [lesson.content for lesson in ledger.lessons()]
    assert "does not add up" in lessons[0]
    assert "24 times" in lessons[0]
    assert not [content for content in lessons if "transfer" in content]
