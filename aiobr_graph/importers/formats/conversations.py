"""Logs that are lists of messages: OpenAI chat and Responses, Anthropic Messages, and tau.

All are saved in the same ways: as lists, requests, responses or rows of results. A conversation
shows its API only once it calls a tool, so one reader takes them all and hands each message to
the function for its form.

In tau-bench and tau2-bench, `info`, `tasks` and the rest of `reward_info` hold the answers. Only
the agent's name and the reward are read from them.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from aiobr_graph.files.json_records import Record, embedded_json
from aiobr_graph.importers.endings import ending_of
from aiobr_graph.importers.fields import (
    cost_of,
    dig,
    facts_of,
    first,
    name_of,
    objects,
    row_field,
    session_of,
    text_of,
    time_of,
    verdict_for_id,
)
from aiobr_graph.importers.formats.chat_messages import (
    AGENT_ROLES,
    SYSTEM_ROLES,
    TOOL_ROLES,
    USER_ROLES,
    add_blocks,
    add_item,
    add_message,
    has_tool_blocks,
    is_item,
    is_newest_first,
    message_fields,
    role_of,
)
from aiobr_graph.importers.log_file import LogFile, grouped, ignore
from aiobr_graph.importers.tokens import tokens_in
from aiobr_graph.importers.transcript import Transcript, looks_unique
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

_ROLES = (*USER_ROLES, *AGENT_ROLES, *TOOL_ROLES, *SYSTEM_ROLES)
_CONTENT_KEYS = ("content", "tool_calls", "function_call", "refusal", "tool_messages")
_MESSAGE_LISTS = ("messages", "traj", "conversation", "conversations", "history", "trajectory")
_INPUT_LISTS = ("input", "input_items", "items", "prompt")
_REQUESTS = ("request", "body", "params", "responses_create_params", "request_body", "kwargs")
_RESPONSES = ("response", "body", "result", "completion", "response_body", "output")
_MAX_DEPTH = 3


def recognise(record: Record) -> str | None:
    """The name of the form that a record is in, if it holds a conversation or a part of one."""
    if _is_tau_results(record) or _is_tau_run(record):
        return "tau"
    if is_message(record.value):
        messages = [record]
    else:
        request, response = _find_request(record), _find_response(record)
        if not (request or response):
            return "openai-chat" if _is_failed_request(record) else None
        asks_by_input = request and request[1].path.endswith(".input")
        if (response and response[0].get("output")) or asks_by_input:
            return "openai-responses"
        messages = [*(request[1].elements() if request else ()), *(response[1] if response else ())]
    if any(is_item(message.value) for message in messages):
        return "openai-responses"
    if any(has_tool_blocks(message.value) for message in messages):
        return "anthropic"
    return "openai-chat"


def read(log: LogFile) -> Iterator[RunRecord]:
    """A run for each conversation. One may be spread over lines, by message or by response."""
    continued = {previous for row in _rows(log) if (previous := _previous_response(row))}
    by_line = False
    for row in _rows(log):
        if _is_failed_request(row):
            log.notify("Requests that failed, and so have no reply", row.place)
        elif is_message(row.value):
            by_line = True
        elif not _is_chained(row, continued):
            yield _run([row], log)
    if by_line:
        yield from (_run(rows, log) for _, rows in grouped(lambda: _lines_of_messages(log)))
    if continued:
        chains = grouped(lambda: _chained_responses(log, continued))
        yield from (_run(rows, log) for _, rows in chains)


def run_with_former_chat_id(
    record: Record, transcript: Transcript, facts: dict[str, Any], agent: str, log: LogFile
) -> RunRecord:
    """The run of a format that was imported as a plain conversation before it had a reader."""
    try:
        former_ids: tuple[str, ...] = (_run([record], replace(log, notify=ignore)).id,)
    except UnreadableError:
        former_ids = ()
    info = record.get("info")
    ending = ending_of(dig(info, "exit_status"), first(info, "exception_str", "submission"))
    facts = facts | {"agent": facts["agent"] or agent, "ended_by": ending}
    return transcript.record(
        None, verdict=verdict_for_id(facts), former_ids=former_ids, line=record.line, **facts
    )


def _rows(log: LogFile) -> Iterator[Record]:
    for record in log.records():
        if _is_tau_results(record):
            yield from _simulations(record)
        else:
            yield record


def _previous_response(row: Record) -> str | None:
    holders = (row.value, *(row.value.values() if isinstance(row.value, dict) else ()))
    bodies = chain(holders, (dig(holder, "body") for holder in holders))
    return next(filter(None, (name_of(dig(body, "previous_response_id")) for body in bodies)), None)


def _response_id(row: Record) -> str | None:
    response = _find_response(row)
    return name_of(response[0].get("id")) if response else None


def _is_chained(row: Record, continued: set[str]) -> bool:
    if not continued or is_message(row.value):
        return False
    return bool(_previous_response(row)) or _response_id(row) in continued


def _lines_of_messages(log: LogFile) -> Iterator[tuple[str | int, Record]]:
    """Each message with its session. Without one, a repeated system prompt starts a new run."""
    session, opening, count = None, None, 0
    for row in _rows(log):
        if is_message(row.value):
            session = session_of(row.value) or session
            words = role_of(row.value), row.get("content")
            if words == opening and words[0] == "system":
                count += 1
            opening = opening or words
            yield session or count, row


def _chained_responses(log: LogFile, continued: set[str]) -> Iterator[tuple[str | None, Record]]:
    """Each exchange with the id of the first response in its `previous_response_id` chain."""
    roots: dict[str | None, str | None] = {}
    for row in _rows(log):
        if _is_chained(row, continued) and not _is_failed_request(row):
            previous, own = _previous_response(row), _response_id(row)
            roots[own] = roots.get(previous, previous) if previous else own
            yield roots[own], row


def _run(pieces: list[Record], log: LogFile) -> RunRecord:
    head, facts = pieces[0], facts_of(None)
    by_message = is_message(head.value)
    transcript = Transcript(*([] if by_message else _seed(head)))
    for piece in pieces:
        if by_message:
            _add_message(piece, transcript)
        else:
            _add_exchange(piece, transcript)
            log.report_verdicts(piece.value, piece)
            facts |= {key: fact for key, fact in facts_of(piece.value).items() if fact is not None}
    log.report_left_out(transcript, head)
    facts["ended_by"] = ending_of(row_field(pieces[-1].value, "termination_reason"))
    began = time_of(row_field(head.value, "start_time", "started_at", "timestamp", "created_at"))
    verdict = [facts["reward"], facts["outcome"], _response_id(pieces[-1]), began and str(began)]
    return transcript.record(
        _own_id(head), verdict=verdict if facts["outcome"] else None, line=head.line, **facts
    )


def _own_id(row: Record) -> str | None:
    if session := session_of(row.value):
        repeat = (row_field(row.value, "task_id"), row_field(row.value, *_REPEAT_KEYS))
        return ":".join(["chat", session, *filter(None, map(name_of, repeat))])
    return _tau_id(row)


def _seed(row: Record) -> list[Any]:
    """The fields that tell a row from another with the same messages, for its content hash."""
    request, facts = _find_request(row), facts_of(row.value)
    keys = (*_WEAK_ID_KEYS, *_ROW_KEYS, *_REPEAT_KEYS)
    names = {key: name_of(row_field(row.value, key)) for key in keys}
    names |= {"task": facts["task"], "agent": facts["agent"], "model": _asked_model(row, request)}
    kept = {key: name for key, name in names.items() if name}
    if request and kept.get("id", "").startswith(_RESPONSE_ID_PREFIXES):
        del kept["id"]
    if not request:
        kept["response"] = _response_id(row) or ""
    return [kept] if kept else []


def _asked_model(row: Record, request: tuple[Record, Record] | None) -> str | None:
    asked = request[0].get("model") if request else None
    return name_of(asked) or name_of(row_field(row.value, "model", "model_name"))


def _add_exchange(row: Record, transcript: Transcript) -> None:
    request, response = _find_request(row), _find_response(row)
    if not (request or response):
        request = row, _message_field(row)
    transcript.set_model(_asked_model(row, request))
    transcript.set_time(time_of(first(row.value, "start_time", "timestamp", "created_at")))
    if request:
        _add_request(*request, transcript)
    reply, messages = response or (row, [])
    transcript.set_model(reply.get("model"))
    transcript.set_time(time_of(first(reply.value, "created_at", "created")))
    start = transcript.next_step
    for message in messages:
        _add_message(message, transcript)
    if not is_message(reply.value):
        usage = reply.get("usage") or row.get("usage")
        cost = cost_of(dig(usage, "cost"))
        # A whole rollout may come as one response, with the tokens of all its calls.
        if response and not any(_is_output(message.value) for message in messages):
            transcript.add_usage(tokens_in(usage), cost, step=start)
        else:
            transcript.add_usage(None, cost)
            transcript.add_total(tokens_in(usage))


def _is_output(message: Any) -> bool:
    return role_of(message) == "tool" or str(dig(message, "type")).endswith("call_output")


def _message_field(row: Record) -> Record:
    """The list of a row in which no message was found. Raises if the row has no such list."""
    keys = row.value if isinstance(row.value, dict) else ()
    field = next((row.field(key) for key in _MESSAGE_LISTS if key in keys), None)
    if field is None:
        raise row.error("holds no conversation: it has no list of messages and no response")
    if isinstance(field.value, str):
        raise field.expected("a list of messages")
    return field


def _add_request(request: Record, messages: Record, transcript: Transcript) -> None:
    transcript.set_model(request.get("modelId"))
    transcript.context(text_of(first(request.value, "system", "instructions")))
    if isinstance(messages.value, str) and not holds_messages(embedded_json(messages.value)):
        transcript.user(messages.value)
        return
    listed = list(messages.objects())
    if request.get("object") == "list" and is_newest_first(messages.value):
        listed.reverse()
    for message in listed:
        _add_message(message, transcript)


def _add_message(message: Record, transcript: Transcript) -> None:
    message = replace(message, value=message_fields(message.value))
    value, role = message.value, role_of(message.value)
    if not role:
        raise message.error("has no role")
    transcript.set_time(time_of(first(value, "timestamp", "created_at")))
    if role in AGENT_ROLES:
        transcript.set_model(value.get("model"))
        transcript.set_model(first(value.get("response_metadata"), "model_name", "model"))
        transcript.add_usage(
            tokens_in(first(value, "usage", "usage_metadata")), cost_of(value.get("cost"))
        )
    if is_item(value):
        add_item(value, transcript)
    elif not has_tool_blocks(value):
        add_message(message, transcript)
    elif role in AGENT_ROLES:
        transcript.new_turn()
        add_blocks(value["content"], transcript, transcript.agent)
    else:
        add_blocks(value["content"], transcript, transcript.user)


def is_message(value: Any) -> bool:
    """Whether this is one message, or one item of the Responses API."""
    if not isinstance(value, dict):
        return False
    value = message_fields(value)
    # Without a `role`, a `type` such as "user" is as likely to head another format's record.
    named = "role" in value or value.get("type") in ("human", "ai", "tool")
    spoken = named and role_of(value) in _ROLES and any(key in value for key in _CONTENT_KEYS)
    return spoken or is_item(value)


def holds_messages(value: Any) -> bool:
    """Whether this is a list with a message in it."""
    return isinstance(value, list) and any(map(is_message, value))


def _find_request(record: Record, depth: int = _MAX_DEPTH) -> tuple[Record, Record] | None:
    """The request or row in a record, and its field that holds the messages."""
    if not isinstance(record.value, dict):
        return (record, record) if holds_messages(record.value) else None
    for key in (*_MESSAGE_LISTS, *_INPUT_LISTS):
        if holds_messages(embedded_json(record.get(key))):
            return record, record.field(key)
    if record.get("object") == "list" and holds_messages(record.get("data")):
        return record, record.field("data")
    if isinstance(record.get("input"), str) and _asks_for_a_response(record):
        return record, record.field("input")
    inner = (_find_request(each, depth - 1) for each in _wrapped(record, _REQUESTS, depth))
    return next(filter(None, inner), None)


def _find_response(record: Record, depth: int = _MAX_DEPTH) -> tuple[Record, list[Record]] | None:
    """The response in a record, and the messages or items that it holds."""
    if isinstance(record.get("choices"), list):
        choice = next(record.field("choices").elements(), None)
        if choice is not None and is_message(choice.get("message")):
            return record, [choice.field("message")]
    output = record.get("output")
    if holds_messages(output) or (record.get("object") == "response" and output == []):
        return record, list(record.field("output").objects())
    if is_message(dig(output, "message")) and record.get("stopReason"):
        return record, [record.field("output").field("message")]
    if depth < _MAX_DEPTH and is_message(record.value) and role_of(record.value) in AGENT_ROLES:
        return record, [record]
    if depth < _MAX_DEPTH and holds_messages(record.value):
        return record, list(record.objects())
    # At the top, a `message` is another format's; further in, it is a batch's result.
    keys = _RESPONSES if depth == _MAX_DEPTH else (*_RESPONSES, "message")
    inner = (_find_response(each, depth - 1) for each in _wrapped(record, keys, depth))
    return next(filter(None, inner), None)


def _is_failed_request(record: Record) -> bool:
    """Whether this is a line of a batch's output that holds an error in place of a reply."""
    error = record.get("error") or dig(record.value, "response", "body", "error")
    lost = dig(record.value, "result", "type") in ("errored", "canceled", "expired")
    return record.get("custom_id") is not None and bool(error or lost)


def _asks_for_a_response(record: Record) -> bool:
    # Any data set may have an `input`, so text there needs a second sign.
    signs = first(record.value, "tools", "instructions", "previous_response_id")
    answered = holds_messages(record.get("output") or dig(record.value, "response", "output"))
    named = isinstance(record.get("model"), str) and (bool(record.path) or signs is not None)
    return answered or named or record.path.endswith("responses_create_params")


def _wrapped(record: Record, keys: tuple[str, ...], depth: int) -> Iterator[Record]:
    if not depth:
        return
    for key in keys:
        if isinstance(value := embedded_json(record.get(key)), dict | list):
            yield Record(value, record.file, record.line, f"{record.path}.{key}")


def _is_tau_results(record: Record) -> bool:
    """Whether this is a file of tau2's simulations."""
    simulations = record.get("simulations")
    if simulations == []:
        return record.get("tasks") is not None
    return any("task_id" in each and "messages" in each for each in objects(simulations))


def _is_tau_run(record: Record) -> bool:
    """Whether this is one run of either benchmark."""
    keys = record.value if isinstance(record.value, dict) else ()
    return "task_id" in keys and ("traj" in keys or ("messages" in keys and "reward_info" in keys))


def _simulations(results: Record) -> Iterator[Record]:
    """Each simulation, with the agent and the model that the file names once for all."""
    agent = dig(results.value, "info", "agent_info")
    shared = {"agent": dig(agent, "implementation"), "model": dig(agent, "llm")}
    for simulation in results.field("simulations").objects():
        yield replace(simulation, value=shared | {"reward_info": None} | simulation.value)


def _tau_id(run: Record) -> str | None:
    """A simulation's id, unless a converter has put a mere counter there."""
    given = name_of(run.get("id"))
    if not (_is_tau_run(run) and given and looks_unique(given)):
        return None
    return f"tau2:{given}:{name_of(run.get('task_id'))}:{name_of(run.get('trial'))}"
