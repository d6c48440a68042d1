import json

import pytest

from tests.importers.log_samples import Call, Turn, codex, jsonl, read

PARENT, CHILD = (f"01a09f25-{time}-7000-8000-000000000000" for time in ("1000", "5000"))
RUNNING = (
    "Chunk ID: 1\nWall time: 10.0 seconds\nProcess running with session ID 7\nOutput:\nbuilding\n"
)


def event(**payload):
    return {"type": "event_msg", "payload": payload, "timestamp": "2026-09-14T09:00:00Z"}


def completed(kind, id, **fields):
    return event(type="item_completed", item={"type": kind, "id": id, **fields})


def rollout(*calls, cue="go", **meta):
    return codex([Turn(cue if n == 0 else "", "", (call,)) for n, call in enumerate(calls)], **meta)


def told(lines):
    (run,) = read(lines)
    return [(step.trigger, step.status, step.error or step.result) for step in run.steps]


def tokens(total, last):
    usage = {
        "total_token_usage": {"total_tokens": total},
        "last_token_usage": {"total_tokens": last},
    }
    return event(type="token_count", info=usage)


@pytest.mark.parametrize(
    ("output", "status", "kept"),
    [
        (
            "Chunk ID: 1\nWall time: 1 seconds\nProcess exited with code 0\nOutput:\nhi\n",
            "ok",
            "hi\n",
        ),
        ("Exit code: 2\nWall time: 0 seconds\nOutput:\nno\n", "error", "Exit code 2\nno"),
        ('Wall time: 0.2 seconds\nOutput:\n[{"type":"text","text":"free"}]', "ok", "free"),
        ("Wall time: 0.2 seconds\nOutput:\nError: taken", "error", "Error: taken"),
        (
            "Tool call blocked by PreToolUse hook: no",
            "cancelled",
            "Tool call blocked by PreToolUse hook: no",
        ),
    ],
)
def test_output_is_the_tools_own_without_the_header(output, status, kept):
    assert told(rollout(Call("1", "t", {}, output))) == [("t", status, kept)]


@pytest.mark.parametrize("by_event", [True, False])
def test_command_that_outlasts_its_call_fails_once_and_only_when_it_ends(
    ledger, tmp_path, by_event
):
    ended = "Wall time: 1 seconds\nProcess exited with code 101\nOutput:\nbroken"
    lines = rollout(
        Call("1", "exec_command", {}, RUNNING), Call("2", "write_stdin", {"session_id": 7}, ended)
    )
    exit = completed("CommandExecution", "1", exit_code=101, aggregated_output="building\nbroken")
    lines[6:6] = [exit] * by_event
    assert told(lines[:6]) == [("exec_command", "unknown", "building\n")]
    for length in range(4, len(lines) + 1):
        (tmp_path / "log").write_text(jsonl(lines[:length]))
        ledger.import_files(tmp_path / "log")
    steps = ledger.replay(*ledger.runs()).steps
    assert [(step.status, step.error, step.result) for step in steps] == [
        ("error", "Exit code 101\nbuilding\nbroken", None),
        ("ok", None, "broken"),
    ]


def test_calls_that_a_script_makes_are_steps_but_a_users_own_command_is_not():
    *asked, output = rollout(
        Call("1", "exec", {}, "Script completed\nWall time 1 seconds\nOutput:\n")
    )
    ran = {
        "command": ["/bin/bash", "-lc", "ruff check"],
        "exit_code": 1,
        "aggregated_output": "F401",
    }
    answer = {"content": [{"type": "text", "text": "open"}]}
    inner = [
        completed("McpToolCall", "exec-1", server="tracker", tool="get", result=answer),
        completed("CommandExecution", "exec-2", **ran),
    ]
    lines = [*asked, *inner, output, completed("CommandExecution", "own", **ran)]
    assert told(lines) == [
        ("exec", "ok", ""),
        ("mcp://tracker/get", "ok", "open"),
        ("exec_command", "error", "Exit code 1\nF401"),
    ]
    assert read(lines)[0].steps[2].arguments == {"cmd": "ruff check"}


@pytest.mark.parametrize("sign", ["turn", "ordinal", "pause"])
def test_history_that_a_sub_agent_copies_is_left_out_with_its_tokens(sign):
    def turn(time):
        return [event(type="task_started", turn_id=PARENT.replace("1000", time))] * (sign == "turn")

    old, new = (
        rollout(Call("1", "old", {}, "x"), id=PARENT),
        rollout(Call("2", "new", {}, "y"), cue="list"),
    )
    copied = [old[0], *turn("2000"), *old[1:], tokens(500, 500)]
    meta = {"id": CHILD, "forked_from_id": PARENT}
    meta |= {"subagent_history_start_ordinal": len(copied) + 1} if sign == "ordinal" else {}
    burst = [
        line | {"timestamp": "2026-01-01T00:00:00Z"} for line in (*codex([], **meta)[:1], *copied)
    ]
    lines = [*burst, *turn("6000"), *new[1:], tokens(500, 500), tokens(570, 70)]
    (run,) = read([line | {"ordinal": n} for n, line in enumerate(lines)])
    assert (run.goal, [step.trigger for step in run.steps], run.tokens) == ("list", ["new"], 70)
    assert (run.id, run.parent_id) == (f"codex:{CHILD}", f"codex:{PARENT}")


def test_thread_that_goes_on_in_another_file_after_a_revert_is_no_conflict(ledger, tmp_path):
    base = {"history_base": {"thread_id": PARENT}, "timestamp": "2026-09-14T09:02:00Z"}
    (folder := tmp_path / "logs").mkdir()
    (folder / "a").write_text(jsonl([*rollout(Call("1", "a", {}, ""), id=PARENT), tokens(50, 50)]))
    (folder / "b").write_text(
        jsonl([*rollout(Call("1", "b", {}, ""), id=PARENT, **base), tokens(80, 30)])
    )
    assert (ledger.import_files(folder).transitions, ledger.import_files(folder).unchanged) == (
        2,
        2,
    )
    before, after = (ledger.replay(*ledger.runs(log=name)) for name in "ab")
    assert (after.parent_run, before.tokens, after.tokens) == (before.id, 50, 30)


def test_printed_events_are_one_run_as_they_grow_and_a_resumed_thread_another(ledger, tmp_path):
    def printed(command, code):
        item = {"id": "item_1", "type": "command_execution", "command": f"bash -lc '{command}'"}
        return [
            {"type": "thread.started", "thread_id": PARENT},
            {"type": "item.started", "item": item},
            {
                "type": "item.completed",
                "item": item | {"exit_code": code, "aggregated_output": "no"},
            },
            {
                "type": "item.completed",
                "item": {"id": "2", "type": "agent_message", "text": "Done."},
            },
            {"type": "turn.completed", "usage": {"input_tokens": 9, "cached_input_tokens": 5}},
        ]

    lines = printed("make test", 2) + printed("make check", 0)
    for length in range(2, len(lines) + 1):
        (tmp_path / "log").write_text(jsonl(lines[:length]))
        ledger.import_files(tmp_path / "log")
    runs = [ledger.replay(run) for run in reversed(ledger.runs())]
    assert [(json.dumps(r.steps[0].arguments), r.steps[0].status, r.tokens) for r in runs] == [
        ('{"cmd": "make test"}', "error", 9),
        ('{"cmd": "make check"}', "ok", 9),
    ]
