"""Stopping a query from outside once nobody waits for its answer."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event

_abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)


@contextmanager
def stopping_when(abandoned: Event) -> Iterator[None]:
    """Stop the `Ledger.sparql` calls of this block once the event is set, from any thread."""
    token = _abandoned.set(abandoned)
    try:
        yield
    finally:
        _abandoned.reset(token)


def abandonment() -> Event:
    """The event that says that nobody waits for this caller's answer any more."""
    return _abandoned.get() or Event()
