"""Gemini CLI's sessions: one document, or lines in which a message is written again as it grows."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from aiobr_graph.files.json_records import Record
from aiobr_graph.files.sources import one_source
from aiobr_graph.importers.fields import count_of, dig, first, name_of, objects, text_of, time_of
from aiobr_graph.importers.log_file import LogFile, sections
from aiobr_graph.importers.tokens import tokens_in
from aiobr_graph.importers.transcript import Transcript, trigger_of
from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.model.runs import RunRecord
from aiobr_graph.text.tool_calls import gemini_output

NAME = "gemini-cli"
_INJECTED = re.compile(
    r"\n{0,2}<(session_context|hook_context|state_snapshot)>.*?(?:</\1>|\Z)", re.S
)
_COMMAND = re.compile(r"[/?][a-z-]*( \w+)?")
_MCP_TOOL = re.compile(r"(\S+) \((.+) MCP Server\)")
_STATUSES = {"success": "ok", "error": "error", "cancelled": "cancelled"}


def recognise(record: Record) -> str | None:
    """`gemini-cli`, if this is a session or its first line."""
    return NAME if record.get("sessionId") and record.get("projectHash") else None


def read(log: LogFile) -> Iterator[RunRecord]:
    """A run for each session. A sub-agent's file lies in a folder named for its parent."""
    for records in sections(log, recognise):
        head, transcript = records[0], Transcript()
        folder = Path(head.file).parent
        subagent = head.get("kind") == "subagent" and folder.parent.name == "chats"
        transcript.set_project(_project_root(folder.parent if subagent else folder))
        transcript.set_project(next(head.field("directories").elements(), head).value)
        for message in _messages(records):
            _add(message, transcript, log)
        log.report_left_out(transcript, head)
        if not transcript.is_empty:
            own = name_of(head.get("sessionId"))
            parent = f"{NAME}:{folder.name}" if subagent else None
            yield transcript.record(
                own and f"{NAME}:{own}", parent_id=parent, agent=NAME, line=head.line
            )


def _project_root(chats: Path) -> str | None:
    """The project's folder, from the file beside `chats`. A session has only a hash of it."""
    with suppress(UnreadableError):
        marker = chats.parent / ".project_root"
        if chats.name == "chats" and marker.is_file():
            return one_source(marker).read().strip()
    return None


def _messages(records: list[Record]) -> list[dict[str, Any]]:
    """Every message in its latest form, including rewound ones, since their calls did run.

    A checkpoint is the context that the model sees next, with outputs masked and history
    summarised.
    """
    messages: dict[Any, dict[str, Any]] = {}
    for record in records:
        if not isinstance(record.value, dict):
            raise record.expected("an object")
        checkpoint = objects(dig(record.value, "$set", "messages"))
        if checkpoint and any(message.get("model") for message in messages.values()):
            _drop_copies(messages, [name_of(message.get("id")) for message in checkpoint])
        elif "$patch" in record.value:
            # Its other changes are to what the model sees next.
            if dig(record.value, "$patch", "removeIds"):
                _drop_copies(
                    messages, _rewritten(messages, dig(record.value, "$patch", "removeIds"))
                )
        elif "$rewindTo" in record.value:
            requests = (key for key, message in messages.items() if _typed(message))
            if next(requests, None) == record.get("$rewindTo"):
                messages[len(messages), "rewind"] = {"type": "rewind"}
        else:
            listed = checkpoint or [each.value for each in record.field("messages").objects()]
            if not listed and "type" in record.value:
                listed = [record.value]
            for message in listed:
                key = name_of(message.get("id")) or len(messages)
                messages[key] = messages.get(key, message) if checkpoint else message
    return list(messages.values())


def _drop_copies(messages: dict[Any, dict[str, Any]], kept: list[str | None]) -> None:
    """Drop the messages that compressing a session wrote again under new ids."""
    again = [key for key in kept if key in messages]
    if len(again) > 1 and not any(messages[key].get("model") for key in again):
        for key in again:
            messages.pop(key, None)


def _rewritten(messages: dict[Any, dict[str, Any]], removed: Any) -> list[str | None]:
    """The ids of the lines just before a patch that take the place of those which it removes."""

    def is_new(key: Any) -> bool:
        return not (messages[key].get("model") or (isinstance(removed, list) and key in removed))

    return list(takewhile(is_new, reversed(messages)))


def _words(message: dict[str, Any]) -> str:
    content = first(message, "displayContent", "content")
    parts = content if isinstance(content, list) else [content]
    return text_of([part for part in parts if not dig(part, "thought")])


def _typed(message: dict[str, Any]) -> str:
    """What the user typed, unless it is one of the program's own commands."""
    typed = _INJECTED.sub("", _words(message)).strip() if message.get("type") == "user" else ""
    return "" if _COMMAND.fullmatch(typed) else typed


def _add(message: dict[str, Any], transcript: Transcript, log: LogFile) -> None:
    kind, started = message.get("type"), time_of(message.get("timestamp"))
    if kind == "user":
        transcript.set_time(started)
        transcript.user(_typed(message))
    elif kind == "gemini":
        transcript.set_time(started)
        transcript.set_model(message.get("model"))
        transcript.add_usage(tokens_in(_usage(message.get("tokens"))))
        transcript.new_turn()
        transcript.agent(_words(message))
        calls = objects(message.get("toolCalls"))
        for number, call in enumerate(calls):
            mcp = _MCP_TOOL.fullmatch(name_of(call.get("displayName")) or "")
            trigger = trigger_of(*mcp.groups()) if mcp else trigger_of(call.get("name"))
            transcript.call(f"{message.get('id')} {number}", trigger, call.get("args"))
        for number, call in enumerate(calls):
            transcript.set_time(time_of(call.get("timestamp")))
            if status := _STATUSES.get(name_of(call.get("status")) or ""):
                output, failed = _ending(call)
                status = "error" if failed and status == "ok" else status
                transcript.result(f"{message.get('id')} {number}", output, status=status)
    elif kind == "rewind":
        transcript.reopen_goal()
    else:
        log.report_unread("Gemini CLI", kind)


def _usage(tokens: Any) -> dict[str, Any]:
    """A reply's tokens under the usual names. Tools' prompts are input, and thoughts output."""
    given, tool, output, thoughts = (
        count_of(dig(tokens, key)) or 0 for key in ("input", "tool", "output", "thoughts")
    )
    return {
        "prompt_tokens": given + tool,
        "completion_tokens": output + thoughts,
        "cached_tokens": dig(tokens, "cached"),
        "total_tokens": dig(tokens, "total"),
    }


def _ending(call: dict[str, Any]) -> tuple[Any, bool]:
    """A call's output and whether it failed. Its `result` may answer all the calls of a turn."""
    result = call.get("result")
    parts = objects(result if isinstance(result, list) else [result])
    responses = objects([part.get("functionResponse") for part in parts])
    own = [each for each in responses if each.get("id") == call.get("id")] or responses
    response = own[0].get("response") if own else text_of(result) or None
    output = first(response, "error", "output")
    output, failed = response if output is None else output, bool(dig(response, "error"))
    if isinstance(output, str):
        shell = call.get("name") == "run_shell_command" and not failed
        output, exited = gemini_output(_INJECTED.sub("", output), shell=shell)
        failed = failed or exited
    return output, failed
