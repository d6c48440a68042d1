import pytest

from aiobr_graph.model.runs import Step
from aiobr_graph.rules.diagnosis.alignment import align
from aiobr_graph.rules.scoring import Scorer
from tests.rules.worlds import graph_of, run

LOOK = Step("get_order", arguments={"order": "A-71"}, result={"order": "A-71"})
MUSE = Step("think", arguments={"thought": "hm"})
HAND_OVER = Step("transfer_to_human", arguments={"summary": "a long story " * 12})


def refund(order="A-71", items=("x", "y"), **fields):
    note = f"Refunded as {len(items)} items came back, which the customer has asked for {order}"
    return Step("refund", arguments={"order": order, "items": list(items), "note": note}, **fields)


def diagnosed(steps, *solved, task="t"):
    runs = [run(steps, False, task="t"), *(run(each, True, task=task) for each in solved)]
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
