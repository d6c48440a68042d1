import threading

import pytest

from aiobr_graph import InvalidDataError, Ledger, LedgerError, Step, UsageError
from tests.ledgers import LIMIT, record, tamper


@pytest.fixture(params=["to-folder", "to-postgres"])
def target(request, tmp_path):
    if request.param == "to-postgres":
        return request.getfixturevalue("postgres").new_ledger()
    return str(tmp_path / "copies" / "copy")


FILES = {
    "claims/mine.rq": b"# a claim",
    "guards/mine.ttl": b"# a Guard",
    "rules/mine.rq": b"# a rule",
}


def test_a_copy_is_the_same_ledger_and_can_be_written_to(ledger, target):
    with ledger.run("g") as run:
        step = run.step("read", result="x" * 300_000)
    ledger.erase(ledger.run("g", id="gone"))
    ledger.config(half_life_environment=5)
    ledger.remember("A note")
    ledger.observe()
    for name, data in FILES.items():
        ledger.put_file(name, data)
    assert ledger.copy(target) == ledger.verify()
    with Ledger.open(target, create=False) as copy:
        assert list(copy._journal.entries()) == list(ledger._journal.entries())
        assert (copy.world(), copy.config()) == (ledger.world(), ledger.config())
        assert copy.export() == ledger.export()
        assert copy.artifact(step.artifact) == "x" * 300_000
        assert copy.files() == FILES
        with pytest.raises(LookupError, match="erased"):
            copy.run("g", id="gone")
        copy.remember("Another")
        assert copy.verify(head=ledger.verify().head)


def test_a_copy_taken_while_others_write_is_of_one_moment(ledger, target):
    stop = threading.Event()

    def write():
        while not stop.wait(0.002):
            with ledger.run("g") as run:
                run.step("read", result=f"{run.id} " * 1_000)

    ledger.config(artifact_bytes=2_000)
    record(ledger, *["a"] * 30)
    writer = threading.Thread(target=write)
    writer.start()
    try:
        copied = ledger.copy(target)
    finally:
        stop.set()
        writer.join()
    assert ledger.verify(head=copied.head).entries > copied.entries > 30
    with Ledger.open(target) as copy:
        assert copy.verify() == copied


def test_a_target_that_holds_a_ledger_is_refused_untouched(ledger, aiobr, target):
    ledger.remember("A note")
    assert aiobr("copy", target).stdout.startswith("copied and verified 1 entry, head ")
    ledger.remember("Another")
    again = aiobr("copy", target)
    assert (again.exit_code, "is not empty" in again.stderr) == (2, True)
    with Ledger.open(target) as copy:
        assert copy.world_version == 1


def test_a_folder_with_other_files_or_the_ledger_itself_is_refused(ledger, location, tmp_path):
    ledger.remember("A note")
    (tmp_path / "notes.txt").write_text("mine")
    for target in (tmp_path, location):
        with pytest.raises(UsageError, match="is not empty"):
            ledger.copy(target)
    for target in (tmp_path / "notes.txt", tmp_path / "notes.txt" / "copy"):
        with pytest.raises(LedgerError, match="Not a directory"):
            ledger.copy(target)
    assert not (tmp_path / "journal.sqlite").exists()


@pytest.mark.parametrize(
    "damage",
    ["UPDATE entries SET payload = x'610a' WHERE seq = 2", "DELETE FROM entries WHERE seq = 2"],
)
@pytest.mark.sqlite_only
def test_a_damaged_ledger_is_not_copied_and_nothing_is_left(ledger, tmp_path, target, damage):
    record(ledger, "a", "b")
    tamper(tmp_path / "ledger", damage)
    with pytest.raises(InvalidDataError, match=r"entry 2.*nothing was copied"):
        ledger.copy(target)
    assert list(tmp_path.glob("copies/*")) == []
    with Ledger.open(target) as copy:
        assert copy.verify().entries == 0


def test_a_backup_refuses_the_call_that_the_ledger_refuses(ledger, aiobr, target, tmp_path):
    (tmp_path / "limit.ttl").write_text(LIMIT)
    assert aiobr("files", "add", "guards", tmp_path / "limit.ttl").exit_code == 0
    assert aiobr("files", "add", "rules", tmp_path / "limit.ttl").exit_code == 2
    ledger.approve("urn:example:limit")
    ledger.copy(target)
    assert aiobr("files", "show", "guards/limit.ttl").stdout == LIMIT
    aiobr("files", "remove", "guards/limit.ttl")
    assert ledger.files() == {}
    with Ledger.open(target) as copy:
        assert copy.check(Step("refund", arguments={"amount": 900}))[0].refuses
