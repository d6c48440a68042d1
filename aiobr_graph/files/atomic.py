"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from aiobr_graph.model.errors import UsageError


@contextmanager
def drafting(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """A stream whose bytes take the place of the file once they are all written.

    A process that is killed meanwhile leaves a file called `.NAME.*.draft`.
    """
    draft = path.parent / f".{path.name}.{os.urandom(4).hex()}.draft"
    try:
        with draft.open("wb") as stream:
            yield stream
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """`drafting` for a file that the user named, whose failure is theirs to mend."""
    try:
        with drafting(path) as stream:
            yield stream
    except OSError as error:
        raise UsageError(f"{path}: cannot be written: {error.strerror}") from error


def move_into_place(draft: Path, folder: Path) -> None:
    """Give a finished folder its name, so that a crash does not take the name back."""
    draft.rename(folder)
    if os.name == "posix":
        parent = os.open(folder.parent, os.O_RDONLY)
        try:
            os.fsync(parent)
        finally:
            os.close(parent)
