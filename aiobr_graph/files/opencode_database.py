"""The sessions in OpenCode's SQLite database, as its own `export` would give them."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from aiobr_graph.files import limits
from aiobr_graph.files.json_records import Record, embedded_json
from aiobr_graph.files.sources import Source
from aiobr_graph.model.errors import UnreadableError

MAGIC = b"SQLite format 3\0"
_SESSIONS = "SELECT id, parent_id, directory, time_created FROM session ORDER BY time_created, id"
_MESSAGES = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
_PARTS = "SELECT id, data FROM part WHERE message_id = ? ORDER BY id"
_OF_OPENCODE_2 = """SELECT DISTINCT session_id FROM session_message
    WHERE type = 'assistant' AND session_id NOT IN (SELECT session_id FROM message)"""


def holds_log(source: Source) -> bool:
    """Whether a database has OpenCode's tables. One that cannot be opened is told by its name."""
    try:
        with _opened(source.name) as database:
            return {"session", "message", "part"} <= _tables(database)
    except UnreadableError:
        return Path(source.name).match("opencode*.db")


def session_folders(file: Path) -> set[str]:
    """The folders in which its sessions began."""
    with _opened(str(file)) as database:
        return {row[2] for row in database.execute(_SESSIONS)}


def records(source: Source) -> Iterator[Record]:
    """One session at a time, with its number in place of a line. Then those that are `unread`."""
    with _opened(source.name) as database:
        for number, (own, parent, folder, created) in enumerate(database.execute(_SESSIONS), 1):
            if source.folders is None or folder in source.folders:
                time, messages = {"created": created}, list(_messages(database, own, source.name))
                info = {"id": own, "parentID": parent, "directory": folder, "time": time}
                yield Record({"info": info, "messages": messages}, source.name, number)
        if "session_message" in _tables(database):
            for (own,) in database.execute(_OF_OPENCODE_2):
                yield Record({"unread": own}, source.name, 1)


def _messages(database: sqlite3.Connection, session: str, name: str) -> Iterator[dict[str, Any]]:
    for message in database.execute(_MESSAGES, (session,)):
        parts = [_value(part, name) for part in database.execute(_PARTS, message[:1])]
        yield {"info": _value(message, name), "parts": parts}


def _value(row: tuple[str, Any], name: str) -> dict[str, Any]:
    key, text = row
    if len(str(text)) > limits.MAX_CHARACTERS:
        raise limits.too_large(f"{name}: the row {key}")
    value = embedded_json(text)
    if not isinstance(value, dict):
        raise UnreadableError(f"{name}  the row {key} is no JSON object, or is nested too deeply")
    return value | {"id": key}


def _tables(database: sqlite3.Connection) -> set[str]:
    return {row[0] for row in database.execute("SELECT name FROM sqlite_master WHERE type='table'")}


@contextmanager
def _opened(name: str) -> Iterator[sqlite3.Connection]:
    """One snapshot, which neither waits for a running OpenCode nor makes it wait."""
    file = Path(name).resolve()
    # A mere read-only connection would leave two files of its own beside a database at rest.
    at_rest = not Path(f"{file}-wal").exists()
    uri = f"{file.as_uri()}?mode=ro&immutable={int(at_rest)}"
    try:
        written = file.stat().st_mtime_ns
        with closing(sqlite3.connect(uri, uri=True, isolation_level=None)) as database:
            database.text_factory = lambda data: data.decode(errors="replace")
            database.execute("BEGIN")
            yield database
        if at_rest and file.stat().st_mtime_ns != written:
            raise UnreadableError(f"{name}  changed while it was read; import it again")
    except (sqlite3.Error, OSError) as error:
        raise UnreadableError(f"{name}  cannot be read as OpenCode's database: {error}") from None
