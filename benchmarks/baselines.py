"""Queries and commands beside their baselines, on one ledger of simulated runs.

python benchmarks/baselines.py [--runs 1000]
"""

import argparse
import compileall
import inspect
import subprocess
import sys
import tempfile
from datetime import datetime
from functools import partial
from json import loads
from pathlib import Path
from statistics import median

import pyoxigraph
import rdflib
from made_up_runs import sentence, write_logs
from real_logs import report, seconds

from aiobr_graph import Ledger
from aiobr_graph.rdf.sparql.parameters import substitute
from aiobr_graph.text.names import PREFIXES

READERS = {
    PREFIXES["xsd"] + "integer": int,
    PREFIXES["xsd"] + "double": float,
    PREFIXES["xsd"] + "decimal": float,
    PREFIXES["xsd"] + "boolean": "true".__eq__,
    PREFIXES["xsd"] + "dateTime": datetime.fromisoformat,
    PREFIXES["rdf"] + "JSON": loads,
}
ABOUT_ONE_RUN = {("branches", "run"), ("describe", "node"), ("links-to", "node")}
OWN_QUERY = 'SELECT ?run ?goal { ?run aku:outcome "failure" ; aku:goal ?goal }'


def alternating(ours, baseline, rounds):
    """The median time of each, taken in turns so that both meet the same noise."""
    times = [(seconds(ours), seconds(baseline)) for _ in range(rounds)]
    return tuple(map(median, zip(*times, strict=True)))


def bare_rows(store, text):
    results = store.query(text, prefixes=PREFIXES, use_default_graph_as_union=True)
    if isinstance(results, pyoxigraph.QueryTriples):
        triples = results.serialize(format=pyoxigraph.RdfFormat.N_TRIPLES)
        return rdflib.Graph().parse(data=triples, format="nt")
    names = [variable.value for variable in results.variables]
    return [dict(zip(names, map(bare_value, row), strict=True)) for row in results]


def bare_value(term):
    if isinstance(term, pyoxigraph.Literal):
        return READERS.get(term.datatype.value, str)(term.value)
    return term and term.value


def measure_queries(ledger, folder):
    ledger.export(folder / "export.nq")
    bare = pyoxigraph.Store(folder / "loaded")
    bare.bulk_load(path=folder / "export.nq")
    bare.optimize()
    ledger.query(OWN_QUERY)
    with Ledger.open(folder / "ledger") as fresh:
        first = seconds(lambda: fresh.query(OWN_QUERY))
    print(f"{'the first query of a handle':58} {first * 1e3:10.2f}")
    run = ledger.runs(limit=1)[0].id
    cases = [("Ledger.query", OWN_QUERY, OWN_QUERY, {})]
    for named in ledger.queries():
        params = {name: run for name in named.parameters if (named.name, name) in ABOUT_ONE_RUN}
        text = substitute(named.text, dict.fromkeys(params, f"<{run}>"))
        cases.append((f"@{named.name}", f"@{named.name}", text, params))
    for label, ours, text, params in cases:
        work = partial(ledger.query, ours, params=params)
        rounds = max(3, min(50, int(0.5 / seconds(work))))
        times = alternating(work, partial(bare_rows, bare, text), rounds)
        if times[1] >= 0.001:
            report(label, *times, 1.5)


def measure_commands(folder, run):
    def process(*words):
        return lambda: subprocess.run(words, check=True, capture_output=True)

    # An installed package has its bytecode, as the baseline's packages have.
    compileall.compile_dir(Path(inspect.getfile(Ledger)).parents[1], quiet=1)
    aiobr = (Path(sys.executable).with_name("aiobr"), "--ledger", folder / "ledger")
    baseline = process(sys.executable, "-c", "import pyoxigraph, click")
    for words, goal in ((["world"], 2), (["recall", sentence(1)], 2), (["replay", run], 4)):
        process(*aiobr, *words)()
        report(f"aiobr {words[0]}", *alternating(process(*aiobr, *words), baseline, 21), goal)


def main(runs):
    print(f"{runs:,} simulated runs\n{'':58} {'ours':>10} {'baseline':>10}     ratio  goal")
    with tempfile.TemporaryDirectory() as name, Ledger.open(Path(name) / "ledger") as ledger:
        folder = Path(name)
        ledger.import_files(write_logs(folder / "logs.jsonl", range(runs)))
        for number in range(runs // 5):
            ledger.remember(sentence(number))
        ledger.evolve()
        # After `evolve` the handle has its view in memory, where the baseline is on disk.
        with Ledger.open(folder / "ledger") as on_disk:
            measure_queries(on_disk, folder)
        measure_commands(folder, ledger.runs(limit=1)[0].id)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    main(parser.parse_args().runs)
