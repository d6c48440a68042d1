import json
from collections import Counter

import pytest

from tests.importers.log_samples import TURNS, atif, chat, claude_code, jsonl

CTRF = {
    "results": {
        "tests": [{"name": "t::a", "status": "failed"}, {"name": "t::b", "status": "passed"}]
    }
}
JUNIT = """<?xml version="1.0"?><testsuites><testsuite>
<testcase classname="t" name="a"><failure/></testcase><testcase classname="t" name="b"/>
<testcase name="c"><error/></testcase><testcase name="d"><skipped/></testcase>
</testsuite></testsuites>"""


def trial(job, name, files=None, *, reward=0, exception=None, message="", **more):
    result = {
        "id": f"id-{name}",
        "task_name": name.partition("__")[0],
        "trial_name": name,
        "agent_info": {"name": "solver", "model_info": None},
        "verifier_result": None if reward is None else {"rewards": {"reward": reward}},
        "exception_info": exception and {"exception_type": exception, "exception_message": message},
        **more,
    }
    for path, content in {"result.json": result, **(files or {})}.items():
        file = job / name / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")


def stored(ledger):
    return {run.task: ledger.replay(run) for run in ledger.runs()}


def test_every_trial_is_one_run_whatever_its_agent_left(ledger, tmp_path):
    job = tmp_path / "job"
    trial(job, "none__1", reward=1, exception="AgentTimeoutError")
    trial(job, "torn__1", {"agent/trajectory.json": json.dumps(atif())[:-50]}, reward=None)
    made = {"artifacts/trajectory.json": atif(), "artifacts/out.ttl": "<urn:a> <urn:b> <urn:c> ."}
    trial(job, "saved__1", made)
    trial(job, "chat__1", {"agent/episode-0/log.json": chat(TURNS[:1]), "agent/all.json": chat()})
    report = ledger.import_files(job)
    found = {task: (len(run.steps), run.outcome) for task, run in stored(ledger).items()}
    assert found == {
        "none": (0, "success"),
        "torn": (0, "unknown"),
        "saved": (4, "failure"),
        "chat": (4, "failure"),
    }
    assert len(ledger.runs()) == 4 and not ledger.query("ASK { <urn:a> ?p ?o }")
    assert any("torn__1" in notice and "not valid JSON" in notice for notice in report.notices)
    assert ledger.import_files(job).unchanged == 4


def test_trials_that_went_alike_are_several_runs(ledger, tmp_path):
    for name in ("sort__1", "sort__2"):
        trial(tmp_path / "job", name, {"agent/trajectory.json": chat()})
    assert ledger.import_files(tmp_path / "job").trajectories == 2


def test_a_conversation_that_was_imported_alone_becomes_its_trial(ledger, tmp_path):
    (alone := tmp_path / "alone.json").write_text(json.dumps(chat()), "utf-8")
    ledger.import_files(alone)
    trial(tmp_path / "job", "sort__1", {"agent/trajectory.json": chat()}, reward=1)
    ledger.import_files(tmp_path / "job")
    assert [(run.task, run.outcome) for run in ledger.runs()] == [("sort", "success")]


def test_a_trial_with_native_logs_alone_has_the_transcript_and_its_sub_agent(ledger, tmp_path):
    printed = [{k: line[k] for k in ("type", "message", "uuid")} for line in claude_code()[1:]]
    session = claude_code()[0]["sessionId"]
    files = {
        "agent/claude-code.txt": jsonl(line | {"session_id": session} for line in printed),
        "agent/sessions/s.jsonl": jsonl(claude_code()),
        "agent/sessions/agent-1.jsonl": jsonl(
            claude_code(prefix="s", isSidechain=True, agentId="1")
        ),
    }
    trial(tmp_path / "job", "sort__1", files)
    trial(tmp_path / "job", "lost__1")
    ledger.import_files(tmp_path / "job")
    runs = stored(ledger)
    assert len(ledger.runs()) == 3 and runs[None].parent_run == runs["sort"].id
    assert (runs["sort"].goal, runs["sort"].agent) == (TURNS[0].cue, "solver")
    assert runs["lost"].model == runs["sort"].model == "m"


def test_a_trial_without_tokens_in_its_log_has_those_of_its_result(ledger, tmp_path):
    spent = {"n_input_tokens": 100, "n_cache_tokens": 70, "n_output_tokens": 5, "cost_usd": 0.5}
    trial(tmp_path / "job", "sort__1", {"agent/trajectory.json": chat()}, agent_result=spent)
    ledger.import_files(tmp_path / "job")
    run = stored(ledger)["sort"]
    assert (run.input_tokens, run.cache_read_tokens, run.tokens, run.cost) == (30, 70, 105, 0.5)


@pytest.mark.parametrize(
    ("file", "content", "failed"),
    [
        ("ctrf.json", CTRF, ("t::a",)),
        ("out/junit.xml", JUNIT, ("c", "t::a")),
        ("a.xml", "<", ()),
        ("ctrf.json", "{", ()),
    ],
)
def test_the_verifiers_failed_tests_are_kept(ledger, tmp_path, file, content, failed):
    trial(tmp_path / "job", "sort__1", {f"verifier/{file}": content})
    report = ledger.import_files(tmp_path / "job")
    assert stored(ledger)["sort"].failed_tests == failed
    assert any(file in notice for notice in report.notices) is not bool(failed)


@pytest.mark.parametrize(
    ("exception", "message", "ending"),
    [
        ("AgentTimeoutError", "", "timeout"),
        ("CancelledError", "", "cancelled"),
        ("ApiRateLimitError", "", "quota"),
        ("ContextLengthExceededError", "", "limit"),
        ("EnvironmentStartTimeoutError", "", "crash"),
        ("NonZeroAgentExitCodeError", "x\nstdout: You've hit your usage limit.", "quota"),
        ("NonZeroAgentExitCodeError", "Add a usage limit\nstdout: Killed", "crash"),
        ("VerifierTimeoutError", "", None),
    ],
)
def test_an_exception_tells_how_the_run_ended(ledger, tmp_path, exception, message, ending):
    trial(tmp_path / "job", "sort__1", exception=exception, message=message)
    ledger.import_files(tmp_path / "job")
    assert stored(ledger)["sort"].ended_by == ending


@pytest.mark.parametrize("corpus", ["harbor-lemoncrow", "harbor-tmax"])
def test_real_jobs_have_the_counts_of_their_own_files(ledger, shared, corpus):
    folder, expected = shared / "data" / corpus, Counter()
    for file in folder.glob("*/*/result.json"):
        result, report = json.loads(file.read_bytes()), file.parent / "verifier/ctrf.json"
        tests = json.loads(report.read_bytes())["results"]["tests"] if report.exists() else []
        reward = (result["verifier_result"] or {"rewards": {}})["rewards"].get("reward")
        timed_out = "AgentTimeoutError" in str(result["exception_info"])
        failed = frozenset(test["name"] for test in tests if test["status"] == "failed")
        expected[result["task_name"], reward, timed_out, failed] += 1
    ledger.import_files(folder)
    runs = [ledger.replay(run) for run in ledger.runs()]
    found = ((r.task, r.reward, r.ended_by == "timeout", frozenset(r.failed_tests)) for r in runs)
    assert Counter(found) == expected
    assert all(run.model for run in runs)
