"""Changing a file that is the user's, and only the part of it that was meant."""

import shutil
from pathlib import Path

from aiobr_graph.files.atomic import drafting
from aiobr_graph.model.errors import UnreadableError, UsageError


def read(file: Path) -> str:
    """Empty if it is absent. Line ends, and bytes that are no UTF-8, survive a `write`."""
    try:
        data = file.read_bytes()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise UnreadableError(f"{file}: cannot be read: {error.strerror}") from error
    if b"\0" in data:
        raise UnreadableError(f"{file}: is not UTF-8 text; save it as UTF-8")
    return data.decode("utf-8", "surrogateescape")


def write(file: Path, text: str) -> None:
    """Whole or not at all, with the mode that it had, and through a link such as CLAUDE.md."""
    target = file.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with drafting(target) as stream:
            if target.exists():
                shutil.copymode(target, stream.name)
            stream.write(text.encode("utf-8", "surrogateescape"))
    except OSError as error:
        raise UsageError(f"{file}: cannot be written: {error.strerror}") from error
