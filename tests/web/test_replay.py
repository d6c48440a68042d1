"""A run's page, and two runs side by side."""

import json
import re

from starlette.testclient import TestClient

from aiobr_graph import Ledger
from aiobr_graph.rules.diagnosis import alignment
from aiobr_graph.store import trajectories
from aiobr_graph.web.access import Access
from aiobr_graph.web.querying import Limits
from aiobr_graph.web.server import create_app
from tests.web.parsed_page import Page, path
from tests.web.serving import serving
from tests.web.simulated import MARKUP
from tests.web.simulated_shop import BRIEF, LONG_ERROR


def test_a_failed_run_begins_with_its_diagnosis_and_reads_in_order(shop_server, shop):
    page = Page(shop_server, path(shop, shop.lost[1]))
    order = ["Why it failed", "amount=151", "Hello", "Pay it", "At once", "get_user", "wrong here"]
    assert re.search(".*".join(order), page.text)
    assert page.link("Go to step 2").endswith("#step-2")
    assert "Why it failed" not in Page(shop_server, path(shop, shop.won[1])).text


def test_two_runs_stand_side_by_side_with_what_differs_marked(shop_server, shop):
    page = Page(shop_server, Page(shop_server, path(shop, shop.lost[1])).link("Compare with"))
    assert re.findall("<mark>(.*?)</mark>", page.html) == ["151", "101"]
    assert re.findall('class="differs">(.*?)<', page.html) == ["amount", "amount"]
    named = Page(shop_server, "/compare", run=shop.won[1], other=path(shop, shop.mended[1])[1:])
    assert named.text.count("only in this run") == 2
    assert "No run to compare with" in Page(shop_server, "/compare", run=shop.child).text


def test_a_comparison_knows_calls_in_another_order_and_colours_by_outcome(tmp_path):
    with Ledger.open(tmp_path) as ledger, serving(tmp_path) as server:
        with ledger.run("Ship", task="parcel") as won:
            for tool in ("weigh", "pack", "label", "send"):
                won.step(tool, result=f"{tool} went well")
            won.finish("success")
        with ledger.run("Ship", task="letter") as lost:
            for tool in ("pack", "label", "weigh"):
                lost.step(tool, result=f"{tool} went well")
            lost.finish("failure")
        page = Page(server, "/compare", run=won.id, other=lost.id)
    assert re.findall(r"made this call at step (\d)", page.text) == ["3", "1"]
    assert page.text.count("only in this run") == 1 and "Result: send went well" in page.text
    assert re.findall(r'<div class="(won|lost)">', page.html)[:2] == ["won", "lost"]
    assert "task parcel" in page.text and "task letter" in page.text


def test_a_run_says_how_it_ended_and_which_tests_it_failed(tmp_path):
    with Ledger.open(tmp_path) as ledger, serving(tmp_path) as server:
        with ledger.run("Build") as run:
            run.step("make", result="working")
            run.finish("failure", ended_by="timeout", failed_tests=["test_<a>", "test_b"])
        page = Page(server, "/resource", iri=run.id)
    assert "timed out" in page.text
    assert re.search(r"its verifier failed 2 test_<a> ?test_b", page.text)


def test_a_long_error_shows_its_end_and_leads_to_the_whole(shop_server, shop):
    page = Page(shop_server, path(shop, shop.script))
    assert "The end" in page.text and LONG_ERROR not in page.html
    assert LONG_ERROR in Page(shop_server, page.link("The whole text")).html


def test_a_look_up_shows_what_was_learned_and_an_effect_what_changed(shop_server, shop):
    script = Page(shop_server, path(shop, shop.script))
    assert re.search("Learned tier ?basic .* Changed archive open ?closed", script.text)
    assert [tag for tag, _ in script.elements].count("del") == 1
    assert "Changed state openpaid" in Page(shop_server, path(shop, shop.won[0])).text


def test_a_run_and_its_sub_agent_link_to_each_other(shop_server, shop):
    parent, child = (Page(shop_server, path(shop, run)) for run in (shop.script, shop.child))
    assert parent.link(BRIEF) == child.url and parent.url in child.links
    assert f"Started the run{BRIEF}" in parent.text


def test_branches_are_those_that_other_runs_with_like_goals_took(server, stored):
    page = Page(server, path(stored, stored.runs[4]))
    assert re.search(r"apologise taken 6 runs 0 of 6.*</b> 24 runs 24 of 24", page.text)
    assert "Runs 24 " in Page(server, page.link("24 runs")).text
    assert page.text.count("also chose") == 1
    assert "also chose" not in Page(server, path(stored, stored.long)).text


def test_runs_without_a_goal_are_compared_within_their_task_only(tmp_path):
    with Ledger.open(tmp_path) as ledger:
        for task, tool in (("b", "unlike"), ("a", "grep"), ("a", "ls")):
            with ledger.run(task=task) as run:
                run.step(tool)
        ledger.evolve()
        with serving(tmp_path) as server:
            page = Page(server, "/" + run.id.removeprefix(ledger.world().base))
    assert "Task a" in page.text and "also chose grep " in page.text and "unlike" not in page.text


def test_a_long_run_is_paged_and_a_large_result_is_linked_as_plain_text(server, stored):
    first, second = (Page(server, path(stored, stored.long), step=step) for step in (50, 51))
    assert "Steps 51 to 55 of 55" in second.text and 'id="end"' not in first.html
    assert Page(server, second.link("Previous")).text == first.text
    whole = server.get(first.listed("artifact")[0])
    assert (whole.text, whole.headers["content-type"][:10]) == (MARKUP * 400, "text/plain")


def test_a_page_of_a_very_long_run_holds_its_own_steps_and_an_outline_of_all(tmp_path):
    messages = [{"role": "user", "content": "Deploy it"}]
    for n in range(1, 5001):
        name, result = ("deploy", "Error: no space left") if n == 4321 else (f"get_{n % 7}", "ok")
        call = {"id": str(n), "function": {"name": name, "arguments": json.dumps({"n": n})}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": str(n), "content": result})
    (tmp_path / "log.json").write_text(json.dumps({"messages": messages, "reward": 0}))
    with Ledger.open(tmp_path / "ledger") as ledger:
        ledger.import_files([tmp_path / "log.json"])
        url = "/" + ledger.runs()[0].id.removeprefix(ledger.world().base)
    with serving(tmp_path / "ledger") as server:
        first = Page(server, url)
        assert first.html.count("<article") == 50 and "Why it failed" in first.text
        there = Page(server, first.link("4321deploy"))
        assert "no space left" in there.text and 'id="step-4321"' in there.html


def test_a_failed_runs_pages_read_it_once_and_align_it_with_nothing(shop, monkeypatch):
    read, original = [], trajectories.read_trajectory
    monkeypatch.setattr(
        trajectories, "read_trajectory", lambda run, *rest: read.append(run) or original(run, *rest)
    )
    monkeypatch.delattr(alignment, "align")
    limits = Limits(timeout=60, max_rows=1000, max_bytes=2**20, max_memory=2**31)
    with Ledger.open(shop.path) as ledger:
        app = create_app(ledger, limits, Access(token=None, origins=()))
        client = TestClient(app, base_url="http://127.0.0.1")
        for step in (1, 2):
            assert "Why it failed" in Page(client, path(shop, shop.lost[0]), step=step).text
    assert read == [shop.lost[0]]


def test_control_characters_are_spelt_out_and_any_line_end_is_one(ledger):
    with ledger.run("Build") as run:
        run.step("make", error="one\r\ntwo\rthree \x1b[2J \u202e")
    with serving(ledger._location) as server:
        page = Page(server, "/" + run.id.removeprefix(ledger.world().base))
    assert "one\ntwo\nthree \\x1b[2J \\u202e" in page.html
