"""Full disks, read-only folders and damaged views."""

import os
import random
import shutil
import tempfile
import time
from contextlib import nullcontext, suppress
from pathlib import Path

import pytest

from aiobr_graph import Ledger, LedgerError
from aiobr_graph.adapters.plain import Recorder
from tests.faults.children import in_child, needs_fork
from tests.ledgers import chat, column, files_holding, fill, record, write_json

pytestmark = needs_fork

NOBODY = 65534
WORD = "zqxjkvw"
NOTES = "SELECT ?content { ?note aku:content ?content } ORDER BY ?content"
EVERYTHING = "SELECT * { GRAPH ?g { ?s ?p ?o } } ORDER BY ?g ?s ?p ?o"
FILTERED = "SELECT (COUNT(*) AS ?n) { ?t aku:said ?said FILTER (STRLEN(?said) > 0) }"


def steps_until_refused(run):
    for count in range(1000):
        try:
            run.step(f"s{count}", said="x " * 5000)
        except LedgerError as error:
            return count, str(error)
    raise AssertionError("the disk never filled")


def test_a_full_disk_refuses_a_write_whole_and_takes_it_once_there_is_room(disk, tmp_path):
    log = write_json(tmp_path / "log.json", [chat(f"g{n}", ("a", {}, "b")) for n in range(50)])
    with Ledger.open(disk / "ledger") as ledger:
        run = ledger.run("g")
        fill(disk, leaving=200_000)
        count, message = steps_until_refused(run)
        assert count
        assert "disk is full; nothing of this write was kept" in message
        with pytest.raises(LedgerError, match="disk is full"):
            ledger.import_files(log)
        assert column(ledger, "SELECT (COUNT(*) AS ?n) { ?t a aku:Transition }") == [count]
        (disk / "filler").unlink()
        assert run.step("later").position == count + 1
        assert ledger.import_files(log).trajectories == 50
        assert ledger.verify()


def test_an_adapters_steps_wait_for_room_on_a_full_disk(disk, caplog):
    with Ledger.open(disk / "ledger") as ledger:
        with Recorder(ledger) as recorder, recorder.run("g"):
            fill(disk)
            for number in range(20):
                recorder.tool(name=f"s{number}")(lambda: "x " * 5000)()
            deadline = time.monotonic() + 60
            while "Writes wait" not in caplog.text:
                assert time.monotonic() < deadline
                time.sleep(0.01)
            (disk / "filler").unlink()
        steps = ledger.replay(ledger.runs()[0]).steps
        assert [step.trigger for step in steps] == [f"s{number}" for number in range(20)]


def outgrow_the_file_size_limit(folder):
    import resource

    with Ledger.open(folder) as ledger:
        run = ledger.run("g")
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, resource.RLIM_INFINITY))
        count, message = steps_until_refused(run)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4_000, resource.RLIM_INFINITY))
        return count, message, column(ledger, "SELECT (COUNT(*) AS ?n) { ?t a aku:Transition }")


def test_a_limit_on_file_size_loses_nothing_and_queries_go_on(tmp_path):
    count, message, seen = in_child(outgrow_the_file_size_limit, tmp_path)
    assert "is full" in message
    with Ledger.open(tmp_path) as ledger:
        assert [ledger.world().transitions] == [count] == seen
        assert ledger.verify()


@pytest.mark.parametrize("room", [0, 60_000, 150_000, 400_000])
def test_a_ledger_on_a_full_disk_opens_and_answers(disk, room):
    notes = [f"Note {n} {'pad ' * 8000}end" for n in range(10)]
    with Ledger.open(disk / "ledger") as ledger:
        for note in notes:
            ledger.remember(note)
    fill(disk, leaving=room)
    with Ledger.open(disk / "ledger") as ledger:
        assert column(ledger, NOTES) == notes
        assert len(ledger.recall("note")) == 10
        assert ledger.verify()
        (disk / "filler").unlink()
        ledger.remember("Zebra")
        assert column(ledger, NOTES) == [*notes, "Zebra"]


def test_an_erasure_with_no_room_to_rewrite_the_file_says_so_and_is_finished_later(disk):
    with Ledger.open(disk / "ledger") as ledger:
        note = ledger.remember(WORD)
        ledger.remember(random.Random(0).randbytes(400_000).hex())
    fill(disk, leaving=200_000)
    with Ledger.open(disk / "ledger") as ledger:
        (notice,) = ledger.erase(note).notices
        assert "still hold a copy" in notice
        assert "disk is full" in notice
        assert ledger.recall(WORD) == []
    (disk / "filler").unlink()
    Ledger.open(disk / "ledger").close()
    assert files_holding(disk, WORD) == []


@pytest.fixture
def public():
    """A folder that any user can reach, which pytest's own are not."""
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o755)
    yield folder
    allow(folder, writing=True)
    shutil.rmtree(folder)


def allow(folder, *, writing):
    for path in [folder, *folder.rglob("*")]:
        path.chmod((0o555 if path.is_dir() else 0o444) | 0o200 * writing)


def be_a_reader(folder):
    allow(folder, writing=False)
    if os.getuid() == 0:
        os.seteuid(NOBODY)


def be_the_owner(folder):
    os.seteuid(os.getuid())
    allow(folder, writing=True)


def answers(ledger):
    return (
        column(ledger, NOTES),
        column(ledger, NOTES, as_of=1),
        [memory.id for memory in ledger.recall("port")],
        ledger.replay(ledger.runs()[0]),
        ledger.skills(),
        ledger.suggest("Refund the order"),
        ledger.export(),
        ledger.verify(),
    )


def read_without_the_right_to_write(folder, keep_view):
    with Ledger.open(folder) as ledger:
        note = ledger.remember("Port is 80")
        for _ in range(3):
            record(ledger, "look", "ship")
        ledger.evolve()
        expected = answers(ledger)
    if not keep_view:
        shutil.rmtree(folder / "view")
    be_a_reader(folder)
    with Ledger.open(folder) as ledger:
        assert answers(ledger) == expected
        for write in (ledger.remember, ledger.run, ledger.retract, ledger.erase):
            with pytest.raises(LedgerError, match=r"cannot be written.*permissions"):
                write(note.id if write != ledger.run else "g")
        with pytest.raises(LedgerError, match="Permission denied"):
            Ledger.open(folder / "another")
        be_the_owner(folder)
        with Ledger.open(folder) as owner:
            owner.remember("Zebra")
        be_a_reader(folder)
        return column(ledger, NOTES)


@pytest.mark.parametrize("keep_view", [True, False])
def test_a_read_only_ledger_answers_says_why_it_cannot_write_and_sees_its_owner_write(
    public, keep_view
):
    assert in_child(read_without_the_right_to_write, public, keep_view) == ["Port is 80", "Zebra"]


@pytest.fixture(scope="module")
def checkpointed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpointed")
    with Ledger.open(folder) as ledger:
        run, chance = ledger.run("g"), random.Random(1)
        for _ in range(2):
            for _ in range(20):
                run.step("a", said=chance.randbytes(7000).hex(" ", 8))
            ledger.query("ASK {}")
        ledger.remember("Port is 80")
        ledger.recall("port")
        return folder, [ledger.query(query) for query in (FILTERED, EVERYTHING)]


def overwrite_the_middle(file):
    size = file.stat().st_size
    with file.open("rb+") as handle:
        handle.seek(size // 3)
        handle.write(b"\xa5" * (size // 8))


def shorten(file):
    os.truncate(file, file.stat().st_size * 9 // 10)


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.sst", overwrite_the_middle),
        ("*.sst", shorten),
        ("MANIFEST*", overwrite_the_middle),
        ("MANIFEST*", shorten),
        ("*.sqlite", overwrite_the_middle),
        ("*", Path.unlink),
    ],
)
@pytest.mark.parametrize("live", [False, True])
def test_a_damaged_view_never_changes_an_answer(checkpointed, tmp_path, pattern, damage, live):
    folder = shutil.copytree(checkpointed[0], tmp_path / "ledger")
    with Ledger.open(folder) as ledger:
        if live:
            ledger.query("ASK {}")
        damaged = set()
        for file in list((folder / "view").rglob(pattern)):
            # RocksDB may merge a live copy's files away at any moment.
            with suppress(FileNotFoundError):
                if file.is_file() and (inode := file.stat().st_ino) not in damaged:
                    damage(file)
                    damaged.add(inode)
        assert damaged
        # A live process looks at its files four times a second.
        time.sleep(0.25 * live)
        assert [ledger.query(query) for query in (FILTERED, EVERYTHING)] == checkpointed[1]
        assert [memory.content for memory in ledger.recall("port")] == ["Port is 80"]


@pytest.mark.parametrize("live", [False, True])
def test_a_block_that_the_disk_spoils_in_a_large_view_never_drops_rows(tmp_path, monkeypatch, live):
    monkeypatch.setattr("aiobr_graph.store.views.checkpoints._REST", 1)
    with Ledger.open(tmp_path) as ledger:
        run, chance = ledger.run("g"), random.Random(1)
        for _ in range(40):
            run.step("a", said=chance.randbytes(300_000).hex(" ", 8))
        assert column(ledger, FILTERED) == [40]
        if not live:
            ledger.close()
        tables = list(tmp_path.glob("view/*/checkpoint-*/*.sst"))
        assert sum(table.stat().st_size for table in tables) > 16 * 2**20
        spoilt = max(tables, key=lambda file: file.stat().st_size)
        before = spoilt.stat()
        overwrite_the_middle(spoilt)
        os.utime(spoilt, ns=(before.st_atime_ns, before.st_mtime_ns))
        time.sleep(0.25 * live)
        with nullcontext(ledger) if live else Ledger.open(tmp_path) as reader:
            assert column(reader, FILTERED) == [40]


def test_an_sqlite_that_is_too_old_is_named_before_anything_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    with pytest.raises(LedgerError, match=r"needs 3\.35"):
        Ledger.open(tmp_path / "ledger")
    assert list(tmp_path.iterdir()) == []
