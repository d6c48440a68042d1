"""Deleting the folder that holds one generation of views."""

import os
from contextlib import suppress
from pathlib import Path


def delete_generation(folder: Path) -> None:
    """Raises only where that is forbidden.

    It is renamed first, so that whoever still uses it finds all of it gone and can add nothing.
    """
    import shutil

    with suppress(OSError):
        folder = folder.rename(folder.with_name(f"{os.urandom(4).hex()}-0"))
    try:
        shutil.rmtree(folder)
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, PermissionError):
            raise


def delete_earlier_generations(root: Path, erased: int) -> None:
    """An erasure cannot reach another machine's files, nor those written just after it."""
    with suppress(OSError):
        for folder in list(root.glob("*-*/")):
            ended = folder.name.partition("-")[2]
            if ended.isdecimal() and int(ended) < erased:
                delete_generation(folder)
