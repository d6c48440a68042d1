"""Putting a client's query to the ledger, for as long as the client waits."""

from collections.abc import Callable, Hashable
from dataclasses import asdict
from functools import lru_cache
from threading import Event
from typing import Any, TypeVar

import anyio
from starlette.requests import Request

from aiobr_graph.cancellation import stopping_when
from aiobr_graph.ledger import Ledger
from aiobr_graph.model.errors import (
    AiobrError,
    LedgerError,
    NotFoundError,
    QueryBusyError,
    QueryLimitError,
)
from aiobr_graph.model.queries import QueryAnswer

T = TypeVar("T")

_STATUS = {QueryBusyError: 503, QueryLimitError: 422, NotFoundError: 404, LedgerError: 500}


def ledger_of(request: Request) -> Ledger:
    ledger: Ledger = request.app.state.ledger
    return ledger


def status_of(error: AiobrError) -> int:
    return next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 400)


def ask(request: Request, text: str, **options: Any) -> QueryAnswer:
    """Run a query under the server's limits. It blocks, so call it through `while_awaited`."""
    return ledger_of(request).sparql(text, **asdict(request.app.state.limits) | options)


async def while_awaited(request: Request, work: Callable[[], T]) -> T:
    """Do the work in a thread, and stop its queries if the client leaves.

    The threads are not Starlette's own, so that queries which wait cannot hold up the pages.
    """
    abandoned = Event()
    failure: Exception

    async def listen() -> None:
        try:
            while (await request.receive())["type"] != "http.disconnect":
                pass
        finally:
            abandoned.set()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(listen)
        try:
            with stopping_when(abandoned):
                return await anyio.to_thread.run_sync(work, limiter=request.app.state.askers)
        except Exception as error:
            # Raised here, it would leave the task group wrapped in an ExceptionGroup.
            failure = error
        finally:
            tasks.cancel_scope.cancel()
    raise failure


def kept(ledger: Ledger, question: Callable[..., T], *arguments: Hashable) -> T:
    """`question(ledger, *arguments)`, asked again only once the ledger has changed.

    Callers must not change the answer.
    """
    answer: T = _answers(ledger, ledger.revision)(question, *arguments)
    return answer


@lru_cache(maxsize=1)
def _answers(ledger: Ledger, revision: str) -> Callable[..., Any]:
    return lru_cache(maxsize=8)(lambda question, *arguments: question(ledger, *arguments))
