"""The cookbook's queries on coding sessions, against counts from the simulated logs themselves."""

import json
import random
import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from aiobr_graph import Ledger

PAGE = (Path(__file__).parents[1] / "docs" / "queries.md").read_text("utf-8")
QUERIES = dict(re.findall(r"\n\n((?:.+\n)+)\n```sparql\n([^`]+)```", PAGE))
ISSUE = "mcp__tracker__get_issue"


def call_of(chance):
    edit = {"file_path": f"/shop/{chance.choice('abc')}.py", "replace_all": chance.random() < 0.3}
    state = {"status": chance.choice(["open", "done"]), "text": "x" * chance.choice([5, 30_000])}
    return chance.choice(
        [
            ("Edit", edit, "done"),
            ("Bash", {"command": "pytest -q"}, "1 passed"),
            ("Bash", {"command": "git commit --no-verify -m x"}, "done"),
            ("Bash", {"command": "git commit -m x"}, "done"),
            (ISSUE, {"id": 1}, json.dumps(state)),
        ]
    )


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """The ledger, and the calls of its runs but for one that is retracted."""
    folder, chance, calls = tmp_path_factory.mktemp("logs"), random.Random(1), []
    for session in range(20):
        lines, said = [], None
        time = datetime(2026, 3, 1 + session % 3, 12, tzinfo=UTC)
        for n in range(chance.randint(2, 6)):
            tool, given, output = call_of(chance)
            failed, seconds = chance.random() < 0.2, chance.randint(1, 500)
            usage = {"input_tokens": chance.randint(1, 900), "output_tokens": 0}
            use = {"type": "tool_use", "id": str(n), "name": tool, "input": given}
            end = {"type": "tool_result", "tool_use_id": str(n), "content": output}
            if not said or chance.random() < 0.3:
                said = f"wish {session} {n}"
                lines.append(("user", time, {"content": said}))
            lines.append(("assistant", time, {"model": "m", "usage": usage, "content": [use]}))
            day, time = str(time.astimezone().date()), time + timedelta(seconds=seconds)
            lines.append(("user", time, {"content": [end | {"is_error": failed}]}))
            own = session, tool, given, output, failed, seconds, said, day, usage["input_tokens"]
            names = "session tool given output failed seconds said day dollars"
            calls.append(dict(zip(names.split(), own, strict=True)))
        shared = {"sessionId": str(session), "cwd": "/shop"}
        records = (shared | {"type": k, "timestamp": str(t), "message": m} for k, t, m in lines)
        (folder / f"{session}.jsonl").write_text("\n".join(map(json.dumps, records)), "utf-8")
    with Ledger.open(tmp_path_factory.mktemp("ledger")) as ledger:
        ledger.config(prices={"m": {"input": 10**6, "output": 0}})
        ledger.import_files(folder)
        ledger.evolve(fit=False)
        busiest = Counter(call["session"] for call in calls).most_common(1)[0][0]
        ledger.retract(ledger.runs(log=f"{busiest}.jsonl")[0])
        yield ledger, [call for call in calls if call["session"] != busiest]


def answer(ledger, opening, *columns):
    [query] = [query for title, query in QUERIES.items() if title.startswith(opening)]
    rows = ledger.query(query)
    assert rows
    return [row[columns[0]] if len(columns) == 1 else [row[c] for c in columns] for row in rows]


@pytest.mark.parametrize(("key", "column"), [("tool", "replies"), ("day", "dollars")])
def test_cost_by_tool_and_by_day(world, key, column):
    ledger, calls = world
    expected = Counter()
    for call in calls:
        expected[call[key].replace(ISSUE, "mcp://tracker/get_issue")] += call["dollars"]
    assert dict(answer(ledger, f"Cost by {key}", key, column)) == pytest.approx(expected)


def test_the_files_most_edited_and_the_runs_that_never_tested(world):
    ledger, calls = world
    edits = [call for call in calls if call["tool"] == "Edit" and not call["failed"]]
    files = Counter(call["given"]["file_path"].removeprefix("/shop/") for call in edits)
    assert dict(answer(ledger, "The files most edited", "file", "edits")) == files
    tested = {call["session"] for call in calls if "pytest" in str(call["given"])}
    logs = {ledger.replay(run).log for run in answer(ledger, "Runs that edited", "run")}
    assert logs == {f"{call['session']}.jsonl" for call in edits if call["session"] not in tested}


def test_the_slowest_calls(world):
    ledger, calls = world
    slowest = sorted((call["seconds"] for call in calls), reverse=True)[:10]
    assert answer(ledger, "The slowest", "seconds") == slowest


def test_calls_by_an_argument_and_by_a_guards_condition(world):
    ledger, calls = world
    replacing = [call["tool"] for call in calls if call["given"].get("replace_all")]
    assert answer(ledger, "Calls with a given", "tool") == replacing
    stopped = [call for call in calls if "--no-verify" in str(call["given"])]
    ends = Counter("error" if call["failed"] else "ok" for call in stopped)
    assert Counter(answer(ledger, "The calls that [a Guard", "status")) == ends


def test_a_field_of_a_result_however_large(world):
    ledger, calls = world
    results = (call["output"] for call in calls if call["tool"] == ISSUE and not call["failed"])
    expected = Counter(json.loads(result)["status"] for result in results)
    assert Counter(answer(ledger, "What a tool returned", "status")) == expected


def test_what_the_user_last_said_before_each_failure(world):
    ledger, calls = world
    expected = Counter(call["said"] for call in calls if call["failed"])
    assert Counter(answer(ledger, "What the user last said", "said")) == expected
