"""`aiobr serve`."""

import signal
from importlib.util import find_spec

import click

from aiobr_graph.cli.opening import open_ledger
from aiobr_graph.cli.output import notify, say
from aiobr_graph.extras import install_hint

_POSITIVE = click.IntRange(min=1)


@click.command(context_settings={"show_default": True})
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    metavar="N",
    help="0 takes any free port.",
)
@click.option(
    "--host", default="127.0.0.1", metavar="ADDRESS", help="Any but loopback needs a token."
)
@click.option(
    "--token",
    envvar="AIOBR_TOKEN",
    help="What clients must send, as a Bearer or a password. Prefer $AIOBR_TOKEN, "
    "which other users cannot see.",
)
@click.option(
    "--cors",
    multiple=True,
    metavar="ORIGIN",
    help="Let pages of this origin read the ledger; * lets every site. May be repeated.",
)
@click.option("--ingest", is_flag=True, help="Take OpenTelemetry traces as OTLP at /v1/traces.")
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True, max=10**6),
    default=30,
    metavar="SECONDS",
    help="Stop a query after this long.",
)
@click.option(
    "--max-rows",
    type=_POSITIVE,
    default=100_000,
    metavar="N",
    help="Refuse an answer with more rows.",
)
@click.option(
    "--max-size", type=_POSITIVE, default=64, metavar="MB", help="Refuse a larger answer."
)
@click.option(
    "--max-memory", type=_POSITIVE, default=1024, metavar="MB", help="Stop a query that takes more."
)
def serve(
    port: int,
    host: str,
    token: str | None,
    cors: tuple[str, ...],
    ingest: bool,
    timeout: float,
    max_rows: int,
    max_size: int,
    max_memory: int,
) -> None:
    """Browse the ledger, and serve SPARQL at /sparql.

    Without --ingest the server records nothing. It shows what others write as they write it.
    Its address is printed on stdout.
    """
    from aiobr_graph.web import server
    from aiobr_graph.web.access import checked_access
    from aiobr_graph.web.querying import Limits

    access = checked_access(host, token, cors)
    limits = Limits(
        timeout=timeout,
        max_rows=max_rows,
        max_bytes=max_size * 2**20,
        max_memory=max_memory * 2**20,
    )

    def announce(url: str) -> None:
        # Being told to stop ends the server as Ctrl+C does: with the ledger closed, and status 0.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        say(f"Serving on {url}")
        notify(f"The SPARQL endpoint is {url}/sparql\nA query may take {limits}. Ctrl+C stops.")
        if ingest:
            notify(f"To send traces here, set OTEL_EXPORTER_OTLP_TRACES_ENDPOINT={url}/v1/traces")
            if not (find_spec("opentelemetry") and find_spec("opentelemetry.proto")):
                notify(f"Only JSON is taken. Protobuf needs: {install_hint('otel')}")

    ledger = open_ledger(create=ingest)
    ledger.upgrade_rules()
    server.serve(ledger, host, port, limits=limits, access=access, announce=announce, ingest=ingest)
