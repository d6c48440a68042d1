"""Whether a mistake has become rarer since the brief told of it, for `claims/effect.rq`."""

from aiobr_graph.report.findings import Finding
from aiobr_graph.rules.statistics import fisher

_LEVEL = 0.05


def verdict_on(finding: Finding, lines: int) -> str:
    """By Fisher's exact test, on both sides. Among many `lines`, one would differ by chance."""
    before, untold, since, told = map(finding.value, ("before", "untold", "since", "told"))
    level = _LEVEL / 2 / lines
    if untold and fisher(before, untold, since, told) <= level:
        return "That fall is beyond chance."
    if untold and fisher(since, told, before, untold) <= level:
        return "That rise is beyond chance."
    return "Chance could explain any difference."
