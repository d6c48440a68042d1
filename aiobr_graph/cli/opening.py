"""The ledger that a command works on."""

import click

from aiobr_graph.cli.output import notify
from aiobr_graph.ledger import Ledger
from aiobr_graph.ledger.reporting import retraction_notice


def ledger_location() -> str:
    return str(click.get_current_context().find_root().obj)


def open_ledger(*, create: bool = False) -> Ledger:
    """Open it until the command ends. Only a command that records something creates it."""
    return click.get_current_context().with_resource(Ledger.open(ledger_location(), create=create))


def note_retractions(ledger: Ledger) -> Ledger:
    if notice := retraction_notice(ledger):
        notify(notice)
    return ledger
