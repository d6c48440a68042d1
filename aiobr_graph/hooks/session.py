"""One session of an agent: its steps so far, which Guards need, and what it has been told."""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, Protocol

from aiobr_graph.advice import sessions
from aiobr_graph.advice.adviser import Fields, SoFar
from aiobr_graph.advice.cache import GuardEntry
from aiobr_graph.state_folder import key_of, put

_FAILED = b'{"status": "error"'
_GAP = b'{"gap": true}\n'
LONG_LOG_BYTES = 2 * 2**20
"""A longer log is read behind the hooks, and its session's history is kept for when it resumes."""
_BYTES_BETWEEN_NOTES = 2**19
_PATIENCE_SECONDS = 5


class Log(Protocol):
    """The agent's own record of a session."""

    def size(self) -> int: ...

    def past(self, after: int = 0) -> list[Fields] | None:
        """Its lines of history after so many bytes. None if it cannot be read."""

    def catch_up_behind(self, wait: float = 0) -> None:
        """Have another process call `Session.catch_up`."""


class Session:
    """A line of its history is a step, or a `cue` that the user typed.

    The log stands in for the history, where none is kept or none may be.
    """

    def __init__(self, folder: Path, log: Log, *names: str) -> None:
        self._log = log
        self._folder = folder / "hooks" / key_of(*names)
        self._history, self._note = self._folder / "history.jsonl", self._folder / "known"
        # The first has the size of the log at the session's end.
        self._ended, self._erased = self._folder / "ended", self._folder / "erased"
        self._unreadable = self._folder / "unreadable"
        self._has_waited = False

    def begin(self, is_erased: Callable[[], bool], *, fresh: bool) -> None:
        """Start a history, unless there is one."""
        try:
            if self._ended.exists():
                self._resume()
            if self._history.exists() or self._erased.exists():
                return
            # Never the folder above, which an erasure may have just deleted.
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(exist_ok=True)
            if is_erased():
                self._erased.touch()
                return
            with self._history.open("xb") as history:
                history.write(b"" if fresh else _GAP)
            if fresh:
                return
            if self._log.size() > LONG_LOG_BYTES:
                self._log.catch_up_behind()
            else:
                self._fill()
        except FileExistsError:
            return
        except OSError:
            self._forget()

    def _resume(self) -> None:
        """The session may have gone on without hooks."""
        noted = self._ended.read_text()
        self._ended.unlink()
        size = int(noted) if noted.isdecimal() else 0
        added = self._log.size() - size
        past = self._log.past(size) if size and 0 < added <= LONG_LOG_BYTES else None
        if added and past is None:
            self._forget()
        for line in past or ():
            self.add(line)

    def _fill(self) -> None:
        """Put what happened before the hooks first ran in front of what they see meanwhile."""
        if (past := self._log.past()) is None:
            self._unreadable.touch()
            return
        earlier = _as_lines(past).decode()
        seen = self._history.read_bytes().removeprefix(_GAP)
        put(self._history, earlier + seen.decode("utf-8", "surrogateescape"))

    def catch_up(self) -> None:
        """The work that would hold up the agent: reading a long log, and noting what it knows."""
        from filelock import FileLock

        with suppress(FileNotFoundError), self._history.open("rb"), FileLock(self._folder / "lock"):
            if self._awaits_its_past():
                self._fill()
            self.so_far(wait=False)

    def _awaits_its_past(self) -> bool:
        with suppress(FileNotFoundError), self._history.open("rb") as history:
            return history.read(len(_GAP)) == _GAP and not self._unreadable.exists()
        return False

    def add(self, line: Fields) -> None:
        data = _as_lines([line])
        try:
            # One write, so that the lines of parallel calls do not mix.
            with os.fdopen(os.open(self._history, os.O_WRONLY | os.O_APPEND), "wb", 0) as history:
                history.write(data)
                passes_a_mark = history.tell() % _BYTES_BETWEEN_NOTES < len(data)
        except OSError:
            self._forget()
        else:
            if passes_a_mark:
                self._log.catch_up_behind()

    def end(self) -> None:
        with suppress(OSError):
            if (size := self._log.size()) > LONG_LOG_BYTES and self._history.exists():
                put(self._ended, str(size))
                return
        self._forget()

    def _forget(self) -> None:
        for file in (self._history, self._note, self._unreadable):
            with suppress(OSError):
                file.unlink()

    def may_break(self, guard: GuardEntry, call: Fields) -> bool:
        if not guard["refuses"] and self._mark(guard["id"]).exists():
            return False
        from aiobr_graph.hooks import screening

        return screening.may_break(guard, call, lambda: self._failures)

    @cached_property
    def _failures(self) -> list[Fields]:
        with self._opened(wait=True) as history:
            return list(sessions.parsed(line for line in history if line.startswith(_FAILED)))

    def so_far(self, *, wait: bool = True) -> SoFar | None:
        with self._opened(wait=wait) as history:
            if history.read(len(_GAP)) == _GAP:
                return None
            return sessions.so_far_in(history, None if isinstance(history, BytesIO) else self._note)

    def _opened(self, *, wait: bool) -> BinaryIO:
        if wait and not self._has_waited and self._awaits_its_past():
            self._has_waited = True
            self._log.catch_up_behind(_PATIENCE_SECONDS)
        with suppress(FileNotFoundError):
            return self._history.open("rb")
        return BytesIO(self._from_the_log)

    @cached_property
    def _from_the_log(self) -> bytes:
        return _GAP if (past := self._log.past()) is None else _as_lines(past)

    def may_see(self, learned: str) -> bool:
        return True

    def is_news(self, subject: str) -> bool:
        """True once for each subject, even among hooks that run at the same time."""
        try:
            self._mark(subject).touch(exist_ok=False)
        except OSError as error:
            return not isinstance(error, FileExistsError)
        return True

    def forget_what_was_told(self) -> None:
        for mark in self._folder.glob("*.told"):
            mark.unlink(missing_ok=True)

    def hold(self, call: Fields, text: str) -> None:
        """Keep a warning for the end of its call."""
        self._held(call).write_text(text, "utf-8", "replace")

    def release(self, call: Fields) -> str:
        with suppress(FileNotFoundError):
            text = self._held(call).read_text("utf-8")
            self._held(call).unlink()
            return text
        return ""

    def _mark(self, subject: str) -> Path:
        return self._folder / f"{key_of(subject)}.told"

    def _held(self, call: Fields) -> Path:
        spelt = json.dumps(call["arguments"], sort_keys=True)
        return self._folder / f"{key_of(call['trigger'], spelt)}.held"


def _as_lines(lines: Iterable[Fields]) -> bytes:
    return "".join(f"{json.dumps(line)}\n" for line in lines).encode()
