"""An experience ledger for AI agents. `__all__` is the public surface."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from aiobr_graph._public import *  # noqa: F403
else:
    # The names load on first use, so that a command pays only for the modules that it needs.
    def __getattr__(name):
        if name == "__all__" or not name.startswith("_"):
            public = import_module("aiobr_graph._public")
            if name == "__all__" or name in public.__all__:
                return getattr(public, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return [*globals(), *__getattr__("__all__")]
