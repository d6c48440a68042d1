"""What a ledger knows of an agent's open session, whose past the Guards need."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from aiobr_graph.advice.adviser import Adviser, Fields


def erased_sessions(adviser: Adviser, ids: Iterable[str]) -> set[str]:
    """Those of these runs' own ids whose runs were erased."""
    from aiobr_graph.text.names import mint

    base = adviser.journal.head().base
    named = {mint(base, "run", name): name for name in ids}
    return {named[run] for run in adviser.journal.erased(list(named))}


def require_recordable(adviser: Adviser) -> None:
    """Take the write lock and write nothing."""
    with adviser.journal.database.transaction():
        pass


def history_in(adviser: Adviser, log: Path, format: str) -> Iterator[Fields]:
    """The cues and the ended steps of a log's own run, in order. Nothing is stored.

    What a fork has copied from a run that was erased is left out.
    """
    from aiobr_graph.files.sources import one_source
    from aiobr_graph.importers.log_file import RecordIndex
    from aiobr_graph.importers.readers import read_log

    erased = RecordIndex(adviser.journal, erased_only=True)
    runs = list(read_log(one_source(log), format=format, index=erased))
    for run in ([run for run in runs if run.forked or not run.parent_id] or runs)[-1:]:
        for step in run.steps:
            if step.cue:
                yield {"cue": step.cue}
            if step.status != "unknown":
                failed = step.status == "error"
                end = {"error": step.error or ""} if failed else {"result": step.result}
                call = {"trigger": step.trigger, "arguments": step.arguments}
                yield {"status": step.status, **call, **end}
        if run.closing_cue:
            yield {"cue": run.closing_cue}
