"""From experience to knowledge: the costly fit, and the cheap tables beside it."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from aiobr_graph.model.advice import Pitfall
from aiobr_graph.model.errors import LedgerError
from aiobr_graph.model.runs import Trajectory
from aiobr_graph.prediction import payoff, precedents, sample
from aiobr_graph.prediction.columns import Array, Terms
from aiobr_graph.prediction.learned_model import Fit, LearnedModel, PrecedentIndex, dump, load
from aiobr_graph.prediction.precedents import Precedents, Rarity
from aiobr_graph.prediction.sample import Decision, Example
from aiobr_graph.rules.graph import Graph, RunRow, StepRow

_MOST_ACTIONS = 2_000
_STEPS_AHEAD = 3
_MOST_OWN = 3
_MOST_LATER = 2
_BRIEF = 200

_Kind = tuple[str, str | None]
"""An action, and the kind of its error."""


def learn(graph: Graph, previous: bytes | None = None) -> bytes:
    """What the runs teach, as data. The bytes from last time save work, and change nothing."""
    fit = None
    if previous is not None:
        with suppress(LedgerError):
            fit = load(previous).fit
    return dump(study(graph.runs, graph.trajectory, fit))


def study(
    runs: Sequence[RunRow], trajectory: Callable[[str], Trajectory], previous: Fit | None = None
) -> LearnedModel:
    """What the runs teach. `previous` saves time, and never changes the answer."""
    if not runs:
        return LearnedModel(None, None, [], [])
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
    return LearnedModel(
        fit, recent, pitfalls(runs), [*{s.action: s.trigger for s in steps}.items()]
    )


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
    goals = Rarity.of([each.so_far.goal.words for each in examples])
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


def _recent(fit: Fit, examples: Sequence[Example]) -> PrecedentIndex:
    decisions = sample.decisions(examples)
    probabilities = fit.policy.probabilities([each.moment for each in decisions])
    return _casebook(examples, decisions, probabilities, fit.goals, fit.scenes)


def _casebook(
    examples: Sequence[Example],
    decisions: Sequence[Decision],
    probabilities: Array,
    goals: Rarity,
    scenes: Rarity,
) -> PrecedentIndex:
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
    return PrecedentIndex(runs, _sketches(goals, examples), actions, found)


def _sketches(goals: Rarity, examples: Sequence[Example]) -> Array:
    return np.array([goals.sketch(each.so_far.goal.words) for each in examples])


def _ending(decision: Decision, run: RunRow) -> int:
    if run.outcome == "unknown":
        return precedents.ERRED if decision.failed else precedents.UNKNOWN
    return precedents.WON if run.outcome == "success" else precedents.LOST


def pitfalls(runs: Sequence[RunRow]) -> list[tuple[str, list[Pitfall]]]:
    """For each action, its commonest errors, then those of other actions that follow it."""
    calls: Counter[str] = Counter()
    counts: Counter[_Kind] = Counter()
    latest: dict[_Kind, StepRow] = {}
    ahead: defaultdict[str, Counter[_Kind]] = defaultdict(Counter)
    for run in runs:
        actions = [step.action for step in run.steps]
        calls.update(actions)
        for at, step in enumerate(run.steps):
            if step.complained:
                kind = (step.action, step.error_kind)
                counts[kind] += 1
                latest[kind] = step
                for action in dict.fromkeys(actions[max(0, at - _STEPS_AHEAD) : at + 1]):
                    ahead[action][kind] += 1

    def listed(action: str) -> list[Pitfall]:
        kinds = [kind for kind, _ in ahead[action].most_common()]
        own = [kind for kind in kinds if kind[0] == action][:_MOST_OWN]
        later = [kind for kind in kinds if kind[0] != action][:_MOST_LATER]
        return [_pitfall(latest[kind], counts[kind], calls[kind[0]]) for kind in own + later]

    return [(name, listed(name)) for name, _ in calls.most_common(_MOST_ACTIONS) if name in ahead]


def _pitfall(step: StepRow, count: int, calls: int) -> Pitfall:
    text = (step.error or "").strip()
    brief = text if len(text) <= _BRIEF and "\n" not in text else None
    error = brief or step.error_kind or "failed with no message"
    return Pitfall(trigger=step.trigger, action=step.action, error=error, count=count, calls=calls)
