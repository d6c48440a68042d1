"""A daily report beside its peers, and the cost of one more step in something long.

python benchmarks/sessions.py [--data ../shared/data] [--rounds 3] [PART ...]

`agentsview` and `ccusage` are measured where they are on the PATH. Where the real sessions are
absent, simulated ones stand in. The long sessions, runs and traces are always simulated.
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from functools import partial
from pathlib import Path
from statistics import median

from filelock import FileLock
from made_up_runs import add_to_session, shell_step, write_logs
from real_logs import disk_bytes, medians, options, report, seconds

from aiobr_graph import Ledger

AIOBR = (sys.executable, "-m", "aiobr_graph")
PEERS = {"agentsview": ("sync",), "ccusage": ("claude", "daily", "--json", "--offline")}
UNSEEN = """@prefix sh: <http://www.w3.org/ns/shacl#> .
<urn:example:unseen> a sh:NodeShape ; sh:targetClass <https://aiobn.com/schema/v1/Call> ;
    sh:message "Look first." ; sh:not [ sh:path <urn:aiobr:call:unknown> ; sh:hasValue "rm" ] ."""
# A log that has only just been written is read again, as its time may not show a second change.
SETTLING_SECONDS = 2


def process(*words, **how):
    """Its seconds by the clock, and the most memory that it or a child took, in bytes."""
    start, quiet = time.perf_counter(), dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(words, **quiet, **how) as running:
        _, status, usage = os.wait4(running.pid, 0)
    assert status == 0, words
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def unpack_sessions(data, projects):
    for name in ("sessions-packmind", "sessions-entire"):
        (projects / name).mkdir(parents=True)
        for log in (data / name).glob("*.jsonl.gz"):
            (projects / name / log.stem).write_bytes(gzip.decompress(log.read_bytes()))
    if not any(projects.glob("*/*")):
        print(f"{data} is absent, so the sessions are simulated")
        for number in range(130):
            add_to_session(projects / "sessions-entire", number, range(60))
    time.sleep(SETTLING_SECONDS)


def measure_report(data, folder, rounds):
    logs, times = folder / "claude" / "projects", {name: [] for name in ("first", "again", *PEERS)}
    unpack_sessions(data, logs)
    for number in range(rounds):
        aiobr = (*AIOBR, "--ledger", folder / f"ledger{number}")
        for name in ("first", "again"):
            times[name].append(process(*aiobr, "report", logs))
        home = folder / f"home{number}"
        home.mkdir()
        (home / ".claude").symlink_to(logs.parent)
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "AGENTSVIEW_NO_DAEMON": "1"}
        for peer in filter(shutil.which, PEERS):
            times[peer].append(process(peer, *PEERS[peer], env=env))
    took = {name: median(each for each, _ in pairs) for name, pairs in times.items() if pairs}
    for peer, goal in (("agentsview", 1.5), ("ccusage", None)):
        if peer in took:
            report(f"report from nothing : {peer}", took["first"], took[peer], goal, "s", 1)
        else:
            print(f"report from nothing: {took['first']:.1f} s; {peer} is not on the PATH")
    report("the same with nothing new : the first", took["again"], took["first"], 0.1, "s", 1)
    peak = max(memory for _, memory in times["first"])
    report("peak memory of the first : 300 MB", peak, 300e6, 1, "MB", 1e-6)
    measure_disk("the sessions", aiobr[-1], logs, 0.5)
    if (tau := data / "tau-airline").is_dir():
        process(*AIOBR, "--ledger", folder / "tau", "report", tau)
        measure_disk("tau-airline", folder / "tau", tau, 3)


def measure_disk(name, ledger, logs, goal):
    size = disk_bytes(logs)
    report(f"the ledger of {name} : the logs", disk_bytes(ledger), size, goal, "MB", 1e-6)
    process(*AIOBR, "--ledger", ledger, "query", "ASK { ?s ?p ?o }")
    report("  once a query has put its view on disk", disk_bytes(ledger), size, goal, "MB", 1e-6)


class Session:
    """One of so many steps, in a project of its own with a Guard about the run so far."""

    def __init__(self, folder, steps):
        self.folder, self.steps, self.ledger = folder, steps, folder / ".aiobr"
        folder.mkdir()
        with chdir(folder):
            process(*AIOBR, "hooks", "install", "--agent", "claude-code")
        (self.ledger / "guards").mkdir()
        (self.ledger / "guards" / "own.ttl").write_text(UNSEEN)
        self.log = add_to_session(folder, 0, range(steps))

    def fire(self, event, **fields):
        names = {"session_id": self.log.stem, "transcript_path": str(self.log)}
        given = json.dumps({"hook_event_name": event, "cwd": str(self.folder)} | names | fields)
        hook = (sys.executable, "-m", "aiobr_graph.hooks", "claude-code")
        return subprocess.run(hook, input=given.encode(), capture_output=True, check=True).stdout

    def settle(self):
        """Wait for whatever goes on behind the hooks."""
        time.sleep(1)
        for lock in (*self.ledger.glob("learner/*.lock"), *self.ledger.glob("view/*/hooks/*/lock")):
            with FileLock(lock):
                pass

    def learn_a_step(self):
        add_to_session(self.folder, 0, [self.steps])
        self.steps += 1
        env = os.environ | {"AIOBR_LEDGER": str(self.ledger)}
        measured = process(sys.executable, "-m", "aiobr_graph.learner", env=env)
        with Ledger.open(self.ledger) as ledger:
            assert ledger.world().transitions == self.steps
        return measured

    def resume(self):
        self.fire("SessionEnd")
        self.settle()
        return seconds(partial(self.fire, "SessionStart", source="resume"))

    def check(self):
        """A call that the Guard lets pass only because of what the session has seen."""
        seen = shell_step(f"{self.log.stem} 3")[1].partition(":")[0]
        call = {"tool_name": "Bash", "tool_input": {"command": f"rm {seen}"}}
        start = time.perf_counter()
        assert not self.fire("PreToolUse", **call)
        return time.perf_counter() - start

    def require_guarded(self):
        call = {"tool_name": "Bash", "tool_input": {"command": "rm old/never_1.txt"}}
        assert b"Look first" in self.fire("PreToolUse", **call)


def in_turns(work, sessions, rounds):
    return [[work(each) for each in sessions] for _ in range(rounds)]


def stopped_sessions(folder, *lengths):
    sessions = [Session(folder / str(steps), steps) for steps in lengths]
    for each in sessions:
        each.fire("Stop")
        each.settle()
    return sessions


def measure_long_session(data, folder, rounds):
    sessions = stopped_sessions(folder, 11_000, 50)
    title = f"in {sessions[0].log.stat().st_size / 1e6:.0f} MB : in 50 steps"
    learning = in_turns(Session.learn_a_step, sessions, rounds)
    for at, (name, unit, scale) in enumerate([("time", "s", 1), ("memory", "MB", 1e-6)]):
        pair = medians((long[at], short[at]) for long, short in learning)
        report(f"the learner's {name} for a step {title}", *pair, 2, unit, scale)
    report(f"resuming {title}", *medians(in_turns(Session.resume, sessions, rounds)), 1.5)
    sessions[0].require_guarded()


def measure_guard(data, folder, rounds):
    sessions = stopped_sessions(folder, 2_000, 50)
    pair = medians(in_turns(Session.check, sessions, 5 * rounds))
    report("a Guard about the run after 2,000 steps : after 50", *pair, 2)
    sessions[0].require_guarded()


def measure_view(data, folder, rounds):
    sizes = []
    for runs in (3_000, 1_000):
        aiobr = (*AIOBR, "--ledger", folder / str(runs))
        process(*aiobr, "report", write_logs(folder / f"{runs}.jsonl", range(runs)))
        process(*aiobr, "query", "ASK { ?s ?p ?o }")
        sizes.append(disk_bytes(folder / str(runs) / "view"))
    report("the view of 3,000 runs : of 1,000", *sizes, 3.3, "MB", 1e-6)


def tool_spans(trace, numbers):
    def span(n):
        command, output = shell_step(n)
        told = {"operation.name": "execute_tool", "tool.name": "Bash", "tool.call.id": str(n)}
        told |= {"tool.call.arguments": json.dumps({"command": command})}
        told |= {"tool.call.result": output[:300]}
        start = (1_780_000_000 + 2 * n) * 10**9
        return {
            "traceId": f"{trace:032x}",
            "spanId": f"{n + 2:016x}",
            "parentSpanId": f"{1:016x}",
            "startTimeUnixNano": str(start),
            "endTimeUnixNano": str(start + 10**9),
            "attributes": [
                {"key": f"gen_ai.{key}", "value": {"stringValue": v}} for key, v in told.items()
            ],
        }

    spans = {"scopeSpans": [{"spans": list(map(span, numbers))}]}
    return json.dumps({"resourceSpans": [spans]}).encode()


def measure_span(data, folder, rounds):
    times = {2_000: [], 100: []}
    with Ledger.open(folder / "ledger") as ledger:
        send = partial(ledger.import_otlp, format="json")
        for length in times:
            for start in range(0, length, 10):
                send(tool_spans(length, range(start, start + 10)))
        for more in range(5 * rounds):
            for length, taken in times.items():
                taken.append(seconds(partial(send, tool_spans(length, [length + more]))))
        assert ledger.world().transitions == sum(times) + 10 * rounds
    report("one more span in a trace of 2,000 : of 100", *map(median, times.values()), 2)


PARTS = {
    "report": measure_report,
    "session": measure_long_session,
    "guard": measure_guard,
    "view": measure_view,
    "span": measure_span,
}


def main(data, rounds, parts):
    print(f"{'':58} {'ours':>10} {'baseline':>10}     ratio  goal")
    for part in parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[part](data, Path(folder), rounds)


if __name__ == "__main__":
    main(**options(__doc__, PARTS, rounds=3))
