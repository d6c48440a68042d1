"""Frozen values and errors. Nothing here reads or writes."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if not TYPE_CHECKING:
    # Defining all the values takes a quarter of a command's start-up. `Ledger` annotates with
    # `model.reports.Report`, which loads that module only if the type hints are asked for.
    def __getattr__(name):
        if name.startswith("_") or not find_spec(f"{__name__}.{name}"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module(f"{__name__}.{name}")
