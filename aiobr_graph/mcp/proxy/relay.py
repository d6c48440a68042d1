"""Passing lines between a client on stdio and one server, and parsing only a copy."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Protocol

from aiobr_graph.ledger import Ledger
from aiobr_graph.mcp.jsonrpc import decode, encode, failure
from aiobr_graph.mcp.proxy.advising import Adviser, with_addition
from aiobr_graph.mcp.proxy.calls import Calls
from aiobr_graph.mcp.proxy.resource_links import Links
from aiobr_graph.mcp.recorder import Recorder
from aiobr_graph.mcp.sessions import Session
from aiobr_graph.state_folder import state_folder

# A client that closes a slow server signals the whole process group.
_LEFT_IN_GOOD_ORDER = (0, 128 + signal.SIGTERM)

log = logging.getLogger(__name__)


class Upstream(Protocol):
    def send(self, line: bytes) -> None:
        """Pass a line on. If the server has gone, `run` says so."""

    def end_input(self) -> None: ...

    def run(self, deliver: Callable[[bytes], None]) -> tuple[int, str]:
        """Deliver each line until the server ends. Gives an exit status, and what happened."""

    def stop(self) -> None: ...


class Relay:
    def __init__(
        self,
        location: str,
        name: str,
        upstream: Upstream,
        *,
        session: str | None,
        scope: str | None,
        idle: float,
        link_large: bool,
        advise: bool,
    ) -> None:
        self._name, self._upstream = name, upstream
        runs = Session(state_folder(location, "mcp"), session, idle, scope)
        self._recorder = Recorder(location, lambda: Ledger.open(location), runs)
        self._calls = Calls(name, runs, self._recorder)
        self._links = Links(self._recorder.ledger, runs.scope) if link_large else None
        self._adviser = Adviser(self._calls, self._recorder) if advise else None
        self._writing = threading.Lock()
        self._client_left = False
        self._mid_line = False
        # It alone among the queues and events may be used from a signal handler.
        self._ending: SimpleQueue[tuple[int, str | None]] = SimpleQueue()

    def run(self) -> int:
        """Relay until either side ends or a signal comes, and give the exit status."""
        # The recorder's thread would otherwise keep a reply waiting for up to 5 ms.
        sys.setswitchinterval(0.0001)
        for name in ("SIGTERM", "SIGINT", "SIGHUP"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), lambda n, _: self._ending.put((128 + n, None)))
        self._recorder.start()
        for work in (self._read_client, self._read_server):
            threading.Thread(target=work, daemon=True).start()
        status, cause = self._wait()
        if cause is None or (self._client_left and status in _LEFT_IN_GOOD_ORDER):
            self._calls.abandon("cancelled", "the client went away before the reply")
        else:
            self._report(f"the MCP server {self._name} {cause}", status)
        self._upstream.stop()
        self._recorder.close()
        return status

    def _wait(self) -> tuple[int, str | None]:
        while True:
            # A signal that lands on another thread does not wake this one.
            with suppress(Empty):
                return self._ending.get(timeout=0.2)

    def _report(self, reason: str, status: int) -> None:
        unanswered = self._calls.abandon("error", reason)
        if unanswered or status:
            log.error("%s", reason)
        for id in unanswered:
            self._write(b"\n" * self._mid_line + encode(failure(id, reason)))

    def _read_client(self) -> None:
        # Python aborts at exit if a thread is still reading its own sys.stdin.
        with suppress(OSError), open(0, "rb", closefd=False) as lines:
            for line in lines:
                if self._passes(line):
                    self._upstream.send(line)
        self._client_left = True
        self._upstream.end_input()

    def _read_server(self) -> None:
        self._ending.put(self._upstream.run(lambda line: self._write(self._noted(line))))

    def _passes(self, line: bytes) -> bool:
        try:
            messages = decode(line)
            if self._links and len(messages) == 1 and (own := self._links.answer(messages[0])):
                self._write(encode(own))
                return False
            adviser = self._adviser if _is_single(line) else None
            for message in messages:
                call = self._calls.asked(message)
                if call and adviser and (refusal := adviser.refusal(message, call)):
                    self._write(encode(refusal))
                    return False
        except Exception as error:
            log.error("a request went through unrecorded: %r", error)
        return True

    def _noted(self, line: bytes) -> bytes:
        try:
            links, adviser = self._links, self._adviser
            for message in decode(line) if self._calls.expects_reply else ():
                answered = self._calls.answered(message)
                if answered and (links or adviser) and _is_single(line):
                    text = adviser and answered.call and adviser.addition(answered.call, message)
                    if (links and links.shorten(answered, message)) or text:
                        return encode(with_addition(message, text) if text else message)
        except Exception as error:
            log.error("a reply went through unrecorded: %r", error)
        return line

    def _write(self, line: bytes) -> None:
        with self._writing:
            self._mid_line = not line.endswith(b"\n")
            rest = memoryview(line)
            try:
                while rest:
                    rest = rest[os.write(1, rest) :]
            except OSError:
                self._ending.put((0, None))


def _is_single(line: bytes) -> bool:
    """A batch is never changed."""
    return line.lstrip().startswith(b"{")
