"""Evolving in a process of its own, where it cannot hold up a reply."""

import logging
import os
import subprocess
import sys
import time
from contextlib import suppress

from aiobr_graph.ledger import Ledger
from aiobr_graph.mcp.state_folder import shared_folder
from aiobr_graph.model.errors import AiobrError

_LAST_WAIT_SECONDS = 1.0

log = logging.getLogger(__name__)


class Evolver:
    """One evolve at a time, with a rest as long as the last, so that it takes half a core at most.

    One that a server had no time for is left as a file, for the next server to do.
    """

    def __init__(self, location: str) -> None:
        self._location = location
        self._owed = shared_folder(location) / "evolve-owed"
        self._wanted = self._owed.exists()
        self._process: subprocess.Popen[bytes] | None = None
        self._started = self._rested = 0.0

    def want(self) -> None:
        self._wanted = True

    def advance(self) -> None:
        now = time.monotonic()
        if self._process and self._process.poll() is not None:
            self._process, self._rested = None, now + (now - self._started)
        if self._wanted and self._process is None and now >= self._rested:
            self._wanted, self._started = False, now
            try:
                self._owed.unlink(missing_ok=True)
                self._process = self._start()
            except OSError as error:
                log.error("evolve could not be started: %s", error)

    def _start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            # The location may hold a password, which a command line would show to every user.
            env=os.environ
            | {
                "AIOBR_LEDGER": self._location,
                "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
            },
        )

    def close(self) -> None:
        if self._process:
            try:
                self._process.wait(_LAST_WAIT_SECONDS)
            except subprocess.TimeoutExpired:
                self._process.terminate()
                self._process.wait()
            self._wanted |= self._process.returncode != 0
        if self._wanted:
            with suppress(OSError):
                self._owed.touch()


def _evolve() -> None:
    if hasattr(os, "nice"):
        os.nice(10)
    try:
        with suppress(KeyboardInterrupt), Ledger.open(create=False) as ledger:
            for problem in ledger.evolve().problems:
                print(f"aiobr: {problem!a}", file=sys.stderr)
    except AiobrError as error:
        sys.exit(f"aiobr: evolve failed: {error}")


if __name__ == "__main__":
    _evolve()
