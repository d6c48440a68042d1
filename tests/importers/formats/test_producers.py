"""The ways in which particular frameworks and versions write each format, on simulated records."""

import json
from itertools import pairwise

import pytest

from tests.importers.log_samples import (
    TURNS,
    Call,
    Turn,
    atif,
    chat,
    claude_code,
    codex,
    read,
    responses,
    span,
    spans,
    story,
    user,
)

STORY = story(read([chat()])[0])
ANSWER = {"content": "no such shelf", "type": "tool", "tool_call_id": "1", "status": "error"}


def errand(output="here"):
    return [Turn("find it", "", (Call("1", "look", {}, output),))]


def tool_step(attributes, **fields):
    kind = {"openinference.span.kind": "TOOL", "tool.name": "look"}
    return read([span("t", None, 0, 1, kind | attributes, **fields)])[0].steps[0]


def model(name, start, inputs, outputs, parent="r"):
    messages = {"gen_ai.input.messages": inputs, "gen_ai.output.messages": outputs}
    return span(name, parent, start, start + 1, {"gen_ai.operation.name": "chat", **messages})


def event(**payload):
    return {"type": "event_msg", "payload": payload}


@pytest.mark.parametrize(
    "recorded",
    [
        "{'shelf': 3}",
        json.dumps({"args": [], "kwargs": {"shelf": 3}, "sanitize_inputs_outputs": True}),
        json.dumps({"kwargs": {"shelf": 3}}),
        json.dumps({"input_str": "{'shelf': 3}", "tags": [], "kwargs": {"name": None}}),
        json.dumps({"input_str": "3", "inputs": {"shelf": 3}, "kwargs": {}}),
    ],
)
def test_arguments_come_out_of_a_frameworks_wrapper(recorded):
    assert tool_step({"input.value": recorded}).arguments == {"shelf": 3}


@pytest.mark.parametrize("recorded", ["{'a': f()}", "{'a': {1}}", "{'a': " + "[" * 500, "{'a'"])
def test_arguments_that_are_no_plain_literal_stay_text(recorded):
    assert tool_step({"input.value": recorded}).arguments == recorded


@pytest.mark.parametrize(
    "wrapper",
    [
        lambda message: message,
        lambda message: {"type": "tool", "data": message},
        lambda message: {"output": {"lc": 1, "kwargs": message}, "kwargs": {"tags": []}},
    ],
)
def test_output_and_failure_come_out_of_langchains_message(wrapper):
    failed, passed = (
        tool_step({"output.value": json.dumps(wrapper(ANSWER | {"status": status}))})
        for status in ("error", "success")
    )
    assert (failed.status, failed.error) == ("error", "no such shelf")
    assert (passed.status, passed.result) == ("ok", "no such shelf")


def test_tool_span_may_hold_its_call_and_result_as_messages():
    told = {"name": "gen_ai.choice", "attributes": {"message": '[{"text": "here"}]'}}
    assert tool_step({}, events=[told]).result == "here"
    asked = {"type": "tool_call", "name": "look", "arguments": {"shelf": 3}}
    answered = {"type": "tool_call_response", "response": [{"text": "here"}]}
    step = tool_step(
        {
            "gen_ai.input.messages": [{"role": "tool", "parts": [asked]}],
            "gen_ai.output.messages": [{"role": "tool", "parts": [answered]}],
        }
    )
    assert (step.arguments, step.result) == ({"shelf": 3}, "here")


@pytest.mark.parametrize("recorded", ['"Error: gone"', "Error: gone"])
def test_text_that_openllmetry_wrote_as_json_loses_its_quotes(recorded):
    assert tool_step({"traceloop.entity.output": recorded}).error == "Error: gone"


def test_jaegers_error_tag_is_a_failure():
    assert tool_step({"error": True}).status == "error"


@pytest.mark.parametrize("parent", ["r", None])
@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (user("gone") | {"tool_call_id": "1"}, "ok"),
        ({"type": "function_call_output", "call_id": "1", "output": "gone"}, "ok"),
        (user([{"type": "tool_result", "id": "1", "content": "gone", "is_error": True}]), "error"),
        (
            user([{"toolResult": {"id": "1", "status": "error", "content": [{"text": "gone"}]}}]),
            "error",
        ),
    ],
)
def test_result_in_the_next_request_is_read_in_each_providers_form(answer, status, parent):
    asked = {"type": "function_call", "call_id": "1", "name": "look", "arguments": "{}"}
    first = model("a", 0, [user("go")], [asked])
    second = model("b", 2, [user("go"), asked, answer], ["Done."], parent)
    (run,) = read([first, second] if parent else [second])
    ((step,), rest) = run.steps, (run.goal, run.answer, run.closing_cue)
    assert (step.status, step.result or step.error, rest) == (status, "gone", ("go", "Done.", None))


@pytest.mark.parametrize(
    "message",
    [
        ["user", "go"],
        [{"role": "system", "content": "Be brief."}, user("go")],
        {"lc": 1, "type": "constructor", "kwargs": {"type": "human", "content": "go"}},
        {"type": "human", "data": {"type": "human", "content": "go"}},
    ],
)
def test_goal_is_read_from_a_graphs_saved_state(message):
    state = {"openinference.span.kind": "AGENT", "input.value": json.dumps({"messages": [message]})}
    assert read([span("r", None, 0, 1, state)])[0].goal == "go"


def test_reasoning_and_printed_items_are_not_the_agents_words():
    printed = {"type": "text", "content": "ResponseFunctionToolCall(arguments='{}')"}
    reply = [{"role": "thinking", "content": "hm"}, {"parts": [printed]}, {"content": "Done."}]
    assert read([model("a", 0, [user("go")], reply)])[0].answer == "Done."


def test_model_call_traced_twice_side_by_side_spends_once():
    lines = spans()
    twins = [each | {"span_id": "x" + each["span_id"]} for each in lines if "m" in each["span_id"]]
    (run,) = read(lines + twins)
    assert (story(run), run.tokens) == (STORY, 10 * len(TURNS))


def test_tools_own_model_call_adds_tokens_but_no_words():
    inner = model("inner", 2, [user("sum this up")], ["A summary."], parent="roott20")
    inner["attributes"]["gen_ai.usage.total_tokens"] = 7
    (run,) = read([inner, *spans()])
    assert (story(run), run.tokens) == (STORY, 10 * len(TURNS) + 7)


def test_agents_span_gives_its_name_and_the_cost_that_no_inner_span_has():
    *inner, root = spans()
    for each in inner:
        each["attributes"]["gen_ai.agent.name"] = "default"
    root["attributes"] |= {"llm.cost.total": 0.5, "gen_ai.usage.total_tokens": 10 * len(TURNS)}
    (run,) = read([*inner, root])
    assert (run.agent, run.cost, run.tokens) == ("root", 0.5, 10 * len(TURNS))


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ('{"output": "", "metadata": {"exit_code": 2}}', "error"),
        ('{"returncode": 1, "output": ""}', "error"),
        ("<returncode>127</returncode>\n<output></output>", "error"),
        ("Chunk ID: 1\nWall time: 1 seconds\nProcess exited with code 2\nOutput:\n", "error"),
        ("Script failed\nWall time 0.1 seconds\nOutput:\n", "error"),
        ("gone\n[Command finished with exit code 1]", "error"),
        ("gone\n\n[error] tool reported failure", "error"),
        ('{"returncode": 0, "output": "Exit code: 1"}', "ok"),
        ('{"job": 7, "exit_code": 1}', "ok"),
        ("Exit code: 0\nOutput:\nExit code: 1", "ok"),
    ],
)
def test_shells_exit_code_tells_failure_in_any_format(output, status):
    logs = [atif(errand(output))], [responses(errand(output))], codex(errand(output))
    assert [read(log)[0].steps[0].status for log in logs] == [status] * 3


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        (event(type="mcp_tool_call_end", call_id="1", result={"Ok": {"isError": True}}), "error"),
        (event(type="mcp_tool_call_end", call_id="1", result={"Ok": {"isError": False}}), "ok"),
        (event(type="mcp_tool_call_end", call_id="1", result={"Err": "down"}), "error"),
        (event(type="mcp_tool_call_end", call_id="2", result={"Err": "down"}), "ok"),
        (event(type="exec_command_end", call_id="1", exit_code=3), "error"),
        (event(type="patch_apply_end", call_id="1", success=False), "error"),
        (event(type="item_completed", item={"id": "1", "status": "failed"}), "error"),
    ],
)
def test_codex_failure_may_be_in_the_event_alone(ending, status):
    *before, output = codex(errand())
    (run,) = read([*before, ending, output])
    assert [step.status for step in run.steps] == [status]


def test_codex_adds_up_a_count_of_tokens_that_began_again():
    def count(total, last):
        usage = {"total_token_usage": total, "last_token_usage": last}
        return event(type="token_count", info={k: {"total_tokens": n} for k, n in usage.items()})

    counts = [count(10, 10), count(10, 10), count(25, 15), count(0, 0), count(30, 30), count(37, 7)]
    assert read(codex() + counts)[0].tokens == 25 + 37


def test_codex_request_counts_once_whether_in_an_event_an_item_or_both():
    lines, asked = codex(errand()), event(type="user_message", message="find it")
    logs = [*lines[:3], asked, *lines[3:]], [*lines[:3], asked, *lines[4:]]
    assert [story(read(log)[0]) for log in logs] == [story(read(lines)[0])] * 2


def test_codex_first_header_may_have_more_fields():
    header = {"id": "a", "timestamp": "2025-06-01T00:00:00Z", "instructions": "", "cwd": "/"}
    assert read([header, *responses()])[0].id == "codex:a"


def test_codex_context_with_attributes_and_image_frames_are_not_the_goal():
    typed = '<codex_internal_context source="x">y</codex_internal_context>\n'
    typed += "<image name=[Image #1]>\n\n[image]\n\n</image>\n\nfix it"
    assert read(codex([Turn(typed, "Done.")]))[0].goal == "[image]\n\nfix it"


def test_claude_code_reply_that_repeats_its_blocks_as_it_streams_counts_once():
    lines = claude_code()
    for earlier, later in pairwise(lines):
        if earlier["message"].get("id", 0) == later["message"].get("id"):
            later["message"]["content"][:0] = earlier["message"]["content"]
    assert story(read(lines)[0]) == STORY


@pytest.mark.parametrize("agent", ["acompact-1f", "aside_question-1f"])
def test_claude_code_side_thread_that_replays_the_session_is_left_out(agent):
    notices = []
    runs = read(claude_code() + claude_code(isSidechain=True, agentId=agent), notices=notices)
    assert [story(run) for run in runs] == [STORY]
    assert ["side thread" in notice for notice in notices] == [True]


def test_atif_result_without_an_id_may_come_in_the_next_step():
    trajectory = atif(errand())
    del trajectory["steps"][1]["observation"]
    for content in ("here", "a later note"):
        results = {"results": [{"content": content}]}
        trajectory["steps"].append({"source": "system", "message": "", "observation": results})
    assert story(read([trajectory])[0]) == story(read([atif(errand())])[0])


@pytest.mark.parametrize(
    "extra", [{"tool_result_metadata": {"is_error": True}}, {"invocation": {"status": "error"}}]
)
def test_atif_failure_in_one_calls_extra_is_that_calls_alone(extra):
    trajectory = atif([Turn("go", "", tuple(Call(n, "look", {}, "here") for n in "12"))])
    trajectory["steps"][1]["tool_calls"][1]["extra"] = extra
    assert [step.status for step in read([trajectory])[0].steps] == ["ok", "error"]


@pytest.mark.parametrize("order", [1, -1])
def test_page_of_response_items_is_read_in_either_order(order):
    assert story(read([{"object": "list", "data": responses()[::order]}])[0]) == STORY
