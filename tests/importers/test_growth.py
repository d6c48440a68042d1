"""A log is read only where it has changed, and the ledger is what one whole reading gives."""

import json
import os
import random

import pytest

from aiobr_graph import ConflictError, Ledger
from aiobr_graph.importers import growth, marks, readers
from tests.importers.log_samples import (
    SECRET,
    SESSION,
    Call,
    Turn,
    claude_code,
    codex,
    jsonl,
    long_talk,
)
from tests.ledgers import facts, files_holding

FORK = "7c1d9e40-52ab-4c3e-9f17-e8b6a0d4c523"


def claude_session(turns, session=SESSION):
    """No id is part of another, as in real logs."""
    records = claude_code(turns, session, prefix=session)
    for record in records:
        record["uuid"] += "."
        record["parentUuid"] = record["parentUuid"] and f"{record['parentUuid']}."
        if "id" in record["message"]:
            record["message"] = record["message"] | {"id": f"{record['message']['id']}."}
    return records


def codex_session(turns):
    records, total = [], 0
    for record in codex(turns):
        records.append(record)
        if record["payload"].get("type") == "function_call":
            total += 10
            last, so_far = ({"input_tokens": n, "output_tokens": n // 5} for n in (10, total))
            info = {"last_token_usage": last, "total_token_usage": so_far}
            counted = {"type": "token_count", "info": info}
            records.append(record | {"type": "event_msg", "payload": counted})
    return records


@pytest.fixture
def readings(monkeypatch):
    """For each reading of a log, whether it was of a window. Windows are small, and time flies."""
    monkeypatch.setattr(growth, "WINDOWS", (5_000, 10_000))
    monkeypatch.setattr(marks, "_TICK_SECONDS", 0)
    found, read_log = [], readers.read_log

    def reading(*sources, **options):
        found.append(options.get("is_window", False))
        return read_log(*sources, **options)

    monkeypatch.setattr(readers, "read_log", reading)
    return found


@pytest.fixture
def log(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs" / "session.jsonl"


@pytest.fixture
def read_whole(tmp_path, log):
    def read():
        with Ledger.open(tmp_path / "whole") as whole:
            whole.import_files(log.parent)
            return facts(whole)

    return read


def write(log, records):
    log.write_text(jsonl(records), encoding="utf-8")


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("session", [claude_session, codex_session])
def test_a_log_read_in_pieces_cut_at_any_byte_gives_the_ledger_of_the_whole(
    ledger, log, readings, read_whole, session, seed
):
    data, rng = jsonl(session(long_talk(seed))).encode(), random.Random(seed)
    end, pieces, from_the_end = len(data) // 2, 0, 0
    while end < len(data):
        end += rng.choice([1, 90, 400, 1_500, 3_000])
        end = data.find(b"\n", end) + 1 or len(data) if rng.random() < 0.6 else end
        log.write_bytes(data[:end])
        readings.clear()
        ledger.import_files(log.parent)
        pieces, from_the_end = pieces + 1, from_the_end + all(readings)
        if rng.random() < 0.1:
            ledger.evolve(fit=False)
    assert from_the_end > pieces / 2
    assert facts(ledger) == read_whole()
    assert ledger.verify().ok and not files_holding(log.parents[1] / "ledger", SECRET)


@pytest.fixture
def records(ledger, log, readings):
    """A session whose last ten records are yet to be written."""
    records = claude_session(long_talk(0))
    write(log, records[:-10])
    ledger.import_files(log.parent)
    readings.clear()
    return records


def test_a_log_that_has_not_changed_is_not_read_even_if_it_was_touched(
    ledger, log, readings, records
):
    for _ in range(2):
        report = ledger.import_files(log.parent)
        assert (report.files, report.unchanged, readings) == (1, 1, [])
        log.touch()


def test_a_late_result_of_a_call_before_the_window_is_not_lost(ledger, log, read_whole, readings):
    records = claude_session(long_talk(0))
    late = next(each for each in records if "tool_result" in json.dumps(each))
    records.remove(late)
    for lines in (records, [*records, late]):
        write(log, lines)
        ledger.import_files(log.parent)
    assert facts(ledger) == read_whole()


@pytest.mark.parametrize("more", [0, 10])
def test_a_rewritten_log_is_noticed_though_its_size_and_time_are_as_before(
    ledger, log, records, more
):
    before, text = log.stat(), jsonl(records[: len(records) - 10 + more])
    log.write_text(text.replace("no such file", "no such link", 1), encoding="utf-8")
    os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(ConflictError):
        ledger.import_files(log.parent)


def test_a_log_that_is_cut_takes_nothing_away_and_may_grow_again(ledger, log, records, read_whole):
    before = facts(ledger)
    write(log, records[:-60])
    ledger.import_files(log.parent)
    assert facts(ledger) == before
    for end in (-55, None):
        write(log, records[:end])
        ledger.import_files(log.parent)
    assert facts(ledger) == read_whole()


def test_a_log_that_was_moved_and_then_grows_stays_one_run(ledger, log, records, read_whole):
    moved = log.rename(log.with_name("moved.jsonl"))
    for end in (-5, None):
        write(moved, records[:end])
        ledger.import_files(log.parent)
    assert {fact.replace("session.jsonl", "moved.jsonl") for fact in facts(ledger)} == read_whole()


def test_a_fork_of_a_log_that_grew_has_only_its_own_steps(ledger, log, records, read_whole):
    write(log, records)
    ledger.import_files(log.parent)
    turns = [Turn("Try another way", "", (Call("call-new", "a", {}, "ok"),))]
    own = claude_session(turns, FORK)
    write(log.with_name("that.jsonl"), [each | {"sessionId": FORK} for each in records] + own)
    ledger.import_files(log.parent)
    assert min(run.steps for run in ledger.runs()) == 1
    assert facts(ledger) == read_whole()


def test_another_reader_or_redaction_reads_the_log_again(
    ledger, log, readings, records, monkeypatch
):
    monkeypatch.setattr(readers, "VERSION", readers.VERSION + 1)
    assert (ledger.import_files(log.parent).amended, readings) == (1, [False])
    ledger.config(redact_patterns=["words 6[0-9]"])
    write(log, records)
    ledger.import_files(log.parent)
    assert readings == [False, False] and not any("words 69" in fact for fact in facts(ledger))


def test_an_erased_run_does_not_come_back_as_its_log_grows(ledger, log, records):
    ledger.erase(*ledger.runs())
    for end in (-10, -5, None):
        write(log, records[:end])
        assert ledger.import_files(log.parent).erased == 1
    assert not ledger.runs()


def test_a_label_outlasts_the_growth_of_its_run(ledger, log, records):
    ledger.label(*ledger.runs(), "failure")
    for end in (-5, None):
        write(log, records[:end])
        ledger.import_files(log.parent)
    steps = sum(len(turn.calls) for turn in long_talk(0))
    assert [(run.steps, run.outcome) for run in ledger.runs()] == [(steps, "failure")]
