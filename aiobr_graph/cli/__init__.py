"""The `aiobr` command. Each command's module loads only when it is called."""

import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from aiobr_graph import __version__
from aiobr_graph.collector import collect_seldom
from aiobr_graph.model.errors import AiobrError, InvalidDataError

# Each heading of the help, with its commands and the modules that hold them.
_SECTIONS = {
    "Start": {
        "demo": "demo",
        "report": "report",
        "import": "importing",
        "validate": "importing",
        "fetch": "importing",
    },
    "Look": {
        "world": "maintenance",
        "runs": "runs",
        "replay": "runs",
        "compare": "runs",
        "diff": "report",
        "query": "query",
        "serve": "serve",
    },
    "Remember": {
        "remember": "memory",
        "recall": "recall",
        "why": "recall",
        "retract": "memory",
        "erase": "memory",
    },
    "Learn": {
        "label": "runs",
        "evolve": "rules",
        "compress": "rules",
        "score": "score",
        "observe": "rules",
        "skills": "skills",
        "guards": "guards",
        "check": "guards",
        "suggest": "rules",
        "assess": "rules",
        "evaluate": "rules",
    },
    "Connect": {"hooks": "hooks", "brief": "brief"},
    "Share": {"mcp": "mcp", "export": "sharing", "publish": "sharing", "mirror": "sharing"},
    "Keep": {
        "verify": "maintenance",
        "copy": "sharing",
        "redact": "maintenance",
        "upgrade": "maintenance",
        "config": "maintenance",
        "files": "maintenance",
        "artifact": "maintenance",
    },
}
_MODULES = {name: module for section in _SECTIONS.values() for name, module in section.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        members = vars(import_module(f"{__name__}.{_MODULES[cmd_name]}")).values()
        return next(m for m in members if isinstance(m, click.Command) and m.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, section in _SECTIONS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in section))
            with formatter.section(heading):
                formatter.write_dl([(f"{c.name:8}", c.get_short_help_str(66)) for c in commands])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except AiobrError as error:
            from aiobr_graph.cli import output

            output.complain(error)
            ctx.exit(exit_status(error))


def exit_status(error: AiobrError) -> int:
    return 1 if isinstance(error, InvalidDataError) else 2


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--ledger",
    metavar="PATH|URL",
    envvar="AIOBR_LEDGER",
    help="A folder or a postgresql:// URL. Default: $AIOBR_LEDGER, else the project's ledger.",
)
@click.version_option(__version__, prog_name="aiobr")
def cli(ledger: str | None) -> None:
    """An experience ledger for AI agents.

    Exit status: 0 done; 1 the data is invalid, or verify or diff --check failed; 2 unreadable
    input, a refused query or wrong usage.
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            # What goes to a file or a pipe is UTF-8, whatever the locale.
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    collect_seldom()
    try:
        cli(prog_name="aiobr")
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        click.echo(f"error: {error}", err=True)
        sys.exit(2)
    finally:
        # Python would search every module for garbage on its way out, a sixth of a short command.
        gc.freeze()
