"""Passing lines between a client on stdio and one server, and parsing only a copy."""

import logging
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Protocol

from aiobr_graph.ledger import Ledger
from aiobr_graph.mcp.jsonrpc import decode, encode, failure, member
from aiobr_graph.mcp.proxy.calls import Calls
from aiobr_graph.mcp.proxy.rewriting import Adviser, Links, make_room_for_advice, with_addition
from aiobr_graph.mcp.sessions import Session
from aiobr_graph.mcp.step_writer import StepWriter
from aiobr_graph.model.errors import UsageError

# A client that closes a slow server signals the whole process group.
_LEFT_IN_GOOD_ORDER = (0, 128 + signal.SIGTERM)

_GRACE_SECONDS = 1.0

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
        runs = Session(location, session, idle, scope)
        self._writer = StepWriter(runs, lambda: Ledger.open(location))
        self._calls = Calls(name, runs, self._writer)
        self._links = Links(self._writer) if link_large else None
        self._adviser = Adviser(self._calls, self._writer) if advise else None
        self._writing = threading.Lock()
        self._client_left = False
        self._mid_line = False
        # No other kind of queue or event may be used from a signal handler.
        self._ending: SimpleQueue[tuple[int, str | None]] = SimpleQueue()

    def run(self) -> int:
        """Relay until either side ends or a signal comes, and give the exit status."""
        # The writer's thread would otherwise keep a reply waiting for up to 5 ms.
        sys.setswitchinterval(0.0001)
        for name in ("SIGTERM", "SIGINT", "SIGHUP"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), lambda n, _: self._ending.put((128 + n, None)))
        self._writer.start()
        for work in (self._read_client, self._read_server):
            threading.Thread(target=work, daemon=True).start()
        status, cause = self._wait()
        if cause is None or (self._client_left and status in _LEFT_IN_GOOD_ORDER):
            self._calls.abandon("cancelled", "the client went away before the reply")
        else:
            self._report(f"the MCP server {self._name} {cause}", status)
        self._upstream.stop()
        self._writer.close()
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
            if self._mid_line:
                self._write(b"\n")
            self._write(encode(failure(id, reason)))

    def _read_client(self) -> None:
        # Python aborts at exit if a thread is still reading its own sys.stdin.
        with suppress(OSError), open(0, "rb", closefd=False) as lines:
            for line in lines:
                if self._on_request(line):
                    self._upstream.send(line)
        self._client_left = True
        self._upstream.end_input()

    def _read_server(self) -> None:
        self._ending.put(self._upstream.run(lambda line: self._write(self._on_reply(line))))

    def _on_request(self, line: bytes) -> bool:
        """Returns whether the line goes on to the server."""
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

    def _on_reply(self, line: bytes) -> bytes:
        """Returns the line that the client gets."""
        try:
            links, adviser = self._links, self._adviser
            for message in decode(line) if self._calls.expects_reply else ():
                answered = self._calls.answered(message)
                if answered and (links or adviser) and _is_single(line):
                    text = adviser and answered.call and adviser.addition(answered.call, message)
                    changed = links and links.shorten(answered, message)
                    if adviser and answered.request["method"] == "tools/list":
                        changed = make_room_for_advice(member(message, "result")) or changed
                    if changed or text:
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


class Child:
    """A server as a child process, which inherits the environment, the folder and stderr."""

    def __init__(self, command: Sequence[str]) -> None:
        try:
            # On Windows, only `which` finds npx.cmd for npx.
            program = shutil.which(command[0]) or command[0]
            self._process = subprocess.Popen(
                [program, *command[1:]], stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
        except OSError as error:
            raise UsageError(f"{command[0]} cannot be started: {error.strerror}") from None
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout

    def send(self, line: bytes) -> None:
        with suppress(OSError, ValueError):
            self._input.write(line)
            self._input.flush()

    def end_input(self) -> None:
        with suppress(OSError):
            self._input.close()

    def run(self, deliver: Callable[[bytes], None]) -> tuple[int, str]:
        drained, over = threading.Event(), threading.Event()
        delivering = threading.Lock()

        def read() -> None:
            for line in self._output:
                with delivering:
                    deliver(line)
            drained.set()
            over.set()

        def wait() -> None:
            # Its own children may keep the pipe open after it has died.
            self._process.wait()
            over.set()

        for work in (read, wait):
            threading.Thread(target=work, daemon=True).start()
        over.wait()
        while not drained.wait(_GRACE_SECONDS) and delivering.locked():
            pass
        with suppress(subprocess.TimeoutExpired):
            status = self._process.wait(_GRACE_SECONDS)
            if status < 0:
                return 128 - status, f"was ended by signal {-status}"
            return status, f"exited with status {status}"
        return 1, "closed its output"

    def stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
