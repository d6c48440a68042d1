"""Importing, reporting, recording, erasing and disk, beside their baselines, on real logs.

python benchmarks/real_logs.py [--data ../shared/data] [--rounds 5] [PART ...]

Where the logs are absent, simulated ones stand in, which flatter the import. Work that a command
would do is timed in a new process, with the loading of its modules.
"""

import argparse
import multiprocessing
import shutil
import sqlite3
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from json import dumps
from pathlib import Path
from statistics import median

from made_up_runs import write_logs

from aiobr_graph import Ledger

CORPORA = {"tau-airline": 200, "tau2-airline": 400, "coding-claude-gh": 100}
DATA = Path(__file__).parents[2] / "shared" / "data"
GIVEN = ("arguments", "result", "error", "cue", "said")


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def disk_bytes(path):
    """Hard links to one file count once."""
    stats = (file.stat() for file in [path, *path.rglob("*")] if file.is_file())
    return sum({stat.st_ino: stat.st_size for stat in stats}.values())


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def report(work, ours, baseline, goal, unit="ms", scale=1e3):
    verdict = "" if goal is None else "holds" if ours <= goal * baseline else "MISSED"
    figures = f"{ours * scale:10.2f} {baseline * scale:10.2f} {unit:2} {ours / baseline:6.2f}"
    print(f"{work:58} {figures} {goal or '':5}  {verdict}", flush=True)


def options(description, parts, rounds):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    return vars(parser.parse_args())


def medians(pairs):
    return map(median, zip(*pairs, strict=True))


def importing(folder, logs):
    with Ledger.open(folder) as ledger:
        return seconds(lambda: (ledger.import_files(logs), ledger.query("ASK { ?s ?p ?o }")))


def extending(folder, export):
    import pyoxigraph

    quads = list(pyoxigraph.parse(path=export))
    return seconds(partial(pyoxigraph.Store(folder).extend, quads))


def beside_extend(work, logs, folder, rounds):
    """The median time of the work on tau2-airline, and that of storing its quads bare."""
    times = []
    for number in range(rounds):
        ours = in_new_process(work, folder / f"ledger{number}", logs["tau2-airline"])
        with Ledger.open(folder / "ledger0") as ledger:
            ledger.export(folder / "export.nq")
        times.append((ours, in_new_process(extending, folder / str(number), folder / "export.nq")))
    return medians(times)


def measure_import(logs, folder, rounds):
    times = beside_extend(importing, logs, folder, rounds)
    report("import of tau2-airline until queryable : Store.extend", *times, 2.2)


def reporting(folder, logs):
    with Ledger.open(folder) as ledger:
        return seconds(lambda: (ledger.import_files(logs), ledger.report()))


def measure_report(logs, folder, rounds):
    times = beside_extend(reporting, logs, folder, rounds)
    report("report on tau2-airline, from nothing : Store.extend", *times, 5)


def measure_step(logs, folder, rounds):
    database = sqlite3.connect(folder / "bare.sqlite", isolation_level=None)
    database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE t (x)")
    for name in ("tau-airline", "coding-claude-gh"):
        times = []
        with Ledger.open(folder / name) as source, Ledger.open(folder / f"{name}-live") as ledger:
            source.config(artifact_bytes=2**30)
            source.import_files(logs[name])
            for stored in map(source.replay, source.runs()):
                run = ledger.run(stored.goal)
                for step in stored.steps:
                    given = {field: getattr(step, field) for field in GIVEN}
                    row = (dumps([step.trigger, given]),)
                    insert = partial(database.execute, "INSERT INTO t VALUES (?)", row)
                    times.append(
                        (seconds(partial(run.step, step.trigger, **given)), seconds(insert))
                    )
        report(f"run.step on {name} : a durable SQLite insert", *medians(times), 3)


def evolving(folder):
    with Ledger.open(folder) as ledger:
        return seconds(ledger.evolve)


def erasing(folder, number):
    with Ledger.open(folder) as ledger:
        return seconds(partial(ledger.erase, ledger.runs()[number * 17]))


def measure_erase(logs, folder, rounds):
    in_new_process(importing, folder / "imported", logs["tau-airline"])
    times = []
    for number in range(rounds):
        copy = shutil.copytree(folder / "imported", folder / str(number))
        full = in_new_process(evolving, copy)
        times.append((in_new_process(erasing, copy, number), full))
    report("erase of one run of tau-airline : a full evolve", *medians(times), 0.5)


def measure_disk(logs, folder, rounds):
    for name in ("tau-airline", "coding-claude-gh"):
        with Ledger.open(folder / name) as ledger:
            ledger.import_files(logs[name])
        in_new_process(evolving, folder / name)
        log, journal = disk_bytes(logs[name]), disk_bytes(folder / name / "journal.sqlite")
        report(
            f"{name} after evolve, on disk : its log", disk_bytes(folder / name), log, 3, "MB", 1e-6
        )
        report("  the journal alone", journal, log, 3, "MB", 1e-6)


PARTS = {
    "import": measure_import,
    "report": measure_report,
    "step": measure_step,
    "erase": measure_erase,
    "disk": measure_disk,
}


def main(data, rounds, parts):
    with tempfile.TemporaryDirectory() as name:
        folder, logs = Path(name), {corpus: data / corpus for corpus in CORPORA}
        if not all(map(Path.exists, logs.values())):
            print(f"{data} is absent, so every corpus below is simulated")
            logs = {c: write_logs(folder / f"{c}.jsonl", range(n)) for c, n in CORPORA.items()}
        print(f"{'':58} {'ours':>10} {'baseline':>10}     ratio  goal")
        for part in parts or PARTS:
            (folder / part).mkdir()
            PARTS[part](logs, folder / part, rounds)


if __name__ == "__main__":
    main(**options(__doc__, PARTS, rounds=5))
