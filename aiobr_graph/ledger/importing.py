"""Importing logs and linked data."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.ledger.core import Core
from aiobr_graph.model.errors import AiobrError, UsageError
from aiobr_graph.model.imports import LabelSources

with lazy_imports():
    from aiobr_graph import _public as api
    from aiobr_graph.importers import pipeline, readers
    from aiobr_graph.importers.linked import restore as restoring
    from aiobr_graph.importers.otel import ingest


File = str | os.PathLike[str]


class Importing(Core):
    def import_files(
        self,
        *files: File | Iterable[File],
        format: str | None = None,
        agent: str | None = None,
        tags: Iterable[str] = (),
        labels: LabelSources | None = None,
        restore: bool = False,
        advance_clock: bool = False,
        contexts: Mapping[str, File] | None = None,
        fetch_contexts: bool = False,
        base: str | None = None,
        graph: str | None = None,
        progress: Callable[[str, int, int | None], None] | None = None,
        on_error: Callable[[AiobrError], None] | None = None,
    ) -> api.ImportReport:
        """Import files, folders or `-`. Each file goes in whole or not at all, and only once.

        The format is detected unless `format` names it. The good files go in even if others are
        bad: then the first error is raised, with the others as notes, unless `on_error` takes
        them. `labels` says where the runs' outcomes and tasks are. `restore` fills an empty ledger
        from an export. `advance_clock` allows linked data to move the clock far ahead. `contexts`
        maps JSON-LD context URLs to files, and `fetch_contexts` allows the network. `progress` is
        told the stage, the count and the total. `base` resolves relative IRIs. RDF of other
        vocabularies replaces the graph that is named for its file, or by `graph`.
        """
        paths = [p for f in files for p in ([f] if isinstance(f, str | os.PathLike) else f)]
        if graph is not None and (len(paths) != 1 or os.path.isdir(paths[0]) or not graph):  # noqa: PTH112
            raise UsageError("a graph needs a name and one file")
        return self._import(
            paths,
            format=format,
            agent=agent,
            tags=[tags] if isinstance(tags, str) else list(tags),
            labels=labels,
            restore=restore,
            progress=progress,
            on_error=on_error,
            advance_clock=advance_clock,
            contexts=contexts,
            fetch_contexts=fetch_contexts,
            base=base,
            graph=graph,
        )

    def import_otlp(
        self, body: bytes, *, format: str = "protobuf", signal: str = "traces"
    ) -> api.ImportReport:
        """Take one OTLP export request, in `protobuf` or `json`, of `traces` or `logs`.

        Its spans are durable on return. A trace may come in any number of requests and any order,
        and a span that is sent again adds nothing. `passed_over` counts the rejected spans.
        """
        if format not in ("protobuf", "json") or signal not in ("traces", "logs"):
            raise UsageError("the format is protobuf or json, and the signal traces or logs")
        return ingest.ingest(self._journal, body, format, signal)

    def _import(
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
    ) -> api.ImportReport:
        if format is not None and format not in (
            known := (*readers.format_names(), *pipeline.LINKED_FORMATS)
        ):
            raise UsageError(f"{format} is not a format; there are {', '.join(known)}")
        labels = labels or LabelSources()
        if restore:
            assert isinstance(files, Sequence)
            if len(files) != 1 or agent or tags or labels != LabelSources():
                raise UsageError("a restore takes one export, and no agent, tag, outcome or task")
            self._parts.release()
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
