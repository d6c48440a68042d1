"""Experiences made in memory, for testing the score rule without a ledger."""

from aiobr_graph.rules.compress.effects import find_effects
from aiobr_graph.rules.score import rule
from tests.rules import worlds

BASE = worlds.BASE


def experience(runs):
    """From (goal, steps, outcome) or (goal, steps, outcome, task). A step may be just a trigger."""
    return worlds.experience(
        [worlds.run(list(steps), outcome, goal, *task) for goal, steps, outcome, *task in runs]
    )


def derive_branches(known, approved=None):
    return rule.derive_branches(known, find_effects(known.runs), approved or {})


def simulated(episodes):
    return [(each.ticket.goal, each.steps, each.outcome) for each in episodes]


def lessons(runs):
    return derive_branches(experience(runs))[1]


def advice(runs):
    """The lessons drawn from Projections."""
    return [lesson for lesson in lessons(runs) if "/projection/" in lesson.derived_from[0]]
