import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from pathlib import Path
from xml.etree import ElementTree

import pytest

from aiobr_graph.cancellation import stopping_when
from aiobr_graph.model.errors import QueryBusyError, QueryError, QueryLimitError, UnreadableError
from aiobr_graph.store import sandbox
from tests.web.serving import RUNAWAY, is_alive, needs_proc, runaway_of, until, workers_of

pytestmark = needs_proc

THREE = 'SELECT * { VALUES ?a { 1 "two\\nlines" UNDEF } }'
THREE_TRIPLES = "CONSTRUCT { <a:s> <a:p> ?a } { VALUES ?a { 1 2 3 } }"
HUNGRY = RUNAWAY.replace("(COUNT(*) AS ?n)", "*") + " ORDER BY ?v0"
STATE = "[] a <https://aiobn.com/schema/v1/State> ; <https://aiobn.com/schema/v1/worldVersion> 1 ."
XML = "application/sparql-results+xml"
ROW_TYPES = ("application/sparql-results+json", XML, "text/csv", "text/tab-separated-values")
GRAPH_TYPES = ("text/turtle", "application/n-triples", "application/ld+json", "application/rdf+xml")


def answers(ledger):
    return json.loads(ledger.sparql("ASK {}").body)["boolean"]


@pytest.fixture
def workers():
    """The workers that have started since the test began."""
    before = set(workers_of(os.getpid()))
    return lambda: set(workers_of(os.getpid())) - before


def test_one_worker_serves_query_after_query_and_ends_with_the_ledger(ledger, workers):
    assert answers(ledger)
    first = workers()
    with pytest.raises(QueryError, match="line 1"):
        ledger.sparql("SELECT {")
    assert answers(ledger) and workers() == first and len(first) == 1
    ledger.close()
    assert not workers()


def test_a_query_is_stopped_at_its_time_limit(ledger, workers):
    with pytest.raises(QueryLimitError, match=r"after 0\.2 seconds"):
        ledger.sparql(RUNAWAY, timeout=0.2)
    assert not workers() and answers(ledger)


def test_a_query_is_stopped_at_its_memory_limit(ledger, workers):
    with pytest.raises(QueryLimitError, match="over 40 MB of memory"):
        ledger.sparql(HUNGRY, max_memory=40 * 2**20, timeout=120)
    assert not workers() and answers(ledger)


def test_the_row_limit_is_exact_in_every_format(ledger):
    cases = [(THREE, {"results_type": each}) for each in ROW_TYPES]
    for query, options in cases + [(THREE_TRIPLES, {"graph_type": each}) for each in GRAPH_TYPES]:
        assert ledger.sparql(query, max_rows=3, **options) == ledger.sparql(query, **options)
        with pytest.raises(QueryLimitError, match="more than 2 rows"):
            ledger.sparql(query, max_rows=2, **options)


@pytest.mark.parametrize("format", [*ROW_TYPES, *GRAPH_TYPES])
def test_the_row_limit_ends_an_endless_answer_long_before_the_size_limit(ledger, format):
    if format in ROW_TYPES:
        query, options = RUNAWAY.replace("(COUNT(*) AS ?n)", "*"), {"results_type": format}
    else:
        query = RUNAWAY.replace("SELECT (COUNT(*) AS ?n)", "CONSTRUCT { [] <a:p> ?v0 }")
        options = {"graph_type": format}
    with pytest.raises(QueryLimitError, match="more than 500 rows"):
        ledger.sparql(query, max_rows=500, max_bytes=2**21, **options)


def test_the_size_limit_is_exact_and_ends_an_endless_answer(ledger):
    whole = ledger.sparql(THREE)
    assert ledger.sparql(THREE, max_bytes=len(whole.body)) == whole
    for query in (THREE, RUNAWAY.replace("(COUNT(*) AS ?n)", "*")):
        with pytest.raises(QueryLimitError, match="larger than"):
            ledger.sparql(query, max_bytes=len(whole.body) - 1)


def test_triples_for_a_rule_have_a_limit_too(ledger):
    def triples(query, most):
        return ledger._parts.sandbox.run(sandbox.Request(query, {}, as_triples=True, max_rows=most))

    assert len(triples(THREE_TRIPLES, 3)) == 3
    with pytest.raises(QueryLimitError, match="more than 2"):
        triples(THREE_TRIPLES, 2)
    with pytest.raises(QueryError, match="CONSTRUCT"):
        triples(THREE, 3)


def test_xml_keeps_a_carriage_return_and_refuses_what_it_cannot_carry(ledger):
    body = ledger.sparql(r'SELECT * { BIND ("a\r\nb" AS ?a) }', results_type=XML).body
    assert "".join(ElementTree.fromstring(body).itertext()) == "a\r\nb"
    with pytest.raises(QueryError, match=r"U\+001B.*JSON"):
        ledger.sparql('SELECT * { BIND ("\x1b[0m" AS ?a) }', results_type=XML)


def test_a_query_that_overflows_the_stack_costs_only_its_worker(ledger):
    with pytest.raises(QueryError, match="crashed"):
        ledger.sparql("ASK { FILTER (" + "1+" * 500_000 + "1) }", timeout=120, max_memory=None)
    assert answers(ledger)


def test_a_worker_that_died_while_idle_is_replaced(ledger, workers):
    assert answers(ledger)
    (worker,) = workers()
    os.kill(worker, signal.SIGKILL)
    os.waitid(os.P_PID, worker, os.WEXITED | os.WNOWAIT)
    assert answers(ledger)


def test_a_query_that_nobody_waits_for_is_stopped(ledger, workers):
    abandoned = threading.Event()
    threading.Timer(0.3, abandoned.set).start()
    with stopping_when(abandoned), pytest.raises(QueryError, match="nobody waits"):
        ledger.sparql(RUNAWAY, timeout=None)
    assert not workers() and answers(ledger)


def test_closing_the_ledger_ends_a_query_in_another_thread(ledger):
    assert answers(ledger)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(ledger.sparql, RUNAWAY, timeout=120)
        runaway_of(os.getpid())
        ledger.close()
        assert "closed" in str(running.exception())


def test_runaways_that_take_every_worker_give_way_to_a_small_query(ledger, workers, monkeypatch):
    monkeypatch.setattr(sandbox, "MOST_WORKERS", 2)
    monkeypatch.setattr(sandbox, "SLOW_SECONDS", 0.2)
    with ThreadPoolExecutor() as pool:
        older = pool.submit(ledger.sparql, RUNAWAY, timeout=120)
        runaway_of(os.getpid())
        younger = pool.submit(ledger.sparql, RUNAWAY, timeout=120)
        until(lambda: len(workers()) == 2)
        try:
            assert answers(ledger)
            assert wait([older, younger], return_when=FIRST_COMPLETED).done == {younger}
            assert isinstance(younger.exception(), QueryBusyError)
        finally:
            ledger.close()


_PARENT = """
import os, sys, threading
from aiobr_graph import Ledger

ledger = Ledger.open(sys.argv[1])
ledger.sparql("ASK {}")
threading.Thread(target=ledger.sparql, args=[sys.argv[2]], kwargs={"timeout": 120}).start()
print(flush=True)
if sys.stdin.readline() == "fork\\n":
    os.fork()
print(flush=True)
sys.stdin.read()
os._exit(0)
"""


@pytest.mark.parametrize("first", ["nothing", "fork"])
def test_a_worker_dies_with_its_parent_in_mid_query(tmp_path, first):
    command = [sys.executable, "-c", _PARENT, str(tmp_path), RUNAWAY]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        worker = runaway_of(parent.pid)
        os.write(parent.stdin.fileno(), f"{first}\n".encode())
        parent.stdout.readline()
        parent.kill()
        until(lambda: not is_alive(worker))


def validated(ledger, folder, text, **limits):
    (file := folder / "posted.ttl").write_text(text)
    limits = {"timeout": 120, "max_memory": 2**30} | limits
    return ledger.validate_in_sandbox(file, format="turtle", strict=False, **limits)


def test_one_worker_takes_documents_and_queries_each_under_its_own_limits(
    ledger, workers, tmp_path
):
    assert b"sh:conforms true" in validated(ledger, tmp_path, STATE, max_memory=2**20)
    (worker,) = workers()
    assert Path(f"/proc/{worker}/limits").read_text() == Path("/proc/self/limits").read_text()
    with pytest.raises(UnreadableError, match=r"^posted\.ttl"):
        validated(ledger, tmp_path, "<a:s> <a:p>", timeout=0.5)
    # Past the time at which a worker would end itself, had it still been validating.
    time.sleep(1.7)
    assert answers(ledger) and workers() == {worker}


def test_a_document_does_not_wait_for_a_place_among_the_queries(ledger, tmp_path, monkeypatch):
    monkeypatch.setattr(sandbox, "MOST_WORKERS", 1)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(ledger.sparql, RUNAWAY, timeout=120)
        runaway_of(os.getpid())
        try:
            assert b"sh:conforms true" in validated(ledger, tmp_path, STATE)
            assert not running.done()
        finally:
            ledger.close()
