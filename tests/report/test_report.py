import json
import re
from dataclasses import replace

from aiobr_graph import Ledger, Step
from aiobr_graph.report import reports
from aiobr_graph.report.formats import as_markdown
from aiobr_graph.text.phrasing import spans
from tests.ledgers import chat, write_json
from tests.rules.worlds import record, run, sh


def sections(report):
    return {section.name: section for section in report.sections}


def test_without_outcomes_it_still_says_what_fails_what_works_and_what_to_supply(ledger):
    failed = sh("cp a out/a", error="cp: cannot create 'out/a': No such file or directory")
    steps = [failed, sh("mkdir -p out && cp a out/a"), sh("pytest"), sh("git commit -am x")]
    names = record(ledger, [run(steps, None, f"Job {n}") for n in range(4)])
    found = sections(ledger.report())
    [error] = found["errors"].claims
    assert error.text == (
        "`cp` failed with `cp: cannot create …: No such file or directory`: 4 times in 4 runs."
    )
    assert error.details[0] == "Run `mkdir -p out` first: that worked 4 of 4 times, in 4 tasks."
    assert sorted(error.steps) == sorted(f"{name}/step/1" for name in names)
    assert found["skills"].claims[0].text == "`git commit`, after `pytest`: 4 runs."
    assert "4 runs have no outcome" in found["unknowns"].claims[0].text
    assert all(claim.examples for section in found.values() for claim in section.claims)

    ledger.retract(names[0])
    version = ledger.world_version, ledger.verify().head
    assert "3 times in 3 runs" in sections(ledger.report(learn=False))["errors"].claims[0].text
    assert (ledger.world_version, ledger.verify().head) == version


def test_only_a_change_beyond_chance_is_called_one(ledger):
    def add(numbers, broken):
        for n in numbers:
            with ledger.run(f"Job {n}") as live:
                live.step("deploy", error="quota exceeded" if broken(n) else None)

    add(range(30), lambda n: n % 10 == 0)
    assert "trends" not in sections(ledger.report())
    add(range(30, 40), lambda n: n != 33)
    [claim] = sections(ledger.report())["trends"].claims
    assert claim.text.startswith("Worse since 20")
    assert claim.text.endswith(
        "`deploy` failed with `quota exceeded` in 9 of the 10 runs that used it, "
        "against 3 of 30 before."
    )
    assert "the work may have changed" in claim.details[0]


def test_a_skill_says_where_its_runs_mostly_skipped_a_step_or_were_refused(ledger):
    refused = Step("save", arguments={"name": "a"}, error="is locked")
    saved = Step("save", arguments={"name": "a"})
    looked = [run([Step("look", result=["doc_101"]), replace(saved, arguments=["doc_101"])])] * 4
    record(ledger, [*looked, *[run([saved])] * 2, *[run([refused], False)] * 7])
    [claim] = sections(ledger.report())["skills"].claims
    assert claim.text.startswith("`save`, which worked often after `look`: tried in 13 runs")
    assert claim.details[0].endswith("In most of them a call of it failed with `is locked`.")


def test_however_much_fails_it_stays_short_and_what_runs_hold_stays_text(ledger):
    hostile = "``<b>bold</b> [link](http://x.invalid) | \x1b[2J"
    steps = [
        Step(f"{hostile} tool_{chr(97 + n)} {'long ' * 30}", error=f"{hostile} {'bad ' * 90}")
        for n in range(25)
    ]
    record(ledger, [run(steps, n == 0, task="t") for n in range(4)])
    report = ledger.report()
    text = as_markdown(report)
    assert len(text) <= 12_000
    assert sections(report)["errors"].omitted >= 18
    prose = "".join(
        piece for line in text.splitlines() for piece, stored in spans(line) if not stored
    )
    assert not re.search(r"[<\[`|]", prose)
    assert "\x1b" not in text


def test_a_bad_file_is_named_and_the_good_ones_are_still_reported(aiobr, tmp_path):
    logs = tmp_path / "logs"
    logs.mkdir()
    empty = aiobr("report", logs)
    assert empty.exit_code == 2
    assert str(logs) in empty.stderr

    write_json(logs / "good.json", chat("Refund order 17"))
    (logs / "bad.json").write_text('{"messages": [{"role": "user"')
    result = aiobr("report", logs, "--format", "json")
    assert result.exit_code != 0
    assert "bad.json" in result.stderr
    assert json.loads(result.stdout)["totals"]["runs"] == 1
    assert aiobr("report").stdout.startswith("1 run")


def test_the_last_report_is_kept_until_a_run_or_a_claim_changes(ledger, location, monkeypatch):
    names = record(ledger, [run([sh("make", error="no rule")], None, f"Job {n}") for n in range(4)])
    first, made, assemble = ledger.report(), [], reports.assemble
    monkeypatch.setattr(reports, "assemble", lambda claims: made.append(1) or assemble(claims))
    with Ledger.open(location) as other:
        assert (other.report(), made) == (first, [])
    assert ledger.report(agent="nobody") != first
    ledger.label(names[0], "failure")
    assert ledger.report() != first
    ledger.put_file("claims/own.rq", b"SELECT")
    assert ledger.report().problems and len(made) == 3
