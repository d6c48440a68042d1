"""What each kind of journal must do. The modules in conftest's CONTRACT add the rest."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from aiobr_graph import Ledger, LedgerError, NotFoundError
from tests.ledgers import column, record


def test_reading_a_missing_ledger_says_so_and_creates_nothing(location):
    for _ in range(2):
        with pytest.raises(LedgerError, match="there is no ledger"):
            Ledger.open(location, create=False)


def test_all_who_create_a_ledger_at_once_get_the_same_one(location):
    together = threading.Barrier(6)

    def create(number):
        together.wait()
        with Ledger.open(location) as ledger:
            return ledger.world().base, ledger.remember(f"Note {number}").world_version

    with ThreadPoolExecutor(6) as pool:
        bases, versions = zip(*pool.map(create, range(6)), strict=True)
    assert (len(set(bases)), sorted(versions)) == (1, [1, 2, 3, 4, 5, 6])


def test_threads_share_a_ledger(ledger):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: ledger.replay(record(ledger, "a", "b")), range(16)))
    versions = column(ledger, "SELECT ?v { ?t aku:target/aku:worldVersion ?v } ORDER BY ?v")
    assert versions == list(range(1, 33))
    assert ledger.verify()


def test_a_write_that_fails_leaves_nothing(ledger):
    def change(transaction):
        transaction.append("bump", "urn:a", transaction.graph("ledger"), clock=5)
        transaction.sql.rows("SELECT * FROM no_such_table")

    with pytest.raises(LedgerError, match="no_such_table"):
        ledger._journal.write(change)
    assert ledger.remember("Next").world_version == 1


def test_a_snapshot_does_not_see_later_writes_nor_hold_them_up(ledger):
    ledger.remember("Before")
    with ledger._journal.snapshot() as reader:
        ledger.remember("After")
        assert (reader.head().clock, ledger.world_version) == (1, 2)


def test_text_sorts_by_its_bytes(ledger):
    names = ["urn:B", "urn:a", "urn:a/b", "urn:a0", "urn:z", "urn:é"]
    ledger._journal.write(lambda tx: [tx.append("bump", name, name) for name in reversed(names)])
    rows = ledger._journal.sql.rows("SELECT graph FROM entries ORDER BY graph")
    assert [graph for (graph,) in rows] == names


def test_any_text_can_be_stored_and_searched_for(ledger):
    goal = "École 100% 'quoted' ? $1 \\ \0 退款"
    run = record(ledger, "a", goal=goal, tags=["?%"])
    assert ledger.replay(run).goal == goal
    for search in ("ÉCOLE", "100%", "'quoted' ? $1 \\", "\0 退"):
        assert [found.id for found in ledger.runs(search=search, tag="?%")] == [run]
    assert ledger.runs(search="1_0") == []
    with pytest.raises(NotFoundError):
        ledger.replay("urn:\0")


def test_an_erasure_drops_the_payloads_and_is_scrubbed(ledger):
    with ledger.run("secret") as run:
        run.step("a", result="secret " * 40_000)
    ledger.remember("Kept")
    assert ledger.erase(run).artifacts == 1
    assert not any(b"secret" in (entry.payload or b"") for entry in ledger._journal.entries())
    head = ledger._journal.head()
    assert head.scrubbed == head.erased > 0
    assert ledger.verify(rebuild=True)


def test_a_closed_ledger_says_so(ledger):
    ledger.close()
    with pytest.raises(LedgerError, match="closed"):
        ledger.remember("Late")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_parent_and_its_forked_child_both_go_on_writing(ledger):
    ledger.remember("Before")
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            record(ledger, *["child"] * 20)
            ledger.close()
            os._exit(0)
        finally:
            os._exit(1)
    record(ledger, *["parent"] * 20)
    assert os.waitpid(child, 0)[1] == 0
    assert ledger.remember("After").world_version == 42
    assert ledger.verify()
