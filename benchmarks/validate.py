"""`validate` against pyld then pyshacl, with the same shapes, on three kinds of simulated data.

python benchmarks/validate.py [--runs 1000] [--pages 460] [--datasets 1500]
"""

import argparse
import json
import random
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pyshacl
import rdflib
from pyld import jsonld

from aiobr_graph import validate
from aiobr_graph.files.package_data import resource_texts
from aiobr_graph.rdf.validation.shacl import our_shapes

CONTEXT = json.loads(resource_texts("ontology", ".jsonld")["context"])["@context"]
TOOLS = ("search", "get_order", "get_user", "refund", "notify")

# A vocabulary with as many terms as schema.org's, whose context documents name by its URL.
VOCABULARY = "https://terms.example/"
XSD = "http://www.w3.org/2001/XMLSchema#"
KINDS = [f"Kind{n}" for n in range(800)]
TEXTS, LINKS, DATES = ([f"{word}{n}" for n in range(700)] for word in ("text", "link", "date"))
LARGE_CONTEXT = {
    "@vocab": VOCABULARY,
    "v": VOCABULARY,
    **{name: {"@id": f"v:{name}"} for name in KINDS + TEXTS},
    **{name: {"@id": f"v:{name}", "@type": "@id"} for name in LINKS},
    **{name: {"@id": f"v:{name}", "@type": f"{XSD}date"} for name in DATES},
}
THEIR_SHAPES = f"""
@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix v: <{VOCABULARY}> . @prefix xsd: <{XSD}> .
v:Described sh:targetClass {", ".join(f"v:{kind}" for kind in KINDS[:20])} ;
  sh:property [ sh:path v:text0 ; sh:minCount 1 ; sh:datatype xsd:string ] ,
    [ sh:path v:link0 ; sh:maxCount 1 ; sh:nodeKind sh:IRI ] ,
    [ sh:path v:date0 ; sh:or ([ sh:datatype xsd:date ] [ sh:datatype xsd:dateTime ]) ] ,
    [ sh:path v:part ; sh:class v:Part ; sh:node v:Named ] .
v:Named sh:property [ sh:path v:text0 ; sh:minCount 1 ; sh:pattern "^[A-Z]" ] .
"""


@dataclass
class Work:
    title: str
    documents: list[dict[str, object]]
    shapes: str | None = THEIR_SHAPES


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


def thing(kind: str, rng: random.Random) -> dict[str, object]:
    """A node with the properties that the shapes check, and a few of the rest."""
    number = rng.randrange(10**9)
    return {
        "@type": kind,
        **{name: f"Some words on {name} of {number}" for name in ("text0", *rng.sample(TEXTS, 3))},
        **{name: f"https://data.example/{name}/{number}" for name in ("link0", rng.choice(LINKS))},
        "date0": f"20{rng.randint(10, 29)}-0{rng.randint(1, 9)}-1{rng.randint(0, 9)}",
    }


def described(rng: random.Random) -> dict[str, object]:
    parts = [thing("Part", rng) for _ in range(rng.randint(1, 3))]
    return thing(rng.choice(KINDS[:20]), rng) | {"part": parts}


def baseline(files: list[Path], shapes: str) -> tuple[bool, int]:
    """pyld processes a context that is tagged `static` once, and the shapes are parsed once."""

    def load(url: str, options: object = None) -> dict[str, object]:
        document = {"@context": LARGE_CONTEXT}
        return {"document": document, "documentUrl": url, "contextUrl": None, "tag": "static"}

    graph = rdflib.Graph().parse(data=shapes, format="turtle")
    options = {"format": "application/n-quads", "documentLoader": load}
    conforms, quads = True, 0
    for file in files:
        nquads = jsonld.to_rdf(json.loads(file.read_text()), options)
        data = rdflib.Dataset(default_union=True).parse(data=nquads, format="nquads")
        conforms &= pyshacl.validate(data, shacl_graph=graph, inplace=True)[0]
        quads += nquads.count("\n")
    return conforms, quads


def compare(work: Work, folder: Path) -> None:
    files = [folder / f"{number}.jsonld" for number in range(len(work.documents))]
    for file, document in zip(files, work.documents, strict=True):
        file.write_text(json.dumps(document, indent=1))
    (context := folder / "context.json").write_text(json.dumps({"@context": LARGE_CONTEXT}))
    (shapes := folder / "shapes.ttl").write_text(work.shapes or our_shapes())
    options = {"shapes": shapes, "contexts": {VOCABULARY: context}} if work.shapes else {}
    start = time.process_time()
    report = validate(files, strict=True, **options)
    ours = time.process_time() - start
    conforms, quads = baseline(files, shapes.read_text())
    theirs = time.process_time() - start - ours
    if not (report and conforms):
        raise SystemExit(f"both must find that the data conforms:\n{report}\npyshacl: {conforms}")
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    print(
        f"{work.title:36}{megabytes:6.1f}{quads:9,}{theirs:11.2f}{ours:10.2f}{theirs / ours:7.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--pages", type=int, default=460)
    parser.add_argument("--datasets", type=int, default=1500)
    sizes, rng = parser.parse_args(), random.Random(0)
    runs = [trajectory(number, rng) for number in range(sizes.runs)]
    pages = [{"@context": VOCABULARY} | described(rng) for _ in range(sizes.pages)]
    datasets = [described(rng) | {"@id": f"urn:example:set/{n}"} for n in range(sizes.datasets)]
    catalogue = {"@context": VOCABULARY, "@graph": datasets}
    print(f"{'CPU seconds':36}{'MB':>6}{'quads':>9}{'libraries':>11}{'validate':>10}{'ratio':>7}")
    for work in (
        Work(f"{len(pages):,} small documents", pages),
        Work(f"a catalogue of {len(datasets):,} datasets", [catalogue]),
        Work(
            f"{len(runs):,} trajectories, our shapes", [{"@context": CONTEXT, "@graph": runs}], None
        ),
    ):
        with tempfile.TemporaryDirectory() as folder:
            compare(work, Path(folder))


if __name__ == "__main__":
    main()
