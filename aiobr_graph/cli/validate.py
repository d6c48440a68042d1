"""`aiobr validate`."""

import click

from aiobr_graph.cli.contexts import base_option, context_option, fetch_contexts_option
from aiobr_graph.cli.output import notify, print_json, say
from aiobr_graph.ledger.validating import validate_readable


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--shapes", metavar="FILE", multiple=True, help="Also apply these SHACL shapes.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@base_option
@context_option
@fetch_contexts_option
@click.option(
    "--format",
    type=click.Choice(["text", "json", "turtle", "jsonld"]),
    default="text",
    show_default=True,
    help="turtle and jsonld give the standard SHACL report.",
)
def validate(
    files: tuple[str, ...],
    shapes: tuple[str, ...],
    strict: bool,
    base: str | None,
    contexts: dict[str, str],
    fetch_contexts: bool,
    format: str,
) -> None:
    """Check JSON-LD, Turtle, TriG or N-Quads: files, folders, or - for standard input.

    Needs no ledger. Exits with 0 if all conforms, 1 if not, and 2 if something cannot be read.
    """
    report, unreadable = validate_readable(
        files,
        shapes=shapes,
        strict=strict,
        contexts=contexts,
        fetch_contexts=fetch_contexts,
        base=base,
    )
    for name in report.skipped:
        notify(f"{name}  skipped: not RDF data")
    for reason in unreadable:
        notify(f"error: {reason}")
    if format == "json":
        fields = ("conforms", "findings", "files", "skipped")
        print_json({name: getattr(report, name) for name in fields} | {"unreadable": unreadable})
    elif format != "text":
        click.echo(report.shacl(format=format), nl=False)
    elif report.files or report.findings:
        say(str(report))
    raise click.exceptions.Exit(2 if unreadable else 0 if report else 1)
