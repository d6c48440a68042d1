"""The choice of a failed run that comparable runs show to be the worse one."""

from collections.abc import Callable, Iterator

from aiobr_graph.model.projections import Diagnosis
from aiobr_graph.rules.counterfactuals.contrasts import Contrast, adjusted_p_value, compare
from aiobr_graph.rules.counterfactuals.situations import Survey, decisions, in_order
from aiobr_graph.text.phrasing import code

# Two-sided, and only an alternative that did better counts, so chance alone passes half as often.
_LEVEL = 0.1
_MIN_VARIANCE = 0.5

_Candidate = tuple[int, Contrast]


def worse_choice(
    survey: Survey, index: int, discoveries: Callable[[], list[Contrast]]
) -> Diagnosis | None:
    candidates = list(_candidates(survey, index))
    if not any(contrast.gain > 0 for _, contrast in candidates):
        return None
    supported = _supported(survey, candidates) or list(_discovered(survey, index, discoveries()))
    if not supported:
        return None
    at, contrast = max(supported, key=lambda each: (_sure_gain(each[1]), -each[0]))
    place = "in stopping" if contrast.worse is None else f"at step {at + 1}"
    return Diagnosis(
        kind="choice",
        position=at + 1,
        action=contrast.worse,
        certainty="likely",
        compared=tuple(survey.runs[run].id for run in contrast.runs(0) if survey.won[run]),
        text=f"It most likely went wrong {place}. {_record(survey, contrast, index)}.",
    )


def _candidates(survey: Survey, index: int) -> Iterator[_Candidate]:
    """Each alternative against the choice made. The run is left out: it was picked for failing."""
    situations, seen = survey.by_group[survey.group_of[index]], set()
    for at, after, taken in decisions(survey.runs[index]):
        if (after, taken) in seen:
            continue
        seen.add((after, taken))
        for other in in_order(situations[after].taken):
            if other != taken:
                comparison = compare(survey, situations[after], other, taken, without=index)
                if comparison.strata:
                    yield at, Contrast((comparison,))


def _supported(survey: Survey, candidates: list[_Candidate]) -> list[_Candidate]:
    tests = [each for each in candidates if each[1].variance >= _MIN_VARIANCE]
    return [
        (at, contrast)
        for at, contrast in tests
        if contrast.gain > 0
        and contrast.p_value <= _LEVEL / len(tests)
        and adjusted_p_value(survey, contrast) <= _LEVEL
    ]


def _discovered(survey: Survey, index: int, found: list[Contrast]) -> Iterator[_Candidate]:
    """The decisions that go against a lesson which covers the run's goal."""
    situations = survey.by_group[survey.group_of[index]]
    for at, after, taken in decisions(survey.runs[index]):
        for contrast in found:
            covered = any(part.situation is situations[after] for part in contrast.parts)
            if covered and contrast.worse == taken:
                yield at, contrast


def _sure_gain(contrast: Contrast) -> float:
    """The low end of the gain, so that a large one on few runs does not beat a sure one."""
    weight = sum(part.weight for part in contrast.parts)
    return float(contrast.gain - contrast.variance**0.5 / weight)


def _record(survey: Survey, contrast: Contrast, index: int) -> str:
    counts = []
    for side, choice in enumerate((contrast.better, contrast.worse)):
        runs = [run for run in contrast.runs(side) if run != index]
        wins = sum(bool(survey.won[run]) for run in runs)
        counts.append(f"{wins:,} of {len(runs):,} with {code(choice) if choice else 'stopping'}")
    return f"Comparable runs that succeeded from there: {counts[0]}, against {counts[1]}"
