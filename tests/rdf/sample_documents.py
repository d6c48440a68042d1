"""Small documents, and short ways to read and check them."""

import json

from aiobr_graph.files.sources import text_source
from aiobr_graph.rdf.documents import read_document
from aiobr_graph.rdf.validation.conformance import check_document

NAMESPACE = "https://aiobn.com/schema/v1/"
CONTEXT = {"aku": NAMESPACE}
TURTLE = f"@prefix aku: <{NAMESPACE}> .\n"


def transition(number=1, **changes):
    return {
        "@id": f"urn:x:t{number}",
        "@type": "aku:Transition",
        "aku:transitionType": "action",
        "aku:trigger": "search",
        "aku:source": f"urn:x:s{number - 1}",
        "aku:target": f"urn:x:s{number}",
    } | {f"aku:{name}": value for name, value in changes.items()}


def state(number):
    return {"@id": f"urn:x:s{number}", "@type": "aku:State", "aku:worldVersion": 10 + number}


def document(*nodes):
    return {"@context": CONTEXT, "@graph": list(nodes)}


def run(*numbers):
    steps = [f"urn:x:t{number}" for number in numbers]
    return {"@id": "urn:x:run", "@type": "aku:Trajectory", "aku:step": steps}


def run_document():
    steps = [transition(n, confidence=0.5, delta={"docs": [n, None]}) for n in (1, 2)]
    return document(run(1, 2), *steps, *map(state, range(3)))


def read(data, name="doc", **options):
    written = data if isinstance(data, str | bytes) else json.dumps(data, indent=1)
    return read_document(text_source(name, written), **options)


def findings(data, severity="error", **options):
    return [each for each in check_document(read(data), **options) if each.severity == severity]
