"""Keeping an adapter's own errors from reaching the agent."""

import functools
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

from aiobr_graph.extras import install_hint
from aiobr_graph.model.json_values import plain

P = ParamSpec("P")
T = TypeVar("T")

log = logging.getLogger("aiobr_graph.adapters")


def logs_errors(function: Callable[P, T]) -> Callable[P, T | None]:
    """The function, but it logs an exception and returns None."""

    @functools.wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T | None:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            log.warning("%s failed: %s", function.__qualname__, error_text(error))
            log.debug("The cause:", exc_info=True)
            return None

    return guarded


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Say what to install when the imports in this block fail."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"aiobr_graph.adapters.{extra} needs its extra ({error}): {install_hint(extra)}",
            name=error.name,
        ) from None


def snapshot(value: Any) -> Any:
    """A copy as JSON, since the agent may change the value before it is written."""
    try:
        return plain(value)
    except Exception:
        return f"[unreadable {type(value).__name__}]"


def error_text(error: BaseException) -> str:
    text = snapshot(error)
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
