"""One simulated conversation, written out in each format, and short ways to read it back."""

import base64
import json
import random
from typing import NamedTuple

from aiobr_graph.files.sources import text_source
from aiobr_graph.importers.readers import read_log

SESSION = "0b7e3a52-91c4-4f0e-8d26-5a1f7c9e2b30"
SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
OUTPUTS = ["ok", "Error: no such file", '{"paid": true}', '{"paid": false, "n": 2}', SECRET, "é🙏"]


class Call(NamedTuple):
    id: str
    name: str
    arguments: dict
    output: str


class Turn(NamedTuple):
    """What the user says, if anything, then what the agent says and calls."""

    cue: str
    said: str
    calls: tuple = ()


TURNS = (
    Turn("退款 order 17 🙏", "Looking.", (Call("c1", "get_order", {"id": 17}, '{"paid": true}'),)),
    Turn(
        "",
        "",
        (
            Call("c2", "mcp__shop__refund", {"id": 17}, "Error: needs a reason"),
            Call("c3", "get_policy", {}, "30 days"),
        ),
    ),
    Turn("", "Why?"),
    Turn("It came broken", "", (Call("c1", "mcp__shop__refund", {"why": "broken"}, "done"),)),
    Turn("", "Refunded."),
)


def random_turns(seed):
    rng, turns = random.Random(seed), []
    for n in range(rng.randint(1, 6)):
        calls = tuple(
            Call(f"c{k}", rng.choice("ab"), {"n": n, "k": k}, rng.choice(["ok", "Error: no", "{}"]))
            for k in range(rng.randint(0, 3))
        )
        cue = rng.choice(["yes", "go on"]) if not turns or not turns[-1].calls else ""
        turns.append(Turn(cue, f"words {n}" if rng.random() < 0.5 or not calls else "", calls))
    return turns


def long_talk(seed, length=70):
    rng, turns = random.Random(seed), [Turn("Mend the parser", "Looking.")]
    for n in range(length):
        calls = tuple(
            Call(f"call-{n:03}-{k}", rng.choice("ab"), {"n": n, "k": k}, rng.choice(OUTPUTS))
            for k in range(rng.choice([0, 1, 1, 1, 3]))
        )
        cue = f"go on {n}" if not turns[-1].calls or rng.random() < 0.1 else ""
        turns.append(Turn(cue, f"words {n}" if rng.random() < 0.5 or not calls else "", calls))
    return turns


def jsonl(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def read(records, *, notices=None, **options):
    """The runs of a list of lines, or of text."""
    text = records if isinstance(records, str | bytes) else jsonl(records)

    def notify(what, where, count=1):
        if notices is not None:
            notices.append(f"{what}: {count} ({where})")

    return list(read_log(text_source("log", text), notify=notify, **options))


def user(text):
    return {"role": "user", "content": text}


def chat(turns=TURNS):
    messages = [{"role": "system", "content": "Be brief."}]
    for cue, said, calls in turns:
        messages += [user(cue)] * bool(cue)
        asked = [
            {"id": c.id, "function": {"name": c.name, "arguments": json.dumps(c.arguments)}}
            for c in calls
        ]
        messages.append({"role": "assistant", "content": said or None, "tool_calls": asked or None})
        messages += [{"role": "tool", "tool_call_id": c.id, "content": c.output} for c in calls]
    return messages


def responses(turns=TURNS):
    items = []
    for cue, said, calls in turns:
        items += [user([{"type": "input_text", "text": cue}])] * bool(cue)
        words = [{"type": "output_text", "text": said}]
        items += [{"type": "message", "role": "assistant", "content": words}] * bool(said)
        for c in calls:
            spec = {"name": c.name, "arguments": json.dumps(c.arguments)}
            items.append({"type": "function_call", "call_id": c.id, **spec})
        items += [
            {"type": "function_call_output", "call_id": c.id, "output": c.output} for c in calls
        ]
    return items


def _blocks(turn):
    uses = [
        {"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in turn.calls
    ]
    results = [
        {
            "type": "tool_result",
            "tool_use_id": c.id,
            "content": [{"type": "text", "text": c.output}],
        }
        | {"is_error": c.output.startswith("Error")}
        for c in turn.calls
    ]
    return [{"type": "text", "text": turn.said}] * bool(turn.said) + uses, results


def anthropic(turns=TURNS):
    messages = []
    for turn in turns:
        blocks, results = _blocks(turn)
        messages += [user(turn.cue)] * bool(turn.cue)
        messages.append({"role": "assistant", "content": blocks})
        messages += [user(results)] * bool(results)
    return messages


def _time(n):
    return f"2026-01-01T00:{n // 60:02}:{n % 60:02}Z"


def claude_code(turns=TURNS, session=SESSION, prefix="u", **fields):
    messages = []
    for n, turn in enumerate(turns):
        blocks, results = _blocks(turn)
        usage = {"input_tokens": 5, "cache_read_input_tokens": 3, "output_tokens": 2}
        reply = {"role": "assistant", "id": f"{prefix}m{n}", "model": "m", "usage": usage}
        messages += [user(turn.cue)] * bool(turn.cue)
        messages += [reply | {"content": [block]} for block in blocks]
        messages += [user([result]) for result in results]
    return [
        {"type": message["role"], "sessionId": session, "message": message, "timestamp": _time(n)}
        | {"uuid": f"{prefix}{n}", "parentUuid": f"{prefix}{n - 1}" if n else None, **fields}
        for n, message in enumerate(messages)
    ]


def codex(turns=TURNS, **meta):
    context = {"type": "message", **user("<environment_context>/tmp</environment_context>")}
    payloads = [("session_meta", {"id": SESSION, **meta}), ("turn_context", {"model": "m"})]
    payloads += [("response_item", item) for item in [context, *responses(turns)]]
    return [{"timestamp": _time(n), "type": t, "payload": p} for n, (t, p) in enumerate(payloads)]


def langchain(turns=TURNS, *, dumpd=True):
    saved = []
    for message in chat(turns):
        kind = {"user": "Human", "assistant": "AI"}.get(message["role"], message["role"].title())
        calls = [
            {
                "id": c["id"],
                "name": c["function"]["name"],
                "args": json.loads(c["function"]["arguments"]),
            }
            for c in message.get("tool_calls") or ()
        ]
        fields = {"content": message["content"] or "", "tool_calls": calls}
        fields["tool_call_id"] = message.get("tool_call_id")
        made = {"lc": 1, "type": "constructor", "id": ["langchain_core", f"{kind}Message"]}
        saved.append(made | {"kwargs": fields} if dumpd else {"type": kind.lower(), "data": fields})
    return saved


def bedrock(turns=TURNS):
    messages = []
    for cue, said, calls in turns:
        uses = [
            {"toolUse": {"toolUseId": c.id, "name": c.name, "input": c.arguments}} for c in calls
        ]
        results = [
            {"toolResult": {"toolUseId": c.id, "content": [{"text": c.output}]}} for c in calls
        ]
        messages += [user([{"text": cue}])] * bool(cue)
        messages.append({"role": "assistant", "content": [{"text": said}] * bool(said) + uses})
        messages += [user(results)] * bool(results)
    return messages


def gemini(turns=TURNS, **head):
    """A reply is written again each time that one of its calls has ended."""
    lines = [{"sessionId": SESSION, "projectHash": "ab", **head}]
    for n, (cue, said, calls) in enumerate(turns):
        lines += [{"id": f"u{n}", "type": "user", "content": [{"text": cue}]}] * bool(cue)
        reply = {"id": f"m{n}", "type": "gemini", "content": said, "model": "m"}
        reply |= {"tokens": {"total": 10}, "timestamp": _time(n)}
        ended, answers = [], []
        for c in calls:
            key, status = ("error",) * 2 if c.output.startswith("Error") else ("output", "success")
            answers.append({"functionResponse": {"id": c.id, "response": {key: c.output}}})
            ended.append({"id": c.id, "name": c.name, "args": c.arguments, "status": status})
            ended[-1]["result"] = answers[-1:]
        lines += [reply, *(reply | {"toolCalls": ended[: k + 1]} for k in range(len(calls)))]
        lines += [{"id": f"r{n}", "type": "user", "content": answers}] * bool(calls)
        lines.append({"$set": {"lastUpdated": _time(n)}})
    return lines


def copilot(turns=TURNS):
    events = [("session.start", {"sessionId": SESSION, "context": {"cwd": "/srv/app"}})]
    for cue, said, calls in turns:
        events += [("user.message", {"content": cue})] * bool(cue)
        asked = [{"toolCallId": c.id, "name": c.name, "arguments": c.arguments} for c in calls]
        events.append(("assistant.message", {"content": said, "toolRequests": asked}))
        events += [
            ("tool.execution_start", {"toolCallId": c.id, "toolName": c.name}) for c in calls
        ]
        for c in calls:
            failed = {"success": False, "error": {"message": c.output}}
            done = failed if c.output.startswith("Error") else {"result": {"content": c.output}}
            events.append(("tool.execution_complete", {"toolCallId": c.id, **done}))
    return [{"type": t, "data": data, "timestamp": _time(n)} for n, (t, data) in enumerate(events)]


def atif(turns=TURNS, **fields):
    steps = []
    for cue, said, calls in turns:
        steps += [{"source": "user", "message": cue}] * bool(cue)
        asked = [
            {"tool_call_id": c.id, "function_name": c.name, "arguments": c.arguments} for c in calls
        ]
        results = [{"source_call_id": c.id, "content": c.output} for c in calls]
        step = {"source": "agent", "message": said, "tool_calls": asked}
        steps.append(step | {"observation": {"results": results}})
    head = {"schema_version": "ATIF-v1.7", "session_id": SESSION, "agent": {"name": "a"}}
    return head | {"steps": [{"step_id": n, **s} for n, s in enumerate(steps, 1)]} | fields


def span(name, parent, start, end, attributes, trace="ab" * 16, **fields):
    times = {"start_time": _time(start), "end_time": _time(end)}
    ids = {"trace_id": trace, "span_id": name, "parent_span_id": parent}
    return {"name": name, **ids, **times, "attributes": attributes, **fields}


def _genai(history, reply):
    def converted(message):
        parts = [{"type": "text", "content": message["content"]}] * bool(message["content"])
        if message["role"] == "tool":
            answer = {"id": message["tool_call_id"], "response": message["content"]}
            parts = [{"type": "tool_call_response", **answer}]
        calls = message.get("tool_calls") or ()
        parts += [{"type": "tool_call", "id": c["id"], **c["function"]} for c in calls]
        return {"role": message["role"], "parts": parts}

    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "m",
        "gen_ai.usage.input_tokens": 8,
        "gen_ai.usage.output_tokens": 2,
        "gen_ai.input.messages": json.dumps([converted(message) for message in history]),
        "gen_ai.output.messages": json.dumps([converted(reply)]),
    }


def _flattened(key, value):
    wrappers = {
        "input_messages": ".message",
        "output_messages": ".message",
        "tool_calls": ".tool_call",
    }
    if isinstance(value, dict):
        inner = [(f"{key}.{name}", each) for name, each in value.items()]
    elif isinstance(value, list):
        inner = [(f"{key}.{n}{wrappers[key.split('.')[-1]]}", v) for n, v in enumerate(value)]
    else:
        return {} if value is None else {key: value}
    return {name: each for pair in inner for name, each in _flattened(*pair).items()}


def _openinference(history, reply):
    llm = {"input_messages": history, "output_messages": [reply], "model_name": "m"}
    return {"openinference.span.kind": "LLM", **_flattened("llm", llm)}


def spans(turns=TURNS, *, inference=False, trace="ab" * 16, root="root", parent=None, start=0):
    """In the order of export: each span when it ends, and so parallel tools in reverse."""
    found, messages, clock = [], chat(turns), start + 1
    replies = [n for n, message in enumerate(messages) if message["role"] == "assistant"]
    for turn, n in zip(turns, replies, strict=True):
        model = (_openinference if inference else _genai)(messages[:n], messages[n])
        found.append(span(f"{root}m{n}", root, clock, clock + 1, model, trace))
        for k, c in reversed(list(enumerate(turn.calls))):
            tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": c.name}
            tool |= {"gen_ai.tool.call.id": c.id, "gen_ai.tool.call.result": c.output}
            if inference:
                tool = {"openinference.span.kind": "TOOL", "tool.name": c.name}
                tool |= {"input.value": json.dumps(c.arguments), "output.value": c.output}
            found.append(span(f"{root}t{n}{k}", root, clock + 1 + k, clock + 8 - k, tool, trace))
        clock += 9
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": root}
    return [*found, span(root, parent, start, clock, agent, trace)]


def otlp(flat):
    def converted(each):
        pairs = [
            {"key": key, "value": {"intValue" if isinstance(v, int) else "stringValue": str(v)}}
            for key, v in each["attributes"].items()
        ]
        ids = {"traceId": each["trace_id"], "spanId": each["span_id"], "name": each["name"]}
        times = {
            f"{edge}TimeUnixNano": str((1767225600 + int(t[14:16]) * 60 + int(t[17:19])) * 10**9)
            for edge, t in (("start", each["start_time"]), ("end", each["end_time"]))
        }
        return {**ids, **times, "parentSpanId": each["parent_span_id"] or "", "attributes": pairs}

    return {"resourceSpans": [{"scopeSpans": [{"spans": [converted(each) for each in flat]}]}]}


def _prefixes(records):
    return [records[:n] for n in range(1, len(records) + 1)]


def _atif_growth(turns):
    whole = atif(turns)
    return [[whole | {"steps": steps}] for steps in _prefixes(whole["steps"])]


# For each form of log: the lines that it has at each stage of its growth.
GROWTH = {
    "openai-chat": lambda turns: [[{"messages": m}] for m in _prefixes(chat(turns))[1:]],
    "openai-chat lines": lambda turns: _prefixes(chat(turns))[1:],
    "openai-responses": lambda turns: [[{"input": items}] for items in _prefixes(responses(turns))],
    "anthropic": lambda turns: [[{"messages": m}] for m in _prefixes(anthropic(turns))],
    "claude-code": lambda turns: _prefixes(claude_code(turns)),
    "codex": lambda turns: _prefixes(codex(turns))[3:],
    "gemini-cli": lambda turns: _prefixes(gemini(turns))[1:],
    "copilot-cli": lambda turns: _prefixes(copilot(turns))[1:],
    "openai-chat bedrock": lambda turns: [[{"messages": m}] for m in _prefixes(bedrock(turns))],
    "openai-chat langchain": lambda turns: [[m] for m in _prefixes(langchain(turns))[1:]],
    "atif": _atif_growth,
    "otel genai": lambda turns: _prefixes([otlp([each]) for each in spans(turns)]),
    "otel openinference": lambda turns: _prefixes(spans(turns, inference=True)),
}


def whole(form, turns=TURNS):
    return GROWTH[form](turns)[-1]


def story(run):
    """What every format can tell of a run."""
    steps = [
        (s.trigger, s.arguments, s.status, s.result, s.error, s.cue, s.said, s.parallel_group)
        for s in run.steps
    ]
    return run.goal, steps, run.answer, run.closing_cue


def as_protobuf(flat):
    from google.protobuf.json_format import ParseDict
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    batch = otlp(flat)
    for each in batch["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        each["traceId"] = base64.b64encode(bytes.fromhex(each["traceId"])).decode()
        for key in ("spanId", "parentSpanId"):
            each[key] = each[key] and base64.b64encode(each[key].encode().ljust(8)).decode()
    return ParseDict(batch, TracesData()).SerializeToString()
