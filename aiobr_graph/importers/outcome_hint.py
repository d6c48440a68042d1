"""Where a log gives no outcome, the skipped file near it that seems to have one."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from aiobr_graph.files.sources import Source
from aiobr_graph.importers.label_sources import Labeller, stem_of
from aiobr_graph.model.errors import AiobrError
from aiobr_graph.model.imports import LabelSources
from aiobr_graph.model.runs import RunRecord

_FILES_TRIED = 10
_LARGEST = 4 * 2**20
_TABLES = (".csv", ".tsv", ".json", ".jsonl")


def outcome_hint(run: RunRecord, log: Source, skipped: Sequence[Source]) -> str | None:
    """The file is only named, since it may judge something other than the run."""
    stem = stem_of(log.name)
    for file in islice(_tables_near(Path(log.name), skipped), _FILES_TRIED):
        own = file.name.startswith(f"{stem}.")
        source = "{name}" + file.name.removeprefix(stem) if own else file.name
        labeller = Labeller(LabelSources(outcome=source), (), lambda *_: None)
        with suppress(AiobrError, OSError):
            if file.stat().st_size <= _LARGEST and labeller.labels(run, log):
                flag = f"--outcome-from {shlex.quote(source)}"
                return f"{file} seems to give outcomes. To take them, add {flag}"
    return None


def _tables_near(log: Path, skipped: Sequence[Source]) -> Iterator[Path]:
    """The nearest first, and of those the one that is named after the log."""
    tables = [Path(each.name) for each in skipped if each.name.lower().endswith(_TABLES)]
    for folder in log.parents:
        there = (table for table in tables if table.parent == folder)
        yield from sorted(there, key=lambda table: not table.name.startswith(stem_of(log.name)))
