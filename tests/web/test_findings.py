"""From the report to the runs and steps behind it."""

import re
from urllib.parse import urlsplit

from aiobr_graph import Ledger
from aiobr_graph.model.reports import Report, Totals
from aiobr_graph.web.rendering import report_file
from tests.ledgers import chat, write_json
from tests.rules.worlds import record, run
from tests.web.parsed_page import Page, path
from tests.web.serving import serving
from tests.web.simulated_shop import TASKS

OWN_GUARD = """
@prefix aku: <https://aiobn.com/schema/v1/> .
@prefix sh: <http://www.w3.org/ns/shacl#> .
<urn:x:no-drop> a sh:NodeShape ; sh:targetClass aku:Call ; sh:message "Never <drop> a table" ;
    sh:not [ sh:path aku:trigger ; sh:hasValue "drop" ] .
"""


def claim_of(shop, section):
    return next(each for each in shop.report.sections if each.name == section).claims[0]


def test_every_figure_links_to_a_list_of_that_length(shop_server):
    seen = set()
    for page in (Page(shop_server, "/"), Page(shop_server, "/failures")):
        for words, url in page.anchors:
            figure = re.fullmatch(r"(\d+)( .*)?", words)
            if figure and urlsplit(url).path in ("/runs", "/steps") and (words, url) not in seen:
                seen.add((words, url))
                counted = r"Runs \d+, in (\d+) task" if "task" in words else r"(?:Runs|Steps) (\d+)"
                assert re.search(counted, Page(shop_server, url).text)[1] == figure[1], (words, url)
    filters = {name for _, url in seen for name in re.findall(r"[?&](\w+)=", url)}
    assert filters >= {"finding", "figure", "difference", "error", "tool", "agent"}


def test_no_figure_of_a_finding_lacks_its_link(shop_server, shop):
    html = Page(shop_server, "/").html
    sentences = re.findall(r'<li id="finding-.*?<div>\s*<p>(.*?)</p>', html, re.DOTALL)
    assert len(sentences) == sum(len(section.claims) for section in shop.report.sections) > 4
    for sentence in sentences:
        assert not re.search(r"\d", re.sub(r"<(a|code)\b.*?</\1>", "", sentence)), sentence


def test_a_finding_lists_exactly_its_steps_and_opens_each_run_at_the_first(shop_server, shop):
    claim = claim_of(shop, "errors")
    failed = {f"{path(shop, run)}/step/{n}" for run in shop.mended for n in (2, 3)}
    assert set(Page(shop_server, "/steps", finding=claim.id).steps()) == failed
    opening = Page(shop_server, "/runs", finding=claim.id).steps()
    assert set(opening) == {step for step in failed if step.endswith("/2")}
    assert "no such finding" in Page(shop_server, "/runs", 404, finding="0").text


def test_a_failing_tool_leads_to_its_failed_steps_and_runs_filter_by_tool_and_error(
    shop_server, shop
):
    failed = Page(shop_server, Page(shop_server, "/").link("pay_bill"))
    assert len(failed.steps()) == 2 * TASKS and "Card card_3000 not found" in failed.text
    assert "Runs 1 " in Page(shop_server, "/runs", tool="Bash").text
    assert f"Runs {TASKS} " in Page(shop_server, "/runs", error=shop.lesson.error_kind).text
    assert "No step fits" in Page(shop_server, "/steps?tool=get_user&status=error").text


def test_filters_offer_choices_with_counts_and_a_click_keeps_the_others(shop_server):
    page = Page(shop_server, "/runs", agent="new", tool="pay_bill")
    assert f"Runs {2 * TASKS} " in page.text
    assert f"failure ({TASKS})" in page.text and f"old ({TASKS})" in page.text
    narrower = Page(shop_server, page.link("task 3"))
    assert urlsplit(narrower.url).query == "agent=new&tool=pay_bill&task=3"
    chosen = [a["value"] for tag, a in narrower.elements if tag == "option" and "selected" in a]
    assert chosen == ["3", "new", "pay_bill"] and "Runs 2 " in narrower.text


def test_counts_leave_out_retracted_runs_and_costs_are_rounded(shop_server, shop):
    home, runs = Page(shop_server, "/"), Page(shop_server, "/runs")
    assert re.search(
        rf"Runs ?{3 * TASKS + 2} .*Cost in the logs \(for \d+ of the runs\) ?0\.30 ", home.text
    )
    assert f"Runs {3 * TASKS + 2} " in runs.text and "by mistake" not in runs.text
    assert "by mistake" in Page(shop_server, runs.link("1 retracted")).text
    assert ">cost 0.0123<" in Page(shop_server, path(shop, shop.won[0])).html


def test_nearly_all_is_not_shown_as_all():
    totals = Totals(runs=400, successes=398, failures=2, steps=900, errors=1)
    html = report_file(Report(totals=totals, groups=(), sections=()), "shop", [])
    assert "<b>99.5%</b>" in html and "0.1% of all steps" in html


def test_a_guard_shows_every_call_that_met_its_condition(shop_server, shop):
    guard = shop.guards[0]
    listed = Page(shop_server, "/guards").listed("guard")
    assert listed == [shop_server.url + path(shop, each.id) for each in shop.guards]
    page = Page(shop_server, listed[0])
    assert len(page.steps()) == guard.calls
    assert {path(shop, step) for step in guard.evidence} <= set(page.steps())


def test_a_users_own_guard_has_a_page_and_a_faulty_one_spoils_no_other(tmp_path):
    with Ledger.open(tmp_path) as ledger, serving(tmp_path) as server:
        memory = ledger.remember("Refunds need a reason")
        (tmp_path / "guards").mkdir()
        (tmp_path / "guards/own.ttl").write_text(OWN_GUARD)
        page = Page(server, Page(server, "/guards").link("Never <drop>"))
        assert "own.ttl" in page.text and " ".join(OWN_GUARD.split()) in page.text
        (tmp_path / "guards/faulty.ttl").write_text("not Turtle")
        assert "faulty.ttl" in Page(server, "/guards", 400).text
        assert memory.content in Page(server, "/resource", iri=memory.id).text


def test_a_lesson_shows_the_steps_that_it_cites_and_the_retries_that_worked(shop_server, shop):
    page = Page(shop_server, path(shop, shop.lesson.id))
    assert {f"{path(shop, run)}/step/2" for run in shop.mended} <= set(page.steps())
    retries = Page(shop_server, page.link("All of them")).steps()
    assert set(retries) == {f"{path(shop, run)}/step/4" for run in shop.mended}


def test_stored_counts_say_that_they_hold_a_retracted_run_until_the_rules_run(aiobr, ledger):
    names = record(ledger, [run("look pay", goal=f"Job {n}") for n in range(5)])
    ledger.evolve()
    notice = "may still count 1 retracted run"
    assert notice in aiobr("retract", names[0]).stderr
    world = aiobr("world", "--format", "json")
    assert '"retracted": 1' in world.stdout and "include retracted runs" in world.stderr
    with serving(ledger._location) as server:
        for learned, runs in ((False, "5 runs"), (True, "4 runs")):
            said = [aiobr(command).stderr for command in ("skills", "guards")]
            said += [Page(server, url).text for url in ("/", "/skills", "/guards")]
            assert [notice in each for each in said] == [not learned] * 5
            assert runs in said[3]
            ledger.evolve()


def test_runs_whose_logs_begin_alike_are_told_apart_in_the_list(ledger, tmp_path):
    for n in (1, 2):
        (folder := tmp_path / "logs" / ("a-long-experiment-" * 5) / f"run{n}").mkdir(parents=True)
        write_json(folder / "log.json", chat(f"Job {n}"))
    ledger.import_files(tmp_path / "logs")
    with serving(ledger._location) as server:
        shown = [text for text, _ in Page(server, "/runs").anchors if text.startswith("log ")]
    assert sorted(text[-13:] for text in shown) == ["run1/log.json", "run2/log.json"]
