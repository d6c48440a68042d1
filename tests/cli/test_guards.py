import json

from tests.rules.diagnosis.test_diagnosis import LOOK, refund
from tests.rules.guard.test_mining import made_up, payments
from tests.rules.worlds import record, run


def test_a_guard_is_listed_checked_approved_and_exported(aiobr, ledger):
    names = record(ledger, payments(40, made_up))
    assert "1 Guard" in aiobr("evolve").stdout
    name = aiobr("guards").stdout.split()[0]
    assert "/step/2" in aiobr("guards", "show", name[:12]).stdout

    call = ("check", "pay", '{"card_id": "card_101"}')
    assert aiobr(*call, "--run", names[1]).stdout == ""
    warned = aiobr(*call)
    assert (warned.exit_code, warned.stdout[:15]) == (0, "warning: `pay` ")
    aiobr("guards", "approve", name)
    refused = aiobr(*call, "--format", "json")
    assert (refused.exit_code, json.loads(refused.stdout)[0]["refuses"]) == (1, True)
    assert '<urn:aiobr:call:unreturned> "card_id"' in aiobr(*call, "--graph").stdout
    assert "/step/" not in aiobr("guards", "export").stdout

    torn = aiobr("check", "pay", '{"card_id": ')
    assert (torn.exit_code, "not valid JSON" in torn.stderr) == (2, True)


def test_compare_folds_what_is_alike_and_marks_the_difference(aiobr, ledger):
    runs = [
        run([LOOK] * 4 + [refund(order)], order == "A-71", task="t") for order in ("A-17", "A-71")
    ]
    failed, solved = record(ledger, runs)
    lines = [" ".join(line.split()) for line in aiobr("compare", failed).stdout.splitlines()]
    assert lines[1] == f"+ run/{solved.rpartition('/')[2]} success"
    assert lines[4:6] == ["⋯ 4 steps alike: get_order", "~ 5 5 refund <- went wrong here"]
    assert {"- order=A-17", "+ order=A-71"} <= set(lines)
    assert aiobr("compare", solved).exit_code == 2
    assert len(aiobr("compare", solved, failed, "--format", "csv").stdout.splitlines()) == 6


def test_compare_says_where_the_other_run_made_a_call(aiobr, ledger):
    runs = [run([refund("A-1"), LOOK, LOOK], False), run([LOOK, LOOK, refund("A-1")], True)]
    output = aiobr("compare", *record(ledger, runs)).stdout
    assert "- the other run made this call at step 3" in output
