"""Making a ledger's folder, which only its owner can read and which git ignores."""

from contextlib import suppress
from pathlib import Path

from aiobr_graph.store.backends.database import OWN_FOLDERS

FILE_NAME = "journal.sqlite"
_KEPT = (f"{FILE_NAME}*", "view", "hooks", "mcp")
_MAY_COME_FIRST = {*OWN_FOLDERS, ".gitignore", "mcp", "lost+found"}


def holds_other_files(folder: Path) -> bool:
    names = {path.name for path in folder.iterdir() if not path.name.startswith(FILE_NAME)}
    return not names <= _MAY_COME_FIRST


def make_private_folder(folder: Path) -> None:
    """In a folder that also holds other files, such as `--ledger .`, those stay as they are."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    is_shared = holds_other_files(folder)
    if not is_shared:
        # A mounted volume may belong to someone else. The journal is private all the same.
        with suppress(PermissionError):
            folder.chmod(0o700)
    ignore = folder / ".gitignore"
    listed = ignore.read_bytes().splitlines() if ignore.exists() else None
    names = [f"/{name}" for name in _KEPT] if is_shared or listed is not None else ["*"]
    if b"*" not in (listed or ()):
        with ignore.open("a", encoding="utf-8") as stream:
            stream.write("\n".join(["", *names, ""] if listed else [*names, ""]))
    # SQLite gives its other files the journal's mode.
    with suppress(FileExistsError):
        (folder / FILE_NAME).touch(mode=0o600, exist_ok=False)
