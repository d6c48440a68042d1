import base64
import itertools
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aiobr_graph import Ledger, LedgerError
from aiobr_graph.publishing.mirror_endpoint import Endpoint, filled, for_sparql
from aiobr_graph.rdf.terms import text
from tests.ledgers import AKU, document, record
from tests.publishing.mirrors import assert_in_step, empty, select, sign_in, update
from tests.servers import Oxigraph, free_port

WORD = "zqxjkvw"
TEXTS = [
    r"C:\users\u0041\U0001F600 \u0022 \\u0022 \u",
    '" } } ; DROP ALL ; INSERT DATA { <a:b> <a:b> "',
    "ends in a backslash \\",
    "line\nbreak\r\ttab \b\f \x01abcd \x1f \x7f \x85 \u2028 # no comment",
    "退款 😀 é \ufeff ''' \"\"\" $graph ${quads} ?x ?:x %s ^{x}^ %{y}",
    "nul \0 inside",
    "long " * 12_000,
]


@pytest.fixture
def server(sparql_server, monkeypatch):
    sign_in(sparql_server, monkeypatch)
    yield sparql_server
    empty(sparql_server)


def holding(server, word):
    query = f'SELECT ?g {{ GRAPH ?g {{ ?s ?p ?o }} FILTER CONTAINS(STR(?o), "{word}") }}'
    return select(server, query)


def foreign_run(path, goal):
    return document(path, {"@id": "ex:run", "@type": "Trajectory", "goal": goal})


def test_a_mirror_follows_every_kind_of_change_and_sends_nothing_twice(ledger, server):
    runs = [record(ledger, "look", "pay", task=f"t{n}") for n in range(4)]
    note = ledger.remember("Port is 80", key="port", confidence=1 / 3)
    ledger.config(half_life_environment=7.7)
    ledger.evolve()
    assert ledger.mirror(server.update_url).entries == ledger.verify().entries
    assert_in_step(ledger, server)

    ledger.label(runs[0], "failure")
    ledger.retract(runs[1])
    ledger.remember("Port is 80", key="port", confidence=0.7)
    ledger.config(half_life_environment=None)
    for _ in range(2):
        ledger.world(bump=3)
        ledger.evolve()
        ledger.mirror(server.update_url)
        assert_in_step(ledger, server)
    ledger.retract(note)
    assert ledger.mirror(server.update_url).entries == 1
    assert ledger.mirror(server.update_url).entries == 0
    assert_in_step(ledger, server)


def test_what_was_erased_leaves_the_server_with_all_that_quoted_it(ledger, server, tmp_path):
    runs = []
    for number in range(3):
        with ledger.run(f"Pay {WORD}", task=str(number)) as run:
            for _ in range(3):
                run.step("pay", error=f"{WORD} is unknown")
            run.finish("failure")
        runs.append(run.id)
    ledger.import_files(foreign_run(tmp_path / "run.jsonld", WORD))
    note = ledger.remember(f"The customer is {WORD}")
    ledger.remember("Other")
    ledger.evolve()
    ledger.mirror(server.update_url)
    assert len({row["g"] for row in holding(server, WORD)}) >= 6
    for name in (*runs, note, "https://example.org/run"):
        ledger.erase(name)
    ledger.mirror(server.update_url)
    assert holding(server, WORD) == []
    assert_in_step(ledger, server)


def test_what_was_redacted_leaves_the_server(ledger, server):
    record(ledger, "look", goal=f"Pay {WORD}")
    ledger.remember(f"The customer is {WORD}")
    ledger.mirror(server.update_url)
    ledger.config(redact_patterns=[r"zqx\w{4}"])
    ledger.redact()
    ledger.mirror(server.update_url)
    assert holding(server, WORD) == []
    assert_in_step(ledger, server)


def test_a_derived_graph_that_was_written_anew_is_replaced(ledger, server):
    for number in range(60):
        ledger.remember(f"Note {number}")
    ledger.observe()
    ledger.mirror(server.update_url)
    while not any(entry.op == "replace" for entry in ledger._journal.entries()):
        ledger.world(bump=1)
        ledger.observe()
    ledger.mirror(server.update_url)
    assert_in_step(ledger, server)


def test_users_text_arrives_and_leaves_as_text(ledger, server):
    for number, content in enumerate(TEXTS):
        ledger.run("g", id=str(number)).finish(answer=content)
    ledger.mirror(server.update_url)
    rows = select(server, f"SELECT ?a {{ ?r <{AKU}answer> ?a }}")
    assert sorted(row["a"] for row in rows) == sorted(TEXTS)
    for number in range(len(TEXTS)):
        ledger.run("g", id=str(number)).finish(answer="other")
    ledger.mirror(server.update_url)
    assert_in_step(ledger, server)


@settings(max_examples=60)
@given(st.lists(st.sampled_from(["\\", "u", "U", "0022", "0000005c", '"', "\x01", "\n"])))
def test_text_reads_the_same_where_escapes_are_undone_before_parsing(parts):
    import rdflib

    triple = for_sparql(f"<urn:a> <urn:b> {text(''.join(parts))} .")
    graph = rdflib.Graph()
    graph.update(filled("insert.ru", quads=triple))
    assert [str(value) for value in graph.objects()] == ["".join(parts)]


def test_more_than_one_request_can_hold_is_sent_in_pieces(ledger, server, monkeypatch):
    monkeypatch.setattr("aiobr_graph.publishing.mirror.BATCH_BYTES", 500_000)
    record(ledger, *["look"] * 400)
    messages = []
    ledger.mirror(server.update_url, notify=messages.append)
    assert messages[0].endswith("of 402 entries")
    assert_in_step(ledger, server)


class KilledError(Exception):
    pass


def test_a_mirror_cut_off_after_any_operation_resumes(server, tmp_path, monkeypatch):
    """A request that is cut keeps its first operations, as one that fails on Virtuoso does."""
    monkeypatch.setattr("aiobr_graph.publishing.mirror.BATCH_BYTES", 4_000)
    send, file = Endpoint.update, foreign_run(tmp_path / "run.jsonld", WORD)
    for cut in itertools.count():
        left = iter(range(cut))

        def dying(endpoint, request, left=left):
            for operation in request.split(" ;\n"):
                if next(left, None) is None:
                    raise KilledError
                send(endpoint, operation)

        with Ledger.open(tmp_path / str(cut)) as ledger, monkeypatch.context() as patch:
            old, run = ledger.remember(WORD), record(ledger, "look")
            ledger.remember("Kept")
            ledger.mirror(server.update_url)
            ledger.erase(old)
            ledger.label(run, "failure")
            new = ledger.remember(f"New {WORD}")
            ledger.import_files(file)
            record(ledger, "pay")
            patch.setattr(Endpoint, "update", dying)
            try:
                ledger.mirror(server.update_url)
                break
            except KilledError:
                patch.undo()
            ledger.erase(new)
            ledger.label(run, "success")
            ledger.mirror(server.update_url)
            assert_in_step(ledger, server)
        empty(server)
    assert cut > 12


def test_other_graphs_are_left_alone_even_under_a_runs_name(ledger, server, tmp_path):
    theirs = "GRAPH <https://example.org/run> { <urn:a> <urn:b> ?o }"
    update(server, f"INSERT DATA {{ {theirs.replace('?o', '1')} }}")
    with Ledger.open(tmp_path / "other") as other:
        other.remember("Theirs")
        other.mirror(server.update_url)
    ledger.import_files(foreign_run(tmp_path / "run.jsonld", "Mine"))
    with pytest.raises(LedgerError, match=r"already has a graph <https://example\.org/run>"):
        ledger.mirror(server.update_url)
    ledger.erase("https://example.org/run")
    ledger.mirror(server.update_url)
    ledger.mirror(server.update_url, rebuild=True)
    assert select(server, f"SELECT ?o {{ {theirs} }}") == [{"o": 1}]
    assert len(holding(server, "Theirs")) == 1


def test_a_restored_backup_is_refused_until_the_mirror_is_rebuilt(ledger, server, tmp_path):
    ledger.remember("Before")
    ledger.copy(tmp_path / "backup")
    record(ledger, "look", goal=WORD)
    ledger.import_files(foreign_run(tmp_path / "run.jsonld", WORD))
    ledger.mirror(server.update_url)
    with Ledger.open(tmp_path / "backup") as restored:
        with pytest.raises(LedgerError, match=r"another history.*--rebuild"):
            restored.mirror(server.update_url)
        restored.mirror(server.update_url, rebuild=True)
        assert_in_step(restored, server)
    assert holding(server, WORD) == []


def test_following_outlasts_a_server_that_restarts_empty(ledger, location):
    def await_line(start):
        while not (line := follower.stderr.readline()).startswith(start):
            assert line, "the mirror has ended"

    ledger.remember("First")
    with Oxigraph() as server:
        main = "from aiobr_graph.cli import main; main()"
        words = ["--ledger", location, "mirror", "--follow", server.update_url]
        command = [sys.executable, "-c", main, *words]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as follower:
            watchdog = threading.Timer(120, follower.kill)
            watchdog.start()
            try:
                await_line("in step at version 1")
                server.stop()
                ledger.remember("Second")
                await_line(f"{server.query_url} could not be reached")
                server.start()
                await_line("in step at version 2")
            finally:
                watchdog.cancel()
                follower.kill()
        assert_in_step(ledger, server)


@pytest.fixture
def gate():
    """A reverse proxy that asks for Basic credentials, before an Oxigraph."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            answer = httpx.Response(401)
            if self.headers["Authorization"] == f"Basic {base64.b64encode(b'me:s3cret').decode()}":
                headers = {name: self.headers[name] for name in ("Content-Type", "Accept")}
                answer = client.post(self.path, content=body, headers=headers)
            self.send_response(answer.status_code)
            self.send_header("WWW-Authenticate", 'Basic realm="graphs"')
            self.end_headers()
            self.wfile.write(answer.content)

        def log_message(self, *arguments):
            pass

    with (
        Oxigraph() as server,
        httpx.Client(base_url=f"http://127.0.0.1:{server.port}", trust_env=False) as client,
        HTTPServer(("127.0.0.1", 0), Handler) as proxy,
    ):
        threading.Thread(target=proxy.serve_forever, args=(0.02,)).start()
        yield f"http://127.0.0.1:{proxy.server_port}/update", server
        proxy.shutdown()


def test_credentials_come_from_the_environment_and_are_never_shown(
    ledger, aiobr, gate, monkeypatch
):
    url, server = gate
    ledger.remember("A note")
    monkeypatch.delenv("AIOBR_MIRROR_USER", raising=False)
    assert "set AIOBR_MIRROR_USER" in aiobr("mirror", url).stderr
    monkeypatch.setenv("AIOBR_MIRROR_USER", "me")
    monkeypatch.setenv("AIOBR_MIRROR_PASSWORD", "wr0ng")
    for attempt in (f"{url}?token=wr0ng", url.replace("//", "//me:wr0ng@")):
        result = aiobr("mirror", attempt)
        assert result.exit_code == 2
        assert "AIOBR_MIRROR_PASSWORD" in result.stderr
        assert "wr0ng" not in result.output
    monkeypatch.setenv("AIOBR_MIRROR_PASSWORD", "s3cret")
    assert aiobr("mirror", url).stdout == "in step at version 1: 1 new entry\n"
    assert_in_step(ledger, server)


def test_a_wrong_url_gets_a_clear_error(ledger, aiobr):
    with Oxigraph() as server, Oxigraph() as other:
        for words, message in [
            (["graphs.txt"], "http:// or https://"),
            ([f"http://127.0.0.1:{free_port()}/update"], "could not be reached"),
            ([f"http://127.0.0.1:{server.port}/nothing"], "must be the update endpoint"),
            ([server.query_url], "must be the update endpoint"),
            ([server.update_url, "--query-url", other.query_url], "a query does not show it"),
        ]:
            result = aiobr("mirror", *words)
            assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
