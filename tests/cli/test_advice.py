import json

import pytest


@pytest.fixture
def runs(ledger):
    ids = []
    for n in range(6):
        with ledger.run(f"Refund order {n}") as run:
            run.step("find")
            run.step("refund", error="needs a \x1b[2Jreason" if n % 2 else None)
            run.finish("failure" if n % 2 else "success")
        ids.append(run.id)
    ledger.evolve()
    return ids


def test_suggest_shows_evidence_and_pitfalls_as_harmless_text(aiobr, runs):
    lines = aiobr("suggest", "Refund order 9", "--step", "find").stdout.splitlines()
    assert lines[1].startswith("refund ")
    assert runs[4].split("/", 1)[1] in lines[1]
    assert lines[-1] == r"  refund: needs a \x1b[2Jreason (3 of 6 calls)"


def test_suggest_goes_on_from_a_stored_run(aiobr, runs):
    assert aiobr("suggest", "--run", runs[0]).stdout.splitlines()[1].startswith("(stop)")
    (best,) = json.loads(
        aiobr("suggest", "--run", runs[0], "--limit", 1, "--format", "json").stdout
    )
    assert list(best) == ["trigger", "probability", "evidence", "pitfalls", "action"]
    assert best["trigger"] is None
    assert aiobr("suggest").exit_code == 2


def test_assess_gives_an_interval_for_a_stored_run(aiobr, runs):
    assert "from 6 labelled runs" in aiobr("assess", runs[0]).stdout
    found = json.loads(aiobr("assess", runs[1], "--format", "json").stdout)
    assert found["low"] < found["probability"] < min(found["high"], 0.5)
    assert aiobr("assess", "no-such-run").exit_code == 2


def test_evaluate_lists_each_method(aiobr, runs):
    lines = aiobr("evaluate", "--folds", 3, "--format", "csv").stdout.splitlines()
    assert lines[:2] == ["measure,method,value,cases", "next step,suggest,1.0,6"]
    assert "commonest tool" in aiobr("evaluate").stdout


def test_with_nothing_learned_each_command_says_what_it_needs(aiobr, ledger):
    with ledger.run("Only run") as run:
        run.step("find")
    for words, hint in (
        (["suggest", "Refund"], "aiobr evolve"),
        (["assess", run.id], "aiobr label"),
        (["evaluate"], "two or more tasks"),
    ):
        result = aiobr(*words)
        assert (result.exit_code, result.stdout) == (0, "")
        assert hint in result.stderr
    assert json.loads(aiobr("suggest", "Refund", "--format", "json").stdout) == []
