"""One session of an agent: its steps so far, which Guards need, and what it has been told."""

import json
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from aiobr_graph.hooks.payloads import Fields
from aiobr_graph.hooks.state import key_of, put

_FAILED = b'{"status": "error"'
_GAP = b'{"gap": true}'


class Session:
    """A line of its history is a step, or a `cue` that the user typed."""

    def __init__(self, folder: Path, *names: str) -> None:
        self._folder = folder / "sessions" / key_of(*names)
        self._history = self._folder / "history.jsonl"

    def begin(self) -> bool:
        """True for the one process that finds it without a history, which `fill` then gives it."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError), self._history.open("xb") as history:
            history.write(_GAP + b"\n")
            return True
        return False

    def fill(self, lines: Iterable[Fields]) -> None:
        """Put what happened before the hooks first ran in front of what they have seen."""
        earlier = "".join(f"{json.dumps(line)}\n" for line in lines)
        seen = self._history.read_bytes().removeprefix(_GAP + b"\n")
        put(self._history, earlier + seen.decode("utf-8", "surrogateescape"))

    def add(self, line: Fields) -> None:
        # One write, so that the lines of parallel calls do not mix.
        with self._history.open("ab", buffering=0) as history:
            history.write(f"{json.dumps(line)}\n".encode())

    def end(self) -> None:
        self._history.unlink(missing_ok=True)

    @property
    def is_whole(self) -> bool:
        return self._lines[:1] != [_GAP]

    def history(self) -> list[Fields]:
        return _parsed(self._lines)

    def failures(self) -> list[Fields]:
        return _parsed(line for line in self._lines if line.startswith(_FAILED))

    def has_heard(self, subject: str) -> bool:
        return self._mark(subject).exists()

    def is_news(self, subject: str) -> bool:
        """True once for each subject, even among hooks that run at the same time."""
        with suppress(FileExistsError):
            self._mark(subject).touch(exist_ok=False)
            return True
        return False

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
        return self._history.read_bytes().splitlines()


def _parsed(lines: Iterable[bytes]) -> list[Fields]:
    found = []
    for line in lines:
        # A hook that was killed, or a full disk, leaves part of a line.
        with suppress(ValueError):
            found.append(json.loads(line))
    return found
