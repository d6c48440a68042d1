import ctypes
import random
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aiobr_graph.model.runs import Step
from tests.prediction.worlds import Taught, run


def test_two_runs_are_enough_to_tell_two_goals_apart():
    taught = Taught([run("Refund an order", "find", "refund"), run("Track it", "find", "track")])
    assert taught.first("Refund my order") == "find"
    assert taught.first("Refund my order", "find") == "refund"
    assert taught.first("Track my parcel", "find") == "track"
    assert taught.first("Track my parcel", "find", "track") is None


@pytest.mark.parametrize(
    "cues",
    [
        ("Please give my money back", "Send another one", "I want my money back now"),
        ("我想退款，谢谢", "请帮我换货", "麻烦给我退款吧"),
        ("Верните деньги", "Замените товар", "верните мне деньги"),
        ("ขอคืนเงินครับ", "ขอเปลี่ยนสินค้า", "อยากได้คืนเงิน"),
    ],
)
def test_the_cue_decides_in_any_script(cues):
    runs = [run("?", "find", Step(f"tool{n % 2}", cue=cues[n % 2])) for n in range(7)]
    runs += [run("?", "find", Step("tool1", cue=cues[1]))] * 2
    assert Taught(runs).first("?", "find", cue=cues[2]) == "tool0"


def test_the_last_result_decides_even_against_the_commoner_and_luckier_branch():
    rng = random.Random(0)

    def found(state):
        return Step("find", result={"state": state, "total": rng.randrange(900)})

    runs = []
    for _ in range(150):
        state, tool, rate = ("paid", "refund", 0.95) if rng.random() < 0.8 else ("due", "deny", 0.5)
        outcome = "success" if rng.random() < rate else "failure"
        runs.append(run("Refund", found(state), tool, outcome=outcome))
    taught = Taught(runs)
    assert taught.first("Refund", found("paid")) == "refund"
    assert taught.first("Refund", found("due")) == "deny"


def test_a_list_is_worked_through_to_its_end():
    def steps(seed, length):
        ids = [f"ORD{seed}{n}X" for n in range(length)]
        reads = [Step("read", arguments={"id": each}, result={"id": each}) for each in ids]
        return [Step("list", result={"orders": ids}), *reads]

    taught = Taught([run("Sum up", *steps(n + 10, 1 + n % 6), "report") for n in range(36)])
    for length in (2, 5):
        assert taught.first("Sum up", *steps(77, length)[:-1]) == "read"
        assert taught.first("Sum up", *steps(77, length)) == "report"


def chatty_runs(cues=True):
    def said(text):
        return text if cues else None

    return [
        run(
            goal,
            Step("find", cue=said(f"{goal}\nIt is order {n}"), result={"paid": True}),
            Step(tool, cue=said("Yes, go ahead"), result={"done": True}),
            closing_cue=said("Thanks, bye"),
        )
        for n in range(6)
        for goal, tool in (("Refund it", "refund"), ("Track it", "track"))
    ]


@pytest.mark.parametrize("taught_cues", [True, False])
@pytest.mark.parametrize("cue", ["Yes, go ahead", None])
@pytest.mark.parametrize("result", [{"paid": True}, None])
def test_cues_and_results_may_be_missing_on_either_side(taught_cues, cue, result):
    taught = Taught(chatty_runs(taught_cues))
    best = taught.suggest("Track it", Step("find", result=result), cue=cue)[0]
    assert best.trigger == "track"
    assert best.probability > 0.6


def test_the_first_cue_may_hold_the_goal_or_not():
    taught = Taught(chatty_runs())
    whole = taught.suggest("Track it", cue="Track it\nIt is order 9")
    assert whole == taught.suggest("Track it", cue="It is order 9")


def test_the_closing_cue_is_the_cue_for_stopping():
    runs = [run("Help", "find", closing_cue="Thanks, bye")] * 5
    runs += [run("Help", "find", Step("find", cue="One more"), closing_cue="Thanks, bye")] * 3
    taught = Taught(runs)
    assert taught.first("Help", "find", cue="Thanks, bye") is None
    assert taught.first("Help", "find", cue="One more") == "find"


def test_what_succeeded_beats_what_was_usually_done():
    runs = [run("Fix it", "look", "reboot", outcome="failure")] * 30
    runs[5:5] = [run("Fix it", "look", "patch")] * 3
    best = Taught(runs).suggest("Fix it", "look")[0]
    assert best.trigger == "patch"
    assert {name.rpartition("/")[2] for name in best.evidence} == set("567")


def test_a_habit_that_stops_working_is_dropped_for_its_own_goal_only():
    runs = [run("Fix the printer", "look", "reboot"), run("Fix the mail", "look", "reboot")] * 40
    assert Taught(runs).first("Fix the printer", "look") == "reboot"
    runs += [run("Fix the printer", "look", "reboot", outcome="failure")] * 6
    runs += [run("Fix the printer", "look", "patch"), run("Fix the mail", "look", "reboot")] * 2
    taught = Taught(runs)
    assert taught.first("Fix the printer") == "look"
    assert taught.first("Fix the printer", "look") == "patch"
    assert taught.first("Fix the mail", "look") == "reboot"


def test_an_agent_that_only_takes_the_first_suggestion_recovers_from_a_change():
    tools = {"Fix the printer": "reboot", "Restore mail": "patch"}

    def attempt(goal, tool):
        return run(goal, "look", tool, outcome="success" if tools[goal] == tool else "failure")

    runs = [attempt(goal, tool) for goal in tools for tool in ("reboot", "patch")] * 3
    runs += [attempt(goal, tool) for goal, tool in tools.items()] * 25
    tools["Fix the printer"] = "patch"
    for _ in range(4):
        taught = Taught(runs)
        runs += [attempt(goal, taught.first(goal, "look")) for goal in tools] * 4
    assert {each.outcome for each in runs[-16:]} == {"success"}


def test_runs_of_other_goals_do_not_age_a_rare_one():
    runs = [run("Close my account", "find", "close")] * 3
    runs += [run(f"Track parcel {n}", "find", "track") for n in range(300)]
    assert Taught(runs).first("Close my account", "find") == "close"


def test_without_outcomes_a_step_that_works_beats_one_that_errs():
    runs = [run("Get it", Step("old_api", error="gone"), outcome="unknown")] * 12
    runs += [run("Get it", "new_api", outcome="unknown")] * 4
    taught = Taught(runs)
    assert taught.first("Get it") == "new_api"
    assert taught.assess("Get it", "new_api").probability is None


def test_events_are_never_suggested():
    alarm = Step("alarm", transition_type="event")
    found = Taught([run("Watch", "arm", alarm, "call")] * 4).suggest("Watch", "arm")
    assert "alarm" not in [each.trigger for each in found]


def test_tools_too_many_for_the_policy_are_still_suggested():
    taught = Taught([run(f"Job {n % 150}", "start", f"tool{n % 150}") for n in range(300)])
    assert all(taught.first(f"Job {n}", "start") == f"tool{n}" for n in range(0, 150, 7))


def test_pitfalls_count_errors_of_one_kind_together_and_look_ahead():
    runs = [run("Pay", "find", Step("pay", error=f"Card '{n}x' is {n} short")) for n in range(3)]
    runs += [run("Pay", "find", Step("pay", error="余额不足")), run("Pay", "find", "pay", "thank")]
    found = {each.trigger: each.pitfalls for each in Taught(runs).suggest("Pay")}
    assert [str(each) for each in found["pay"]] == [
        "pay: Card '2x' is 2 short (3 of 5 calls)",
        "pay: 余额不足 (1 of 5 calls)",
    ]
    assert found["find"] == found["pay"]
    assert found["thank"] == found[None] == ()


def mixed_runs(count, seed=0):
    rng = random.Random(seed)
    return [
        run("Ship", "pack", tool, outcome="success" if rng.random() < rate else "failure")
        for _ in range(count // 2)
        for tool, rate in (("post", 0.8), ("drop", 0.3))
    ]


def test_intervals_cover_the_true_rates_and_narrow_with_evidence():
    covered = []
    for seed in range(15):
        taught = Taught(mixed_runs(60, seed))
        for tool, rate in (("post", 0.8), ("drop", 0.3)):
            found = taught.assess("Ship", "pack", tool)
            covered.append(found.low <= rate <= found.high)
    assert sum(covered) >= 27
    few, many = (Taught(mixed_runs(n)).assess("Ship", "pack", "post") for n in (10, 200))
    assert (few.support, many.support) == (10, 200)
    assert many.high - many.low < (few.high - few.low) / 2


def test_repeats_of_one_task_count_for_less_than_new_tasks():
    def width(task_of):
        outcomes = ["success" if n // 10 % 2 else "failure" for n in range(100)]
        runs = [run("Go", "go", outcome=each, task=task_of(n)) for n, each in enumerate(outcomes)]
        found = Taught(runs).assess("Go", "go")
        return found.high - found.low

    assert width(lambda n: str(n // 10)) > 2 * width(str)


@pytest.mark.parametrize("outcome", ["success", "failure"])
def test_one_outcome_only_still_gives_advice_and_no_certainty(outcome):
    taught = Taught([run("Go", "walk", outcome=outcome)] * 20)
    found = taught.assess("Go", "walk")
    assert 0 < found.low < found.probability < found.high < 1
    assert abs(found.probability - (outcome == "success")) < 0.1
    assert taught.first("Go") == "walk"


class Litter(ctypes.Structure):
    _fields_ = [("words", ctypes.c_uint32 * 16_384)]


@pytest.mark.filterwarnings("error")
def test_what_other_code_left_on_the_stack_gives_no_warning():
    """OpenBLAS's AVX-512 product of singles reads unset stack memory at five columns."""
    signalling_nans = Litter((0x7FA00000,) * 16_384)
    libc = ctypes.CDLL(None)

    def litter(frame, event, argument):
        libc.getpid(signalling_nans)
        return litter

    before = sys.gettrace()
    sys.settrace(lambda frame, *_: litter if "fitting" in frame.f_code.co_filename else None)
    try:
        taught = Taught([run("Go far"), run(None)])
    finally:
        sys.settrace(before)
    assert taught.assess("Go").support == 2


texts = st.none() | st.text(max_size=12)
payloads = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e308, 1e308) | st.text(max_size=40),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)
steps = st.builds(
    Step, st.sampled_from("abc"), arguments=payloads, result=payloads, error=texts, cue=texts
)
runs = st.builds(
    lambda goal, steps, outcome: run(goal, *steps, outcome=outcome),
    texts,
    st.lists(steps, max_size=3),
    st.sampled_from(["success", "failure", "unknown"]),
)


@pytest.mark.filterwarnings("error")
@settings(max_examples=60)
@given(st.lists(runs, min_size=1, max_size=4), runs, texts)
def test_any_runs_give_a_ranked_distribution_with_true_evidence(past, asked, cue):
    taught = Taught(past)
    found = taught.suggest(asked.goal, *asked.steps, cue=cue)
    shares = [each.probability for each in found]
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) == pytest.approx(1, abs=1e-4)
    for each in found:
        assert each.evidence
        for name in each.evidence:
            cited = past[int(name.rpartition("/")[2])]
            assert each.trigger in [*(step.trigger for step in cited.steps), None]
    verdict = taught.assess(asked.goal, *asked.steps)
    assert verdict.support == sum(each.outcome != "unknown" for each in past)
    assert not verdict.support or 0 <= verdict.low <= verdict.probability <= verdict.high <= 1
