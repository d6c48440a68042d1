import shutil
import subprocess
import sys

import pytest

from aiobr_graph import Ledger
from tests.ledgers import column, record

COUNT = (
    "SELECT (COUNT(*) AS ?n) { ?s a aku:Transition ; aku:said ?said FILTER (STRLEN(?said) > 0) }"
)


@pytest.fixture
def folder(tmp_path):
    """A closed ledger that is large enough to have a checkpoint."""
    with Ledger.open(tmp_path) as ledger:
        run = ledger.run("g")
        for number in range(30):
            run.step("a", said=f"{number} " * 4000)
        assert column(ledger, COUNT) == [30]
    assert len(list(tmp_path.glob("view/*/checkpoint-*"))) == 1
    return tmp_path


def test_a_process_that_only_writes_never_opens_the_view(ledger, tmp_path):
    record(ledger, "a")
    ledger.remember("x")
    assert not (tmp_path / "ledger" / "view").exists()


def test_deleting_the_view_loses_nothing_even_while_it_is_open(folder):
    with Ledger.open(folder) as ledger:
        assert column(ledger, COUNT) == [30]
        shutil.rmtree(folder / "view", ignore_errors=True)
        ledger.run("g").step("b", said="x" * 300_000)
        assert column(ledger, COUNT) == [31]


@pytest.mark.parametrize("pattern", ["*.sst", "MANIFEST*", "CURRENT"])
@pytest.mark.parametrize("damage", ["emptied", "overwritten", "deleted"])
def test_a_damaged_checkpoint_is_rebuilt(folder, pattern, damage):
    for file in folder.glob(f"view/*/checkpoint-*/{pattern}"):
        data = file.read_bytes()
        file.unlink()
        if damage != "deleted":
            file.write_bytes(b"" if damage == "emptied" else b"\xff" * 12 + data[12:])
    with Ledger.open(folder) as ledger:
        assert column(ledger, COUNT) == [30]


def test_a_checkpoint_of_a_later_journal_is_not_used(folder, tmp_path_factory):
    backup = tmp_path_factory.mktemp("backup") / "journal.sqlite"
    shutil.copy(folder / "journal.sqlite", backup)
    with Ledger.open(folder) as ledger:
        ledger.run("g").step("b", said="x" * 300_000)
        assert column(ledger, COUNT) == [31]
    shutil.copy(backup, folder / "journal.sqlite")
    with Ledger.open(folder) as ledger:
        record(ledger, "c", "d")
        assert column(ledger, COUNT) == [30]


def test_the_copy_of_a_dead_process_is_swept(folder):
    script = "import os, sys, aiobr_graph as a; l = a.Ledger.open(sys.argv[1]); "
    script += "l.query('ASK {}'); os._exit(0)"
    subprocess.run([sys.executable, "-c", script, folder], check=True)
    assert list(folder.glob("view/*/copy-*"))
    with Ledger.open(folder) as ledger:
        ledger.query("ASK {}")
    assert list(folder.glob("view/**/copy-*")) == []


@pytest.mark.parametrize("room", [2**30, 100_000])
def test_a_report_builds_its_view_in_memory_unless_that_outgrows_its_room(
    folder, monkeypatch, room
):
    with Ledger.open(folder) as ledger:
        on_disk = ledger.report()
    shutil.rmtree(folder / "view")
    monkeypatch.setattr("aiobr_graph.store.views.oxigraph.MOST_BYTES_IN_MEMORY", room)
    with Ledger.open(folder) as ledger:
        assert (ledger.report(), column(ledger, COUNT)) == (on_disk, [30])
        assert bool(list(folder.glob("view/*/copy-*"))) == (room < 2**30)
