"""How time, memory and disk grow with the ledger, on simulated runs of about ten steps.

python benchmarks/scale.py [--runs 1000 10000]

Each phase runs in a process of its own. There is one Observation for every five runs.
Seconds are processor time, and milliseconds are medians by the clock.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

from made_up_runs import chat_log, sentence, write_logs
from real_logs import disk_bytes, in_new_process, seconds

from aiobr_graph import Ledger, Step

# The most that each may grow for ten times the data.
GROWTH = {
    "import, s": 12,
    "full evolve, s": 12,
    "open and first query, ms": 2,
    "step, ms": 2,
    "replay, ms": 2,
    "suggest, ms": 2,
    "recall, ms": 3,
}


def processor_seconds(work):
    """With that of the helpers. Other work on the machine disturbs it less than the clock."""
    start = sum(os.times()[:4])
    work()
    return sum(os.times()[:4]) - start


def typical_ms(work, cases):
    work(cases[0])
    return 1e3 * median(seconds(lambda case=case: work(case)) for case in cases)


def importing(ledger, folder, runs):
    logs = write_logs(folder / "logs.jsonl", range(runs))
    writing = []

    def note(stage, done, total):
        writing.extend([time.process_time()] * stage.startswith("Writing"))

    took = processor_seconds(lambda: ledger.import_files(logs, progress=note))
    took += processor_seconds(lambda: ledger.query("ASK { ?s ?p ?o }"))
    for number in range(runs // 5):
        ledger.remember(sentence(number))
    locked = writing[-1] - writing[0]
    return {"steps": ledger.world().transitions, "import, s": took, "of that, locked, s": locked}


def evolving(ledger, folder, runs):
    return {"full evolve, s": processor_seconds(ledger.evolve)}


def evolving_again(ledger, folder, runs):
    figures = {}
    for start, name in ((runs, "in a new process"), (runs + 10, "in the same process")):
        ledger.import_files(write_logs(folder / "more.jsonl", range(start, start + 10)))
        figures[f"evolve after ten runs, {name}, s"] = processor_seconds(ledger.evolve)
    return figures


def answering(ledger, folder, runs):
    def opening(_):
        with Ledger.open(folder / "ledger") as fresh:
            fresh.query("ASK { ?run a aku:Trajectory }")

    def suggesting(log):
        first = log["messages"][1]["tool_calls"][0]["function"]["name"]
        ledger.suggest(log["messages"][0]["content"], steps=[Step(first)])

    figures = {
        "open and first query, ms": typical_ms(opening, range(11)),
        "replay, ms": typical_ms(ledger.replay, ledger.runs(limit=200, offset=runs // 2)),
        "suggest, ms": typical_ms(suggesting, [chat_log(n) for n in range(200)]),
        "recall, ms": typical_ms(ledger.recall, [sentence(n)[:14] for n in range(200)]),
    }
    run = ledger.run("One more")
    return figures | {"step, ms": typical_ms(lambda n: run.step("a", result={"n": n}), range(500))}


def in_this_process(phase, folder, runs):
    with Ledger.open(folder / "ledger") as ledger:
        figures = phase(ledger, folder, runs)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return figures, peak / (2**20 if sys.platform == "darwin" else 2**10)


def measure(runs):
    figures, peaks = {}, []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for phase in (importing, evolving, evolving_again, answering):
            found, peak = in_new_process(in_this_process, phase, folder, runs)
            print(f"{runs:,} runs: {found}, {peak:.0f} MB", file=sys.stderr, flush=True)
            figures |= found
            peaks.append(peak)
        for name in [name for name in figures if name.startswith("evolve after")]:
            figures[f"{name[:-1]}share"] = figures.pop(name) / figures["full evolve, s"]
        view = disk_bytes(folder / "ledger" / "view")
        return figures | {
            "peak memory, MB": max(peaks),
            "input, MB": (folder / "logs.jsonl").stat().st_size / 2**20,
            "journal, MB": (disk_bytes(folder / "ledger") - view) / 2**20,
            "views, MB": view / 2**20,
        }


def main(sizes):
    measured = {runs: measure(runs) for runs in sizes}
    sizes = sorted(measured)
    columns = [measured[runs] for runs in sizes]
    print(f"{'runs':52}", *(f"{runs:12,}" for runs in sizes), "  growth (goal)")
    for name in columns[0]:
        values = [column[name] for column in columns]
        growth = ", ".join(f"{b / a:.1f}" for a, b in pairwise(values))
        goal = f" ({GROWTH[name]})" if name in GROWTH else ""
        print(f"{name:52}", *(f"{value:12,.2f}" for value in values), f"  {growth}{goal}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs="+", default=[1_000, 10_000])
    main(parser.parse_args().runs)
