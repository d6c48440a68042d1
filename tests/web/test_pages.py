import csv
import io
import re
import shutil
from urllib.parse import parse_qs, urlsplit

import pytest
from rdflib import Graph, Literal, Namespace, URIRef

from aiobr_graph import Ledger
from tests.web.parsed_page import Page, path
from tests.web.serving import serving
from tests.web.simulated import FOREIGN_RUN, MARKUP, RUNS, SCRIPT_IRI

AKU = Namespace("https://aiobn.com/schema/v1/")


def test_every_kind_of_link_leads_somewhere_holds_no_stored_markup_and_writes_nothing(
    server, stored
):
    with Ledger.open(stored.path) as ledger:
        head = ledger.verify().head
    pending, kinds = [f"{server.url}/", f"{server.url}/runs?page=2"], set()
    while pending:
        url = pending.pop().partition("#")[0]
        assert url.startswith(server.url)
        place, fields = urlsplit(url).path, parse_qs(urlsplit(url).query)
        place = re.sub(r"/[0-9a-f]{16,}|/\d+", "/N", place)
        news = {(place, ""), *((place, name) for name in fields)} - kinds
        if not news:
            continue
        kinds |= news
        if re.search("format=|download=|/artifact/", url):
            assert "html" not in server.get(url).raise_for_status().headers["content-type"]
            continue
        page = Page(server, url)
        for tag, attributes in page.elements:
            assert tag != "style" and attributes.get("id") != "planted"
            assert not any(name == "style" or name.startswith("on") for name in attributes)
            assert tag not in ("script", "img") or attributes["src"].startswith("/static/")
        pending += page.links
    assert len(kinds) > 45
    with Ledger.open(stored.path) as ledger:
        assert ledger.verify().head == head


def test_runs_are_paged_searched_and_filtered(server, stored):
    first, second = (Page(server, "/runs", tag="a&b", page=page) for page in (1, 2))
    assert first.listed("run") + second.listed("run") == [
        server.url + path(stored, run) for run in reversed(stored.runs)
    ]
    assert f"{server.url}/runs?tag=a%26b&page=2" in first.links
    assert f"Runs 26 to {RUNS} of {RUNS}" in second.text
    assert len(Page(server, "/runs", search="ORDER 17 ").listed("run")) == 1
    assert len(Page(server, "/runs", outcome="failure", agent=MARKUP).listed("run")) == RUNS // 5
    assert "No run fits" in Page(server, "/runs", search="%").text


def test_a_skill_shows_its_flow_exceptions_and_evidence(server, stored):
    page = Page(server, path(stored, stored.skill.id))
    boxes = [a for _, a in page.elements if a.get("class", "").startswith("box")]
    assert len(boxes) == len(stored.skill.observed.steps)
    assert any(a.get("class") == "exception error" for _, a in page.elements)
    assert "\ufffd" not in page.text and 'with "no reason' in page.text
    assert f"Evidence {len(stored.skill.evidence)} runs" in page.text
    assert server.url + path(stored, stored.skill.evidence[0]) in page.links


def test_memories_show_their_present_confidence_and_hide_the_superseded(server, stored):
    with Ledger.open(stored.path) as ledger:
        age = ledger.world_version - stored.memory.world_version
    live = Page(server, "/memories", search="</TEXTAREA>", kind="environment").text
    assert f"{0.5 ** (age / 10):.2f}" in live
    assert f"new {MARKUP}" in live and f"old {MARKUP}" not in live
    ended = Page(server, "/memories", show="ended")
    assert ended.html.count('class="prose"') == 1 and f"old {MARKUP}" in ended.text
    history = Page(server, ended.listed("observation")[0]).text.partition("History")[2]
    assert "remembered" in history and "superseded" in history
    for page in (ended, Page(server, ended.listed("observation")[0])):
        assert page.link(f"new {MARKUP[:20]}") == server.url + path(stored, stored.memory.id)


def test_memories_are_searched_as_recall_does_and_an_ended_one_is_not_none(tmp_path):
    with Ledger.open(tmp_path) as ledger, serving(tmp_path) as server:
        memory = ledger.remember("Refunds need a reason", scope="u1")
        ledger.remember("The shop closes at six", key="hours")
        found = Page(server, "/memories", search="why is a reason needed for refunding?")
        assert len(found.listed("observation")) == 1 and memory.content in found.text
        for each in ledger.recall(kind="environment", all_scopes=True):
            ledger.retract(each.id)
        ended = Page(server, "/memories")
        assert "No memories yet" not in ended.text
        assert len(Page(server, ended.link("Show them")).listed("observation")) == 2


def test_a_withdrawn_lesson_says_so(shop, tmp_path):
    shutil.copytree(shop.path, tmp_path / "copy", ignore=shutil.ignore_patterns("view"))
    with Ledger.open(tmp_path / "copy") as ledger, serving(tmp_path / "copy") as server:
        for run in shop.mended:
            ledger.retract(run)
        ledger.evolve()
        page = Page(server, path(shop, shop.lesson.id))
        assert "This lesson was withdrawn" in page.text and "not found" in page.text
        assert "not found" not in Page(server, "/").text


@pytest.mark.parametrize("accept", ["text/turtle", "application/ld+json", "application/n-triples"])
def test_a_runs_url_serves_all_its_triples(server, stored, accept):
    run = stored.runs[0]
    response = server.get(path(stored, run), headers={"Accept": f"text/html;q=0.5, {accept}"})
    graph = Graph().parse(data=response.text, format=accept)
    with Ledger.open(stored.path) as ledger:
        recorded = ledger.query(f"CONSTRUCT {{ ?s ?p ?o }} {{ GRAPH <{run}> {{ ?s ?p ?o }} }}")
    assert len(recorded) > 40 and set(recorded) <= set(graph)
    assert all(str(subject).startswith(run) for subject in graph.subjects())


def test_a_skills_url_serves_it_with_all_its_parts(server, stored):
    skill = stored.skill.id
    graph = Graph().parse(data=server.get(path(stored, skill), params={"format": "turtle"}).text)
    parts = f'CONSTRUCT {{ ?s ?p ?o }} {{ ?s ?p ?o FILTER STRSTARTS(STR(?s), "{skill}") }}'
    with Ledger.open(stored.path) as ledger:
        assert set(graph) == set(ledger.query(parts))


def test_a_resource_of_any_iri_has_a_page_on_this_server(server):
    assert "From elsewhere" in Page(server, "/resource", iri=FOREIGN_RUN).text
    turtle = server.get("/resource", params={"iri": FOREIGN_RUN, "format": "turtle"}).text
    assert (URIRef(FOREIGN_RUN), AKU.goal, Literal("From elsewhere")) in Graph().parse(data=turtle)
    assert "these refer to it" in Page(server, "/resource", iri=SCRIPT_IRI).text
    assert "half-life of 1,000" in Page(server, "/resource", iri="urn:x:bare").text


@pytest.mark.parametrize(
    ("url", "status"),
    [
        ("/run/0123456789abcdef", 404),
        ("/run/a%20b%3Cscript%3E", 404),
        ("/run/%00", 404),
        ("/nowhere", 404),
        ("/artifact/zz", 404),
        ("/static/..%2Fapp.py", 404),
        ("/resource?iri=urn:x:unknown", 404),
        ("/resource?iri=%3E", 400),
        ("/resource", 400),
        ("/runs?page=0", 400),
        ("/runs?page=99999999999999999999", 400),
        ("/runs?page=9", 404),
        ("/runs?outcome=great", 400),
        ("/runs?order=great", 400),
        ("/runs?situation=%3E", 400),
        ("/steps?tool=urn:aiobr:%22%7D&error=%00%ff&fix=x&log=/", 200),
        ("/compare", 400),
        ("/compare?run=nothing", 404),
        ("/guard/0123456789abcdef", 404),
        ("/lesson/0123456789abcdef", 404),
        ("/runs?search=%00%ff", 200),
        ("/memories?search=%22%7D%5C&kind=urn:aiobr:x&show=x", 200),
        ("/query?name=unknown", 404),
        ("/query?query=", 400),
        ("/query?name=describe&param-node=%3Cno:+iri%3E", 400),
    ],
)
def test_a_wrong_url_gets_a_page_that_says_so(server, url, status):
    assert "Report Failures" in Page(server, url, status).text


def test_what_was_erased_is_gone(server, stored):
    assert "was erased" in Page(server, path(stored, stored.erased), 410).text


def test_the_editor_runs_named_queries_with_parameters_and_pages_the_rows(server, stored):
    run = {"name": "steps-by-run", "param-run": path(stored, stored.runs[1])[1:]}
    assert "3 rows" in Page(server, "/query", **run).text
    every = Page(server, "/query", query="SELECT * { ?s ?p ?o } LIMIT 130", page=2)
    assert "Rows 101 to 130 of 130" in every.text
    assert "SERVICE is refused" in Page(server, "/query", 400, query="ASK { SERVICE <a:> {} }").text


def test_the_editor_names_a_slip_that_gives_no_rows(server):
    page = Page(server, "/query", query='SELECT * { ?s aku:result ?r FILTER CONTAINS(?r, "a") }')
    assert "0 rows" in page.text and "write STR(?r)" in page.text


def test_a_parameter_holds_in_an_edited_named_query_but_not_in_ones_own(server):
    left = {"name": "tool-errors", "param-tool": "get_order"}
    own = "SELECT DISTINCT ?tool { ?run aku:step/aku:trigger ?tool }"
    page = Page(server, "/query", query=own, **left)
    assert "apologise" in page.text and "param-tool" not in page.html.partition("</form>")[0]
    named = next(each.text for each in Ledger.queries() if each.name == "tool-errors")
    assert "0 rows" in Page(server, "/query", query=f"{named} LIMIT 5", **left).text


def test_the_editors_csv_cannot_start_a_formula(server):
    query = 'SELECT * { VALUES ?a { "=1+1" " @x" "-2" -3 "a" "-4+cmd"^^xsd:integer } }'
    text = server.get("/query", params={"query": query, "download": "csv"}).content
    cells = [row[0] for row in csv.reader(io.StringIO(text.decode("utf-8-sig")))]
    assert cells == ["a", "'=1+1", "' @x", "'-2", "-3", "a", "'-4+cmd"]


def test_an_empty_ledger_says_what_to_do_and_then_follows_its_writer(tmp_path):
    with Ledger.open(tmp_path) as ledger, serving(tmp_path) as server:
        advice = {"/": "import", "/runs": "import", "/memories": "remember"}
        advice |= dict.fromkeys(("/skills", "/guards", "/failures"), "evolve")
        for url, command in advice.items():
            assert f"aiobr {command}" in Page(server, url).text
        run = ledger.run("Turn \u202e round \x1b[2J")
        url = Page(server, "/runs").listed("run")[0]
        assert r"Turn \u202e round \x1b[2J" in Page(server, url).text
        run.step("first_step")
        assert "first_step" in Page(server, url).text
        ledger.retract(run.id)
        assert "retracted" in Page(server, url).text
        assert "Every run is retracted" in Page(server, "/").text
        ledger.erase(run.id)
        Page(server, url, 410)
        assert "Turn" not in Page(server, "/query", query="SELECT * { ?s ?p ?o }").text
