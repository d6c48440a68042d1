"""Claude Code's transcripts, and the stream of JSON that it prints when run by a program."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

from aiobr_graph.files.json_records import Record
from aiobr_graph.files.sources import Source
from aiobr_graph.importers.endings import ending_of
from aiobr_graph.importers.fields import (
    cost_of,
    dig,
    first,
    name_of,
    objects,
    text_of,
    time_of,
)
from aiobr_graph.importers.formats.chat_messages import add_blocks
from aiobr_graph.importers.formats.claude_code_copies import own_records, stated_cost
from aiobr_graph.importers.log_file import LogFile, grouped
from aiobr_graph.importers.model_calls import NO_MODEL
from aiobr_graph.importers.tokens import tokens_in
from aiobr_graph.importers.transcript import Transcript, looks_unique
from aiobr_graph.model.runs import RunRecord
from aiobr_graph.text.refusals import Refusal

NAME = "claude-code"
# Records that may come before the first message, each with a field that is its own.
_LEADING_RECORDS = {
    "file-history-snapshot": "snapshot",
    "summary": "leafUuid",
    "queue-operation": "sessionId",
    "permission-mode": "sessionId",
    "mode": "sessionId",
    "custom-title": "sessionId",
    "ai-title": "sessionId",
    "agent-name": "sessionId",
    "last-prompt": "sessionId",
}
_NOT_FROM_USER = ("isMeta", "isCompactSummary", "isSynthetic")
# Side threads for compacting, side questions and suggestions replay the session's own calls.
_SIDE_THREADS = ("acompact-", "aside_question-", "aprompt_suggestion-")
_TEAMMATE_TAG = re.compile(r"</?teammate-message\b[^<>]*>")
_TURNS = ("user", "assistant", "result")
_WITHOUT_UUID = (*_TURNS, "cost-state")
_DENIAL_KINDS = {"user-rejected": "user", "interrupted": "user", "cancelled": "harness"}


class _Thread(NamedTuple):
    """The main conversation of a session, or that of one of its sub-agents.

    An excerpt is what a session's `progress` records show of a sub-agent: its calls and results.
    """

    session: str | None
    subagent: str | None
    is_excerpt: bool = False


def recognise(record: Record) -> str | None:
    """`claude-code`, if this is one of its records."""
    kind = name_of(record.get("type"))
    if kind is None:
        return None
    if kind in ("user", "assistant"):
        marked = first(record.value, "sessionId", "session_id", "uuid") is not None
        found = marked and isinstance(record.get("message"), dict)
    else:
        chained = "parentUuid" in record.value and "sessionId" in record.value
        started = record.get("subtype") == "init" and "session_id" in record.value
        found = chained or started or _LEADING_RECORDS.get(kind) in record.value
    return NAME if found else None


def read(log: LogFile) -> Iterator[RunRecord]:
    """A run for each session, and one for each of its sub-agents."""
    resumed_by: dict[str | None, str | None] = {}
    passes = count()
    threads = grouped(
        lambda: _threads(log, resumed_by, quiet=next(passes) > 0), lambda thread: thread.session
    )
    for thread, records in threads:
        yield from _run(thread, list(_new_blocks_only(_without_repeats(records))), resumed_by, log)


def links(source: Source, records: Iterator[Record]) -> Iterator[str]:
    """A side thread is read with its session, whose run gets its tokens."""
    name = Path(source.name).name
    if name.removeprefix("agent-").startswith(_SIDE_THREADS):
        yield from (f"session {record.get('sessionId')}" for record in islice(records, 1))
    elif looks_unique(name) and not name.startswith("agent-"):
        yield f"session {name.partition('.')[0]}"


def reading_order(source: Source) -> tuple[bool, int]:
    """A sort key that puts a session before its forks, which are larger, and its sub-agents."""
    path = Path(source.name)
    printed = '"sessionId"' not in source.head()[0]
    size = path.stat().st_size if path.is_file() and not printed else 0
    return path.name.startswith("agent-"), size


def references(record: Record) -> list[Any] | None:
    """The printed stream has totals, and names a run by its first reply."""
    if "session_id" in record.value if isinstance(record.value, dict) else True:
        return None
    entry = (_inside_progress(record) or record).value
    answered = (block.get("tool_use_id") for block in objects(dig(entry, "message", "content")))
    excerpt = dig(record.value, "data", "agentId")
    return [entry.get("uuid"), dig(entry, "message", "id"), excerpt, *answered]


def _run(
    thread: _Thread, records: list[Record], resumed_by: dict[str | None, str | None], log: LogFile
) -> Iterator[RunRecord]:
    start, identity = records[0], _identity(thread, resumed_by)
    transcript = Transcript(has_own_id=bool(identity["own_id"]))
    # A fork copies the progress of its origin's sub-agents. Each is known by its first call.
    mark = _first_call(records) if thread.subagent else None
    marks = (f"{thread.subagent} {mark}",) if mark else ()
    if identity["own_id"] and thread.is_excerpt:
        if any(log.index.holder(m) not in (None, log.index.iri(identity["own_id"])) for m in marks):
            return
        identity["record_ids"] = marks
    elif identity["own_id"]:
        own = own_records(records, identity["own_id"], log.index, thread.subagent)
        records = own.records
        identity = {"parent_id": own.origin} | identity
        if own.origin and not thread.subagent and own.run_id == identity["own_id"]:
            identity["forked"] = True
        identity |= {"own_id": own.run_id, "record_ids": own.record_ids + marks}
        if own.copied:
            log.notify("Replies that a log copies from another run", start.place, own.copied)
    replies = {_reply_id(record) for record in records if not _is_aside(record)}
    records = [each for each in records if not (_is_aside(each) and _reply_id(each) in replies)]
    parents = {name_of(each.get("uuid")): each for each in records}
    request: Record | None = None
    for record in records:
        goal = transcript.goal
        if request and not transcript.has_steps and _branches_before(request, record, parents):
            transcript.reopen_goal()
        _add(record, transcript, log)
        if transcript.goal is not goal:
            request = record
    if not transcript.is_empty:
        log.report_left_out(transcript, start)
        ends = [record.value for record in records if record.get("type") == "result"]
        # In the printed stream a reply's count of output is a placeholder.
        for end in ends:
            transcript.add_total(tokens_in(end.get("usage")))
        run = transcript.record(
            **identity,
            agent=NAME,
            ended_by=_ending(records),
            is_excerpt=thread.is_excerpt,
            line=start.line,
        )
        yield replace(run, cost=stated_cost(run, records, log.index) or run.cost)


def _first_call(records: list[Record]) -> str | None:
    blocks = (block for each in records for block in objects(dig(each.value, "message", "content")))
    return next((name_of(b.get("id")) for b in blocks if b.get("type") == "tool_use"), None)


def _ending(records: list[Record]) -> str | None:
    spoken = (each for each in reversed(records) if each.get("type") in _TURNS)
    last = next((each for each in spoken if not _is_aside(each)), records[-1])
    if last.get("isApiErrorMessage"):
        return ending_of("error", text_of(dig(last.value, "message", "content")))
    names = (last.get("terminal_reason"), last.get("subtype"), last.get("is_error") and "error")
    endings = (ending_of(name, last.get("result")) for name in names)
    return next(filter(None, endings), None) if last.get("type") == "result" else None


def _branches_before(request: Record, record: Record, known: dict[str | None, Record]) -> bool:
    """Whether a prompt does not descend from the request, as after a rewind to before it."""
    at: Record | None = record if record.get("type") == "user" else None
    for _ in known:
        if at is None or at is request or "parentUuid" not in at.value:
            return False
        if (parent := name_of(first(at.value, "parentUuid", "logicalParentUuid"))) is None:
            return True
        at = known.get(parent)
    return False


def _threads(
    log: LogFile, resumed_by: dict[str | None, str | None], *, quiet: bool
) -> Iterator[tuple[_Thread, Record]]:
    """Each record with its thread. `resumed_by` is filled with each session's successor."""
    session: str | None = None
    main: str | None = None
    chains: dict[str, str] = {}
    asides: set[str] = set()
    for record in log.records():
        if not isinstance(record.value, dict):
            raise record.expected("an object")
        if "uuid" not in record.value and record.get("type") not in _WITHOUT_UUID:
            if not quiet:
                log.report_unread("Claude Code", record.get("type"))
            continue
        # A second copy of the result, and often half of the file.
        record.value.pop("toolUseResult", None)
        session = name_of(first(record.value, "sessionId", "session_id")) or session
        if inner := _inside_progress(record):
            yield _Thread(session, name_of(inner.get("agentId")), is_excerpt=True), inner
            continue
        subagent = _subagent(record.value, chains)
        if _is_aside(record):
            if not quiet and record.file not in asides:
                asides.add(record.file)
                log.notify("Claude Code's side threads, of which only tokens count", record.place)
            subagent = None
        elif subagent is None:
            if main and main != session and first(record.value, "parentUuid", "logicalParentUuid"):
                resumed_by.setdefault(main, session)
            main = session
        yield _Thread(session, subagent), record


def _inside_progress(record: Record) -> Record | None:
    """The sub-agent's own record, if this one reports it."""
    data = record.get("data") if record.get("type") == "progress" else None
    inner, agent = dig(data, "message"), name_of(dig(data, "agentId"))
    if agent is None or not isinstance(dig(inner, "message"), dict):
        return None
    shared = {key: record.get(key) for key in ("sessionId", "cwd", "timestamp")}
    return Record(shared | inner | {"agentId": agent}, record.file, record.line, ".data.message")


def _is_aside(record: Record) -> bool:
    return (name_of(record.get("agentId")) or "").startswith(_SIDE_THREADS)


def _subagent(entry: dict[str, Any], chains: dict[str, str]) -> str | None:
    if entry.get("isSidechain") is not True:
        return name_of(entry.get("parent_tool_use_id"))
    if agent := name_of(entry.get("agentId")):
        return agent
    # Older versions name no agent, and interleave the chains of those that run at once.
    own = name_of(entry.get("uuid")) or "sidechain"
    return chains.setdefault(own, chains.get(name_of(entry.get("parentUuid")) or "", own))


def _identity(thread: _Thread, resumed_by: dict[str | None, str | None]) -> dict[str, Any]:
    if thread.session is None:
        return {"own_id": None}
    session = f"{NAME}:{thread.session}"
    if thread.subagent:
        return {"own_id": f"{session}/{thread.subagent}", "parent_id": session}
    if successor := resumed_by.get(thread.session):
        # A resumed session opens with a copy of the old one, which may lack parts of it. The copy
        # joins the old run if it agrees with it, and is no conflict if it does not.
        return {"own_id": f"{session}>{successor}", "earlier_ids": (session,)}
    return {"own_id": session}


def _without_repeats(records: list[Record]) -> Iterator[Record]:
    """The records, each once. Resuming a session in place can write its history again."""
    seen: dict[str | None, Any] = {}
    for record in records:
        uuid, content = name_of(record.get("uuid")), dig(record.value, "message", "content")
        if uuid is None or uuid not in seen or seen[uuid] != content:
            seen[uuid] = content
            yield record


def _new_blocks_only(records: Iterator[Record]) -> Iterator[Record]:
    """The records without the blocks that a streamed reply repeats on each line."""
    reply: Any = None
    blocks: list[Any] = []
    for record in records:
        own, content = (dig(record.value, "message", key) for key in ("id", "content"))
        if record.get("type") == "user" or (own and own != reply):
            reply, blocks = own, []
        if own and record.get("type") == "assistant" and isinstance(content, list):
            new = [block for block in content if block not in blocks]
            blocks += new
            message = record.get("message") | {"content": new}
            yield Record(record.value | {"message": message}, record.file, record.line, record.path)
        else:
            yield record


def _add(record: Record, transcript: Transcript, log: LogFile) -> None:
    kind, message = record.get("type"), record.get("message")
    if _is_aside(record):
        transcript.set_time(time_of(record.get("timestamp")), extend=False)
        _add_tokens(record, transcript)
        return
    transcript.set_project(record.get("cwd"))
    if kind not in ("user", "assistant"):
        if prompt := _queued_prompt(record.get("attachment")):
            transcript.user(prompt)
        elif kind not in _WITHOUT_UUID and record.get("subtype") != "init":
            log.report_unread("Claude Code", kind)
        return
    if not isinstance(message, dict):
        raise record.field("message").expected("an object")
    transcript.set_time(time_of(record.get("timestamp")))
    if kind == "user":
        typed = not any(map(record.get, _NOT_FROM_USER)) and not _is_from_machine(record.value)
        say = transcript.user if typed else transcript.context
        if record.get("isSidechain") and not transcript.goal and not record.get("isMeta"):
            # A sub-agent's goal comes from another agent.
            say = partial(_set_goal, transcript)
        add_blocks(message.get("content"), transcript, say, refusal_of=partial(_refusal, record))
    elif message.get("model") != NO_MODEL:
        _add_tokens(record, transcript)
        transcript.new_turn()
        add_blocks(message.get("content"), transcript, transcript.agent, turn=_reply_id(record))


def _reply_id(record: Record) -> str | None:
    return name_of(dig(record.value, "message", "id")) or name_of(record.get("requestId"))


def _add_tokens(record: Record, transcript: Transcript) -> None:
    """One reply is written as a line for each block, and each line repeats the usage."""
    reply, model = _reply_id(record), dig(record.value, "message", "model")
    if record.get("type") != "assistant" or model == NO_MODEL:
        return
    usage = dig(record.value, "message", "usage")
    calls = objects(dig(usage, "iterations"))
    for number, call in enumerate(calls):
        # An advisor is another model, with its own price.
        if call.get("model") not in (None, model):
            transcript.set_model(call["model"])
            transcript.add_usage(tokens_in(call), key=f"{reply} {number}")
            usage = usage | {"iterations": [c for c in calls if c.get("model") in (None, model)]}
    transcript.set_model(model)
    transcript.add_usage(tokens_in(usage), cost_of(record.get("costUSD")), key=reply)


def _is_from_machine(entry: Any) -> bool:
    """Whether a message is another agent's, or a notice. A channel passes on a person's."""
    return dig(entry, "origin", "kind") not in (None, "human", "channel", "unclassified")


def _set_goal(transcript: Transcript, text: str) -> None:
    transcript.user(_TEAMMATE_TAG.sub("", text).strip() if _TEAMMATE_TAG.match(text) else text)


def _refusal(record: Record, call_id: Any) -> Refusal | None:
    """Who stopped a call: a transcript marks its record, and the printed stream lists its id."""
    listed = (each for each in objects(record.get("tool_result_meta")) if each.get("id") == call_id)
    mark = next(listed, record.value)
    kind = name_of(first(mark, "toolDenialKind", "non_execution_kind"))
    if kind is None:
        return None
    # Where nobody can be asked, the settings decide, and yet the kind is `user-rejected`.
    source = dig(first(mark, "permissionDecision", "permission_decision"), "source")
    return Refusal("policy" if source in ("config", "hook") else _DENIAL_KINDS.get(kind, "policy"))


def _queued_prompt(attachment: Any) -> str:
    """What the user typed while the agent was working, which is logged as an attachment."""
    queued = dig(attachment, "type") == "queued_command" and not attachment.get("isMeta")
    typed = queued and attachment.get("commandMode") in ("prompt", None)
    typed = typed and not _is_from_machine(attachment)
    return text_of(attachment.get("prompt")) if typed else ""
