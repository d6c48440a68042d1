"""What many tests do with a ledger."""

import json
import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from aiobr_graph.files.compression import zstd
from aiobr_graph.store.journal import entries

AKU = "https://aiobn.com/schema/v1/"
LIMIT = """
@prefix aku: <https://aiobn.com/schema/v1/> .
@prefix sh: <http://www.w3.org/ns/shacl#> .
<urn:example:limit> a sh:NodeShape ; sh:targetClass aku:Call ; aku:concerns "refund" ;
    sh:property [ sh:path <urn:aiobr:argument:amount> ; sh:maxInclusive 500 ] .
"""


def record(ledger, *triggers, outcome="success", goal="Refund the order", **facts):
    with ledger.run(goal, **facts) as run:
        for trigger in triggers:
            run.step(trigger)
        run.finish(outcome)
    return run.id


def column(ledger, query, **options):
    return [next(iter(row.values())) for row in ledger.query(query, **options)]


def facts(ledger):
    """All that the runs and `link` say, less the ledger's address and the times of writing."""
    ledger.evolve(fit=False)
    rows = ledger.query("""SELECT ?s ?p ?o { GRAPH ?g { ?s ?p ?o }
        FILTER (CONTAINS(STR(?s), "/run/") && ?p != aku:worldVersion) }""")
    assert rows
    return {"{s} {p} {o}".format(**row).replace(ledger.world().base, "") for row in rows}


def tamper(folder, statement, *parameters):
    with closing(sqlite3.connect(Path(folder) / "journal.sqlite")) as database, database:
        return database.execute(statement, parameters).fetchall()


def files_holding(folder, text):
    """The files that hold the text, plain or in what is left of a compressed value."""
    # RocksDB may merge a live view's files at any moment, and then the new ones are to be read.
    while True:
        with suppress(FileNotFoundError):
            files = (file for file in Path(folder).rglob("*") if file.is_file())
            return [file.name for file in files if text.encode() in _unpacked(file.read_bytes())]


def _unpacked(data):
    pieces = [data]
    for frame in re.finditer(re.escape(entries.MARK + b"\x28\xb5\x2f\xfd"), data):
        with suppress(zstd.ZstdError):
            rest = memoryview(data)[frame.start() + len(entries.MARK) :][: 2**20]
            pieces.append(zstd.ZstdDecompressor().decompress(rest))
    return b"".join(pieces)


def write_json(path, value):
    path.write_text(json.dumps(value, indent=1), encoding="utf-8")
    return path


def document(path, *nodes):
    context = {"@vocab": AKU, "ex": "https://example.org/"}
    return write_json(path, {"@context": context, "@graph": list(nodes)})


def chat(goal, *calls, **fields):
    """An OpenAI chat log of calls given as (tool, arguments, result)."""
    messages = [{"role": "user", "content": goal}]
    for number, (name, arguments, result) in enumerate(calls):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": f"c{number}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": result})
    return {"messages": messages, **fields}


def fill(disk, *, leaving=0):
    with (disk / "filler").open("ab", buffering=0) as filler:
        with suppress(OSError):
            while filler.write(bytes(2**16)):
                pass
        filler.truncate(max(0, filler.tell() - leaving))
