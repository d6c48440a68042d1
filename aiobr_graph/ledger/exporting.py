"""Exporting the ledger."""

from __future__ import annotations

import io
import os
from pathlib import Path
from typing import IO, Any, overload

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.ledger.core import Core
from aiobr_graph.model.errors import UsageError

with lazy_imports():
    from aiobr_graph.files import atomic
    from aiobr_graph.rdf import writing
    from aiobr_graph.store import exporting


class Exporting(Core):
    @overload
    def export(self, *, format: str = "nquads") -> str: ...

    @overload
    def export(self, file: str | os.PathLike[str] | IO[Any], *, format: str = "nquads") -> None: ...

    def export(
        self, file: str | os.PathLike[str] | IO[Any] | None = None, *, format: str = "nquads"
    ) -> str | None:
        """Everything, as `nquads`, `trig` or `jsonld`: to a path or a stream, or else as text.

        `import_files(file, restore=True)` makes the same ledger from it. `copy` also keeps the
        journal's history.
        """
        if format not in writing.WRITERS:
            raise UsageError(
                f"{format} is not a format of export; there are {', '.join(writing.WRITERS)}"
            )
        with self._journal.snapshot() as reader:
            pieces = writing.WRITERS[format](exporting.exported_graphs(reader))
            if file is None:
                return "".join(pieces)
            if isinstance(file, str | os.PathLike):
                with atomic.replacing(Path(file)) as stream:
                    stream.writelines(piece.encode() for piece in pieces)
            else:
                for piece in pieces:
                    file.write(piece if isinstance(file, io.TextIOBase) else piece.encode())
        return None
