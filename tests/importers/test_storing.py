import json
from dataclasses import replace

import pytest

from aiobr_graph import ConflictError, Message, RunRecord
from aiobr_graph.files.sources import find_sources
from aiobr_graph.importers import readers, storing
from tests import ledgers
from tests.importers.log_samples import TURNS, chat, claude_code, codex, jsonl, whole
from tests.ledgers import write_json


@pytest.fixture
def earlier_reader(ledger, monkeypatch):
    """Import a log as a reader of version 1 would, that makes `misread` of each run."""

    def import_with(log, misread):
        runs = readers._runs
        with monkeypatch.context() as patch:
            patch.setattr(readers, "VERSION", 1)
            patch.setattr(readers, "_runs", lambda *given: map(misread, runs(*given)))
            ledger.import_files(log, agent="mine", tags=["pilot"])
        return ledger.runs()[0]

    return import_with


def all_ok(run):
    return replace(run, steps=[replace(s, status="ok", error=None) for s in run.steps])


@pytest.mark.parametrize(
    "misread",
    [
        all_ok,
        lambda run: replace(run, steps=run.steps * 2, tokens=10**6, goal="A reminder"),
        lambda run: replace(run, steps=()),
    ],
)
@pytest.mark.parametrize("form", ["claude-code", "openai-chat"])
def test_later_reader_corrects_the_run_and_keeps_its_labels(
    ledger, tmp_path, earlier_reader, form, misread
):
    (log := tmp_path / "log").write_text(jsonl(whole(form)), encoding="utf-8")
    before = earlier_reader(log, misread)
    ledger.label(before, "failure")
    assert (ledger.import_files(log).amended, ledger.import_files(log).unchanged) == (1, 1)
    (after,) = ledger.runs()
    assert (after.id, after.steps, after.errors, after.goal) == (before.id, 4, 1, TURNS[0].cue)
    assert (after.outcome, after.agent, after.tags) == ("failure", "mine", ("pilot",))
    run = ledger.replay(after)
    assert (run.reader_version, (run.tokens or 0) < 100) == (readers.VERSION, True)
    assert (
        len(ledger.query("SELECT ?s { ?s aku:worldVersion ?v FILTER(CONTAINS(STR(?s), 'state')) }"))
        == 5
    )
    assert ledger.verify().ok


def test_step_that_an_earlier_reader_counted_twice_at_the_end_is_dropped(
    ledger, tmp_path, earlier_reader
):
    (log := tmp_path / "log").write_text(jsonl(codex(TURNS[:1])), encoding="utf-8")
    earlier_reader(log, lambda run: replace(run, steps=run.steps * 2))
    ledger.import_files(log)
    assert ledger.runs()[0].steps == 1


def test_log_without_an_id_that_grew_under_an_earlier_reader_stays_one_run(
    ledger, tmp_path, earlier_reader
):
    for turns in (TURNS[:1], TURNS):
        (log := tmp_path / "log").write_text(json.dumps(chat(turns)))
        earlier_reader(log, all_ok)
    ledger.import_files(log)
    assert [run.errors for run in ledger.runs()] == [1]


def test_shorter_copy_of_a_log_takes_no_step_away_and_an_earlier_reader_changes_nothing(
    ledger, tmp_path, earlier_reader
):
    (log := tmp_path / "log").write_text(jsonl(codex()), encoding="utf-8")
    (short := tmp_path / "short").write_text(jsonl(codex(TURNS[:1])), encoding="utf-8")
    earlier_reader(log, lambda run: run)
    assert ledger.import_files(short).unchanged == 1
    ledger.import_files(log)
    assert earlier_reader(log, all_ok).errors == 1
    log.write_text(jsonl(codex()).replace("30 days", "9 days"), encoding="utf-8")
    with pytest.raises(ConflictError):
        ledger.import_files(log)


def test_run_knows_its_log_and_its_project(aiobr, ledger, tmp_path):
    logs = {"a/one.jsonl": claude_code(cwd="/srv/app"), "a2/two": codex(cwd="C:\\srv\\app2")}
    for name, lines in logs.items():
        (tmp_path / "logs" / name).parent.mkdir(parents=True)
        (tmp_path / "logs" / name).write_text(jsonl(lines), encoding="utf-8")
    ledger.import_files(tmp_path / "logs")
    assert ledger.import_files(tmp_path / "logs" / "a" / "one.jsonl").unchanged == 1

    def found(**filters):
        return sorted(run.log for run in ledger.runs(**filters))

    assert found() == list(logs)
    assert found(log="a") == found(log="a/one.jsonl") == found(project="/srv/") == ["a/one.jsonl"]
    assert (found(project="C:/srv"), found(project="/srv/ap")) == (["a2/two"], [])
    assert "/srv/app  a/one.jsonl" in aiobr("runs", "--project", "/srv/app").stdout
    ledger.erase(ledger.runs(log="a")[0])
    assert (found(), ledger.verify().ok) == (["a2/two"], True)


def test_files_named_one_by_one_keep_the_folders_that_tell_them_apart(ledger, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "log").write_text(jsonl(codex(id=name)), encoding="utf-8")
    ledger.import_files(tmp_path / "a" / "log", tmp_path / "b" / "log")
    assert sorted(run.log for run in ledger.runs()) == ["a/log", "b/log"]


def test_replay_has_the_turns_in_the_order_of_the_log(aiobr, ledger, tmp_path):
    (log := tmp_path / "log").write_text(json.dumps(chat()))
    ledger.import_files(log)
    shown = aiobr("replay", ledger.runs()[0].id).stdout
    assert "     agent: Why?\n     user: It came broken\n  4  " in shown


@pytest.mark.sqlite_only
def test_runs_are_compared_with_the_stored_ones_before_the_write_lock_is_taken(
    ledger, tmp_path, monkeypatch
):
    calls = [("find", {}, "found"), ("pay", {}, "paid")]
    logs = [ledgers.chat(f"Goal {n}", calls[0], id=str(n)) for n in range(5)]
    ledger.import_files(write_json(tmp_path / "log.json", logs))
    logs[2] = ledgers.chat("Goal 2", *calls, id="2")
    under_lock, load = [], storing.load_trajectory

    def watched(reader, run):
        under_lock.append(ledger._journal.database._writer.begun)
        return load(reader, run)

    monkeypatch.setattr(storing, "load_trajectory", watched)
    report = ledger.import_files(write_json(tmp_path / "log.json", logs))
    assert (report.unchanged, report.amended, under_lock.count(True)) == (4, 1, 1)


def vercel(rounds):
    messages = [{"role": "user", "content": "Do it"}]
    for n in range(rounds):
        named = {"toolCallId": f"c{n}", "toolName": "look"}
        call = {"type": "tool-call", "input": {"a": n}, **named}
        result = {"type": "tool-result", "output": {"type": "text", "value": "fine"}, **named}
        messages.append({"role": "assistant", "content": [{"type": "text", "text": f"{n}."}, call]})
        messages.append({"role": "tool", "content": [result]})
    return {"messages": messages}


@pytest.mark.parametrize(("said", "runs"), [(("0.", "1."), 1), (("0.", "1.", "Otherwise."), 2)])
def test_log_whose_calls_the_first_reader_missed_stays_one_run_as_it_grows(
    ledger, tmp_path, earlier_reader, said, runs
):
    """The id is that which release 1cc4fc0 gave. The run there may since have gone another way."""
    turns = (Message("user", "Do it"), *(Message("agent", text) for text in said))
    stepless = RunRecord(
        id="sha256:0c75afbf97ed60bf1d8f8600428726ac", goal="Do it", steps=(), closing_messages=turns
    )
    log = write_json(tmp_path / "log.json", vercel(3))
    before = earlier_reader(log, lambda run: stepless)
    ledger.label(before.id, "success")
    for rounds in (3, 3, 4):
        ledger.import_files(write_json(log, vercel(rounds)))
        assert len(ledger.runs()) == runs and ledger.runs()[0].steps == rounds
    assert (ledger.runs()[-1].id, ledger.runs()[-1].outcome) == (before.id, "success")
    assert next(readers.read_log(*find_sources([write_json(log, vercel(2))]))).former_ids == (
        stepless.id,
    )
