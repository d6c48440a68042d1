import json

import pytest

from aiobr_graph.model.errors import UnreadableError
from tests.importers.log_samples import (
    SESSION,
    anthropic,
    bedrock,
    chat,
    langchain,
    read,
    responses,
    story,
    user,
)

MESSAGES = chat()
ASKED, REPLY = {"model": "m", "messages": MESSAGES[:-1]}, MESSAGES[-1]
COMPLETION = {"id": "chatcmpl-1", "choices": [{"message": REPLY}], "usage": {"total_tokens": 9}}


def called(*calls):
    return {"role": "assistant", "content": None, "tool_calls": list(calls)}


def call(id, name="f", arguments="{}"):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def result(id, content, **fields):
    return {"role": "tool", "tool_call_id": id, "content": content, **fields}


def steps(*messages):
    return read([[user("go"), *messages]])[0].steps


@pytest.mark.parametrize(
    "records",
    [
        [MESSAGES],
        [[MESSAGES]],
        MESSAGES,
        [{"messages": json.dumps(MESSAGES)}],
        [{"traj": MESSAGES, "task_id": 1}],
        [{"request": ASKED, "response": COMPLETION}],
        [{"request": {"body": json.dumps(ASKED)}, "response": {"body": COMPLETION}}],
        [{"custom_id": "r1", "method": "POST", "body": {"messages": MESSAGES}}],
        [{"custom_id": "r1", "params": {"messages": anthropic()}}],
        [{"request": {"messages": anthropic()[:-1]}, "response": anthropic()[-1]}],
        [{"input": responses()[:1], "output": responses()[1:]}],
        [
            {
                "responses_create_params": {"input": MESSAGES[1]["content"]},
                "response": {"output": responses()[1:]},
            }
        ],
        [{"object": "list", "data": responses()}],
    ],
)
def test_every_envelope_gives_the_same_run(records):
    assert [story(run) for run in read(records)] == [story(read([{"messages": MESSAGES}])[0])]


def test_batch_output_gives_its_replies_and_names_its_failures():
    reply = {"choices": [{"message": called(call("1"))}], "model": "m"}
    notices = []
    runs = read(
        [
            {"custom_id": "a", "response": {"body": reply}},
            {"custom_id": "b", "response": None, "error": {"message": "expired"}},
            {"custom_id": "c", "result": {"type": "succeeded", "message": anthropic()[1]}},
        ],
        notices=notices,
    )
    assert [[step.trigger for step in run.steps] for run in runs] == [["f"], ["get_order"]]
    assert "Requests that failed, and so have no reply: 1 (log:2)" in notices


def test_responses_chained_by_previous_id_make_one_run():
    items = responses()
    first = {"request": {"input": items[:1]}, "response": {"id": "r1", "output": items[1:3]}}
    other = {"request": {"input": [user("hi")]}, "response": {"id": "r9", "output": items[1:2]}}
    request = {"previous_response_id": "r1", "input": items[3:-1]}
    runs = read(
        [first, other, {"request": request, "response": {"id": "r2", "output": items[-1:]}}]
    )
    assert [run.goal for run in runs] == ["hi", MESSAGES[1]["content"]]
    assert story(runs[1]) == story(read([MESSAGES])[0])


def test_lines_of_messages_are_shared_out_by_session():
    lines = [message | {"session_id": name} for message in MESSAGES for name in "ab"]
    assert [(run.id, len(run.steps)) for run in read(lines)] == [("chat:a", 4), ("chat:b", 4)]


def test_lines_of_messages_start_a_new_run_where_the_system_prompt_comes_again():
    runs = read([*MESSAGES, MESSAGES[0], user("other")])
    assert [len(run.steps) for run in runs] == [4, 0]


def test_unanswered_call_does_not_take_the_result_of_a_later_one_with_its_id():
    found = steps(called(call("x", "a")), called(call("x", "b")), result("x", "late"))
    assert [(step.status, step.result) for step in found] == [("unknown", None), ("ok", "late")]


def test_parallel_results_are_matched_by_id_or_else_in_order():
    by_id = steps(called(call("1"), call("2")), result("2", "two"), result("1", "one"))
    in_order = steps(called(call("x"), call("x")), result("x", "one"), result("x", "two"))
    without = steps(called(call(None), call(None)), result(None, "one"), result(None, "two"))
    for found in (by_id, in_order, without):
        assert [(step.result, step.parallel_group) for step in found] == [
            ("one", "1"),
            ("two", "1"),
        ]


def test_legacy_function_call_and_malformed_arguments_survive():
    asked = {"role": "assistant", "function_call": {"name": "f", "arguments": '{"a": '}}
    (step,) = steps(asked, {"role": "function", "name": "f", "content": "fine"})
    assert (step.trigger, step.arguments, step.result) == ("f", '{"a": ', "fine")


def test_images_leave_a_mark_but_a_tools_own_list_is_kept():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    listing = [{"type": "file", "name": "a.txt"}]
    found = steps(called(call("1"), call("2")), result("1", [image]), result("2", listing))
    assert [step.result for step in found] == ["[image]", listing]


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ("Error: no such user", "error"),
        ("ValueError: bad id", "error"),
        ('{"error": "not found"}', "error"),
        ('{"output": "Error executing tool"}', "error"),
        ('{"error": null, "rows": 2}', "ok"),
        ("Errors: 0", "ok"),
        ("Error rate is 2%", "ok"),
        ("No error found", "ok"),
    ],
)
def test_failure_is_told_from_the_output_where_there_is_no_flag(output, status):
    assert steps(called(call("1")), result("1", output))[0].status == status


def test_flag_beats_the_wording():
    use = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "cat"}]}
    answer = {"type": "tool_result", "tool_use_id": "1", "content": "Error: line one of a log"}
    assert steps(use, user([answer]))[0].status == "ok"
    assert steps(called(call("1")), result("1", "no", error=True))[0].error == "no"


def test_server_and_mcp_tools_are_steps():
    failed = {"type": "web_search_tool_result_error", "error_code": "max_uses_exceeded"}
    blocks = [
        {"type": "server_tool_use", "id": "1", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "1", "content": failed},
        {"type": "mcp_tool_use", "id": "2", "name": "ask", "server_name": "wiki", "input": {}},
    ]
    hosted = {"type": "mcp_call", "id": "3", "name": "ask", "server_label": "kb", "output": "yes"}
    listing = {"type": "mcp_list_tools", "id": "4"}
    found = steps({"role": "assistant", "content": blocks}, listing, hosted)
    assert [(step.trigger, step.status, step.parallel_group) for step in found[:1]] == [
        ("web_search", "error", None)
    ]
    assert [(step.trigger, step.result) for step in found[1:]] == [
        ("mcp://wiki/ask", None),
        ("mcp://kb/ask", "yes"),
    ]


def test_result_that_answers_no_call_is_reported():
    notices = []
    read([[*MESSAGES, result("zz", "lost")]], notices=notices)
    assert notices == ["Tool results that answer no call: 1 (log:1)"]


def test_tau2_keeps_the_agents_calls_and_none_of_the_answers():
    def flat(id, who):
        return [
            {
                "role": who,
                "content": None,
                "tool_calls": [{"id": id, "name": who, "requestor": who}],
            },
            {"role": "tool", "id": id, "content": "ok", "requestor": who, "error": False},
        ]

    simulation = {
        "id": SESSION,
        "task_id": 7,
        "agent_cost": 0.5,
        "reward_info": {"reward": 0, "info": "KEY"},
    }
    simulation["messages"] = [user("go"), *flat("1", "user"), *flat("2", "assistant")]
    info = {"agent_info": {"llm": "m"}, "user_info": {"llm": "KEY"}}
    (run,) = read([{"info": info, "tasks": ["KEY"], "simulations": [simulation]}])
    assert [(step.trigger, step.status) for step in run.steps] == [("assistant", "ok")]
    assert (run.task, run.outcome, run.reward, run.model, run.cost) == ("7", "failure", 0, "m", 0.5)
    assert SESSION in run.id
    assert "KEY" not in repr(run)


def test_like_runs_differ_by_trial_and_reward_but_not_by_spelling():
    row = {"task_id": 1, "trial": 0, "traj": MESSAGES}
    respelt = row | {"traj": [dict(reversed(m.items()), refusal=None) for m in MESSAGES]}
    plain, again, other, judged = read([row, respelt, row | {"trial": 1}, row | {"reward": 1}])
    assert plain.id == again.id == judged.earlier_ids[-1]
    assert len({plain.id, other.id, judged.id}) == 3


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (
            {"messages": [user("a"), 7]},
            r"log:2  \$.messages\[1\] is a number; it must be an object",
        ),
        ({"messages": [user("a"), {"content": "b"}]}, r"\$.messages\[1\] has no role"),
        ({"messages": [called(call("1")) | {"tool_calls": 3}]}, r"\[0\].tool_calls is a number"),
        ({"messages": "hello"}, r"\$.messages is text; it must be a list of messages"),
        ({"other": 1}, "log:2  the record holds no conversation"),
    ],
)
def test_bad_record_is_refused_with_its_line_and_path(record, message):
    with pytest.raises(UnreadableError, match=message):
        read([{"messages": MESSAGES}, record])


def test_unknown_role_is_reported_and_may_not_hide_a_call():
    notices = []
    read([[*MESSAGES, {"role": "critic", "content": "Hm."}]], notices=notices)
    assert notices == ["Messages with the unknown role 'critic': 1 (log:1)"]
    with pytest.raises(UnreadableError, match=r"\$\[1\] has the role 'bot'"):
        steps(called(call("1")) | {"role": "bot"})


@pytest.mark.parametrize(
    "fields",
    [
        [{"index": 0}, {"index": 1}],
        [{"user_id": "ann"}, {"user_id": "bo"}],
        [{"reward": 1, "timestamp": f"2025-01-0{day}T09:00:00Z"} for day in (1, 2)],
    ],
)
def test_rows_that_tell_the_same_conversation_apart_are_different_runs(fields):
    one, other = read([{"messages": MESSAGES, **each} for each in fields])
    assert one.id not in (other.id, *other.earlier_ids)


def test_result_with_only_a_tools_name_answers_that_tools_call():
    calls = called({"function": {"name": "a"}}, {"function": {"name": "b"}})
    answers = [{"role": "tool", "tool_name": name, "content": name} for name in "ba"]
    assert [step.result for step in steps(calls, *answers)] == ["a", "b"]


@pytest.mark.parametrize("part", [{"type": "tool-invocation"}])
def test_call_in_another_apis_form_is_not_dropped_in_silence(part):
    notices = []
    read([[user("go"), {"role": "assistant", "content": [part]}]], notices=notices)
    assert "Tool calls in the form" in notices[0]


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ("MCP error -32602: bad id", "error"),
        ("ERROR 1045 (28000): denied", "error"),
        ('{"ok": false}', "error"),
        ("错误：没有订单", "error"),
        ("[ERROR] a line of a log\n[INFO] and the next", "ok"),
    ],
)
def test_common_wordings_of_a_failure_are_known(output, status):
    assert steps(called(call("1")), result("1", output))[0].status == status


def test_error_beside_empty_parts_is_the_steps_error():
    failed = result("1", [{"type": "text", "content": ""}], error="no such file")
    assert steps(called(call("1")), failed)[0].error == "no such file"


def test_a_log_with_only_a_start_gives_no_end():
    messages = [user("Water the beds"), called(call("a")), result("a", "done")]
    (run,) = read([{"start_time": "2025-06-03T09:15:00Z", "messages": messages}])
    assert run.started_at and (run.ended_at, run.steps[0].ended_at) == (None, None)


def test_langchain_messages_saved_as_dicts_have_their_status_and_usage():
    saved = langchain(dumpd=False)
    assert story(read([saved])[0]) == story(read([chat()])[0])
    saved[2]["data"]["usage_metadata"] = {"total_tokens": 7}
    saved[3]["data"]["status"] = "error"
    (run,) = read([saved])
    assert (run.steps[0].status, run.tokens) == ("error", 7)


def test_bedrock_exchange_has_its_status_json_usage_and_the_id_of_its_words_alone():
    messages = bedrock()
    messages[2]["content"][0]["toolResult"] |= {"status": "error", "content": [{"json": {"a": 1}}]}
    reply = {"output": {"message": messages.pop()}, "stopReason": "end_turn"}
    reply["usage"] = {"inputTokens": 5, "outputTokens": 2, "cacheReadInputTokens": 3}
    (run,) = read([{"request": {"modelId": "nova", "messages": messages}, "response": reply}])
    assert (run.steps[0].error, run.tokens, run.model, run.answer) == (
        '{"a": 1}',
        10,
        "nova",
        "Refunded.",
    )
    words = [m | {"content": [part for part in m["content"] if "text" in part]} for m in bedrock()]
    assert run.former_ids == (read([words])[0].id,)


def test_vercel_parts_are_calls_and_results():
    named = {"toolCallId": "1", "toolName": "look"}
    output = {"type": "error-text", "value": "gone"}
    (step,) = steps(
        {"role": "assistant", "content": [{"type": "tool-call", "input": {"a": 1}, **named}]},
        {"role": "tool", "content": [{"type": "tool-result", "output": output, **named}]},
    )
    assert (step.trigger, step.arguments, step.error) == ("look", {"a": 1}, "gone")


def test_local_shell_output_names_its_call_in_id():
    output = '{"output": "no", "metadata": {"exit_code": 2}}'
    (step,) = steps(
        {"type": "local_shell_call", "id": "x", "call_id": "1", "action": {"command": ["ls"]}},
        {"type": "local_shell_call_output", "id": "1", "output": output},
    )
    assert step.status == "error"


def test_reward_that_is_no_number_is_named():
    notices = []
    (run,) = read([{"reward": "n/a", "messages": chat()}], notices=notices)
    assert run.outcome == "unknown"
    assert notices == ["Rewards that are not numbers, and so give no outcome: 1 ('n/a' in log:1)"]
