"""The `with` block that makes one run of whatever an agent does inside it."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import MappingProxyType
from typing import Self

from aiobr_graph.adapters.error_isolation import harmless
from aiobr_graph.adapters.live_run import LiveRun, ending_of, outcome_of
from aiobr_graph.ledger import Ledger


@dataclass(frozen=True)
class Place:
    """Where code is running. An agent that starts in a `busy` place gets a run of its own."""

    run: LiveRun
    busy: bool = False


_places: ContextVar[Mapping[Ledger, Place]] = ContextVar("aiobr_run", default=MappingProxyType({}))


def place_in(ledger: Ledger) -> Place | None:
    return _places.get().get(ledger)


@contextmanager
def entered(ledger: Ledger, place: Place) -> Iterator[None]:
    # A token would be refused if a generator were closed from another context.
    before = _places.get()
    _places.set({**before, ledger: place})
    try:
        yield
    finally:
        if place_in(ledger) is place:
            _places.set(before)


class RunBlock:
    """What `Recorder.run` gives. Use it with `with`, or in a coroutine with `async with`."""

    def __init__(self, ledger: Ledger, run: LiveRun, catch_up: Callable[[], None]) -> None:
        self._run, self._catch_up = run, catch_up
        self._scope = entered(ledger, Place(run))
        self._open = False

    @property
    def id(self) -> str:
        """A name of the run, for `Ledger.replay`, `aiobr label` or `Recorder.run(id=...)`."""
        return self._run.stored.name

    def cue(self, text: str) -> None:
        """Note what the user said. A framework's adapter does this for you."""
        self._run.cue(None if text is None else str(text))

    def said(self, text: str) -> None:
        """Note what the agent said. After the last step, that is its answer."""
        self._run.said(None if text is None else str(text))

    def finish(
        self,
        outcome: str | bool | None = "unknown",
        *,
        reward: float | None = None,
        answer: str | None = None,
        tokens: int | None = None,
        cost: float | None = None,
    ) -> None:
        """Say how the run went: `success` (or True) or `failure` (or False).

        It may be called after the block, when the verdict comes later.
        """
        self._run.finish(
            outcome_of(outcome), reward=reward, answer=answer, tokens=tokens, cost=cost
        )
        if not self._open:
            self._run.backlog.wait()

    def __enter__(self) -> Self:
        self._scope.__enter__()
        self._open = True
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._leave()
        self._conclude(error)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._leave()
        await off_the_loop(lambda: self._conclude(error))

    def _leave(self) -> None:
        self._open = False
        self._scope.__exit__(None, None, None)

    def _conclude(self, error: BaseException | None) -> None:
        harmless(self._catch_up)()
        # A framework may pause by raising, and then its adapter has said so.
        if error is not None and id(error) != self._run.paused_by:
            self._run.ending = ending_of(error)
        self._run.end()
        self._run.settle()

    def __repr__(self) -> str:
        return f"<RunBlock {self.id}>"


async def off_the_loop(wait: Callable[[], object]) -> None:
    """Wait for the ledger in a thread. It gets done even if the caller is cancelled."""
    try:
        waiting = asyncio.get_running_loop().run_in_executor(None, wait)
    except RuntimeError:
        # The loop is not asyncio's, or it is shutting down.
        wait()
    else:
        await asyncio.shield(waiting)
