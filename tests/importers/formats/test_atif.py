import json

import pytest

from tests.importers.log_samples import TURNS, Call, Turn, atif, claude_code, jsonl, read

ERRAND = [Turn("find it", "", (Call("1", "look", {}, "here"),))]


def write(file, value):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(value))


@pytest.mark.parametrize(
    ("extra", "status"),
    [
        ({"error": "no"}, "error"),
        ({"status": "DONE", "exit_code": 2}, "error"),
        ({"metadata": {"exitCode": 1}}, "error"),
        ({"success": False}, "error"),
        ({"error": None, "exit_code": 0}, "ok"),
    ],
)
def test_failure_that_a_converter_kept_in_extra_is_one(extra, status):
    trajectory = atif(ERRAND)
    trajectory["steps"][1]["observation"]["results"][0]["extra"] = extra
    assert read([trajectory])[0].steps[0].status == status


@pytest.mark.parametrize("named", [{"source_call_id": "1"}, {}])
def test_result_may_come_in_a_later_step_of_the_agents(named):
    trajectory = atif([*ERRAND, Turn("", "Waiting.")])
    del trajectory["steps"][1]["observation"]
    trajectory["steps"][2]["observation"] = {"results": [{"content": "late", **named}]}
    assert [step.result for step in read([trajectory])[0].steps] == ["late"]


def test_what_came_back_from_an_action_in_the_text_is_kept():
    typed = json.dumps({"commands": [{"keystrokes": "ls\n"}]})
    trajectory = atif([Turn("go", typed), Turn("", "<function=ls>")])
    for step, output in zip(trajectory["steps"][1:], ("a.txt", "b.txt"), strict=True):
        step["observation"] = {"results": [{"content": output}]}
    (run,) = read([trajectory])
    assert [(s.arguments, s.result) for s in run.steps] == [({"keystrokes": "ls\n"}, "a.txt")]
    assert run.closing_cue == "b.txt"


def test_continuation_joins_its_trajectory_and_one_imported_apart_is_then_retracted(
    ledger, tmp_path
):
    head, rest = tmp_path / "logs/trajectory.json", tmp_path / "logs/trajectory.cont-1.json"
    write(head, atif(TURNS[:1], continued_trajectory_ref=rest.name))
    write(rest, atif(TURNS[1:]))
    for file in (head, rest):
        ledger.import_files(file)
    report = ledger.import_files(tmp_path / "logs")
    assert (report.files, ledger.import_files(head, rest).unchanged) == (2, 1)
    assert [(run.steps, run.goal) for run in ledger.runs() if not run.retracted] == [
        (4, TURNS[0].cue)
    ]


@pytest.mark.parametrize(
    ("home", "result", "task"),
    [
        ("", {"verifier_result": {"rewards": {"accuracy": 1.0}}}, "sort"),
        ("", {"verifier_result": None}, "sort"),
        ("steps/two", {"step_results": [{"step_name": "two"}]}, "sort/two"),
    ],
)
def test_harbor_trial_gives_task_and_outcome_and_its_native_log_is_no_second_run(
    ledger, tmp_path, home, result, task
):
    trial = tmp_path / "job/sort__x"
    write(trial / "result.json", {"task_name": "sort", **result})
    write(trial / home / "verifier/reward.txt", int(not result.get("verifier_result")))
    write(trial / home / "agent/trajectory.json", atif())
    (trial / home / "agent/claude-code.txt").write_text(jsonl(claude_code()), encoding="utf-8")
    report = ledger.import_files(tmp_path / "job")
    assert [(run.task, run.outcome) for run in ledger.runs()] == [(task, "success")]
    assert any("Harbor" in notice for notice in report.notices)
