import shutil
import subprocess
import sys

import pytest

from aiobr_graph import Ledger, NotFoundError
from tests.ledgers import chat, column, files_holding, record, write_json

WORD = "zqxjkvw"
EVERY_TEXT = "SELECT ?o { ?s ?p ?o FILTER isLiteral(?o) }"


def assert_gone(ledger, folder):
    assert files_holding(folder, WORD) == []
    shutil.rmtree(folder / "view", ignore_errors=True)
    assert WORD not in str(column(ledger, EVERY_TEXT)) + ledger.export()
    assert ledger.recall(WORD) == []
    assert files_holding(folder, WORD) == []
    assert ledger.verify()


@pytest.mark.sqlite_only
def test_an_erased_observation_is_in_no_file_and_not_in_the_past(ledger, tmp_path):
    note = ledger.remember(f"The customer is {WORD}", key=WORD)
    ledger.remember(f"The customer is {WORD}", key=WORD)
    kept = ledger.remember("Other")
    ledger.evolve()
    assert ledger.recall(WORD)
    assert files_holding(tmp_path, WORD)
    assert ledger.erase(note).entries == 2
    assert_gone(ledger, tmp_path / "ledger")
    assert WORD not in str(column(ledger, EVERY_TEXT, as_of=2))
    assert column(ledger, "SELECT ?o { ?o aku:currentConfidence ?c }") == [kept.id]
    assert ledger.erase(note).entries == 0


@pytest.mark.sqlite_only
def test_an_erased_run_takes_its_artifacts_and_lessons_and_does_not_come_back(ledger, tmp_path):
    calls = [
        ("look", {"name": WORD}, f"{WORD} " * 40_000),
        *[("pay", {}, f"Error: {WORD} is unknown")] * 3,
    ]
    logs = [
        write_json(tmp_path / f"{n}.json", chat(f"Pay {WORD} {n}", *calls, reward=0))
        for n in range(3)
    ]
    ledger.import_files(logs)
    for _ in range(3):
        record(ledger, "look", "ship")
    ledger.evolve()
    assert WORD in ledger.lessons()[0].content
    erasures = [ledger.erase(run) for run in ledger.runs(search=WORD)]
    assert [erasure.artifacts for erasure in erasures] == [0, 0, 1]
    assert erasures[0].lessons == 1
    assert ledger.import_files(logs).erased == 3
    assert_gone(ledger, tmp_path / "ledger")
    assert [skill.triggers for skill in ledger.skills()] == [("look", "ship")]


def test_a_run_that_is_erased_while_it_is_recorded_takes_no_more_steps(ledger):
    run = ledger.run("g", id="mine")
    ledger.erase(run)
    with pytest.raises(NotFoundError, match="erased"):
        run.step("a")
    with pytest.raises(NotFoundError, match="erased"):
        ledger.run("g", id="mine")


def test_erasing_a_successor_does_not_revive_what_it_superseded(ledger):
    ledger.remember("Port is 80", key="port")
    ledger.erase(ledger.remember("Port is 443", key="port"))
    assert ledger.recall("port") == []


READER = """
import sys
from aiobr_graph import Ledger
with Ledger.open(sys.argv[1]) as ledger:
    for _ in sys.stdin:
        print(len(ledger.query("SELECT ?c { ?o aku:content ?c }")), flush=True)
"""


@pytest.mark.sqlite_only
def test_erase_names_a_process_that_holds_a_copy_until_it_next_reads(ledger, tmp_path):
    note = ledger.remember(WORD)
    command = [sys.executable, "-c", READER, tmp_path / "ledger"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as other:

        def count():
            print(file=other.stdin, flush=True)
            return int(other.stdout.readline())

        assert count() == 1
        assert f"process {other.pid} " in ledger.erase(note).notices[0]
        assert files_holding(tmp_path, WORD) == []
        assert count() == 0


@pytest.mark.sqlite_only
def test_an_erasure_cut_short_is_finished_by_the_next_opening(ledger, tmp_path):
    from aiobr_graph.store.erasure import erase

    erase(ledger._journal, ledger.remember(WORD).id, lambda reader: [])
    assert files_holding(tmp_path, WORD)
    Ledger.open(tmp_path / "ledger").close()
    assert files_holding(tmp_path, WORD) == []


def test_a_run_goes_with_those_that_it_started_however_deep_and_however_late(ledger):
    top = record(ledger, "ask")
    child = record(ledger, "look", goal=WORD, parent=top)
    record(ledger, "look", goal=WORD, parent=child)
    other = record(ledger, "ask")
    assert ledger.erase(top).runs == 3
    assert [run.id for run in ledger.runs()] == [other] and WORD not in ledger.export()
    with pytest.raises(NotFoundError, match="erased"):
        ledger.run(WORD, parent=child)
    assert ledger.verify()


def test_a_shorter_copy_of_a_log_with_no_id_adds_nothing_even_once_that_is_erased(ledger, tmp_path):
    calls = [("look", {"page": n}, f"{WORD} {n}") for n in range(9)]
    logs = [write_json(tmp_path / f"{n}.json", chat(f"Find {WORD}", *calls[:n])) for n in range(10)]
    ledger.import_files(logs[-1])
    before = ledger.verify().head
    assert ledger.import_files(logs).unchanged == 10 and ledger.verify().head == before
    parted = chat(f"Find {WORD}", *calls[:5], ("look", {}, "nothing"))
    stopped = chat(f"Find {WORD}", *calls[:5], reward=0)
    assert ledger.import_files(write_json(tmp_path / "a.json", [parted, stopped])).trajectories == 2
    for run in ledger.runs():
        ledger.erase(run)
    ledger.import_files(logs[2:], logs[0])
    assert ledger.runs() == []


@pytest.mark.parametrize("content", ["prod", f"The user is {WORD} " + "and more " * 40])
def test_a_recorded_call_loses_an_erased_memory_and_its_run_nothing_else(ledger, content):
    note = ledger.remember(content)
    with ledger.run("List the products in production") as run:
        run.step("recall", result={"found": [{"content": content, "id": note.id}]})
        run.step("list_products", result={"manual": "The user manual says " * 20})
    before = ledger.replay(run)
    ledger.erase(note)
    after = ledger.replay(run)
    assert after.steps[0].result["found"][0]["content"] == "[REDACTED]"
    assert WORD not in ledger.export() and ledger.verify()
    kept = [
        (r.goal, r.steps[1].trigger, r.steps[1].result, r.steps[1].delta) for r in (before, after)
    ]
    assert kept[0] == kept[1]
