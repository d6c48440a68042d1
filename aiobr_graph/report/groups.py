"""The runs by agent, model and job: their ranking, and whose a problem is."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from aiobr_graph.model.queries import Row
from aiobr_graph.model.reports import Claim, Totals
from aiobr_graph.redaction.secrets import for_sharing
from aiobr_graph.report.findings import Finding
from aiobr_graph.rules.statistics import clustered_interval, stratified_p_value
from aiobr_graph.text.phrasing import code

_COUNTED = ("runs", "successes", "failures", "steps", "errors")
_MOSTLY = 0.8
_LEVEL = 0.01
_NAME_LENGTH = 80


def job_names(runs: Collection[Row]) -> tuple[int, dict[str, str]]:
    """Where the job's name begins in a log's path, and the job of each run.

    A job is the outermost folder or file in which the paths differ, if most runs are in one that
    has several tasks. Otherwise the folders are those of tasks or trials, and there are no jobs.
    """
    paths = {run["run"]: run["path"] for run in runs if run["path"]}
    levels = zip(*(path.split("/") for path in paths.values()), strict=False)
    skip = sum(len(names[0]) + 1 for names in takewhile(lambda n: len(set(n)) == 1, levels))
    jobs = {run: path[skip:].partition("/")[0] for run, path in paths.items()}
    own = [run for run in runs if run["run"] in jobs and not run["parent"]]
    tasks = Counter(job for job, _ in {(jobs[run["run"]], run["taskKey"]) for run in own})
    are_jobs = len(tasks) > 1 and 2 * sum(tasks[jobs[run["run"]]] > 1 for run in own) > len(own)
    return skip, jobs if are_jobs else {}


def keys_of(runs: Collection[Row]) -> list[str]:
    """What sets the runs apart. A job does if they are graded and it says more than the others."""
    keys = [key for key in ("agent", "model") if len({run[key] for run in runs}) > 1]
    graded = [run for run in runs if run["outcome"] != "unknown" and run["task"]]
    without, by_job = ({(*map(run.get, k),) for run in graded} for k in (keys, [*keys, "job"]))
    return [*keys, "job"] if len(by_job) > len(without) else keys


def totals_of(finding: Finding, runs: Sequence[Row], keys: Iterable[str]) -> Totals:
    worst = max(runs, key=lambda run: (run["outcome"] == "failure", run["errors"]))
    figures = tuple(each for each in finding.figures() if each.value or each.name in _COUNTED)
    values: dict[str, Any] = {each.name: each.value for each in figures}
    values |= {key: finding.value(key) for key in keys}
    if graded := _graded(runs):
        values["low"], values["high"] = clustered_interval(graded)
    return Totals(**values, example=worst["run"], figures=figures)


def ranked(groups: Sequence[tuple[Finding, Sequence[Row]]], keys: list[str]) -> list[Totals]:
    """The most successful first, and then those with no outcome, the largest first."""
    tasks = [frozenset(task for task, _ in _graded(runs)) for _, runs in groups]
    counts = Counter(filter(None, tasks))
    usual = max(counts, key=lambda each: (counts[each], len(each), sorted(each)), default=None)
    found = [
        replace(totals_of(finding, runs, keys), other_tasks=bool(own) and own != usual)
        for (finding, runs), own in zip(groups, tasks, strict=True)
    ]

    def place(each: Totals) -> tuple[float, int, list[str]]:
        graded = each.successes + each.failures
        rate = each.successes / graded if graded else -1
        return -rate, -each.runs, [str(getattr(each, key)) for key in keys]

    return sorted(found, key=place)


def _graded(runs: Iterable[Row]) -> list[tuple[str, bool]]:
    return [(r["taskKey"], r["outcome"] == "success") for r in runs if r["outcome"] != "unknown"]


def with_owner(claim: Claim, runs: Collection[Row], keys: Sequence[str]) -> Claim:
    """The claim, saying so if its runs are mostly one group's, beyond that group's share."""
    hit = set(claim.runs)
    for key in reversed(keys):
        owners = Counter(run[key] for run in runs if run["run"] in hit)
        [(owner, count)] = owners.most_common(1) or [(None, 0)]
        if owner is None or count < _MOSTLY * len(hit):
            continue
        sides = defaultdict(list)
        # A run whose log is missing can show no error.
        for run in (run for run in runs if run["steps"] or not claim.steps):
            sides[run[key] == owner].append((run["taskKey"], run["run"] in hit))
        if stratified_p_value(sides[True], sides[False]) <= _LEVEL:
            share, name = "All" if count == len(hit) else "Most", for_sharing(owner)
            said = f"{share} of these runs are of the {key} {code(name, _NAME_LENGTH)}."
            return replace(claim, details=(*claim.details, said))
    return claim
