"""Disk use over many rounds of reopen, write and evolve.

python benchmarks/rounds.py [--rounds 1000]

Each round replaces a memory, and every fifth also records a simulated run. The baseline is a ledger
that takes the same writes at once and evolves once.
"""

import argparse
import tempfile
from pathlib import Path

from real_logs import disk_bytes

from aiobr_graph import Ledger


def write(ledger, number):
    ledger.remember(f"The queue has {number % 10} waiting", key="queue")
    if number % 5 == 0:
        record(ledger, number // 5)


def record(ledger, number):
    with ledger.run("Refund an order", task=str(number)) as run:
        run.step("get_order", result={"paid": number % 2 == 0})
        run.step("refund", error="needs a reason" if number % 5 == 0 else None)
        run.finish("failure" if number % 5 == 0 else "success")


def main(rounds):
    print(f"{'round':>6} {'journal, MB':>12} {'views, MB':>10} {'files':>6}")
    with tempfile.TemporaryDirectory() as name:
        folder, at_once = Path(name) / "rounds", Path(name) / "at once"
        for number in range(1, rounds + 1):
            with Ledger.open(folder) as ledger:
                write(ledger, number)
                ledger.evolve()
            if number % max(1, rounds // 10) == 0:
                print(f"{number:6} {_sizes(folder)}", flush=True)
        with Ledger.open(at_once) as ledger:
            for number in range(1, rounds + 1):
                write(ledger, number)
            ledger.evolve()
        print(f"{'once':>6} {_sizes(at_once)}")


def _sizes(folder):
    views = disk_bytes(folder / "view")
    journal, files = disk_bytes(folder) - views, sum(1 for _ in folder.rglob("*"))
    return f"{journal / 2**20:12.1f} {views / 2**20:10.1f} {files:6}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1000)
    main(parser.parse_args().rounds)
