import pytest

from aiobr_graph.model.runs import Step
from aiobr_graph.rules.diagnosis.alignment import align
from aiobr_graph.rules.scoring import Scorer
from tests.rules.worlds import graph_of, run, sh

LOOK = Step("get_order", arguments={"order": "A-71"}, result={"order": "A-71"})
MUSE = Step("think", arguments={"thought": "hm"})
HAND_OVER = Step("transfer_to_human", arguments={"summary": "a long story " * 12})


def refund(order="A-71", items=("x", "y"), **fields):
    note = f"Refunded as {len(items)} items came back, which the customer has asked for {order}"
    return Step("refund", arguments={"order": order, "items": list(items), "note": note}, **fields)


def diagnosed(steps, *solved, task="t", **facts):
    runs = [run(steps, False, task="t", **facts), *(run(each, True, task=task) for each in solved)]
    known = graph_of(runs)
    scorer = Scorer(known)
    return scorer.score(known.trajectory(known.runs[0].id), scorer.world_model("empirical"))


def test_the_first_effect_that_differs_is_named_down_to_the_argument():
    scored = diagnosed([LOOK, MUSE, refund("A-17")], *[[LOOK, refund(items="yx")]] * 3)
    assert scored.went_wrong.position == 3
    assert (scored.diagnosis.arguments, scored.diagnosis.certainty) == (("order",), "sure")
    assert len(scored.diagnosis.compared) == 3
    assert scored.verdict.startswith(
        "At step 3, `refund` had `order=A-17`; the 3 attempts that succeeded had `order=A-71`."
    )


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([LOOK], "It stopped without the `refund` that the 2 attempts that succeeded made."),
        ([LOOK, HAND_OVER], "It ended with `transfer_to_human`, without the `refund`"),
        (
            [LOOK, refund(error="till 4 is jammed")],
            "Step 2, `refund`, failed with `till … is jammed`",
        ),
    ],
)
def test_an_effect_that_is_missing_blames_the_stop(steps, words):
    scored = diagnosed(steps, [LOOK, refund()], [refund(), HAND_OVER])
    assert (scored.went_wrong.position, scored.went_wrong.step) == (len(steps) + 1, None)
    assert words in scored.verdict


def test_a_field_that_only_one_side_spells_out_is_blamed_only_if_nothing_else_differs():
    plain, full = refund(items=[{"sku": "x"}]), refund(items=[{"sku": "x", "colour": "red"}])
    voucher = Step("send_voucher", arguments={"order": "A-71"})
    scored = diagnosed([LOOK, plain], [LOOK, full, voucher])
    assert scored.verdict.startswith("It stopped without the `send_voucher`")
    scored = diagnosed([LOOK, plain, voucher], [LOOK, full, voucher])
    assert scored.verdict.startswith("At step 2, `refund` had no `items.colour`")
    scored = diagnosed([LOOK, refund(items=[{"sku": "y"}])], [LOOK, full, voucher])
    assert scored.verdict.startswith("At step 2, `refund` had `items.sku=y` and no `items.colour`")


def test_with_the_same_effects_a_step_that_all_successes_took_is_missed():
    scored = diagnosed([MUSE, refund()], [LOOK, refund()], [LOOK, refund()])
    assert (scored.diagnosis.kind, scored.went_wrong.position) == ("skipped", 2)
    assert scored.verdict.startswith("At step 2, it went on without `get_order`, which the 2")


def test_with_the_same_effects_any_call_on_which_all_successes_agree_is_compared():
    other = Step("get_order", arguments={"order": "A-17"})
    scored = diagnosed([MUSE, other, refund()], [LOOK, refund()], [LOOK, MUSE, refund()])
    assert (scored.went_wrong.position, scored.diagnosis.certainty) == (2, "likely")
    assert scored.diagnosis.arguments == ("order",)


def test_one_wrong_label_is_outvoted():
    scored = diagnosed([LOOK, refund()], [LOOK], [LOOK, MUSE], [LOOK, refund()])
    assert (scored.diagnosis.kind, scored.diagnosis.certainty) == ("extra", "likely")
    assert "2 of the 3 attempts that succeeded made no such call" in scored.verdict


def test_with_no_success_to_compare_it_says_that_it_guesses():
    scored = diagnosed([LOOK, refund(error="no"), refund()], [LOOK, refund("B-2")], task="other")
    assert (scored.went_wrong.position, scored.diagnosis.certainty) == (3, "guess")
    assert "only a guess" in scored.verdict


def test_a_tie_among_the_successes_is_no_evidence():
    for steps in ([LOOK], [LOOK, refund()], [LOOK, refund("A-17")]):
        scored = diagnosed(steps, [LOOK], [LOOK, refund()])
        assert scored.diagnosis.certainty == "guess"
        assert scored.verdict.startswith("The attempts that succeeded differ in their effects")


@pytest.mark.parametrize(
    ("steps", "solved", "words"),
    [
        ([refund(), refund("A-17")], [refund()], "`refund` with `order=A-17`; the 2 attempts"),
        ([refund(), refund()], [refund()], "`refund` once more than the 2 attempts"),
        ([LOOK, refund()], [LOOK, refund(error="no")], "succeeded, no call of it worked"),
        ([refund()], [refund(), refund("A-17")], "without the `refund` with `order=A-17` that"),
    ],
)
def test_a_sentence_is_true_of_successes_that_called_the_action_too(steps, solved, words):
    verdict = diagnosed(steps, solved, solved).verdict
    assert words in verdict and "no such call" not in verdict


def test_a_run_that_was_cut_off_is_not_blamed_for_stopping():
    scored = diagnosed([LOOK], *[[LOOK, refund()]] * 2, ended_by="quota")
    assert (scored.diagnosis.kind, scored.diagnosis.certainty) == ("ending", "sure")
    assert scored.verdict == "The provider's rate limit or usage limit stopped it."


def test_failed_tests_come_before_a_difference_and_in_place_of_a_guess():
    tests = {"failed_tests": ("a", "b"), "test_count": 5}
    scored = diagnosed([LOOK], [LOOK, refund()], **tests)
    assert scored.verdict.startswith("Its verifier failed 2 of 5 tests: `a` and `b`. It stopped")
    assert diagnosed([LOOK], **tests).diagnosis.kind == "tests"


EDIT, PASSING = sh("sed -i s/a/b/ a.py"), sh("pytest", "3 passed")


@pytest.mark.parametrize(
    ("steps", "kind", "position"),
    [
        ([EDIT, sh("pytest | tail", "1 failed"), sh("git diff")], "check", 2),
        ([PASSING, EDIT, sh("rm notes.txt")], "unchecked", 2),
        ([EDIT, sh("python reproduce.py")], "guess", 3),
        ([sh("apt-get install x"), EDIT, PASSING], "guess", 4),
    ],
)
def test_on_code_only_the_last_check_is_compared(steps, kind, position):
    scored = diagnosed(steps, *[[sh("pip install y"), EDIT, PASSING]] * 3)
    assert (scored.diagnosis.kind, scored.diagnosis.position) == (kind, position)
    assert "changed nothing" not in scored.verdict


def test_a_missing_check_is_no_cause_where_successes_ran_none():
    assert diagnosed([EDIT], [EDIT], [EDIT], [EDIT, PASSING]).diagnosis.certainty == "guess"


def test_another_customer_under_the_same_task_name_is_not_compared():
    def served(order):
        return [refund(order, cue=f"Refund {order}")]

    scored = diagnosed(served("B-2222"), served("A-1111"), served("A-1111"))
    assert (scored.diagnosis.certainty, scored.diagnosis.compared) == ("guess", ())
    mistaken = [refund("B-2222", cue="Refund A-1111, not B-2222")]
    assert diagnosed(mistaken, served("A-1111"), served("A-1111")).diagnosis.certainty == "sure"


def test_two_runs_align_on_their_calls_then_on_their_actions():
    known = graph_of([run([MUSE, LOOK, refund("A-17")]), run([LOOK, refund(), HAND_OVER])])
    ours, theirs = (known.trajectory(each.id).steps for each in known.runs)
    assert [
        (p.step and p.step.position, p.other and p.other.position, p.same, p.arguments)
        for p in align(ours, theirs)
    ] == [
        (1, None, False, ()),
        (2, 1, True, ()),
        (3, 2, False, ("note", "order")),
        (None, 3, False, ()),
    ]
