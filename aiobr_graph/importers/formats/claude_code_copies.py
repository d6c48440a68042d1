"""What a Claude Code log repeats of another: a fork's history, and a running total of cost."""

import json
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from aiobr_graph.files.json_records import Record
from aiobr_graph.importers.fields import (
    cost_of,
    dig,
    first,
    name_of,
)
from aiobr_graph.importers.formats.chat_messages import has_tool_blocks
from aiobr_graph.importers.log_file import RecordIndex, continuing
from aiobr_graph.importers.model_calls import NO_MODEL
from aiobr_graph.importers.tokens import size_of, tokens_in
from aiobr_graph.importers.transcript import looks_unique
from aiobr_graph.model.runs import RunRecord
from aiobr_graph.store.catalogue import record_key


class OwnRecords(NamedTuple):
    """`origin` is the run that holds the earlier history, and `copied` counts its replies here."""

    run_id: str
    records: list[Record]
    record_ids: tuple[str, ...]
    origin: str | None
    copied: int


def own_records(
    records: list[Record], run_id: str, index: RecordIndex, subagent: str | None
) -> OwnRecords:
    """The part of a log that no other run holds.

    A fork copies its origin's records under a new session id, and neither file says which was
    first. So a reply belongs to the run that brought it into the ledger.
    """
    placed = list(_by_reply(records))
    replies = list(dict.fromkeys(reply for reply, _ in placed if reply))
    origin = None
    printed = "sessionId" not in records[0].value and not subagent
    if printed and replies and index.holder(run_id) not in (None, index.holder(replies[0])):
        # `--resume` prints only the new turn, under the session's id.
        origin, run_id = run_id, f"{run_id}+{record_key(replies[0])}"
    # A sub-agent may be read before its parent, whose replies it must not take.
    claims = {reply: f"{subagent} {reply}" if subagent else reply for reply in replies}
    iri = index.iri(run_id)
    held = {reply for reply in replies if index.holder(claims[reply]) == iri}
    # What was left to another run stays out, even once that run is erased.
    copied = set(takewhile(lambda reply: reply not in held, replies) if held else ())
    for place, reply in enumerate(replies):
        if reply not in held and (holder := index.holder(claims[reply]) or index.holder(reply)):
            copied.add(reply)
            if place < len(copied):
                origin = holder
    own = [record for reply, record in placed if reply not in copied]
    ids = (run_id, *(claims[reply] for reply in replies if reply not in copied))
    if printed and origin:
        ids += (continuing(origin),)
    return OwnRecords(run_id, own, ids, origin, len(copied))


def _by_reply(records: list[Record]) -> Iterator[tuple[str | None, Record]]:
    """Each record with the key of its reply: the next for a prompt, and the last for a result."""
    names: dict[str, str] = {}
    waiting: list[Record] = []
    reply = None
    for record in records:
        message = record.get("message")
        if record.get("type") == "assistant" and dig(message, "model") != NO_MODEL:
            ids = filter(None, map(name_of, (dig(message, "id"), record.get("uuid"))))
            own = next(filter(looks_unique, ids), None)
            # A mock of the API may give every reply one id.
            reply = own and names.setdefault(own, own + json.dumps(dig(message, "content")))
        elif not (has_tool_blocks(message) or record.get("type") in ("result", "cost-state")):
            waiting.append(record)
            continue
        yield from ((reply, each) for each in (*waiting, record))
        waiting = []
    yield from ((None, each) for each in waiting)


def stated_cost(run: RunRecord, records: list[Record], index: RecordIndex) -> float | None:
    """The run's part of the running total, which goes on where a session is resumed or forked."""

    def total(record: Record) -> float:
        return cost_of(first(record.value, "total_cost_usd", "totalCostUSD", "cost_usd")) or 0

    last = max(records, key=total)
    before = index.spending(run.parent_id, but=run.id) if run.parent_id and total(last) else []
    spent = sum(cost for cost, _ in before)
    by_model = last.get("modelUsage")
    if before and isinstance(by_model, dict) and by_model:
        # Older versions begin again from nothing. Then their tokens do too.
        beyond = sum(size_of(tokens_in(each)) for each in by_model.values()) - (run.tokens or 0)
        is_running = beyond >= min(tokens for _, tokens in before)
    else:
        is_running = total(last) >= spent
    return max(total(last) - spent, 0) if is_running else total(last)
