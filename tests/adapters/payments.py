"""Runs that teach a Guard against a made-up card, and the fix for it."""

import json

CARDS = json.dumps([{"id": "card_901"}])
MADE_UP, LISTED = ("pay", {"card_id": "card_7"}), ("pay", {"card_id": "card_901"})
SCRIPT = [("cards", {}), MADE_UP, MADE_UP, LISTED, "Done"]


def teach_payments(ledger, trigger="pay", error="declined"):
    for n in range(24):
        with ledger.run(f"Pay bill {n}", task=str(n), tags=["earlier"]) as run:
            run.step("cards", result=[{"id": f"card_{100 + n}"}])
            if n % 3 == 0:
                run.step(trigger, arguments={"card_id": f"card_{500 + n}"}, error=error)
            run.step(trigger, arguments={"card_id": f"card_{100 + n}"}, result="paid")
    ledger.evolve(fit=False)
    [guard] = ledger.guards()
    return guard


def cards() -> str:
    """List the cards."""
    return CARDS


def pay(card_id: str) -> str:
    """Pay with a card."""
    if card_id not in CARDS:
        raise ValueError("declined")
    return "paid"


def assert_advised(ledger, guard, play, error):
    """`play` has an agent follow SCRIPT. It gives what the model was shown, and the stored run."""
    (_, first, again, last), run = play()
    assert guard.message in first and "earlier runs met this error too" in first
    assert "declined" in again and "aiobr" not in again and "aiobr" not in last
    assert [step.error for step in run.steps] == [None, error, error, None]

    ledger.approve(guard)
    (_, first, again, last), run = play()
    assert all("this call was refused" in shown for shown in (first, again)) and "paid" in last
    assert [step.status for step in run.steps] == ["ok", "cancelled", "cancelled", "ok"]
