"""Runs made in memory, for testing the score rule without a ledger."""

from aiobr_graph.rules.compress.effects import find_effects
from aiobr_graph.rules.evolve import derive_score
from tests.rules import worlds

BASE = worlds.BASE


def graph_of(runs):
    """From (goal, steps, outcome) or (goal, steps, outcome, task). A step may be just a trigger."""
    return worlds.graph_of(
        [worlds.run(list(steps), outcome, goal, *task) for goal, steps, outcome, *task in runs]
    )


def derive_branches(known, approved=None):
    return derive_score(known, find_effects(known), approved or {})


def simulated(episodes):
    return [(each.ticket.goal, each.steps, each.outcome) for each in episodes]


def lessons(runs):
    return derive_branches(graph_of(runs))[1]


def advice(runs):
    """The lessons drawn from Projections."""
    return [lesson for lesson in lessons(runs) if lesson.derived_from]
