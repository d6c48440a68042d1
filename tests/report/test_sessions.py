"""What the report tells a developer of their coding sessions."""

import random
import shlex
import time
from datetime import UTC, datetime, timedelta

import pytest

from aiobr_graph import Step, Usage, UsageError
from aiobr_graph.report.formats import as_markdown
from aiobr_graph.rules.link.spending import spending_triples
from aiobr_graph.text.phrasing import spans
from tests.importers.log_samples import jsonl
from tests.report.test_claims import repeat_figures
from tests.rules.worlds import run, stored

START = datetime(2026, 3, 1, 23, 30, tzinfo=UTC)
PRICES = {"m": {"input": 1000, "cache_read": 100, "cache_write": 1000, "output": 5000}}
REFUSED = "The user doesn't want to proceed with this tool use. The tool use was rejected."


def bash(command, output="", failed=False):
    return "Bash", {"command": command}, output, failed


def session(folder, name, events, day=0, model="m", cwd="/shop"):
    """A Claude Code transcript. An event is what the user typed, or a call with its result."""
    lines, size = [], 1000
    for n, event in enumerate([f"Mend cart {name}", *events]):
        if isinstance(event, str):
            lines.append(("user", {"content": event}))
            continue
        tool, arguments, output, failed = event
        usage = {"input_tokens": 100, "cache_read_input_tokens": size, "output_tokens": 10}
        call = {"type": "tool_use", "id": f"c{n}", "name": tool, "input": arguments}
        result = {"type": "tool_result", "tool_use_id": f"c{n}", "content": output}
        lines.append(
            ("assistant", {"id": f"m{n}", "model": model, "usage": usage, "content": [call]})
        )
        lines.append(("user", {"content": [result | {"is_error": failed}]}))
        size += 100
    times = (START + timedelta(days=day, seconds=2 * n) for n in range(len(lines)))
    folder.mkdir(exist_ok=True)
    records = (
        {"type": kind, "sessionId": name, "cwd": cwd, "message": message, "timestamp": str(time)}
        for (kind, message), time in zip(lines, times, strict=True)
    )
    (folder / f"{name}.jsonl").write_text(jsonl(records), "utf-8")


def reported(ledger, logs, name, **filters):
    ledger.config(prices=PRICES)
    ledger.import_files(logs)
    report = ledger.report(**filters)
    repeat_figures(ledger, report)
    return [claim for each in report.sections if each.name == name for claim in each.claims]


def parts_of(steps, sizes, **facts):
    [whole] = stored([run(steps, model="m", **facts)])
    triples = spending_triples(whole, sizes, PRICES)
    return [
        (subject.rpartition("/")[2][:-1], term.rpartition("/")[2][:-1], float(value.split('"')[1]))
        for subject, term, value in triples
        if term.endswith("Cost>")
    ]


def test_a_result_costs_once_in_full_and_then_at_the_cached_rate():
    calls = [(1000, 0), (500, 1000), (0, 1500), (0, 1500)]
    steps = [Step("read", input_tokens=new, cache_read_tokens=old) for new, old in calls]
    parts = {(at, term): cost for at, term, cost in parts_of(steps, [10**6, 0, 0, 0])}
    assert parts["1", "carryCost"] == pytest.approx(0.5 + 2 * 0.05, rel=1e-3)
    assert parts["0", "openingCost"] == pytest.approx(1 + 3 * 0.1)


def test_a_lost_cache_costs_the_difference_and_a_compaction_ends_the_carrying():
    calls = [(4000, 0), (8000, 4000), (12_000, 0), (500, 4000), (0, 4500)]
    steps = [Step("read", input_tokens=new, cache_read_tokens=old) for new, old in calls]
    parts = {(at, term): cost for at, term, cost in parts_of(steps, [10**7, 0, 0, 0, 0])}
    assert parts["3", "lostCacheCost"] == pytest.approx(12 * 0.9)
    assert parts["1", "carryCost"] == pytest.approx(8 + 0.8, rel=1e-3)


@pytest.mark.parametrize("seed", range(30))
def test_the_parts_of_a_runs_cost_add_up(seed):
    rng, steps, size = random.Random(seed), [], 5000
    for _ in range(rng.randint(1, 40)):
        before, size = size, rng.choice([size + rng.randint(0, 4000)] * 8 + [6000, size - 300])
        read = rng.choice([min(before, size)] * 5 + [0, 3000, size])
        steps.append(
            Step("t", cache_write_tokens=size - read, cache_read_tokens=read, output_tokens=20)
        )
    other = (Usage(input_tokens=size, steps_before=len(steps)),)
    parts = parts_of(steps, [rng.randint(0, 20_000) for _ in steps], other_usage=other)
    [total] = [cost for at, term, cost in parts if (at, term) == ("0", "listCost")]
    assert sum(cost for _, term, cost in parts if term != "listCost") == pytest.approx(total)


def test_cost_is_told_by_part_model_project_and_local_day(ledger, tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    time.tzset()
    try:
        read = "Read", {"file_path": "/shop/cart.py"}, "x" * 900, False
        session(tmp_path / "logs", "a", [read, bash("ls", "y" * 500), read])
        session(tmp_path / "logs", "b", [read, read], day=1, cwd="/blog")
        *parts, totals = reported(ledger, tmp_path / "logs", "cost")
    finally:
        monkeypatch.undo()
        time.tzset()
    shares = [f.value for claim in parts for f in claim.figures if f.name == "share"]
    assert sum(shares) == pytest.approx(100) and shares == sorted(shares, reverse=True)
    assert any("`cart.py`" in claim.text for claim in parts)
    assert "`m` $" in totals.text and "`/blog`" in totals.details[0]
    assert "`2026-03-02`" in totals.details[1] and "`2026-03-01`" not in totals.details[1]


@pytest.mark.parametrize(
    ("filters", "runs"),
    [
        ({"since": "2026-03-06"}, 2),
        ({"until": "2026-03-04"}, 1),
        ({"model": "other"}, 1),
        ({"project": "/shop/"}, 2),
        ({"project": "/sho"}, 0),
        ({"agent": 'x" } #'}, 0),
    ],
)
def test_a_filter_narrows_every_figure_and_its_query(ledger, tmp_path, filters, runs):
    calls = [bash("pytest", "1 passed")] * 2
    session(tmp_path / "logs", "a", calls)
    session(tmp_path / "logs", "b", calls, day=7, model="other", cwd="/shop/api")
    session(tmp_path / "logs", "c", calls, day=14, cwd="/blog")
    reported(ledger, tmp_path / "logs", "checks", **filters)
    report = ledger.report(**filters)
    assert (report.totals.runs, report.totals.steps) == (runs, 2 * runs)
    assert ledger.report().totals.runs == 3


def test_a_day_that_is_none_is_refused(ledger):
    with pytest.raises(UsageError, match="such as 2026-01-31"):
        ledger.report(since="last week")


def test_reasons_and_requests_are_quoted_with_a_command_that_makes_a_rule(ledger, aiobr, tmp_path):
    wish = "never run it, it's too slow; $(echo `hi`)"
    for n, request in enumerate(["commit", "Commit this, please.", "ok, commit and push!"]):
        events = [bash("make e2e", REFUSED, True), wish if n else "continue", bash("ls")]
        session(tmp_path / "logs", str(n), [*events, request, bash("ls"), "yes", "Go ahead"])
    refusal, request = reported(ledger, tmp_path / "logs", "feedback")
    assert "`make e2e` 3 times" in refusal.text and "continue" not in refusal.text
    assert request.text == "You asked for `commit` in 3 sessions."
    assert "too slow" not in ledger.brief()
    [command] = [text for text, is_quoted in spans(refusal.details[0]) if is_quoted]
    aiobr(*shlex.split(command)[1:])
    assert f"About make e2e: {wish}" in ledger.brief()
    assert "no outcome" not in as_markdown(ledger.report())


def test_checks_are_told_with_what_failed_what_a_pipe_hid_and_the_commits_after(ledger, tmp_path):
    lint = "[lint] a.go:3:1: error is not checked (errcheck)\n[lint] 1 issues:"
    events = [
        bash("mise run lint", lint, True),
        bash("mise run lint", "0 issues."),
        bash("go test ./... | tail", "--- FAIL: TestCart (0.1s)\nFAIL"),
        bash("git commit -m a"),
        bash("mise run lint", "0 issues."),
        bash("git commit -m b"),
        bash("go test ./...", "FAIL", True),
        bash("git commit -m c", "ok  \tshop\n[main 1a2b3c4] c"),
    ]
    for name in "abc":
        session(tmp_path / "logs", name, events)
    text = " ".join(claim.text for claim in reported(ledger, tmp_path / "logs", "checks"))
    for part in (
        "`mise run lint` (9 times, 6 passed, 2 seconds)",
        "`TestCart` (3 sessions)",
        "`errcheck` (3 sessions)",
        "3 checks failed behind a pipe",
        "3 commits followed a failed check",
    ):
        assert part in text
    assert "The checks that work here: `mise run lint`." in ledger.brief()


@pytest.mark.parametrize(("relapses", "verdict"), [(0, "fall is beyond"), (7, "Chance could")])
def test_a_line_that_was_handed_over_is_judged_by_the_sessions_before_and_since(
    ledger, tmp_path, relapses, verdict
):
    mistake = [bash("pytest", "bash: pytest: command not found", True), bash("uv run pytest")]
    for n in range(10):
        session(tmp_path / "logs", f"old{n}", mistake)
    assert not reported(ledger, tmp_path / "logs", "effect")
    for n in range(10):
        assert "pytest" in ledger.brief(session=f"claude-code:new{n}")
        session(tmp_path / "logs", f"new{n}", mistake if n < relapses else mistake[1:], day=1)
    session(tmp_path / "logs", "untold", mistake, day=2)
    [claim] = reported(ledger, tmp_path / "logs", "effect")
    assert (
        f"in 10 of 10 sessions before the brief told of it, and in {relapses} of 10" in claim.text
    )
    assert verdict in claim.text and ledger.verify()


@pytest.mark.parametrize(
    ("corpus", "said"),
    [
        (
            "sessions-packmind",
            ["asked for `commit`", "running `rtk bun`", "no skill called `commit`", "indentation"],
        ),
        ("sessions-entire", ["You stopped `Edit`", "`errcheck`"]),
    ],
)
def test_the_report_on_real_sessions_names_what_a_careful_reader_finds(
    ledger, shared, corpus, said
):
    ledger.import_files(shared / "data" / corpus)
    report = ledger.report()
    assert "the opening context" in report.sections[0].claims[0].text
    assert [part for part in said if part not in as_markdown(report)] == []
