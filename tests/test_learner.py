import time
from pathlib import Path

import filelock
import pytest

from aiobr_graph import Ledger, learner
from aiobr_graph.state_folder import State
from tests.hooks.project import claude_log
from tests.web.serving import needs_proc


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "ledger"


@pytest.fixture
def ledger(folder):
    """One in a folder, with runs that make a Skill."""
    with Ledger.open(folder) as ledger:
        for number in range(3):
            with ledger.run(f"Refund order {number}") as run:
                run.step("find")
                run.step("refund")
                run.finish("success")
        yield ledger


def owe_evolve(folder):
    """As a server does that ends before it could start a learner."""
    scheduler = learner.Scheduler(str(folder), pytest.fail)
    scheduler.want_evolve()
    scheduler.close()


def first_complaint(location):
    complaints, deadline = [], time.monotonic() + 60
    scheduler = learner.Scheduler(location, complaints.append)
    scheduler.want_evolve()
    while not complaints:
        assert time.monotonic() < deadline
        scheduler.tick()
        time.sleep(0.05)
    scheduler.close()
    return complaints[0]


def test_a_note_of_a_log_that_cannot_be_read_hides_no_other(tmp_path):
    state, log = State(tmp_path), tmp_path / "session.jsonl"
    log.write_text("{}\n")
    state.file("logs", "0-gone").symlink_to(tmp_path / "nowhere")
    note = learner.watch(state, str(log), "claude-code", "claude-code:session")
    assert list(learner.waiting(state)) == [note]


def test_one_learner_does_what_servers_and_hooks_have_left(ledger, folder, tmp_path):
    owe_evolve(folder)
    log = claude_log(tmp_path / "s1.jsonl", "s1", ("ls", "src", False))
    learner.watch(State(folder), log, "claude-code", "claude-code:s1")
    assert learner.start(str(folder)).wait(60) == 0
    assert ledger.skills() and len(ledger.runs()) == 4
    assert not list(folder.glob("learner/evolve-*"))


def test_one_learner_waits_its_turn_and_another_leaves_the_work_to_it(ledger, folder):
    owe_evolve(folder)
    with filelock.FileLock(folder / "learner" / "work.lock"):
        both, deadline = [learner.start(str(folder)) for _ in range(2)], time.monotonic() + 60
        while all(each.poll() is None for each in both):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert {each.poll() for each in both} == {None, 0} and not ledger.skills()
    assert [each.wait(60) for each in both] == [0, 0] and ledger.skills()


def test_a_server_hears_of_a_faulty_rule_and_its_ledger_gets_no_hooks_folder(ledger, folder):
    ledger.put_file("rules/broken.rq", b"CONSTRUCT {")
    assert "broken" in first_complaint(str(folder))
    assert not (folder / "hooks").exists()


def test_an_evolve_that_fails_is_reported_and_still_owed(tmp_path):
    assert first_complaint(str(tmp_path)).startswith("evolve failed: ")
    assert list(tmp_path.glob("learner/evolve-*"))


def test_a_ledger_that_was_deleted_is_not_made_again(tmp_path):
    assert learner.start(str(tmp_path / "gone")).wait(60) == 0
    assert not (tmp_path / "gone").exists()


@needs_proc
def test_no_command_line_shows_a_password(tmp_path, monkeypatch):
    monkeypatch.setenv("AIOBR_CACHE", str(tmp_path))
    process = learner.start(f"postgresql://me:hunter2@/ledger?host={tmp_path}")
    assert b"hunter2" not in Path(f"/proc/{process.pid}/cmdline").read_bytes()
    assert process.wait(60) == 0


def test_a_few_steps_in_a_large_ledger_are_recorded_at_once_and_learned_from_at_the_end(
    ledger, folder, tmp_path, monkeypatch
):
    monkeypatch.setattr("aiobr_graph.rules.pending._FEW_STEPS", 0)
    monkeypatch.setattr(learner, "start", learner._learn)
    state, calls = State(folder), [("ls", "src", False)] * 41
    for count, thorough, is_behind in [(40, False, False), (41, False, True), (41, True, False)]:
        log = claude_log(tmp_path / "s1.jsonl", "s1", *calls[:count])
        learner.watch(state, log, "claude-code", "claude-code:s1")
        learner.start_for_hooks(state, thorough=thorough)
        assert ledger.runs()[0].steps == count
        assert bool(ledger.unread_runs()) == learner.has_work(state, but=()) == is_behind
