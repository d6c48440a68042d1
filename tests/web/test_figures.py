"""Each figure of a fix, a deviation and a trend leads to exactly what it counts."""

import re
from contextlib import contextmanager

import pytest

from aiobr_graph import Ledger, Step
from tests.rules.worlds import record, run
from tests.web.parsed_page import Page
from tests.web.serving import serving


@contextmanager
def served(folder, runs):
    with Ledger.open(folder) as ledger:
        names = ["/run/" + name.rpartition("/")[2] for name in record(ledger, runs)]
        ledger.evolve()
    with serving(folder) as server:
        yield server, names


def lists(server, words, url="/"):
    """For each figure of the sentence that has these words, its text and all that it lists."""
    pieces = re.split(r"</?(?:p|li)\b[^>]*>", Page(server, url).html)
    [sentence] = [piece for piece in pieces if words in piece and "<title>" not in piece]
    prose = re.sub(r"<(a|code)\b.*?</\1>|since .* UTC|At step \d+", "", sentence)
    assert not re.search(r"[1-9]", prose), sentence
    found = []
    for target, figure in re.findall(r'<a href="(/(?:runs|steps)\?[^"]*)">(.*?)</a>', sentence):
        page, listed = Page(server, target.replace("&amp;", "&")), set()
        while True:
            runs = (link.removeprefix(server.url).partition("?")[0] for link in page.links)
            of_runs = {link for link in runs if link.startswith("/run/")}
            listed |= set(page.steps()) if target.startswith("/steps") else of_runs
            if not any(text == "Next" for text, _ in page.anchors):
                break
            page = Page(server, page.link("Next"))
        found.append((figure, listed))
    return found


def pay(card, error=None, tool="pay"):
    return Step(tool, arguments={"card": card}, error=error)


def test_a_fix_lists_its_tries_however_many_they_are(tmp_path):
    errors = [None] * 103 + ["card refused", "card refused", "bank is closed"]
    runs = [
        run([pay("a", "card refused"), pay("b", error)], None, f"Job {n % 5}")
        for n, error in enumerate(errors)
    ]
    runs.append(run([pay("a", "card refused"), pay("a", "card refused")], None))
    with served(tmp_path, runs) as (server, names):
        retries = [f"{name}/step/2" for name in names]
        assert lists(server, "that worked") == [
            ("103", set(retries[:103])),
            ("106 times", set(retries[:106])),
            ("5 tasks", set(names[:103])),
            ("1 more", {retries[105]}),
        ]
        lesson = Page(server, Page(server, "/").link("The lesson"))
        assert lists(server, "that worked <a", lesson.url)[0] == ("103", set(retries[:103]))
        assert "Steps 103 " in Page(server, lesson.link("All of them")).text
        assert "no such figure" in Page(server, "/runs", 404, figure="tried").text


def test_advice_without_a_fix_lists_what_it_counts(tmp_path):
    repeated = [pay("a", "no funds", "lend"), pay("a", "no funds", "lend")]
    turned = [pay("a", "is locked", "send"), pay("a", tool="post")]
    changed = [[pay("a", "too late"), pay("b", error)] for error in (None, "too late", "too late")]
    runs = [run(repeated, None)] * 3 + [run(steps, None) for steps in changed]
    runs += [run(turned, outcome) for outcome in (True, True, False, None)]
    with served(tmp_path, runs) as (server, names):
        second = [f"{name}/step/2" for name in names]
        assert lists(server, "Do not repeat") == [("3 times", set(second[:3]))]
        assert "Check for" not in Page(server, "/").text
        assert lists(server, "did so") == [("2", set(names[6:8])), ("3 runs", set(names[6:9]))]


@pytest.mark.parametrize("page", ["the report", "the Skill"])
def test_a_deviation_lists_its_runs(tmp_path, page):
    runs = [run("a b c", False)] * 11 + [run("a b c")] * 4 + [run("a check b c")] * 14
    with served(tmp_path, runs) as (server, names):
        url = "/" if page == "the report" else Page(server, "/").link("The Skill")
        assert lists(server, "Calling <code>", url) == [
            ("11", set(names[:11])),
            ("15 runs", set(names[:15])),
        ]


def test_a_trend_lists_both_of_its_sides(tmp_path):
    broken = [0, 10, 20, *range(31, 40)]
    runs = [run("deploy!" if n in broken else "deploy", None, f"Job {n}") for n in range(40)]
    with served(tmp_path, runs) as (server, names):
        assert lists(server, "Worse since") == [
            ("9", set(names[31:])),
            ("10 runs", set(names[30:])),
            ("3", set(names[0:30:10])),
            ("30", set(names[:30])),
        ]


def test_a_diagnosis_leads_to_its_runs_and_to_an_attempt_that_did_otherwise(tmp_path):
    cards = ["card_71", "card_71", "card_71", "card_50", "card_17"]
    runs = [
        run([Step("look", result=cards), pay(card)], card != "card_17", task="t") for card in cards
    ]
    with served(tmp_path, runs) as (server, names):
        assert lists(server, "the wrong arguments") == [("1 run", {names[4]}), ("1", {names[4]})]
        page = Page(server, "/")
        assert f"it had card=card_17; {names[2][1:]} succeeded with card=card_71." in page.text
        assert page.link(names[2][1:]).endswith(names[2])
