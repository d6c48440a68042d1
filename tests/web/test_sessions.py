"""The pages of coding sessions: a run's summary, search, dates and cost."""

import json
import re
from types import SimpleNamespace

import pytest

from aiobr_graph import Ledger
from tests.web.browsing import chromium, view
from tests.web.parsed_page import Page
from tests.web.serving import serving

FAILED = "FAILED tests/test_tax.py::test_rounding - assert 1 == 2\n1 failed, 3 passed in 0.1s"
REFUSAL = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected. "
    "To tell you how to proceed, the user said:\nleave the <b>lock file</b> alone"
)
TALK = "\n".join(["I will think about this."] * 18)


def edit(path, new):
    return "Edit", {"file_path": f"/shop/{path}", "old_string": "a\nb", "new_string": f"a\n{new}"}


CALLS = [
    ("Bash", {"command": "pytest | tail"}, FAILED, False),
    (*edit("tax.py", "<i>one</i>"), "ok", False),
    (*edit("uv.lock", "two"), REFUSAL, True),
    ("Bash", {"command": "deploy", **{f"o{n}": TALK for n in range(6)}}, "no such host", True),
    (*edit("tax.py", "three"), "ok", False),
    *[("Read", {"file_path": "/shop/tax.py"}, "text", False)] * 2,
    ("Bash", {"command": "pytest"}, "4 passed in 0.1s", False),
]


def log(name, day, calls):
    """A made-up session in Claude Code's form."""
    records = [("user", {"content": f"Mend the tax {name}"})]
    for n, (tool, arguments, result, failed) in enumerate(calls):
        use = {"type": "tool_use", "id": f"{name}{n}", "name": tool, "input": arguments}
        usage = {"input_tokens": 100_000, "output_tokens": 1000}
        reply = {"id": f"m{name}{n}", "model": "claude-sonnet-4-5", "usage": usage}
        answer = {"type": "tool_result", "tool_use_id": use["id"], "content": result}
        records.append(("assistant", reply | {"content": [{"type": "text", "text": TALK}, use]}))
        records.append(("user", {"content": [answer | {"is_error": failed}]}))
    shared = {"sessionId": name, "cwd": "/shop", "timestamp": f"2026-03-{day:02}T12:00:00Z"}
    return "\n".join(
        json.dumps(shared | {"type": role, "uuid": f"{name}-{n}", "message": {"role": role} | said})
        for n, (role, said) in enumerate(records)
    )


@pytest.fixture(scope="module")
def coding(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coding")
    with Ledger.open(folder / "ledger") as ledger:
        for name, day, calls in (("b", 5, CALLS), ("c", 9, CALLS[5:]), ("a", 2, CALLS[7:])):
            (folder / f"{name}.jsonl").write_text(log(name, day, calls))
            ledger.import_files([folder / f"{name}.jsonl"])
        ledger.evolve()
        runs = {run.goal[-1]: "/run/" + run.id.rpartition("/")[2] for run in ledger.runs()}
    with serving(folder / "ledger", TZ="UTC") as server:
        yield SimpleNamespace(server=server, runs=runs, path=folder / "ledger")


def part(page, name):
    html = re.search(f'id="{name}">(.*?)</(?:section|nav)>', page.html, re.DOTALL)[1]
    return " ".join(re.sub("<[^>]*>", " ", html).split())


def listed(coding, page):
    names = {coding.server.url + path: name for name, path in coding.runs.items()}
    return "".join(names[link] for link in page.listed("run"))


def test_a_run_opens_with_its_files_checks_cost_and_refusals(coding):
    page = Page(coding.server, coding.runs["b"])
    assert part(page, "files").endswith("steps tax.py 2 5")
    assert part(page, "checks").endswith("pytest passed ✗ 1 ✓ 8")
    assert "Edit 3 leave the &lt;b&gt;lock file&lt;/b&gt; alone" in part(page, "refused")
    # Eight calls, each of 100,000 tokens at $3 a million and 1,000 at $15.
    assert "$2.52 at list prices" in page.text
    assert part(page, "outline") == (
        "Outline 1 pytest failed 2 tax.py changed 3 Edit stopped 4 deploy failed "
        "5 tax.py changed 8 pytest passed ■ End"
    )
    assert '<span class="added">+&lt;i&gt;one&lt;/i&gt;' in page.html
    assert "old_string" not in page.text


def test_a_search_opens_at_the_step_and_lists_only_the_steps_that_hold_the_text(coding):
    runs, steps = (Page(coding.server, to, search="test_rounding") for to in ("/runs", "/steps"))
    assert runs.link("Mend the tax b").endswith(f"{coding.runs['b']}?step=1#step-1")
    assert "assert 1 == 2" in runs.text and "1 run 1 step" in runs.text
    assert steps.steps() == [f"{coding.runs['b']}/step/1"]
    assert len(Page(coding.server, "/steps", search="passed", action="pytest").steps()) == 4


def test_lists_show_dates_and_sort_by_them(coding):
    newest = Page(coding.server, "/runs")
    assert listed(coding, newest) == "cba" and "2026-03-09 12:00 UTC" in newest.text
    assert listed(coding, Page(coding.server, "/runs", order="oldest")) == "abc"
    assert listed(coding, Page(coding.server, "/runs", order="cost")) == "bca"
    assert Page(coding.server, "/steps", order="oldest").steps()[0].startswith(coding.runs["a"])


def test_the_chart_has_a_bar_for_each_day_which_lists_its_runs(coding):
    page = Page(coding.server, "/")
    bars = re.findall(
        r'<a href="([^"]*)">\s*<rect [^>]*height="([\d.]+)%"><title>\S+ ([^<]*)', page.html
    )
    assert [(height, cost) for _, height, cost in bars[1:]] == [
        ("100.00", "$2.52"),
        ("37.50", "$0.95"),
    ]
    lists = (Page(coding.server, url.replace("&amp;", "&")) for url, _, _ in bars)
    assert [listed(coding, each) for each in lists] == ["a", "b", "c"]
    with Ledger.open(coding.path) as ledger:
        days = [day for s in ledger.report().sections for claim in s.claims for day in claim.days]
        assert [ledger.query(day.query)[0]["value"] for day in days] == pytest.approx(
            [0.315, 2.52, 0.945]
        )


@pytest.mark.parametrize("width", [360, 1280])
def test_a_link_to_a_failed_step_has_its_error_on_the_screen(coding, width):
    bottom = "return document.querySelector(':target .failure').getBoundingClientRect().bottom"
    with chromium() as browser:
        view(browser, width)
        browser.get(Page(coding.server, "/steps?status=error").link("deploy"))
        assert 0 < browser.execute_script(bottom) < 300
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width


def test_the_file_has_a_name_a_date_the_chart_and_says_what_each_run_was(coding, aiobr):
    html = aiobr(
        "--ledger", coding.path, "report", "--since", "2026-03-04", "--format", "html"
    ).stdout
    assert re.search(r"<b>ledger --since 2026-03-04</b>, as of \d{4}-\d\d-\d\d", html)
    assert html.count("<rect") == 2 and "<li>Mend the tax b" in html
    assert str(coding.path.parent) not in html


def test_every_page_says_when_the_rules_have_not_seen_a_run(tmp_path):
    with Ledger.open(tmp_path) as ledger, serving(tmp_path) as server:
        with ledger.run("Build", task="t") as run:
            run.step("make", result="done")
            run.finish("failure")
        paths = ("/", "/failures", "/runs", "/skills", "/guards", "/run/" + run.id[-16:])
        assert all("have not seen 1 new or changed run" in Page(server, to).text for to in paths)
        ledger.evolve()
        assert not any("have not seen" in Page(server, to).text for to in paths)
