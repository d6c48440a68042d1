"""`aiobr query`."""

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

import click
import pyoxigraph

from aiobr_graph.cli.opening import open_ledger
from aiobr_graph.cli.output import formats_option, notify, print_rows, say
from aiobr_graph.ledger import Ledger
from aiobr_graph.model.errors import UnreadableError, UsageError
from aiobr_graph.text.names import PREFIXES, expand
from aiobr_graph.text.phrasing import safe

_RESULTS_JSON = "application/sparql-results+json"
_RESULTS = {"xml": "application/sparql-results+xml", "tsv": "text/tab-separated-values"}
_GRAPHS = {
    "json": "application/ld+json",
    "jsonld": "application/ld+json",
    "ntriples": "application/n-triples",
    "xml": "application/rdf+xml",
}
_FORMATS = ("table", "json", "csv", "tsv", "xml", "turtle", "ntriples", "jsonld")
_NUMBERS: dict[str, Any] = {
    PREFIXES["xsd"] + name: int if name == "integer" else float
    for name in ("integer", "double", "float", "decimal")
}


@click.command()
@click.argument("query", metavar="TEXT|FILE.rq|@NAME")
@click.option(
    "--param",
    "params",
    multiple=True,
    metavar="NAME=VALUE",
    help="Fix a variable. The value is text; write <IRI> for an IRI, "
    "and NAME:=JSON for a number or a boolean.",
)
@click.option(
    "--as-of",
    type=click.IntRange(min=0),
    metavar="VERSION",
    help="Ask of the recorded facts and lessons as they stood then.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="Stop the query after this long.",
)
@click.option(
    "--max-rows",
    type=click.IntRange(min=1),
    default=1_000_000,
    show_default=True,
    help="Fail if the answer has more rows.",
)
@formats_option(
    *_FORMATS, help="json is SPARQL 1.1 results JSON. A graph is Turtle unless this says otherwise."
)
def query(query: str, params: tuple[str, ...], format: str, **options: Any) -> None:
    """Ask in SPARQL. `aiobr query @` lists the named queries.

    aku:, prov:, rdf:, rdfs: and xsd: are declared. The default graph is the union of all graphs.
    Queries only read, and cannot reach the network. `-` reads the query from stdin.
    """
    if query == "@":
        _list_named(format)
        return
    text = _text(query)
    answer = open_ledger().sparql(
        text,
        params=dict(map(_parameter, params)),
        results_type=_RESULTS.get(format, _RESULTS_JSON),
        graph_type=_GRAPHS.get(format, "text/turtle"),
        max_bytes=2**30,
        **options,
    )
    for warning in answer.warnings:
        notify(f"warning: {warning}")
    graph = answer.form == "graph"
    if format in (("csv", "tsv") if graph else ("turtle", "ntriples", "jsonld")):
        raise UsageError(f"this query gives {'a graph' if graph else 'rows'}, not {format}")
    if graph or format not in ("table", "csv"):
        body = answer.body.decode().rstrip("\n")
        click.echo(safe(body) if sys.stdout.isatty() else body)
    else:
        _print_results(json.loads(answer.body), format)


def _list_named(format: str) -> None:
    named = Ledger.queries()
    if format == "json":
        print_rows(named, format, columns=())
        return
    rows = [
        {
            "name": f"@{each.name}" if format == "table" else each.name,
            "purpose": each.purpose,
            "parameters": " ".join(each.parameters),
        }
        for each in named
    ]
    print_rows(
        rows, "csv" if format == "csv" else "table", columns=["name", "purpose", "parameters"]
    )


def _text(query: str) -> str:
    if (
        query.startswith("@")
        or "{" in query
        or re.match(r"(?i)\s*(describe|prefix|load|drop|clear) ", query)
    ):
        return query
    # Unlike `Path.exists`, this takes text that is too long for a file's name.
    is_file = query.lower().endswith((".rq", ".sparql")) or os.path.exists(query)  # noqa: PTH110
    if query != "-" and not is_file:
        return query
    if query == "-" and sys.stdin is None:
        raise UnreadableError("<stdin>  is closed")
    try:
        data = sys.stdin.buffer.read() if query == "-" else Path(query).read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise UnreadableError(f"{query}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UnreadableError(f"{query}: byte {error.start} is not UTF-8") from None


def _parameter(pair: str) -> tuple[str, Any]:
    name, equals, value = pair.partition("=")
    if not equals or not name:
        raise click.BadParameter(f"{pair!r} is not NAME=VALUE", param_hint="--param")
    try:
        if name.endswith(":"):
            return name[:-1], json.loads(value)
        if re.fullmatch(r"<[A-Za-z][\w+.-]*:[^\s<>]*>", value):
            return name, pyoxigraph.NamedNode(expand(value))
    except ValueError as error:
        raise click.BadParameter(f"{pair!r}: {error}", param_hint="--param") from None
    return name, value


def _print_results(results: dict[str, Any], format: str) -> None:
    if "boolean" in results:
        say(json.dumps(results["boolean"]))
        return
    names = results["head"]["vars"]
    rows = [
        {name: _value(row.get(name)) for name in names} for row in results["results"]["bindings"]
    ]
    print_rows(rows, format, columns=names, fields=names)


def _value(term: dict[str, Any] | None) -> Any:
    if term is None:
        return None
    try:
        return _NUMBERS.get(term.get("datatype", ""), str)(term["value"])
    except ValueError:
        return term["value"]
