"""`aiobr import` and `validate`, and the parts of importing that `aiobr report` shares."""

import functools
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import click

from aiobr_graph.cli import exit_status
from aiobr_graph.cli.opening import ledger_location
from aiobr_graph.cli.output import complain, formats_option, notify, one_line, print_json, say
from aiobr_graph.files.context_folder import context_files
from aiobr_graph.model.changes import ImportReport, LabelSources
from aiobr_graph.model.errors import AiobrError
from aiobr_graph.text.phrasing import counted

_SECONDS_BETWEEN_LINES = 5
_LABEL_OPTIONS = (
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


def _files_by_url(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    files: dict[str, Any] = {}
    for each in given:
        # A URL may hold `=` too, so the last one divides.
        url, _sign, file = each.rpartition("=")
        if Path(each).is_dir():
            files = context_files(each) | files
        elif url and file:
            files[url] = file
        else:
            raise click.BadParameter(f"{each!r} is neither a folder nor URL=FILE")
    return files


_context_option = click.option(
    "--context",
    "contexts",
    metavar="FOLDER|URL=FILE",
    multiple=True,
    callback=_files_by_url,
    help="Read JSON-LD contexts from a folder that `aiobr fetch` filled, or one from FILE.",
)
_fetch_contexts_option = click.option(
    "--fetch-contexts", is_flag=True, help="Let JSON-LD contexts come from the network."
)
_base_option = click.option("--base", metavar="IRI", help="Resolve relative IRIs against this one.")


def label_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that say where outcomes and tasks are. The command takes them as `labels`."""

    @functools.wraps(command)
    def with_labels(
        outcome_from: str | None, task_from: str | None, match: tuple[str, ...], **others: Any
    ) -> Any:
        labels = LabelSources(outcome=outcome_from, task=task_from, match=match)
        return command(labels=labels, **others)

    for option in reversed(_LABEL_OPTIONS):
        option(with_labels)
    return with_labels


def import_paths(
    paths: Sequence[str | PathLike[str]], **options: Any
) -> tuple[ImportReport, list[AiobrError]]:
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
            count = f": {done:,}" if done or total else ""
            notify(f"{one_line(stage)}{count}" + (f" of {total:,}" if total else "…"))

    return show


@click.command("import")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--from", "format", metavar="FORMAT", help="The format. Default: detected.")
@click.option("--agent", help="The agent that made these runs.")
@click.option("--tag", "tags", multiple=True, help="A tag for these runs; may be repeated.")
@label_options
@click.option("--restore", is_flag=True, help="Fill an empty ledger from an export.")
@click.option("--advance-clock", is_flag=True, help="Let linked data move the clock far ahead.")
@click.option(
    "--graph", metavar="NAME", help="For RDF of other vocabularies. Default: the file's name."
)
@_base_option
@_context_option
@_fetch_contexts_option
def import_files(files: tuple[str, ...], **options: Any) -> None:
    """Import agent logs or linked data: files, folders, or - for stdin.

    A file goes in whole or not at all, and importing it again adds nothing.
    """
    report, errors = import_paths(files, **options)
    for notice in report.notices:
        notify(notice)
    for error in errors:
        complain(error)
    if report.files or not errors:
        say(_summary(report))
    if errors:
        notify(f"{counted(len(errors), 'file')} refused; nothing of a refused file was imported.")
        raise SystemExit(max(map(exit_status, errors)))


def _summary(report: ImportReport) -> str:
    new = [counted(report.trajectories, "new run"), counted(report.transitions, "step")]
    new += [
        counted(n, noun)
        for n, noun in ((report.observations, "Observation"), (report.nodes, "other node"))
        if n
    ]
    rest = [
        f"{count:,} {what}"
        for count, what in (
            (report.amended, "amended"),
            (report.unchanged, "already in the ledger"),
            (report.erased, "skipped as erased"),
        )
        if count
    ]
    if report.redacted:
        rest.append(f"{counted(report.redacted, 'secret')} redacted")
    return f"Imported {counted(report.files, 'file')}: {'; '.join([', '.join(new), *rest])}."


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--shapes", metavar="FILE", multiple=True, help="Also apply these SHACL shapes.")
@click.option(
    "--ontology", metavar="FILE", multiple=True, help="Classes and individuals for those shapes."
)
@click.option("--syntax-only", is_flag=True, help="Only check that it reads with nothing lost.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@_base_option
@_context_option
@_fetch_contexts_option
@formats_option(
    "text", "json", "turtle", "jsonld", help="turtle and jsonld give the standard SHACL report."
)
def validate(files: tuple[str, ...], format: str, **options: Any) -> None:
    """Check RDF documents: files, folders, or - for standard input.

    Reads JSON-LD, also from HTML pages, and Turtle, TriG, N-Quads and RDF/XML. Needs no ledger.
    Exits with 0 if all conforms, 1 if not, and 2 if something cannot be read.
    """
    from aiobr_graph.ledger.validating import validate_readable

    report, unreadable = validate_readable(files, **options)
    for name in report.skipped:
        notify(f"{name}  skipped: not RDF data")
    _tell_unreadable(unreadable)
    if format == "json":
        fields = ("conforms", "findings", "files", "skipped")
        print_json({name: getattr(report, name) for name in fields} | {"unreadable": unreadable})
    elif format != "text":
        click.echo(report.shacl(format=format), nl=False)
    elif report.files or report.findings:
        say(str(report))
    raise click.exceptions.Exit(2 if unreadable else 0 if report else 1)


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--into", metavar="FOLDER", required=True, type=Path, help="Where to keep them.")
@_base_option
def fetch(files: tuple[str, ...], into: Path, base: str | None) -> None:
    """Download the JSON-LD contexts that documents need.

    `validate --context FOLDER` then reads them offline. Those that the folder has are kept.
    """
    from aiobr_graph.ledger import validating

    urls, unreadable = validating.fetch_contexts(files, into, base)
    _tell_unreadable(unreadable)
    say("\n".join([*map(one_line, urls), f"Fetched {counted(len(urls), 'context')} into {into}."]))
    raise click.exceptions.Exit(2 if unreadable else 0)


def _tell_unreadable(errors: list[str]) -> None:
    """Files that lack one context, say, are told as one."""
    by_reason: dict[str, list[str]] = {}
    for error in errors:
        reason = error.partition("  ")[2]
        by_reason.setdefault(reason if reason.startswith("the context") else error, []).append(
            error
        )
    for first, *others in by_reason.values():
        notify(
            f"error: {first}" + (f" (and {counted(len(others), 'more file')})" if others else "")
        )
