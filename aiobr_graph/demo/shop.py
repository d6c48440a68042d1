"""A simulated support agent for a simulated shop. The same seed gives the same runs."""

import random
from dataclasses import dataclass

from aiobr_graph.ledger import Ledger
from aiobr_graph.ledger.run import Run

_ATTEMPTS = 3
_ITEMS = ("kettle", "lamp", "backpack", "blender", "tent", "keyboard", "jacket", "teapot")
_STREETS = ("Elm Road", "Mill Lane", "Harbour Way", "Quarry Street", "Orchard Close")


@dataclass(frozen=True)
class _Order:
    id: str
    item: str
    total: int


def simulate(ledger: Ledger, *, runs: int = 90, seed: int = 7) -> None:
    """Record refunds, exchanges and changes of address, with the mistakes that agents make."""
    chance = random.Random(seed)
    count = max(1, runs // _ATTEMPTS)
    orders = [
        _Order(f"A{1001 + n}", chance.choice(_ITEMS), chance.randrange(15, 120))
        for n in range(count)
    ]
    for number in range(runs):
        order = orders[number % count]
        goal, handle = _ERRANDS[number % count % len(_ERRANDS)]
        goal = goal.format(order=order.id, item=order.item)
        with ledger.run(goal, task=order.id, agent="simulated", tags=["demo"]) as run:
            status = "packing" if handle is _redirect else "delivered"
            details = {"order_id": order.id, "item": order.item, "total": order.total}
            result = {**details, "status": status}
            run.step("get_order", arguments={"order_id": order.id}, result=result, cue=goal)
            run.finish("success" if handle(run, order, chance) else "failure")


def _refund(run: Run, order: _Order, chance: random.Random) -> bool:
    """The agent often forgets the reason, and then sometimes gives up."""
    arguments = {"order_id": order.id, "amount": order.total}
    if chance.random() < 0.4:
        run.step("refund", arguments=arguments, error=f"refund for {order.id} needs a reason")
        if chance.random() < 0.4:
            return False
    run.step("refund", arguments={**arguments, "reason": "damaged"}, result={"status": "refunded"})
    _notify(run, order)
    return True


def _exchange(run: Run, order: _Order, chance: random.Random) -> bool:
    """Promising a replacement without looking at the stock usually ends badly."""
    careful = chance.random() < 0.5
    if careful:
        stock = {"in_stock": chance.randrange(1, 9)}
        run.step("check_stock", arguments={"item": order.item}, result=stock)
    arguments = {"order_id": order.id, "item": order.item}
    run.step("send_replacement", arguments=arguments, result={"status": "replacing"})
    _notify(run, order)
    return chance.random() < (0.95 if careful else 0.15)


def _redirect(run: Run, order: _Order, chance: random.Random) -> bool:
    """Now and then the agent mishears the number of the house."""
    street = _STREETS[order.total % len(_STREETS)]
    heard = order.total + (chance.random() < 0.2)
    address, cue = f"{heard} {street}", f"The new address is {order.total} {street}"
    run.step("verify_address", arguments={"address": address}, result={"valid": True}, cue=cue)
    arguments = {"order_id": order.id, "address": address}
    run.step("update_shipping", arguments=arguments, result={"status": "redirected"})
    return heard == order.total


def _notify(run: Run, order: _Order) -> None:
    run.step("notify_customer", arguments={"order_id": order.id}, result={"notified": True})


_ERRANDS = (
    ("Refund order {order}: the {item} came broken", _refund),
    ("Exchange the {item} in order {order} for another colour", _exchange),
    ("Ship order {order} to my new address", _redirect),
)
