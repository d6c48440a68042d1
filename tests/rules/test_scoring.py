import pytest

from aiobr_graph.model.errors import UsageError
from aiobr_graph.model.projections import Forecast
from aiobr_graph.model.runs import Step
from aiobr_graph.rules.scoring import Scorer
from tests.rules.score_worlds import graph_of

CONTRAST = [
    (f"job {n}", ["look", "good" if n % 2 else "bad", "check", "finish"], n % 2 == 1)
    for n in range(20)
]


def score(runs, index=0, model="empirical"):
    known = graph_of(runs)
    scorer = Scorer(known)
    model = scorer.world_model(model) if isinstance(model, str) else model
    return scorer.score(known.trajectory(known.runs[index].id), model)


def test_each_decision_has_its_other_branches_best_first_and_walked_to_the_end():
    decisions = score(CONTRAST).decisions
    assert [each.taken.alternative for each in decisions] == [
        "look",
        "bad",
        "check",
        "finish",
        None,
    ]
    better, stopping = decisions[1].alternatives
    assert (better.path, better.support) == (("good", "check", "finish"), 10)
    assert (stopping.alternative, stopping.expected_success) == (None, None)
    assert better.world_model == "empirical"


def test_the_walk_leaves_out_loops_and_rare_turns():
    runs = [("go", ["a", "b", "b", "c"], True)] * 4 + [("go", ["a", "z"], True)]
    assert score(runs).decisions[0].taken.path == ("a", "b", "c")


def test_a_failed_run_is_traced_to_the_choice_that_other_runs_made_better():
    scored = score(CONTRAST)
    assert scored.went_wrong.position == 2
    assert "10 of 10 with `good`, against 0 of 9 with `bad`" in scored.verdict


def test_stopping_too_soon_can_be_what_went_wrong():
    scored = score([("go", ["look"], False), ("go", ["look", "act"], True)] * 10)
    assert scored.went_wrong.step is None
    assert "stopped without the `act`" in scored.verdict


def test_few_runs_give_only_a_guess():
    scored = score(CONTRAST[:4])
    assert scored.diagnosis.certainty == "guess"
    assert "only a guess" in scored.verdict


def test_an_error_that_was_never_mended_is_pointed_out():
    steps = [Step("a", error="slow"), "a", Step("b", error="no seat 4")]
    assert "Step 3, `b`, failed with `no seat …`" in score([("go", steps, False)]).verdict


@pytest.mark.parametrize("outcome", [True, None])
def test_a_run_that_did_not_fail_is_not_blamed(outcome):
    assert score([(*CONTRAST[0][:2], outcome), *CONTRAST]).went_wrong is None


def test_branches_known_only_from_other_goals_are_listed_without_a_rate():
    other, _ = (
        score([("feed cats", ["a"], False), ("pay bills", ["b"], True)]).decisions[0].alternatives
    )
    assert (other.alternative, other.expected_success, other.support) == ("b", None, 0)


def test_the_deterministic_model_replays_the_run_that_branched_from_the_nearest_state():
    def run(door, choice, delta, outcome):
        look = Step("look", delta={"door": [None, door], "lamp": [None, "on"]})
        return "go", [look, Step(choice, delta=delta)], outcome

    runs = [
        run("open", "wait", {}, False),
        run("open", "enter", {"room": [None, "hall"], "lamp": ["on", None]}, True),
        run("shut", "enter", {"hurt": [None, True]}, False),
    ]
    decision = score(runs, model="deterministic").decisions[1]
    entering, stopping = decision.alternatives
    assert (entering.state, entering.expected_success) == ({"door": "open", "room": "hall"}, 1)
    assert (stopping.state, stopping.expected_success) == ({"door": "open", "lamp": "on"}, None)
    assert (decision.taken.expected_success, entering.world_model) == (0, "deterministic")


class Fixed:
    name = "fixed"

    def __init__(self, answer):
        self.answer = answer

    def project(self, branch):
        return self.answer


def test_a_users_model_makes_the_projections_but_not_the_verdict():
    scored = score(CONTRAST, model=Fixed(Forecast(expected_success=0.25)))
    assert {(d.taken.world_model, d.taken.expected_success) for d in scored.decisions} == {
        ("fixed", 0.25)
    }
    assert scored.verdict == score(CONTRAST).verdict


@pytest.mark.parametrize("answer", [0.5, Forecast(expected_success=7), Forecast(low=float("nan"))])
def test_a_users_model_that_answers_nonsense_is_named(answer):
    with pytest.raises(UsageError, match="world model fixed"):
        score(CONTRAST, model=Fixed(answer))
