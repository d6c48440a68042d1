import os
import random
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from aiobr_graph import Ledger
from aiobr_graph.recall.text_index import FILE_NAME
from tests.ledgers import files_holding, record


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "ledger"


def index_file(folder):
    (file,) = folder.glob(f"view/*/{FILE_NAME}")
    return file


def test_an_index_kept_up_to_date_answers_as_a_rebuilt_one(ledger, folder, monkeypatch):
    monkeypatch.setattr("aiobr_graph.recall.text_index._BATCH", 7)
    rng, notes = random.Random(3), []
    for _ in range(150):
        if notes and rng.random() < 0.15:
            ledger.retract(rng.choice(notes))
        text = " ".join(rng.sample(["red", "green", "door", "lamp", "北京"], 2))
        notes.append(
            ledger.remember(
                text, key=rng.choice([None, None, "a", "b"]), scope=rng.choice([None, "u"])
            )
        )
        if rng.random() < 0.3:
            ledger.recall("door")
    queries = ("red door", "lamp", "北京", "green lamp door")
    kept = [ledger.recall(query, limit=99, scope="u") for query in queries]
    shutil.rmtree(folder / "view")
    assert all(kept)
    assert [ledger.recall(query, limit=99, scope="u") for query in queries] == kept


def _overwrite(file, start):
    data = file.read_bytes()
    file.write_bytes(data[:start] + random.Random(1).randbytes(len(data) - start))


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.unlink(),
        lambda file: file.write_bytes(b""),
        lambda file: file.write_bytes(file.read_bytes()[:5000]),
        lambda file: _overwrite(file, 0),
        lambda file: _overwrite(file, 8192),
        lambda file: (file.unlink(), file.mkdir()),
    ],
)
def test_a_damaged_index_is_made_anew(ledger, folder, damage):
    note = ledger.remember("The door is red")
    ledger.recall("door")
    damage(index_file(folder))
    assert [memory.id for memory in ledger.recall("door")] == [note.id]


def test_an_index_of_the_first_release_is_not_read(ledger, folder):
    ledger.remember("The door is red")
    ledger.recall("door")
    index_file(folder).rename(index_file(folder).with_name("text-1.sqlite"))
    assert len(ledger.recall("door")) == 1
    assert index_file(folder).exists()


def test_an_index_that_is_ahead_of_a_restored_journal_is_not_believed(folder, tmp_path):
    with Ledger.open(folder) as ledger:
        ledger.remember("The door is red")
    shutil.copy(folder / "journal.sqlite", tmp_path / "backup")
    with Ledger.open(folder) as ledger:
        ledger.remember("The door is lost")
        assert len(ledger.recall("door")) == 2
    shutil.copy(tmp_path / "backup", folder / "journal.sqlite")
    with Ledger.open(folder) as ledger:
        ledger.remember("The door is new")
        assert {m.content for m in ledger.recall("door")} == {"The door is red", "The door is new"}


def test_where_no_view_can_be_written_recall_works_in_memory(ledger, folder):
    (folder / "view").write_text("not a folder")
    first = ledger.remember("The door is red")
    assert ledger.recall("door")[0].id == first.id
    ledger.retract(first)
    second = ledger.remember("The door is blue")
    assert [memory.id for memory in ledger.recall("door")] == [second.id]


def test_an_erasure_by_another_handle_leaves_no_text_in_any_file_or_answer(ledger, folder):
    note = ledger.remember("The word is xylophonist")
    ledger.remember("The word of the day")
    assert len(ledger.recall("word")) == 2
    with Ledger.open(folder) as other:
        other.erase(note)
    assert [memory.content for memory in ledger.recall("word")] == ["The word of the day"]
    assert files_holding(folder, "xylophon") == []


def test_a_recall_overtaken_by_an_erasure_leaves_no_old_folder(ledger, folder, monkeypatch):
    note = ledger.remember("The word is xylophonist")
    view_folder = ledger._journal.view_folder

    def erase_first(head):
        monkeypatch.undo()
        with Ledger.open(folder) as other:
            other.erase(note)
        return view_folder(head)

    monkeypatch.setattr(ledger._journal, "view_folder", erase_first)
    assert ledger.recall("word") == []
    assert index_file(folder).parent.name == ledger._journal.head().generation


def test_new_runs_do_not_touch_the_index(ledger, folder):
    ledger.remember("The door is red")
    ledger.recall("door")
    before = index_file(folder).read_bytes()
    record(ledger, "open_door", "close_door")
    assert ledger.recall("door")[0].age == 2
    assert index_file(folder).read_bytes() == before


def _read_own_writes(ledger, name):
    for number in range(15):
        note = ledger.remember(f"{name} counted {number}", key=name)
        assert [memory.id for memory in ledger.recall(name)] == [note.id]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_threads_and_forks_read_their_own_writes_while_the_index_is_deleted(ledger, folder):
    ledger.recall("warm")
    with ThreadPoolExecutor(2) as pool:
        threads = [pool.submit(_read_own_writes, ledger, name) for name in ("ant", "bee")]
        children = []
        for name in ("cat", "dog"):
            if not (pid := os.fork()):
                status = 1
                try:
                    _read_own_writes(ledger, name)
                    status = 0
                finally:
                    os._exit(status)
            children.append(pid)
        for _ in range(10):
            shutil.rmtree(folder / "view", ignore_errors=True)
            ledger.recall("counted")
        for thread in threads:
            thread.result()
    assert [os.waitpid(pid, 0)[1] for pid in children] == [0, 0]
    assert len(ledger.recall("counted")) == 4


def test_an_index_locked_for_too_long_is_left_alone(ledger, folder, monkeypatch):
    monkeypatch.setattr("aiobr_graph.recall.sqlite_view._WAIT_SECONDS", 0.01)
    ledger.recall("door")
    ledger.remember("The door is red")
    holder = sqlite3.connect(index_file(folder), isolation_level=None)
    holder.execute("BEGIN EXCLUSIVE")
    assert len(ledger.recall("door")) == 1
    assert index_file(folder).exists()
    holder.close()


def test_the_command_loads_no_heavy_library(ledger, folder):
    ledger.remember("The door is red")
    command = [sys.executable, "-X", "importtime", "-m", "aiobr_graph", "--ledger", folder]
    done = subprocess.run([*command, "recall", "door"], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "The door is red" in done.stdout
    assert "sqlite3" in loaded
    assert not loaded & {"pyoxigraph", "numpy", "rdflib", "rich", "filelock", "fastembed"}
