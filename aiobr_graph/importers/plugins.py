"""Importers from other packages, found through the entry-point group `aiobr_graph.importers`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from aiobr_graph.files.sources import Source
from aiobr_graph.importers.log_file import Notify
from aiobr_graph.model.errors import AiobrError, UnreadableError
from aiobr_graph.model.runs import RunRecord, Step

GROUP = "aiobr_graph.importers"


@dataclass(frozen=True)
class Plugin:
    """An entry point to an object with `detect(head: str)` and `read(text: TextIO)`."""

    entry: EntryPoint

    def claims(self, head: str, notify: Notify) -> bool:
        """Whether the start of a file is in its format. False if the plug-in is broken."""
        try:
            return bool(self.entry.load().detect(head))
        except (Exception, SystemExit) as error:
            notify(f"Files not offered to {self._title}, which is broken", _described(error))
            return False

    def read(self, source: Source) -> Iterator[RunRecord]:
        """Its runs. Whatever it raises becomes an error that names it and the file."""
        try:
            with source.open() as text:
                for run in self.entry.load().read(text):
                    yield _checked(run)
        except AiobrError as error:
            if str(error).startswith(source.name):
                raise
            raise UnreadableError(f"{source.name}  {error}") from error
        except (Exception, SystemExit) as error:
            cause = f"{self._title} failed: {_described(error)}"
            raise UnreadableError(f"{source.name}  {cause}") from error

    @property
    def version(self) -> int:
        """Its `VERSION`, if it has one."""
        with suppress(Exception):
            return max(int(self.entry.load().VERSION), 0)
        return 0

    @property
    def _title(self) -> str:
        return f"the importer {self.entry.name} ({self.entry.value})"


@cache
def installed() -> dict[str, Plugin]:
    """The plug-ins by the names of their formats. None is imported until it is needed."""
    return {entry.name: Plugin(entry) for entry in entry_points(group=GROUP)}


def _checked(run: object) -> RunRecord:
    if not isinstance(run, RunRecord):
        raise TypeError(f"read() gave a {type(run).__name__}, not a RunRecord")
    if not (isinstance(run.id, str) and run.id):
        raise TypeError("a RunRecord's id must be text that is not empty")
    if not all(isinstance(step, Step) for step in run.steps):
        raise TypeError("a RunRecord's steps must be Steps")
    if not (isinstance(run.tags, tuple | list) and isinstance(run.earlier_ids, tuple | list)):
        raise TypeError("a RunRecord's tags and earlier_ids must be tuples")
    times = [run.started_at, run.ended_at]
    times += (time for step in run.steps for time in (step.started_at, step.ended_at))
    if not all(isinstance(time, datetime | None) for time in times):
        raise TypeError("times must be datetimes")
    return run


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
