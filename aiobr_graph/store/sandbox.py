"""A pool of processes that can be killed, for other people's queries and documents.

Each process runs `aiobr_graph.worker`.
"""

import os
import pickle
import subprocess
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from aiobr_graph.cancellation import abandonment
from aiobr_graph.model.errors import (
    AiobrError,
    LedgerError,
    QueryBusyError,
    QueryError,
    QueryLimitError,
)
from aiobr_graph.processes import start_module

READY = "ready"
OUT_OF_MEMORY = 75
MOST_WORKERS = 10
SLOW_SECONDS = 2.0
_IDLE_WORKERS = 8
_TICK = 0.05
_ABANDONED = "because nobody waits for its answer"


class Request(NamedTuple):
    """A query, what it may see, how to answer it, and its limits. Parameters are terms.

    One that a user has `typed` may see the ontology, and its answer has warnings.
    """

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
    typed: bool = False
    timeout: float | None = None
    max_rows: int | None = None
    max_bytes: int | None = None
    max_memory: int | None = None

    def stopped(self, why: str) -> str:
        return f"the query was stopped {why}"

    def error_at_exit(self, status: int) -> AiobrError:
        if status == OUT_OF_MEMORY:
            limit = (self.max_memory or 0) // 2**20
            return QueryLimitError(self.stopped(f"for using over {limit:,} MB of memory"))
        return QueryError(f"the query crashed the process that ran it (exit status {status})")


class Validation(NamedTuple):
    """A file to validate, the format of its SHACL report, and the limits."""

    file: Path
    format: str
    strict: bool
    timeout: float
    max_memory: int

    def stopped(self, why: str) -> str:
        return f"the validation was stopped {why}"

    def error_at_exit(self, status: int) -> AiobrError:
        # Native code aborts when it is refused memory, so a crash counts as a passed limit too.
        if status == OUT_OF_MEMORY:
            return QueryLimitError(self.stopped("for using too much memory"))
        return QueryLimitError(f"the document crashed the validator (status {status})")


Job = Request | Validation


class Reply(NamedTuple):
    """An answer or an error. `holds_memory` if the worker kept much of what the job took."""

    content: Any
    holds_memory: bool = False


class _Process:
    def __init__(self, location: str) -> None:
        self._process = start_module(
            "aiobr_graph.worker", stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self.job: Job | None = None
        self.interruption: AiobrError | None = None
        self._began: float | None = None
        # The location may hold a password, which a command line would show to every user.
        pickle.dump(location, self._requests)

    @property
    def alive(self) -> bool:
        return self.interruption is None and self._process.poll() is None

    @property
    def seconds(self) -> float:
        """How long its job has run. Catching up with the journal does not count."""
        began = self._began
        return 0.0 if began is None else time.monotonic() - began

    def ask(self, job: Job, abandoned: threading.Event, ready: Callable[[], None]) -> Reply:
        answered = threading.Event()
        watch = threading.Thread(
            target=self._watch, args=(job.timeout, abandoned, answered), daemon=True
        )
        try:
            pickle.dump(job, self._requests)
            self._requests.flush()
            reply: Reply = pickle.load(self._replies)
            if reply.content == READY:
                self._began = time.monotonic()
                ready()
                watch.start()
                reply = pickle.load(self._replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = self.stop()
            raise self.interruption or job.error_at_exit(status) from None
        finally:
            answered.set()
            self._began = None
        # A late watch must not kill the next job.
        if watch.ident is not None:
            watch.join()
        return reply

    def _watch(
        self, timeout: float | None, abandoned: threading.Event, answered: threading.Event
    ) -> None:
        tick = min(_TICK, timeout or _TICK)
        while not answered.wait(tick) and self.interruption is None:
            if abandoned.is_set():
                self.interrupt(QueryError, _ABANDONED)
            elif timeout is not None and self.seconds >= timeout:
                unit = "second" if timeout == 1 else "seconds"
                self.interrupt(QueryLimitError, f"after {timeout:g} {unit}")

    def interrupt(self, kind: type[QueryError], why: str) -> None:
        assert self.job
        self.interruption = self.interruption or kind(self.job.stopped(why))
        self._process.kill()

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
    """A pool of workers that stay alive between jobs. Each does one job at a time.

    Queries wait in turn for one of `MOST_WORKERS` places. While one waits, slow queries may keep
    only half of them. A validation takes no place, so its caller limits how many run at once.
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
        self._has_view = False

    def run(self, job: Job) -> Any:
        abandoned = abandonment()
        process = self._take(job, abandoned)
        try:
            reply = process.ask(job, abandoned, lambda: self._note_ready(job))
        except BaseException:
            process.stop(at_once=True)
            self._give_back(process, keep=False)
            raise
        self._give_back(process, keep=not reply.holds_memory)
        if isinstance(reply.content, AiobrError):
            raise reply.content
        return reply.content

    def _note_ready(self, job: Job) -> None:
        if isinstance(job, Request):
            with self._changed:
                self._has_view = True

    def _take(self, job: Job, abandoned: threading.Event) -> _Process:
        with self._changed:
            if isinstance(job, Request):
                self._wait_for_place(job, abandoned)
            while self._idle and not self._idle[-1].alive:
                self._idle.pop().stop()
            try:
                process = self._idle.pop() if self._idle else _Process(self._location)
            except OSError as error:
                raise LedgerError(f"no process could be started for the query: {error}") from error
            process.job = job
            self._busy.add(process)
            return process

    def _querying(self) -> list[_Process]:
        return [process for process in self._busy if isinstance(process.job, Request)]

    def _has_place(self) -> bool:
        # The first worker may have to build the view. The others then start from its checkpoint.
        return len(self._querying()) < (MOST_WORKERS if self._has_view else 1)

    def _wait_for_place(self, request: Request, abandoned: threading.Event) -> None:
        turn, since = object(), time.monotonic()
        self._waiting.append(turn)
        try:
            while self._waiting[0] is not turn or not self._has_place():
                if abandoned.is_set():
                    raise QueryError(request.stopped(_ABANDONED))
                if not self._has_view:
                    since = time.monotonic()
                elif request.timeout is not None and time.monotonic() - since > request.timeout:
                    busy = f"{MOST_WORKERS} other queries are running; try again later"
                    raise QueryBusyError(busy)
                elif not self._has_place():
                    self._make_room()
                self._changed.wait(_TICK)
        finally:
            self._waiting.remove(turn)
            self._changed.notify_all()

    def _make_room(self) -> None:
        """Stop the slow query that has done the least work, so that the oldest can finish."""
        querying = self._querying()
        running = [process for process in querying if process.interruption is None]
        slow = [process for process in running if process.seconds >= SLOW_SECONDS]
        if len(slow) > MOST_WORKERS // 2 and len(querying) - len(running) < len(self._waiting):
            why = "because too many slow ones were running; try again later"
            min(slow, key=lambda process: process.seconds).interrupt(QueryBusyError, why)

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
        """End every worker. A later job starts a new one."""
        with self._changed:
            idle, self._idle = self._idle, []
            for process in self._busy:
                process.interrupt(QueryError, "because the ledger was closed")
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
