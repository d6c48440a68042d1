"""The events that Gemini CLI prints with `--output-format stream-json`."""

from collections.abc import Iterator
from itertools import groupby

from aiobr_graph.files.json_records import Record
from aiobr_graph.importers.fields import dig, name_of, text_of, time_of
from aiobr_graph.importers.log_file import LogFile, sections
from aiobr_graph.importers.transcript import Transcript, trigger_of
from aiobr_graph.model.runs import RunRecord

NAME = "gemini-stream"


def recognise(record: Record) -> str | None:
    """`gemini-stream`, if this is the event that opens one."""
    opens = record.get("type") == "init" and record.get("session_id") and record.get("timestamp")
    return NAME if opens else None


def read(log: LogFile) -> Iterator[RunRecord]:
    """A run for each time that the program was started."""
    for events in sections(log, recognise):
        head, transcript = events[0], Transcript()
        transcript.set_model(head.get("model"))
        # A reply comes in pieces.
        for role, group in groupby(events[1:], key=lambda event: event.get("role")):
            together = list(group)
            if role is None:
                for event in together:
                    _add(event, transcript, log)
            else:
                transcript.set_time(time_of(together[0].get("timestamp")))
                say = transcript.user if role == "user" else transcript.agent
                say("".join(text_of(event.get("content")) for event in together))
        log.report_left_out(transcript, head)
        if not transcript.is_empty:
            own = f"{NAME}:{name_of(head.get('session_id'))}@{head.get('timestamp')}"
            yield transcript.record(
                own if recognise(head) else None, agent="gemini-cli", line=head.line
            )


def _add(event: Record, transcript: Transcript, log: LogFile) -> None:
    kind, call_id = event.get("type"), event.get("tool_id")
    transcript.set_time(time_of(event.get("timestamp")))
    if kind == "tool_use":
        transcript.call(call_id, trigger_of(event.get("tool_name")), event.get("parameters"))
    elif kind == "tool_result" and event.get("status") == "error":
        cause = dig(event.value, "error", "message") or event.get("output")
        transcript.result(call_id, cause, status="error")
    elif kind == "tool_result":
        # A command's exit code is not printed, so only its output can tell that it failed.
        shell = (name_of(call_id) or "").startswith("run_shell_command")
        transcript.result(call_id, event.get("output"), status=None if shell else "ok")
    elif kind == "result":
        by_model = dig(event.value, "stats", "models")
        transcript.add_totals(by_model or {None: event.get("stats")})
    else:
        log.report_unread("Gemini CLI", kind)
