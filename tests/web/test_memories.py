"""What the pages say of memories that have ended."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

from aiobr_graph import Ledger
from tests.web.parsed_page import Page, path
from tests.web.serving import serving, until


@pytest.fixture
def served(tmp_path):
    with Ledger.open(tmp_path) as ledger, serving(tmp_path) as server:
        yield ledger, server


@pytest.fixture
def shop_copy(shop, tmp_path):
    shutil.copytree(shop.path, tmp_path / "copy", ignore=shutil.ignore_patterns("view"))
    with Ledger.open(tmp_path / "copy") as ledger, serving(tmp_path / "copy") as server:
        yield ledger, server


def test_an_ended_memory_says_what_holds_now_or_that_nothing_does(served):
    ledger, server = served
    ledger.remember("The cap is 11", key="cap", scope="another")
    first, _, last = (ledger.remember(f"The cap is {n}", key="cap") for n in (20, 30, 45))
    url = "/observation/" + first.id.rpartition("/")[2]
    assert Page(server, "/memories", show="ended").text.count("now: The cap is 45") == 2
    assert "What holds now: The cap is 45" in Page(server, url).text

    ledger.retract(last.id)
    ended = Page(server, "/memories", show="ended").text
    assert "now: " not in ended and ended.count("nothing holds in its place") == 3
    assert "Nothing holds in its place" in Page(server, url).text

    ledger.remember("The cap is 90", key="cap")
    assert Page(server, "/memories", show="ended").text.count("now: The cap is 90") == 3


def test_an_expired_rule_is_marked_and_found_among_the_ended(served):
    ledger, server = served
    soon = datetime.now(UTC) + timedelta(seconds=2)
    rule = ledger.remember("No deploys during the sale", kind="rule", until=soon)
    until(lambda: not ledger.recall("deploys"))
    for show in ("ended", "all"):
        page = Page(server, "/memories", show=show, search="deploying")
        assert f"{rule.content} rule expired" in page.text and "never decays" not in page.text
    assert "since its time passed" in Page(server, page.listed("observation")[0]).text


def test_ended_memories_are_searched_as_recall_does_and_every_match_counts(served):
    ledger, server = served
    for number in range(130):
        ledger.remember(f"Parcel {number} was shipped")
    ledger.retract(ledger.remember("Orders are shipping from Ghent").id)
    ledger.retract(ledger.remember("The shop closes at six").id)
    asked = {"search": "what ships?"}
    assert "Memories 1 to 25 of 130" in Page(server, "/memories", **asked).text
    assert "of 131" in Page(server, "/memories", show="all", **asked).text
    ended = Page(server, "/memories", show="ended", **asked)
    assert len(ended.listed("observation")) == 1 and "from Ghent" in ended.text


def test_a_withdrawn_lesson_is_listed_and_found_among_the_ended(shop, shop_copy):
    ledger, server = shop_copy
    for run in shop.mended:
        ledger.retract(run)
    ledger.evolve()
    url = server.url + path(shop, shop.lesson.id)
    for search in ("", "paying bills"):
        page = Page(server, "/memories", show="ended", search=search)
        assert url in page.links and "lesson withdrawn" in page.text
        assert url not in Page(server, "/memories", search=search).links


def test_a_retracted_lesson_whose_run_was_erased_says_why_it_is_gone(shop, shop_copy):
    ledger, server = shop_copy
    ledger.retract(shop.lesson.id)
    ledger.erase(shop.mended[0])
    page = Page(server, path(shop, shop.lesson.id), 410)
    assert "a run that it cited was erased" in page.text
    assert page.url not in Page(server, "/memories", show="all").links
