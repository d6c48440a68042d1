import json

import pytest

from tests.importers.log_samples import (
    SESSION,
    TURNS,
    Call,
    Turn,
    atif,
    claude_code,
    codex,
    jsonl,
    read,
    responses,
    story,
    user,
)

ERRAND = [Turn("find it", "", (Call("s1", "Grep", {}, "here"),))]
STORY = story(read(claude_code())[0])


def typed(text, **fields):
    return {"type": "user", "sessionId": SESSION, "uuid": text, "message": user(text), **fields}


def test_claude_code_counts_each_reply_once_though_each_line_repeats_its_usage():
    (run,) = read(claude_code())
    assert (run.id, run.model, run.tokens) == (f"claude-code:{SESSION}", "m", 10 * len(TURNS))
    assert run.started_at < run.steps[0].started_at < run.steps[0].ended_at < run.ended_at


def test_what_the_harness_injects_is_not_the_goal():
    injected = [
        typed("Caveat: local commands follow", isMeta=True),
        typed("<command-name>/clear</command-name>\n<command-message>clear</command-message>"),
        typed("<local-command-stdout></local-command-stdout>"),
        typed("<system-reminder>\nbe good\n</system-reminder>"),
        typed("The story so far", isCompactSummary=True),
    ]
    assert story(read(injected + claude_code())[0]) == STORY


@pytest.mark.parametrize(
    ("text", "goal"),
    [
        ("<ide_selection>x</ide_selection>\nfix this", "fix this"),
        ("what is a <system-reminder> for?", "what is a <system-reminder> for?"),
        (
            "<command-message>review</command-message>\n<command-name>/review</command-name>\n"
            "<command-args>12</command-args>",
            "/review 12",
        ),
    ],
)
def test_what_the_user_typed_is_kept(text, goal):
    assert read([typed(text)])[0].goal == goal


def test_sub_agents_are_linked_whether_in_the_same_file_or_their_own():
    one, two = (claude_code(ERRAND, prefix=name, isSidechain=True) for name in "ab")
    interleaved = [line for pair in zip(one, two, strict=True) for line in pair]
    *children, parent = read(claude_code()[:3] + interleaved + claude_code()[3:])
    children += read(claude_code(ERRAND, isSidechain=True, agentId="a1"))
    assert story(parent) == STORY
    assert [(run.parent_id, len(run.steps)) for run in children] == [(parent.id, 1)] * 3
    assert len({run.id for run in children}) == 3


def test_history_written_twice_counts_once():
    assert [story(run) for run in read(claude_code()[:4] + claude_code())] == [STORY]


@pytest.mark.parametrize(("copied", "runs"), [(slice(None), 2), (slice(8, None), 3)])
def test_resumed_session_that_copies_its_forebear_is_no_conflict(ledger, tmp_path, copied, runs):
    old, new = claude_code(), claude_code(ERRAND, session="next", prefix="n")
    new[0]["parentUuid"] = old[-1]["uuid"]
    for name, lines in (("old", old), ("new", old[copied] + new)):
        (tmp_path / name).write_text(jsonl(lines), encoding="utf-8")
        ledger.import_files(tmp_path / name)
    assert len(ledger.runs()) == runs


def test_printed_stream_gives_cost_and_sub_agents():
    def printed(lines, parent):
        fields = {"session_id": SESSION, "parent_tool_use_id": parent}
        return [{"type": line["type"], "message": line["message"], **fields} for line in lines]

    end = {"type": "result", "session_id": SESSION, "total_cost_usd": 0.25}
    child, parent = read([*printed(claude_code(), None), *printed(claude_code(ERRAND), "c1"), end])
    assert (story(parent), parent.cost, child.parent_id) == (STORY, 0.25, parent.id)


@pytest.mark.parametrize(
    ("output", "status"),
    [
        (json.dumps({"output": "no", "metadata": {"exit_code": 2}}), "error"),
        (json.dumps({"output": "Error: in a log", "metadata": {"exit_code": 0}}), "ok"),
        ("Exit code: 1\nWall time: 0 seconds\nOutput:\nno", "error"),
        ("Chunk ID: 1\nProcess exited with code 0\nOutput:\nExit code: 1", "ok"),
        ("apply_patch verification failed: no such file", "error"),
        ("aborted by user after 2.0s", "cancelled"),
    ],
)
def test_codex_tells_failure_by_exit_code(output, status):
    (run,) = read(codex([Turn("go", "", (Call("1", "shell", {}, output),))]))
    assert run.steps[0].status == status


def test_codex_sub_agent_keeps_its_own_id_past_its_parents_copied_header():
    spawn = {"subagent": {"thread_spawn": {"parent_thread_id": SESSION}}}
    header = codex(id="child", source=spawn, forked_from_id=SESSION)[0]
    (run,) = read([header, *codex()])
    assert (run.id, run.parent_id) == ("codex:child", f"codex:{SESSION}")


def test_codex_sessions_may_be_joined_in_a_file_or_be_of_the_first_format():
    assert [run.id for run in read(codex(id="a") + codex(id="b"))] == ["codex:a", "codex:b"]
    header = {"id": "a", "timestamp": "2025-06-01T00:00:00Z", "instructions": None}
    (run,) = read([header, {"record_type": "state"}, *responses()])
    assert (run.id, story(run)) == ("codex:a", STORY)


def test_atif_runs_that_share_a_placeholder_id_stay_apart():
    one, two = read([atif(session_id="SESSION_ID"), atif(ERRAND, session_id="SESSION_ID")])
    assert one.id != two.id


def test_atif_result_without_a_call_id_belongs_to_its_steps_call():
    trajectory = atif(ERRAND)
    trajectory["steps"][1]["observation"]["results"] = [{"content": "here"}]
    assert read([trajectory])[0].steps[0].result == "here"


def test_atif_embedded_sub_agents_that_share_the_session_are_linked():
    parent, *children = read(
        [atif(subagent_trajectories=[atif(ERRAND, trajectory_id=n) for n in "ab"])]
    )
    assert [run.parent_id for run in children] == [parent.id] * 2
    assert len({run.id for run in (parent, *children)}) == 3


def test_atif_sub_agents_file_is_linked_but_none_is_read_outside_the_folder(ledger, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    paths = ["a.json", "../outside.json", str(tmp_path / "outside.json"), "gone.json"]
    parent = atif()
    links = [{"trajectory_path": path} for path in paths]
    parent["steps"][1]["observation"]["results"][0]["subagent_trajectory_ref"] = links
    (folder / "parent.json").write_text(json.dumps(parent))
    (folder / "a.json").write_text(json.dumps(atif(ERRAND, trajectory_id="a")))
    (tmp_path / "outside.json").write_text(json.dumps(atif(ERRAND, trajectory_id="b")))
    ledger.import_files(folder)
    child, parent = sorted(
        (ledger.replay(run.id) for run in ledger.runs()), key=lambda r: len(r.steps)
    )
    assert child.parent_run == parent.id
