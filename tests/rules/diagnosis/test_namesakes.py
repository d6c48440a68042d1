from hypothesis import given
from hypothesis import strategies as st

from aiobr_graph.rules.diagnosis.namesakes import own_task_keys


def apart(*runs):
    """Each run is its task, its ids and perhaps its log. Gives the own keys by the runs' places."""
    rows = [
        {"run": str(n), "key": task, "folder": None, "log": log[0] if log else None, "id": name}
        for n, (task, ids, *log) in enumerate(runs)
        for name in ids.split() or [None]
    ]
    return {int(run): key for run, key in own_task_keys(rows).items()}


def test_the_smaller_group_of_a_name_is_another_task():
    found = apart(("t", "bo"), ("t", "bo"), ("t", "ann"), ("t", "ann x"), ("t", "x"), ("t", ""))
    assert found.keys() == {0, 1} and found[0] == found[1] != "t"


def test_a_task_that_gets_new_ids_each_time_stays_one_task():
    assert not apart(("t", "a"), ("t", "b"), ("t", "c"))


def test_the_ids_of_a_standing_prompt_tell_nothing():
    assert not apart(*((f"t{n}", prompt) for n in range(5) for prompt in ("old", "new")))


def test_a_log_that_mostly_differs_is_not_trusted_with_the_rest():
    usual = [(f"t{n}", f"id{n}", "a.json") for n in range(5)]
    shuffled = [(f"t{n}", f"id{n + 1}", "b.json") for n in range(4)]
    assert apart(*usual, *shuffled, ("t4", "", "b.json")).keys() == set(range(5, 10))


@given(st.lists(st.tuples(st.sampled_from("tuv"), st.sampled_from(["", "a", "b c"])), max_size=12))
def test_runs_that_share_an_id_of_their_task_are_never_set_apart(runs):
    assert not apart(*((task, f"{task}-own {ids}") for task, ids in runs))
