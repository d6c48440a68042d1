import json
from pathlib import Path

import pytest

from aiobr_graph import LabelSources, UnreadableError, UsageError
from tests.importers.log_samples import Call, Turn, chat

RUNS = ("refund/run1", "refund/run2", "cancel/run1")


@pytest.fixture
def logs(tmp_path):
    for run in RUNS:
        turns = [Turn(run, "", (Call("1", "look", {}, "here"),))]
        write(tmp_path / "logs" / run / "out.json", chat(turns))
    return tmp_path / "logs"


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    file.write_bytes(text if isinstance(text, bytes) else text.encode())


def outcomes(ledger):
    by_goal = {run.goal: run.outcome for run in ledger.runs()}
    return [by_goal[run] for run in RUNS]


@pytest.mark.parametrize(
    ("source", "name", "grade"),
    [
        ("grade.json:task_success", "grade.json", lambda ok: {"task_success": ok}),
        ("grade.json", "grade.json", lambda ok: {"status": "done", "Passed": ok}),
        ("{name}.eval:a.b", "out.eval", lambda ok: {"a": {"b": "PASS" if ok else "fail"}}),
        ("v/reward.txt", "v/reward.txt", lambda ok: "1\n" if ok else "0,5"),
        ("r.json:resolved", "r.json", lambda ok: {"out": {"resolved": ok}}),
    ],
)
def test_outcome_comes_from_a_file_beside_each_log(ledger, logs, source, name, grade):
    for run, ok in zip(RUNS, (True, False, True), strict=True):
        write(logs / run / name, grade(ok))
    report = ledger.import_files(logs, labels=LabelSources(outcome=source, task="folder:2"))
    assert (outcomes(ledger), report.passed_over) == (["success", "failure", "success"], ())
    assert {run.task for run in ledger.runs()} == {"refund", "cancel"}


@pytest.mark.parametrize(
    ("files", "source"),
    [
        ({"{run}/config.json": {"seed": 1}, "{run}/grade.json": {"passed": True}}, "grade.json"),
        ({"{run}/out.eval.json": {"score": 0}}, "'{name}.eval.json'"),
        (
            {"all runs.csv": "path,resolved\n" + "".join(f"{r},yes\n" for r in RUNS)},
            "'all runs.csv'",
        ),
        ({"{run}/config.json": {"seed": 1}, "prices.csv": "a,b\n1,2,3\n"}, None),
    ],
)
def test_a_file_of_outcomes_is_named_and_not_taken_unasked(ledger, logs, files, source):
    for name, content in files.items():
        for run in RUNS:
            write(logs / name.format(run=run), content)

    def hints(**options):
        notices = ledger.import_files(logs, **options).notices
        return [each.partition("--outcome-from ")[2] for each in notices if "seems to" in each]

    assert hints() == [source] * bool(source)
    assert outcomes(ledger) == ["unknown"] * 3
    if source:
        assert hints(labels=LabelSources(outcome=source.strip("'"))) == []
        assert "unknown" not in outcomes(ledger)


@pytest.mark.parametrize(
    ("source", "match", "table"),
    [
        ("t.csv", (), "path,score\nrefund/run1/out.json,1\nrefund\\run2,0\n./cancel/run1/,1.0\n"),
        (
            "t.csv:Gut?",
            ("fall", "Lauf"),
            "Mai\n\nLauf;Fall;Gut?\nrun1;refund;yes\nrun2;refund;no\nrun1;cancel;yes\n".encode(
                "utf-16"
            ),
        ),
        ("t.json:good", (), {"good": ["refund/run1", "cancel"], "bad": ["refund/run2"]}),
        ("t.json", (), {"refund/run1": True, "refund/run2": {"reward": 0}, "cancel": "pass"}),
        (
            "t.jsonl:m.ok",
            ("at",),
            "".join(json.dumps({"m": {"ok": "2" not in run}, "at": run}) + "\n" for run in RUNS),
        ),
    ],
)
def test_outcome_comes_from_a_table_with_its_own_names(ledger, logs, source, match, table):
    write(logs / source.partition(":")[0], table)
    ledger.import_files(logs, labels=LabelSources(outcome=source, match=match))
    assert outcomes(ledger) == ["success", "failure", "success"]


def test_outcome_and_task_come_from_the_path(aiobr, ledger, tmp_path):
    write(tmp_path / "logs/failed/refund-17.json", chat())
    aiobr("import", tmp_path / "logs", "--outcome-from", "folder", "--task-from", "name")
    assert [(run.task, run.outcome) for run in ledger.runs()] == [("refund-17", "failure")]


def test_new_grade_beats_the_stored_one_but_not_a_label(ledger, logs):
    def grade(word):
        write(logs / "t.csv", "id,outcome\n" + "".join(f"{run},{word}\n" for run in RUNS))
        return ledger.import_files(logs, labels=LabelSources(outcome="t.csv"))

    ledger.import_files(logs)
    assert (grade("pass").amended, grade("pass").unchanged) == (3, 3)
    ledger.label(ledger.runs(search="cancel")[0], "success")
    grade("fail")
    ledger.import_files(logs)
    assert outcomes(ledger) == ["failure", "failure", "success"]


def test_runs_left_without_an_outcome_are_named_and_a_grade_above_is_not_theirs(ledger, logs):
    write(logs / "grade.json", {"success": True})
    write(logs / RUNS[0] / "grade.json", {"success": "n/a"})
    report = ledger.import_files(logs, labels=LabelSources(outcome="grade.json"))
    assert outcomes(ledger) == ["unknown"] * 3
    missing, unread = report.passed_over
    assert (missing.count, "gives no outcome" in missing.what) == (2, True)
    assert unread.examples == (f"'n/a' in {logs / RUNS[0] / 'grade.json'}",)


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("gone.csv", UsageError, "gone.csv is not beside any log"),
        ("folder:0", UsageError, "no source of labels"),
        ("t.csv:grade", UsageError, "no header with a column for grade; it begins with task, ok"),
        ("t.csv:ok", UnreadableError, "t.csv:3  and line 2 both fit .* --match"),
    ],
)
def test_source_that_cannot_be_followed_is_refused(ledger, logs, source, error, message):
    write(logs / "t.csv", "task,ok\nrefund,1\nrefund,0\n")
    with pytest.raises(error, match=message):
        ledger.import_files(logs / "refund", labels=LabelSources(outcome=source))
    assert ledger.runs() == []


def test_refused_first_import_leaves_no_ledger_and_a_good_file_makes_one(aiobr, location, logs):
    write(logs / "bad.json", '{"messages": [{"role": "user", "content": }]}')
    assert aiobr("import", logs / "bad.json").exit_code == 2
    assert [path.name for path in Path(location).parent.iterdir()] == ["logs"]
    assert aiobr("import", logs).exit_code == 2
    assert aiobr("runs").stdout.count("run/") == 3
