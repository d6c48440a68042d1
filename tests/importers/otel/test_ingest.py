import json
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from aiobr_graph import Ledger, UnreadableError
from aiobr_graph.importers.otel import ingest
from aiobr_graph.store import recent_spans
from tests.importers.log_samples import TURNS, Call, Turn, jsonl, long_talk, otlp, span, spans
from tests.ledgers import files_holding

ERRAND = [Turn("find it", "", (Call("2", "grep", {}, "here"),))]
FAMILY = spans() + spans(ERRAND, root="sub", parent="roott20", start=2)


def send(ledger, *flat):
    return ledger.import_otlp(json.dumps(otlp(flat)).encode(), format="json")


def stored(ledger):
    """The runs without what depends on the ledger, or on when each step reached it."""
    runs = sorted(map(ledger.replay, ledger.runs()), key=lambda run: run.id[-16:])
    return [
        replace(
            run,
            id="",
            log=None,
            log_folder=None,
            first_version=0,
            parent_run=run.parent_run and run.parent_run[-16:],
            steps=[replace(step, id="", world_version=0) for step in run.steps],
        )
        for run in runs
    ]


def from_file(tmp_path, flat):
    (tmp_path / "trace.json").write_text(jsonl([otlp(flat)]))
    with Ledger.open(tmp_path / "once") as once:
        once.import_files(tmp_path / "trace.json")
        return stored(once)


@pytest.mark.parametrize("seed", range(3))
def test_trace_in_any_order_is_what_its_file_gives_and_a_resend_adds_nothing(
    ledger, tmp_path, seed
):
    shuffled = random.Random(seed).sample(FAMILY, len(FAMILY))
    for each in shuffled:
        assert send(ledger, each).passed_over == ()
    head = ledger.verify()
    send(ledger, *shuffled[:4])
    assert (ledger.verify(), head.ok) == (head, True)
    assert stored(ledger) == from_file(tmp_path, FAMILY)
    assert len(ledger.runs()) == 2


def test_writers_that_send_one_trace_at_once_lose_no_span(ledger, location, tmp_path):
    with Ledger.open(location) as other, ThreadPoolExecutor(4) as pool:
        list(pool.map(send, [ledger, other] * len(FAMILY), FAMILY))
    assert stored(ledger) == from_file(tmp_path, FAMILY)


def test_label_outlasts_late_spans(ledger):
    send(ledger, *spans()[-3:])
    ledger.label(*ledger.runs(), "success")
    send(ledger, *spans())
    assert [(run.steps, run.outcome) for run in ledger.runs()] == [(4, "success")]


def test_requests_that_are_each_a_trace_join_into_one_run(ledger):
    requests = [each for each in spans() if "gen_ai.input.messages" in each["attributes"]]
    for n, each in enumerate(requests):
        send(ledger, each | {"trace_id": f"{n + 1:032}", "parent_span_id": None})
    assert [(run.steps, run.retracted) for run in ledger.runs()] == [(4, False)]


def test_messages_in_log_records_may_come_before_their_spans(ledger):
    first, *_ = flat = spans(TURNS[:1])
    told = {"gen_ai.input.messages": first["attributes"].pop("gen_ai.input.messages")}
    record = {"traceId": first["trace_id"], "spanId": first["span_id"], "attributes": told}
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": [record | {"eventName": "gen_ai.x"}]}]}]}
    ledger.import_otlp(json.dumps(logs).encode(), format="json", signal="logs")
    send(ledger, *flat)
    assert [run.goal for run in ledger.runs()] == [TURNS[0].cue]


def test_no_secret_reaches_the_disk_and_an_erased_trace_leaves_no_span(ledger, tmp_path):
    turns = [Turn("marmalade", "", (Call("1", "login", {"password": "hunter2hunter2"}, "ok"),))]
    send(ledger, *spans(turns)[:2])
    key = ledger._journal.sql.rows("SELECT trace FROM spans")[0][0]
    assert b"hunter2" not in b"".join(recent_spans.spans_of(ledger._journal.sql, key).values())
    assert ledger.replay(*ledger.runs()).tokens == 10
    ledger.erase(*ledger.runs())
    assert send(ledger, *spans(turns)).passed_over[0].count == 3
    assert (ledger.runs(), ledger._journal.sql.rows("SELECT 1 FROM spans")) == ([], [])
    assert not files_holding(tmp_path / "ledger", "marmalade")


def test_redacting_reaches_the_spans_that_wait_for_the_rest_of_their_trace(ledger, tmp_path):
    turns = [Turn("marmalade", "", (Call("1", "order", {"jar": "marmalade"}, "ok"),))]
    send(ledger, *spans(turns)[:2])
    ledger.config(redact_patterns=[r"marma\w+"])
    assert ledger.redact().spans
    assert not files_holding(tmp_path / "ledger", "marmalade")
    send(ledger, *spans(turns))
    assert len(ledger.runs()) == 1


def test_part_of_a_trace_whose_spans_have_expired_takes_nothing_from_its_run(ledger, monkeypatch):
    monkeypatch.setattr(recent_spans, "KEPT_FOR_SECONDS", -5)
    send(ledger, *spans())
    assert ledger._journal.sql.rows("SELECT 1 FROM spans") == []
    assert "closed" in send(ledger, spans()[3]).notices[0]
    assert ledger.runs()[0].steps == 4


def test_spans_without_ids_or_past_the_limit_are_rejected_and_the_rest_kept(ledger, monkeypatch):
    monkeypatch.setattr(ingest, "MOST_SPANS", 3)
    report = send(ledger, *spans(ERRAND), span("", None, 0, 1, {}), *spans(trace="cd" * 16))
    assert ([each.count for each in report.passed_over], report.trajectories) == ([1, 10], 1)


@pytest.mark.parametrize("body", [b"[]", b"{", b"\xff", b'{"a": 1}', b'{"resourceSpans": 1}'])
def test_body_that_is_not_otlp_is_refused(ledger, body):
    with pytest.raises(UnreadableError, match="the request"):
        ledger.import_otlp(body, format="json")


@pytest.mark.parametrize("seed", range(4))
def test_a_long_trace_that_is_read_from_its_end_is_what_its_file_gives(
    ledger, tmp_path, monkeypatch, seed
):
    monkeypatch.setattr(ingest, "WINDOW", 10)
    rng, flat = random.Random(seed), spans(long_talk(seed, 45), inference=bool(seed % 2))
    if seed > 1:
        flat.insert(-4, flat.pop(7))
    sequels, sequel = [], ingest._sequel
    monkeypatch.setattr(ingest, "_sequel", lambda *a: sequels.append(sequel(*a)) or sequels[-1])
    sent = 40
    send(ledger, *flat[:sent])
    while sent < len(flat) - 1:
        send(ledger, *flat[sent : (sent := min(sent + rng.choice([1, 1, 4]), len(flat) - 1))])
    assert sum(map(bool, sequels)) > len(sequels) / 2
    # The root has the trace read whole, which would hide a fault.
    assert stored(ledger) == from_file(tmp_path, flat[:-1])
    send(ledger, flat[-1])
    assert stored(ledger) == from_file(tmp_path, flat)
