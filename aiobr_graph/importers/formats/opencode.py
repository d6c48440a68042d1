"""OpenCode's sessions, from `opencode export` or from its database."""

import re
from collections.abc import Iterator
from typing import Any

from aiobr_graph.files.json_records import Record
from aiobr_graph.importers.fields import (
    cost_of,
    count_of,
    dig,
    exit_code_of,
    name_of,
    text_of,
    time_of,
)
from aiobr_graph.importers.log_file import LogFile
from aiobr_graph.importers.transcript import Transcript, trigger_of
from aiobr_graph.model.runs import RunRecord
from aiobr_graph.model.usage import Usage
from aiobr_graph.text.refusals import Refusal

NAME = "opencode"
_PARTS = (
    *("text", "file", "subtask", "tool", "step-finish"),
    # These are known to add nothing to a run.
    *("agent", "compaction", "patch", "reasoning", "retry", "snapshot", "step-start"),
)
_TYPED_COMMAND = "The following tool was executed by the user"
_DROPPED = "Tool execution aborted"
_SHELL_NOTE = re.compile(r"<((?:shell_|bash_)?metadata)>\n([^<>]*)</\1>\s*\Z")
_ENDINGS = {
    "MessageAbortedError": "cancelled",
    "ContextOverflowError": "limit",
    "MessageOutputLengthError": "limit",
}
_NO_QUOTA = (402, 429)


def recognise(record: Record) -> str | None:
    """`opencode`, if this is a session with its messages."""
    own = name_of(dig(record.value, "info", "id")) or ""
    return NAME if own.startswith("ses") and "messages" in record.value else None


def read(log: LogFile) -> Iterator[RunRecord]:
    """A run for each session. A sub-agent's is a session with a parent."""
    for session in log.records():
        if unread := name_of(session.get("unread")):
            log.notify("Sessions in the tables of OpenCode 2, which are not read", unread)
        elif not recognise(session):
            raise session.error("is no session of OpenCode, with `info.id` and `messages`")
        elif run := _run(session, log):
            yield run


def _run(session: Record, log: LogFile) -> RunRecord | None:
    info, transcript = session.get("info"), Transcript()
    transcript.set_project(info.get("directory"))
    began = time_of(dig(info, "time", "created"))
    parent, origin = name_of(info.get("parentID")), None
    prompts, commands, ending = list[str](), set[str | None](), None
    for message in session.field("messages").objects():
        about, parts = message.get("info"), [p.value for p in message.field("parts").objects()]
        role, time = dig(about, "role"), time_of(dig(about, "time", "created"))
        if role not in ("user", "assistant"):
            raise message.field("info").error("has no `role` of user or assistant")
        # A fork copies the messages under new ids, and only their times stay as they were.
        prompt = f"{NAME}:{time}" if role == "user" and time and not parent else None
        if time and began and time < began:
            transcript.left_out["Messages that OpenCode copied into a fork"] += 1
            origin = (prompt and log.index.holder(prompt)) or origin
            continue
        for kind in (part.get("type") for part in parts if part.get("type") not in _PARTS):
            log.report_unread("OpenCode", kind)
        transcript.set_time(time)
        ending = _ending(about.get("error"))
        if role == "user":
            prompts += [prompt] if prompt else []
            transcript.user(text_of([_typed(part) for part in parts]))
            if any(part.get("text") == _TYPED_COMMAND for part in parts):
                commands.add(name_of(about.get("id")))
        elif name_of(about.get("parentID")) not in commands:
            _add_reply(about, parts, transcript)
    log.report_left_out(transcript, session)
    if transcript.is_empty:
        return None
    return transcript.record(
        f"{NAME}:{info['id']}",
        parent_id=f"{NAME}:{parent}" if parent else origin,
        forked=origin is not None,
        record_ids=tuple(prompts),
        agent=NAME,
        ended_by=ending,
        revisable=True,
        line=session.line,
    )


def _typed(part: dict[str, Any]) -> Any:
    """What the user gave in a part of their message. OpenCode's own additions are `synthetic`."""
    if part.get("type") == "file":
        return "[image]" if text_of(part.get("mime")).startswith("image/") else None
    if part.get("type") == "subtask":
        return part.get("prompt")
    is_typed = part.get("type") == "text" and not (part.get("synthetic") or part.get("ignored"))
    return part.get("text") if is_typed else None


def _ending(error: Any) -> str | None:
    if dig(error, "data", "statusCode") in _NO_QUOTA:
        return "quota"
    return _ENDINGS.get(text_of(dig(error, "name")), "crash") if error else None


def _add_reply(about: dict[str, Any], parts: list[dict[str, Any]], transcript: Transcript) -> None:
    transcript.set_model(about.get("modelID"))
    aborted = _ending(about.get("error")) == "cancelled"
    # Early versions put several model calls in a message, and gave it only the last one's tokens.
    finishes = [part for part in parts if part.get("type") == "step-finish"]
    model_calls = iter(finishes if len(finishes) > 1 else [about])
    _add_usage(next(model_calls), transcript)
    turn = f"from {transcript.next_step}"
    for part in parts:
        kind = part.get("type")
        if kind == "text" and not (about.get("summary") or part.get("synthetic")):
            transcript.agent(text_of(part.get("text")))
        elif kind == "tool" and dig(part, "state", "status") != "pending":
            _add_call(part, turn, aborted, transcript)
        elif kind == "step-finish" and (following := next(model_calls, None)):
            _add_usage(following, transcript)
            turn = f"from {transcript.next_step}"
    transcript.set_time(time_of(dig(about, "time", "completed")))


def _add_call(part: dict[str, Any], turn: str, aborted: bool, transcript: Transcript) -> None:
    state, key = part.get("state"), str(transcript.next_step)
    tool, arguments = part.get("tool"), dig(state, "input")
    status, output = dig(state, "status"), dig(state, "error") or dig(state, "output")
    # A call of an unknown tool, or with broken JSON, is logged as a good call of `invalid`.
    if tool == "invalid":
        tool, arguments, output = dig(arguments, "tool"), None, dig(arguments, "error") or output
        status = "error" if status == "completed" else status
    transcript.set_time(time_of(dig(state, "time", "start")))
    transcript.call(key, trigger_of(tool), arguments, turn=turn)
    transcript.set_time(time_of(dig(state, "time", "end")))
    note = _SHELL_NOTE.search(text_of(output)[-1000:]) if tool == "bash" else None
    if status == "error":
        dropped = Refusal("user" if aborted else "harness") if output == _DROPPED else None
        transcript.result(key, output, status="error", refusal=dropped)
    elif status != "completed":
        transcript.still_running(key, dig(state, "metadata", "output"))
    elif note and "User aborted the command" in note[2]:
        transcript.result(key, output, refusal=Refusal("user"))
    elif note and "exceeding timeout" in note[2]:
        transcript.result(key, output, status="error")
    elif (code := exit_code_of(dig(state, "metadata", "exit"))) is not None:
        transcript.exited(key, text_of(output), code)
    else:
        transcript.result(key, output, status="ok")


def _add_usage(holder: dict[str, Any], transcript: Transcript) -> None:
    def count(*path: str) -> int:
        return count_of(dig(holder, "tokens", *path)) or 0

    fresh, read, written = count("input"), count("cache", "read"), count("cache", "write")
    # Whether `output` includes `reasoning` depends on the version and the provider. `total` has it.
    total = count("total") or fresh + read + written + count("output") + count("reasoning")
    output = max(count("output"), total - fresh - read - written)
    usage = Usage(
        input_tokens=fresh, cache_read_tokens=read, cache_write_tokens=written, output_tokens=output
    )
    # A subscription, or a model whose price OpenCode lacks, is logged as costing nothing.
    transcript.add_usage(usage, cost_of(holder.get("cost")) or None)
