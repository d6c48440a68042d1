"""Calls and results that reach us through a converter, a script or an MCP server."""

import json

import pytest

from aiobr_graph.text.shell import action_of
from tests.importers.log_samples import TURNS, chat, gemini, read


def step_of(tool, arguments, content, **extra):
    call = {"tool_call_id": "c", "function_name": tool, "arguments": arguments}
    results = [{"source_call_id": "c", "content": content, "extra": extra}]
    steps = [{"source": "agent", "tool_calls": [call], "observation": {"results": results}}]
    [run] = read([{"schema_version": "ATIF-v1.7", "agent": {"name": "a"}, "steps": steps}])
    return run.steps[0]


def parts(*texts):
    return [{"type": "input_text", "text": text} for text in texts]


@pytest.mark.parametrize("spell", [repr, json.dumps, list])
@pytest.mark.parametrize(("word", "status"), [("completed", "ok"), ("failed", "error")])
def test_a_script_has_its_status_however_its_output_was_written(spell, word, status):
    output = spell(parts(f"Script {word}\nWall time 0.1 seconds\nOutput:\n", "it's so"))
    step = step_of("exec", {"input": "text(1)"}, output)
    assert (step.status, step.result or step.error) == (status, "it's so")


@pytest.mark.parametrize(
    ("script", "action"),
    [
        ('await tools.exec_command({cmd: "cd a\\ngit commit -m \\"x\\""})', "git commit"),
        ("const cmd = `pytest -q`; await tools.exec_command({cmd})", "pytest"),
        ("tools.shell_command({'command': 'make'})", "make"),
        (
            'p = "*** Begin Patch\\n*** Add File: a\\n*** End Patch"; tools.apply_patch(p)',
            "apply_patch",
        ),
        ("const found = await tools.search({q: 1})", "exec"),
    ],
)
@pytest.mark.parametrize("is_bare", [True, False])
def test_the_command_inside_a_script_is_its_action(script, action, is_bare):
    step = step_of("exec", script if is_bare else {"input": script}, "done")
    assert action_of(step.trigger, step.arguments) == action


@pytest.mark.parametrize(
    ("output", "status"),
    [
        (json.dumps({"type": "text", "text": "exit_code=2\nno rule"}), "error"),
        (json.dumps({"stdout": "", "exitCode": 1}), "error"),
        ("no rule\n(exit_code=2)", "error"),
        ("Error: only a line of the file\n(exit_code=0)", "ok"),
    ],
)
def test_a_shell_of_an_mcp_server_fails_by_its_exit_code(output, status):
    step = step_of("mcp__tools__bash", {"command": "make all"}, output, is_error=False)
    assert (action_of(step.trigger, step.arguments), step.status) == ("make all", status)


def test_a_message_inside_an_event_does_not_make_a_log_ambiguous():
    events = [
        {"type": "system.message", "data": {"role": "system", "content": "Be brief."}},
        {"type": "user.message", "data": {"content": "Hello"}},
    ]
    assert [run.goal for run in read(events) + read(events, format="copilot-cli")] == ["Hello"] * 2


def test_the_turns_that_gemini_writes_again_in_compressing_count_once():
    lines = gemini()
    copies = [
        {"id": f"copy{n}", "type": kind, "content": text}
        for n, (kind, text) in enumerate([("gemini", "Noted."), ("user", TURNS[0].cue)])
    ]
    patch = {"$patch": {"removeIds": [line["id"] for line in lines if "id" in line]}}
    assert read([*lines, *copies, patch]) == read(lines)


@pytest.mark.parametrize(
    ("row", "ending"),
    [
        ({"termination_reason": "user_stop"}, None),
        ({"termination_reason": "max_steps"}, "limit"),
        ({"termination_reason": "too_many_errors"}, "limit"),
        ({"termination_reason": "infrastructure_error"}, "crash"),
        ({"info": {"mini_version": "1", "exit_status": "Submitted"}}, None),
        ({"info": {"mini_version": "1", "exit_status": "LimitsExceeded"}}, "limit"),
        ({"info": {"mini_version": "1", "exit_status": "submitted (exit_context)"}}, "limit"),
        ({"info": {"mini_version": "1", "exit_status": "exit_command_timeout"}}, "timeout"),
    ],
)
def test_a_harnesss_word_tells_how_the_run_ended(row, ending):
    assert read([{"messages": chat(), **row}])[0].ended_by == ending
