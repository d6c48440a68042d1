"""The Guards and the lessons about errors, read from the journal or from the cache."""

import hashlib
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from aiobr_graph.advice import cache
from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.model.guards import Fix, Guard
from aiobr_graph.model.projections import LessonSummary
from aiobr_graph.rdf.terms import AKU, value_of
from aiobr_graph.rules.guard.call_shapes import GuardShape, needed_facts, read_guards, reads_the_run
from aiobr_graph.rules.lessons import read_lessons
from aiobr_graph.store import graphs, own_files
from aiobr_graph.store.catalogue import withdrawn_lessons
from aiobr_graph.store.journal.transactions import Journal, Reader


class Stored(NamedTuple):
    """`guards` are the learned ones, then the user's own. `folder` goes at the next erasure."""

    folder: Path
    summary: cache.Summary
    guards: tuple[GuardShape, ...]
    lessons: tuple[LessonSummary, ...]


def current(journal: Journal, held: Stored | None, stamps: list[str]) -> Stored:
    """`held` again if nothing behind it has changed. `stamps` were taken before this call."""
    files, problem = own_files.in_use_or_problem(journal, "guards")
    with journal.snapshot() as reader:
        head = reader.head()
        state = [*_state(reader), problem, hashlib.sha256(repr(files).encode()).hexdigest()]
        if held and held.summary["state"] == state:
            return held
        folder = journal.view_folder(head)
        cached = cache.read(folder, lines=2)
        is_current = bool(cached and cached[0]["state"] == state)
        if cached and is_current:
            summary, details = cached
        else:
            placed = {own_files.place_of(journal, name): data for name, data in files.items()}
            summary, details = _read(reader, placed, state, problem)
    if not is_current or (stamps and stamps != summary["stamps"]):
        summary["stamps"] = stamps
        with suppress(OSError):
            cache.write(journal.make_view_folder(head), summary, details)
        if journal.head().generation != head.generation:
            cache.delete(folder)
    guards, lessons = details
    return Stored(folder, summary, tuple(map(_guard, guards)), tuple(map(_lesson, lessons)))


def _state(reader: Reader) -> list[Any]:
    head = reader.head()
    last = "SELECT hash FROM entries WHERE graph = ? ORDER BY seq DESC LIMIT 1"
    names = (graphs.GUARD, graphs.LESSONS, graphs.APPROVALS)
    hashes = [row[0] for name in names for row in reader.sql.rows(last, (reader.graph(name),))]
    return [*hashes, head.erased, head.configured, len(withdrawn_lessons(reader))]


def _read(
    reader: Reader, files: dict[str, bytes], state: list[Any], problem: str | None
) -> tuple[cache.Summary, Any]:
    guards = read_guards(reader.triples(reader.graph(graphs.GUARD)))
    if files:
        from aiobr_graph.rules.guard import user_guards

        try:
            guards += [each for file in files.items() for each in user_guards.read(*file)]
        except UnreadableError as error:
            problem = str(error)
    rulings = reader.triples(reader.graph(graphs.APPROVALS))
    approvals = {value_of(s): value_of(o) for s, p, o in rulings if p == AKU.approval}
    guards = [
        GuardShape(replace(guard, approval=approvals.get(guard.id)), shape)
        for guard, shape in guards
    ]
    lessons = [each for each in read_lessons(reader) if each.error_kind]
    settings = reader.settings()
    summary = cache.Summary(
        state=state,
        stamps=[],
        guards=[_entry(*each) for each in guards if each.guard.approval != "rejected"],
        lessons=[
            cache.LessonEntry(
                id=each.id,
                trigger=each.trigger,
                kind=(each.error_kind or "").lower(),
                content=each.content,
            )
            for each in lessons
            if each.fix
        ],
        redaction={"patterns": settings.redact_patterns, "enabled": settings.redact},
        problem=problem,
    )
    return summary, [[(asdict(guard), shape) for guard, shape in guards], [*map(asdict, lessons)]]


def _entry(guard: Guard, shape: Any) -> cache.GuardEntry:
    return cache.GuardEntry(
        id=guard.id,
        trigger=guard.trigger,
        refuses=guard.approval == "approved",
        needs=[] if guard.file else needed_facts(shape),
        reads_the_run=reads_the_run(shape),
    )


def _guard(stored: Any) -> GuardShape:
    fields, shape = stored
    guard = Guard(**fields | {"evidence": tuple(fields["evidence"])})
    return GuardShape(guard, tuple(map(tuple, shape)))


def _lesson(fields: dict[str, Any]) -> LessonSummary:
    fix = fields["fix"] and Fix(**fields["fix"] | {"steps": tuple(fields["fix"]["steps"])})
    return replace(LessonSummary(**fields), avoid=(), fix=fix)
