"""What hooks keep in a ledger's `hooks` folder. None of it is from a run."""

import os
import time
import zlib
from contextlib import suppress
from pathlib import Path

from aiobr_graph.hooks.agents import MODULE, Agent
from aiobr_graph.model.errors import AiobrError
from aiobr_graph.project import Project

KEPT_SECONDS = 14 * 24 * 3600


class State:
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

    def files(self, kind: str) -> list[Path]:
        return sorted((self.folder / kind).glob("[!.]*"))

    def note_trouble(self, topic: str, error: BaseException) -> None:
        """Only the latest of each topic is kept. A stranger's message might quote the call."""
        cause = f"an unexpected {type(error).__name__}"
        if isinstance(error, AiobrError | OSError):
            cause = str(error)
        with suppress(OSError):
            self.file("trouble", topic).write_text(cause[:500], "utf-8", "replace")

    def clear_trouble(self, topic: str) -> None:
        with suppress(OSError):
            (self.folder / "trouble" / topic).unlink()


def ledger_for(agent: Agent, project: Project) -> Path | None:
    """A ledger among a project's files counts only beside the settings that have our hooks."""
    for ledger in project.ledgers():
        if ledger.parent == project.git:
            return ledger
        for name in agent.files:
            with suppress(OSError):
                if MODULE.encode() in (ledger.parent / name).read_bytes():
                    return ledger
    return None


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
