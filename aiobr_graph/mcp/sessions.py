"""Which run a call belongs to. MCP itself has no notion of a run."""

import json
import logging
import os
import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from aiobr_graph.files.atomic import drafting
from aiobr_graph.state_folder import state_folder
from aiobr_graph.text.names import short_hash

_RUN_KEY = "aiobr/run"
# In a result's `_meta`: the scope of the whole server, and that which one call has named.
SCOPE_KEY, CALL_SCOPE_KEY = "aiobr/scope", "aiobr/call-scope"
_IDLE_SECONDS = 1800.0
_BEGUN_IDLE_SECONDS = 86_400.0
_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}")

log = logging.getLogger(__name__)


def named_run(meta: Mapping[str, Any] | None) -> str | None:
    """The run that a request's `_meta` names: by its id, else by its trace."""
    name, parent = (meta or {}).get(_RUN_KEY), (meta or {}).get("traceparent")
    if type(name) in (str, int) and name != "":
        return str(name)
    trace = _TRACEPARENT.match(parent) if isinstance(parent, str) else None
    return trace[1] if trace else None


def _new_run() -> str:
    return os.urandom(16).hex()


class Session:
    """The run of the calls that name none. With a `name`, every process of that name shares it.

    That is the run given to `begin`, or else one that starts at a call and ends at an idle gap.
    """

    def __init__(
        self, location: str, name: str | None, idle: float = _IDLE_SECONDS, scope: str | None = None
    ) -> None:
        self.own_scope = scope
        self.folder = state_folder(location, "mcp")
        self._file = None if name is None else self.folder / f"session-{short_hash(name)}"
        self._idle = idle
        self._lock = threading.Lock()
        self._own, self._last_call = _new_run(), time.time()
        self._joined = ""

    def scope(self) -> str | None:
        """This process's own scope, or else that of the session's server."""
        if self._file and not self.own_scope:
            with suppress(OSError):
                return self._file.with_suffix(".scope").read_text("utf-8")
        return self.own_scope

    def share_scope(self, scope: str | None) -> None:
        """Have the session's proxies record in this scope, or in none."""
        if self._file and scope:
            with self._changing(self._file), drafting(self._file.with_suffix(".scope")) as file:
                file.write(scope.encode())
        elif self._file:
            self._file.with_suffix(".scope").unlink(missing_ok=True)

    def join(self) -> str:
        """The run for a call that is made now."""
        with self._lock:
            try:
                run = self._file and (self._read()[0] or self._start())
            except OSError as error:
                log.warning("the session cannot be shared, so this run stands alone: %s", error)
                run = None
            if time.time() - self._last_call > self._idle:
                self._own = _new_run()
            self._joined = run or self._own
            self.touch(self._joined)
            return self._joined

    def touch(self, run: str) -> None:
        """Note that a call of this run has just ended: a long call is no idle gap."""
        if run != self._joined:
            return
        self._last_call = time.time()
        if self._file:
            with suppress(OSError):
                os.utime(self._file)

    def current(self) -> str | None:
        """The shared run, if one is going on."""
        return self._read()[0]

    def begin(self, run: str) -> str | None:
        """Send the session's calls to `run`. Gives the begun run that this displaces, if any."""
        if self._file is None:
            return None
        with self._changing(self._file):
            earlier, begun = self._read()
            self._write(run, begun=True)
        return earlier if begun and earlier != run else None

    def leave(self, run: str) -> None:
        """If the session is in this run, its next call starts another."""
        if self._own == run:
            self._own = _new_run()
        if self._file and self.current() == run:
            with self._changing(self._file):
                if self.current() == run:
                    self._file.unlink()

    def _start(self) -> str:
        assert self._file
        with self._changing(self._file):
            return self._read()[0] or self._write(_new_run(), begun=False)

    def _read(self) -> tuple[str | None, bool]:
        if self._file:
            with suppress(OSError, ValueError, TypeError):
                run, begun = json.loads(self._file.read_bytes())
                gap = max(self._idle, _BEGUN_IDLE_SECONDS) if begun else self._idle
                if time.time() - self._file.stat().st_mtime <= gap:
                    return str(run), bool(begun)
        return None, False

    def _write(self, run: str, *, begun: bool) -> str:
        assert self._file
        with drafting(self._file, durable=False) as file:
            file.write(json.dumps([run, begun]).encode())
        return run

    @staticmethod
    @contextmanager
    def _changing(file: Path) -> Iterator[None]:
        import filelock

        file.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(file.with_suffix(".lock"), timeout=2, poll_interval=0.002):
            yield
