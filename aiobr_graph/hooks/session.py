"""One session of an agent: its steps so far, which Guards need, and what it has been told."""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from aiobr_graph.advice.adviser import Fields, SoFar
from aiobr_graph.advice.cache import GuardEntry
from aiobr_graph.state_folder import key_of, put

_FAILED = b'{"status": "error"'
_GAP = b'{"gap": true}'


class Session:
    """A line of its history is a step, or a `cue` that the user typed.

    `past` reads the history from the agent's log, where none is kept or none may be.
    """

    def __init__(self, folder: Path, past: Callable[[], list[Fields] | None], *names: str) -> None:
        self._past = past
        self._folder = folder / "hooks" / key_of(*names)
        self._history = self._folder / "history.jsonl"
        self._erased = self._folder / "erased"

    def begin(self, is_erased: Callable[[], bool], *, fresh: bool) -> None:
        """Start a history, unless there is one. Where that fails, the log stands in for it."""
        if self._history.exists() or self._erased.exists():
            return
        try:
            # Never the folder above, which an erasure may have just deleted.
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(exist_ok=True)
            if is_erased():
                self._erased.touch()
            else:
                self._fill(fresh)
        except FileExistsError:
            return
        except OSError:
            self.end()

    def _fill(self, fresh: bool) -> None:
        """Put what happened before the hooks first ran in front of what they see meanwhile."""
        with self._history.open("xb") as history:
            history.write(_GAP + b"\n")
        past = [] if fresh else self._past()
        if past is not None:
            seen = self._history.read_bytes().removeprefix(_GAP + b"\n")
            earlier = "".join(f"{json.dumps(line)}\n" for line in past)
            put(self._history, earlier + seen.decode("utf-8", "surrogateescape"))

    def add(self, line: Fields) -> None:
        try:
            # One write, so that the lines of parallel calls do not mix.
            with os.fdopen(os.open(self._history, os.O_WRONLY | os.O_APPEND), "wb", 0) as history:
                history.write(f"{json.dumps(line)}\n".encode())
        except OSError:
            self.end()

    def end(self) -> None:
        with suppress(OSError):
            self._history.unlink()

    def may_break(self, guard: GuardEntry, call: Fields) -> bool:
        if not guard["refuses"] and self._mark(guard["id"]).exists():
            return False
        from aiobr_graph.hooks import screening

        return screening.may_break(guard, call, self._failures)

    def _failures(self) -> list[Fields]:
        return _parsed(line for line in self._lines if line.startswith(_FAILED))

    def so_far(self) -> SoFar | None:
        """The goal is the first thing that the user said."""
        if self._lines[:1] == [_GAP]:
            return None
        from aiobr_graph.model.runs import Step

        goal, steps = None, []
        cues: list[str] = []
        for line in _parsed(self._lines):
            if "trigger" in line:
                steps.append(Step(**line, cue="\n\n".join(cues) or None))
                cues = []
            elif cue := line.get("cue"):
                goal, cues = goal or cue, [*cues, cue]
        return goal, steps, "\n\n".join(cues) or None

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

    @cached_property
    def _lines(self) -> list[bytes]:
        with suppress(FileNotFoundError):
            return self._history.read_bytes().splitlines()
        past = self._past()
        return [_GAP] if past is None else [json.dumps(line).encode() for line in past]


def _parsed(lines: Iterable[bytes]) -> list[Fields]:
    found = []
    for line in lines:
        # A hook that was killed, or a full disk, leaves part of a line.
        with suppress(ValueError):
            found.append(json.loads(line))
    return found
