"""A ledger of simulated attempts at payments, in which the report has something to find."""

from types import SimpleNamespace

from aiobr_graph import Ledger, Message

TASKS = 8
SCRIPT = "cat <<EOF\n  two  spaces\n\tand a tab\nEOF"
LONG_ERROR = "Traceback\n" + "\n".join(f"  frame {n} " + "x" * 60 for n in range(400)) + "\nThe end"
BRIEF = "Find the invoice"


def fill(folder):
    with Ledger.open(folder / "ledger") as ledger:
        attempts = [[_pay(ledger, n, way) for way in range(3)] for n in range(TASKS)]
        won, mended, lost = zip(*attempts, strict=True)
        with ledger.run("Pay a bill by mistake", task="0", agent="old") as retracted:
            retracted.step("pay_bill", arguments={"card_id": "x"}, error="Card x not found")
            retracted.finish("failure", cost=100.0)
        ledger.retract(retracted.id)
        with ledger.run("Tidy the archive") as script:
            script.step("Bash", arguments={"command": SCRIPT}, error=LONG_ERROR)
            script.step("delegate", arguments={"prompt": BRIEF}, result="found")
            script.step("get_user", arguments={"user_id": "user_0"}, result={"tier": "gold"})
            script.step("get_user", arguments={"user_id": "user_1"}, result={"tier": "basic"})
            script.step("rotate", delta={"archive": ["open", "closed"]})
        with ledger.run(BRIEF, parent=script.id) as child:
            child.step("find", result="invoice 7")
        ledger.evolve()
        return SimpleNamespace(
            path=folder / "ledger",
            base=ledger.world().base,
            report=ledger.report(learn=False),
            guards=ledger.guards(),
            lesson=next(each for each in ledger.lessons() if each.fix and each.fix.worked),
            won=won,
            mended=mended,
            lost=lost,
            script=script.id,
            child=child.id,
        )


def _pay(ledger, number, way):
    """It pays at once; or after two tries with a made-up card; or it pays the wrong amount."""
    user, card, due = f"user_{number}", f"card_{number}731", 100 + number
    facts = {"task": str(number), "agent": "new" if way else "old"}
    with ledger.run(f"Pay the bill of {user}", **facts) as run:
        turns = [Message("agent", "Hello"), Message("user", "Pay it"), Message("agent", "At once")]
        account = {"card_id": card, "due": due, "state": "open"}
        run.step("get_user", arguments={"user_id": user}, result=account, messages=turns)
        for _ in range(2 * (way == 1)):
            guess = {"card_id": f"card_{number}000", "amount": due}
            run.step("pay_bill", arguments=guess, error=f"Card card_{number}000 not found")
        payment = {"card_id": card, "amount": due + 50 * (way == 2)}
        run.step("pay_bill", arguments=payment, result={"state": "paid"})
        run.finish("failure" if way == 2 else "success", cost=0.0123456789)
    return run.id
