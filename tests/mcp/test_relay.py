"""The proxy on raw lines. Its server is `cat`, so a test plays both sides by writing both."""

import json
import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import pytest

from aiobr_graph import Ledger
from aiobr_graph.extras import install_hint
from tests.adapters import payments

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs cat and POSIX signals")


class Wire:
    def __init__(self, process):
        self.process = process

    def say(self, *messages):
        """Send each message, and give the last that came back."""
        for message in messages:
            self.process.stdin.write(json.dumps(message).encode() + b"\n")
            self.process.stdin.flush()
            echo = json.loads(self.process.stdout.readline())
        return echo

    def use(self, tool, meta=None):
        return self.say(call(1, tool, _meta=meta), reply(1, text("done")))

    def end(self):
        return self.process.communicate(timeout=60)[1].decode()


@pytest.fixture
def proxy(folder):
    with ExitStack() as stack:

        def start(*options, name="shop", server=("cat",), ledger=folder):
            words = ["--ledger", ledger, "mcp", "record", "--name", name, *options, "--", *server]
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            process = subprocess.Popen([sys.executable, "-m", "aiobr_graph", *words], **pipes)
            stack.enter_context(process)
            stack.callback(process.kill)
            return Wire(process)

        yield start


def request(id, method, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def call(id, name, **params):
    return request(id, "tools/call", name=name, **params)


def reply(id, result):
    return {"jsonrpc": "2.0", "id": id, "result": result}


def text(*texts, **more):
    return {"content": [{"type": "text", "text": one} for one in texts], **more}


def steps_of(ledger):
    (run,) = ledger.runs()
    return ledger.replay(run).steps


def tools_by_run(ledger):
    runs = [ledger.replay(run) for run in reversed(ledger.runs())]
    return [[step.trigger.removeprefix("mcp://") for step in run.steps] for run in runs]


def test_any_bytes_pass_unchanged_and_odd_messages_do_no_harm(proxy, ledger):
    rng = random.Random(6)
    junk = [None, 1, "a", [], {}, [1], {"taskId": []}, {"name": {}}, True, 1.5, "tools/call"]
    keys = ("id", "method", "params", "result", "error")
    lines = [
        b'{ "id" : 1.0,"method":"tools/call","params":{"name":"caf\\u00e9","n":1e400}}\r',
        b'{"id":1.0,"result":{"content":[{"text":"\\ud800 \xff"}]},"n":12345678901234567890123}',
        b"[" * 100_000,
        b'"' + b"x" * 3_000_000 + b'"',
        *(rng.randbytes(40) for _ in range(50)),
        *(
            json.dumps({k: rng.choice(junk) for k in rng.sample(keys, 3)}).encode()
            for _ in range(300)
        ),
    ]
    sent = b"\n".join(lines) + b"\nno line end"
    wire = proxy()
    assert wire.process.communicate(sent, timeout=60) == (sent, b"")
    assert wire.process.returncode == 0
    assert [(step.trigger, step.status) for step in steps_of(ledger)] == [("mcp://shop/café", "ok")]


def test_results_failures_and_cancellations_become_steps_in_order(proxy, ledger):
    image = {"content": [{"type": "image", "data": "AA==", "mimeType": "image/png"}]}
    cancel = {"method": "notifications/cancelled", "params": {"requestId": 5, "reason": "bored"}}
    wire = proxy()
    wire.say(request(0, "initialize", clientInfo={"name": "editor"}), reply(0, {}))
    wire.say(call(1, "find", arguments={"q": "é"}), request(1, "roots/list"))
    wire.say(reply(1, text('{"paid": true}', structuredContent={"result": '{"paid": true}'})))
    wire.say(call(2, "pay"), reply(2, text("no funds", isError=True)))
    wire.say(call(3, "nothing"), {"id": 3, "error": {"code": -32602, "message": "Unknown tool"}})
    wire.say([call(4, "draw"), call("4", "count")])
    wire.say([reply("4", text("", structuredContent={"n": 2})), reply(4, image)])
    wire.say(call(5, "wait"), cancel, reply(5, text("late")))
    wire.say(request(6, "resources/read", uri="a://b"), reply(6, {}), call(7, "left"))
    assert wire.end() == ""
    steps = steps_of(ledger)
    assert [(s.trigger.split("/")[-1], s.status, s.result, s.error) for s in steps] == [
        ("find", "ok", {"paid": True}, None),
        ("pay", "error", None, "no funds"),
        ("nothing", "error", None, "Unknown tool"),
        ("count", "ok", {"n": 2}, None),
        ("draw", "ok", image["content"], None),
        ("wait", "cancelled", None, "bored"),
        ("left", "cancelled", None, "the client went away before the reply"),
    ]
    assert steps[0].arguments == {"q": "é"}
    assert [bool(step.parallel_group) for step in steps].count(True) == 2
    assert steps[3].parallel_group == steps[4].parallel_group
    assert (ledger.runs()[0].agent, ledger.runs()[0].outcome) == ("editor", "unknown")


def test_an_error_keeps_its_text_beside_an_image(proxy, ledger):
    blocks = [{"type": "image", "data": "AA=="}, {"type": "text", "text": "no such button"}]
    wire = proxy()
    wire.say(call(1, "click"), reply(1, {"content": blocks, "isError": True}))
    wire.end()
    assert [(step.error, step.result) for step in steps_of(ledger)] == [("no such button", blocks)]


def test_a_failed_task_is_an_error_however_the_client_hears_of_it(proxy, ledger):
    def failed(task):
        return {"taskId": task, "status": "failed", "statusMessage": f"{task} broke"}

    wire = proxy()
    wire.say(call(1, "polled"), reply(1, {"task": {"taskId": "a"}}))
    wire.say(request(2, "tasks/get", taskId="a"), reply(2, failed("a")))
    wire.say(call(3, "fetched"), reply(3, {"task": failed("b")}))
    wire.say(request(4, "tasks/result", taskId="b"), reply(4, text("disk full", isError=True)))
    wire.say(call(5, "told"), reply(5, {"task": {"taskId": "c"}}))
    wire.say({"method": "notifications/tasks/status", "params": failed("c")})
    wire.end()
    assert [(step.status, step.error) for step in steps_of(ledger)] == [
        ("error", error) for error in ("a broke", "disk full", "c broke")
    ]


def test_a_call_that_spans_several_requests_is_one_step(proxy, ledger):
    def needs(state):
        return {"resultType": "input_required", "requestState": state}

    wire = proxy()
    wire.say(call(1, "ask"), reply(1, needs("a")), call(2, "ask", requestState="a"))
    wire.say(reply(2, needs("b")), call(3, "ask", requestState="b"), reply(3, text("asked")))
    wire.say(call(4, "old"), reply(4, {"task": {"taskId": "t"}}))
    wire.say(request(5, "tasks/result", taskId="t"), reply(5, text("built")))
    wire.say(call(6, "new"), reply(6, {"resultType": "task", "taskId": "u"}))
    for state in ({"status": "working"}, {"status": "completed", "result": text("made")}):
        wire.say(request(7, "tasks/get", taskId="u"), reply(7, state))
    wire.say(call(8, "dropped"), reply(8, needs("c")))
    wire.end()
    assert [(step.status, step.result) for step in steps_of(ledger)] == [
        ("ok", "asked"),
        ("ok", "built"),
        ("ok", "made"),
        ("cancelled", None),
    ]


@pytest.mark.parametrize(
    "script",
    [
        "read a; read b; printf '{\"half'; exit 3",
        # A process that it started still holds the pipe.
        "read a; read b; exec 3<&0; cat <&3 & exit 3",
    ],
)
def test_when_the_server_dies_every_open_request_gets_an_error(proxy, ledger, script):
    wire = proxy(server=["sh", "-c", script])
    for message in (call("a", "pay"), request(2, "tools/list")):
        wire.process.stdin.write(json.dumps(message).encode() + b"\n")
    wire.process.stdin.flush()
    errors = [json.loads(line) for line in wire.process.stdout if b"half" not in line]
    assert [error["id"] for error in errors] == ["a", 2]
    assert errors[0]["error"]["message"] == "the MCP server shop exited with status 3"
    assert wire.process.wait(60) == 3
    assert [step.status for step in steps_of(ledger)] == ["error"]


def test_sigterm_stores_what_was_answered_and_what_was_not(proxy, ledger):
    wire = proxy()
    for _ in range(30):
        wire.use("quick")
    wire.say(call(2, "slow"))
    wire.process.terminate()
    assert wire.process.wait(60) == 128 + signal.SIGTERM
    assert [step.status for step in steps_of(ledger)] == ["ok"] * 30 + ["cancelled"]


def test_a_ledger_that_cannot_be_opened_stops_no_call_and_is_tried_again(proxy, tmp_path):
    place = tmp_path / "in-the-way"
    place.write_text("")
    wire = proxy("--session", "s", ledger=place)
    assert wire.use("lost") == reply(1, text("done"))
    assert any(b"mcp://shop/lost was not recorded" in line for line in wire.process.stderr)
    place.unlink()
    wire.use("kept")
    assert "Traceback" not in wire.end()
    with Ledger.open(place) as ledger:
        assert tools_by_run(ledger) == [["shop/kept"]]


def test_a_locked_ledger_delays_no_reply_and_two_proxies_keep_their_order(proxy, ledger, folder):
    wires = {name: proxy("--session", "s", name=name) for name in "ab"}
    order = random.Random(1).choices("ab", k=40)
    with closing(sqlite3.connect(folder / "journal.sqlite")) as rival:
        rival.execute("BEGIN IMMEDIATE")
        for number, name in enumerate(order):
            wires[name].use(str(number))
        assert not ledger.runs()
    assert [wire.end() for wire in wires.values()] == ["", ""]
    assert tools_by_run(ledger) == [[f"{name}/{n}" for n, name in enumerate(order)]]


def test_a_run_id_beats_a_trace_which_beats_the_session(proxy, ledger):
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    wire = proxy("--session", "s")
    wire.use("a", {"aiobr/run": "mine", "traceparent": f"00-{trace}-00f067aa0ba902b7-01"})
    wire.use("b", {"traceparent": f"00-{trace}-00f067aa0ba902b7-01"})
    wire.use("c", {"traceparent": f"00-{'0' * 32}-00f067aa0ba902b7-01"})
    wire.use("d", {"traceparent": f"00-{trace}-1111111111111111-00"})
    wire.use("e", {"aiobr/run": "mine"})
    wire.use("f")
    wire.end()
    assert tools_by_run(ledger) == [[f"shop/{tool}" for tool in run] for run in ("ae", "bd", "cf")]
    assert len(ledger.replay("mine").steps) == len(ledger.replay(trace).steps) == 2


def test_a_session_joins_proxies_that_live_for_one_call(proxy, ledger):
    for tool, options in (("a", ["--session", "s"]), ("b", []), ("c", ["--session", "s"])):
        wire = proxy(*options)
        wire.use(tool)
        wire.end()
    assert tools_by_run(ledger) == [["shop/a", "shop/c"], ["shop/b"]]


@pytest.mark.parametrize("options", [[], ["--session", "s"]])
def test_an_idle_gap_starts_another_run(proxy, ledger, options):
    wire = proxy("--idle", "0.1", *options)
    wire.use("a")
    time.sleep(0.3)
    wire.use("b")
    wire.end()
    assert tools_by_run(ledger) == [["shop/a"], ["shop/b"]]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["record", "--name", "a"], "give one server"),
        (["record", "--name", "a/b", "--", "cat"], "without a slash"),
        (["record", "--name", "a", "--", "no-such-program"], "no-such-program cannot be started"),
        (["serve", "--execute"], "needs --servers"),
        (["serve", "--read-only", "--allow", "rules"], "cannot go with"),
    ],
)
def test_wrong_usage_is_explained(aiobr, words, cause):
    result = aiobr("mcp", *words)
    assert result.exit_code == 2
    assert cause in result.stderr


def test_without_the_extra_a_command_says_how_to_install_it(aiobr, monkeypatch):
    from importlib import metadata

    def absent(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "version", absent)
    assert install_hint("mcp") in aiobr("mcp", "serve").stderr


def test_the_proxy_of_a_command_never_imports_the_sdk():
    code = (
        "import sys, aiobr_graph.cli.mcp, aiobr_graph.mcp.proxy.relay; print('mcp' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"False"


def test_only_with_advise_does_a_reply_carry_a_guard_or_a_fix(proxy, ledger):
    guard = payments.teach_payments(ledger, "mcp://shop/pay")
    declined = reply(1, text("declined", isError=True))
    replies = [reply(1, text(payments.CARDS)), declined, declined, reply(1, text("paid"))]

    def play(options=("--advise",)):
        wire, shown = proxy(*options), []
        for (tool, arguments), answer in zip(payments.SCRIPT, replies, strict=False):
            heard = wire.say(call(1, tool, arguments=arguments))
            heard = wire.say(answer) if "method" in heard else heard
            shown.append(" ".join(block["text"] for block in heard["result"]["content"]))
        assert wire.end() == ""
        return shown, ledger.replay(ledger.runs()[0])

    payments.assert_advised(ledger, guard, play, "declined")
    assert play(options=())[0] == [payments.CARDS, "declined", "declined", "paid"]


CLOSED = {
    "type": "object",
    "properties": {"ok": {"type": "boolean"}},
    "additionalProperties": False,
}


@pytest.mark.parametrize(
    ("schema", "value", "is_listed"),
    [
        ({"type": "object"}, {"ok": True}, True),
        (CLOSED, {"ok": True}, True),
        ({"type": "object", "additionalProperties": {"type": "boolean"}}, {"ok": True}, True),
        ({"type": "object", "$ref": "#/$defs/a", "$defs": {"a": CLOSED}}, {"ok": True}, False),
        ({"type": "array"}, ["ok"], False),
    ],
)
def test_advice_is_in_what_a_structured_result_shows_and_fits_the_listed_schema(
    proxy, ledger, schema, value, is_listed
):
    jsonschema = pytest.importorskip("jsonschema", reason="the mcp extra is not installed")
    guard, wire = payments.teach_payments(ledger, "mcp://shop/pay"), proxy("--advise")
    tools = reply(1, {"tools": [{"name": "pay", "outputSchema": schema}]})
    (tool,) = wire.say(request(1, "tools/list"), tools)["result"]["tools"]
    wire.say(call(1, "cards"), reply(1, text(payments.CARDS)))
    paid = reply(1, text(structuredContent=value))
    result = wire.say(call(1, "pay", arguments=payments.MADE_UP[1]), paid)["result"]
    shown = json.dumps(result.get("structuredContent") or result["content"])
    assert json.dumps(guard.message)[1:-1] in shown and "ok" in shown
    assert ("outputSchema" in tool) == is_listed
    jsonschema.validate(result.get("structuredContent"), tool.get("outputSchema", {}))
    assert wire.end() == "" and ledger.replay(ledger.runs()[0]).steps[-1].result == value
