"""Importing into a ledger that may not exist yet."""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from aiobr_graph.files.atomic import move_into_place
from aiobr_graph.importers.pipeline import Inputs
from aiobr_graph.ledger import Ledger
from aiobr_graph.model.changes import ImportReport
from aiobr_graph.model.errors import AiobrError, LedgerError


def import_into(
    location: str,
    files: Sequence[str | os.PathLike[str]],
    on_error: Callable[[AiobrError], None],
    **options: Any,
) -> ImportReport:
    """`Ledger.import_files`, which leaves no new ledger behind if every file is refused.

    A new ledger is filled under another name. Deleting it under its own could take it from a
    process that had opened it meanwhile.
    """
    inputs = files if options.get("restore") else Inputs(files)

    def fill(place: str | Path) -> tuple[ImportReport, list[AiobrError]]:
        errors: list[AiobrError] = []
        with Ledger.open(place) as ledger:
            return ledger._parts.importing.files(inputs, on_error=errors.append, **options), errors

    folder, done = Path(location).expanduser().absolute(), None
    if location and "://" not in location and not os.path.lexists(folder):
        home = next(above for above in folder.parents if os.path.lexists(above))
        draft = home / f".{folder.name}.{os.urandom(4).hex()}.draft"
        try:
            done = fill(draft)
            if done[0].files or not done[1]:
                folder.parent.mkdir(parents=True, exist_ok=True)
                move_into_place(draft, folder)
        except (OSError, LedgerError):
            # Another process was first, or the fault is told below under the ledger's own name.
            done = None
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    report, errors = done or fill(location)
    for error in errors:
        on_error(error)
    return report
