"""Putting a site's files in a folder that may also hold files of the user's.

A manifest lists what was written, with checksums. Nothing else is ever replaced or removed.
"""

import hashlib
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from aiobr_graph.model.errors import UsageError

MANIFEST = ".aiobr-site"
_DRAFT = ".aiobr-site.draft"
# Without it, GitHub Pages turns each SKILL.md into HTML under another name.
_NO_JEKYLL = ".nojekyll"
_HEADING = "# The files that `aiobr publish` wrote. It replaces or removes no others.\n"
_LINE = re.compile(r"^([0-9a-f]{64})  ((?:\w[\w.-]*/)*\w[\w.-]*)$", re.M)

# A file's path and its checksum.
_Listed = tuple[str, str]
# A path, with its new content, or None to remove it.
_Change = tuple[str, bytes | None]


def write_site(files: Mapping[str, bytes], folder: Path) -> None:
    """Make the folder hold these files in place of the last site's, or leave it as it was."""
    try:
        with ExitStack() as undo:
            _make_folders(folder, undo)
            with _locked(folder):
                _apply(_changes(files, folder), folder)
            undo.pop_all()
    except OSError as error:
        cause = error.strerror or error
        raise UsageError(f"cannot publish to {folder}: {cause}; nothing was changed") from error


def _changes(files: Mapping[str, bytes], folder: Path) -> list[_Change]:
    before, after = _read_manifest(folder), {(p, _checksum(data)) for p, data in files.items()}
    paths = [*files, *sorted({path for path, _ in before}.difference(files))]
    found = {path: _read(folder, path) for path in paths}
    for path, data in found.items():
        if data is not None and (path, _checksum(data)) not in before | after:
            edited = any(path == listed for listed, _ in before)
            cause = "was changed after it was published" if edited else "is not from this site"
            raise _in_the_way(folder / path, cause)
    changes: list[_Change] = [(p, files.get(p)) for p in paths if found[p] != files.get(p)]
    if not os.path.lexists(folder / _NO_JEKYLL):
        changes.append((_NO_JEKYLL, b""))
    if not changes and before == after:
        return []
    # Were the process killed halfway, the next would still know both sites' files for its own.
    return [(MANIFEST, _manifest(before | after)), *changes, (MANIFEST, _manifest(after))]


def _read(folder: Path, path: str) -> bytes | None:
    """A file's content, or None if its place is free. No link is followed out of the folder."""
    file = folder / path
    for parent in reversed(Path(path).parents[:-1]):
        place = folder / parent
        if place.is_symlink() or (place.exists() and not place.is_dir()):
            raise _in_the_way(place, "is not a plain folder")
    if file.is_symlink() or (file.exists() and not file.is_file()):
        raise _in_the_way(file, "is not a plain file")
    return file.read_bytes() if file.exists() else None


def _in_the_way(path: Path, cause: str) -> UsageError:
    return UsageError(
        f"{path} {cause}, so nothing was written; move it away, or publish to another folder"
    )


def _checksum(data: bytes) -> str:
    # Git may change the line ends of a site that it checks out.
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()


def _read_manifest(folder: Path) -> set[_Listed]:
    data = _read(folder, MANIFEST)
    text = _HEADING if data is None else data.decode(errors="replace").replace("\r\n", "\n")
    if not text.startswith(_HEADING):
        raise _in_the_way(folder / MANIFEST, "is not the list of a site's files")
    return {(path, checksum) for checksum, path in _LINE.findall(text)}


def _manifest(listed: Iterable[_Listed]) -> bytes:
    return (_HEADING + "".join(f"{digest}  {path}\n" for path, digest in sorted(listed))).encode()


def _apply(changes: list[_Change], folder: Path) -> None:
    """Write every file aside first. What follows is only renames, which a failure takes back."""
    draft = folder / _DRAFT
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        for number, (_, data) in enumerate(changes):
            if data is not None:
                (draft / f"{number}.new").write_bytes(data)
        with ExitStack() as undo:
            for number, (path, data) in enumerate(changes):
                new = None if data is None else draft / f"{number}.new"
                _swap(folder / path, new, draft / f"{number}.old", undo)
            undo.pop_all()
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    for path in (path for path, data in changes if data is None):
        with suppress(OSError):
            for parent in Path(path).parents[:-1]:
                (folder / parent).rmdir()


def _swap(file: Path, new: Path | None, kept: Path, undo: ExitStack) -> None:
    if file.exists():
        # A copy, so that a server never finds the file missing.
        shutil.copy2(file, kept)
        undo.callback(kept.replace, file)
    else:
        _make_folders(file.parent, undo)
        undo.callback(file.unlink, missing_ok=True)
    if new is None:
        file.unlink()
    else:
        new.replace(file)


def _make_folders(folder: Path, undo: ExitStack) -> None:
    for missing in reversed([each for each in (folder, *folder.parents) if not each.exists()]):
        missing.mkdir(exist_ok=True)
        undo.callback(_remove_if_empty, missing)
    if not folder.is_dir():
        raise _in_the_way(folder, "is not a folder")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Wait for any other publisher. The lock is on the folder, as a lock file would be served."""

    with ExitStack() as stack:
        if sys.platform != "win32":
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            import fcntl

            # Some network file systems cannot lock a folder.
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
