"""Simulated ledgers to publish, and ways to read what was published."""

import threading
from contextlib import contextmanager
from functools import partial
from html.parser import HTMLParser
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from aiobr_graph import (
    Argument,
    Deviation,
    Fact,
    Procedure,
    ProcedureStep,
    SkillGuard,
    StepError,
    Variant,
)
from aiobr_graph.rdf.terms import ntriples
from aiobr_graph.skills.triples import procedure_triples
from tests.rules.compress.worlds import record, refund, run

BASE = "https://example.org/team/skills/"
MARKUP = (
    "</script><!--<script>alert(1)</script><img src=x>\"'&amp;\ue000\u202e\x1b\n退款" + "w" * 90
)


def approve_all(ledger):
    return [ledger.approve(skill) for skill in ledger.skills()]


def fill(ledger):
    """Two approved Skills, with arguments, an error and a deviation between them."""
    pings = [*[run("ping pong")] * 4, run("ping pong! pong"), run("ping quit", "failure")]
    record(ledger, [*map(refund, range(7)), *pings])
    ledger.compress()
    return approve_all(ledger)


def procedure_of(text, **fields):
    """A procedure with this text in every place that holds any."""
    arguments = (
        Argument(name=text, types=(text,), source="constant", value={text: [1.0, 2**70]}),
        Argument(name=text, source="result", trigger=text, path=(text,)),
    )
    step = ProcedureStep(
        trigger=text,
        arguments=arguments,
        effects=(Fact(key=text, value=text),),
        errors=(StepError(pattern=text, runs=2, recovered=1, recovery=(text,), advice=text),),
    )
    whole = {
        "name": text,
        "description": text,
        "goal_words": (text,),
        "guards": (SkillGuard(id="guard/0", kind="outcome", condition=text, calls=3, runs=2),),
        "preconditions": (Fact(key=text),),
        "steps": (step, ProcedureStep(trigger=text, optional=True, usual=False, loops_to=1)),
        "variants": (Variant(triggers=(text,), support=3),),
        "deviations": (Deviation(after=(text,), trigger=text, failures=1),),
        "support": 3,
    }
    return Procedure(**(whole | fields))


def bring(ledger, folder, procedure, iri="https://example.net/theirs"):
    """Import another writer's Skill, and approve it."""
    file = folder / "theirs.nt"
    file.write_text(ntriples(procedure_triples(iri, procedure)), encoding="utf-8")
    ledger.import_files(file)
    return ledger.approve(iri)


def contents(folder):
    """Everything below the folder by its path: a file's bytes, or None for a folder."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.data = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.cdata_elem == "script":
            self.data += data

    def values(self, name, **having):
        fitting = (each for _, each in self.elements if having.items() <= each.items())
        return [each[name] for each in fitting if name in each]


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def file_server(folder):
    """What `python -m http.server` runs, on the loopback address. Gives its URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
