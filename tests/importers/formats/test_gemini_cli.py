import pytest

from tests.importers.log_samples import SESSION, TURNS, Call, Turn, gemini, jsonl, read, story

STORY = story(read(gemini())[0])


def latest(lines):
    return list({line["id"]: line for line in lines if "id" in line}.values())


def test_session_saved_as_one_document_is_the_same_run():
    (run,) = read([gemini()[0] | {"messages": latest(gemini())}])
    assert (run.id, story(run), run.tokens) == (f"gemini-cli:{SESSION}", STORY, 10 * len(TURNS))


@pytest.mark.parametrize(
    ("output", "status", "kept"),
    [
        ("Output: hi\nProcess Group PGID: 7", "ok", "hi"),
        ("Output: Error: in a log\nProcess Group PGID: 7", "ok", "Error: in a log"),
        (
            "<untrusted_context>\nOutput: no\nExit Code: 2\n</untrusted_context>",
            "error",
            "Exit code 2\nno",
        ),
        (
            "Command: false\nDirectory: (root)\nOutput: (empty)\nError: (none)\nExit Code: 1\n"
            "Signal: (none)\nBackground PIDs: (none)\nProcess Group PGID: 7",
            "error",
            "Exit code 1",
        ),
        ("Output: half\nSignal: 9", "error", "half\nSignal: 9"),
    ],
)
def test_command_fails_by_its_exit_code_though_its_call_is_a_success(output, status, kept):
    (step,) = read(gemini([Turn("go", "", (Call("1", "run_shell_command", {}, output),))]))[0].steps
    assert (step.status, step.error or step.result) == (status, kept)


def test_checkpoints_neither_mask_results_nor_repeat_history():
    lines = gemini()
    context = {"id": "c", "type": "user", "content": "<session_context>Today</session_context>"}
    masked = [message | {"toolCalls": []} for message in latest(lines)]
    copies = [
        {
            "id": "s",
            "type": "user",
            "content": [{"text": "<state_snapshot>so far</state_snapshot>"}],
        },
        {"id": "g", "type": "gemini", "content": [{"text": "Got it."}]},
        {"id": "u", "type": "user", "content": [{"text": "It came broken"}]},
    ]
    lines.insert(1, {"$set": {"messages": [context]}})
    lines += [{"$set": {"messages": masked}}, *copies, {"$set": {"messages": copies}}]
    assert story(read(lines)[0]) == STORY


def test_rewound_calls_stay_and_a_rewound_request_is_not_the_goal():
    head, *rest = gemini()
    first = [{"id": "x", "type": "user", "content": "Delete it"}, {"$rewindTo": "x"}]
    (run,) = read([head, *first, *rest, {"$rewindTo": "u3"}])
    assert (run.goal, len(run.steps)) == (TURNS[0].cue, 4)


def test_project_parent_and_mcp_server_are_found(ledger, tmp_path):
    (tmp_path / "app/chats" / SESSION).mkdir(parents=True)
    (tmp_path / "app/.project_root").write_text("/srv/app")
    child = gemini(TURNS[:1], sessionId="child", kind="subagent")
    child[3]["toolCalls"][0]["displayName"] = "get_order (my_shop MCP Server)"
    (tmp_path / "app/chats/session.jsonl").write_text(jsonl(gemini()), encoding="utf-8")
    (tmp_path / "app/chats" / SESSION / "child.jsonl").write_text(jsonl(child), encoding="utf-8")
    ledger.import_files(tmp_path / "app")
    child, parent = sorted(
        map(ledger.replay, ledger.runs(project="/srv/app")), key=lambda r: len(r.steps)
    )
    assert (child.parent_run, child.steps[0].trigger) == (parent.id, "mcp://my_shop/get_order")


def test_printed_stream_joins_the_pieces_of_a_reply():
    events = [
        {"type": "init", "session_id": SESSION, "timestamp": "2026-01-01T00:00:00Z", "model": "m"},
        {"type": "message", "role": "user", "content": "go"},
        *({"type": "message", "role": "assistant", "content": piece} for piece in ("Look", "ing")),
        {"type": "tool_use", "tool_id": "1", "tool_name": "read_file", "parameters": {}},
        {"type": "tool_result", "tool_id": "1", "status": "error", "error": {"message": "gone"}},
        {"type": "result", "stats": {"total_tokens": 9}},
    ]
    (run,) = read(events)
    assert (run.goal, run.tokens, run.steps[0].said, run.steps[0].error) == (
        "go",
        9,
        "Looking",
        "gone",
    )
