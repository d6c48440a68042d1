"""Which lines of the brief each session was handed.

A hook leaves a note, since the session's run is not there yet. It joins the run once that is.
"""

import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from aiobr_graph.rdf.terms import AKU, iri
from aiobr_graph.state_folder import KEPT_SECONDS, State
from aiobr_graph.store.catalogue import is_run
from aiobr_graph.store.journal.transactions import Journal, Transaction
from aiobr_graph.store.trajectories import own_triples
from aiobr_graph.text.names import mint

_KIND = "handed"


def note(journal: Journal, session: str, lines: Iterable[str]) -> None:
    """`session` is the run's own id, and `lines` the IRIs of lessons and Guards."""
    name = mint(journal.head().base, "run", session).rpartition("/")[2]
    with suppress(OSError):
        if text := "".join(f"{line}\n" for line in lines):
            State(journal.database.folder).file(_KIND, name).write_text(text, "utf-8")


def record(journal: Journal) -> None:
    """Write each note whose run has come, and forget those whose run never did."""
    for file in State(journal.database.folder).files(_KIND):
        run = f"{journal.head().base}run/{file.name}"
        with suppress(OSError):
            if is_run(journal, run):
                journal.write(partial(_amend, run, file))
                file.unlink()
            elif time.time() - file.stat().st_mtime > 3 * KEPT_SECONDS:
                file.unlink()


def _amend(run: str, file: Path, transaction: Transaction) -> None:
    base, held = transaction.head().base, own_triples(transaction, run)
    # A line that a full disk cut short names nothing.
    lines = file.read_text("utf-8", "replace").split("\n")[:-1]
    triples = [(f"<{run}>", AKU.handed, iri(line)) for line in lines if line.startswith(base)]
    if held and (added := [triple for triple in dict.fromkeys(triples) if triple not in held]):
        transaction.append("amend", run, run, added=added)
