"""Storing steps in order on a thread of their own, so that no reply waits for the ledger."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aiobr_graph.backlog import Backlog
from aiobr_graph.ledger import Ledger
from aiobr_graph.ledger.run import Run
from aiobr_graph.mcp.sessions import Session
from aiobr_graph.model.errors import LedgerUnavailableError, NotFoundError
from aiobr_graph.model.runs import Transition
from aiobr_graph.text.names import short_hash

_OPEN_RUNS = 64
_STUCK_SECONDS = 10

_RENEW_SECONDS = 1
# A mark that was not renewed for this long belongs to a dead process.
_STALE_SECONDS = 5
_ABANDONED_SECONDS = 86_400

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


class StepWriter:
    """Whatever goes wrong with the ledger is logged, and tried afresh at the next step."""

    def __init__(self, session: Session, open_ledger: Callable[[], Ledger]) -> None:
        self._backlog, self._marks = Backlog(log), _Marks(session.folder)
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
            self._session.folder.mkdir(parents=True, exist_ok=True)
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

    def wait_until_stored(self, patience: float = _STUCK_SECONDS) -> bool:
        """Wait for every process's steps so far. Returns whether this one's were all stored."""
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
        while not self._closed.wait(_RENEW_SECONDS):
            with self._marking:
                if self._waiting:
                    self._mark()

    def _store(self, job: _Job) -> Transition | None:
        try:
            run = self._runs.pop(job.run, None)
            if run is None:
                run = self.ledger().run(id=job.run, agent=job.agent, scope=job.scope)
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


class _Marks:
    """Keeps steps in order across processes, though each stores its own after it has replied.

    Before a reply goes out, its process marks the time of its oldest step that is not yet stored.
    Whoever must come after that step waits for the mark to move on.
    """

    def __init__(self, folder: Path) -> None:
        self._file = folder / f"backlog-{os.urandom(8).hex()}"

    def mark(self, oldest: int) -> None:
        """`oldest` is from `time.time_ns`, or 0 once everything is stored."""
        with suppress(OSError):
            descriptor = os.open(self._file, os.O_WRONLY | os.O_CREAT, 0o666)
            try:
                os.write(descriptor, b"%020d" % oldest)
            finally:
                os.close(descriptor)

    def wait_for_others(self, moment: int) -> None:
        """Return once other processes have stored the steps that ended before `moment`."""
        deadline = time.monotonic() + 2 * _STALE_SECONDS
        while self._others_are_behind(moment) and time.monotonic() < deadline:
            time.sleep(0.002)

    def _others_are_behind(self, moment: int) -> bool:
        with suppress(OSError):
            for file in self._file.parent.glob("backlog-*"):
                if file != self._file:
                    with suppress(OSError, ValueError):
                        age = time.time() - file.stat().st_mtime
                        if age < _STALE_SECONDS and 0 < int(file.read_bytes()) < moment:
                            return True
                        if age > _ABANDONED_SECONDS:
                            file.unlink()
        return False

    def close(self) -> None:
        with suppress(OSError):
            self._file.unlink()
