"""How time and memory grow with the length of one run, whose every step adds a key to the state.

python benchmarks/long_runs.py [--steps 500] [PART ...]

Each is measured on a simulated run of that many steps, and on one of ten times as many.
"""

import argparse
import contextlib
import io
import random
import tempfile
import time
import tracemalloc
from pathlib import Path

from made_up_runs import TOOLS, write_logs
from real_logs import report

from aiobr_graph import Ledger
from aiobr_graph.cli import cli


def command(*words):
    def run(folder):
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            cli(["--ledger", str(folder), *words], standalone_mode=False)

    return run


def resume(folder):
    with Ledger.open(folder) as ledger:
        ledger.run(id="long")


PARTS = {
    "replay": command("replay", "long"),
    "json": command("replay", "long", "--format", "json"),
    "resume": resume,
    "score": command("score", "long"),
}


def prepared(folder, steps):
    chance = random.Random(0)
    with Ledger.open(folder) as ledger:
        ledger.import_files(write_logs(folder / "logs.jsonl", range(100)))
        with ledger.run("Go through everything", id="long") as run:
            for number in range(steps):
                run.step(chance.choice(TOOLS), arguments={"n": number}, result={f"k{number}": 1})
            run.finish("failure")
        ledger.query("ASK {}")
    return folder


def cost(work, folder):
    """The least processor time of up to three goes, and the most memory that Python held."""
    times = []
    while len(times) < 3 and sum(times) < 5:
        start = time.process_time()
        work(folder)
        times.append(time.process_time() - start)
    tracemalloc.start()
    work(folder)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times), peak


def main(steps, parts):
    print(f"{'':58} {steps * 10:10,} {steps:10,}     ratio  goal")
    with tempfile.TemporaryDirectory() as name:
        folders = [prepared(Path(name, str(length)), length) for length in (steps * 10, steps)]
        for part in parts or PARTS:
            times, peaks = zip(*(cost(PARTS[part], folder) for folder in folders), strict=True)
            report(f"{part}: time", *times, 12)
            report(f"{part}: memory", *peaks, 12, "MB", 1e-6)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    main(**vars(parser.parse_args()))
