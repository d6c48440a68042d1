"""Which list shows each figure of a finding.

A sentence's wording only proposes a list. The figure links to it if it has that many entries.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

from aiobr_graph.ledger import Ledger
from aiobr_graph.model.reports import Claim
from aiobr_graph.model.runs import RunSummary
from aiobr_graph.report.reports import counted_in
from aiobr_graph.web.rendering import url
from aiobr_graph.web.run_filters import count_tasks, select

_N = r"(?<![\w,.:-])(\d+(?:,\d{3})*)"
_RUNS = rf"{_N} runs?\b"
_FAILURES = rf"{_N} of which failed|{_N}(?= of the [\d,]+ runs that made)"
_SUCCESSES = rf"{_N} of which succeeded"
_TIMES = rf"{_N} times?\b"
_ERRORS = rf"(?<=failed ){_N}(?= of )"
_TASKS = rf"{_N} tasks?\b"
_WORDINGS = {
    "every try": rf"{_N} (?:times|retries)\b",
    "the tries that worked": rf"(?<=worked ){_N}(?= of )|{_N}(?= of [\d,]+ retries)",
    "the tries that met another error": rf"{_N} more\b",
    "the tries in runs that succeeded": rf"{_N}(?= of the [\d,]+ runs that did so)",
    "the runs that did so": rf"{_N} runs(?= failed)",
    "the runs that did so and failed": rf"{_N}(?= of [\d,]+ runs failed)",
    "all runs since": rf"{_N} runs\b",
    "the affected runs since": rf"{_N}(?= of [\d,]+ runs)",
    "all runs before": rf"{_N}(?= before)",
    "the affected runs before": rf"{_N}(?= of [\d,]+ before)",
    "the attempts that agree": rf"{_N}(?= of the [\d,]+ attempts)|(?<=; the ){_N} attempts",
    "the attempts that succeeded": rf"{_N} attempts",
}
_ARGUMENT = re.compile(rf"`([^`]+)` in {_N}")


class Link(NamedTuple):
    """From `start` to `end` of a sentence."""

    start: int
    end: int
    url: str


class Figures:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def links(self, claim: Claim) -> list[Link]:
        def listing(path: str, **filters: str) -> str:
            return url(path, finding=claim.id, **filters)

        runs = self._among(claim.runs)
        outcomes = Counter(run.outcome for run in runs)
        failed = [self._failed[step] for step in claim.steps if step in self._failed]
        lists = [
            *self._counted(claim.id),
            (_RUNS, len(runs), listing("/runs")),
            (_FAILURES, outcomes["failure"], listing("/runs", outcome="failure")),
            (_SUCCESSES, outcomes["success"], listing("/runs", outcome="success")),
            (_TIMES, len(claim.steps), listing("/steps")),
            (_ERRORS, len(failed), listing("/steps", status="error")),
            (_TASKS, count_tasks(runs), listing("/runs", order="task")),
            (
                _TASKS,
                count_tasks(self._among(failed)),
                listing("/runs", status="error", order="task"),
            ),
        ]
        found = _borne_out(claim.text, lists)
        for match in _ARGUMENT.finditer(claim.text):
            if _number(match) == sum(match[1] in self._wrong.get(run, ()) for run in claim.runs):
                found.append(Link(*match.span(2), listing("/runs", argument=match[1])))
        return found

    def detail_links(self, claim: Claim, detail: str) -> list[Link]:
        """A Skill's claim shows its first Deviation."""
        about = f"{claim.about}/deviation/1" if "/skill/" in (claim.about or "") else claim.about
        return self.links_in(detail, about or claim.id)

    def links_in(self, text: str, of: str) -> list[Link]:
        """Recounting reads every run, so it waits for a sentence that needs it."""
        wanted = any(re.search(wording, text) for wording in (_RUNS, *_WORDINGS.values()))
        return _borne_out(text, self._counted(of)) if wanted else []

    def _counted(self, of: str) -> Iterator[tuple[str, int, str]]:
        for figure, each in counted_in(self._ledger, of).items():
            runs, steps = (partial(url, path, of=of, figure=figure) for path in ("/runs", "/steps"))
            length = len(each.steps or each.runs)
            yield _WORDINGS[figure], length, steps() if each.steps else runs()
            if figure == "every try":
                yield _RUNS, len(each.runs), runs()
            elif figure == "the tries that worked":
                yield _TASKS, count_tasks(self._among(each.runs)), runs(order="task")

    def _among(self, runs: Iterable[str]) -> list[RunSummary]:
        return [self._runs[run] for run in runs if run in self._runs]

    @cached_property
    def _runs(self) -> dict[str, RunSummary]:
        return {run.id: run for run in self._ledger.runs()}

    @cached_property
    def _failed(self) -> dict[str, str]:
        """The run of each step that failed."""
        return {row["step"]: row["run"] for row in select(self._ledger, "steps", status="error")}

    @cached_property
    def _wrong(self) -> dict[str, list[str]]:
        rows = self._ledger.query("@diagnoses")
        return {row["run"]: row["arguments"].split("\n") for row in rows}


def _borne_out(text: str, lists: Iterable[tuple[str, int, str]]) -> list[Link]:
    """Each list is a wording, its length and its URL. The first that fits a figure takes it."""
    found: dict[int, Link] = {}
    for wording, length, target in lists:
        for match in re.finditer(wording, text):
            if length and _number(match) == length:
                found.setdefault(match.start(), Link(*match.span(), target))
    return list(found.values())


def _number(match: re.Match[str]) -> int:
    return int(match[match.lastindex or 0].replace(",", ""))
