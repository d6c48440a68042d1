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


@pytest.mark.parametrize(
    "url", ["http://terms.example", "https://terms.example/", "https://www.Terms.example/#"]
)
def test_a_context_answers_to_the_usual_spellings_of_its_url(tmp_path, url):
    (file := tmp_path / "terms.example.jsonld").write_text(json.dumps({"@context": CONTEXT}))
    data = {"@context": [url, {"x": "urn:x:x"}]} | state(0)
    assert read(data, contexts={"https://terms.example": file}).quads == EXPECTED
    assert read(data, contexts=tmp_path).quads == EXPECTED
    with pytest.raises(UnreadableError):
        read({"@context": "https://terms.example/other"}, contexts=tmp_path)


def test_two_spellings_may_each_have_a_file_of_their_own(tmp_path):
    files = {}
    for scheme in ("http", "https"):
        files[f"{scheme}://terms.example"] = file = tmp_path / scheme
        file.write_text(json.dumps({"@context": {"@vocab": f"urn:{scheme}:"}}))
    data = [{"@context": url, "p": 1} for url in files]
    assert [p for _, p, _ in read(data, contexts=files).triples] == [
        "<urn:http:p>",
        "<urn:https:p>",
    ]


def test_fetch_fills_a_folder_from_which_the_other_commands_read_offline(server, aiobr, tmp_path):
    (documents := tmp_path / "documents").mkdir()
    for number, path in enumerate(["outer", "outer", "page"]):
        data = {"@context": f"{server.url}/{path}"} | state(number)
        (documents / f"{number}.jsonld").write_text(json.dumps(data))
    folder = tmp_path / "kept/contexts"
    assert "Fetched 3 contexts" in aiobr("fetch", documents, "--into", folder).stdout
    server.asked.clear()
    assert aiobr("validate", documents, "--context", folder).stdout == "Conforms: 3 files\n"
    assert aiobr("import", documents, "--context", folder).exit_code == 0
    assert "Fetched 0 contexts" in aiobr("fetch", documents, "--into", folder).stdout
    assert server.asked == []


def test_fetch_goes_on_past_a_context_that_cannot_be_had(server, aiobr, tmp_path):
    for path in ("absent", "inner"):
        (tmp_path / f"{path}.jsonld").write_text(json.dumps({"@context": f"{server.url}/{path}"}))
    result = aiobr("fetch", tmp_path, "--into", tmp_path / "contexts")
    assert result.exit_code == 2 and "absent.jsonld:1" in result.stderr
    assert [file.name[-12:] for file in (tmp_path / "contexts").iterdir()] == ["inner.jsonld"]
