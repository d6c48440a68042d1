"""`validate` against pyld then pyshacl, with the same shapes, on simulated trajectories.

python benchmarks/validate.py [--runs 1000]
"""

import argparse
import json
import random
import tempfile
import time
from pathlib import Path

import pyshacl
import rdflib
from pyld import jsonld

from aiobr_graph import validate
from aiobr_graph.files.package_data import resource_texts
from aiobr_graph.rdf.validation.shacl import our_shapes

CONTEXT = json.loads(resource_texts("ontology", ".jsonld")["context"])["@context"]
TOOLS = ("search", "get_order", "get_user", "refund", "notify")


def trajectory(number: int, rng: random.Random) -> dict[str, object]:
    run, length = f"urn:example:run/{number}", rng.randint(3, 11)
    states = [
        {"@id": f"{run}/state/{n}", "@type": "State", "worldVersion": number * 20 + n}
        for n in range(length + 1)
    ]
    steps = [
        {
            "@id": f"{run}/step/{n}",
            "@type": "Transition",
            "source": f"{run}/state/{n - 1}",
            "target": f"{run}/state/{n}",
            "trigger": f"mcp://shop/{rng.choice(TOOLS)}",
            "transitionType": "action",
            "position": n,
            "status": "ok",
            "confidence": round(rng.random(), 3),
            "arguments": {"order": rng.randrange(10**6)},
            "result": {"total": rng.randrange(10**4), "paid": True},
            "delta": {"total": [None, rng.randrange(10**4)]},
        }
        for n in range(1, length + 1)
    ]
    head = {
        "@id": run,
        "@type": "Trajectory",
        "goal": f"Refund order {number}",
        "outcome": rng.choice(("success", "failure")),
        "step": [step["@id"] for step in steps],
    }
    return {"@id": run, "@graph": [head, *states, *steps]}


def baseline(file: Path) -> tuple[bool, int]:
    nquads = jsonld.to_rdf(json.loads(file.read_text()), {"format": "application/n-quads"})
    data = rdflib.Dataset(default_union=True).parse(data=nquads, format="nquads")
    shapes = rdflib.Graph().parse(data=our_shapes(), format="turtle")
    return pyshacl.validate(data, shacl_graph=shapes, inplace=True)[0], nquads.count("\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "runs.jsonld")
        graphs = [trajectory(number, rng) for number in range(runs)]
        file.write_text(json.dumps({"@context": CONTEXT, "@graph": graphs}, indent=1))
        start = time.process_time()
        report = validate(file, strict=True)
        ours = time.process_time() - start
        conforms, quads = baseline(file)
        theirs = time.process_time() - start - ours
    if not (report and conforms):
        raise SystemExit(f"both must find that the data conforms:\n{report}\npyshacl: {conforms}")
    print(f"{runs:,} simulated trajectories, {quads:,} quads, one JSON-LD file; CPU seconds")
    print(f"{'pyld then pyshacl':20}{theirs:8.2f}")
    print(f"{'validate':20}{ours:8.2f}   {theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
