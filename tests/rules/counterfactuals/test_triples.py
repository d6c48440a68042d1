import os
import subprocess
import sys
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from aiobr_graph.model.runs import Step
from aiobr_graph.rdf.terms import AKU, RDF, by_subject, first, ntriples
from aiobr_graph.rdf.validation.shacl import violations
from benchmarks.simulated_world import history
from tests.rules.score_worlds import BASE, derive_branches, graph_of, simulated


def derived(runs):
    return derive_branches(graph_of(runs))[0]


def branches_after(runs, trigger):
    nodes = by_subject(derived(runs))
    return {
        first(node, AKU.alternative): node
        for node in nodes.values()
        if node.get(RDF.type) == [AKU.Projection]
        and first(nodes[node[AKU.branchesAt][0]], AKU.lastTrigger) == trigger
    }


def test_no_runs_give_nothing():
    assert derive_branches(graph_of([])) == ([], [])


def test_actions_decisions_and_the_end_are_scored_but_events_are_not():
    steps = [
        Step("a"),
        Step("rain", transition_type="event"),
        Step("b", transition_type="decision"),
    ]
    nodes = by_subject(derived([("go", steps, True)] * 2))
    assert f"<{BASE}run/0/2>" not in nodes
    before = [
        first(nodes[nodes[f"<{BASE}run/0{path}>"][link][0]], AKU.lastTrigger)
        for path, link in (("/1", AKU.situation), ("/3", AKU.situation), ("", AKU.finalSituation))
    ]
    assert before == [None, "rain", "b"]


def test_a_branch_keeps_its_own_rate_where_paths_meet_again():
    runs = [("go", ["look", way, "finish"], way == "good") for way in ["good", "bad"] * 9]
    branches = branches_after(runs, "look")
    assert first(branches["good"], AKU.expectedSuccess) == 0.95
    assert first(branches["bad"], AKU.expectedSuccess) == 0.05
    assert first(branches["good"], AKU.support) == 9


def test_stopping_is_a_branch_once_runs_have_stopped_there():
    runs = [("go", ["look", "act"], True)] * 2
    assert "(stop)" not in branches_after(runs, "look")
    stopping = branches_after(runs, "act")["(stop)"]
    assert (first(stopping, AKU.stopping), first(stopping, AKU.support)) == (True, 2)


def test_no_branch_is_stored_that_rests_on_one_run_or_on_no_outcome():
    assert derived([("go", ["look", "act"], True)]) == []
    assert branches_after([("go", ["look", "act"], None)] * 5, "look") == {}


def test_a_run_that_loops_counts_once():
    polling = branches_after([("go", ["poll"] * 9, True)] * 2, "poll")["poll"]
    assert first(polling, AKU.support) == 2


def test_repeats_of_few_tasks_give_a_wider_interval_than_as_many_tasks():
    def width(tasks):
        runs = [("go", ["act"], number % 2 == 0, str(number % tasks)) for number in range(40)]
        branch = branches_after(runs, None)["act"]
        return first(branch, AKU.high) - first(branch, AKU.low)

    assert width(4) > 2 * width(40)


def test_no_text_of_a_goal_reaches_the_graph():
    assert "printer" not in ntriples(derived(simulated(history(0, 100))))


def test_ten_more_runs_rewrite_few_triples():
    runs = simulated(history(1, 610))
    before, after = set(derived(runs[:600])), set(derived(runs))
    assert {predicate for _, predicate, _ in before - after} <= {
        *(AKU.expectedSuccess, AKU.low, AKU.high, AKU.support)
    }
    assert len(before - after) < len(before) / 10


def test_the_result_does_not_depend_on_the_hash_seed():
    code = (
        "from benchmarks.simulated_world import history\n"
        "from tests.rules.score_worlds import *\n"
        "print(ascii(derive_branches(graph_of(simulated(history(2, 500))))))"
    )
    first_run, second_run = (
        subprocess.run(
            [sys.executable, "-c", code],
            env={**os.environ, "PYTHONHASHSEED": seed},
            cwd=Path(__file__).parents[3],
            capture_output=True,
            check=True,
        ).stdout
        for seed in "12"
    )
    assert b"rather than" in first_run
    assert first_run == second_run


any_step = st.builds(
    Step,
    st.sampled_from(["a", "b", "(stop)", 'q"\n<>']),
    status=st.sampled_from(["ok", "error", "cancelled", "unknown"]),
    error=st.none() | st.text(max_size=8),
    transition_type=st.sampled_from(["action", "event"]),
)
any_run = st.tuples(
    st.text(max_size=8), st.lists(any_step, max_size=5), st.sampled_from([True, False, None])
)


@settings(max_examples=40)
@given(st.lists(any_run, min_size=1, max_size=10))
def test_any_runs_give_distinct_valid_triples_with_rates_inside_their_intervals(runs):
    triples = derived(runs * 2)
    assert len(set(triples)) == len(triples)
    assert not violations(ntriples(triples))
    for node in by_subject(triples).values():
        if AKU.expectedSuccess in node:
            assert first(node, AKU.low) <= first(node, AKU.expectedSuccess) <= first(node, AKU.high)
