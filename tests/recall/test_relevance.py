"""What a match gains from the memories around it."""

import time

QUERY = "What did Mara paint for the harbour festival?"
ASKED = "Theo: Did you paint anything for the harbour festival?"
ANSWER = "Mara: Yes, a sunrise over the old lighthouse, in oils, and it took me three whole weeks"


def chat(ledger, start, **options):
    for number in range(start, start + 40):
        ledger.remember(f"Mara: note{number}", **options)
        ledger.remember(f"Theo: reply{number}", **options)


def contents(ledger, **options):
    return [memory.content for memory in ledger.recall(QUERY, **options)]


def test_an_answer_is_found_by_the_question_before_it_despite_other_scopes_between(ledger):
    chat(ledger, 0, scope="a")
    ledger.remember(ASKED, scope="a")
    chat(ledger, 100, scope="b")
    ledger.remember(ANSWER, scope="a")
    chat(ledger, 200, scope="a")
    found = contents(ledger, scope="a", limit=5)
    assert found[0] == ASKED
    assert ANSWER in found


def test_what_is_said_hours_later_gains_nothing(ledger, monkeypatch):
    chat(ledger, 0)
    ledger.remember(ASKED)
    later = time.gmtime(time.time() + 7200)
    monkeypatch.setattr("time.gmtime", lambda: later)
    ledger.remember(ANSWER)
    assert ANSWER not in contents(ledger)


def test_a_neighbour_that_matches_nothing_is_not_recalled(ledger):
    for text in ("The vault is cold", ASKED, "The lift is slow"):
        ledger.remember(text)
    assert contents(ledger) == [ASKED]


def test_a_lone_fact_is_not_passed_by_a_run_of_partial_matches(ledger):
    fact = "On a long and rainy weekend in May, Mara chose to paint boats for the harbour festival"
    ledger.remember(fact)
    for number in range(30):
        ledger.remember(f"filler{number}" if number < 5 else f"harbour festival stall {number}")
    assert contents(ledger)[0] == fact
