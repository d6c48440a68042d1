"""The `events.jsonl` of a GitHub Copilot CLI session."""

import re
from collections.abc import Iterator
from typing import Any

from aiobr_graph.files.json_records import Record
from aiobr_graph.importers.fields import (
    count_of,
    dig,
    exit_code_of,
    first,
    name_of,
    objects,
    text_of,
    time_of,
)
from aiobr_graph.importers.log_file import LogFile, sections
from aiobr_graph.importers.transcript import Transcript, trigger_of
from aiobr_graph.model.runs import RunRecord
from aiobr_graph.text.refusals import Refusal

NAME = "copilot-cli"
_EVENTS = ("session.start", "user.message", "assistant.message", "tool.execution_complete")
_CANCELLED_BY = {"rejected": "user", "denied": "policy"}
_EXIT = re.compile(r"\s?<(?:exited|shellId: \S+ completed) with exit code (-?[0-9]{1,10})>\s*\Z")


def recognise(record: Record) -> str | None:
    """`copilot-cli`, if this is one of its events."""
    return NAME if record.get("type") in _EVENTS and isinstance(record.get("data"), dict) else None


def read(log: LogFile) -> Iterator[RunRecord]:
    """A run for each session, and one for each of its sub-agents."""
    for events in sections(log, lambda event: event.get("type") == "session.start"):
        start = events[0].get("data")
        session = name_of(dig(start, "sessionId"))
        threads: dict[str | None, list[Record]] = {None: []}
        for event in events:
            subagent = event.get("agentId") or dig(event.value, "data", "parentToolCallId")
            threads.setdefault(name_of(subagent), []).append(event)
        for subagent, own in threads.items():
            transcript, asked = Transcript(), set[str | None]()
            transcript.set_project(dig(start, "context", "cwd"))
            for event in own:
                if not _add(event.get("type"), event, asked, transcript):
                    log.report_unread("Copilot CLI", event.get("type"))
            if not transcript.is_empty:
                log.report_left_out(transcript, own[0])
                for totals in _totals(own):
                    transcript.add_totals(totals)
                main = session and f"{NAME}:{session}"
                yield transcript.record(
                    f"{main}/{subagent}" if main and subagent else main,
                    parent_id=main if subagent else None,
                    agent=NAME,
                    line=own[0].line,
                )


def _add(kind: Any, event: Record, asked: set[str | None], transcript: Transcript) -> bool:
    data = event.get("data")
    transcript.set_model(first(data, "selectedModel", "newModel", "model"))
    if kind not in (*_EVENTS, "tool.execution_start") or not isinstance(data, dict):
        return bool(kind == "session.shutdown")
    transcript.set_time(time_of(event.get("timestamp")))
    if kind == "user.message":
        # A skill's text and a reminder come as the user's, with a `source`.
        if data.get("source") in (None, "user") and not data.get("isAutopilotContinuation"):
            transcript.user(text_of(data.get("content")))
    elif kind == "assistant.message":
        transcript.new_turn()
        transcript.agent(text_of(data.get("content")))
    elif kind == "tool.execution_complete":
        asked.discard(name_of(data.get("toolCallId")))
        _add_result(data, transcript)
    for call in [data] if kind == "tool.execution_start" else objects(data.get("toolRequests")):
        if (call_id := name_of(call.get("toolCallId"))) not in asked:
            asked.add(call_id)
            server = call.get("mcpServerName") if call.get("mcpToolName") else None
            trigger = trigger_of(first(call, "mcpToolName", "name", "toolName"), server)
            transcript.call(call_id, trigger, call.get("arguments"))
    return True


def _add_result(data: dict[str, Any], transcript: Transcript) -> None:
    """Add a call's result. `success` is true even for a command with a bad exit code."""
    call_id, output = data.get("toolCallId"), dig(data, "result", "content")
    exit_note = _EXIT.search(output, max(len(output) - 200, 0)) if isinstance(output, str) else None
    exits = [data.get("shellExecution"), *objects(dig(data, "result", "contents"))]
    codes = (
        [int(exit_note[1])]
        if exit_note
        else [exit_code_of(dig(each, "exitCode")) for each in exits]
    )
    code = next((code for code in codes if isinstance(code, int)), None)
    if data.get("success") is False:
        cause = dig(data, "error", "message") or data.get("error") or output
        by = _CANCELLED_BY.get(name_of(dig(data, "error", "code")) or "")
        transcript.result(call_id, cause, status="error", refusal=Refusal(by) if by else None)
    elif code is not None:
        transcript.exited(
            call_id, output[: exit_note.start()] if exit_note else text_of(output), code
        )
    else:
        transcript.result(call_id, output, status="ok")


def _totals(events: list[Record]) -> list[dict[str, Any]]:
    """The tokens by model, which only shutdowns report. Some versions count on after a resume."""
    totals: list[dict[str, Any]] = []
    for event in events:
        metrics = dig(event.value, "data", "modelMetrics")
        if event.get("type") == "session.shutdown" and isinstance(metrics, dict) and metrics:
            now = {model: dig(each, "usage") for model, each in metrics.items()}
            if totals and _includes(now, totals[-1]):
                totals.pop()
            totals.append(now)
    return totals


def _includes(later: dict[str, Any], earlier: dict[str, Any]) -> bool:
    return all(
        (count_of(dig(later, model, key)) or 0) >= (count_of(dig(usage, key)) or 0)
        for model, usage in earlier.items()
        for key in ("inputTokens", "outputTokens")
    )
