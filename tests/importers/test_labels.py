import json

import pytest

from aiobr_graph.text.names import short
from tests.importers.log_samples import chat, jsonl


@pytest.fixture
def runs(ledger, tmp_path):
    """Two agents' runs of the task 17, and one of 退款 that its log calls a failure."""
    rows = [{"task_id": 17, "agent": "a"}, {"task_id": 17, "agent": "b"}]
    rows.append({"task_id": "退款", "reward": 0})
    log = tmp_path / "log.jsonl"
    log.write_text(jsonl(row | {"messages": chat()[:2]} for row in rows), encoding="utf-8")
    ledger.import_files(log)
    return [run.id for run in reversed(ledger.runs())]


def outcomes(ledger):
    return [run.outcome for run in reversed(ledger.runs())]


def test_label_beats_the_log_even_when_it_is_imported_again(aiobr, ledger, runs, tmp_path):
    assert aiobr("label", short(runs[2]), "Success").exit_code == 0
    assert ledger.world_version == 1
    ledger.import_files(tmp_path / "log.jsonl")
    assert outcomes(ledger) == ["unknown", "unknown", "success"]


@pytest.mark.parametrize(
    "data",
    [
        "task,outcome\n17,failure\n退款,success\n",
        "Labels, 3/26\r\n\r\nOutcome;Why;Task ID\r\nFAIL;a,b;17.0\r\n;;\r\nPass;;退款\r\n".encode(
            "utf-16"
        ),
        "\ufeffsep=\t\nid\ttask\treward\n1\t17\t0\n2\t退款\t1.0\n3\t99\t\n",
        '17, failure\n"退款", success',
        '{"17": "failure", "退款": {"outcome": "success"}}',
        '{"labels": [{"task": 17, "success": false}, {"task": "退款", "success": true}]}',
        '{"task_id": 17, "label": "failure"}\n{"task_id": "退款", "label": "success"}\n',
    ],
)
def test_files_as_people_save_them_give_the_same_labels(aiobr, ledger, runs, data):
    assert aiobr("label", "--from", "-", stdin=data).stdout == "Labelled 3 runs.\n"
    assert outcomes(ledger) == ["failure", "failure", "success"]
    assert aiobr("label", "--from", "-", stdin=data).stdout == "No run has a new label.\n"


def test_row_for_one_run_beats_its_tasks_and_an_agent_narrows_a_task(ledger, runs, tmp_path):
    rows = [{"iri": runs[0], "outcome": "success"}, {"task": "17", "outcome": "failure"}]
    (file := tmp_path / "labels").write_text(json.dumps(rows))
    assert ledger.label_from(file) == 2
    assert outcomes(ledger)[:2] == ["success", "failure"]
    file.write_text("task,agent,outcome\n17,a,failure\n17,b,success\n")
    ledger.label_from(file)
    assert outcomes(ledger)[:2] == ["failure", "success"]


def test_edited_listing_of_runs_labels_only_what_has_an_outcome(aiobr, ledger, runs):
    listing = aiobr("runs", "--format", "csv").stdout.replace("unknown", "success", 1)
    assert aiobr("label", "--from", "-", stdin=listing).exit_code == 0
    assert outcomes(ledger) == ["unknown", "success", "failure"]
    assert ledger.replay(runs[0]).labelled_at is None


@pytest.mark.parametrize(
    ("data", "status", "message"),
    [
        ("task,outcome\n17,success\n18,success\n", 1, "<stdin>:3  no run has the task '18'"),
        ("task,outcome\n17,success\n退款,maybe\n", 1, "<stdin>:3  the outcome is 'maybe'"),
        ("task,outcome\n17,success\n17,failure\n", 1, "failure here, but success on line 2"),
        ("id,task,outcome\nrun/0000000000000000,17,success\n", 1, "no run has the id"),
        ("task,outcome\n17,success,x\n", 2, "<stdin>:2  has more cells than the header"),
        ('task,outcome\n17,"success\n退款,success\n', 2, "<stdin>:2  opens a quotation mark"),
        ("name,grade\n17,A\n", 2, "<stdin>:1  has no header that names the columns"),
        ('{"17": "success"}\n{"退', 2, "<stdin>:2  ends in the middle of a value"),
    ],
)
def test_bad_file_is_refused_whole_with_its_line(aiobr, ledger, runs, data, status, message):
    done = aiobr("label", "--from", "-", stdin=data)
    assert (done.exit_code, message in done.stderr) == (status, True), done.stderr
    assert ledger.world_version == 0


def test_label_needs_a_run_and_an_outcome_or_a_file(aiobr, runs, tmp_path):
    for words in (
        [],
        [runs[0]],
        [runs[0], "great"],
        [runs[0], "--from", "-"],
        ["--from", tmp_path],
    ):
        assert aiobr("label", *words).exit_code == 2
