"""Small simulated histories for the tests of the compress rule."""

from dataclasses import replace

from aiobr_graph.model.runs import Step
from aiobr_graph.rules.compress.effects import find_effects
from aiobr_graph.rules.compress.exceptions import Advice
from aiobr_graph.rules.compress.rule import derive_skills
from aiobr_graph.skills.stored import read_skills
from tests.rules.worlds import BASE, graph_of, record, run

__all__ = ["BASE", "NAMES", "derive", "jammed", "learn", "record", "refund", "run"]

NAMES = ["Ada", "Bruno", "Chen", "Dara", "Emil", "Farah", "Goran", "Hana", "Ivo", "Jun"]


def refund(n, *, customer=None, outcome="success", task=None):
    customer = customer or NAMES[n % len(NAMES)]
    order = {
        "id": f"ord-{7000 + n}",
        "status": "paid",
        "customer": customer,
        "cards": {f"card_{n}4417": {"ref": f"tok-{n}-{customer}"}},
        "items": [{"sku": f"sku-{n}-a"}, {"sku": f"sku-{n}-b"}],
    }
    arguments = {
        "order": order["id"],
        "card": f"tok-{n}-{customer}",
        "item": f"sku-{n}-{'ab'[n % 2]}",
        "currency": "EUR",
        "note": f"written for case {n}",
        "shop": f"shop-{n}",
    }
    steps = [
        Step("find_order", arguments={"receipt": f"R{n}X", "shop": f"shop-{n}"}, result=order),
        Step("refund", arguments=arguments, result={"status": "refunded"}, cue="It came broken"),
    ]
    return run(steps, outcome, f"{customer} wants a refund of receipt R{n}X", task)


def jammed(one, error):
    """The same run, with a refund that fails before the one that works."""
    return replace(one, steps=(one.steps[0], Step("refund", error=error), one.steps[1]))


def derive(runs, min_support=3, reads=None):
    known = graph_of(runs, reads)
    effects = find_effects(known)
    advice = Advice(known, (), ())
    return derive_skills(known, effects, min_support, advice)


def learn(runs, **options):
    return read_skills(derive(runs, **options))
