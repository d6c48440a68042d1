import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from aiobr_graph.model.errors import UnreadableError
from tests.rdf.sample_documents import CONTEXT, NAMESPACE, document, read, state

EXPECTED = read(document(state(0))).quads


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.asked.append(self.path)
            contexts = {"/inner": CONTEXT, "/outer": "inner", "/loop": "loop"}
            self.send_response(200 if self.path in (*contexts, "/page") else 404)
            if self.path == "/page":
                self.send_header("Link", '</inner>; rel="alternate"; type="application/ld+json"')
            self.end_headers()
            self.wfile.write(json.dumps({"@context": contexts.get(self.path)}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.asked, served.url = [], f"http://127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


@pytest.mark.parametrize("url", [f"{NAMESPACE}context.jsonld", NAMESPACE])
def test_our_context_resolves_offline_and_gives_bare_names(url):
    data = {"@context": url, "@id": "urn:x:s0", "@type": "State", "worldVersion": 10}
    assert read(data).quads == EXPECTED


def test_no_context_is_read_from_the_network_or_the_disk_unasked(server, tmp_path):
    (file := tmp_path / "context.jsonld").write_text(json.dumps({"@context": CONTEXT}))
    for url in (f"{server.url}/inner", file.as_uri(), str(file)):
        scoped = {"aku:State": {"@context": url}, **CONTEXT}
        for context in (url, [CONTEXT, url], {"@import": url}, scoped):
            with pytest.raises(UnreadableError, match="--context"):
                read({"@context": context} | state(0))
    assert server.asked == []
    with pytest.raises(UnreadableError, match="--context"):
        read({"@context": file.as_uri()} | state(0), fetch_contexts=True)


def test_a_context_can_be_supplied_for_one_call_only(tmp_path):
    (file := tmp_path / "context.jsonld").write_text(json.dumps({"@context": CONTEXT}))
    data = {"@context": {"@import": "urn:x:context"}} | state(0)
    assert read(data, contexts={"urn:x:context": file}).quads == EXPECTED
    with pytest.raises(UnreadableError):
        read(data)


def test_a_scoped_context_is_named_relative_to_its_own_and_may_name_itself(tmp_path):
    contexts = {
        "outer": {"@vocab": "urn:v:", "part": {"@context": "inner"}},
        "inner": {"n": "urn:inner:n", "again": {"@context": "inner"}},
    }
    for name, context in contexts.items():
        (tmp_path / name).write_text(json.dumps({"@context": context}))
    files = {f"https://e.example/c/{name}": tmp_path / name for name in contexts}
    data = {"@context": "https://e.example/c/outer", "part": {"again": {"n": 1}}}
    assert "<urn:inner:n>" in [p for _, p, _ in read(data, contexts=files).triples]


def test_importing_our_context_does_not_change_it_for_the_next_document():
    url = f"{NAMESPACE}context.jsonld"
    read({"@context": {"@import": url, "worldVersion": "urn:x:other"}, "worldVersion": 1})
    data = {"@context": url, "@id": "urn:x:s0", "@type": "State", "worldVersion": 10}
    assert read(data).quads == EXPECTED


@pytest.mark.parametrize("path", ["inner", "outer", "page"])
def test_a_context_is_fetched_when_allowed(server, path):
    data = {"@context": f"{server.url}/{path}"} | state(0)
    assert read(data, fetch_contexts=True).quads == EXPECTED


@pytest.mark.parametrize(("path", "told"), [("absent", "404"), ("loop", "Cyclical")])
def test_a_context_that_cannot_be_had_is_unreadable(server, path, told):
    with pytest.raises(UnreadableError, match=told):
        read({"@context": f"{server.url}/{path}"} | state(0), fetch_contexts=True)
