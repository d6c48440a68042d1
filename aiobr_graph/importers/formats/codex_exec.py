"""The events that `codex exec --json` prints, which hold neither the prompt nor any time.

A rollout's events describe a call in the same way, so the reader of rollouts shares that part.
"""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from aiobr_graph.files.json_records import Record
from aiobr_graph.importers import endings
from aiobr_graph.importers.fields import (
    dig,
    exit_code_of,
    first,
    name_of,
    output_of,
    text_of,
)
from aiobr_graph.importers.log_file import LogFile, sections
from aiobr_graph.importers.tokens import tokens_in
from aiobr_graph.importers.transcript import Transcript, trigger_of
from aiobr_graph.model.runs import RunRecord
from aiobr_graph.text.refusals import Refusal
from aiobr_graph.text.tool_calls import shell_output

NAME = "codex-exec"
_ITEM_EVENTS = ("item.started", "item.updated", "item.completed")

_TOOLS = {
    "commandexecution": "exec_command",
    "execcommandend": "exec_command",
    "filechange": "apply_patch",
    "patchapplyend": "apply_patch",
    "websearch": "web_search",
}
_NAMED_TOOLS = ("mcptoolcall", "mcptoolcallend", "dynamictoolcall", "collabtoolcall")


def recognise(record: Record) -> str | None:
    """`codex-exec`, if this is one of its events."""
    started = record.get("type") == "thread.started" and record.get("thread_id")
    has_item = record.get("type") in _ITEM_EVENTS and isinstance(record.get("item"), dict)
    return NAME if started or has_item else None


def read(log: LogFile) -> Iterator[RunRecord]:
    """A run for each start of Codex, since a resumed thread prints only its new turn."""
    for events in sections(log, lambda event: event.get("type") == "thread.started"):
        transcript = Transcript(NAME, thread := name_of(events[0].get("thread_id")))
        transcript.content_id.is_distinct = thread is not None
        for event in events:
            if event.get("type") == "turn.completed":
                transcript.add_total(tokens_in(event.get("usage")))
            elif not _add_item(event, transcript):
                kind = kind_of(event.get("item")) or event.get("type")
                log.report_unread("Codex", kind)
        if not transcript.is_empty:
            last = events[-1]
            ending = endings.ending_of(last.get("type"), dig(last.value, "error", "message"))
            yield transcript.record(None, agent="codex", ended_by=ending, line=events[0].line)


def _add_item(event: Record, transcript: Transcript) -> bool:
    item, completed = event.get("item"), event.get("type") == "item.completed"
    if kind_of(item) in ("agentmessage", "assistantmessage"):
        if completed:
            transcript.agent(text_of(item.get("text")))
        return True
    call = call_in(item) if isinstance(item, dict) else None
    # A search is announced before its query is known.
    if call and not transcript.awaits(item.get("id")) and (completed or call[0] != "web_search"):
        transcript.call(item.get("id"), *call)
    if call and completed:
        output, status = ending_of(item)
        # Nobody is there to be asked.
        refusal = Refusal("policy") if was_declined(item) else None
        transcript.result(item.get("id"), output, status=status, refusal=refusal)
    return call is not None


def kind_of(item: Any) -> str:
    """An item's type, which rollouts write in camel case and the printed events in snake case."""
    return (name_of(first(item, "type", "item_type")) or "").replace("_", "").lower()


def call_in(item: dict[str, Any]) -> tuple[str, Any] | None:
    """The trigger and the arguments, if the item is a call."""
    kind, spec = kind_of(item), item.get("invocation") or item
    if kind in _NAMED_TOOLS:
        prompt = {"message": item["prompt"]} if item.get("prompt") else None
        return trigger_of(dig(spec, "tool"), dig(spec, "server")), dig(spec, "arguments") or prompt
    if _TOOLS.get(kind) == "exec_command":
        return "exec_command", {"cmd": _as_typed(item.get("command"))}
    if kind in _TOOLS:
        return _TOOLS[kind], {key: item[key] for key in ("changes", "query") if key in item}
    return None


def ending_of(item: dict[str, Any]) -> tuple[Any, str]:
    """The output and the status of a call that has ended."""
    result = item.get("result")
    result = dig(result, "Ok") or result
    error = dig(result, "Err") or dig(item, "error", "message") or item.get("error")
    printed = first(item, "aggregated_output") or text_of([item.get("stdout"), item.get("stderr")])
    if code := exit_code_of(item.get("exit_code")):
        return shell_output(text_of(printed), code), "error"
    content = output_of(dig(result, "content")) or first(
        result, "structuredContent", "structured_content"
    )
    stopped = item.get("success") is False or item.get("status") in ("failed", "declined")
    failed = stopped or error or first(result, "isError", "is_error")
    return error or content or printed, "error" if failed else "ok"


def was_declined(item: dict[str, Any] | None) -> bool:
    """Whether permission for the call was denied."""
    return name_of(dig(item, "status")) == "declined"


def _as_typed(command: Any) -> Any:
    """A command without the shell that Codex starts for it."""
    words = command
    if isinstance(command, str):
        with suppress(ValueError):
            words = shlex.split(command)
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        return command
    program = words[0].lower().removesuffix(".exe") if words else ""
    is_shell = program.endswith(("sh", "shell"))
    if is_shell and len(words) > 2 and words[-2] in ("-c", "-lc", "-Command"):
        return words[-1]
    return command if isinstance(command, str) else shlex.join(words)
