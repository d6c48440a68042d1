"""The part of a Claude Code log that no other run holds.

A fork copies its forebear's records under a new session id, and nothing in either file says which
was first. So a reply belongs to the run that brought it into the ledger.
"""

import json
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from aiobr_graph.files.json_records import Record
from aiobr_graph.importers.fields import dig, name_of
from aiobr_graph.importers.formats.anthropic import has_tool_blocks
from aiobr_graph.importers.record_index import RecordIndex
from aiobr_graph.importers.transcript import looks_unique
from aiobr_graph.store.origins import record_key


class Share(NamedTuple):
    """`forebear` is the run that holds what came before, and `copied` counts its replies here."""

    run_id: str
    records: list[Record]
    record_ids: tuple[str, ...]
    forebear: str | None
    copied: int


def own_share(records: list[Record], run_id: str, index: RecordIndex, *, subagent: bool) -> Share:
    placed = list(_under_replies(records))
    replies = list(dict.fromkeys(reply for reply, _ in placed if reply))
    forebear = None
    printed = "sessionId" not in records[0].value and not subagent
    if printed and replies and index.holder(run_id) not in (None, index.holder(replies[0])):
        # `--resume` prints only the new turn, under the session's id.
        forebear, run_id = run_id, f"{run_id}+{record_key(replies[0])}"
    # A sub-agent may be read before its parent, whose replies it must not take.
    claims = {reply: f"{run_id} {reply}" if subagent else reply for reply in replies}
    iri = index.iri(run_id)
    held = {reply for reply in replies if index.holder(claims[reply]) == iri}
    # What was left to another run stays out, even once that run is erased.
    copied = set(takewhile(lambda reply: reply not in held, replies) if held else ())
    for place, reply in enumerate(replies):
        if reply not in held and (holder := index.holder(reply)):
            copied.add(reply)
            forebear = holder if place < len(copied) else forebear
    own = [record for reply, record in placed if reply not in copied]
    ids = (run_id, *(claims[reply] for reply in replies if reply not in copied))
    return Share(run_id, own, ids, forebear, len(copied))


def _under_replies(records: list[Record]) -> Iterator[tuple[str | None, Record]]:
    """Each record under a reply: a prompt under the next, and a result under the last."""
    names: dict[str, str] = {}
    waiting: list[Record] = []
    reply = None
    for record in records:
        message = record.get("message")
        if record.get("type") == "assistant" and dig(message, "model") != "<synthetic>":
            ids = filter(None, map(name_of, (dig(message, "id"), record.get("uuid"))))
            own = next(filter(looks_unique, ids), None)
            # A stand-in for the API may give every reply one id.
            reply = own and names.setdefault(own, own + json.dumps(dig(message, "content")))
        elif not (has_tool_blocks(message) or record.get("type") == "result"):
            waiting.append(record)
            continue
        yield from ((reply, each) for each in (*waiting, record))
        waiting = []
    yield from ((None, each) for each in waiting)
