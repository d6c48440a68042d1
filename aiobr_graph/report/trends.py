"""What has become better or worse lately, beyond chance."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aiobr_graph.model.experience import Row
from aiobr_graph.model.reports import Claim
from aiobr_graph.report.runs import Runs
from aiobr_graph.report.troubles import error_name
from aiobr_graph.rules.statistics import stratified_p_value

LEAST_RUNS = 20
_LEVEL = 0.02
_ERRORS_TESTED = 10
_CAVEAT = "These runs name no task, so the work may have changed, and not the agent."


class _Measure(NamedTuple):
    """Of the runs `among`, those that are `hit` have the trouble that `name` words."""

    name: str
    among: Sequence[Row]
    hit: set[str]


def trend_claims(runs: Runs, errors: Sequence[Sequence[Row]]) -> Iterator[Claim]:
    """The newest quarter of the runs against the rest. Repeats of a task compare as such."""
    timed = sorted((r for r in runs.rows.values() if r["started"]), key=lambda r: r["started"])
    if len(timed) < LEAST_RUNS:
        return
    since = timed[-max(len(timed) // 4, LEAST_RUNS // 2)]["started"]
    failed = {row["run"] for row in timed if row["outcome"] == "failure"}
    measures = [_Measure("failed", [row for row in timed if row["outcome"] != "unknown"], failed)]
    for found in errors[:_ERRORS_TESTED]:
        name, kind = error_name(found)
        measures.append(_Measure(f"had {name} fail with {kind}", timed, {r["run"] for r in found}))
    for name, among, hit in measures:
        sides = [
            [row for row in among if (row["started"] >= since) == side] for side in (True, False)
        ]
        new, old = ([(_stratum(row), row["run"] in hit) for row in side] for side in sides)
        counts = [sum(bad for _, bad in side) for side in (new, old)]
        worse = counts[0] * len(old) > counts[1] * len(new)
        if stratified_p_value(*((new, old) if worse else (old, new))) * len(measures) <= _LEVEL:
            text = (
                f"{'Worse' if worse else 'Better'} since {since:%Y-%m-%d %H:%M} UTC: {counts[0]} "
                f"of {len(new)} runs {name}, against {counts[1]} of {len(old)} before."
            )
            shown = sides[0] if worse else sides[1]
            places = [(row["run"], None) for row in reversed(shown) if row["run"] in hit]
            named = runs.tasks(row["run"] for row in among)
            claim = runs.claim(["trend", name], text, places, details=() if named else (_CAVEAT,))
            for when, side in zip(("since", "before"), sides, strict=True):
                runs.count(claim, f"all runs {when}", text, side)
                affected = (row for row in side if row["run"] in hit)
                runs.count(claim, f"the affected runs {when}", text, affected)
            yield claim


def _stratum(row: Row) -> str:
    return repr((row["agent"], row["task"])) if row["task"] else row["run"]
