"""`aiobr import`."""

from typing import Any

import click

from aiobr_graph.cli import exit_status
from aiobr_graph.cli.contexts import base_option, context_option, fetch_contexts_option
from aiobr_graph.cli.import_options import import_paths, label_options
from aiobr_graph.cli.output import complain, notify, say
from aiobr_graph.model.changes import ImportReport
from aiobr_graph.text.phrasing import counted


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
@base_option
@context_option
@fetch_contexts_option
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
