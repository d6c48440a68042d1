import json
import os
import shutil
import subprocess
import tracemalloc
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from aiobr_graph import UnreadableError
from aiobr_graph.files import limits
from aiobr_graph.files.sources import find_sources
from aiobr_graph.importers.readers import read_log
from tests.importers.log_samples import read

EVAL = {"run_id": "r", "task_id": "t", "task": "sums", "model": "lab/m"}
real = pytest.mark.needs("inspect", "unshare")


def sample(**fields):
    return {"id": 1, "epoch": 1, "input": "Add", "target": "SECRET"} | fields


def log(*samples, **evaluation):
    return {"eval": EVAL | evaluation, "samples": list(samples)}


def archive(file, *samples, header="header.json"):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr(header, json.dumps({"eval": EVAL}))
        for each in samples:
            packed.writestr(f"samples/{each['id']}_epoch_1.json", json.dumps(each))
    return file


def model_event(asked, words, calls=(), **usage):
    reply = {"role": "assistant", "content": words, "tool_calls": list(calls)}
    output = {"choices": [{"message": reply}], "usage": usage or {"output_tokens": 1}}
    request = [{"role": "user", "content": asked}]
    return {"event": "model", "model": "lab/m", "input": request, "output": output}


def runs_in(folder):
    return [run for source in find_sources([folder]) for run in read_log(source)]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A folder with the logs that Inspect wrote in `eval`, and their conversions in `json`."""
    folder = tmp_path_factory.mktemp("inspect")
    shutil.copy(Path(__file__).with_name("inspect_tasks.py"), folder)
    for words in (
        "eval inspect_tasks.py --display none --log-dir eval",
        "log convert eval --to json --output-dir json",
    ):
        command = ["unshare", "-rn" if os.geteuid() else "-n", "inspect", *words.split()]
        environment = {"HOME": str(folder), "PATH": os.environ["PATH"]}
        subprocess.run(command, cwd=folder, env=environment, check=True, timeout=300)
    return folder


@pytest.fixture(scope="module")
def by_task(written):
    return {run.task: run for run in runs_in(written / "eval")}


@real
def test_calls_have_their_whole_texts_their_failures_and_their_exit_codes(by_task):
    run, long = by_task["plain/tools"], "long " * 100
    assert [(s.trigger, s.status, s.error or s.result) for s in run.steps] == [
        ("echo", "ok", long),
        ("echo", "error", "cannot say that"),
        ("bash", "error", "Exit code 3\nno"),
        ("bash", "ok", "Error: only printed\n"),
        ("erase", "cancelled", "Automatic decision."),
        ("unheard_of", "error", "Tool unheard_of not found"),
        ("echo", "ok", "ask a model"),
    ]
    assert (run.goal, run.answer, run.steps[0].arguments) == ("tools", "Done.", {"text": long})
    assert [step.result for step in by_task["outside/help"].steps] == ["ran echo", "ran submit"]


@real
def test_tokens_are_the_solvers_and_its_tools_but_not_the_graders(by_task):
    run = by_task["plain/tools"]
    assert [step.output_tokens for step in run.steps] == [5, None, 5, 5, 5, 5, 5]
    kinds = (run.input_tokens, run.cache_read_tokens, run.cache_write_tokens, run.output_tokens)
    assert (run.model, kinds) == ("mockllm/scripted", (800, 400, 80, 40))


@real
def test_scores_limits_and_errors_say_how_a_run_ended(by_task):
    expected = {
        "plain/tools": ("success", 1, None),
        "plain/half": ("failure", 0.5, None),
        "plain/none": ("failure", 0, None),
        "plain/number": ("failure", 0.25, None),
        "plain/endless": ("failure", 0, "limit"),
        "plain/crash": ("unknown", None, "crash"),
        "plain/broken": ("unknown", None, None),
        "timed/slow": ("unknown", None, "timeout"),
    }
    runs = {task: by_task[task] for task in expected}
    assert {task: (r.outcome, r.reward, r.ended_by) for task, r in runs.items()} == expected


@real
def test_agent_in_a_tool_is_a_run_with_a_parent_and_no_target_is_kept(written, by_task):
    runs = runs_in(written / "eval")
    for task, triggers in (("delegate", 3), ("hand_over", 2)):
        parent = by_task[f"agents/{task}"]
        (child,) = (run for run in runs if run.parent_id == parent.id)
        assert ([step.trigger for step in child.steps], child.tokens) == (["echo", "submit"], 330)
        assert (len(parent.steps), parent.tokens) == (triggers, 495)
    assert "SECRET" not in repr(runs)


@real
def test_both_forms_give_the_same_runs_and_epochs_are_attempts_at_one_task(written, ledger):
    forms = [{r.id: replace(r, line=1) for r in runs_in(written / f)} for f in ("eval", "json")]
    assert forms[0] == forms[1]
    assert ledger.import_files(written / "eval").trajectories == 20
    assert ledger.import_files(written / "json").unchanged == 20
    assert len(ledger.runs(task="plain/tools")) == 2


@pytest.mark.parametrize(
    ("scores", "headline", "reward"),
    [
        ({"a": True, "b": "I"}, None, 1),
        ({"a": "C", "b": "no"}, {"scorer": "b"}, 0),
        ({"a": {"style": 0.2, "right": "C"}}, {"score": "right"}, 1),
        ({"a": "0.7"}, None, 0.7),
        ({"a": float("nan")}, None, None),
        ({"a": "splendid"}, None, None),
        ({"a": [1, 0]}, None, None),
    ],
)
def test_reward_is_the_headline_score_or_else_the_first(scores, headline, reward):
    scored = sample(scores={name: {"value": value} for name, value in scores.items()})
    (run,) = read([log(scored, headline_metric=headline)])
    assert (run.reward, run.outcome == "unknown") == (reward, reward is None)


def test_early_log_has_no_spans_and_counts_cached_tokens_in_the_input():
    counts = {"input_tokens": 90, "input_tokens_cache_read": 60, "output_tokens": 10}
    asking = model_event("Add", "", [{"id": "c", "function": "ask"}], total_tokens=100, **counts)
    inner = model_event("Help", "", [{"id": "d", "function": "add"}]) | {"tools": [{"name": "add"}]}
    events = [
        asking,
        {"event": "approval", "approver": "human", "call": {"id": "d"}},
        {"event": "tool", "id": "c", "function": "ask", "result": "attachment://1"}
        | {"events": [inner, {"event": "tool", "id": "d", "error": {"type": "approval"}}]},
        model_event("Is it SECRET?", "GRADE: C") | {"output": {}},
        {"event": "step", "action": "begin", "type": "scorer"},
        model_event("Is it SECRET?", "GRADE: C"),
    ]
    kept = [{"role": "assistant", "content": ""}]
    run, child = read([log(sample(events=events, messages=kept, attachments={"1": "three"}))])
    assert (run.input_tokens, run.cache_read_tokens, run.tokens) == (30, 60, 100)
    assert (run.steps[0].result, child.steps[0].cancelled_by) == ("three", "user")
    assert "SECRET" not in repr(run)


def test_sample_without_events_is_read_from_its_messages():
    messages = [
        {"role": "user", "content": "Add"},
        {"role": "assistant", "content": "", "tool_calls": [{"id": "c", "function": "add"}]},
        {"role": "tool", "tool_call_id": "c", "error": {"type": "parsing", "message": "no x"}},
    ]
    (run,) = read([log(sample(messages=messages, model_usage={"lab/m": {"input_tokens": 9}}))])
    assert ([step.error for step in run.steps], run.tokens) == (["no x"], 9)


def test_log_that_grew_or_was_scored_again_corrects_its_runs(ledger, tmp_path):
    file = tmp_path / "a.eval"
    ledger.import_files(archive(file, sample(), header="_journal/start.json"))
    for value, outcome in (("I", "failure"), ("C", "success")):
        ledger.import_files(archive(file, sample(scores={"a": {"value": value}}), sample(id=2)))
        outcomes = {run.task: run.outcome for run in ledger.runs()}
        assert (len(ledger.runs()), outcomes) == (2, {"sums/1": outcome, "sums/2": "unknown"})


def test_archive_is_held_one_sample_at_a_time(tmp_path):
    samples = (sample(id=n, store={"notes": "x" * 500_000}) for n in range(40))
    file = archive(tmp_path / "a.eval", *samples)
    tracemalloc.start()
    runs, peak = runs_in(file), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(runs) == 40 and peak < 6_000_000


def test_faults_of_an_archive_are_named_and_nothing_of_it_is_stored(ledger, tmp_path, monkeypatch):
    file = archive(tmp_path / "a.eval", sample(), sample(id=2, messages=7))
    with pytest.raises(UnreadableError, match=r"a.eval:2 .*messages is a number"):
        ledger.import_files(file)
    file.write_bytes(file.read_bytes()[:-30])
    with pytest.raises(UnreadableError, match=r"a\.eval  is a damaged or unfinished zip"):
        ledger.import_files(file)
    monkeypatch.setattr(limits, "MAX_CHARACTERS", 1000)
    for size, cause in ((2000, r"1_epoch_1\.json  is larger"), (10**6, "200 times its size")):
        with pytest.raises(UnreadableError, match=cause):
            ledger.import_files(archive(file, sample(input="x" * size)))
    assert ledger.runs() == []


def test_public_logs_have_their_known_samples_and_calls(shared, ledger):
    report = ledger.import_files(shared / "data/formats/inspect")
    assert (report.trajectories, report.transitions) == (2 + 26 + 1 + 4, 2 + 23 + 4)
    assert "unknown" not in {run.outcome for run in ledger.runs(limit=99)}
