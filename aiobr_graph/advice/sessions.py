"""What a ledger knows of an agent's open session, whose past the Guards need."""

import json
import marshal
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from aiobr_graph.advice.adviser import Adviser, Fields, SoFar

_LINES_BETWEEN_NOTES = 40
_CHECKED_BYTES = 4096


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


def history_in(adviser: Adviser, log: Path, format: str, after: int = 0) -> Iterator[Fields]:
    """The cues and the ended steps of a log's own run, `after` so many bytes. Nothing is stored.

    What a fork has copied from a run that was erased is left out.
    """
    from aiobr_graph.files.sources import one_source, text_source
    from aiobr_graph.importers.log_file import RecordIndex
    from aiobr_graph.importers.readers import read_log

    erased = RecordIndex(adviser.journal, erased_only=True)
    source = one_source(log)
    if after:
        with log.open("rb") as file:
            file.seek(after)
            source = text_source(source.name, file.read())
    runs = list(read_log(source, format=format, index=erased))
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


def parsed(lines: Iterable[bytes]) -> Iterator[Fields]:
    for line in lines:
        # A hook that was killed, or a full disk, leaves part of a line.
        with suppress(ValueError):
            yield json.loads(line)


def so_far_in(history: BinaryIO, note: Path | None) -> SoFar:
    """What a session knows from its history. The goal is the first thing that the user said.

    The `note` holds what it knew some lines earlier, so that only the last lines are read.
    """
    from aiobr_graph.files.atomic import drafting
    from aiobr_graph.model.json_values import as_json
    from aiobr_graph.model.runs import Step
    from aiobr_graph.rules.link.call import Call
    from aiobr_graph.rules.link.knowledge import Knowledge

    position, goal, cues, plain = _noted(history, note) or (0, None, [], {})
    known, count = Knowledge.from_plain(plain), 0
    history.seek(position)
    for text in filter(lambda text: text.endswith(b"\n"), history):
        position, count = position + len(text), count + 1
        for line in parsed([text]):
            if "trigger" in line:
                known.take(Call.unstored(Step(**line)), as_json(line.get("result")))
                cues = []
            elif cue := line.get("cue"):
                known.hear(cue)
                goal, cues = goal or cue, [*cues, cue]
    if note and count >= _LINES_BETWEEN_NOTES:
        data = marshal.dumps((goal, cues, known.as_plain()))
        with suppress(OSError), drafting(note, durable=False) as file:
            file.write(b"%d %d\n" % (position, _checksum(history, position, data)) + data)
    return goal, known, "\n\n".join(cues) or None


def _noted(history: BinaryIO, note: Path | None) -> tuple[Any, ...] | None:
    with suppress(OSError, ValueError):
        head, _, data = (note.read_bytes() if note else b"").partition(b"\n")
        position, checksum = map(int, head.split())
        if checksum == _checksum(history, position, data):
            return position, *marshal.loads(data)
    return None


def _checksum(history: BinaryIO, position: int, data: bytes) -> int:
    """Of a note, with the end of the lines that it covers and the code that wrote it."""
    from aiobr_graph.files.package_data import code_stamp

    start = history.seek(max(position - _CHECKED_BYTES, 0))
    end = zlib.crc32(history.read(position - start), code_stamp() ^ sys.hexversion)
    return zlib.crc32(data, end)
