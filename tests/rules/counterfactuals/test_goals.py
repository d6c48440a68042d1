import random

from hypothesis import given
from hypothesis import strategies as st

from aiobr_graph.rules.counterfactuals.situations import survey_of
from tests.rules.score_worlds import graph_of


def groups(runs):
    survey = survey_of(graph_of(runs))
    return [survey.group_of[index].id for index in range(len(runs))]


def of_goals(*goals):
    return groups([(goal, [], None) for goal in goals])


def test_goals_that_differ_in_names_ids_and_courtesies_are_alike():
    first, second, other = of_goals(
        "Hi! Please refund order 17 for Alice Smith", "refund order A-9 for Bob", "Cancel order 17"
    )
    assert first == second != other


def test_goals_in_a_script_without_spaces_are_compared():
    first, second, other = of_goals("请帮我取消订单17", "请帮我取消这个订单", "查询明天的天气")
    assert first == second != other


def test_runs_without_goals_form_one_group():
    first, second, other = of_goals("", "", "deploy the site")
    assert first == second != other


def test_repeats_of_a_task_are_alike_however_they_are_worded():
    first, second = groups([("fix my booking", [], None, "7"), ("wrong date!", [], None, "7")])
    assert first == second


def test_one_word_that_changes_outcomes_divides_a_group_and_an_idle_one_does_not():
    rng = random.Random(0)
    traits = [(rng.random() < 0.5, rng.choice(["red", "blue"])) for _ in range(200)]
    runs = [
        (
            f"ship the {colour} parcel {'abroad' * far}",
            ["ship"],
            rng.random() < (0.2 if far else 0.8),
        )
        for far, colour in traits
    ]
    found = set(zip(groups(runs), [far for far, _ in traits], strict=True))
    assert len(found) == len({group for group, _ in found}) == 2


@given(st.lists(st.lists(st.sampled_from(["red", "tea", "cup", "old", "map", "van"])), max_size=15))
def test_a_new_run_does_not_move_the_earlier_ones(goals):
    goals = [" ".join(words) for words in goals]
    assert of_goals(*goals)[:-1] == of_goals(*goals[:-1])
