"""Every kind of claim, counted again from the logs themselves without any of the rules' code."""

import json
import re
from collections import Counter
from itertools import groupby, pairwise
from types import SimpleNamespace

import pytest

from aiobr_graph import Ledger
from tests.ledgers import chat, write_json
from tests.report.test_claims import repeat_figures


def parsed(record):
    calls, waiting, heard, named_by = [], [], [], {}
    for message in record["traj"]:
        if message["role"] in ("user", "assistant"):
            for figure in re.findall(r"\b\d{2,}\b", message["content"] or ""):
                named_by.setdefault(int(figure), message["role"])
        if message["role"] == "user":
            heard.append(message["content"].lower())
        for call in message.get("tool_calls") or []:
            given = json.loads(call["function"]["arguments"])
            waiting.append(
                SimpleNamespace(tool=call["function"]["name"], given=given, heard=[*heard])
            )
            waiting[-1].offered = {n for n, role in named_by.items() if role == "assistant"}
            calls.append(waiting[-1])
        if message["role"] == "tool":
            call = waiting.pop(0)
            call.text = message["content"] or ""
            call.failed = call.text.startswith("Error")
    return SimpleNamespace(task=str(record["task_id"]), won=record["reward"] >= 1, calls=calls)


@pytest.fixture(scope="module")
def world(shared, tmp_path_factory):
    [log] = (shared / "data" / "tau-airline").glob("*.json")
    raw = list(map(parsed, json.loads(log.read_bytes())))
    with Ledger.open(tmp_path_factory.mktemp("recount")) as ledger:
        ledger.import_files(log)
        names = [run.id for run in reversed(ledger.runs())]
        assert [run.task for run in reversed(ledger.runs())] == [run.task for run in raw]
        report = ledger.report()
        sections = {section.name: section.claims for section in report.sections}
        yield SimpleNamespace(
            ledger=ledger,
            raw=raw,
            named=dict(zip(names, raw, strict=True)),
            report=report,
            **sections,
        )


def has_kind(call, tool, kind):
    pattern = ".+".join(map(re.escape, kind.split("…")))
    return call.failed and call.tool == tool and re.fullmatch(f"Error: {pattern}", call.text)


def call_at(world, step):
    run, _, position = step.partition("/step/")
    return world.named[run], int(position) - 1


def test_totals(world):
    totals, calls = world.report.totals, [call for run in world.raw for call in run.calls]
    assert (totals.runs, totals.successes) == (len(world.raw), sum(run.won for run in world.raw))
    assert (totals.steps, totals.errors) == (len(calls), sum(call.failed for call in calls))


def test_errors(world):
    assert len(world.errors) >= 5
    for claim in world.errors:
        tool, kind, *counts = re.fullmatch(
            r"`(.*?)` failed with `(.*)`: (\d+) times in (\d+) runs, (\w+) of which failed\.",
            claim.text,
        ).groups()
        hit = [run for run in world.raw for call in run.calls if has_kind(call, tool, kind)]
        runs = list({id(run): run for run in hit}.values())
        lost = sum(not run.won for run in runs)
        assert counts == [str(len(hit)), str(len(runs)), str(lost or "none")]
        listed = world.ledger.query("@error-steps", params={"tool": tool, "kind": kind})
        assert sorted(row["step"] for row in listed) == sorted(claim.steps)


def test_fixes(world):
    checked = 0
    for lesson in (each for each in world.ledger.lessons() if each.fix):
        retries = [
            (call, next(later for later in run.calls[n + 1 :] if later.tool == call.tool), run.task)
            for run in world.raw
            for n, call in enumerate(run.calls)
            if has_kind(call, lesson.trigger, lesson.error_kind)
            and any(later.tool == call.tool for later in run.calls[n + 1 : n + 9])
        ]
        if changed := re.fullmatch(
            r"(\w+) [a-z ]*`(\w+)`(?: without `(\w+)`)?\.", lesson.fix.advice
        ):
            verb, name, word = changed.groups()
            tried = [r for r in retries if r[0].given[name] != r[1].given[name]]
            if verb == "Ask":
                tried = [r for r in tried if r[1].given[name] in str(r[1].heard[len(r[0].heard) :])]
            elif word:
                tried = [
                    r for r in tried if word in r[0].given[name] and word not in r[1].given[name]
                ]
            worked = [task for _, retry, task in tried if not retry.failed]
            fix = lesson.fix
            assert (fix.worked, fix.tried, fix.tasks) == (len(worked), len(tried), len(set(worked)))
            checked += 1
        elif repeated := re.search(r"worked 0 of (\d+)", lesson.fix.advice):
            same = [retry.failed for call, retry, _ in retries if call.given == retry.given]
            assert same == [True] * int(repeated[1])
            checked += 1
    assert checked >= 3


def test_guards(world):
    guards = world.ledger.guards()
    for guard in guards:
        rows = world.ledger.query("@guard-calls", params={"guard": guard.id})
        calls = [call_at(world, row["step"]) for row in rows]
        failed = [run.task for run, n in calls if run.calls[n].failed]
        assert (guard.failures, guard.calls, guard.tasks) == (
            len(failed),
            len(calls),
            len(set(failed)),
        )
    [repeating] = [guard for guard in guards if "repeats a failed one" in guard.message]
    repeats = [
        call.failed
        for run in world.raw
        for n, call in enumerate(run.calls)
        if [c.failed for c in run.calls[:n] if (c.tool, c.given) == (call.tool, call.given)][-1:]
        == [True]
    ]
    assert (repeating.failures, repeating.calls) == (sum(repeats), len(repeats))


def test_skills_with_their_errors_and_deviations(world):
    skills = world.ledger.skills()
    assert any(skill.name.startswith("Book reservation: ") for skill in skills)
    for skill in skills:
        pattern = ".*".join(f" {tool} " for tool in skill.triggers)
        took = [r for r in world.raw if re.search(pattern, "".join(f" {c.tool} " for c in r.calls))]
        assert (skill.support, skill.observed.successes) == (
            len(took),
            sum(run.won for run in took),
        )
        for step in skill.observed.steps:
            for error in step.errors:
                met = [any(has_kind(c, step.trigger, error.pattern) for c in r.calls) for r in took]
                assert error.runs == sum(met)
        for deviation in (each for each in skill.observed.deviations if each.after):
            way = "".join(f" {tool} " for tool in (*deviation.after, deviation.trigger))
            routes = (groupby(c.tool for c in run.calls if not c.failed) for run in world.raw)
            texts = ("".join(f" {tool} " for tool, _ in route) + " None " for route in routes)
            won = Counter(r.won for r, text in zip(world.raw, texts, strict=True) if way in text)
            assert (deviation.failures, deviation.successes) == (won[False], won[True])


def test_diagnoses(world):
    def made(run, tool):
        calls = (c.given for c in run.calls if c.tool == tool and not c.failed)
        return [sorted(re.findall(r"[\w-]+", json.dumps(given))) for given in calls]

    solved = {run.task for run in world.raw if run.won}
    rows = world.ledger.query("@diagnoses")
    assert len(rows) == sum(not run.won and run.task in solved for run in world.raw)
    for row in (each for each in rows if each["action"]):
        run, diagnosis = world.named[row["run"]], world.ledger.compare(row["run"]).diagnosis
        others = [world.named[name] for name in diagnosis.compared]
        assert (diagnosis.kind, diagnosis.action) == (row["difference"], row["action"])
        assert others and all(other.won and other.task == run.task for other in others)
        assert all(
            sorted(made(o, row["action"])) != sorted(made(run, row["action"])) for o in others
        )
        if agreeing := re.search(r"(?:(\d+) of )?the (\d+) attempts", diagnosis.text):
            assert int(agreeing[2]) == sum(r.won and r.task == run.task for r in world.raw)
            assert int(agreeing[1] or agreeing[2]) == len(others)
    groups = Counter((row["difference"], row["action"]) for row in rows)
    assert all(
        int(claim.text.split()[0]) == len(claim.runs) in groups.values()
        for claim in world.diagnoses
    )


def figures(claim):
    return {figure.name: figure.value for figure in claim.figures}


def sections_of(ledger, *logs, **options):
    ledger.import_files(list(logs), **options)
    report = ledger.report()
    return report.totals, {section.name: section.claims for section in report.sections}


def test_unknowns(world):
    solved = {run.task for run in world.raw if run.won}
    unexplained = [world.named[run] for run in world.unknowns[1].runs]
    assert all(run.task in solved and not run.won for run in unexplained)
    assert [figures(claim)["runs"] for claim in world.unknowns] == [
        sum(run.task not in solved for run in world.raw),
        len(unexplained),
        sum(not run.calls for run in world.raw),
    ]


def shell_calls(log):
    messages, calls = json.loads(log.read_bytes())["messages"], []
    for reply, answer in pairwise(messages):
        blocks = re.findall(r"```bash\s*\n(.*?)\n```", str(reply["content"]), re.DOTALL)
        content = answer["content"]
        text = content if isinstance(content, str) else content[0]["text"]
        if reply["role"] == "assistant" and len(blocks) == 1 and "Please always" not in text[:20]:
            failed = re.match(r"<returncode>-?[1-9]|The last command <command>", text)
            calls.append(
                SimpleNamespace(command=blocks[0], text=text, failed=bool(failed), log=log)
            )
    return calls


def test_a_shell_corpus(ledger, shared):
    folder = shared / "data" / "coding-mini-swe"
    raw = [shell_calls(log) for log in folder.rglob("*.traj.json")]
    calls = [call for run in raw for call in run]
    totals, sections = sections_of(ledger, folder)
    assert (totals.runs, totals.steps) == (len(raw), len(calls))
    assert totals.errors == sum(call.failed for call in calls)
    assert figures(sections["unknowns"][0]) == {"runs": len(raw)}
    assert len(sections["errors"]) >= 2
    for claim in sections["errors"]:
        kind = re.search("failed with `(.*)`:", claim.text)[1]
        hit = [(run, n) for run in raw for n, c in enumerate(run) if c.failed and kind in c.text]
        # A retry is the next call that names the same test, and the fix is the project's runner.
        later = (
            [c for c in r[n + 1 : n + 9] if r[n].command.split()[-1] in c.command] for r, n in hit
        )
        tried = [each[0] for each in later if each and "bin/test" in each[0].command]
        found = figures(claim)
        assert (found["times"], found["runs"]) == (len(hit), len({run[0].log for run, _ in hit}))
        assert (found["tried"], found["worked"]) == (len(tried), sum(not c.failed for c in tried))
    [guard] = sections["guards"]
    met = [call for call in calls if re.search(r"pytest (-\S+ )*sympy/", call.command)]
    failed = [call.log for call in met if call.failed]
    assert [figures(guard)[name] for name in ("calls", "failures", "tasks")] == [
        len(met),
        len(failed),
        len(set(failed)),
    ]


def test_trends(ledger):
    """No public corpus has a trend among like runs, so these logs are simulated."""
    raw = [("deploy" if n % 5 else "look", n >= 60 or n % 7 == 0) for n in range(80)]
    for number, (tool, failed) in enumerate(raw):
        with ledger.run(f"Job {number}") as live:
            live.step(tool, error="quota exceeded" if failed and tool == "deploy" else None)
    report = ledger.report()
    [claim] = next(each for each in report.sections if each.name == "trends").claims
    old, new = ([hit for tool, hit in part if tool == "deploy"] for part in (raw[:60], raw[60:]))
    counts = [figures(claim)[name] for name in ("newHit", "new", "oldHit", "old")]
    assert counts == [sum(new), len(new), sum(old), len(old)]
    repeat_figures(ledger, report)


def test_a_tool_that_has_only_come_into_use_is_no_trend(ledger, shared):
    assert "trends" not in sections_of(ledger, shared / "data" / "sessions-packmind")[1]


def test_a_change_in_the_mix_of_folders_is_no_trend(ledger, shared):
    assert "trends" not in sections_of(ledger, shared / "data" / "coding-claude-gh")[1]


def test_choices(ledger, tmp_path):
    """No public corpus has a choice that matters beyond chance, so these logs are simulated."""
    raw = [("renew", n % 10 > 0) if n % 2 else ("force", n % 8 == 0) for n in range(60)]
    logs = [
        chat("Rotate the key", ("look", {}, "old"), (way, {}, "new"), id=str(n), reward=int(won))
        for n, (way, won) in enumerate(raw)
    ]
    [claim] = sections_of(ledger, write_json(tmp_path / "logs.json", logs))[1]["choices"]
    assert claim.text.startswith("After `look`, `renew` does better")
    for side, choice in (("better", "renew"), ("worse", "force")):
        won = [won for way, won in raw if way == choice]
        assert (figures(claim)[f"{side}Won"], figures(claim)[side]) == (sum(won), len(won))
