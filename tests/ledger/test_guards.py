import pyshacl
import pytest
import rdflib

from aiobr_graph import NotFoundError, Step, UnreadableError, UsageError
from tests.rules.guard.test_mining import made_up, payments
from tests.rules.worlds import record, run, sh

CARDS = [Step("cards", result='[{"id": "card_901", "kind": "credit", "balance": 9000}]')]
OWN = """
@prefix aku: <https://aiobn.com/schema/v1/> .
@prefix sh: <http://www.w3.org/ns/shacl#> .
<urn:example:limit> a sh:NodeShape ; sh:targetClass aku:Call ; aku:concerns "pay" ;
    sh:property [ sh:path <urn:aiobr:argument:amount> ; sh:maxInclusive 5000 ;
                  sh:message "More than 5000 needs a manager." ] .
"""


def pay(card, amount=1500):
    return Step("pay", arguments={"card_id": card, "amount": amount})


@pytest.fixture
def taught(ledger):
    record(ledger, payments(40, made_up))
    ledger.evolve(fit=False)
    return ledger


def test_a_guard_warns_with_its_evidence_and_refuses_only_once_approved(taught):
    [guard] = taught.guards()
    assert guard.message == (
        "`pay` with a `card_id` that no result in this run has given failed 8 of 8 times, "
        "in 8 tasks, mostly with `declined`."
    )
    calls = taught.query("@guard-calls", params={"guard": guard.id})
    assert sorted(row["step"] for row in calls) == sorted(guard.evidence)
    assert [each.id for each in taught.why(guard.id, limit=None).evidence] == list(guard.evidence)
    assert taught.check(pay("card_901"), steps=CARDS) == []
    [warning] = taught.check(pay("card_7"), steps=CARDS)
    assert (warning.kind, warning.guard, warning.refuses) == ("error", guard.id, False)

    taught.approve(guard)
    taught.evolve(fit=False)
    assert taught.check(pay("card_7"), steps=CARDS)[0].refuses
    taught.reject(guard.id)
    assert taught.check(pay("card_7"), steps=CARDS) == []


def test_one_runs_knowledge_does_not_carry_over_to_the_next_check(taught):
    assert not taught.check(pay("card_901"), steps=CARDS)
    assert taught.check(pay("card_901"))


def test_exported_guards_give_the_same_verdicts_under_pyshacl_alone(taught):
    shapes = rdflib.Graph().parse(data=taught.export_guards(), format="turtle")
    calls = [pay("card_901"), pay("card_7"), Step("ship", arguments={"card_id": "card_7"})]
    verdicts = [
        pyshacl.validate(
            rdflib.Graph().parse(data=taught.call_graph(call, steps=CARDS), format="nt"),
            shacl_graph=shapes,
        )[0]
        for call in calls
    ]
    assert (
        verdicts == [not taught.check(call, steps=CARDS) for call in calls] == [True, False, True]
    )


@pytest.mark.sqlite_only
def test_a_user_adds_a_guard_as_a_shape(ledger, tmp_path):
    folder = ledger._journal.database.folder / "guards"
    folder.mkdir()
    (folder / "limits.ttl").write_text(OWN)
    assert ledger.check(pay("card_1")) == []
    [warning] = ledger.check(pay("card_1", 5001))
    assert (warning.message, warning.refuses) == ("More than 5000 needs a manager.", False)
    ledger.approve("urn:example:limit")
    assert ledger.check(pay("card_1", 5000.5))[0].refuses

    (folder / "limits.ttl").write_text(OWN.replace("maxInclusive", "maxInclusiv"))
    with pytest.raises(UnreadableError, match=r"limits\.ttl.*maxInclusiv"):
        ledger.check(pay("card_1"))


def test_erasing_the_runs_takes_the_guard_with_them(taught):
    for step in taught.guards()[0].evidence[:6]:
        taught.erase(step.partition("/step/")[0])
    assert taught.guards() == taught.check(pay("card_7"), steps=CARDS) == []


def test_a_failure_gets_its_lesson_and_an_override_only_once_approved(ledger):
    failed = sh("pip install rich", error="error: externally-managed-environment")
    record(ledger, [run([failed, sh("pip install rich --break-system-packages")])] * 3)
    ledger.evolve(fit=False)
    assert ledger.lesson_for(sh("ls", error="ls: x: No such file or directory")) is None
    lesson = ledger.lesson_for(failed)
    assert lesson == ledger.lessons()[0]
    assert "--break" not in lesson.content + ledger.recall("pip install")[0].content
    assert "--break-system-packages" in ledger.approve(lesson).content
    assert "--break" not in ledger.reject(lesson).content
    ledger.retract(lesson)
    assert ledger.lesson_for(failed) is None


def test_wrong_names_and_calls_are_refused(ledger):
    with pytest.raises(NotFoundError, match="there is no Guard"):
        ledger.approve("guard/0123456789abcdef")
    with pytest.raises(UsageError, match="must be a Step"):
        ledger.check("pay")
