import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from aiobr_graph import AiobrError, Ledger, LedgerError, Step
from aiobr_graph.extras import install_hint
from aiobr_graph.store.backends.database import ConnectionLostError
from tests.ledgers import LIMIT, column, files_holding, record
from tests.servers import PgBouncer, Postgres, free_port

WORD = "zqxjkvw"
# Prints each name once it has been told that the write is durable.
WRITER = """
import itertools, select, sys
from aiobr_graph.extras import install_hint
from aiobr_graph import Ledger
with Ledger.open(sys.argv[1]) as ledger:
    for number in itertools.count():
        if select.select([sys.stdin], [], [], 0)[0]:
            break
        with ledger.run(f"{sys.argv[2]} {number}") as run:
            for position in range(5):
                name = f"{sys.argv[2]}/{number}/{position}"
                run.step(name, result={"position": position})
                print(name, flush=True)
            run.finish("success")
"""


@pytest.fixture(scope="module")
def restartable():
    """It would acknowledge commits that are not yet on disk, unless the ledger overrules that."""
    with Postgres(synchronous_commit="off", wal_writer_delay="10s", fsync="off") as server:
        yield server


@pytest.fixture
def server(restartable, tmp_path, monkeypatch):
    monkeypatch.setenv("AIOBR_CACHE", str(tmp_path / "cache"))
    yield restartable
    if restartable.process.poll() is not None:
        restartable.start()


@pytest.fixture
def host(postgres, tmp_path, monkeypatch):
    """Opens one ledger as another machine would: with a folder of its own."""
    url, opened = postgres.new_ledger(), []

    def open_as(name):
        monkeypatch.setenv("AIOBR_CACHE", str(tmp_path / name))
        opened.append(Ledger.open(url))
        return opened[-1]

    yield open_as
    for ledger in opened:
        ledger.close()


def test_eight_writers_lose_and_double_nothing_across_restarts(server, tmp_path):
    url, logs = server.new_ledger(), [tmp_path / f"{n}.out" for n in range(8)]

    def start(log):
        with log.open("w") as output:
            command = [sys.executable, "-c", WRITER, url, log.stem]
            own = os.environ | {"AIOBR_CACHE": str(tmp_path / log.stem)}
            return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, env=own)

    def await_progress():
        sizes, deadline = [log.stat().st_size for log in logs], time.monotonic() + 120
        while any(log.stat().st_size < size + 40 for log, size in zip(logs, sizes, strict=True)):
            assert all(writer.poll() is None for writer in writers)
            assert time.monotonic() < deadline
            time.sleep(0.01)

    writers = [start(log) for log in logs]
    try:
        for how in (server.FAST, server.IMMEDIATE) * 2:
            await_progress()
            server.stop(how)
            server.start()
        await_progress()
        for writer in writers:
            writer.stdin.close()
        assert [writer.wait(120) for writer in writers] == [0] * 8
    finally:
        for writer in writers:
            writer.kill()
    acknowledged = Counter(name for log in logs for name in log.read_text().split())
    with Ledger.open(url) as ledger:
        stored = Counter(column(ledger, "SELECT ?name { ?run aku:step/aku:trigger ?name }"))
        assert stored == acknowledged
        versions = column(ledger, "SELECT ?v { ?t aku:target/aku:worldVersion ?v } ORDER BY ?v")
        assert versions == list(range(1, len(stored) + 1))
        assert {(run.outcome, run.steps) for run in ledger.runs()} == {("success", 5)}
        assert ledger.verify()


def at_next_commit(monkeypatch, action):
    """Call `action(commit)` in place of the next COMMIT."""
    from aiobr_graph.store.backends.postgres_sessions import Session

    run, pending = Session.run, [action]

    def intercept(session, script):
        if script == "COMMIT" and pending:
            return pending.pop()(lambda: run(session, script))
        return run(session, script)

    monkeypatch.setattr(Session, "run", intercept)


@pytest.mark.parametrize("arrived", [False, True])
def test_a_commit_that_got_no_answer_counts_once(server, monkeypatch, arrived):
    def crash(commit):
        if arrived:
            commit()
        server.stop(server.IMMEDIATE)
        server.start()
        commit()

    with Ledger.open(server.new_ledger()) as ledger, ledger.run("g") as run:
        at_next_commit(monkeypatch, crash)
        assert [run.step(name).position for name in "ab"] == [1, 2]
        assert [step.trigger for step in ledger.replay(run).steps] == ["a", "b"]


def test_a_server_that_stays_away_is_named_and_the_ledger_works_once_it_is_back(
    server, monkeypatch
):
    def crash(commit):
        server.stop(server.IMMEDIATE)
        commit()

    with Ledger.open(server.new_ledger() + "&wait=0.2") as ledger:
        ledger.remember("Before")
        at_next_commit(monkeypatch, crash)
        for fate in ("this write may or may not have been kept", "nothing of this write was kept"):
            with pytest.raises(LedgerError, match=f"could not be reached in 0.2 s.*{fate}") as told:
                ledger.world(bump=1)
            assert f"127.0.0.1:{server.port}" in str(told.value)
            assert server.PASSWORD not in str(told.value)
        server.start()
        assert ledger.remember("After").world_version == 2


def test_a_read_waits_for_a_restart_but_a_snapshot_cannot_outlive_one(server):
    with Ledger.open(server.new_ledger()) as ledger:
        ledger.remember("Before")
        with pytest.raises(ConnectionLostError), ledger._journal.snapshot() as reader:
            server.stop(server.FAST)
            reader.head()
        starting = threading.Timer(0.3, server.start)
        starting.start()
        assert ledger.verify().entries == 1
        starting.join()


ORPHANING = """
import os, sys, time
from aiobr_graph.extras import install_hint
from aiobr_graph import Ledger
def change(transaction):
    if child := os.fork():
        print(child, flush=True)
        os._exit(0)
    time.sleep(100)
    os._exit(0)
Ledger.open(sys.argv[1])._journal.write(change)
"""


def test_a_forked_child_does_not_keep_its_dead_parents_lock(postgres):
    url = postgres.new_ledger()
    with subprocess.Popen([sys.executable, "-c", ORPHANING, url], stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
    try:
        with Ledger.open(url) as ledger:
            assert ledger.remember("Next").world_version == 1
        os.kill(child, 0)
    finally:
        os.kill(child, signal.SIGKILL)


def test_ledgers_behind_one_pooler_keep_their_own_writes_and_locks(postgres):
    urls = {name: postgres.new_ledger() for name in ("north", "south")}

    def write(name):
        with Ledger.open(pooler.before(urls[name])) as ledger:
            for _ in range(10):
                record(ledger, name, name, goal=name)
                assert {run.goal for run in ledger.runs()} == {name}

    with PgBouncer(postgres) as pooler:
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(write, [*urls] * 2))
        with Ledger.open(pooler.before(urls["north"])) as ledger:
            assert ledger.erase(ledger.remember(WORD)).notices == ()
            assert ledger.evolve().problems == ledger.verify().problems == ()
        # Nor is anything left behind for another program's connections.
        psycopg = pytest.importorskip("psycopg")
        with psycopg.connect(pooler.before(postgres.url)) as other:
            changed = "SELECT name FROM pg_settings WHERE source = 'session'"
            left = {name for (name,) in other.execute(changed)}
            assert left <= {"application_name", "client_encoding"}
    for name, url in urls.items():
        with Ledger.open(url) as ledger:
            assert ledger.verify()
            assert column(ledger, "SELECT ?name { ?step aku:trigger ?name }") == [name] * 40


def test_hosts_share_the_clock_and_the_artifacts(host):
    one, two = host("one"), host("two")
    with one.run("g") as run:
        step = run.step("read", result="x" * 300_000)
    assert two.remember("A note").world_version == 2
    assert two.artifact(step.artifact) == "x" * 300_000
    assert [note.content for note in one.recall("note")] == ["A note"]


@pytest.mark.parametrize(
    "read",
    [Ledger.world, lambda ledger: ledger.recall(WORD), lambda ledger: ledger.query("@memories")],
)
def test_an_erasure_reaches_another_host_when_it_next_reads(host, tmp_path, read):
    one, two = host("one"), host("two")
    note = one.remember(f"The customer is {WORD}")
    assert two.recall(WORD) and two.query("@memories")
    one.erase(note)
    assert files_holding(tmp_path / "two", WORD)
    assert WORD not in str(read(two))
    assert files_holding(tmp_path, WORD) == []


def test_an_erasure_clears_the_servers_tables_once_no_reader_needs_them(server, monkeypatch):
    def on_disk():
        server.sql("CHECKPOINT")
        return files_holding(server.data / "base", WORD)

    url = server.new_ledger()
    with Ledger.open(url) as ledger:
        runs = [record(ledger, "a", goal=WORD, task=WORD) for _ in range(2)]
        server.sql("ANALYZE entries, run_facts", url)
        assert ledger.erase(runs[0]).notices == ()
        with ledger._journal.snapshot(), monkeypatch.context() as patch:
            patch.setattr("aiobr_graph.store.backends.postgres._SCRUB_WAIT_SECONDS", 0.1)
            assert "still hold a copy" in ledger.erase(runs[1]).notices[0]
        assert on_disk()
    Ledger.open(url).close()
    assert on_disk() == []


def test_rules_and_guards_live_with_the_ledger_and_so_reach_every_host(host):
    one, two = host("one"), host("two")
    seen = "{ ?r <https://example.org/seen> true }"
    one.put_file("rules/seen.rq", f"CONSTRUCT {seen} {{ ?r a aku:Trajectory }}")
    one.put_file("guards/limit.ttl", LIMIT)
    one.approve("urn:example:limit")
    shutil.rmtree(one._journal.database.folder)
    record(one, "a")
    assert two.evolve().problems == () and one.query(f"ASK {seen}")
    assert two.check(Step("refund", arguments={"amount": 900}))[0].refuses
    two.remove_file("rules/seen.rq")
    one.evolve()
    assert not one.query(f"ASK {seen}")


def test_the_files_that_an_earlier_release_left_in_a_cache_are_taken_in(host, postgres):
    one = host("one")
    postgres.sql("DROP TABLE files", one._location)
    cached = one._journal.database.folder / "guards" / "limit.ttl"
    cached.parent.mkdir()
    cached.write_text(LIMIT)
    assert host("two").guards() == []
    assert len(one.guards()) == 1 and not cached.exists()
    assert host("three").files() == {"guards/limit.ttl": LIMIT.encode()}


def test_a_newer_format_and_another_programs_schema_are_refused_untouched(postgres):
    url = postgres.new_ledger()
    Ledger.open(url).close()
    postgres.sql("UPDATE aiobr_format SET version = 99", url)
    with pytest.raises(LedgerError, match="format version 99"):
        Ledger.open(url)
    postgres.sql("CREATE SCHEMA shop CREATE TABLE runs (id int)")
    with pytest.raises(LedgerError, match="some other program's tables"):
        Ledger.open(f"{postgres.url}?schema=shop")
    assert postgres.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'shop'") == [("runs",)]


def test_a_role_needs_only_a_schema_of_its_own(postgres):
    postgres.sql("CREATE ROLE agent LOGIN PASSWORD 'p@ss/?'; CREATE SCHEMA AUTHORIZATION agent")
    url = f"postgres://agent:p%40ss%2F?@127.0.0.1:{postgres.port}/postgres?schema=agent"
    with Ledger.open(url) as ledger:
        assert ledger.erase(ledger.remember("A note")).notices == ()


def test_no_message_or_file_holds_the_password(postgres, tmp_path):
    secret, here = postgres.PASSWORD, f"127.0.0.1:{postgres.port}"
    for url, message in [
        (f"postgresql://owner:x{secret}@{here}/postgres", "password authentication failed"),
        (f"postgresql://owner@{here}/absent?password={secret}", '"absent" does not exist'),
        (f"postgresql://owner:{secret}@127.0.0.1:{free_port()}/db?wait=0", "could not be reached"),
        (f"postgresql://owner:a@{secret}@{here}/postgres", "percent-encoded"),
        (f"postgresql://owner:a/{secret}@{here}/postgres", "percent-encoded"),
        (f"postgresql://owner:%zz{secret}@{here}/postgres", "percent-encoded"),
        (f"{postgres.url}?colour=red", "no parameters but"),
        (f'{postgres.url}?schema=a"b', "a schema is"),
        (f"{postgres.url}?wait=soon", "number of seconds"),
        (f"{postgres.url}?schema=absent", "there is no ledger"),
    ]:
        with pytest.raises(AiobrError, match=message) as told:
            Ledger.open(url, create=False)
        assert secret not in str(told.value) + str(told.value.__cause__)
    with Ledger.open(postgres.new_ledger()) as ledger:
        ledger.remember("A note")
        assert ledger.recall("note") and ledger.sparql("@memories").body
        assert secret not in repr(ledger)
        assert files_holding(tmp_path, secret) == []
        assert ledger._journal.database.folder.stat().st_mode & 0o077 == 0


def test_without_the_extra_the_error_names_it():
    code = "import sys; sys.modules['psycopg'] = None; from aiobr_graph.cli import main; main()"
    url = f"postgresql://127.0.0.1:{free_port()}/db"
    command = [sys.executable, "-c", code, "--ledger", url, "world"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr.strip().endswith(install_hint("postgres"))
