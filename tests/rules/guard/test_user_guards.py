from aiobr_graph import Step
from tests.rules.worlds import record, run

LIMIT = """
@prefix aku: <https://aiobn.com/schema/v1/> . @prefix sh: <http://www.w3.org/ns/shacl#> .
<urn:x:limit> a sh:NodeShape ; sh:targetClass aku:Call ; aku:concerns "refund" ;
    sh:message "Too much" ;
    sh:property [ sh:path <urn:aiobr:argument:amount> ; sh:maxInclusive 100 ] .
"""


def test_a_guard_of_ones_own_is_counted_over_all_past_calls(ledger, aiobr, tmp_path):
    calls = [("refund", 50, None), ("refund", 500, None), ("refund", 900, "no"), ("pay", 900, "no")]
    steps = [Step(tool, arguments={"amount": n}, error=error) for tool, n, error in calls]
    names = record(ledger, [run([step], task=str(n)) for n, step in enumerate([*steps, steps[2]])])
    ledger.retract(names[-1])
    (tmp_path / "ledger" / "guards").mkdir()
    (tmp_path / "ledger" / "guards" / "limit.ttl").write_text(LIMIT)
    guard = ledger.guard("urn:x:limit")
    assert (guard.calls, guard.failures, guard.evidence) == (2, 1, (f"{names[2]}/step/1",))
    assert [bool(ledger.check(step)) for step in steps] == [False, True, True, False]
    shown = aiobr("guards", "show", "urn:x:limit").stdout
    assert "It would have spoken against 2 past calls, of which 1 failed." in shown
