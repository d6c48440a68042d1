"""Logs that are lists of messages: OpenAI chat and Responses, Anthropic Messages, and tau.

They share their envelopes, and a conversation shows which API it is from only once it calls a
tool. So one reader takes them all, and each message goes to the module for its own form.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from aiobr_graph.files.json_records import Record, embedded_json
from aiobr_graph.importers.fields import cost_of, dig, first, name_of, text_of, time_of, tokens_of
from aiobr_graph.importers.formats import (
    anthropic,
    envelopes,
    langchain_dumps,
    openai_chat,
    openai_responses,
    tau,
)
from aiobr_graph.importers.log_file import LogFile, grouped
from aiobr_graph.importers.metadata import facts_of, session_of, stated
from aiobr_graph.importers.transcript import Transcript
from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.model.runs import RunRecord

_REPEAT_KEYS = ("trial", "epoch", "attempt", "seed", "sample", "rollout_index", "_ng_rollout_index")
# These may be row numbers, or name a task or an experiment, so they only seed the hash.
_WEAK_ID_KEYS = ("id", "run_id", "uuid", "custom_id", "trajectory_id", "episode_id")
_ROW_KEYS = (
    *("index", "idx", "run", "episode", "repeat", "rollout", "rollout_id", "sample_idx"),
    *("sample_id", "example_id", "problem_id", "question_id", "case_id", "user", "user_id"),
)
_RESPONSE_ID_PREFIXES = ("chatcmpl", "resp_", "msg_", "req_")


def recognise(record: Record) -> str | None:
    """The name of the form that a record is in, if it holds a conversation or a part of one."""
    if tau.is_results(record) or tau.is_run(record):
        return "tau"
    if envelopes.is_message(record.value):
        messages = [record]
    else:
        request, response = envelopes.find_request(record), envelopes.find_response(record)
        if not (request or response):
            return "openai-chat" if envelopes.is_failed_request(record) else None
        if (response and response[0].get("output")) or (request and _is_input(request[1])):
            return "openai-responses"
        messages = [*(request[1].elements() if request else ()), *(response[1] if response else ())]
    if any(openai_responses.is_item(message.value) for message in messages):
        return "openai-responses"
    return (
        "anthropic" if any(anthropic.has_tool_blocks(m.value) for m in messages) else "openai-chat"
    )


def read(log: LogFile) -> Iterator[RunRecord]:
    """A run for each conversation. One may be spread over lines, by message or by response."""
    continued = {previous for row in _rows(log) if (previous := _previous_response(row))}
    by_line = False
    for row in _rows(log):
        if envelopes.is_failed_request(row):
            log.notify("Requests that failed, and so have no reply", row.place)
        elif envelopes.is_message(row.value):
            by_line = True
        elif not _is_chained(row, continued):
            yield _run([row], log)
    if by_line:
        yield from (_run(rows, log) for _, rows in grouped(lambda: _lines_of_messages(log)))
    if continued:
        chains = grouped(lambda: _chained_responses(log, continued))
        yield from (_run(rows, log) for _, rows in chains)


def ids_as_chat(record: Record, log: LogFile) -> tuple[str, ...]:
    """The id that a record has as a plain conversation: its id before it had a reader."""
    try:
        return (_run([record], replace(log, notify=lambda *_: None)).id,)
    except UnreadableError:
        return ()


def _rows(log: LogFile) -> Iterator[Record]:
    for record in log.records():
        yield from tau.simulations(record) if tau.is_results(record) else [record]


def _is_input(field: Record) -> bool:
    return field.path.endswith(".input")


def _previous_response(row: Record) -> str | None:
    holders = (row.value, *(row.value.values() if isinstance(row.value, dict) else ()))
    bodies = chain(holders, (dig(holder, "body") for holder in holders))
    return next(filter(None, (name_of(dig(body, "previous_response_id")) for body in bodies)), None)


def _response_id(row: Record) -> str | None:
    response = envelopes.find_response(row)
    return name_of(response[0].get("id")) if response else None


def _is_chained(row: Record, continued: set[str]) -> bool:
    if not continued or envelopes.is_message(row.value):
        return False
    return bool(_previous_response(row)) or _response_id(row) in continued


def _lines_of_messages(log: LogFile) -> Iterator[tuple[str | int, Record]]:
    """Each message under its session. Without one, a run ends where the system prompt recurs."""
    session, opening, count = None, None, 0
    for row in _rows(log):
        if envelopes.is_message(row.value):
            session = session_of(row.value) or session
            words = openai_chat.role_of(row.value), row.get("content")
            if words == opening and words[0] == "system":
                count += 1
            opening = opening or words
            yield session or count, row


def _chained_responses(log: LogFile, continued: set[str]) -> Iterator[tuple[str | None, Record]]:
    """Each exchange under the first response of its chain."""
    roots: dict[str | None, str | None] = {}
    for row in _rows(log):
        if _is_chained(row, continued) and not envelopes.is_failed_request(row):
            previous, own = _previous_response(row), _response_id(row)
            roots[own] = roots.get(previous, previous) if previous else own
            yield roots[own], row


def _run(pieces: list[Record], log: LogFile) -> RunRecord:
    head, facts = pieces[0], facts_of(None)
    loose = envelopes.is_message(head.value)
    transcript = Transcript(*([] if loose else _seed(head)))
    for piece in pieces:
        if loose:
            _add_message(piece, transcript)
        else:
            _add_exchange(piece, transcript)
            log.report_verdicts(piece.value, piece)
            facts |= {key: fact for key, fact in facts_of(piece.value).items() if fact is not None}
    log.report_left_out(transcript, head)
    began = time_of(stated(head.value, "start_time", "started_at", "timestamp", "created_at"))
    verdict = [facts["reward"], facts["outcome"], _response_id(pieces[-1]), began and str(began)]
    return transcript.record(
        _own_id(head), verdict=verdict if facts["outcome"] else None, line=head.line, **facts
    )


def _own_id(row: Record) -> str | None:
    if session := session_of(row.value):
        repeat = (stated(row.value, "task_id"), stated(row.value, *_REPEAT_KEYS))
        return ":".join(["chat", session, *filter(None, map(name_of, repeat))])
    return tau.own_id(row)


def _seed(row: Record) -> list[Any]:
    request, facts = envelopes.find_request(row), facts_of(row.value)
    keys = (*_WEAK_ID_KEYS, *_ROW_KEYS, *_REPEAT_KEYS)
    names = {key: name_of(stated(row.value, key)) for key in keys}
    names |= {"task": facts["task"], "agent": facts["agent"], "model": _asked_model(row, request)}
    kept = {key: name for key, name in names.items() if name}
    if request and kept.get("id", "").startswith(_RESPONSE_ID_PREFIXES):
        del kept["id"]
    if not request:
        kept["response"] = _response_id(row) or ""
    return [kept] if kept else []


def _asked_model(row: Record, request: tuple[Record, Record] | None) -> str | None:
    asked = request[0].get("model") if request else None
    return name_of(asked) or name_of(stated(row.value, "model", "model_name"))


def _add_exchange(row: Record, transcript: Transcript) -> None:
    request, response = envelopes.find_request(row), envelopes.find_response(row)
    if not (request or response):
        request = row, _faulty_messages(row)
    transcript.use_model(_asked_model(row, request))
    transcript.at(time_of(first(row.value, "start_time", "timestamp", "created_at")))
    if request:
        _add_request(*request, transcript)
    reply, messages = response or (row, [])
    transcript.use_model(reply.get("model"))
    transcript.at(time_of(first(reply.value, "created_at", "created")))
    for message in messages:
        _add_message(message, transcript)
    if not envelopes.is_message(reply.value):
        usage = reply.get("usage") or row.get("usage")
        transcript.spend(tokens_of(usage), cost_of(dig(usage, "cost")))


def _faulty_messages(row: Record) -> Record:
    """The messages of a row in which none was found: an empty list, or else a fault."""
    field = envelopes.message_field(row)
    if field is None:
        raise row.error("holds no conversation: it has no list of messages and no response")
    if isinstance(field.value, str):
        raise field.expected("a list of messages")
    return field


def _add_request(request: Record, messages: Record, transcript: Transcript) -> None:
    transcript.use_model(request.get("modelId"))
    transcript.context(text_of(first(request.value, "system", "instructions")))
    if isinstance(messages.value, str) and not envelopes.holds_messages(
        embedded_json(messages.value)
    ):
        transcript.user(messages.value)
        return
    listed = list(messages.objects())
    if request.get("object") == "list" and openai_responses.is_newest_first(messages.value):
        listed.reverse()
    for message in listed:
        _add_message(message, transcript)


def _add_message(message: Record, transcript: Transcript) -> None:
    message = replace(message, value=langchain_dumps.message_fields(message.value))
    value, role = message.value, openai_chat.role_of(message.value)
    if not role:
        raise message.error("has no role")
    transcript.at(time_of(first(value, "timestamp", "created_at")))
    if role in openai_chat.AGENT_ROLES:
        transcript.use_model(value.get("model"))
        transcript.use_model(first(value.get("response_metadata"), "model_name", "model"))
        transcript.spend(
            tokens_of(first(value, "usage", "usage_metadata")), cost_of(value.get("cost"))
        )
    if openai_responses.is_item(value):
        openai_responses.add_item(value, transcript)
    elif not anthropic.has_tool_blocks(value):
        openai_chat.add_message(message, transcript)
    elif role in openai_chat.AGENT_ROLES:
        transcript.new_turn()
        anthropic.add_blocks(value["content"], transcript, transcript.agent)
    else:
        anthropic.add_blocks(value["content"], transcript, transcript.user)
