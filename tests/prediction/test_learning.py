import io
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from aiobr_graph.model.errors import LedgerError
from aiobr_graph.model.runs import Step
from aiobr_graph.prediction import sample
from aiobr_graph.prediction.learned_model import load
from aiobr_graph.prediction.learning import learn
from tests.prediction.worlds import Taught, graph_of, run


def errands(count):
    return [
        run(
            f"Errand {n % 3} for Zebedee",
            Step(f"tool{n % 3}", result={"owner": "Zebedee", "n": n % 5}, cue=f"Do {n % 2} now"),
            outcome="failure" if n % 4 == 0 else "success",
        )
        for n in range(count)
    ]


def test_the_same_runs_give_the_same_bytes_in_any_process():
    code = (
        "import sys; from tests.prediction.test_learning import *; "
        "sys.stdout.buffer.write(learn(graph_of(errands(40))))"
    )
    other = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | {"PYTHONHASHSEED": "7"},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        check=True,
    )
    assert other.stdout == learn(graph_of(errands(40)))


def test_what_is_stored_is_plain_arrays_without_the_words_of_goals_or_results():
    learned = learn(graph_of(errands(10)))
    with np.load(io.BytesIO(learned), allow_pickle=False) as arrays:
        assert {arrays[name].dtype.kind for name in arrays} <= set("fiu")
    assert b"zebed" not in learned.lower()


def test_a_large_ledger_reuses_its_fit_and_gets_the_same_bytes():
    runs, reads = errands(1000), []
    before = learn(graph_of(runs))
    runs += [run("Water the plants", "water")] * 10
    after = learn(graph_of(runs, reads), before)
    assert len(reads) == 10
    assert after == learn(graph_of(runs))
    assert Taught(runs, after).first("Water the plants") == "water"


@pytest.mark.parametrize(
    "change",
    [{"outcome": "failure"}, {"closing_cue": "Bye"}, {"steps": (Step("tool1", result=7),)}],
)
def test_an_amended_run_is_learned_anew(change):
    runs = errands(12)
    before = learn(graph_of(runs))
    runs[1] = replace(runs[1], **change)
    assert learn(graph_of(runs), before) == learn(graph_of(runs)) != before


@pytest.mark.parametrize("cut", [0, 3, 200, -30])
def test_damaged_bytes_are_refused_and_do_not_stop_learning(cut):
    learned = learn(graph_of(errands(4)))
    with pytest.raises(LedgerError, match="aiobr evolve"):
        load(learned[:cut])
    assert learn(graph_of(errands(4)), learned[:cut]) == learned


def test_the_sample_is_bounded_and_keeps_the_newest_the_labelled_and_a_spread_of_the_old():
    runs = [run("Go", "go", outcome="unknown" if n % 997 else "success") for n in range(20_020)]
    outlines = graph_of(runs).runs
    fitted, waiting = sample.split(outlines)
    assert len(fitted) <= 2001
    assert fitted[-500:] + waiting == outlines[-520:]
    assert sum(each.outcome == "success" for each in fitted) == 21
    assert {(each.version - 1) // 1000 for each in fitted} == set(range(20))


def test_a_very_long_run_gives_a_bounded_number_of_decisions():
    steps = [Step(("edit", "test")[n % 2], result=f"line {n}") for n in range(2000)]
    learned = learn(graph_of([run("Refactor", *steps, "commit")] * 2))
    assert len(load(learned).fit.cases.precedents.run) == 200
    assert Taught([run("Refactor", *steps, "commit")] * 2, learned).first("", *steps[:-1]) == "test"
