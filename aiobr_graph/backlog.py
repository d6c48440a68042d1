"""Writes that wait their turn on a thread of their own, so that the agent does not."""

import atexit
import logging
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable

from aiobr_graph.model.errors import LedgerUnavailableError

PATIENCE = 5.0
_PAUSE_SECONDS = 0.2

_backlogs: "weakref.WeakSet[Backlog]" = weakref.WeakSet()


class Backlog:
    """Does jobs in order, and drops none. Its thread lives only while there are some.

    A job that finds the ledger unavailable is tried again until it is not.
    """

    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._reset()
        _backlogs.add(self)

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._jobs: deque[Callable[[], object]] = deque()
        self._taken = self._done = 0
        self._working = self._behind = self._refused = False

    def put(self, job: Callable[[], object]) -> None:
        with self._changed:
            self._jobs.append(job)
            self._taken += 1
            if self._working:
                return
            self._working = True
        try:
            threading.Thread(target=self._work, name="aiobr-recorder", daemon=True).start()
        except RuntimeError:
            # An interpreter that is exiting starts no thread.
            self._work(patient=False)

    def _work(self, *, patient: bool = True) -> None:
        while True:
            with self._changed:
                if not self._jobs:
                    self._working = self._behind = self._refused = False
                    return
                job = self._jobs.popleft()
            try:
                while not self._attempt(job) and patient:
                    time.sleep(_PAUSE_SECONDS)
            except Exception as error:
                self._log.warning("A write failed: %r", error)
            with self._changed:
                self._done += 1
                self._changed.notify_all()

    def _attempt(self, job: Callable[[], object]) -> bool:
        try:
            job()
        except LedgerUnavailableError as error:
            if not self._refused:
                self._log.warning("Writes wait until the ledger takes them again: %s", error)
            self._refused = True
        else:
            self._refused = False
        return not self._refused

    def wait(self) -> bool:
        """Whether the jobs put so far got done in time.

        Once a wait has been in vain, nobody waits again until the ledger has caught up.
        """
        with self._changed:
            wanted = self._taken
            limit = 0 if self._behind else PATIENCE
            if self._changed.wait_for(lambda: self._done >= wanted, limit):
                return True
            if not self._behind:
                self._behind = True
                self._log.warning("The ledger is slow; the agent goes on while it catches up")
            return False

    def drain(self, patience: float | None = None) -> None:
        """Wait for every job. With `patience`, only while one gets done in each such time.

        Without it, a held lock is waited out, but not a full disk or a server that is away.
        """
        with self._changed:
            # The second round is for the jobs that those of the first have put.
            for _ in range(2):
                wanted = self._taken
                while self._done < wanted:
                    if not self._changed.wait(patience or PATIENCE):
                        self._log.warning(
                            "The ledger has yet to take %d writes", wanted - self._done
                        )
                        if patience or self._refused:
                            return

    def abandon(self) -> None:
        """Let the process end without waiting for these jobs once more."""
        _backlogs.discard(self)


@atexit.register
def _drain_all() -> None:
    for backlog in list(_backlogs):
        backlog.drain()


def _leave_jobs_to_the_parent() -> None:
    for backlog in list(_backlogs):
        backlog._reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_jobs_to_the_parent)
