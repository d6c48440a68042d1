"""`diff`, on simulated runs and on public ones."""

import json
import random
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiobr_graph import NotFoundError, UsageError
from aiobr_graph.report import diff_formats, diffs
from tests.importers.test_harbor import trial
from tests.web.parsed_page import Page
from tests.web.serving import serving


def attempt(ledger, model, task, won, *, error=None, scope=None, **ending):
    with ledger.run("Do it", task=task, model=model, tags=[f"{model}-tag"], scope=scope) as run:
        run.step("work", error=error)
        run.finish({True: "success", False: "failure", None: "unknown"}[won], **ending)
    return run


def regress(ledger, **options):
    """Of ten tasks, `b` loses eight to a time-out."""
    for number in range(10):
        attempt(ledger, "a", f"t{number}", True, tokens=100, **options)
        lost = {"error": "disk full", "ended_by": "timeout"} if number < 8 else {}
        attempt(ledger, "b", f"t{number}", not lost, tokens=300, **lost, **options)


def test_a_regression_is_worse_and_says_what_changed(ledger):
    regress(ledger)
    attempt(ledger, "b", "t9", None)
    attempt(ledger, "a", "only-a", False)
    found = ledger.diff("model:a", "tag:b-tag")
    assert (found.verdict, found.tasks, found.better) == ("worse", 10, [])
    assert found.worse == [f"t{number}" for number in range(8)]
    assert (found.difference, found.p_value < 0.05) == (pytest.approx(-0.8), True)
    assert (found.base.successes, found.base.unpaired, found.base.ungraded) == (10, 1, 0)
    assert (found.new.successes, found.new.failures, found.new.ungraded) == (2, 8, 1)
    assert found.new.low < 0.2 < found.new.high < found.base.low
    shifts = {each.name: each for each in found.shifts}
    for name, counts in {"timeout": (0, 8), "disk full": (0, 8), "tokens": (100, 300)}.items():
        assert (shifts[name].base, shifts[name].new, shifts[name].beyond_chance) == (*counts, True)
        assert {ledger.replay(run).model for run in shifts[name].runs} == {"b"}
    assert "work" not in shifts
    assert ledger.diff("model:b", "model:a").verdict == "better"


def test_check_fails_only_a_set_that_is_worse(ledger, aiobr):
    regress(ledger)
    assert aiobr("diff", "model:a", "model:b").exit_code == 0
    assert aiobr("diff", "model:b", "model:a", "--check").exit_code == 0
    gate = aiobr("diff", "model:a", "model:b", "--check", "--format", "json")
    found = json.loads(gate.stdout)
    assert (gate.exit_code, found["verdict"], found["tasks"], found["better"]) == (
        1,
        "worse",
        10,
        [],
    )
    markdown = aiobr("diff", "model:a", "model:b", "--format", "markdown").stdout
    assert markdown.startswith("### `model:b` does worse than `model:a`")
    assert "- `timeout`: 0 of 10 → 8 of 10 runs, beyond chance. Open: run/" in markdown


def test_many_attempts_at_one_task_count_as_one_task(ledger):
    for number in range(8):
        for _ in range(12 if number == 0 else 1):
            attempt(ledger, "a", f"t{number}", True)
            attempt(ledger, "b", f"t{number}", number > 0, failed_tests=["x"] * (number == 0))
    found = ledger.diff("model:a", "model:b")
    assert (found.verdict, found.worse) == ("unclear", ["t0"])
    assert "would likely have shown a difference of about" in diff_formats.summary(found)
    [test] = [each for each in found.shifts if each.kind == "test"]
    assert (test.name, test.task, test.base, test.new) == ("x", "t0", 0, 12)


def test_too_few_tasks_say_so(ledger):
    attempt(ledger, "a", "t", True)
    attempt(ledger, "b", "t", False)
    found = ledger.diff("model:a", "model:b")
    assert (found.verdict, found.detectable) == ("unclear", None)
    assert "So few tasks can show no difference" in diff_formats.summary(found)


def test_a_sub_agent_counts_for_its_run_and_a_retracted_run_for_nothing(ledger):
    attempt(ledger, "a", "t", True, tokens=10)
    ledger.retract(attempt(ledger, "a", "t", False).id)
    parent = attempt(ledger, "b", "t", True, tokens=10)
    with ledger.run("Help", model="b", parent=parent) as helper:
        helper.step("look")
        helper.finish(tokens=5)
    found = ledger.diff("model:a", "model:b")
    assert (found.base.failures, found.new.ungraded) == (0, 0)
    assert [(each.kind, each.base, each.new) for each in found.shifts] == [
        ("steps", 1, 2),
        ("tokens", 10, 15),
    ]


@pytest.mark.parametrize(
    ("new", "error", "words"),
    [
        ("b", UsageError, "write model:M, agent:A, tag:T or log:FOLDER"),
        ("model:", UsageError, "names no runs"),
        ("model:z", NotFoundError, "no run fits model:z; there are `model:a`"),
        ("log:z", NotFoundError, "none has a log"),
        ("tag:a-tag", UsageError, "have 1 run in common"),
        ("model:b", UsageError, "have no task in common"),
        ("model:c", UsageError, "no task with an outcome on both sides"),
    ],
)
def test_sets_that_cannot_be_compared_get_the_cause(ledger, aiobr, new, error, words):
    attempt(ledger, "a", "one", True)
    attempt(ledger, "b", "two", True)
    attempt(ledger, "c", "one", None)
    with pytest.raises(error, match=words):
        ledger.diff("model:a", new)
    assert aiobr("diff", "model:a", new, "--check").exit_code == 2


@pytest.mark.parametrize("imports", [["."], ["old", "older"], ["old older"]])
def test_log_names_any_folder_however_the_jobs_were_imported(ledger, tmp_path, imports):
    jobs = tmp_path / "jobs"
    trial(jobs / "old", "sort__1", reward=1)
    trial(jobs / "older", "sort__2", reward=0)
    for names in imports:
        ledger.import_files([jobs / name for name in names.split()])
    assert ledger.diff("log:old", "log:older/").worse == ["sort"]
    assert ledger.diff("log:sort__2", "log:old/sort__1").better == ["sort"]


def test_runs_stored_without_their_folder_gain_it_from_another_import(
    ledger, tmp_path, monkeypatch
):
    from aiobr_graph.importers.reading import Terms

    for name in ("a", "b"):
        trial(tmp_path / name, f"sort__{name}", reward=1)
    with monkeypatch.context() as earlier:
        earlier.setattr("aiobr_graph.importers.marks.code_stamp", lambda: 0)
        place_of = Terms.place_of
        earlier.setattr(Terms, "place_of", lambda *given: (None, place_of(*given)[1]))
        ledger.import_files(tmp_path / "a")
    ledger.import_files(tmp_path / "b")
    with pytest.raises(NotFoundError, match="import it again"):
        ledger.diff("log:a", "log:b")
    assert ledger.import_files(tmp_path / "a").amended == 1
    assert ledger.diff("log:a", "log:b").tasks == 1


def test_the_page_shows_it_and_what_runs_hold_stays_text(ledger, location):
    regress(ledger)
    attempt(ledger, "a", "<b>x</b>`", False)
    attempt(ledger, "b", "<b>x</b>`", True)
    with serving(location) as server:
        empty = Page(server, Page(server, "/").link("Diff"))
        assert ("option", {"value": "model:a"}) in empty.elements
        page = Page(server, "/diff", base="model:a", new="model:b")
        assert "model:b does worse than model:a" in page.text
        assert "<b>x</b>`: 0 of 1 → 1 of 1" in page.text and "<b>x" not in page.html
        assert "t0" in Page(server, page.listed("run")[0]).text
        refused = Page(server, "/diff", status=404, base="model:a", new="model:<i>")
        assert "no run fits model:<i>" in refused.text


def simulated(draw, tasks, attempts, rates):
    def runs(count, rate):
        return [{"outcome": "success" if draw.random() < rate else "failure"} for _ in range(count)]

    return [tuple(map(runs, attempts, rates(draw))) for _ in range(tasks)]


def is_called(pairs):
    return diffs._p_value(pairs, diffs._won) <= 0.05


EQUAL = {
    "tasks of any difficulty": lambda draw: [draw.betavariate(0.6, 0.6)] * 2,
    "easy tasks": lambda draw: [0.9, 0.9],
    "each has its own strengths": lambda draw: [draw.betavariate(0.3, 0.3) for _ in range(2)],
}


@pytest.mark.parametrize("world", EQUAL)
@pytest.mark.parametrize("attempts", [(1, 1), (5, 5), (1, 5)])
def test_simulated_equal_agents_are_told_apart_at_most_one_time_in_twenty(world, attempts):
    draw = random.Random(25)
    assert fmean(is_called(simulated(draw, 30, attempts, EQUAL[world])) for _ in range(500)) <= 0.05


@pytest.mark.parametrize("attempts", [(1, 1), (5, 5)])
def test_a_simulated_difference_of_the_size_that_unclear_names_is_mostly_found(attempts):
    draw = random.Random(25)

    def world(gain):
        return simulated(draw, 60, attempts, lambda d: [p := d.uniform(0, 0.6), p + gain])

    sizes = (diffs._detectable(w, diffs._gains(w, diffs._won)) for w in map(world, [0] * 30))
    size = fmean(sizes)
    assert 0.7 <= fmean(is_called(world(size)) for _ in range(200)) <= 0.98
    assert fmean(is_called(world(size / 2)) for _ in range(200)) < 0.5


OUTCOMES = st.lists(st.sampled_from(["success", "failure"]), min_size=1, max_size=4)


@given(st.lists(st.tuples(OUTCOMES, OUTCOMES), min_size=1, max_size=12))
def test_the_p_value_is_the_same_whichever_side_is_the_base(outcomes):
    pairs = [tuple([{"outcome": each} for each in side] for side in pair) for pair in outcomes]
    p_value = diffs._p_value(pairs, diffs._won)
    assert 0 < p_value <= 1
    assert p_value == pytest.approx(diffs._p_value([p[::-1] for p in pairs], diffs._won))


def test_on_public_support_runs_a_small_model_is_worse(ledger, shared):
    ledger.import_files(shared / "data" / "tau2-airline")
    found = ledger.diff("model:claude-opus-4-6", "model:ollama_chat/qwen2.5:7b")
    assert (found.verdict, found.tasks, found.base.successes) == ("worse", 50, 38)
    with pytest.raises(UsageError, match="same names, but their users gave other ids"):
        ledger.diff("model:claude-opus-4-6", "log:airline_toolorchestra.json")


def test_on_public_repeats_of_one_set_up_it_is_unclear(ledger, shared):
    jobs = sorted(job for job in (shared / "data" / "harbor-lemoncrow").iterdir() if job.is_dir())
    for job in jobs:
        ledger.import_files(job)
    first, second, third = (f"log:{job.name}" for job in jobs)
    found = ledger.diff(first, third)
    assert (found.verdict, len(found.better), len(found.worse)) == ("unclear", 7, 2)
    assert round(found.p_value, 2) == 0.18
    assert ledger.diff(first, second).verdict == ledger.diff(second, third).verdict == "unclear"
