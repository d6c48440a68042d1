"""What the commands that import share: the options for logs, and a display of progress."""

import functools
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from aiobr_graph.cli.opening import ledger_location
from aiobr_graph.cli.output import notify, one_line
from aiobr_graph.model.changes import ImportReport
from aiobr_graph.model.errors import AiobrError
from aiobr_graph.model.imports import LabelSources

_SECONDS_BETWEEN_LINES = 5
_OPTIONS = (
    click.option(
        "--outcome-from",
        metavar="SOURCE",
        help="Where each run's outcome is: FILE[:FIELD] (JSON beside each log, or a CSV or JSON "
        "table), folder:N (the Nth folder above the log) or name (the log's).",
    ),
    click.option("--task-from", metavar="SOURCE", help="Where each run's task is, likewise."),
    click.option(
        "--match",
        multiple=True,
        metavar="COLUMN",
        help="A column by which a table names runs; may be repeated. Default: detected.",
    ),
)


def label_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that say where outcomes and tasks are. The command takes them as `labels`."""

    @functools.wraps(command)
    def with_labels(
        outcome_from: str | None, task_from: str | None, match: tuple[str, ...], **others: Any
    ) -> Any:
        labels = LabelSources(outcome=outcome_from, task=task_from, match=match)
        return command(labels=labels, **others)

    return functools.reduce(lambda inner, option: option(inner), reversed(_OPTIONS), with_labels)


def import_paths(paths: Sequence[str], **options: Any) -> tuple[ImportReport, list[AiobrError]]:
    """Import into the command's ledger, past bad files. Gives the report and their errors."""
    from aiobr_graph.ledger import first_import

    errors: list[AiobrError] = []
    with showing_progress() as show:
        location = ledger_location()
        report = first_import.import_into(location, paths, errors.append, progress=show, **options)
    return report, errors


@contextmanager
def showing_progress() -> Iterator[Callable[[str, int, int | None], None]]:
    """A bar on a terminal. In a log, a line for each stage and every few seconds."""

    if not sys.stderr.isatty():
        yield _progress_lines()
        return
    from rich import console, progress

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        console=console.Console(stderr=True),
        transient=True,
    ) as bar:
        task = bar.add_task("Reading", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=one_line(stage), completed=done, total=total
        )


def _progress_lines() -> Callable[[str, int, int | None], None]:
    last = -float("inf")

    def show(stage: str, done: int, total: int | None) -> None:
        nonlocal last
        if done == total or time.monotonic() - last > _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            count = f": {done:,}" if done else ""
            notify(f"{one_line(stage)}{count}" + (f" of {total:,}" if total else "…"))

    return show
