"""What hooks need of a ledger beyond its public face."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.ledger import Ledger as Ledger
from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.rdf import terms
from aiobr_graph.store import graphs
from aiobr_graph.store.backends import sqlite_connections
from aiobr_graph.store.journal.transactions import Journal
from aiobr_graph.text.names import mint

with lazy_imports():
    from aiobr_graph.files import sources
    from aiobr_graph.importers import readers, record_index
    from aiobr_graph.model import projections
    from aiobr_graph.rules.guard import call_shapes

_OPENING_LINES = 50


def open_briefly(folder: Path, seconds: float) -> Ledger:
    """From then on this process gives up on a lock after so long.

    Unlike `Ledger.open`, it does not stop to clear the files after another's erasure.
    """
    sqlite_connections.LOCK_WAIT_SECONDS = seconds
    return Ledger(Journal.open(folder, create=False), str(folder.absolute()), None)


def erased_runs(ledger: Ledger, ids: Iterable[str]) -> set[str]:
    """Those of these runs' own ids whose runs were erased."""
    base = ledger._journal.head().base
    named = {mint(base, "run", name): name for name in ids}
    return {named[run] for run in ledger._journal.erased(list(named))}


def require_writable(ledger: Ledger) -> None:
    """Take the write lock and write nothing."""
    with ledger._journal.database.transaction():
        pass


def catch_up(ledger: Ledger) -> None:
    ledger._catch_up()


def erasable_folder(ledger: Ledger) -> Path:
    """A folder that the next erasure deletes. On a full disk it may not be there."""
    head = ledger._journal.head()
    with suppress(OSError):
        (ledger._journal.make_view_folder(head) / "hooks").mkdir(exist_ok=True)
    return ledger._journal.view_folder(head) / "hooks"


def handout(ledger: Ledger) -> dict[str, Any]:
    """The lessons about errors, when each Guard can apply, and the settings for redaction."""
    handbook, settings = ledger._handbooks.current(), ledger._journal.settings()
    entries = []
    # A fault in the user's own Guards stops every check, but need not stop the fixes.
    with suppress(UnreadableError):
        entries = ledger._checker.entries(handbook)
    return {
        "guards": [
            {
                "id": entry.guard.id,
                "trigger": entry.guard.trigger,
                "refuses": entry.guard.approval == "approved",
                "needs": entry.needs,
                "recalls": call_shapes.reads_the_run(entry.shape),
            }
            for entry in entries
            if entry.guard.approval != "rejected"
        ],
        "lessons": [
            {
                "id": lesson.id,
                "trigger": lesson.trigger,
                "kind": (lesson.error_kind or "").lower(),
                "content": lesson.content,
            }
            for lesson in handbook.lessons
        ],
        "redaction": {"patterns": settings.redact_patterns, "enabled": settings.redact},
    }


def has_erased(ledger: Ledger) -> bool:
    return bool(ledger._journal.head().erased)


def ever_held(ledger: Ledger, texts: Iterable[str]) -> set[str]:
    """Those of the texts that a memory, a lesson, a Guard or an approval here has had."""
    journal = ledger._journal
    names = (graphs.OBSERVATIONS, graphs.LESSONS, graphs.GUARD, graphs.APPROVALS)
    entries = (entry for name in names for entry in journal.entries(graph=journal.graph(name)))
    held = b"".join(entry.payload or b"" for entry in entries)
    return {text for text in texts if terms.text(text)[1:-1].encode() in held}


def error_lessons(ledger: Ledger) -> tuple[projections.LessonSummary, ...]:
    return ledger._handbooks.current().lessons


def history_in(ledger: Ledger, log: Path, format: str) -> Iterator[dict[str, Any]]:
    """The cues and the ended steps of a log's own run, in order. Nothing is stored.

    What a fork has copied from a run that was erased is left out.
    """
    erased = record_index.RecordIndex(ledger._journal, erased_only=True)
    runs = list(readers.read_log(sources.one_source(log), format=format, index=erased))
    for run in ([run for run in runs if run.forked or not run.parent_id] or runs)[-1:]:
        for step in run.steps:
            yield from [{"cue": step.cue}] * bool(step.cue)
            if step.status != "unknown":
                failed = step.status == "error"
                end = {"error": step.error or ""} if failed else {"result": step.result}
                call = {"trigger": step.trigger, "arguments": step.arguments}
                yield {"status": step.status, **call, **end}
        yield from [{"cue": run.closing_cue}] * bool(run.closing_cue)


def opening_lines(log: Path) -> Iterator[bytes]:
    """Its first lines, unpacked if it is compressed."""
    with sources.one_source(log).content() as stream:
        yield from islice(stream, _OPENING_LINES)
