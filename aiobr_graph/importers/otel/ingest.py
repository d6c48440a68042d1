"""Receiving OTLP: each request rebuilds a trace's runs from its spans so far.

Spans that only go on from the end of a long trace are read with its last ones alone.
"""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from aiobr_graph.files.json_records import Record, embedded_json
from aiobr_graph.importers.fields import time_of
from aiobr_graph.importers.log_file import Notices, ignore
from aiobr_graph.importers.merging import DisagreementError
from aiobr_graph.importers.otel.spans import Span, decode_protobuf, read_request
from aiobr_graph.importers.otel.traces import main_run_id, runs_of
from aiobr_graph.importers.readers import VERSION
from aiobr_graph.importers.sequels import Extent, UnsureError, continued, extent_of, require
from aiobr_graph.importers.staging import StagedRun, prepare_run
from aiobr_graph.importers.storing import OutdatedError, store_run, withdraw
from aiobr_graph.model.changes import ImportReport
from aiobr_graph.model.errors import InvalidDataError, UnreadableError
from aiobr_graph.model.json_values import plain
from aiobr_graph.model.runs import RunRecord
from aiobr_graph.redaction.secrets import Redactor
from aiobr_graph.store import recent_spans
from aiobr_graph.store.catalogue import is_run, record_key, runs_holding
from aiobr_graph.store.intake import Intake
from aiobr_graph.store.journal.transactions import Journal, Transaction
from aiobr_graph.store.trajectories import End
from aiobr_graph.text.names import mint

MOST_SPANS = 20_000
MOST_BYTES = 256 * 2**20
WINDOW = 24
"""In spans. A trace that has no more than four times as many is read whole."""
_MOST_TAILS = 64
_REQUEST = "the request"
_UNREAD = {
    "traces": "Spans without a trace id or a span id",
    "logs": "Log records that are no gen_ai event of a span",
}
_UNKNOWN = "no agent, model or tool span in the conventions of GenAI, OpenInference or Langfuse"


class _Tail(NamedTuple):
    """The `last` spans of a trace that has `spans`, of so many bytes, and its runs' extents."""

    spans: int
    size: int
    last: list[Span]
    extents: dict[str, Extent]
    ends: dict[str, End]


Tails = dict[str, _Tail]
"""What a receiver remembers of the long traces that it heard of last."""


class _Update(NamedTuple):
    """What a request adds to a trace that had `before` spans. A sequel leaves other runs be."""

    key: str
    main: str
    before: int
    spans: dict[str, bytes]
    runs: list[StagedRun]
    tail: _Tail
    is_sequel: bool = False


class _ConcurrentWriteError(Exception):
    """Another writer has added to one of the traces."""


def ingest(journal: Journal, body: bytes, format: str, signal: str, tails: Tails) -> ImportReport:
    """Store a request's spans and their runs in one transaction."""
    intake, traces, without_id = Intake(journal.settings()), dict[str, dict[str, bytes]](), 0
    request = _decoded(body, format, signal)
    for span in read_request(request):
        if span is None:
            without_id += 1
        else:
            data = _as_row(span, intake.redactor)
            name = span.id + data.decode() if span.is_log_record else span.id
            traces.setdefault(span.trace, {})[record_key(name)] = data
    while True:
        notices, warnings = Notices(), list[str]()
        if without_id:
            notices.add(_UNREAD[signal], _REQUEST, without_id)
        elif not traces and any(request.value.values()):
            warnings.append("The request holds no span and no log record")
        # A tail is taken out until its update is written, so a second try reads the trace whole.
        sequels = {trace: _sequel(journal, trace, sent, tails) for trace, sent in traces.items()}
        others = {trace: sent for trace, sent in traces.items() if not sequels[trace]}
        updates = [*filter(None, sequels.values()), *_updates(journal, others, notices, warnings)]
        with suppress(_ConcurrentWriteError, OutdatedError):
            totals = journal.write(partial(_write, updates=updates)) if updates else {}
            tails.update({u.key: u.tail for u in updates if u.tail.spans > 4 * WINDOW})
            for key in list(tails)[:-_MOST_TAILS]:
                tails.pop(key, None)
            report = notices.report() + ImportReport(notices=tuple(dict.fromkeys(warnings)))
            return replace(report, **totals, redacted=intake.redactor.count)


def _decoded(body: bytes, format: str, signal: str) -> Record:
    if format == "protobuf":
        return Record(decode_protobuf(body, _REQUEST, signal), _REQUEST, 1)
    try:
        value = embedded_json(body.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise UnreadableError(f"byte {error.start:,} of {_REQUEST} is not UTF-8") from None
    if not isinstance(value, dict):
        raise UnreadableError(f"{_REQUEST} is not a JSON object, or is nested too deeply")
    return Record(value, _REQUEST, 1)


def _updates(
    journal: Journal, traces: dict[str, dict[str, bytes]], notices: Notices, warnings: list[str]
) -> Iterator[_Update]:
    base, settings = journal.head().base, journal.settings()
    for trace, sent in traces.items():
        name = main_run_id(trace)
        key, main = record_key(name), mint(base, "run", name)
        with journal.snapshot() as reader:
            held = recent_spans.spans_of(reader.sql, key)
            known = runs_holding(reader.sql, key) or is_run(reader, main) or reader.erased([main])
        new = {each: data for each, data in sent.items() if each not in held}
        rows = [*held.values(), *new.values()]
        if known and not held:
            notices.add(
                "Spans of a trace that was erased, imported or closed", trace[:64], len(new)
            )
        elif len(rows) > MOST_SPANS or sum(map(len, rows)) > MOST_BYTES:
            limit = f"{MOST_SPANS:,} spans or {MOST_BYTES // 2**20} MB"
            notices.add(f"Spans of a trace that has more than {limit}", trace[:64], len(new))
        elif new:
            spans = sorted((_from_row(trace, row) for row in rows), key=_order_of_export)
            records = _records(spans)
            try:
                runs = [prepare_run(r, _REQUEST, base, settings, {}, VERSION) for r in records]
            except InvalidDataError as error:
                notices.add("Spans that make an invalid run", str(error)[:200], len(new))
            else:
                own = [span for span in spans if not span.is_log_record]
                # A root is sent last. Until it has come, the spans that make a run may yet follow.
                if not runs and any(span.parent is None for span in own):
                    notices.add(f"Spans of a trace with {_UNKNOWN}", trace[:64], len(new))
                elif own and not runs:
                    warnings.append(f"A trace so far has {_UNKNOWN}")
                extents = {run.iri: extent_of(r) for run, r in zip(runs, records, strict=True)}
                tail = _Tail(len(rows), sum(map(len, rows)), spans[-WINDOW:], extents, {})
                yield _Update(key, main, len(held), new, runs, tail)


def _records(spans: list[Span]) -> list[RunRecord]:
    ids = (main_run_id(spans[0].trace),)
    return [replace(run, record_ids=ids, log=None, line=None) for run in runs_of(spans, ignore)]


def _sequel(journal: Journal, trace: str, sent: dict[str, bytes], tails: Tails) -> _Update | None:
    """None unless all that is new began after the first span of the tail had ended."""
    key, base = record_key(main_run_id(trace)), journal.head().base
    with suppress(KeyError, UnsureError, InvalidDataError):
        count, size, last, extents, ends = tails.pop(key)
        count, size = count + len(sent), size + sum(map(len, sent.values()))
        require(count <= MOST_SPANS and size <= MOST_BYTES)
        require(not recent_spans.spans_of(journal.sql, key, list(sent)))
        new, since = [_from_row(trace, row) for row in sent.values()], last[0].end
        require(since and all(s.parent and s.start and s.start > since for s in new))
        above = _ancestors(journal, key, [*last, *new])
        windows = (sorted([*above, *last, *more], key=_order_of_export) for more in ((), new))
        then, now = ({mint(base, "run", r.id): r for r in _records(each)} for each in windows)
        require(now and then.keys() == now.keys())
        found = {
            iri: continued(journal, iri, extents[iri], then[iri], run, _REQUEST, ends.get(iri))
            for iri, run in now.items()
            if run != then[iri]
        }
        extents = extents | {iri: each.extent for iri, each in found.items()}
        ends = ends | {iri: each.stored for iri, each in found.items()}
        last = sorted([*last, *new], key=_order_of_export)[-WINDOW:]
        tail = _Tail(count, size, last, extents, ends)
        runs = [each.staged for each in found.values()]
        return _Update(key, "", count - len(sent), sent, runs, tail, is_sequel=True)
    return None


def _ancestors(journal: Journal, key: str, spans: list[Span]) -> list[Span]:
    """The stored spans above these."""
    asked, found = {span.id for span in spans}, list[Span]()
    while parents := {span.parent for span in (*spans, *found) if span.parent} - asked:
        asked |= parents
        rows = recent_spans.spans_of(journal.sql, key, list(map(record_key, parents)))
        found += (_from_row(spans[0].trace, row) for row in rows.values())
    return found


def _write(transaction: Transaction, updates: list[_Update]) -> dict[str, Any]:
    totals: Counter[str] = Counter()
    for update in updates:
        if recent_spans.count_spans(transaction.sql, update.key) != update.before:
            raise _ConcurrentWriteError
        counts: Counter[str] = Counter()
        for run in update.runs:
            # A single request is known by its content, and joins the others of its conversation.
            with suppress(DisagreementError):
                counts.update(store_run(transaction, run, whole=not run.earlier))
        if not counts["erased"]:
            recent_spans.put_spans(transaction.sql, update.key, update.spans)
        if not (update.is_sequel or any(run.earlier for run in update.runs)):
            _withdraw_others(transaction, update)
        totals += counts
    recent_spans.drop_old_spans(transaction.sql)
    del totals["redacted"]
    return dict(totals)


def _withdraw_others(transaction: Transaction, update: _Update) -> None:
    """Retract the trace's runs that later spans have shown to be parts of another."""
    for run in set(runs_holding(transaction.sql, update.key)) - {run.iri for run in update.runs}:
        if len(transaction.sql.rows("SELECT 1 FROM run_records WHERE run = ?", (run,))) == 1:
            withdraw(transaction, run, update.main)


def _as_row(span: Span, redactor: Redactor) -> bytes:
    fields = {
        name: getattr(span, name) for name in ("name", "attributes", "events", "error", "service")
    }
    times = [time and time.isoformat() for time in (span.start, span.end)]
    hidden = recent_spans.redacted(plain(fields), redactor)
    row = [span.id, span.parent, *times, span.is_log_record, hidden]
    return json.dumps(row).encode()


def _from_row(trace: str, row: bytes) -> Span:
    own, parent, start, end, is_log_record, fields = json.loads(row)
    fields["events"] = tuple(map(tuple, fields["events"]))
    times: dict[str, Any] = {"start": time_of(start), "end": time_of(end)}
    return Span(
        trace,
        own,
        parent=parent,
        **times,
        **fields,
        file=_REQUEST,
        line=1,
        is_log_record=is_log_record,
    )


def _order_of_export(span: Span) -> tuple[float, str]:
    """A sort key for spans that began together, which does not depend on their arrival."""
    return span.end.timestamp() if span.end else 0, span.id
