import base64
import json

import pytest

from aiobr_graph import UnreadableError
from aiobr_graph.files.compression import zstd
from tests.importers.log_samples import (
    TURNS,
    Call,
    Turn,
    as_protobuf,
    chat,
    jsonl,
    otlp,
    read,
    span,
    spans,
    story,
)

STORY = story(read([chat()])[0])
ASK = [Turn("go", "", (Call("1", "ask", {}, "found"),)), Turn("", "Done.")]
ERRAND = [Turn("find it", "", (Call("2", "grep", {}, "here"),))]


def tool(name, parent, start, end, **fields):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    return span(name, parent, start, end, attributes | fields.pop("attributes", {}), **fields)


def as_printed(each):
    context = {"trace_id": "0x" + each["trace_id"], "span_id": "0x" + each["span_id"]}
    parent = each["parent_span_id"] and "0x" + each["parent_span_id"]
    kept = {key: each[key] for key in ("name", "start_time", "end_time", "attributes")}
    return {"context": context, "parent_id": parent, **kept}


def as_jaeger(each):
    start, end = (
        int(t[14:16]) * 60 + int(t[17:19]) for t in (each["start_time"], each["end_time"])
    )
    return {
        "traceID": each["trace_id"],
        "spanID": each["span_id"],
        "operationName": each["name"],
        "references": [{"refType": "CHILD_OF", "spanID": each["parent_span_id"]}],
        "startTime": (1767225600 + start) * 10**6,
        "duration": (end - start) * 10**6,
        "tags": [{"key": key, "value": value} for key, value in each["attributes"].items()],
    }


@pytest.mark.parametrize(
    "text",
    [
        jsonl([otlp(spans())]),
        jsonl([otlp([each]) for each in reversed(spans())] + [{"resourceLogs": []}]),
        jsonl([otlp(spans()), otlp(spans()[:3])]),
        jsonl([otlp(spans())]).replace("ab" * 16, base64.b64encode(b"\xab" * 16).decode()),
        "\n".join(json.dumps(as_printed(each), indent=2) for each in spans()),
        jsonl([{"data": [{"traceID": "ab" * 16, "spans": [as_jaeger(each) for each in spans()]}]}]),
    ],
    ids=["otlp", "lines", "repeated", "base64", "console", "jaeger"],
)
def test_every_export_gives_the_same_run(text):
    (run,) = read(text)
    assert (run.id, run.agent, run.tokens) == ("otel:" + "ab" * 16, "root", 10 * len(TURNS))
    assert story(run) == STORY
    assert (run.steps[0].ended_at - run.steps[0].started_at).total_seconds() == 7


def test_interleaved_traces_stay_apart_and_unrelated_ones_are_reported():
    pairs = zip(spans(), spans(trace="cd" * 16), strict=True)
    notices = []
    lines = [each for pair in pairs for each in pair] + [span("GET", None, 0, 1, {}, "ef" * 16)]
    assert [story(run) for run in read(lines, notices=notices)] == [STORY] * 2
    assert notices == ["Traces with no agent, model or tool span: 1 (log)"]


def test_tool_spans_alone_give_steps_failures_and_parallel_groups():
    thrown = [{"name": "exception", "attributes": {"exception.message": "timed out"}}]
    failed = tool("b", "r", 2, 4, status={"code": 2}, events=thrown)
    root = span(
        "r",
        None,
        0,
        9,
        {"openinference.span.kind": "AGENT", "input.value": "go", "output.value": "done"},
    )
    (run,) = read([tool("a", "r", 1, 3), failed, tool("c", "r", 5, 6), root])
    assert [(s.trigger, s.status, s.error, s.parallel_group) for s in run.steps] == [
        ("a", "ok", None, "1"),
        ("b", "error", "timed out", "1"),
        ("c", "ok", None, None),
    ]
    assert (run.goal, run.steps[0].cue, run.answer) == ("go", "go", "done")


def test_messages_may_be_span_events():
    reply = {"content": "On it.", "tool_calls": [{"id": "1", "function": {"name": "f"}}]}
    events = [
        {"name": "gen_ai.user.message", "attributes": {"content": '[{"text": "go"}]'}},
        {"name": "gen_ai.choice", "attributes": {"message": json.dumps(reply)}},
    ]
    told = [
        {"name": "gen_ai.tool.message", "attributes": {"content": '{"a": 1}'}},
        {"name": "gen_ai.choice", "attributes": {"message": "fine"}},
    ]
    model = span("m", "r", 0, 1, {"gen_ai.operation.name": "chat"}, events=events)
    (run,) = read([model, tool("f", "r", 1, 2, events=told)])
    assert story(run)[:2] == ("go", [("f", {"a": 1}, "ok", "fine", None, "go", "On it.", None)])


def test_call_recorded_by_two_libraries_counts_once():
    inner = spans()
    outer = [each | {"span_id": "o" + each["span_id"]} for each in inner[:-1]]
    inner[:-1] = [each | {"parent_span_id": "o" + each["span_id"]} for each in inner[:-1]]
    (run,) = read(inner + outer)
    assert (story(run), run.tokens) == (STORY, 10 * len(TURNS))


def test_turns_of_earlier_traces_are_not_counted_again():
    (run,) = read(spans()[-4:])
    assert (run.goal, len(run.steps)) == ("It came broken", 1)


def delegation(hangs_from):
    model, ask, *rest = spans(ASK)
    inner = spans(ERRAND, root="helper", parent=hangs_from, start=2)
    inner = [each | {"end_time": min(each["end_time"], "2026-01-01T00:00:08Z")} for each in inner]
    return [model, *inner, ask, *rest]


@pytest.mark.parametrize("hangs_from", ["roott20", "root"])
def test_sub_agent_is_linked_however_the_file_grew(ledger, tmp_path, hangs_from):
    lines, log = delegation(hangs_from), tmp_path / "spans.jsonl"
    for n in range(1, len(lines) + 1):
        log.write_text(jsonl(lines[:n]))
        ledger.import_files(log)
    runs = {run.agent: ledger.replay(run.id) for run in ledger.runs()}
    assert {name: [step.trigger for step in run.steps] for name, run in runs.items()} == {
        "root": ["ask"],
        "helper": ["grep"],
    }
    assert runs["helper"].parent_run == runs["root"].id


def test_requests_traced_one_by_one_join_into_one_run(ledger, tmp_path):
    models = [each for each in spans() if "gen_ai.input.messages" in each["attributes"]]
    lone = [
        each | {"trace_id": f"{n:032}", "parent_span_id": None} for n, each in enumerate(models, 1)
    ]
    (log := tmp_path / "spans.jsonl").write_text(jsonl(lone), encoding="utf-8")
    ledger.import_files(log)
    assert [(run.steps, run.errors) for run in ledger.runs()] == [(4, 1)]


def test_spans_that_are_their_own_ancestors_still_give_their_steps():
    assert sum(len(run.steps) for run in read([tool("a", "b", 0, 1), tool("b", "a", 0, 1)])) == 2


def test_graph_node_called_agent_that_only_asks_the_model_is_no_sub_agent():
    lines = []
    for each in spans(inference=True):
        if each["attributes"].get("openinference.span.kind") == "LLM":
            node = "node" + each["span_id"]
            kind = {"openinference.span.kind": "AGENT"}
            lines.append(each | {"span_id": node, "name": "agent", "attributes": kind})
            each = each | {"parent_span_id": node}
        lines.append(each)
    assert [story(run) for run in read(lines)] == [STORY]


def mcp(name, parent, start, **fields):
    return span(
        f"tools/call {name}", parent, start, start + 1, {"mcp.method.name": "tools/call"}, **fields
    )


@pytest.mark.parametrize("outer", ["reserve", "shop_reserve", "mcp__shop__reserve"])
def test_mcp_span_within_a_tools_is_the_same_call_and_may_hold_its_failure(outer):
    around = tool(outer, None, 0, 9, attributes={"gen_ai.tool.call.result": "One is left."})
    failed = mcp("reserve", outer, 1, status={"code": 2})
    again = mcp("reserve", outer, 3) | {"span_id": "again"}
    assert [(s.status, s.error) for s in read([failed, around])[0].steps] == [
        ("error", "One is left.")
    ]
    assert [step.status for step in read([failed, again, around])[0].steps] == ["ok"]
    assert len(read([mcp("serve", outer, 1), around])[0].steps) == 2


def test_messages_may_be_in_log_records_in_a_file_of_their_own(ledger, tmp_path):
    flat, records = spans(), []
    for each in flat:
        moved = {k: each["attributes"].pop(k) for k in list(each["attributes"]) if "messages" in k}
        record = {"traceId": each["trace_id"], "spanId": each["span_id"], "attributes": moved}
        records += [record | {"eventName": "gen_ai.client.inference.operation.details"}] * bool(
            moved
        )
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}
    assert story(read([logs, otlp(flat), logs])[0]) == STORY
    (folder := tmp_path / "logs").mkdir()
    for name, value in (("logs.json", logs), ("traces.json", otlp(flat))):
        (folder / name).write_text(json.dumps(value))
    ledger.import_files(folder)
    assert [(run.goal, run.log) for run in ledger.runs()] == [(TURNS[0].cue, "traces.json")]


def test_trace_in_rotated_files_is_one_run_and_a_broken_file_keeps_no_other_out(ledger, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    one, two = spans(), spans(trace="cd" * 16)
    for name, part in (("c", one[:3]), ("a", one[3:] + two[:4]), ("b", two[4:])):
        (folder / name).write_text(jsonl([otlp(part)]))
    (folder / "d").write_text(jsonl([otlp(one), {"not": "a span"}]))
    errors = []
    assert (ledger.import_files(folder, on_error=errors.append).files, len(errors)) == (3, 1)
    assert [(run.steps, run.errors) for run in ledger.runs()] == [(4, 1)] * 2


@pytest.mark.parametrize(
    "write",
    [
        lambda batches: b"".join(batches),
        lambda batches: b"".join(len(b).to_bytes(4) + b for b in batches) + b"\0\0\1\0\n",
        lambda batches: b"".join(len(b).to_bytes(4) + b for b in map(zstd.compress, batches)),
    ],
    ids=["bare", "framed", "compressed"],
)
def test_protobuf_gives_the_same_run(write):
    (run,) = read(write([as_protobuf(spans()[:4]), as_protobuf(spans()[4:])]))
    assert (run.id, story(run), run.tokens) == ("otel:" + "ab" * 16, STORY, 10 * len(TURNS))
    with pytest.raises(UnreadableError, match="log  is not OTLP protobuf"):
        read(as_protobuf(spans())[:-3])


@pytest.mark.parametrize(
    ("code", "status", "kept"), [(1, "error", "Exit code 1\nError: x"), (0, "ok", "Error: x")]
)
def test_exit_code_decides_whether_a_command_failed(code, status, kept):
    ended = {"gen_ai.tool.call.result": "Error: x", "process.exit.code": code}
    (step,) = read([otlp([tool("shell", None, 0, 1, attributes=ended)])])[0].steps
    assert (step.status, step.error or step.result) == (status, kept)


def observation(name, parent, start, end, kind, **fields):
    fields = {
        key: each if isinstance(each, str) else json.dumps(each) for key, each in fields.items()
    }
    named = {f"langfuse.observation.{key}": each for key, each in ({"type": kind} | fields).items()}
    return span(name, parent, start, end, named)


def test_langfuses_generations_and_tools_tell_the_same_story():
    messages, found = chat(), [observation("clerk", None, 0, 99, "agent")]
    replies = [n for n, message in enumerate(messages) if message["role"] == "assistant"]
    for clock, (turn, n) in enumerate(zip(TURNS, replies, strict=True)):
        asked = {"input": {"tools": [], "messages": messages[:n]}, "output": messages[n]}
        paid = {"model.name": "m", "cost_details": {"input": 0.25, "output": 0.25}}
        found.append(
            observation(f"g{n}", "clerk", clock * 9, clock * 9 + 1, "generation", **asked, **paid)
        )
        for call in turn.calls:
            ran = {"input": {"args": [], "kwargs": call.arguments}, "output": call.output}
            each = observation(call.name, "clerk", clock * 9 + 2, clock * 9 + 3, "tool", **ran)
            found.append(each | {"span_id": f"{n}{call.id}"})
    (run,) = read(found)
    assert (story(run), run.agent, run.model, run.cost) == (STORY, "clerk", "m", 2.5)


def test_langfuses_level_marks_a_failure_and_its_root_has_the_goal():
    root = observation("r", None, 0, 9, "span", input={"args": ["go"], "kwargs": {}}, output="done")
    failed = observation("a", "r", 1, 2, "tool", level="ERROR", status_message="too late")
    warned = observation("b", "r", 3, 4, "tool", level="WARNING", status_message="slow", output="x")
    (run,) = read([failed, warned, observation("c", "r", 5, 6, "retriever"), root])
    assert [(s.trigger, s.error, s.result) for s in run.steps] == [
        ("a", "too late", None),
        ("b", None, "x"),
    ]
    assert (run.goal, run.answer) == ("go", "done")
