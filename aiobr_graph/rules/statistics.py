"""Intervals and tests. scipy's would cost a second to import."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import TypeVar

T = TypeVar("T")
_Z = 1.959964
_COUNTED_EXACTLY = 100
# Shares of up to six attempts are whole sixtieths.
_STEPS = 60


def wilson(hits: float, size: float) -> tuple[float, float]:
    """The 95% interval of a rate, corrected for continuity so that it covers on a few runs too."""

    def lower(rate: float) -> float:
        rate = max(0.0, rate - 0.5 / size)
        spread = _Z * math.sqrt(rate * (1 - rate) / size + _Z**2 / (4 * size**2))
        return max(0.0, (rate + _Z**2 / (2 * size) - spread) / (1 + _Z**2 / size))

    return round(lower(hits / size), 4), round(1 - lower(1 - hits / size), 4)


def clustered_interval(outcomes: Iterable[tuple[str, bool]]) -> tuple[float, float]:
    """The same for runs with their tasks. Repeats of a task end alike, and so count for less."""
    tasks: dict[str, list[int]] = {}
    for task, won in outcomes:
        tally = tasks.setdefault(task, [0, 0])
        tally[0] += won
        tally[1] += 1
    wins, runs = (sum(column) for column in zip(*tasks.values(), strict=True))
    effect = 1.0
    if 0 < wins < runs:
        surplus = sum((won - size * wins / runs) ** 2 for won, size in tasks.values())
        effect = max(1.0, surplus / (wins * (1 - wins / runs)))
    return wilson(wins / effect, runs / effect)


@lru_cache(maxsize=4096)
def fisher(hits: int, size: int, other_hits: int, other_size: int) -> float:
    """The chance of so many hits in the first group or more, were the two groups alike."""
    total, all_hits = size + other_size, hits + other_hits
    if hits * total <= size * all_hits:
        return 1.0
    term = math.exp(
        _log_choose(all_hits, hits)
        + _log_choose(total - all_hits, size - hits)
        - _log_choose(total, size)
    )
    tail = 0.0
    for k in range(hits, min(size, all_hits) + 1):
        tail += term
        term *= (all_hits - k) * (size - k) / ((k + 1) * (total - all_hits - size + k + 1))
    return min(1.0, tail)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def mantel_haenszel(strata: Iterable[tuple[int, int, int, int]]) -> tuple[float, float, float]:
    """From the hits and size of two groups in each stratum: the first group's hits beyond chance,
    their variance, and the weight that turns them into a difference between rates.
    """
    excess = variance = weight = 0.0
    for hits, size, other_hits, other_size in strata:
        if size and other_size:
            total, all_hits = size + other_size, hits + other_hits
            excess += hits - size * all_hits / total
            variance += size * other_size * all_hits * (total - all_hits) / total**2 / (total - 1)
            weight += size * other_size / total
    return excess, variance, weight


def stratified_p_value(
    ours: Sequence[tuple[str, bool]], theirs: Sequence[tuple[str, bool]]
) -> float:
    """Whether the first group has more hits. Each case has its task, and a hard task must not pass
    for a difference: so repeats of one are compared with each other, and the rest together.
    """
    excess, variance, _ = mantel_haenszel(by_task(ours, theirs))
    return two_sided(excess - 0.5, variance)


def by_task(
    ours: Sequence[tuple[str, bool]], theirs: Sequence[tuple[str, bool]]
) -> list[tuple[int, int, int, int]]:
    """The strata of `stratified_p_value`."""
    attempts = Counter(task for task, _ in (*ours, *theirs))
    strata: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    for side, group in ((0, ours), (2, theirs)):
        for task, hit in group:
            stratum = strata[task if attempts[task] > 1 else ""]
            stratum[side] += hit
            stratum[side + 1] += 1
    return [(a, b, c, d) for a, b, c, d in strata.values()]


def sign_flip_p_value(differences: Sequence[float]) -> float:
    """The chance of a sum so far from zero, were each difference as likely to go the other way."""
    sizes = [abs(each) for each in differences if each]
    if not sizes or len(sizes) > _COUNTED_EXACTLY:
        return two_sided(abs(sum(differences)), sum(size**2 for size in sizes))
    steps = [round(each / max(sizes) * _STEPS) for each in differences if each]
    ways = Counter({0: 1})
    for step in steps:
        ways.update({total + abs(step): count for total, count in ways.items()})
    whole, seen = sum(map(abs, steps)), abs(sum(steps))
    extreme = sum(count for total, count in ways.items() if abs(2 * total - whole) >= seen)
    return float(extreme / 2 ** len(steps))


def two_sided(excess: float, variance: float) -> float:
    """The p-value of a normal excess."""
    return math.erfc(max(0.0, excess) / math.sqrt(2 * variance)) if variance > 0 else 1.0


def chi_squared_tail(statistic: float, freedom: int) -> float:
    """The chance of a statistic this large or larger."""
    if statistic <= 0 or freedom < 1:
        return 1.0
    half, odd = statistic / 2, freedom % 2 / 2
    powers = (k + odd for k in range(freedom // 2))
    tail = sum(math.exp(k * math.log(half) - half - math.lgamma(k + 1)) for k in powers)
    return tail + (math.erfc(math.sqrt(half)) if odd else 0.0)


def benjamini_hochberg(
    tests: Sequence[T], p_value: Callable[[T], float], rate: float, ceiling: float = 1.0
) -> list[T]:
    """The tests that hold at this false discovery rate, and are no likelier than `ceiling`."""
    ranked = sorted(tests, key=p_value)
    limits = (min(ceiling, rate * rank / len(ranked)) for rank in range(1, len(ranked) + 1))
    passing = [n for n, limit in enumerate(limits, 1) if p_value(ranked[n - 1]) <= limit]
    return ranked[: max(passing, default=0)]
