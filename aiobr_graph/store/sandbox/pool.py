"""Running other people's SPARQL in processes that can be killed."""

import os
import pickle
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from aiobr_graph.cancellation import abandonment
from aiobr_graph.model.errors import (
    AiobrError,
    LedgerError,
    QueryBusyError,
    QueryError,
    QueryLimitError,
)

READY = "ready"
OUT_OF_MEMORY = 75
MOST_WORKERS = 10
SLOW_SECONDS = 2.0
_IDLE_WORKERS = 8
_TICK = 0.05
_ABANDONED = "the query was stopped because nobody waits for its answer"


class Request(NamedTuple):
    """A query, what it may see, how to answer it, and its limits. Parameters are terms."""

    text: str
    parameters: dict[str, str]
    as_of: int | None = None
    without: tuple[str, ...] = ()
    scopes: tuple[str, ...] | None = None
    default_graphs: tuple[str, ...] | None = None
    named_graphs: tuple[str, ...] | None = None
    results_type: str = "application/sparql-results+json"
    graph_type: str = "text/turtle"
    as_triples: bool = False
    timeout: float | None = None
    max_rows: int | None = None
    max_bytes: int | None = None
    max_memory: int | None = None


class Reply(NamedTuple):
    """An answer or an error. A `swollen` worker kept much of the memory that the query took."""

    content: Any
    swollen: bool = False


class _Process:
    def __init__(self, location: str) -> None:
        # The worker finds modules where this process did, and never in the working folder.
        path = os.pathsep.join(filter(None, sys.path))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "aiobr_graph.store.sandbox.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": path},
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self.interruption: AiobrError | None = None
        self._began: float | None = None
        # The location may hold a password, which a command line would show to every user.
        pickle.dump(location, self._requests)

    @property
    def alive(self) -> bool:
        return self.interruption is None and self._process.poll() is None

    @property
    def seconds(self) -> float:
        """How long its query has run. Catching up with the journal does not count."""
        began = self._began
        return 0.0 if began is None else time.monotonic() - began

    def ask(self, request: Request, abandoned: threading.Event, ready: Callable[[], None]) -> Reply:
        answered = threading.Event()
        watch = threading.Thread(
            target=self._watch, args=(request.timeout, abandoned, answered), daemon=True
        )
        try:
            pickle.dump(request, self._requests)
            self._requests.flush()
            reply: Reply = pickle.load(self._replies)
            if reply.content == READY:
                self._began = time.monotonic()
                ready()
                watch.start()
                reply = pickle.load(self._replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise self._cause_of_death(request) from None
        finally:
            answered.set()
            self._began = None
        # A late watch must not kill the next query.
        if watch.ident is not None:
            watch.join()
        return reply

    def _watch(
        self, timeout: float | None, abandoned: threading.Event, answered: threading.Event
    ) -> None:
        while not answered.wait(_TICK) and self.interruption is None:
            if abandoned.is_set():
                self.interrupt(QueryError(_ABANDONED))
            elif timeout is not None and self.seconds >= timeout:
                unit = "second" if timeout == 1 else "seconds"
                self.interrupt(QueryLimitError(f"the query was stopped after {timeout:g} {unit}"))

    def interrupt(self, cause: AiobrError) -> None:
        self.interruption = self.interruption or cause
        self._process.kill()

    def _cause_of_death(self, request: Request) -> AiobrError:
        status = self.stop()
        if self.interruption is not None:
            return self.interruption
        if status == OUT_OF_MEMORY:
            limit = (request.max_memory or 0) // 2**20
            return QueryLimitError(f"the query was stopped for using over {limit:,} MB of memory")
        return QueryError(f"the query crashed the process that ran it (exit status {status})")

    def stop(self, *, at_once: bool = False) -> int:
        if at_once:
            self._process.kill()
        self.disconnect()
        try:
            return self._process.wait(timeout=5)
        except subprocess.TimeoutExpired:
            self._process.kill()
            return self._process.wait()

    def disconnect(self) -> None:
        for pipe in (self._requests, self._replies):
            with suppress(OSError):
                pipe.close()


class Sandbox:
    """A pool of workers that stay alive between queries, one a query at a time.

    When all are taken and a query waits, slow queries may keep only half of them.
    """

    def __init__(self, location: str) -> None:
        self._location = location
        self._reset()
        _sandboxes.add(self)

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._waiting: list[object] = []
        self._idle: list[_Process] = []
        self._busy: set[_Process] = set()
        self._warm = False

    def run(self, request: Request) -> Any:
        abandoned = abandonment()
        process = self._take(request.timeout, abandoned)
        try:
            reply = process.ask(request, abandoned, self._warmed)
        except BaseException:
            process.stop(at_once=True)
            self._give_back(process, keep=False)
            raise
        self._give_back(process, keep=not reply.swollen)
        if isinstance(reply.content, AiobrError):
            raise reply.content
        return reply.content

    def _warmed(self) -> None:
        with self._changed:
            self._warm = True

    def _take(self, timeout: float | None, abandoned: threading.Event) -> _Process:
        turn = object()
        with self._changed:
            self._waiting.append(turn)
            try:
                self._await(turn, timeout, abandoned)
            finally:
                self._waiting.remove(turn)
                self._changed.notify_all()
            while self._idle and not self._idle[-1].alive:
                self._idle.pop().stop()
            try:
                process = self._idle.pop() if self._idle else _Process(self._location)
            except OSError as error:
                raise LedgerError(f"no process could be started for the query: {error}") from error
            self._busy.add(process)
            return process

    def _await(self, turn: object, timeout: float | None, abandoned: threading.Event) -> None:
        since = time.monotonic()
        # The first worker may have to build the view. The others then start from its checkpoint.
        while self._waiting[0] is not turn or len(self._busy) >= (
            MOST_WORKERS if self._warm else 1
        ):
            if abandoned.is_set():
                raise QueryError(_ABANDONED)
            if not self._warm:
                since = time.monotonic()
            elif timeout is not None and time.monotonic() - since > timeout:
                raise QueryBusyError(f"{MOST_WORKERS} other queries are running; try again later")
            elif len(self._busy) >= MOST_WORKERS:
                self._make_room()
            self._changed.wait(_TICK)

    def _make_room(self) -> None:
        """Stop the slow query that has done the least work, so that the oldest can finish."""
        running = [process for process in self._busy if process.interruption is None]
        slow = [process for process in running if process.seconds >= SLOW_SECONDS]
        if len(slow) > MOST_WORKERS // 2 and len(self._busy) - len(running) < len(self._waiting):
            cause = "the query was stopped because too many slow ones were running; try again later"
            min(slow, key=lambda process: process.seconds).interrupt(QueryBusyError(cause))

    def _give_back(self, process: _Process, *, keep: bool) -> None:
        with self._changed:
            keep = keep and process.alive and len(self._idle) < _IDLE_WORKERS + len(self._waiting)
            self._busy.discard(process)
            if keep:
                self._idle.append(process)
            self._changed.notify_all()
        if not keep:
            process.stop()

    def close(self) -> None:
        """End every worker. A later query starts a new one."""
        with self._changed:
            idle, self._idle = self._idle, []
            for process in self._busy:
                process.interrupt(QueryError("the query was stopped because the ledger was closed"))
        for process in idle:
            process.disconnect()
        for process in idle:
            process.stop()

    def _abandon(self) -> None:
        """In a forked child: the workers are the parent's, and must still see it die."""
        for process in self._idle:
            process.disconnect()
        self._reset()


_sandboxes: "weakref.WeakSet[Sandbox]" = weakref.WeakSet()


def _after_fork() -> None:
    for sandbox in list(_sandboxes):
        sandbox._abandon()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
