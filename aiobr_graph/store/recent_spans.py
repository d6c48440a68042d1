"""Spans that came by OTLP, kept for as long as more of their trace may follow.

They are no entries of the journal: the runs that are made of them are.
"""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from aiobr_graph.files.json_records import embedded_json
from aiobr_graph.redaction.secrets import Redactor
from aiobr_graph.store.backends.database import Sql
from aiobr_graph.store.journal.entries import pack, unpack

KEPT_FOR_SECONDS = 48 * 3600


def spans_of(sql: Sql, trace: str, names: Sequence[str] | None = None) -> dict[str, bytes]:
    """All of them, or those that have these names."""
    statement = "SELECT id, data FROM spans WHERE trace = ?"
    if names is None:
        rows = sql.rows(statement, (trace,))
    else:
        rows = [row for name in names for row in sql.rows(f"{statement} AND id = ?", (trace, name))]
    return {name: unpack(data) for name, data in rows}


def count_spans(sql: Sql, trace: str) -> int:
    return int(sql.rows("SELECT COUNT(*) FROM spans WHERE trace = ?", (trace,))[0][0])


def put_spans(sql: Sql, trace: str, spans: Mapping[str, bytes]) -> None:
    for name, data in spans.items():
        sql.rows(
            "INSERT INTO spans VALUES (?, ?, ?, ?)", (trace, name, int(time.time()), pack(data))
        )


def drop_old_spans(sql: Sql) -> None:
    """Drop each trace whose first span is older than the limit."""
    old = "SELECT trace FROM spans WHERE received < ?"
    sql.rows(f"DELETE FROM spans WHERE trace IN ({old})", (int(time.time()) - KEPT_FOR_SECONDS,))


def redacted(value: Any, redactor: Redactor) -> Any:
    """Attributes hold JSON as text, in which a secret is known by its key. That stays JSON."""
    if isinstance(value, list):
        return [redacted(each, redactor) for each in value]
    if isinstance(value, dict):
        nested = {k: v for k, v in value.items() if isinstance(embedded_json(v), dict | list)}
        hidden = redactor.json({k: None if k in nested else v for k, v in value.items()})
        return hidden | {k: redacted(v, redactor) for k, v in nested.items()}
    if (inner := embedded_json(value)) is value:
        return redactor.json(value)
    hidden = redacted(inner, redactor)
    return value if hidden == inner else json.dumps(hidden, ensure_ascii=False)


def with_secrets(sql: Sql, redactor: Redactor) -> Iterator[tuple[bytes, str, str]]:
    """Each span that holds a secret, as its row without it, its trace and its id."""
    for (trace,) in sql.rows("SELECT DISTINCT trace FROM spans"):
        for name, data in spans_of(sql, trace).items():
            *place, told = json.loads(data)
            if (hidden := redacted(told, redactor)) != told:
                yield pack(json.dumps([*place, hidden]).encode()), trace, name
