"""Every release opens the ledgers of every format version so far."""

import gzip
import json
import signal
from pathlib import Path

import pytest

from aiobr_graph import Ledger, NotFoundError
from aiobr_graph.store.backends.database import FORMAT_VERSION
from aiobr_graph.store.journal.entries import MARK
from tests.faults.children import in_child, needs_fork, watched
from tests.formats.answers import answers
from tests.ledgers import record, tamper


def unpack(version, folder):
    """Lay out the kept ledger of a version, and give the answers that it gave when it was made."""
    source = Path(__file__).parent / str(version)
    folder.mkdir(exist_ok=True)
    journal = gzip.decompress((source / "journal.sqlite.gz").read_bytes())
    (folder / "journal.sqlite").write_bytes(journal)
    return json.loads((source / "answers.json").read_bytes())


def into_postgres(folder, version, postgres):
    """The same rows in PostgreSQL, as the release of that version would have left them."""
    import psycopg

    url = postgres.new_ledger()
    Ledger.open(url).close()
    postgres.sql(f"UPDATE aiobr_format SET version = {version}; DELETE FROM ledger", url)
    with psycopg.connect(postgres.url) as server:
        for (table,) in tamper(folder, "SELECT name FROM sqlite_master WHERE type = 'table'"):
            for row in tamper(folder, f"SELECT * FROM {table}"):
                values = ", ".join(["%s"] * len(row))
                server.execute(f"INSERT INTO {url.split('=')[-1]}.{table} VALUES ({values})", row)
    return url


@pytest.fixture(params=["sqlite", "postgres"])
def backend(request):
    return request.param


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def kept(request, backend, tmp_path):
    location = tmp_path / "kept"
    expected = unpack(request.param, location)
    if backend == "postgres":
        location = into_postgres(location, request.param, request.getfixturevalue("postgres"))
    with Ledger.open(location, create=False) as ledger:
        yield ledger, expected


def test_a_kept_ledger_gives_the_answers_that_it_gave(kept):
    ledger, expected = kept
    assert answers(ledger) == expected
    assert ledger.verify(rebuild=True).problems == ()
    assert answers(ledger) == expected


def test_an_upgrade_changes_no_answer_and_no_hash(kept):
    ledger, expected = kept
    older = ledger._journal.database.version < FORMAT_VERSION
    assert (ledger.upgrade(), ledger.upgrade()) == (older, False)
    with Ledger.open(ledger._location) as again:
        assert again._journal.database.version == FORMAT_VERSION
        assert again.verify(rebuild=True).problems == ()
        assert answers(again) == expected


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION))
def test_an_older_ledger_is_read_as_it_is_and_upgraded_at_its_first_write(tmp_path, version):
    expected = unpack(version, tmp_path)
    with Ledger.open(tmp_path) as ledger:
        assert answers(ledger) == expected
        assert tamper(tmp_path, "PRAGMA user_version") == [(version,)]
        ledger.run("Later").step("look", result="x" * 5000)
        assert ledger.verify(head=expected["journal"][1]).problems == ()
    assert tamper(tmp_path, "PRAGMA user_version") == [(FORMAT_VERSION,)]
    [(last,)] = tamper(tmp_path, "SELECT payload FROM entries ORDER BY seq DESC LIMIT 1")
    assert last.startswith(MARK)


def test_upgrade_compresses_what_format_1_left_plain(tmp_path, aiobr):
    folder = tmp_path / "ledger"
    unpack(1, folder)
    before = (folder / "journal.sqlite").stat().st_size
    assert aiobr("upgrade").stdout == "Upgraded.\n"
    assert tamper(folder, "PRAGMA user_version") == [(FORMAT_VERSION,)]
    assert (folder / "journal.sqlite").stat().st_size < before * 0.8


def upgrade(folder, stage=None):
    with Ledger.open(folder) as ledger, watched(stage) as stages:
        ledger.upgrade()
    return list(stages)


@needs_fork
def test_an_upgrade_survives_a_kill_at_every_stage(tmp_path):
    unpack(1, tmp_path / "whole")
    for number, stage in enumerate(in_child(upgrade, tmp_path / "whole")):
        expected = unpack(1, folder := tmp_path / str(number))
        assert in_child(upgrade, folder, stage) == -signal.SIGKILL
        with Ledger.open(folder) as ledger:
            assert ledger.verify(head=expected["journal"][1]).problems == (), stage
            ledger.upgrade()
            assert answers(ledger) == expected, stage


def test_a_kept_ledger_can_be_written_to_and_evolved(kept):
    ledger, expected = kept
    (port,) = ledger.recall("port", kind="environment")
    assert ledger.remember(port.content, key="port").id == port.id
    assert ledger.remember("The port is 8443", key="port").supersedes == port.id
    assert ledger.run(id="retracted").step("late").position == 2
    with pytest.raises(NotFoundError, match="erased"):
        ledger.run(id="erased")
    for _ in range(4):
        record(ledger, "pack", "ship")
    ledger.erase(ledger.runs(outcome="failure")[0])
    assert ledger.evolve().problems == ()
    assert ledger.evolve().added == 0
    assert ("pack", "ship") in [skill.triggers for skill in ledger.skills()]
    assert [skill.id for skill in ledger.skills(approved=True)] == [expected["skills"][0][0]]
    assert ledger.suggest("Refund an order")
    assert ledger.verify(head=expected["journal"][1]).problems == ()


def test_lessons_that_format_1_withdrew_stay_withdrawn_though_their_iris_have_changed(tmp_path):
    """It has five lessons: all but that on `post` were retracted or erased."""
    kept = Path(__file__).parent / "1" / "withdrawn.sqlite.gz"
    (tmp_path / "journal.sqlite").write_bytes(gzip.decompress(kept.read_bytes()))
    with Ledger.open(tmp_path, create=False) as old, Ledger.open(tmp_path / "new") as new:
        for run in map(old.replay, reversed(old.runs())):
            with new.run(run.goal) as again:
                for step in run.steps:
                    again.step(step.trigger, arguments=step.arguments, error=step.error)
                again.finish(run.outcome)
        for ledger in (old, new):
            ledger.evolve(fit=False)
        assert {each.trigger for each in new.lessons()} == {"renew", "pay", "Bash", "mail", "post"}
        assert [each.trigger for each in old.lessons()] == ["post"]
