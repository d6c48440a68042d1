"""The folders in which a ledger's hooks, MCP processes and learner leave notes for each other.

The notes are names, scopes and times. Nothing in them is from a run, so an erasure leaves them.
"""

import os
import re
import time
import zlib
from contextlib import suppress
from pathlib import Path

from aiobr_graph.model.errors import AiobrError

KEPT_SECONDS = 14 * 24 * 3600


def state_folder(location: str, name: str) -> Path:
    """In the ledger's folder, or in this machine's cache for a ledger at a URL."""
    if "://" not in location:
        return Path(location).expanduser().absolute() / name
    from aiobr_graph.project import cache_folder
    from aiobr_graph.text.names import short_hash

    without_password = re.sub(r":[^:/@]*(?=@)|(?<=[?&])password=[^&]*", "", location)
    return cache_folder() / f"{name}-{short_hash(without_password)}"


class State:
    """The `hooks` folder, with one for each kind of note: `logs`, `seen`, `handed`, `trouble`."""

    def __init__(self, ledger: Path) -> None:
        self.ledger = ledger
        self.folder = ledger / "hooks"

    def file(self, kind: str, name: str) -> Path:
        """Its folder is made, but never the ledger's: a ledger that was deleted stays so."""
        for folder in (self.folder, self.folder / kind):
            folder.mkdir(exist_ok=True)
        return self.folder / kind / name

    def prepare(self) -> None:
        """Forget old troubles, and make the folders that a full disk would refuse later."""
        for trouble in self.files("trouble"):
            trouble.unlink(missing_ok=True)
        for kind in ("logs", "seen", "trouble"):
            self.file(kind, "")
        state_folder(str(self.ledger), "learner").mkdir(exist_ok=True)

    def files(self, kind: str) -> list[Path]:
        return sorted((self.folder / kind).glob("[!.]*"))

    def note_trouble(self, topic: str, error: BaseException) -> None:
        """Keep the latest of each topic. Another library's message may quote a run, so it goes."""
        cause = f"an unexpected {type(error).__name__}"
        if isinstance(error, AiobrError | OSError):
            cause = str(error)
        with suppress(OSError):
            self.file("trouble", topic).write_text(cause[:500], "utf-8", "replace")

    def clear_trouble(self, topic: str) -> None:
        with suppress(OSError):
            (self.folder / "trouble" / topic).unlink()


def key_of(*names: str) -> str:
    """A file's name for text that an agent chose. `hashlib` is slow to load."""
    data = "\0".join(names).encode("utf-8", "surrogatepass")
    return f"{zlib.crc32(data):08x}{zlib.crc32(data[::-1]):08x}"


def is_old(file: Path) -> bool:
    with suppress(OSError):
        return time.time() - file.stat().st_mtime > KEPT_SECONDS
    return True


def put(file: Path, text: str) -> None:
    """Write whole or not at all, since hooks run side by side."""
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        draft.write_bytes(text.encode("utf-8", "surrogateescape"))
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
