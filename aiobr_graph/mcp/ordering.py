"""Keeping steps in order across processes, though each records behind its replies.

Before a reply goes out, its process marks the time of its oldest step that is not yet stored.
Whoever must come after that step waits for the mark to move on.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

RENEW_SECONDS = 1
# A mark that was not renewed for this long belongs to a dead process.
_STALE_SECONDS = 5
_ABANDONED_SECONDS = 86_400
_PREFIX = "backlog-"


class Marks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._name = f"{_PREFIX}{os.urandom(8).hex()}"
        self._file = str(folder / self._name)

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
            for file in self._folder.iterdir():
                if file.name.startswith(_PREFIX) and file.name != self._name:
                    with suppress(OSError, ValueError):
                        age = time.time() - file.stat().st_mtime
                        if age < _STALE_SECONDS and 0 < int(file.read_bytes()) < moment:
                            return True
                        if age > _ABANDONED_SECONDS:
                            file.unlink()
        return False

    def close(self) -> None:
        with suppress(OSError):
            Path(self._file).unlink()
