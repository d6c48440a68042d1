import random
from itertools import product

import pytest

from aiobr_graph.rules.counterfactuals.situations import decisions, survey_of
from aiobr_graph.rules.counterfactuals.world_models import empirical_forecast
from benchmarks import simulated_world as world
from tests.rules.score_worlds import advice, derive_branches, graph_of, simulated


def trials(rates, count, seed=0, goal="rotate the signing key {}"):
    rng = random.Random(seed)
    choices = [rng.choice(list(rates)) for _ in range(count)]
    return [
        (goal.format(rng.random()), ["look", *filter(None, [each])], rng.random() < rates[each])
        for each in choices
    ]


def test_a_lesson_names_the_goals_the_moment_the_choice_and_its_counts():
    runs = [(f"Rotate key {n}", ["look", "ab"[n % 2]], n % 2 == 0 and n > 0) for n in range(30)]
    triples, (lesson,) = derive_branches(graph_of(runs))
    assert lesson.content == (
        'For goals like "Rotate key …": after look succeeds, choose a rather than b. '
        "Comparable runs that succeeded: 14 of 15 with a, against 0 of 15 with b."
    )
    assert (lesson.trigger, len(lesson.evidence), lesson.world_version) == ("a", 30, 60)
    assert len(lesson.derived_from) == 2
    assert {f"<{each}>" for each in lesson.derived_from} <= {subject for subject, _, _ in triples}


def test_a_lesson_keeps_its_iri_as_its_counts_grow():
    runs = trials({"a": 0.9, "b": 0.2}, 200)
    (early,), (late,) = advice(runs[:100]), advice(runs)
    assert early.id == late.id
    assert early.content != late.content


def test_stopping_can_be_the_better_branch():
    (lesson,) = advice(trials({None: 0.9, "meddle": 0.2}, 100))
    assert lesson.trigger is None
    assert "stop rather than go on to meddle" in lesson.content


def test_the_second_best_choice_gets_no_lesson():
    (lesson,) = advice(trials({"a": 0.9, "b": 0.5, "c": 0.1}, 300))
    assert "choose a rather than b or c" in lesson.content


def test_a_few_runs_are_not_enough():
    assert not advice([("go", [choice], choice == "a") for choice in "ababab"])


def test_many_repeats_of_two_tasks_say_nothing_of_the_choice():
    runs = [("go", ["a"], True, "easy"), ("go", ["b"], False, "hard")] * 100
    assert not advice(runs)


def test_confounding_spread_over_many_rare_words_gives_no_lesson():
    words = ["".join(letters) for letters in product("bdfg", "aeiou", "lmnrs")]
    for seed in range(3):
        rng, runs = random.Random(seed), []
        for number in range(400):
            word = rng.randrange(len(words))
            hard = word % 2
            choice = "a" if rng.random() < (0.85 if hard else 0.15) else "b"
            goal = f"migrate the customer {words[word]} database {number}"
            runs.append((goal, [choice], rng.random() < (0.2 if hard else 0.8)))
        assert not advice(runs)


def test_a_choice_that_only_echoes_an_earlier_one_gets_no_lesson():
    rng, runs = random.Random(0), []
    for number in range(400):
        good = rng.random() < 0.5
        echo = "x" if rng.random() < (0.85 if good else 0.15) else "y"
        steps = ["good" if good else "bad", "check", echo]
        runs.append((f"job {number}", steps, rng.random() < (0.9 if good else 0.2)))
    assert [lesson.trigger for lesson in advice(runs)] == ["good"]


@pytest.mark.parametrize("runs_each", [8, 80])
def test_a_choice_that_is_better_for_many_kinds_of_goal_gives_one_lesson(runs_each):
    kinds = [f"{a}{b}ing {b}{a}ed {{}}" for a, b in product("bcdf", "aeio")]
    rates = {"a": 0.9, "b": 0.2}
    runs = [run for n, goal in enumerate(kinds) for run in trials(rates, runs_each, n, goal)]
    (lesson,) = advice(runs)
    assert lesson.trigger == "a"
    assert "other kinds" in lesson.content


def test_a_lesson_for_one_kind_of_goal_is_not_lent_to_others():
    runs = trials({"a": 0.9, "b": 0.1}, 300)
    for seed, goal in enumerate(["water plants {}", "feed cats {}", "sweep floors {}"]):
        runs += trials({"a": 0.5, "b": 0.5}, 20, seed, goal)
    (lesson,) = advice(runs)
    assert lesson.content.startswith('For goals like "rotate the signing key …":')


def test_the_lesson_turns_round_when_the_world_does():
    before, after = trials({"a": 0.85, "b": 0.3}, 600), trials({"a": 0.3, "b": 0.85}, 80, seed=1)
    assert [lesson.trigger for lesson in advice(before)] == ["a"]
    assert [lesson.trigger for lesson in advice(before + after)] == ["b"]


def test_shuffled_outcomes_seldom_give_a_lesson():
    runs, rng = simulated(world.history(0, 300)), random.Random(0)
    outcomes, misled = [outcome for _, _, outcome in runs], 0
    for _ in range(20):
        rng.shuffle(outcomes)
        misled += bool(advice([(*run[:2], end) for run, end in zip(runs, outcomes, strict=True)]))
    assert misled <= 2


@pytest.mark.parametrize("seed", range(3))
def test_in_the_simulated_world_the_best_fix_is_found_and_escalation_is_not_blamed(seed):
    episodes = world.history(seed, 1000)
    raw = {
        choice: [e.outcome == "success" for e in episodes if e.steps[1:2] == (world.Step(choice),)]
        for choice in world.PRECAUTIONS
    }
    escalated, noted = (sum(raw[choice]) / len(raw[choice]) for choice in world.PRECAUTIONS)
    assert escalated < noted - 0.1
    found = advice(simulated(episodes))
    for kind in world.KINDS:
        fixes = {each.trigger for each in found if kind in each.content} & set(world.FIXES)
        assert fixes == {world.best_fix(kind)}
    assert not [e for e in found if "than escalate" in e.content or "than take_notes" in e.content]


def test_in_the_simulated_world_intervals_cover_the_truth():
    covered = []
    for seed in range(5):
        episodes = world.history(seed, 400)
        survey = survey_of(graph_of(simulated(episodes)))
        for index in range(0, 400, 10):
            for _, after, _ in decisions(survey.runs[index]):
                situation = survey.by_group[survey.group_of[index]][after]
                for choice in situation.taken:
                    forecast = empirical_forecast(survey, situation, choice)
                    truth = world.true_success(episodes[index].ticket, after and after[0], choice)
                    covered += [forecast.low <= truth <= forecast.high] if forecast.support else []
    assert sum(covered) / len(covered) >= 0.9
