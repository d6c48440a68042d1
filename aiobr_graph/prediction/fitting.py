"""Fits the weights of the policy and of the judge. Only learning imports this, and so scipy."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ContextDecorator
from typing import Any

import numpy as np
from scipy import optimize, sparse, special
from threadpoolctl import threadpool_limits

from aiobr_graph.prediction import features, outcome
from aiobr_graph.prediction.columns import (
    CUES,
    PAYLOADS,
    Array,
    Entries,
    choose_keys,
    encode,
    readable,
)
from aiobr_graph.prediction.outcome import OutcomeModel
from aiobr_graph.prediction.policy import SIGN_CHANNELS, Choices, Head, Policy, softmax
from aiobr_graph.prediction.precedents import Rarity
from aiobr_graph.prediction.sample import Decision, Example

_MOST_CHOICES = 64
_MOST_WEIGHTS = 150_000
_MOST_TERMS = 8_000
_MOST_JUDGE_TERMS = 800
_POLICY_PENALTY = 0.5
# Tried from the most cautious down.
_JUDGE_PENALTIES = (5.0, 1.0, 0.2)
_BIAS_PENALTY = 0.25
_UNKNOWN_WEIGHT = 0.75
_FAILURE_WEIGHT = 0.5
_ENOUGH_SUCCESSES = 10
_HALF_LIFE = 100
_LEAST_WEIGHT = 0.1
# The matrices are too small for BLAS threads, which only fight the agent for its cores.
_in_one_thread: ContextDecorator = threadpool_limits.wrap(limits=1, user_api="blas")


def kinship(goals: Rarity, sketches: Array) -> Array:
    """How far each two runs have the same goal, from 0 to 1."""
    rows = np.repeat(np.arange(len(sketches)), sketches.shape[1])
    matrix = sparse.csr_array((goals.weights[sketches].ravel(), (rows, sketches.ravel())))
    # As in `likeness`, the constant makes goals that say nothing alike.
    products = (matrix @ matrix.T).toarray() + 0.1
    sizes = np.sqrt(products.diagonal())
    return np.asarray((products / sizes / sizes[:, None]) ** 4)


def _recency(kin: Array) -> Array:
    """Each run's weight, which falls with the number of later runs of a like goal."""
    return np.asarray(np.maximum(0.5 ** (np.triu(kin, 1).sum(axis=1) / _HALF_LIFE), _LEAST_WEIGHT))


def _worth_copying(examples: Sequence[Example], kin: Array) -> Array:
    """A failed run still shows how tools fit together, which matters while successes are few."""
    outcomes = np.array([each.row.outcome for each in examples])
    won, lost = outcomes == "success", outcomes == "failure"
    needed = _FAILURE_WEIGHT / (1 + kin @ won / _ENOUGH_SUCCESSES)
    weights = _recency(kin)
    return np.asarray(
        weights / weights.mean() * np.select([won, lost], [1, needed], _UNKNOWN_WEIGHT)
    )


@_in_one_thread
def fit_policy(
    examples: Sequence[Example], decisions: Sequence[Decision], kin: Array
) -> tuple[Policy, Array]:
    """The policy, and its probabilities at each of the decisions."""
    counts = Counter(each.action for each in decisions if each.action is not None)
    choices = Choices([None, *(name for name, _ in counts.most_common(_MOST_CHOICES - 1))])
    runs = np.array([each.run for each in decisions])
    rows = [each.moment.groups for each in decisions]
    limit = min(_MOST_TERMS, _MOST_WEIGHTS // len(choices.actions))
    keys = choose_keys(features.GROUPS, rows, runs, limit)
    entries = encode(features.GROUPS, rows, keys)
    signs = np.array([choices.signs(each.moment) for each in decisions])
    taken = np.array([choices.index.get(each.action, -1) for each in decisions])
    weights = _worth_copying(examples, kin)
    weights = weights[runs] * [0.5 if each.failed else 1 for each in decisions]

    known = np.flatnonzero(taken >= 0)
    matrix = _matrix(entries, len(rows), len(keys))[known]
    offered = _channels_offered(examples)
    sets = sorted({channels & offered for channels in range(4)})
    heads = [
        _fit_head(
            matrix,
            readable(features.GROUPS, keys, channels),
            signs[known] * (SIGN_CHANNELS & ~channels == 0),
            taken[known],
            weights[known].astype(np.float32),
        )
        for channels in sets
    ]
    policy = Policy(choices, keys, heads, [sets.index(channels & offered) for channels in range(4)])
    return policy, policy.weigh(entries, [each.moment for each in decisions], signs)


@_in_one_thread
def fit_judge(examples: Sequence[Example], kin: Array) -> OutcomeModel | None:
    """The judge of outcomes, or None where no run has one."""
    known = [at for at, each in enumerate(examples) if each.row.outcome != "unknown"]
    if not known:
        return None
    runs = [examples[at].row for at in known]
    rows = [outcome.describe(examples[at].so_far) for at in known]
    keys = choose_keys(outcome.GROUPS, rows, np.arange(len(rows)), _MOST_JUDGE_TERMS)
    features = _matrix(encode(outcome.GROUPS, rows, keys), len(rows), len(keys)).toarray()
    means = features.mean(axis=0)
    # Doubles: at five columns of singles, OpenBLAS on AVX-512 reads unset memory and numpy warns.
    features = np.column_stack([features - means, np.ones(len(rows))])
    won = np.array([run.outcome == "success" for run in runs], np.float32)
    numbers: dict[str, int] = {}
    tasks = np.array([numbers.setdefault(run.task, len(numbers)) for run in runs])
    weights = _recency(kin)[known].astype(np.float32)

    penalties = _penalties(_choose_penalty(features, won, weights, tasks), len(keys))
    fitted = _fit_logistic(features, won, weights, penalties)
    chances = special.expit(features @ fitted)
    information = weights * chances * (1 - chances) / _design_effect(won - chances, tasks)
    precision = (features.T * information) @ features + np.diag(penalties)
    covariance = np.linalg.inv(precision).astype(np.float32)
    shrinkage = (covariance @ (penalties * fitted)).astype(np.float32)
    return OutcomeModel(keys, means, fitted, shrinkage, covariance, len(rows))


def _channels_offered(examples: Sequence[Example]) -> int:
    heard = any(cue.text for each in examples for cue in each.so_far.cues)
    informed = any(step.has_result for each in examples for step in each.so_far.steps)
    return CUES * heard | PAYLOADS * informed


def _matrix(entries: Entries, height: int, width: int) -> Any:
    cells = (entries.values.astype(np.float32), (entries.rows, entries.columns))
    return sparse.csr_array(cells, shape=(height, width))


def _fit_head(matrix: Any, columns: Array, signs: Array, taken: Array, weights: Array) -> Head:
    height, choices, sign_count = signs.shape
    ones = np.ones((height, 1), np.float32)
    features = sparse.hstack([matrix[:, np.flatnonzero(columns)], ones], format="csr")
    shared = sparse.csr_array(signs.reshape(-1, sign_count))
    cells = (np.arange(height), taken)

    def loss(values: Array) -> tuple[float, Array]:
        scores = features @ values[sign_count:].reshape(-1, choices)
        errors = softmax(scores + (shared @ values[:sign_count]).reshape(height, choices))
        misfit = -float((weights * np.log(errors[cells] + 1e-30)).sum(dtype=np.float64))
        errors[cells] -= 1
        errors *= weights[:, None]
        return misfit, np.concatenate([shared.T @ errors.ravel(), (features.T @ errors).ravel()])

    size = sign_count + features.shape[1] * choices
    values = _minimise(loss, np.full(size, _POLICY_PENALTY))
    table = values[sign_count:].reshape(-1, choices)
    full = np.zeros((len(columns), choices), np.float16)
    full[columns] = table[:-1]
    return Head(full, values[:sign_count], table[-1])


def _fit_logistic(features: Array, won: Array, weights: Array, penalties: Array) -> Array:
    def loss(values: Array) -> tuple[float, Array]:
        scores = features @ values
        misfit = float((weights * _surprise(scores, won)).sum(dtype=np.float64))
        return misfit, (weights * (special.expit(scores) - won)) @ features

    return _minimise(loss, penalties)


def _choose_penalty(features: Array, won: Array, weights: Array, tasks: Array) -> float:
    """The most cautious penalty, unless a bolder one is clearly better on held-out tasks."""
    groups = tasks if tasks.max() >= 9 else np.arange(len(won))

    def surprises(penalty: float) -> Array:
        scores = np.zeros(len(won))
        penalties = _penalties(penalty, features.shape[1] - 1)
        for held in (groups % 5 == fold for fold in np.unique(groups % 5)):
            scores[held] = features[held] @ _fit_logistic(features, won, weights * ~held, penalties)
        return np.bincount(groups, weights * _surprise(scores, won))

    best, least = _JUDGE_PENALTIES[0], surprises(_JUDGE_PENALTIES[0])
    for penalty in _JUDGE_PENALTIES[1:]:
        gains = least - surprises(penalty)
        if len(gains) < 5 or gains.mean() <= 2 * gains.std() / len(gains) ** 0.5:
            break
        best, least = penalty, least - gains
    return best


def _design_effect(residuals: Array, tasks: Array) -> Array:
    """How many runs of each one's task it takes to tell as much as one run of a new task."""
    sizes, squares = np.bincount(tasks), float(residuals @ residuals)
    pairs = int(sizes @ (sizes - 1))
    if not pairs or not squares:
        return np.ones(len(tasks))
    covariance = ((np.bincount(tasks, residuals) ** 2).sum() - squares) / pairs
    return np.asarray(1 + (sizes[tasks] - 1) * np.clip(covariance * len(tasks) / squares, 0, 1))


def _penalties(penalty: float, width: int) -> Array:
    return np.append(np.full(width, penalty), _BIAS_PENALTY)


def _surprise(scores: Array, won: Array) -> Array:
    return np.asarray(np.logaddexp(0, scores) - won * scores)


def _minimise(loss: Callable[[Array], tuple[float, Array]], penalties: Array) -> Array:
    """The values that minimise `loss` plus a ridge penalty on each."""

    def penalised(values: Array) -> tuple[float, Array]:
        misfit, slope = loss(values.astype(np.float32))
        pull = penalties * values
        return misfit + float((pull * values).sum()) / 2, slope + pull

    options = {"maxiter": 50, "maxcor": 5, "ftol": 1e-4}
    start = np.zeros(len(penalties))
    found = optimize.minimize(penalised, start, jac=True, method="L-BFGS-B", options=options)
    return np.asarray(found.x, np.float32)
