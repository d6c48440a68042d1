"""What the report tells someone who has graded runs: endings, tests, and a ranking."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from aiobr_graph.report.formats import as_markdown
from tests.importers.test_harbor import trial
from tests.report.test_claims import repeat_figures
from tests.report.test_diffs import attempt
from tests.report.test_report import sections
from tests.rules.worlds import record, run, sh


def verdicts(failed, count=6):
    tests = [
        {"name": f"t{n}", "status": "failed" if n in failed else "passed"} for n in range(count)
    ]
    return {"verifier/ctrf.json": {"results": {"tests": tests}}}


def said(report, name):
    claims = sections(report)[name].claims if name in sections(report) else ()
    return [" ".join([claim.text, *claim.details]) for claim in claims]


def test_endings_and_failed_tests_come_first(ledger, tmp_path):
    job = tmp_path / "job"
    for number in range(3):
        trial(job, f"sort__{number}", verdicts({1}))
        trial(job, f"slow__{number}", verdicts({0, 1}), exception="AgentTimeoutError")
        trial(job, f"mixed__{number}", verdicts({2, 3, 4} if number else {5}))
        trial(job, f"single__{number}", verdicts({0}, count=1))
    trial(job, "slow__won", verdicts(()), reward=1, exception="AgentTimeoutError")
    trial(job, "poor__1", exception="ApiRateLimitError")
    trial(job, "broken__1")
    ledger.import_files(job)
    report = ledger.report()
    assert [section.name for section in report.sections][:2] == ["endings", "tests"]
    assert said(report, "endings") == [
        "4 runs ran out of time; 3 failed; 1 still succeeded. Those that failed are of `slow`.",
        "1 run hit the provider's rate limit or usage limit; 1 failed. "
        "Those failures do not measure the agent. Run them again.",
    ]
    near, silent, *shared = said(report, "tests")
    assert near.startswith("4 failed runs, in 2 tasks, passed most tests and missed by one or two")
    assert silent.startswith("1 failed run names no failed test, though others do.")
    assert shared == [
        "All 3 failures of `sort` fail only `t1`, of 6 tests.",
        "Of the 3 failures of `mixed`, most share a failed test: "
        "`t2` in 2, `t3` in 2 and `t4` in 2.",
    ]
    assert not said(report, "diagnoses") and not report.groups
    repeat_figures(ledger, report)
    ledger.retract(ledger.runs(task="sort")[0].id)
    report = ledger.report(learn=False)
    assert "All 2 failures of `sort` fail only `t1`, of 6 tests." in said(report, "tests")
    repeat_figures(ledger, report)


def test_on_code_it_tells_of_checks_and_of_nothing_else(ledger):
    edit, passing = sh("sed -i s/a/b/ a.py"), sh("pytest", "3 passed")
    failing, other = sh("pytest", error="1 failed"), sh("pip install x")
    solved = [run([other, edit, passing], task="t")] * 2
    lost = [[edit, failing], [passing, edit], [edit, passing]]
    record(ledger, [*solved, *(run(steps, False, task="t") for steps in lost)])
    report = ledger.report()
    assert said(report, "diagnoses") == [
        "1 failed run stopped after a check that failed: `pytest`.",
        "1 failed run ran no check after the last edit. "
        "Most successful runs ended on one that passed.",
    ]
    assert said(report, "unknowns")[0].startswith("Why 1 run failed: the steps of work in a shell")
    repeat_figures(ledger, report)


def test_every_model_is_ranked_and_one_with_other_tasks_is_marked(ledger):
    for model in range(27):
        for task in range(2):
            attempt(ledger, f"m{model:02}", f"t{task + (model == 3)}", model == 26 or task == 0)
    report = ledger.report()
    assert [each.model for each in report.groups][:2] == ["m26", "m00"]
    assert [each.model for each in report.groups if each.other_tasks] == ["m03"]
    assert len(report.groups) == 27 and report.groups[1].low < 0.5 < report.groups[1].high
    assert "And 2 more, which the formats `html` and `json` list. They ran different tasks" in (
        as_markdown(report)
    )


def test_a_problem_of_one_model_is_said_to_be_its_own(ledger):
    for task in range(12):
        attempt(ledger, "a", f"t{task}", True, error="shared" if task % 2 else None)
        attempt(ledger, "b", f"t{task}", True, error="shared" if task % 2 else None)
        attempt(ledger, "b", f"t{task}", False, error="own", ended_by="limit")
        attempt(ledger, "b", f"t{task}", False, error="own", ended_by="limit")
    report = ledger.report()
    own, shared = said(report, "errors")
    assert "`own`" in own and own.endswith("All of these runs are of the model `b`.")
    assert "of the model" not in shared
    assert said(report, "endings")[0].endswith("are of the model `b`.")
    assert "They ran the same tasks." in as_markdown(report)


@pytest.mark.parametrize("imports", [["."], ["good", "bad"]])
def test_jobs_are_ranked_and_a_change_in_their_mix_is_no_trend(ledger, tmp_path, imports):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    for number in range(60):
        job = "bad" if number >= 45 or number % 9 == 0 else "good"
        timing = {"started_at": (start + timedelta(minutes=number)).isoformat()}
        trial(tmp_path / "jobs" / job, f"t{number}__1", reward=int(job == "good"), **timing)
    for name in imports:
        ledger.import_files(tmp_path / "jobs" / name)
    report = ledger.report()
    assert [(each.job, each.successes, each.failures) for each in report.groups] == [
        ("good", 40, 0),
        ("bad", 0, 20),
    ]
    assert not said(report, "trends")
    repeat_figures(ledger, report)


def test_a_public_file_that_numbers_its_tasks_differently_is_named(ledger, shared):
    ledger.import_files(shared / "data" / "tau2-airline")
    report = ledger.report()
    assert re.match(
        r"How 50 runs .* `airline_toolorchestra.json` \(50\)", said(report, "unknowns")[0]
    )
    apart = {each.id for each in ledger.runs(log="airline_toolorchestra.json")}
    assert all(apart.isdisjoint(claim.runs) for claim in sections(report)["diagnoses"].claims)


def test_a_public_job_is_reported_as_its_verifiers_tell(ledger, shared):
    ledger.import_files(shared / "data" / "harbor-lemoncrow")
    report = ledger.report()
    assert said(report, "endings")[0].startswith("56 runs ran out of time; 35 failed; 21 still")
    assert said(report, "tests")[1] == (
        "All 5 failures of `terminal-bench/cancel-async-tasks` fail only "
        "`test_outputs.py::test_tasks_cancel_above_max_concurrent`, of 6 tests."
    )
    assert not said(report, "diagnoses") and not said(report, "trends")
    assert [each.successes for each in report.groups] == [59, 159, 54]
    repeat_figures(ledger, report)


def test_a_run_that_was_cut_off_counts_among_those_that_fail_a_shared_test(ledger, tmp_path):
    for number, exception in enumerate([None, None, "AgentTimeoutError"]):
        trial(tmp_path / "job", f"sort__{number}", verdicts({1}), exception=exception)
    ledger.import_files(tmp_path / "job")
    report = ledger.report()
    assert "All 3 failures of `sort` fail only `t1`, of 6 tests." in said(report, "tests")
    repeat_figures(ledger, report)


def test_a_failure_that_alone_names_no_test_points_to_its_verifier(ledger, tmp_path):
    trial(tmp_path / "job", "sort__1", verdicts({1}))
    trial(tmp_path / "job", "sort__2")
    ledger.import_files(tmp_path / "job")
    told = {
        r.log: "read its verifier's output" in ledger.score(r.id).verdict for r in ledger.runs()
    }
    assert [told[log] for log in sorted(told)] == [False, True]
