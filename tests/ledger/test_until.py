import json
import time
from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from aiobr_graph import UsageError
from tests.ledgers import column

FAR = datetime(2200, 1, 1, tzinfo=UTC)


def test_after_its_time_a_memory_is_kept_for_audit_and_not_recalled(ledger):
    end = datetime.now(UTC) + timedelta(seconds=2)
    rule = ledger.remember("No deploys in the freeze", kind="rule", key="freeze", until=end)
    assert ledger.recall("freeze")[0].until == end
    time.sleep(max(0, (end - datetime.now(UTC)).total_seconds()) + 1)
    assert ledger.recall("freeze", all_rules=True) == []
    assert ledger.why(rule).status == "expired"
    assert column(ledger, "@memories", params={"live": False}) == [rule.id]
    later = ledger.remember("The freeze is over", key="other")
    assert [memory.id for memory in ledger.recall("freeze", as_of=1)] == [rule.id]
    assert column(ledger, "@memories", params={"live": True}, as_of=1) == [rule.id]
    assert [memory.id for memory in ledger.recall("freeze", as_of=2)] == [later.id]
    assert ledger.remember("Deploy freely", key="freeze").supersedes == rule.id


def test_saying_it_again_moves_its_end_or_brings_it_back(ledger):
    note = ledger.remember("The shop is shut", until="2001-01-01")
    assert ledger.recall("shop") == []
    assert ledger.remember("The shop is shut").until is None
    assert ledger.remember("The shop is shut", until=FAR).id == note.id
    ledger.remember("The shop is shut")
    assert [memory.until for memory in ledger.recall("shop")] == [FAR]


@pytest.mark.sqlite_only
def test_a_clock_that_ran_ahead_and_was_put_right_loses_nothing(ledger, monkeypatch):
    ledger.remember("The shop is shut", until=FAR)
    with monkeypatch.context() as patch:
        patch.setattr("time.time", lambda: FAR.timestamp())
        assert ledger.recall("shop") == []
    assert len(ledger.recall("shop")) == 1


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("given", "end"),
    [
        (FAR.astimezone(timezone(timedelta(hours=9))), FAR),
        (" 2200-01-01 01:00+01:00 ", FAR),
        ("2200-01-01t00:00:00z", FAR),
        (datetime(2200, 1, 1), datetime(2200, 1, 1).astimezone()),
        (date(2199, 12, 31), datetime(2200, 1, 1).astimezone()),
        ("2199-12-31", datetime(2200, 1, 1).astimezone()),
        (datetime.max.replace(tzinfo=UTC), None),
    ],
)
def test_a_day_lasts_to_its_end_and_no_zone_is_local_time(ledger, given, end):
    ledger.remember("The shop is shut", until=given)
    assert ledger.recall("shop")[0].until == end


@pytest.mark.sqlite_only
@pytest.mark.parametrize("given", ["tomorrow", "01/02/2031", "2031-02-30", 5, timedelta(1)])
def test_what_is_no_time_is_refused(ledger, given):
    with pytest.raises(UsageError, match="such as 2031-01-31"):
        ledger.remember("The shop is shut", until=given)


def test_the_command_takes_a_time_and_warns_of_one_that_has_passed(aiobr):
    assert "already passed" in aiobr("remember", "Shut for lunch", "--until", "2001-01-01").stderr
    aiobr("remember", "Shut for repairs", "--until", "2200-01-01T00:00Z")
    (found,) = json.loads(aiobr("recall", "shut", "--format", "json").stdout)
    assert found["until"] == FAR.isoformat()
