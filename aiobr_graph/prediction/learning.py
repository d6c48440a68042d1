"""From experience to knowledge: the costly fit, and the cheap tables beside it."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from aiobr_graph.model.errors import LedgerError
from aiobr_graph.model.runs import Trajectory
from aiobr_graph.prediction import payoff, precedents, sample
from aiobr_graph.prediction.columns import Array, Terms
from aiobr_graph.prediction.learned_model import Casebook, Fit, Knowledge, dump, load
from aiobr_graph.prediction.pitfalls import pitfalls
from aiobr_graph.prediction.precedents import Precedents, Rarity
from aiobr_graph.prediction.sample import Decision, Example
from aiobr_graph.rules.graph import Graph, RunRow


def learn(graph: Graph, previous: bytes | None = None) -> bytes:
    """What the runs teach, as data. The bytes from last time save work, and change nothing."""
    fit = None
    if previous is not None:
        with suppress(LedgerError):
            fit = load(previous).fit
    return dump(study(graph.runs, graph.trajectory, fit))


def study(
    runs: Sequence[RunRow], trajectory: Callable[[str], Trajectory], previous: Fit | None = None
) -> Knowledge:
    """What the runs teach. `previous` saves time, and never changes the answer."""
    if not runs:
        return Knowledge(None, None, [], [])
    fitted, waiting = sample.split(runs)
    # A late result or closing cue leaves a run's row as it was. In a large ledger it waits
    # for the next fit, since looking for one would cost a good part of fitting.
    small = len(runs) < sample.LARGE
    details = [trajectory(run.id) for run in fitted] if small else []
    digest = _digest(fitted, details)
    if previous is not None and previous.digest == digest:
        fit = previous
    else:
        whole = details or (trajectory(run.id) for run in fitted)
        fit = _fit(list(map(sample.example, fitted, whole)), digest)
    later = [sample.example(run, trajectory(run.id)) for run in waiting]
    recent = _recent(fit, later) if later else None
    steps = (step for run in runs for step in run.steps if step.action != step.trigger)
    return Knowledge(fit, recent, pitfalls(runs), [*{s.action: s.trigger for s in steps}.items()])


def _digest(rows: Sequence[RunRow], details: Sequence[Trajectory]) -> str:
    digest = hashlib.sha256()
    for row in rows:
        steps = [(step.action, step.status) for step in row.steps]
        digest.update(ascii((row._replace(steps=()), steps)).encode())
    for run in details:
        told = [(step.arguments, step.result, step.error, step.cue) for step in run.steps]
        digest.update(json.dumps([run.closing_cue, told], sort_keys=True).encode())
    return digest.hexdigest()


def _fit(examples: Sequence[Example], digest: str) -> Fit:
    from aiobr_graph.prediction import fitting

    decisions = sample.decisions(examples)
    goals = Rarity.of([each.story.goal.words for each in examples])
    told: list[set[int]] = [set() for _ in examples]
    for decision in decisions:
        told[decision.run] |= precedents.scene(decision.moment)
    scenes = Rarity.of([Terms(each) for each in told])
    kin = fitting.kinship(goals, _sketches(goals, examples))
    policy, probabilities = fitting.fit_policy(examples, decisions, kin)
    cases = _casebook(examples, decisions, probabilities, goals, scenes)
    goals = _stressed(goals, cases.goals[cases.precedents.run], cases.precedents)
    scenes = _stressed(scenes, cases.precedents.scene, cases.precedents)
    cases = _casebook(examples, decisions, probabilities, goals, scenes)
    return Fit(digest, policy, fitting.fit_judge(examples, kin), goals, scenes, cases)


def _stressed(rarity: Rarity, sketches: Array, found: Precedents) -> Rarity:
    """Terms that change how a choice turns out are what makes two cases alike."""
    judged, worth = precedents.verdicts(found.ending)
    _, choice = np.unique(found.action.astype(np.int64) << 32 | found.place, return_inverse=True)
    width = len(rarity.weights)
    return rarity.stressed(payoff.bearing(choice[judged], worth, sketches[judged], width))


def _recent(fit: Fit, examples: Sequence[Example]) -> Casebook:
    decisions = sample.decisions(examples)
    probabilities = fit.policy.probabilities([each.moment for each in decisions])
    return _casebook(examples, decisions, probabilities, fit.goals, fit.scenes)


def _casebook(
    examples: Sequence[Example],
    decisions: Sequence[Decision],
    probabilities: Array,
    goals: Rarity,
    scenes: Rarity,
) -> Casebook:
    actions = list(dict.fromkeys(each.action for each in decisions))
    numbers = {action: number for number, action in enumerate(actions)}
    found = Precedents(
        np.array([each.run for each in decisions], np.int32),
        np.array([each.moment.place for each in decisions], np.uint32),
        np.array([numbers[each.action] for each in decisions], np.int32),
        np.array([_ending(each, examples[each.run].row) for each in decisions], np.int8),
        np.array([scenes.sketch(precedents.scene(each.moment)) for each in decisions]),
        *precedents.leanings(probabilities),
    )
    runs = [each.row.id for each in examples]
    return Casebook(runs, _sketches(goals, examples), actions, found)


def _sketches(goals: Rarity, examples: Sequence[Example]) -> Array:
    return np.array([goals.sketch(each.story.goal.words) for each in examples])


def _ending(decision: Decision, run: RunRow) -> int:
    if run.outcome == "unknown":
        return precedents.ERRED if decision.failed else precedents.UNKNOWN
    return precedents.WON if run.outcome == "success" else precedents.LOST
