"""The commands, pages, MCP tools and named queries that use a ledger, on a large and a small one.

python benchmarks/interfaces.py [--data ../shared/data] [--small PATH ...] [--large PATH ...]

Each is timed once, as its first use after a report and a query, and the slowest come first. Where
the real logs are absent, simulated ones stand in.
"""

import argparse
import asyncio
import shlex
import subprocess
import tempfile
import time
from collections import defaultdict
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener

from baselines import ABOUT_ONE_RUN
from made_up_runs import write_logs
from real_logs import DATA, report, seconds
from sessions import AIOBR, process

from aiobr_graph import Ledger

SMALL = ("coding-claude-gh",)
LARGE = ("harbor-tmax", "harbor-lemoncrow", "tau2-airline", "sessions-agentv", "tau-airline")
# Those that write come last. Each `label` leaves the rules something to do.
COMMANDS = """world; runs; runs --search test; replay {run}; compare {run} {other}
diff model:{model} model:{model2}; report --model {model}; report --format html; recall test
why {run}; skills; guards; check Bash; brief; suggest test; assess {run}; evaluate; export; verify
score {run}; config; files; remember Tabs; label {run} failure; report; label {run} success; evolve
compress; score; observe; publish site --base https://example.org/; copy copied; redact --yes
retract {other}; erase {other} --yes"""
PAGES = """/ /failures /diff /runs /runs?search=test /steps /compare?run={run}&other={other} /guards
/skills /memories /query /resource?iri={run} /sparql?query=ASK%7B%7D"""
TOOLS = {
    "recall": {"query": "test"},
    "suggest": {"goal": "Mend the tests"},
    "check": {"trigger": "Bash", "arguments": {"command": "ls"}},
    "report": {},
    "diff": {"base": "model:{model}", "new": "model:{model2}"},
    "replay": {"run": "{run}"},
    "query": {"text": "SELECT (COUNT(*) AS ?n) {{ ?run a aku:Trajectory }}"},
    "remember": {"content": "Tests run with make"},
    "begin_run": {"goal": "One more", "id": "more"},
    "end_run": {"id": "more", "outcome": "success"},
}


def time_queries(folder, names):
    with Ledger.open(folder / "ledger") as ledger:
        for named in ledger.queries():
            params = {p: names["run"] for p in named.parameters if (named.name, p) in ABOUT_ONE_RUN}
            yield f"@{named.name}", seconds(partial(ledger.query, f"@{named.name}", params=params))


def time_pages(folder, names):
    command = (*AIOBR, "--ledger", folder / "ledger", "serve", "--port", "0")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            url = server.stdout.readline().split()[-1].decode().rstrip("/")
            for page in PAGES.split():
                path = page.format(**{key: quote(name, "") for key, name in names.items()})
                request = Request(url + path, headers={"Accept": "text/html, */*"})
                start = time.perf_counter()
                build_opener(ProxyHandler({})).open(request).read()
                yield f"GET {page}", time.perf_counter() - start
        finally:
            server.terminate()


def time_tools(folder, names):
    async def calling():
        from mcp import Client, StdioServerParameters

        words, times = [*AIOBR[1:], "--ledger", str(folder / "ledger"), "mcp", "serve"], []
        async with Client(StdioServerParameters(command=AIOBR[0], args=words)) as client:
            for tool, given in TOOLS.items():
                filled = {k: v.format(**names) if type(v) is str else v for k, v in given.items()}
                start = time.perf_counter()
                result = await client.call_tool(tool, filled)
                times.append((f"MCP {tool}", time.perf_counter() - start))
                assert not result.is_error or tool == "diff", result
        return times

    return asyncio.run(calling()) if find_spec("mcp") else []


def time_commands(folder, names):
    for command in COMMANDS.replace("\n", "; ").split("; "):
        words = [word.format(**names) for word in shlex.split(command)]
        start = time.perf_counter()
        done = subprocess.run(
            [*AIOBR, "--ledger", "ledger", *words], cwd=folder, input=b"", capture_output=True
        )
        if done.returncode:
            print(f"aiobr {command}: {done.stderr.decode().strip()[-200:]}")
        yield f"aiobr {command}", time.perf_counter() - start


def measure(logs, simulated_runs):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if not all(path.exists() for path in logs):
            print(f"{logs[0]} is absent, so the runs are simulated")
            logs = [write_logs(folder / "logs.jsonl", range(simulated_runs))]
        aiobr = (*AIOBR, "--ledger", folder / "ledger")
        times = {"aiobr report, from nothing": process(*aiobr, "report", *logs)[0]}
        for label in ("aiobr query, which builds the view", "aiobr query"):
            times[label] = process(*aiobr, "query", "ASK { ?s ?p ?o }")[0]
        with Ledger.open(folder / "ledger") as ledger:
            runs, world = sorted(ledger.runs(), key=lambda run: run.steps), ledger.world()
        print(f"{world.trajectories:,} runs, {world.transitions:,} steps")
        models = defaultdict(set)
        for run in runs:
            models[run.task or run.id].update(filter(None, [run.model]))
        rivals = sorted(max(models.values(), key=len)) or ["none"]
        names = {"run": runs[-1].id, "other": runs[-2].id, "model": rivals[0], "model2": rivals[-1]}
        for part in (time_queries, time_pages, time_tools, time_commands):
            times.update(part(folder, names))
        return times


def main(data, small, large):
    few = measure(small or [data / name for name in SMALL], 100)
    many = measure(large or [data / name for name in LARGE], 2_400)
    print(f"{'':58} {'large':>10} {'small':>10}     ratio")
    for name in sorted(many, key=many.get, reverse=True):
        report(name, many[name], few[name], None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    for size in ("--small", "--large"):
        parser.add_argument(size, type=Path, nargs="+", metavar="PATH")
    main(**vars(parser.parse_args()))
