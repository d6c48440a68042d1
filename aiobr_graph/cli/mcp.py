"""`aiobr mcp record`, `serve` and `check`."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from aiobr_graph.cli.opening import ledger_location, open_ledger
from aiobr_graph.cli.output import format_option, notify, print_json, print_rows, say
from aiobr_graph.extras import install_hint
from aiobr_graph.model.errors import LedgerError, UsageError
from aiobr_graph.text.names import scope_name

if TYPE_CHECKING:
    from aiobr_graph.mcp.proxy.relay import Upstream

_session = click.option(
    "--session",
    metavar="NAME",
    help="Proxies and a server with the same NAME record to the same run.",
)


def _seconds(name: str, default: float, help: str) -> Callable[[Any], Any]:
    kind = click.FloatRange(min=0, min_open=True)
    return click.option(
        name, type=kind, default=default, show_default=True, metavar="SECONDS", help=help
    )


def _require_sdk() -> None:
    from importlib import metadata

    try:
        found = metadata.version("mcp")
    except metadata.PackageNotFoundError:
        found = None
    if found is None or found.split(".")[0] in ("0", "1"):
        cause = f"this environment has mcp {found}" if found else "it is not installed"
        raise UsageError(f"this needs version 2 of the MCP SDK, and {cause}: {install_hint('mcp')}")


def _log_to_stderr() -> None:
    """Stdout may be the protocol's. What the SDK logs is also raised, and reported by us."""

    class Lines(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            cause = f" ({record.exc_info[1]!r})" if record.exc_info else ""
            try:
                notify(f"aiobr: {record.getMessage().strip()}{cause}")
            except OSError:
                self.setLevel(logging.CRITICAL + 1)

    logging.basicConfig(handlers=[Lines()], level=logging.WARNING)
    logging.getLogger("mcp.client").setLevel(logging.CRITICAL)


@click.group()
def mcp() -> None:
    """Record MCP servers, and serve the ledger over MCP."""


@mcp.command(context_settings={"allow_interspersed_args": False})
@click.option("--name", required=True, help="The server's name in triggers: mcp://NAME/tool.")
@click.option("--url", help="A Streamable HTTP or SSE server, in place of COMMAND.")
@click.option(
    "--header",
    "headers",
    multiple=True,
    metavar="'NAME: VALUE'",
    help="A header for --url. ${VARIABLE} in it is read from the environment.",
)
@_session
@click.option("--scope", help="The scope of its runs. Default: that of the session's server.")
@_seconds("--idle", 1800, "A gap this long starts a new run, where calls name none.")
@click.option(
    "--link-large",
    is_flag=True,
    help="Give the model an excerpt and a link in place of a result that becomes an artifact.",
)
@click.option(
    "--advise",
    is_flag=True,
    help="Add a broken Guard or a known fix to a reply, and let approved Guards refuse calls.",
)
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND...]")
def record(
    name: str, url: str | None, headers: tuple[str, ...], command: tuple[str, ...], **options: Any
) -> None:
    """Stand between a client and a server, and record each tool call."""
    from aiobr_graph.mcp.proxy import relay

    if not name.strip() or "/" in name or not name.isprintable():
        raise UsageError(f"--name is {name!r}; it must be printable text without a slash")
    scope_name(options["scope"])
    _log_to_stderr()
    upstream = _upstream(url, headers, command)
    raise SystemExit(relay.Relay(ledger_location(), name, upstream, **options).run())


def _upstream(url: str | None, headers: tuple[str, ...], command: tuple[str, ...]) -> "Upstream":
    from aiobr_graph.mcp import servers_file
    from aiobr_graph.mcp.proxy import relay

    if bool(url) == bool(command):
        raise UsageError("give one server: either -- COMMAND... or --url URL")
    if not url:
        if headers:
            raise UsageError("--header needs --url")
        return relay.Child(command)
    _require_sdk()
    from aiobr_graph.mcp.proxy import remote

    address = servers_file.checked_url(servers_file.expanded(url))
    return remote.Remote(address, servers_file.parsed_headers(headers))


@mcp.command()
@_session
@click.option("--scope", help="Keep clients to this scope's memories and runs, and the unscoped.")
@click.option("--read-only", is_flag=True, help="Offer only the tools that change nothing.")
@click.option(
    "--allow",
    "allowed",
    multiple=True,
    type=click.Choice(["rules", "erase", "approve"]),
    help="Let clients write and retract rules and commitments; erase; or approve Skills.",
)
@click.option("--servers", metavar="FILE", help="An mcpServers file: offer the Skills that fit.")
@click.option("--execute", is_flag=True, help="Carry Skills out on the --servers.")
@_seconds("--probe", 10, "How often each of the --servers is probed.")
@_seconds("--timeout", 120, "How long a step of a Skill may take.")
@click.option(
    "--port", type=click.IntRange(0, 65535), help="Serve Streamable HTTP at /mcp, not stdio."
)
@click.option("--host", help="Default: 127.0.0.1. Any but loopback needs a token in $AIOBR_TOKEN.")
def serve(servers: str | None, port: int | None, host: str | None, **options: Any) -> None:
    """Give an agent the ledger's memory and Skills as MCP tools."""
    from aiobr_graph.mcp import servers_file

    scope_name(options["scope"])
    if options["read_only"] and (options["execute"] or options["allowed"]):
        raise UsageError("--read-only cannot go with --execute or --allow")
    if options["execute"] and servers is None:
        raise UsageError("--execute needs --servers FILE")
    if host is not None and port is None:
        raise UsageError("--host needs --port")
    _require_sdk()
    _log_to_stderr()
    from aiobr_graph.listening import url_of
    from aiobr_graph.mcp.server import service, tools, transports

    addresses = None if servers is None else servers_file.read_servers(servers)
    token = os.environ.get(transports.TOKEN_VARIABLE, "").strip()
    listener = None
    if port is not None:
        listener = transports.checked_listener(host or "127.0.0.1", port, token)
    ledger = open_ledger(create=not options["read_only"])
    served = service.Service(ledger, ledger_location(), tools.Options(servers=addresses, **options))
    if listener is None:
        transports.serve_stdio(served, ledger.close)
    else:
        notify(f"Serving MCP at {url_of(listener)}/mcp")
        transports.serve_http(served, listener, token)


@mcp.command()
@click.option(
    "--servers", metavar="FILE", default=".mcp.json", show_default=True, help="An mcpServers file."
)
@_seconds("--timeout", 30, "How long a server may take to start and list its tools.")
@format_option
def check(servers: str, timeout: float, format: str) -> None:
    """Time each server, and compare its tools with what the Skills need.

    The exit status is 1 if a server is down, or an approved Skill does not fit.
    """
    from aiobr_graph.mcp import servers_file

    _require_sdk()
    _log_to_stderr()
    addresses = servers_file.read_servers(servers)
    try:
        wanted = [skill for skill in open_ledger().skills() if skill.approval != "rejected"]
    except LedgerError as error:
        if "://" in ledger_location() or Path(ledger_location()).expanduser().exists():
            raise
        notify(f"No Skills are compared: {error}")
        wanted = []
    from aiobr_graph.mcp.server import compatibility

    found, skills = compatibility.check(addresses, wanted, timeout)
    _print_check(found, skills, format)
    if not all(one.ok for one in found) or any(one.approved and not one.ok for one in skills):
        raise SystemExit(1)


def _print_check(servers: list[Any], skills: list[Any], format: str) -> None:
    columns = ("server", "ok", "protocol", "connect_ms", "list_ms", "problem", "tools")
    if format == "json":
        print_json({"servers": servers, "skills": skills})
    elif format == "csv":
        fields = (*columns, "id", "tool", "approved")
        rows = [dict.fromkeys(fields) | vars(one) for one in servers + skills]
        print_rows(rows, format, columns=fields)
    else:
        print_rows(servers, format, columns=columns, empty="The file names no server to check.")
        if skills:
            say()
            print_rows(skills, format, columns=("id", "tool", "approved", "ok", "problem"))
