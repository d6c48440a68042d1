"""Codex's rollouts: items of the Responses API, between records of the session and its turns."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from aiobr_graph.files.json_records import Record, embedded_json
from aiobr_graph.importers.codex_wording import SCRIPT_TOOL, exit_code_in, split_header
from aiobr_graph.importers.fields import (
    count_of,
    dig,
    exit_code_of,
    first,
    name_of,
    output_of,
    text_of,
    time_of,
)
from aiobr_graph.importers.formats import chat_messages, codex_exec
from aiobr_graph.importers.log_file import LogFile
from aiobr_graph.importers.tokens import Tokens, size_of, tier_in, tokens_in
from aiobr_graph.importers.transcript import Transcript
from aiobr_graph.model.runs import RunRecord
from aiobr_graph.model.usage import Usage, beyond
from aiobr_graph.text.refusals import Refusal
from aiobr_graph.text.tool_calls import shell_output

NAME = "codex"
_KINDS = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_UUID7 = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7[0-9a-f]{3}-")
# Copied history is written in one burst.
_PAUSE = timedelta(seconds=0.5)

_RUNNING = re.compile(r"^Process running with session ID ([0-9]+)$", re.M)
_FAILED = re.compile(
    r"apply_patch verification failed|failed to parse function arguments|failed in sandbox"
    r"|unsupported (?:custom tool )?call|execution error|(?:exec command|patch) rejected"
    r"|(?:exec_command|write_stdin) failed|(?:err: )?tool call (?:error|failed)"
    r"|(?:Command|Tool call) blocked by \w+ hook|command timed out after"
)
_ABORTED = re.compile(r"(?:Wall time: .*\n)?aborted(?: by user.*)?\Z")


def recognise(record: Record) -> str | None:
    """`codex`, if this is one of its records."""
    wrapped = record.get("type") in _KINDS and isinstance(record.get("payload"), dict)
    return NAME if wrapped or _is_bare_header(record) else None


def read(log: LogFile) -> Iterator[RunRecord]:
    """A run for each session. A file normally has one."""
    session = None
    for record in log.records():
        kind, payload = _kind_and_payload(record)
        if kind == "session_meta" and not (session and session.continues_with(payload)):
            if session:
                yield from session.finished()
            session = _Session(payload, record, log)
        session = session or _Session({}, record, log)
        session.add(kind, payload, record)
    if session:
        yield from session.finished()


def references(record: Record) -> list[Any] | None:
    """A poll may end a command that began long before."""
    kind, payload = _kind_and_payload(record)
    if kind == "session_meta":
        return None
    polled = dig(embedded_json(payload.get("arguments")), "session_id")
    calls = (first(each, "call_id", "id") for each in (payload, payload.get("item")))
    return [*calls, polled and f"running with session ID {polled}"]


def _is_bare_header(record: Record) -> bool:
    """Whether this is a header of the first versions, which wrapped nothing in a `payload`."""
    keys = set(record.value) if isinstance(record.value, dict) else set()
    if not {"id", "timestamp", "instructions"} <= keys or keys & {"type", "role", "input"}:
        return False
    return not any(isinstance(record.get(key), dict | list) for key in keys - {"git"})


def _kind_and_payload(record: Record) -> tuple[Any, dict[str, Any]]:
    if not isinstance(record.value, dict):
        raise record.expected("an object")
    if record.get("type") in _KINDS:
        if not isinstance(record.get("payload"), dict):
            raise record.field("payload").expected("an object")
        return record.get("type"), record.get("payload")
    if "payload" in record.value:
        return record.get("type"), {}
    return "session_meta" if _is_bare_header(record) else "response_item", record.value


def _uuid7_time(identifier: Any) -> datetime | None:
    """When a UUID of version 7 was made."""
    found = _UUID7.match(name_of(identifier) or "")
    return time_of(int(found[1] + found[2], 16)) if found else None


class _CopiedHistory:
    """Detects the records that a fork or a sub-agent copies from its parent, with new times."""

    def __init__(self, meta: dict[str, Any]) -> None:
        self.is_copying = bool(meta.get("forked_from_id")) and not meta.get("history_base")
        self._id = meta.get("id")
        self._first_own = count_of(meta.get("subagent_history_start_ordinal"))
        self._started = _uuid7_time(self._id) or time_of(meta.get("timestamp"))
        self._last: datetime | None = None
        self._dated = False

    def holds(self, kind: Any, payload: dict[str, Any], record: Record) -> bool:
        now, last = time_of(record.get("timestamp")), self._last
        self._last = now or last
        if self._first_own is not None and (ordinal := count_of(record.get("ordinal"))) is not None:
            self.is_copying = ordinal < self._first_own
        elif kind == "session_meta":
            self.is_copying = self.is_copying or payload.get("id") != self._id
        elif kind == "turn_context" or payload.get("type") in ("task_started", "turn_started"):
            self._compare_turn_time(payload)
        in_burst = now and (not last or now - last < _PAUSE)
        if self._first_own is None and not self._dated and not in_burst:
            self.is_copying = False
        return self.is_copying

    def _compare_turn_time(self, turn: dict[str, Any]) -> None:
        if self._started and (began := _uuid7_time(turn.get("turn_id"))):
            self.is_copying, self._dated = began < self._started, True
        elif self._started and (began := time_of(turn.get("started_at"))):
            self.is_copying, self._dated = began < self._started.replace(microsecond=0), True


class _Session:
    """One session. Its events mostly repeat its items for display, but some add to them."""

    def __init__(self, meta: dict[str, Any], start: Record, log: LogFile) -> None:
        self._meta, self._start, self._log = meta, start, log
        spawn = dig(meta, "source", "subagent", "thread_spawn", "parent_thread_id")
        self._parent = name_of(spawn) or name_of(first(meta, "parent_thread_id", "forked_from_id"))
        self._is_subagent = bool(dig(meta, "source", "subagent") or meta.get("parent_thread_id"))
        self._copied_history = _CopiedHistory(meta) if self._parent else None
        self._transcript = Transcript(has_own_id=bool(name_of(meta.get("id"))))
        self._transcript.set_project(meta.get("cwd"))
        self._transcript.lists_calls_of_scripts = meta.get("history_mode") == "paginated"
        self._calls = _Calls(self._transcript)
        self._request, self._turns = "", 0
        self._total: Tokens | None = None if self._parent or meta.get("history_base") else Usage()
        self._uncounted_step: int | None = None
        self._has_spoken = False
        self._tier: str | None = None

    def continues_with(self, meta: dict[str, Any]) -> bool:
        """Whether a header is a repeat after resuming, or one that a fork copied."""
        if meta.get("id") == self._meta.get("id"):
            return meta.get("history_base") == self._meta.get("history_base")
        return self._parent is not None and self._transcript.is_empty

    def add(self, kind: Any, payload: dict[str, Any], record: Record) -> None:
        transcript = self._transcript
        copied = self._copied_history is not None and self._copied_history.holds(
            kind, payload, record
        )
        if payload.get("type") == "thread_settings_applied":
            transcript.set_model(dig(payload, "thread_settings", "model"))
            self._tier = tier_in(payload.get("thread_settings"))
        elif payload.get("type") == "token_count":
            transcript.set_time(time_of(record.get("timestamp")), extend=False)
            self._count_tokens(payload.get("info"), copied=copied)
        elif copied:
            if kind == "response_item":
                transcript.left_out["Items that Codex copied from a parent's rollout"] += 1
        elif kind in ("turn_context", "session_meta"):
            transcript.set_model(payload.get("model"))
            transcript.set_project(payload.get("cwd"))
        elif kind == "response_item":
            transcript.set_time(time_of(record.get("timestamp")))
            self._add_item(Record(payload, record.file, record.line, ".payload"))
        elif payload.get("type") == "user_message":
            self._request = self._request or text_of(payload.get("message"))
            self._turns += 1
        elif payload.get("type") == "thread_rolled_back":
            self._turns -= count_of(payload.get("num_turns")) or 0
            if self._turns <= 0:
                transcript.reopen_goal()
        else:
            transcript.set_time(time_of(record.get("timestamp")), extend=False)
            if kind == "compacted":
                transcript.end_reply()
            if not (kind == "event_msg" and self._calls.add_event(payload)):
                self._log.report_unread("Codex", payload.get("type") or kind)

    def _add_item(self, item: Record) -> None:
        is_call = chat_messages.is_item(item.value)
        if (is_call or item.get("role") == "assistant") and self._transcript.is_empty:
            self._transcript.user(self._request)
        if is_call:
            step = self._transcript.next_step
            self._calls.add_item(item.value)
            if self._uncounted_step is None and step < self._transcript.next_step:
                self._uncounted_step = step
        elif item.get("role"):
            self._has_spoken = item.get("role") == "assistant"
            chat_messages.add_message(item, self._transcript)
        else:
            self._log.report_unread("Codex", item.get("type") or item.get("record_type"))

    def _count_tokens(self, info: Any, *, copied: bool) -> None:
        """Add a model call's tokens. The total may continue a parent's, or restart at a resume."""
        total, last = (tokens_in(dig(info, f"{key}_token_usage")) for key in ("total", "last"))
        before, size = self._total, size_of(total)
        if not total or not size or size == size_of(before):
            return
        self._total, used = total, last or total
        if self._log.is_window and not size_of(before):
            return  # It may be of a reply that lies before the window.
        if last is None and before is not None and size_of(before) < size:
            used = size - size_of(before)
            if isinstance(total, Usage) and isinstance(before, Usage):
                used = beyond(total, [before])
        if not copied:
            used = replace(used, service_tier=self._tier) if isinstance(used, Usage) else used
            self._transcript.add_usage(used, step=self._uncounted_step)
        # Early versions log the count before its reply. One that follows words alone has no step.
        if self._has_spoken and self._uncounted_step is None:
            self._transcript.end_reply()
        self._uncounted_step, self._has_spoken = None, False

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


class _Calls:
    """Pairs calls with their ends, which come in outputs, in events or in later polling calls.

    A command that outlasts its call has no status until its exit is logged.
    """

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._end_events: dict[str | None, dict[str, Any]] = {}
        self._output_so_far: dict[str | None, str] = {}
        self._processes: dict[str | None, str | None] = {}
        self._polls: dict[str | None, str | None] = {}
        self._known: set[str | None] = set()
        self._script: str | None = None

    def add_item(self, item: dict[str, Any]) -> None:
        """Add an item of the Responses API that is no message."""
        call_id = name_of(item.get("call_id"))
        if item.get("type") in ("function_call_output", "custom_tool_call_output"):
            self._add_output(call_id, output_of(item.get("output")))
            return
        self._known.add(call_id)
        if item.get("name") == "write_stdin":
            self._polls[call_id] = name_of(dig(embedded_json(item.get("arguments")), "session_id"))
        elif item.get("name") == SCRIPT_TOOL:
            self._script = call_id
        chat_messages.add_item(item, self._transcript)

    def add_event(self, event: dict[str, Any]) -> bool:
        """Add an event that reports a call's end. False for any other event."""
        if event.get("type") != "item_completed" and not codex_exec.kind_of(event).endswith("end"):
            return False
        transcript = self._transcript
        item = event["item"] if isinstance(event.get("item"), dict) else event
        call_id = name_of(first(item, "call_id", "id"))
        in_script = self._script is not None and (
            transcript.awaits(self._script) or (call_id or "").startswith("exec-")
        )
        if call_id in self._output_so_far:
            self._end_from_event(call_id, item)
        elif call_id and transcript.awaits(call_id):
            self._end_events[call_id] = item
        elif in_script and call_id not in self._known and (call := codex_exec.call_in(item)):
            self._known.add(call_id)
            transcript.new_turn()
            transcript.call(call_id, *call)
            self._end_from_event(call_id, item)
        else:
            return False
        return True

    def _end_from_event(self, call_id: str | None, event: dict[str, Any]) -> None:
        self._end(call_id, *codex_exec.ending_of(event), event)

    def _end(self, call_id: str | None, output: Any, status: str | None, event: Any = None) -> None:
        self._output_so_far.pop(call_id, None)
        refusal = Refusal("user") if codex_exec.was_declined(event) else None
        self._transcript.result(call_id, output, status=status, refusal=refusal)

    def _add_output(self, call_id: str | None, given: Any) -> None:
        header, output = split_header(given)
        event, process = self._end_events.pop(call_id, None), self._polls.pop(call_id, None)
        code, running = exit_code_in(header), _RUNNING.search(header)
        if (code is not None or running) and process in self._processes:
            # The exit code is the command's, and not that of the call which asked after it.
            self._end(call_id, output, "ok")
            if (command := self._processes[process]) in self._output_so_far:
                self._output_so_far[command] += output
                if code is not None:
                    self._end(command, *_exited(self._output_so_far[command], code))
        elif running:
            self._processes[running[1]] = call_id
            if event:
                self._end_from_event(call_id, event)
            elif process:
                self._end(call_id, output, "ok")
            else:
                self._output_so_far[call_id] = output
                self._transcript.still_running(call_id, output)
        elif code is not None:
            self._end(call_id, *_exited(output, code))
        else:
            output, status = _unwrapped(output)
            failed = event and codex_exec.ending_of(event)[1] == "error"
            failed = failed or header.startswith("Script failed")
            self._end(call_id, output, status or ("error" if failed else None), event)


def _exited(output: str, code: int) -> tuple[str, str]:
    return shell_output(output, code), "error" if code else "ok"


def _unwrapped(output: Any) -> tuple[Any, str | None]:
    """An output that has no exit code in a header, and its status if it tells one."""
    value = embedded_json(output)
    if (code := exit_code_of(dig(value, "metadata", "exit_code"))) is not None:
        return _exited(text_of(value.get("output")), code)
    if isinstance(output, dict) and isinstance(output.get("success"), bool):
        return output.get("content", output), "ok" if output["success"] else "error"
    if not isinstance(output, str):
        return output, None
    if isinstance(text := output_of(value), str):
        output = text
    if _ABORTED.match(output):
        return output, "cancelled"
    return output, "error" if _FAILED.match(output) else None
