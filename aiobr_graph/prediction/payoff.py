"""How each choice has lately paid off in like cases, as a handicap on those that do worse.

A handicap is in nats, and comes off a choice's log probability. It grows in step with the
evidence, and a habit only with its logarithm, so enough evidence overrules any habit.
"""

import numpy as np

from aiobr_graph.prediction.columns import Array

_HALF_LIFE = 60
_CHANGE_NATS = 5.0
_CHANCE_NATS = 0.5
_RIVAL_WEIGHT = 3
_MOST_RIVALS = 16
# A choice that has not been tried in like cases is taken to succeed this often at best.
_HOPE = 0.3
_PATIENCE_NATS = 4
_MATTERED_NATS = 1.5


def aged(likeness: Array) -> Array:
    """Weights for cases, oldest first. Each halves for every `_HALF_LIFE` later similar cases."""
    later = likeness.sum() - np.cumsum(likeness)
    return np.asarray(likeness * 0.5 ** (later / _HALF_LIFE))


def handicaps(actions: Array, worth: Array, likeness: Array) -> dict[int, float]:
    """A handicap for each of the actions, from cases that have a known worth, oldest first."""
    if not len(actions):
        return {}
    names, choice = np.unique(actions, return_inverse=True)
    change = _last_change(choice, worth, likeness)
    since = np.arange(len(choice)) >= change
    tries, wins = _tally(choice, worth, aged(likeness) * since)
    proven = np.bincount(choice, worth) > 0
    # A choice that never worked at this place, for any goal, gives less hope with each try.
    hopes = _HOPE / (1 + np.where(proven, 0, np.bincount(choice) * worth.mean()))
    nats = np.maximum(
        _RIVAL_WEIGHT * (_outdone(tries, wins) - _CHANCE_NATS),
        _shortfall(tries, wins, hopes) - _PATIENCE_NATS,
    )
    old_tries, old_wins = _tally(choice, worth, likeness * ~since)
    if change and _outdone(old_tries[proven], old_wins[proven]).max(initial=0) > _MATTERED_NATS:
        # The choice made here used to matter, and what was known of it no longer holds.
        former = old_wins.sum() / old_tries.sum()
        nats = np.maximum(nats, _shortfall(tries, wins, np.where(proven, former, hopes)))
    return dict(zip(names.tolist(), np.maximum(nats, 0).tolist(), strict=True))


def _tally(choice: Array, worth: Array, weights: Array) -> tuple[Array, Array]:
    return np.bincount(choice, weights) + 1e-6, np.bincount(choice, weights * worth)


def _outdone(tries: Array, wins: Array) -> Array:
    """The evidence that another choice does better."""
    rates, rivals = wins / tries, np.argsort(-wins, kind="stable")[:_MOST_RIVALS]
    own_tries, own_wins = tries[:, None], wins[:, None]
    nats = _contrast(own_tries, own_wins, own_tries + tries[rivals], own_wins + wins[rivals])
    return np.asarray((nats * (rates[:, None] < rates[rivals])).max(axis=1, initial=0))


def _shortfall(tries: Array, wins: Array, hopes: Array) -> Array:
    """The evidence that a choice does worse than may be hoped of a less tried one.

    This is the index of the IMED bandit rule. Without it, an agent that always takes the first
    suggestion would never find out.
    """
    best = ((wins + 2 * hopes) / (tries + 2)).max()
    return np.asarray(tries * _divergence(np.minimum(wins / tries, best), best))


def bearing(choice: Array, worth: Array, sketches: Array, width: int) -> Array:
    """For each of `width` terms, the most evidence, in nats, that it changes a choice's worth."""
    pairs, index = np.unique(choice[:, None] * width + sketches, return_inverse=True)
    tries = np.bincount(index.ravel())
    wins = np.bincount(index.ravel(), np.repeat(worth, sketches.shape[1]))
    owner, term = np.divmod(pairs, width)
    found = np.zeros(width)
    whole = np.bincount(choice)[owner], np.bincount(choice, worth)[owner]
    np.maximum.at(found, term, _contrast(tries, wins, *whole))
    return found


def _last_change(choice: Array, worth: Array, likeness: Array) -> int:
    """The first case since any choice's rate of success last changed beyond chance, or 0."""
    start = 0
    while True:
        tries = np.bincount(choice[start:], likeness[start:])
        found = (0.0, 0)
        for number in np.flatnonzero(tries > _CHANGE_NATS):
            rows = start + np.flatnonzero(choice[start:] == number)
            nats, cut = _best_cut(worth[rows], likeness[rows])
            found = max(found, (nats, int(rows[cut])))
        if found[0] < _CHANGE_NATS:
            return start
        start = found[1]


def _best_cut(worth: Array, weights: Array) -> tuple[float, int]:
    """The most evidence for two rates in turn over one, and where the second would begin."""
    tries, wins = np.cumsum(weights), np.cumsum(weights * worth)
    nats = _contrast(tries[:-1], wins[:-1], tries[-1], wins[-1])
    return float(nats.max()), int(nats.argmax()) + 1


def _contrast(tries: Array, wins: Array, all_tries: Array, all_wins: Array) -> Array:
    """The log likelihood ratio of a part having a rate of its own, over one rate for all."""
    parts = ((tries, wins), (all_tries - tries, all_wins - wins))
    overall = all_wins / all_tries
    return np.asarray(sum(n * _divergence(won / np.maximum(n, 1e-9), overall) for n, won in parts))


def _divergence(rates: Array, other: Array) -> Array:
    """The Kullback-Leibler divergence between Bernoulli distributions."""
    p, q = np.clip(rates, 1e-9, 1 - 1e-9), np.clip(other, 1e-9, 1 - 1e-9)
    return np.asarray(p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q)))
