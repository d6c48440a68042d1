import os
import re
import subprocess
import sys

import pytest

from tests.web.browsing import chromium, view
from tests.web.parsed_page import path
from tests.web.serving import until
from tests.web.simulated import MARKUP, TOOL
from tests.web.simulated_shop import SCRIPT

CONTROL, ENTER, TAB = "\ue009", "\ue007", "\ue004"
# The least contrast between any text and the colour behind it, as WCAG defines it.
CONTRAST = """
const parts = (colour) => colour.match(/[\\d.]+/g).map(Number);
const linear = (c) => c <= 10 ? c / 3294 : (c / 269 + 0.0521) ** 2.4;
const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
const behind = (node) => {
  const colour = parts(getComputedStyle(node).backgroundColor);
  return colour[3] === 0 ? behind(node.parentElement) : colour;
};
const worded = [...document.body.querySelectorAll(":not(svg *)")].filter((node) =>
  [...node.childNodes].some((child) => child.nodeType === 3 && child.data.trim()));
return Math.min(...worded.map((node) => {
  const ratio = light(parts(getComputedStyle(node).color)) / light(behind(node));
  return Math.max(ratio, 1 / ratio);
}));
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


def find(browser, selector):
    return until(lambda: browser.find_elements("css selector", selector))[0]


def follow(browser, text):
    before = browser.current_url
    browser.find_element("partial link text", text).click()
    until(lambda: browser.current_url != before)
    assert_inert(browser)


def assert_inert(browser):
    """An alert would fail the call, and a breach of the policy would be logged."""
    assert not browser.find_elements("css selector", "main img, main script, #planted")
    assert browser.get_log("browser") == []


def test_a_visit_goes_from_the_report_to_a_step_a_skill_and_a_query(browser, server, stored):
    view(browser, 1280)
    browser.get(server.url)
    assert_inert(browser)
    follow(browser, TOOL)
    follow(browser, TOOL)
    assert find(browser, "h1").text == f"Refund order 27 {MARKUP}"
    assert find(browser, ":target h3").text == TOOL
    assert find(browser, ":target .failure").text == f"no reason {MARKUP}"
    assert "refunded" in find(browser, "#step-3").text
    assert "apologise" in find(browser, "#step-2 .branches").text

    follow(browser, "Skills")
    follow(browser, stored.skill.name)
    boxes = browser.find_elements("css selector", ".flow .box .what")
    assert TOOL in [box.text for box in boxes]
    boxes[1].click()
    assert find(browser, ":target").get_attribute("id") == "step-2"

    follow(browser, "Query")
    follow(browser, "@failing-tools")
    assert find(browser, "#answer td").text == TOOL
    query = f"SELECT ?run ?goal {{ ?run aku:task 'task 3' ; aku:goal ?goal }} # {MARKUP}"
    find(browser, "textarea").clear()
    find(browser, "textarea").send_keys(query, CONTROL, ENTER)
    assert find(browser, "#answer td.long").text == f"Refund order 3 {MARKUP}"
    assert find(browser, "textarea").get_property("value") == query
    follow(browser, "run/")
    assert browser.current_url.endswith(stored.runs[3].removeprefix(stored.base))


def test_a_query_is_still_there_after_back(browser, server):
    query = "SELECT ?run { ?run aku:task 'task 3' }"
    for leave in ("Run", "@lessons"):
        browser.get(f"{server.url}/query?name=tool-errors")
        find(browser, "textarea").clear()
        find(browser, "textarea").send_keys(query)
        find(browser, "#editor button").click() if leave == "Run" else follow(browser, leave)
        find(browser, "#answer")
        browser.back()
        until(lambda: browser.current_url.endswith("name=tool-errors"))
        until(lambda: find(browser, "textarea").get_property("value") == query, 10)


def test_lines_and_spaces_show_as_they_were_written(browser, shop_server, shop):
    view(browser, 1280)
    browser.get(shop_server.url + path(shop, shop.script))
    assert find(browser, "#step-1 dd").get_property("innerText") == SCRIPT
    assert "frame 200" not in find(browser, "#step-1").text
    find(browser, "#step-1 .failure summary").click()
    assert "\n  frame 200 " in find(browser, "#step-1").text


def test_a_filter_picked_from_its_choices_keeps_the_finding(browser, shop_server):
    browser.get(shop_server.url)
    find(browser, "#errors .rate a").click()
    find(browser, "select[name=task] option[value='3']").click()
    find(browser, ".filters button").click()
    until(lambda: "task=3" in browser.current_url)
    assert find(browser, "h1").text == "Runs 1"
    assert "pay_bill failed with" in find(browser, ".callout").text


def test_a_phone_shows_every_figure_of_the_table_of_agents(browser, shop_server):
    view(browser, 320)
    browser.get(shop_server.url)
    cells = browser.find_elements("css selector", "#groups td")
    assert len(cells) > 10
    assert max(cell.rect["x"] + cell.rect["width"] for cell in cells) <= 320


def test_the_report_as_a_file_needs_nothing_else_and_keeps_text_as_text(browser, stored, tmp_path):
    command = [sys.executable, "-m", "aiobr_graph", "--ledger", stored.path, "report"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    html = subprocess.check_output([*command, "--format", "html"], env=environment)
    (tmp_path / "report.html").write_bytes(html)
    view(browser, 320)
    browser.get((tmp_path / "report.html").as_uri())
    assert_inert(browser)
    assert find(browser, "#errors p").text.startswith(f"{TOOL} failed with no reason")
    assert find(browser, "#errors .bar").rect["width"] > 100
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 320
    targets = "return [...document.querySelectorAll('[href], [src]')].map(n => n.outerHTML)"
    assert all(re.search('href="(#|data:)', tag) for tag in browser.execute_script(targets))
    assert b"url(" not in html and b"@import" not in html


def test_the_keyboard_alone_searches_the_runs_and_opens_one(browser, server):
    def press(*keys):
        browser.switch_to.active_element.send_keys(*keys)

    view(browser, 1280)
    browser.get(f"{server.url}/runs")
    press(TAB)
    assert browser.switch_to.active_element.text == "Skip to the content"
    press(ENTER)
    press(TAB)
    press("order 12 ", ENTER)
    until(lambda: "search=" in browser.current_url)
    for _ in range(40):
        if "headline" not in browser.switch_to.active_element.get_attribute("class"):
            press(TAB)
    assert browser.switch_to.active_element.value_of_css_property("outline-style") == "solid"
    press(ENTER)
    assert find(browser, "h1.long").text.startswith("Refund order 12 ")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_page_fits_a_small_phone_and_can_be_read(
    browser, server, stored, shop_server, shop, scheme
):
    things = (stored.runs[9], stored.skill.id, stored.memory.id, f"{stored.runs[0]}/step/1")
    paths = ["/", "/runs", "/steps", "/skills", "/memories", "/query?name=lessons"]
    urls = [server.url + each for each in (*paths, *(path(stored, iri) for iri in things))]
    things = (shop.script, shop.guards[0].id, shop.lesson.id)
    paths = ["/", "/failures", "/guards", f"/compare?run={shop.lost[0]}"]
    urls += [shop_server.url + each for each in (*paths, *(path(shop, iri) for iri in things))]
    view(browser, 320, scheme)
    for url in urls:
        browser.get(url)
        assert_inert(browser)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 320, url
        assert browser.execute_script(CONTRAST) >= 4.5, url
    red = int(find(browser, "body").value_of_css_property("background-color")[5:].split(",")[0])
    assert (red < 128) == (scheme == "dark")
