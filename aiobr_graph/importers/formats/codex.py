"""Codex's rollouts: items of the Responses API, between records of the session and its turns."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from aiobr_graph.files.json_records import Record
from aiobr_graph.importers.fields import count_of, dig, first, name_of, text_of, time_of, tokens_of
from aiobr_graph.importers.formats import openai_chat, openai_responses
from aiobr_graph.importers.formats.codex_calls import Calls
from aiobr_graph.importers.log_file import LogFile
from aiobr_graph.importers.transcript import Transcript
from aiobr_graph.model.runs import RunRecord

NAME = "codex"
_KINDS = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_UUID7 = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7[0-9a-f]{3}-")
# Copied history is written in one burst.
_PAUSE = timedelta(seconds=0.5)


def recognise(record: Record) -> str | None:
    """`codex`, if this is one of its records."""
    wrapped = record.get("type") in _KINDS and isinstance(record.get("payload"), dict)
    return NAME if wrapped or _is_bare_header(record) else None


def read(log: LogFile) -> Iterator[RunRecord]:
    """A run for each session. A file normally has one."""
    session = None
    for record in log.records():
        kind, payload = _opened(record)
        if kind == "session_meta" and not (session and session.goes_on_past(payload)):
            yield from session.finished() if session else ()
            session = _Session(payload, record, log)
        session = session or _Session({}, record, log)
        session.add(kind, payload, record)
    yield from session.finished() if session else ()


def _is_bare_header(record: Record) -> bool:
    """The first versions wrote the header and the items with nothing around them."""
    keys = set(record.value) if isinstance(record.value, dict) else set()
    if not {"id", "timestamp", "instructions"} <= keys or keys & {"type", "role", "input"}:
        return False
    return not any(isinstance(record.get(key), dict | list) for key in keys - {"git"})


def _opened(record: Record) -> tuple[Any, dict[str, Any]]:
    if not isinstance(record.value, dict):
        raise record.expected("an object")
    if record.get("type") in _KINDS:
        if not isinstance(record.get("payload"), dict):
            raise record.field("payload").expected("an object")
        return record.get("type"), record.get("payload")
    if "payload" in record.value:
        return record.get("type"), {}
    return "session_meta" if _is_bare_header(record) else "response_item", record.value


def _minted(identifier: Any) -> datetime | None:
    """When a UUID of version 7 was made."""
    found = _UUID7.match(name_of(identifier) or "")
    return time_of(int(found[1] + found[2], 16)) if found else None


class _Replay:
    """Tells the history that a fork or a sub-agent copies from its parent, under new times."""

    def __init__(self, meta: dict[str, Any]) -> None:
        self.is_on = bool(meta.get("forked_from_id")) and not meta.get("history_base")
        self._id = meta.get("id")
        self._first_own = count_of(meta.get("subagent_history_start_ordinal"))
        self._born = _minted(self._id) or time_of(meta.get("timestamp"))
        self._last: datetime | None = None
        self._dated = False

    def holds(self, kind: Any, payload: dict[str, Any], record: Record) -> bool:
        now, last = time_of(record.get("timestamp")), self._last
        self._last = now or last
        if self._first_own is not None and (ordinal := count_of(record.get("ordinal"))) is not None:
            self.is_on = ordinal < self._first_own
        elif kind == "session_meta":
            self.is_on = self.is_on or payload.get("id") != self._id
        elif kind == "turn_context" or payload.get("type") in ("task_started", "turn_started"):
            self._judge_turn(payload)
        if (
            self._first_own is None
            and not self._dated
            and not (now and (not last or now - last < _PAUSE))
        ):
            self.is_on = False
        return self.is_on

    def _judge_turn(self, turn: dict[str, Any]) -> None:
        if self._born and (began := _minted(turn.get("turn_id"))):
            self.is_on, self._dated = began < self._born, True
        elif self._born and (began := time_of(turn.get("started_at"))):
            self.is_on, self._dated = began < self._born.replace(microsecond=0), True


class _Session:
    """Events mostly repeat the items for display, but some tell what no item does."""

    def __init__(self, meta: dict[str, Any], start: Record, log: LogFile) -> None:
        self._meta, self._start, self._log = meta, start, log
        spawn = dig(meta, "source", "subagent", "thread_spawn", "parent_thread_id")
        self._parent = name_of(spawn) or name_of(first(meta, "parent_thread_id", "forked_from_id"))
        self._is_subagent = bool(dig(meta, "source", "subagent") or meta.get("parent_thread_id"))
        self._replay = _Replay(meta) if self._parent else None
        self._transcript = Transcript()
        self._transcript.work_in(meta.get("cwd"))
        self._calls = Calls(self._transcript)
        self._request, self._turns = "", 0
        self._total: int | None = None if self._parent or meta.get("history_base") else 0

    def goes_on_past(self, meta: dict[str, Any]) -> bool:
        """A resumed session repeats its header, and a fork copies those of its forebears."""
        if meta.get("id") == self._meta.get("id"):
            return meta.get("history_base") == self._meta.get("history_base")
        return self._parent is not None and self._transcript.is_empty

    def add(self, kind: Any, payload: dict[str, Any], record: Record) -> None:
        transcript = self._transcript
        copied = self._replay is not None and self._replay.holds(kind, payload, record)
        if payload.get("type") == "token_count":
            self._count_tokens(payload.get("info"), copied=copied)
        elif copied:
            if kind == "response_item":
                transcript.left_out["Items that Codex copied from a parent's rollout"] += 1
        elif kind in ("turn_context", "session_meta"):
            transcript.use_model(payload.get("model"))
            transcript.work_in(payload.get("cwd"))
        elif kind == "response_item":
            transcript.at(time_of(record.get("timestamp")))
            self._add_item(Record(payload, record.file, record.line, ".payload"))
        elif payload.get("type") == "user_message":
            self._request = self._request or text_of(payload.get("message"))
            self._turns += 1
        elif payload.get("type") == "thread_rolled_back":
            self._turns -= count_of(payload.get("num_turns")) or 0
            if self._turns <= 0:
                transcript.take_back_goal()
        else:
            transcript.at(time_of(record.get("timestamp")), extend=False)
            if not (kind == "event_msg" and self._calls.add_event(payload)):
                self._log.report_unread("Codex", payload.get("type") or kind)

    def _add_item(self, item: Record) -> None:
        is_call = openai_responses.is_item(item.value)
        if (is_call or item.get("role") == "assistant") and self._transcript.is_empty:
            self._transcript.user(self._request)
        if is_call:
            self._calls.add_item(item.value)
        elif item.get("role"):
            openai_chat.add_message(item, self._transcript)
        else:
            self._log.report_unread("Codex", item.get("type") or item.get("record_type"))

    def _count_tokens(self, info: Any, *, copied: bool) -> None:
        """The total may run on from a parent's, or begin again when a session is resumed."""
        total, last = (tokens_of(dig(info, f"{key}_token_usage")) for key in ("total", "last"))
        if not total or total == self._total:
            return
        runs_on = self._total is not None and self._total < total != last
        if not copied:
            self._transcript.spend(total - (self._total or 0) if runs_on else last or total)
        self._total = total

    def finished(self) -> Iterator[RunRecord]:
        self._log.report_left_out(self._transcript, self._start)
        if self._transcript.is_empty:
            return
        own, parent = name_of(self._meta.get("id")), self._parent
        base = dig(self._meta, "history_base", "thread_id")
        if own and base and (base == own or not parent or f"{own}_" in self._start.file):
            # Reverting a turn starts another file, which holds only what is done from then on.
            own, parent = f"{own}@{self._meta.get('timestamp')}", own
        yield self._transcript.record(
            own and f"{NAME}:{own}",
            parent_id=parent and f"{NAME}:{parent}",
            forked=bool(parent) and parent == self._parent and not self._is_subagent,
            agent=NAME,
            line=self._start.line,
        )
