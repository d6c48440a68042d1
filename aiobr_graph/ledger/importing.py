"""Sending files and spans to the importer that reads them."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from aiobr_graph.importers import pipeline, readers
from aiobr_graph.model.changes import ImportReport, LabelSources
from aiobr_graph.model.errors import AiobrError, UsageError
from aiobr_graph.store.journal.transactions import Journal

File = str | os.PathLike[str]


class Importing:
    """`release` lets go of the views, which a restore outdates."""

    def __init__(self, journal: Journal, release: Callable[[], None]) -> None:
        self._journal, self._release = journal, release
        self._tails: dict[str, Any] = {}

    def files(
        self,
        files: Sequence[File] | pipeline.Inputs,
        *,
        format: str | None = None,
        agent: str | None = None,
        tags: Sequence[str] = (),
        labels: LabelSources | None = None,
        restore: bool = False,
        progress: Callable[[str, int, int | None], None] | None = None,
        on_error: Callable[[AiobrError], None] | None = None,
        **linked: Any,
    ) -> ImportReport:
        if format is not None and format not in (
            known := (*readers.format_names(), *pipeline.LINKED_FORMATS)
        ):
            raise UsageError(f"{format} is not a format; there are {', '.join(known)}")
        labels = labels or LabelSources()
        if restore:
            assert isinstance(files, Sequence)
            if len(files) != 1 or agent or tags or labels != LabelSources():
                raise UsageError("a restore takes one export, and no agent, tag, outcome or task")
            from aiobr_graph.importers.linked import restore as restoring

            self._release()
            return restoring.restore_export(self._journal, files[0], format=format)
        options = pipeline.ImportOptions(
            format=format,
            agent=agent,
            tags=tags,
            labels=labels,
            linked=linked,
            progress=progress or (lambda stage, done, total: None),
        )
        inputs = pipeline.Inputs(files) if isinstance(files, Sequence) else files
        importing = pipeline.Import(self._journal, inputs, options)
        report = importing.run()
        if on_error is None and importing.errors:
            for other in importing.errors[1:]:
                importing.errors[0].add_note(str(other))
            raise importing.errors[0]
        for error in importing.errors:
            assert on_error is not None
            on_error(error)
        return report

    def otlp(self, body: bytes, format: str, signal: str) -> ImportReport:
        from aiobr_graph.importers.otel import ingest

        if format not in ("protobuf", "json") or signal not in ("traces", "logs"):
            raise UsageError("the format is protobuf or json, and the signal traces or logs")
        return ingest.ingest(self._journal, body, format, signal, self._tails)
