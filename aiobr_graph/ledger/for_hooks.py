"""What hooks need of a ledger beyond its public face."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.ledger import Ledger as Ledger
from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.store.backends import sqlite_connections

with lazy_imports():
    from aiobr_graph.files import sources
    from aiobr_graph.importers import readers
    from aiobr_graph.model import projections
    from aiobr_graph.rules.guard import call_shapes

_OPENING_LINES = 50


def open_briefly(folder: Path, seconds: float) -> Ledger:
    """From then on this process gives up on a lock after so long."""
    sqlite_connections.LOCK_WAIT_SECONDS = seconds
    return Ledger.open(folder, create=False)


def require_writable(ledger: Ledger) -> None:
    """Take the write lock and write nothing."""
    ledger._journal.write(lambda transaction: None)


def catch_up(ledger: Ledger) -> None:
    ledger._catch_up()


def erasable_folder(ledger: Ledger) -> Path:
    """A folder that the next erasure deletes."""
    folder = ledger._journal.view_folder(ledger._journal.head()) / "hooks"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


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


def error_lessons(ledger: Ledger) -> tuple[projections.LessonSummary, ...]:
    return ledger._handbooks.current().lessons


def history_in(log: Path, format: str) -> Iterator[dict[str, Any]]:
    """The cues and the ended steps of a log's own run, in order. Nothing is stored."""
    runs = list(readers.read_log(sources.one_source(log), format=format))
    for run in ([run for run in runs if not run.parent_id] or runs)[-1:]:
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
