"""The user's own rules, Guards and claims: files in a ledger's folder, or rows in PostgreSQL."""

from contextlib import suppress
from pathlib import Path, PurePosixPath

from aiobr_graph.files.atomic import replacing
from aiobr_graph.model.errors import LedgerError, NotFoundError, UnreadableError, UsageError
from aiobr_graph.project import own_roots
from aiobr_graph.store.backends.database import FILES_TABLE, OWN_FOLDERS, Database, Sql
from aiobr_graph.store.journal.transactions import Journal


def read_files(journal: Journal, *folders: str) -> dict[str, bytes]:
    """Each file of these folders, or of all, in the order of names such as `guards/limits.ttl`."""
    database = journal.database
    found: dict[str, bytes] = {}
    for root in own_roots(database.folder):
        found |= _in_folder(root, folders or tuple(OWN_FOLDERS))
    if database.shared:
        _move_to_database(journal, found)
        found = dict(_rows(database)) | found
    wanted = (name for name in sorted(found) if not folders or name.partition("/")[0] in folders)
    return {name: found[name] for name in wanted}


def in_use(journal: Journal, folder: str) -> dict[str, bytes]:
    """The files of a folder that the ledger runs. Notes and an editor's copies are only kept."""
    return {name: data for name, data in read_files(journal, folder).items() if _is_used(name)}


def in_use_or_problem(journal: Journal, folder: str) -> tuple[dict[str, bytes], str | None]:
    """For a caller that goes on without them: no files, and why, if one cannot be read."""
    try:
        return in_use(journal, folder), None
    except UnreadableError as error:
        return {}, str(error)


def place_of(journal: Journal, name: str) -> str:
    """How a message names the file."""
    return name if journal.database.shared else str(_path(journal.database, name))


def put_file(journal: Journal, name: str, data: bytes) -> None:
    if not _is_used(name):
        forms = ", ".join(f"{folder}/NAME{suffix}" for folder, suffix in OWN_FOLDERS.items())
        raise UsageError(f"{name!r} is none of {forms}")
    # An older file of this name, still in this host's cache, must be taken in first.
    read_files(journal)
    journal.write(lambda transaction: store_files(journal.database, transaction.sql, {name: data}))


def remove_file(journal: Journal, name: str) -> None:
    if name not in read_files(journal):
        raise NotFoundError(f"the ledger has no file {name!r}; `aiobr files` lists them")
    if journal.database.shared:
        journal.write(lambda tx: tx.sql.rows("DELETE FROM files WHERE name = ?", (name,)))
    else:
        for root in own_roots(journal.database.folder):
            (root / name).unlink(missing_ok=True)


def store_files(database: Database, sql: Sql, files: dict[str, bytes]) -> None:
    """`sql` is a transaction of the database."""
    if database.shared and files and not _has_table(sql):
        sql.rows(FILES_TABLE)
    for name, data in files.items():
        if database.shared:
            sql.rows("DELETE FROM files WHERE name = ?", (name,))
            sql.rows("INSERT INTO files VALUES (?, ?)", (name, data))
        else:
            file = _path(database, name)
            file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(file) as stream:
                stream.write(data)


def _path(database: Database, name: str) -> Path:
    places = (root / name for root in reversed(own_roots(database.folder)))
    return next(filter(Path.exists, places), database.folder / name)


def _is_used(name: str) -> bool:
    path = PurePosixPath(name)
    plain = name.isprintable() and "\\" not in name and not path.name.startswith(".")
    return plain and name.count("/") == 1 and OWN_FOLDERS.get(str(path.parent)) == path.suffix


def _in_folder(root: Path, folders: tuple[str, ...]) -> dict[str, bytes]:
    paths = (path for folder in folders for path in (root / folder).rglob("*"))
    named = {path.relative_to(root).as_posix(): path for path in paths}
    try:
        # A Guard's link that leads nowhere is a fault, and not a Guard less.
        return {n: path.read_bytes() for n, path in named.items() if path.is_file() or _is_used(n)}
    except OSError as error:
        raise UnreadableError(f"{error.filename}: cannot be read: {error.strerror}") from error


def _has_table(sql: Sql) -> bool:
    return bool(sql.rows("SELECT 1 WHERE to_regclass('files') IS NOT NULL"))


def _rows(sql: Sql) -> list[tuple[str, bytes]]:
    return sql.rows("SELECT name, data FROM files") if _has_table(sql) else []


def _move_to_database(journal: Journal, files: dict[str, bytes]) -> None:
    """Formats 1 and 2 left the files in each host's cache. The originals go to `taken-in/`."""
    if not files:
        return
    root = journal.database.folder
    # A host that cannot write goes on using its own.
    with suppress(LedgerError, OSError):
        journal.write(lambda transaction: store_files(journal.database, transaction.sql, files))
        for name in files:
            (root / "taken-in" / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).replace(root / "taken-in" / name)
