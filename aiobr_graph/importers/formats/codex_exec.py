"""The events that `codex exec --json` prints. They hold neither the prompt nor any time."""

from collections.abc import Iterator

from aiobr_graph.files.json_records import Record
from aiobr_graph.importers.fields import name_of, text_of, tokens_of
from aiobr_graph.importers.formats import codex_items
from aiobr_graph.importers.log_file import LogFile, sections
from aiobr_graph.importers.transcript import Transcript
from aiobr_graph.model.runs import RunRecord
from aiobr_graph.text.refusals import Refusal

NAME = "codex-exec"
_ITEM_EVENTS = ("item.started", "item.updated", "item.completed")


def recognise(record: Record) -> str | None:
    """`codex-exec`, if this is one of its events."""
    started = record.get("type") == "thread.started" and record.get("thread_id")
    told = record.get("type") in _ITEM_EVENTS and isinstance(record.get("item"), dict)
    return NAME if started or told else None


def read(log: LogFile) -> Iterator[RunRecord]:
    """A run for each start of Codex, since a resumed thread prints only its new turn."""
    for events in sections(log, lambda event: event.get("type") == "thread.started"):
        transcript = Transcript(NAME, thread := name_of(events[0].get("thread_id")))
        transcript.content_id.is_distinct = thread is not None
        for event in events:
            if event.get("type") == "turn.completed":
                transcript.spend(tokens_of(event.get("usage")))
            elif not _add_item(event, transcript):
                kind = codex_items.kind_of(event.get("item")) or event.get("type")
                log.report_unread("Codex", kind)
        if not transcript.is_empty:
            yield transcript.record(None, agent="codex", line=events[0].line)


def _add_item(event: Record, transcript: Transcript) -> bool:
    item, completed = event.get("item"), event.get("type") == "item.completed"
    if codex_items.kind_of(item) in ("agentmessage", "assistantmessage"):
        transcript.agent(text_of(item.get("text")) if completed else "")
        return True
    call = codex_items.call_in(item) if isinstance(item, dict) else None
    # A search is announced before its query is known.
    if call and not transcript.awaits(item.get("id")) and (completed or call[0] != "web_search"):
        transcript.call(item.get("id"), *call)
    if call and completed:
        output, status = codex_items.ending_of(item)
        # Nobody is there to be asked.
        refusal = Refusal("policy") if codex_items.was_declined(item) else None
        transcript.result(item.get("id"), output, status=status, refusal=refusal)
    return call is not None
