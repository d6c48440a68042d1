"""The ledger that a command works on."""

import os
from pathlib import Path

import click

from aiobr_graph.cli.output import notify
from aiobr_graph.ledger import Ledger
from aiobr_graph.project import default_ledger, located


def named_ledger() -> str | None:
    """The one that --ledger or AIOBR_LEDGER names."""
    named: str | None = click.get_current_context().find_root().params["ledger"]
    return named and located(named)


def ledger_location(*, lasting: bool = False) -> str:
    """The first call settles it. A new ledger that is `lasting` goes under git's folder."""
    root = click.get_current_context().find_root()
    if root.obj is None:
        named = named_ledger()
        root.obj = default_ledger(lasting=lasting) if named is None else named
    return str(root.obj)


def open_ledger(*, create: bool = False) -> Ledger:
    """Open it until the command ends. Only a command that records something creates it."""
    return click.get_current_context().with_resource(Ledger.open(ledger_location(), create=create))


def note_retractions(ledger: Ledger) -> Ledger:
    if notice := ledger.retraction_notice():
        notify(notice)
    return ledger


def project_folder(given: str | None) -> str | None:
    """The value of `--project` as logs name it: a path from here is made absolute."""
    if given and given.partition("/")[0] in (".", "..") and Path(given).is_dir():
        return str(Path(given).resolve())
    return given and os.path.expanduser(given)  # noqa: PTH111
