"""Keep a small ledger of the present format, from simulated data: python -m tests.formats.make

Run it once, when a format version is new. What it made for earlier versions never changes.
"""

import gzip
import json
import tempfile
from pathlib import Path

from aiobr_graph import Ledger
from aiobr_graph.store.backends.database import FORMAT_VERSION
from tests.formats.answers import answers
from tests.ledgers import chat, document, tamper, write_json

RULE = "CONSTRUCT { ?run <https://example.org/failed> true } { ?run aku:outcome 'failure' }"


def remember(ledger):
    ledger.remember("The port is 80", key="port")
    ledger.retract(ledger.remember("The port is closed on Sundays"), reason="A rumour")
    for _ in range(2):
        ledger.remember("The port is 443", key="port", confidence=0.8)
    ledger.remember("Never refund twice, says CORP-123456", kind="rule")
    ledger.remember("顾客喜欢简短的回答", kind="preference", decay="linear", half_life=50)


def record(ledger):
    for number in range(3):
        with ledger.run("Refund an order", task=f"t{number}", agent="a", tags=["x"]) as run:
            run.step("find", arguments={"order": number}, result={"total": 9.5}, cue="Please")
            run.step("refund", result="done " * (1 if number else 300))
            run.finish("success", reward=1, tokens=70)
        with ledger.run("Refund an order", values={"open": True}, parent=run) as run:
            run.step("refund", error="The order is unknown")
            run.finish("failure")
    with ledger.run("Refund an order", id="erased") as run:
        run.step("refund", error="The order is unknown")
        run.finish("failure")
    ledger.run("Refund my order", scope="u1").step("refund", cancelled_by="user", feedback="No")
    ledger.run("To be retracted", id="retracted").step("find")
    ledger.retract("retracted", reason="A trial")


def bring_in(ledger, folder):
    calls = [("find", {"order": 7}, '{"total": 3}'), ("refund", {}, "done")]
    for length in (1, 2):
        log = chat("Refund order 7", *calls[:length], id="logged")
        ledger.import_files(write_json(folder / "log.json", log))
    ledger.label(ledger.runs()[0], "success")
    for name in ("moved", "bare"):
        step = {"@id": f"ex:{name}", "@type": "Transition", "trigger": "wait"}
        step |= {"source": {"@id": f"ex:{name}0"}, "target": {"@id": f"ex:{name}1"}}
        ledger.import_files(document(folder / "step.jsonld", step | {"transitionType": "action"}))
    run = {"@id": "ex:run", "@type": "Trajectory", "outcome": "unknown"}
    ledger.import_files(document(folder / "run.jsonld", run | {"step": {"@id": "ex:moved"}}))


def fill(ledger, folder):
    ledger.config(artifact_bytes=1024, redact_patterns=[r"CORP-\d{6}"])
    remember(ledger)
    record(ledger)
    bring_in(ledger, folder)
    (folder / "rules").mkdir()
    (folder / "rules" / "failed.rq").write_text(RULE)
    ledger.evolve()
    ledger.config(redact_patterns=[r"CORP-\d{6}", "Sundays"])
    assert ledger.redact().entries
    ledger.erase("erased")
    ledger.erase(ledger.remember("To be erased"))
    ledger.reject(ledger.skills()[0])
    ledger.approve(ledger.skills()[0])
    ledger.world(bump=100)
    assert ledger.evolve().problems == ()


def main():
    kept = Path(__file__).parent / str(FORMAT_VERSION)
    kept.mkdir()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Ledger.open(folder) as ledger:
            fill(ledger, folder)
            expected = json.dumps(answers(ledger), indent=1, ensure_ascii=False)
        tamper(folder, "VACUUM")
        journal = (folder / "journal.sqlite").read_bytes()
    assert folder.name.encode() not in journal
    (kept / "journal.sqlite.gz").write_bytes(gzip.compress(journal, mtime=0))
    (kept / "answers.json").write_text(expected + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
