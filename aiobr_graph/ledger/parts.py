"""The parts of a ledger: views, caches and workers, which hold only what can be rebuilt."""

import os
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

T = TypeVar("T")


class part(Generic[T]):
    """Makes a method of `Ledger` an attribute that is built at first use, once for all threads.

    It is let go at an erasure and after a fork. If it has a `close`, that is called.
    """

    def __init__(self, build: Callable[[Any], T]) -> None:
        self.build = build

    def __get__(self, ledger: Any, owner: type | None = None) -> T:
        if ledger is None:
            return cast(T, self)
        parts: Parts = ledger._parts
        return parts.get(self, ledger)


class lasting_part(part[T]):
    """A part that outlasts an erasure, as it may be answering another thread."""


class Parts:
    """The parts that one ledger has built in this process."""

    def __init__(self) -> None:
        self._begin()

    def _begin(self) -> None:
        self._built: dict[part[Any], Any] = {}
        self._lock = threading.RLock()
        self._pid = os.getpid()

    def get(self, wanted: part[T], ledger: Any) -> T:
        if self._pid != os.getpid():
            self._begin()
        with self._lock:
            if wanted not in self._built:
                self._built[wanted] = wanted.build(ledger)
            built: T = self._built[wanted]
            return built

    def release(self, *, closing: bool = False) -> None:
        """Close the parts, the latest first. After a fork they are the parent's to close."""
        if self._pid == os.getpid():
            with self._lock:
                going = [p for p in self._built if closing or not isinstance(p, lasting_part)]
                released = [self._built.pop(each) for each in reversed(going)]
            for each in released:
                getattr(each, "close", lambda: None)()
