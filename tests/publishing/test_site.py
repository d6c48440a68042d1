import json
import os
import subprocess
import sys
from types import SimpleNamespace
from urllib.parse import urldefrag, urljoin
from urllib.request import ProxyHandler, build_opener

import pyshacl
import pytest
from pyoxigraph import RdfFormat, parse
from rdflib import DCTERMS, OWL, RDF, VOID, Graph, Namespace, URIRef
from rdflib.compare import isomorphic

from aiobr_graph import Fact, Ledger, ProcedureStep, StepError, UsageError, validate
from aiobr_graph.text.names import AKU_NAMESPACE
from tests.publishing.sites import (
    BASE,
    MARKUP,
    Page,
    bring,
    contents,
    file_server,
    fill,
    procedure_of,
)
from tests.rules.compress.worlds import record, refund
from tests.web.browsing import chromium, view

DCAT = Namespace("http://www.w3.org/ns/dcat#")
LICENSE = URIRef("https://spdx.org/licenses/CC-BY-4.0")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two learned Skills and an imported one full of markup, served under a sub-path."""
    root = tmp_path_factory.mktemp("site")
    with file_server(root / "www") as url, Ledger.open(root / "ledger") as ledger:
        skills = [*fill(ledger), bring(ledger, root, procedure_of(MARKUP))]
        folder, base = root / "www/team/skills", f"{url}/team/skills/"
        iris = ledger.publish(folder, base=base, license="cc-by-4.0", title=MARKUP)
        assert len(iris) == 3
        yield SimpleNamespace(folder=folder, base=base, iris=iris, skills=skills, ledger=ledger)


def fetch(url):
    with build_opener(ProxyHandler({})).open(urldefrag(url).url) as response:
        assert response.url == urldefrag(url).url, "it was redirected"
        return response.read().decode()


def quads(text, syntax=RdfFormat.JSON_LD):
    """Oxigraph's parser fetches no context, and changes no literal."""
    return set(parse(text, syntax))


def pages(site):
    return {url: Page(fetch(url)) for url in (site.base, f"{site.base}vocabulary/", *site.iris)}


def resolves(url):
    text, fragment = fetch(url), urldefrag(url).fragment
    return not fragment or Page(text).values("id").count(fragment) == 1


def test_each_iri_of_the_site_resolves_down_to_its_fragment(site):
    graph = Graph()
    for file in site.folder.rglob("*.ttl"):
        graph.parse(file)
    minted = {str(n) for n in graph.all_nodes() if isinstance(n, URIRef) and site.base in n}
    assert {*site.iris, f"{site.iris[0]}#step/1", f"{site.base}#dataset"} < minted
    assert [iri for iri in minted if not resolves(iri)] == []


def test_links_are_relative_and_resolve_and_nothing_runs(site):
    links = set()
    for url, page in pages(site).items():
        assert [each for tag, each in page.elements if tag == "script"] == [
            {"type": "application/ld+json"}
        ]
        assert page.values("href", rel="canonical") == [url]
        outside = {url, str(LICENSE), "https://example.net/theirs"}
        for link in {*page.values("href"), *page.values("src")} - outside:
            assert ":" not in link and not link.startswith("/")
            if link.startswith("#"):
                assert link[1:] in page.values("id")
            else:
                links.add(urljoin(url, link))
    assert all(link.startswith(site.base) and resolves(link) for link in links)


def test_a_skills_page_turtle_and_json_ld_hold_the_same_triples(site):
    for iri in site.iris:
        page = Page(fetch(iri))
        turtle, jsonld, markdown = (
            fetch(urljoin(iri, *page.values("href", rel="alternate", type=kind)))
            for kind in ("text/turtle", "application/ld+json", "text/markdown")
        )
        assert quads(turtle, RdfFormat.TURTLE) == quads(jsonld) == quads(page.data) != set()
        by_rdflib = Graph().parse(data=jsonld, format="json-ld")
        assert isomorphic(by_rdflib, Graph().parse(data=turtle))
        assert markdown.startswith("---\nname: ")


def test_the_skills_meet_the_published_shapes(site):
    shapes = Graph().parse(site.folder / "vocabulary/shapes.ttl")
    files = [*site.folder.glob("skill/*/skill.*"), *site.folder.glob("skills.*")]
    assert len(files) == 8
    assert not validate(files, strict=True).findings
    for file in site.folder.glob("skills.*"):
        graph = Graph().parse(file)
        assert pyshacl.validate(graph, shacl_graph=shapes)[0]
    graph.remove((None, URIRef(f"{AKU_NAMESPACE}stepTrigger"), None))
    assert not pyshacl.validate(graph, shacl_graph=shapes)[0]


def test_a_skills_page_can_be_validated(site):
    pages = list(site.folder.glob("skill/*/index.html"))
    assert len(validate(pages, strict=True).files) == 3
    assert not validate(pages, strict=True).findings
    assert validate(site.folder, syntax_only=True, strict=True)


def test_skill_folders_are_valid_and_the_same_as_exported(site, tmp_path):
    validator = pytest.importorskip("skills_ref", reason="skills-ref is not installed")
    site.ledger.export_skills(tmp_path)
    assert contents(site.folder / "skills") == contents(tmp_path)
    assert [validator.validate(each) for each in (site.folder / "skills").iterdir()] == [[]] * 3


def test_the_description_counts_the_dump_and_gives_the_licence(site):
    graph, dataset = Graph().parse(site.folder / "void.ttl"), URIRef(f"{site.base}#dataset")
    assert set(graph.objects(dataset, RDF.type)) == {VOID.Dataset, DCAT.Dataset}
    assert set(map(str, graph.objects(dataset, DCTERMS.hasPart))) == set(site.iris)
    dump = quads(fetch(f"{site.base}skills.ttl"), RdfFormat.TURTLE)
    assert dump == set().union(*(quads(fetch(f"{iri}skill.jsonld")) for iri in site.iris))
    assert graph.value(dataset, VOID.triples).value == len(dump)
    downloads = list(graph.objects(dataset, DCAT.distribution))
    assert {graph.value(node, DCTERMS.license) for node in (dataset, *downloads)} == {LICENSE}
    assert {graph.value(node, DCAT.downloadURL) for node in downloads} == set(
        graph.objects(dataset, VOID.dataDump)
    )
    assert quads(Page(fetch(site.base)).data) == dump | quads(fetch(f"{site.base}void.jsonld"))


def test_the_reference_has_every_term_of_the_ontology(site):
    ontology = Graph().parse(site.folder / "vocabulary/ontology.ttl")
    kinds = [OWL.Class, OWL.ObjectProperty, OWL.DatatypeProperty]
    terms = {s for kind in kinds for s in ontology.subjects(RDF.type, kind) if AKU_NAMESPACE in s}
    page = Page(fetch(f"{site.base}vocabulary/"))
    assert {URIRef(AKU_NAMESPACE + name) for name in page.values("id")} == terms
    assert isomorphic(ontology, Graph().parse(data=page.data, format="json-ld"))
    assert "skillStep" in json.loads(fetch(f"{site.base}vocabulary/context.jsonld"))["@context"]


@pytest.mark.needs("comunica-sparql")
def test_comunica_answers_from_the_sites_address_its_skills_iris_or_its_files(site):
    query = f"""PREFIX aku: <{AKU_NAMESPACE}> SELECT ?skill ?trigger
        {{ ?skill a aku:Skill ; aku:skillStep [ aku:position 2 ; aku:stepTrigger ?trigger ] }}"""
    files = [f"{site.iris[0]}skill.ttl", f"{site.iris[1]}skill.jsonld"]
    for sources in ([site.base], site.iris, files):
        done = subprocess.run(
            ["comunica-sparql", *sources, "-q", query], capture_output=True, timeout=300
        )
        assert done.returncode == 0, done.stderr
        rows = sorted((row["trigger"], row["skill"]) for row in json.loads(done.stdout))
        assert rows == [('"pong"', site.iris[1]), ('"refund"', site.iris[0])]


def test_a_phone_shows_stored_markup_as_text_in_light_and_dark(site):
    with chromium() as browser:
        backgrounds = set()
        for scheme in ("light", "dark"):
            view(browser, 320, scheme)
            for url in (site.base, f"{site.base}vocabulary/", *site.iris):
                browser.get(url)
                width, images, background = browser.execute_script(
                    "return [document.documentElement.scrollWidth, document.images.length,"
                    " getComputedStyle(document.body).backgroundColor]"
                )
                assert (width, images) == (320, 1)
                backgrounds.add(background)
        browser.get(site.base)
        browser.find_element("css selector", "#skills li:last-child a").click()
        shown = browser.find_element("tag name", "main").text
        assert shown.startswith("</script><!--<script>alert(1)</script><img src=x>\"'&amp;")
        assert "\u202e" not in shown
        assert len(backgrounds) == 2
        assert browser.get_log("browser") == []


def test_a_browser_shows_a_patterns_blanks_and_all_that_a_step_needs(ledger, tmp_path):
    step = ProcedureStep(
        trigger="pay",
        needs=(Fact(key="booking's cabin", value="economy"), Fact(key="desk", value="open")),
        effects=(Fact(key="paid"),),
        errors=(StepError(pattern="Card … not found", runs=2),),
    )
    bring(ledger, tmp_path, procedure_of("pay", steps=(step,)))
    with file_server(tmp_path) as url, chromium() as browser:
        [page] = ledger.publish(tmp_path / "site", base=f"{url}/site/")
        for link, blank in ((None, "…"), ("SKILL.md", "..."), ("Turtle", r"\u2026")):
            browser.get(page)
            if link:
                browser.get(browser.find_element("link text", link).get_attribute("href"))
            shown = browser.find_element("tag name", "body").text
            assert f"Card {blank} not found" in shown
            said = ("the cabin of its booking was economy", "desk was open", "It sets paid.")
            assert link or all(words in shown for words in said)


def test_the_same_ledger_gives_the_same_bytes_anywhere(site, tmp_path):
    site.ledger.export(tmp_path / "export.nq")
    with Ledger.open(tmp_path / "restored") as restored:
        restored.import_files(tmp_path / "export.nq", restore=True)
    options = ["--base", site.base, "--license", "CC-BY-4.0", "--title", MARKUP]
    for seed, zone in (("1", "Asia/Tokyo"), ("2", "America/Lima")):
        subprocess.run(
            [
                sys.executable,
                "-m",
                "aiobr_graph",
                "--ledger",
                "restored",
                "publish",
                seed,
                *options,
            ],
            env={**os.environ, "PYTHONHASHSEED": seed, "TZ": zone},
            cwd=tmp_path,
            check=True,
        )
        assert contents(tmp_path / seed) == contents(site.folder)


def test_only_a_new_approval_changes_the_site(ledger, tmp_path):
    refunds, _ = fill(ledger)
    iris = ledger.publish(tmp_path / "site", base=BASE)
    assert iris[0] == BASE + "skill/" + refunds.id.rpartition("/")[2] + "/"
    before = contents(tmp_path / "site")
    record(ledger, map(refund, range(7, 10)))
    for min_support in (3, 99, 3):
        ledger.compress(min_support=min_support)
        ledger.publish(tmp_path / "site", base=BASE)
        assert contents(tmp_path / "site") == before
    ledger.approve(refunds)
    assert ledger.publish(tmp_path / "site", base=BASE) == iris
    assert b"Seen in 10 runs" in contents(tmp_path / "site")[f"skills/{refunds.slug}/SKILL.md"]


def test_no_licence_is_claimed_unless_one_is_given(ledger, aiobr, tmp_path):
    fill(ledger)
    result = aiobr("publish", tmp_path / "site", "--base", BASE.rstrip("/"))
    assert [line[: len(BASE) + 6] for line in result.stdout.split()] == [f"{BASE}skill/"] * 2
    assert "no licence" in result.stderr
    assert b"licen" not in b"".join(filter(None, contents(tmp_path / "site").values())).lower()
    ledger.publish(tmp_path / "site", base=BASE, license="https://example.org/terms?a=1&b#c")
    assert "<https://example.org/terms?a=1&b#c>" in (tmp_path / "site/void.ttl").read_text()


def test_a_site_with_no_skills_says_so(ledger, aiobr, tmp_path):
    result = aiobr("publish", tmp_path / "site", "--base", BASE)
    assert (result.exit_code, result.stdout) == (0, "")
    assert "No Skill is approved" in result.stderr
    assert ledger.import_files(tmp_path / "site").files == 0


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("base", "example.org/skills", "does not start with https://"),
        ("base", "", "does not start with https://"),
        ("base", "urn:x:skills", "does not start with https://"),
        ("base", "https:///skills", "names no server"),
        ("base", "https://example.org/my skills", "not a valid URL"),
        ("base", 'https://example.org/"><b>', "not a valid URL"),
        ("base", "https://example.org/\n", "not a valid URL"),
        ("base", "https://example.org/\udcff", "not a valid URL"),
        ("base", "https://example.org:http/", "not a valid URL"),
        ("base", "https://[::1/", "not a valid URL"),
        ("base", "https://example.org/?", "query or a fragment"),
        ("base", "https://example.org/skills#", "query or a fragment"),
        ("base", "https://example.org/a/%2e%2e/b", "in its path"),
        ("base", "https://ada:hunter2@example.org/", "password"),
        ("license", "", "no such identifier"),
        ("license", "Creative Commons", "no such identifier"),
        ("license", "MIT OR Apache-2.0", "single licence"),
        ("license", "LicenseRef-ours", "single licence"),
        ("license", "javascript:alert(1)", "does not start with https://"),
        ("title", " ", "empty"),
    ],
)
def test_a_bad_option_is_refused_with_its_cause(site, tmp_path, option, value, cause):
    with pytest.raises(UsageError, match=cause) as refusal:
        site.ledger.publish(tmp_path / "site", **{"base": BASE, option: value})
    assert option[:5] in str(refusal.value) and "hunter2" not in str(refusal.value)
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("base", ["https://例え.example/技能/", "http://[::1]:80/a%20b/it's&$(x)/"])
def test_an_unusual_base_gives_valid_data(site, tmp_path, base):
    iris = site.ledger.publish(tmp_path, base=base)
    page = Page((tmp_path / "index.html").read_text(encoding="utf-8"))
    assert {base + iri.removeprefix(site.base) for iri in site.iris} == set(iris)
    assert set(iris) < {quad.subject.value for quad in quads(page.data)}
