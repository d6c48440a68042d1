"""The contrasts that hold up, with false discoveries controlled over the whole ledger."""

from collections.abc import Iterable

from aiobr_graph.rules.counterfactuals.contrasts import (
    Comparison,
    Contrast,
    adjusted_p_value,
    compare,
    comparisons,
    contrast_of,
)
from aiobr_graph.rules.counterfactuals.situations import After, Choice, Survey
from aiobr_graph.rules.statistics import benjamini_hochberg, chi_squared_tail

FALSE_DISCOVERY_RATE = 0.02
# Many true discoveries would otherwise lower the bar for a false one.
_MAX_P_VALUE = 0.005
_MIN_GAIN = 0.05
# Below this a test has next to no power, and would only raise the bar for the others.
_MIN_VARIANCE = 1.0
_ADJUSTED_LEVEL = 0.02
_DISAGREEMENT_LEVEL = 0.1
_OUTDONE_Z = 1.5
_MIN_MERGED = 3

_Claim = tuple[After, Choice, Choice]


def discoveries(survey: Survey) -> list[Contrast]:
    """Each group of goals is tested alone. Those that decide nothing are then tested together.

    A group with a finding of its own stays out of the pool, or it would lend it to the others.
    """
    parts = [part for each in survey.all_situations() for part in comparisons(survey, each)]
    alone = _significant([contrast_of([part]) for part in parts])
    decided = {(each.parts[0].situation, frozenset([each.better, each.worse])) for each in alone}
    pools: dict[_Claim, list[Comparison]] = {}
    for part in parts:
        if (part.situation, frozenset([part.first, part.second])) not in decided:
            pools.setdefault(_claim(part), []).append(part)
    pooled = _significant([contrast_of(pool) for pool in pools.values() if len(pool) > 1])
    return _merged(
        contrast
        for contrast in [*alone, *(_where_it_holds(survey, each) for each in pooled)]
        if contrast is not None
        and contrast.gain >= _MIN_GAIN
        and adjusted_p_value(survey, contrast) <= _ADJUSTED_LEVEL
    )


def _claim(part: Comparison) -> _Claim:
    return part.situation.after, part.first, part.second


def _merged(found: Iterable[Contrast]) -> list[Contrast]:
    """A claim that holds for several groups is made once, so that lessons do not repeat."""
    claims: dict[_Claim, list[Contrast]] = {}
    for contrast in found:
        claims.setdefault(_claim(contrast.parts[0]), []).append(contrast)
    merged = []
    for same in claims.values():
        whole = Contrast(tuple(part for contrast in same for part in contrast.parts))
        merged += same if len(same) < _MIN_MERGED else [whole]
    return merged


def _significant(contrasts: list[Contrast]) -> list[Contrast]:
    tests = [test for test in contrasts if test.variance >= _MIN_VARIANCE]
    return benjamini_hochberg(tests, lambda test: test.p_value, FALSE_DISCOVERY_RATE, _MAX_P_VALUE)


def _where_it_holds(survey: Survey, contrast: Contrast) -> Contrast | None:
    """A claim about several groups of goals, less those where some other choice looks better.

    The rest have to agree with each other, and to carry the claim without the strongest of them.
    """
    kept = Contrast(tuple(part for part in contrast.parts if not _outdone(survey, part)))
    parts = sorted((part for part in kept.parts if part.variance > 0), key=lambda p: -p.excess)
    rest, gain = Contrast(tuple(parts[1:])), kept.gain
    if rest.gain <= 0 or rest.p_value > _ADJUSTED_LEVEL:
        return None
    disagreement = sum((part.excess - gain * part.weight) ** 2 / part.variance for part in parts)
    return kept if chi_squared_tail(disagreement, len(parts) - 1) > _DISAGREEMENT_LEVEL else None


def _outdone(survey: Survey, part: Comparison) -> bool:
    rivals = [choice for choice in part.situation.taken if choice not in (part.first, part.second)]
    against = (compare(survey, part.situation, rival, part.first) for rival in rivals)
    return any(each.excess > _OUTDONE_Z * each.variance**0.5 for each in against)
