"""Storing steps in order on a thread of their own, so that no reply waits for the ledger."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from aiobr_graph.backlog import Backlog
from aiobr_graph.mcp.ordering import RENEW_SECONDS, Marks
from aiobr_graph.mcp.sessions import Session
from aiobr_graph.model.errors import LedgerUnavailableError, NotFoundError
from aiobr_graph.state_folder import state_folder
from aiobr_graph.text.names import short_hash

if TYPE_CHECKING:
    from aiobr_graph.ledger import Ledger
    from aiobr_graph.ledger.run import Run
    from aiobr_graph.model.runs import Transition

_OPEN_RUNS = 64
_STUCK_SECONDS = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Job:
    run: str
    agent: str | None
    scope: str | None
    trigger: str
    fields: Mapping[str, Any]
    moment: int = field(default_factory=time.time_ns)
    stored: Future[Transition | None] = field(default_factory=Future)


class Recorder:
    """Whatever goes wrong with the ledger is logged, and tried afresh at the next step."""

    def __init__(self, location: str, open_ledger: Callable[[], Ledger], session: Session) -> None:
        self._folder = state_folder(location, "mcp")
        self._backlog, self._marks = Backlog(log), Marks(self._folder)
        self._open_ledger, self._session = open_ledger, session
        self.scope = session.scope
        self._ledger: Ledger | None = None
        self._opening = threading.Lock()
        self._runs: dict[str, Run] = {}
        self._waiting: deque[_Job] = deque()
        self._marking = threading.RLock()
        self._closed = threading.Event()

    def start(self) -> None:
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
        self._backlog.put(self._warm_up)
        threading.Thread(target=self._renew_mark, daemon=True).start()

    def ledger(self) -> Ledger:
        with self._opening:
            if self._ledger is None:
                self._ledger = self._open_ledger()
            return self._ledger

    def record(
        self, run: str, agent: str | None, trigger: str, *, scope: str | None = None, **fields: Any
    ) -> Future[Transition | None]:
        """Queue the step. The future gives it as stored, or None if it could not be.

        A step of another `scope` than the session's goes to a run of its own.
        """
        usual = self.scope()
        if scope not in (None, usual):
            run = short_hash(f"{run} {scope}")
        with self._marking:
            job = _Job(run, agent, scope or usual, trigger, fields)
            self._waiting.append(job)
            if len(self._waiting) == 1:
                self._mark()
            self._backlog.put(lambda: self._work(job))
        return job.stored

    def settle(self, patience: float = _STUCK_SECONDS) -> bool:
        """Wait for the steps that any process has replied to so far. False if its own are left."""
        moment = time.time_ns()
        self._backlog.drain(patience)
        self._marks.wait_for_others(moment)
        with self._marking:
            return not self._waiting or self._waiting[0].moment > moment

    def close(self) -> None:
        """Store what is waiting, for as long as the ledger makes progress."""
        if self._waiting:
            self._backlog.drain(_STUCK_SECONDS)
        if self._waiting:
            log.error("%d calls were not recorded: the ledger does not answer", len(self._waiting))
        self._backlog.abandon()
        with self._marking:
            self._closed.set()
            self._marks.close()

    def _warm_up(self) -> None:
        try:
            self.ledger()
        except Exception as error:
            log.error("calls will go through, but the ledger cannot be opened: %s", error)

    def _work(self, job: _Job) -> None:
        stored = self._store(job)
        with self._marking:
            self._waiting.popleft()
            self._mark()
        job.stored.set_result(stored)

    def _mark(self) -> None:
        if not self._closed.is_set():
            self._marks.mark(self._waiting[0].moment if self._waiting else 0)

    def _renew_mark(self) -> None:
        while not self._closed.wait(RENEW_SECONDS):
            with self._marking:
                if self._waiting:
                    self._mark()

    def _store(self, job: _Job) -> Transition | None:
        try:
            run = self._runs.pop(job.run, None) or self._resumed(job)
            self._marks.wait_for_others(job.moment)
            step = run.step(job.trigger, **job.fields)
        except LedgerUnavailableError:
            raise
        except Exception as error:
            log.error("%s was not recorded: %s", job.trigger, error)
            if isinstance(error, NotFoundError):
                # The run was erased, and would swallow every later call.
                with suppress(OSError):
                    self._session.leave(job.run)
            return None
        self._runs[job.run] = run
        if len(self._runs) > _OPEN_RUNS:
            del self._runs[next(iter(self._runs))]
        return step

    def _resumed(self, job: _Job) -> Run:
        return self.ledger().run(id=job.run, agent=job.agent, scope=job.scope)
