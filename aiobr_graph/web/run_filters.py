"""The runs and steps that a URL's filters name."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from functools import cached_property
from itertools import accumulate
from typing import Any

from pyoxigraph import Literal, NamedNode
from starlette.exceptions import HTTPException

from aiobr_graph.files.package_data import resource_texts
from aiobr_graph.ledger import Ledger
from aiobr_graph.model.errors import NotFoundError
from aiobr_graph.model.queries import Row
from aiobr_graph.model.reports import Claim, Figure
from aiobr_graph.model.runs import OUTCOMES, RunSummary
from aiobr_graph.text.names import task_key
from aiobr_graph.web.querying import kept

NONE = "(none)"
RUN_FACETS = ("outcome", "task", "agent", "model", "tag", "project", "log")
STEP_FACETS = ("tool", "action", "status", "error")
# These are set by links alone.
SOURCES = (
    "finding",
    "of",
    "figure",
    "difference",
    "about",
    "situation",
    "choice",
    "retracted",
)
ORDERS = ("oldest", "task", "steps", "errors", "tokens", "cost")
_MOST_CHOICES = 500
_STATUSES = ("ok", "error", "cancelled", "unknown")


def select(ledger: Ledger, name: str, **params: Any) -> list[Row]:
    """The rows of a query of `queries/pages/`. Text is a literal, whatever it looks like."""
    terms = {key: Literal(v) if isinstance(v, str) else v for key, v in params.items()}
    rows: list[Row] = ledger.query(resource_texts("queries/pages", ".rq")[name], params=terms)
    return rows


def locate(ledger: Ledger, steps: Iterable[str]) -> list[Row]:
    """Each step's row of `steps.rq`, less any that is gone or retracted."""
    return [row for step in steps for row in select(ledger, "steps", step=NamedNode(step))[:1]]


def run_facts(ledger: Ledger) -> dict[str, Row]:
    """Each run's row of `run-facts.rq`. A date that is none, as an import may state, is dropped."""
    return {
        row["run"]: row if isinstance(row["date"], datetime) else row | {"date": None}
        for row in select(ledger, "run-facts")
    }


def _task_of(run: RunSummary) -> str:
    return task_key(run.id, run.task, run.goal)


def count_tasks(runs: Iterable[RunSummary]) -> int:
    return len(set(map(_task_of, runs)))


class Selection:
    """Retracted runs are left out, unless `retracted` asks for those alone."""

    def __init__(self, ledger: Ledger, fields: Mapping[str, str]) -> None:
        self._ledger = ledger
        names = ("search", *RUN_FACETS, *STEP_FACETS, *SOURCES)
        self.given = {name: fields[name] for name in names if fields.get(name)}
        if self.given.get("outcome", OUTCOMES[0]) not in OUTCOMES:
            raise HTTPException(400, f"the outcome must be {' or '.join(OUTCOMES)}")
        self._of_steps = {name: self.given[name] for name in STEP_FACETS if name in self.given}
        self.order = fields.get("order") or None
        if self.order not in (None, *ORDERS):
            raise HTTPException(400, f"the order must be {' or '.join(ORDERS)}")

    @cached_property
    def claim(self) -> Claim | None:
        if "finding" not in self.given:
            return None
        if found := self._ledger.claim(self.given["finding"]):
            return found
        raise NotFoundError("the report has no such finding now")

    @cached_property
    def figure(self) -> Figure | None:
        if "figure" not in self.given:
            return None
        for figure in (*self.claim.figures, *self.claim.days) if self.claim else ():
            if figure.name == self.given["figure"]:
                return figure
        raise NotFoundError("the report has no such figure now")

    @cached_property
    def runs(self) -> list[RunSummary]:
        """The newest first, unless another order is asked for. Those without a date come last."""
        runs = [run for run in self._fitting() if run.retracted == ("retracted" in self.given)]
        facts, order = kept(self._ledger, run_facts), self.order
        if order == "cost" and any(row["listCost"] for row in facts.values()):
            order = "listCost"
        dates = {run: row["date"].timestamp() for run, row in facts.items() if row["date"]}
        if order == "oldest":
            runs.reverse()
            return sorted(runs, key=lambda run: dates.get(run.id, math.inf))
        runs.sort(key=lambda run: -dates.get(run.id, -math.inf))
        if order == "task":
            runs.sort(key=lambda run: (len(run.task or ""), _task_of(run)))
        elif order in ("steps", "errors"):
            runs.sort(key=lambda run: -getattr(run, order))
        elif order:
            runs.sort(key=lambda run: -(facts.get(run.id, {}).get(order) or 0))
        return runs

    @cached_property
    def retracted(self) -> int:
        return sum(run.retracted for run in self._fitting())

    @property
    def names_steps(self) -> bool:
        return bool(self._of_steps or self._source[1])

    @cached_property
    def marked(self) -> list[Row]:
        """The steps that the filters point at, in order. There are none if they name whole runs."""
        named = self._source[1]
        if not named:
            return self._in_order(self._filtered or [])
        if self._filtered is not None:
            return self._in_order([row for row in self._filtered if row["step"] in named])
        return self._in_order(locate(self._ledger, named))

    def steps(self) -> list[Row]:
        """A search keeps those that hold its text."""
        rows = self.marked if self.names_steps else self._in_order(select(self._ledger, "steps"))
        found = {run.id: set(run.found.positions) for run in self.runs if run.found}
        return [row for row in rows if not found or row["position"] in found[row["run"]]]

    def count_steps(self) -> int:
        if self.names_steps:
            return len(self.steps())
        return sum(
            sum(0 < at <= run.steps for at in run.found.positions) if run.found else run.steps
            for run in self.runs
        )

    def choices(self) -> dict[str, list[tuple[str, int | None]]]:
        """For each facet, its values with the runs that each would leave, where that is cheap."""
        found: dict[str, list[tuple[str, int | None]]] = {}
        for name in RUN_FACETS:
            runs = [r for r in self._fitting(name) if r.retracted == ("retracted" in self.given)]
            counts = Counter(value for run in runs for value in _values(run, name))
            if name in ("project", "log"):
                offered = _offered([_values(run, name) for run in runs], whole=name == "project")
                counts = Counter({value: counts[value] for value in offered})
            common = counts.most_common(_MOST_CHOICES)
            found[name] = [*sorted(common, key=lambda each: _alphabetical(each[0]))]
        rows = kept(self._ledger, select, "step-filters")
        for name in STEP_FACETS:
            values = [row["value"] for row in rows if row["filter"] == name][:_MOST_CHOICES]
            found[name] = [(value, None) for value in (_STATUSES if name == "status" else values)]
        if set(found["action"]) <= set(found["tool"]):
            found["action"] = []
        for name, offers in found.items():
            if name in self.given and self.given[name] not in dict(offers):
                offers.append((self.given[name], None))
        return {n: offers for n, offers in found.items() if len(offers) > 1 or n in self.given}

    def _fitting(self, ignored: str | None = None) -> list[RunSummary]:
        runs = self._candidates
        for name in RUN_FACETS:
            if name in self.given and name != ignored:
                wanted = self.given[name]
                wanted = wanted.rstrip("/") if name in ("project", "log") else wanted
                runs = [run for run in runs if wanted in _values(run, name)]
        return runs

    @cached_property
    def _candidates(self) -> list[RunSummary]:
        runs = self._ledger.runs(search=self.given.get("search"))
        named, steps = self._source
        if self._filtered is not None:
            having = {row["run"] for row in self._filtered if not steps or row["step"] in steps}
            runs = [run for run in runs if run.id in having]
        return runs if named is None else [run for run in runs if run.id in named]

    @cached_property
    def _filtered(self) -> list[Row] | None:
        return select(self._ledger, "steps", **self._of_steps) if self._of_steps else None

    @cached_property
    def _source(self) -> tuple[Collection[str] | None, Collection[str]]:
        """The runs and steps of the finding, figure, diagnoses or branch that a link names."""
        given, rows = self.given, None
        if "difference" in given:
            rows = [
                row
                for row in self._ledger.query("@diagnoses")
                if given["difference"] == row["difference"]
                and given.get("about") in (None, row["action"])
            ]
        elif named := self.figure or self.claim:
            return set(named.runs), set(named.steps)
        elif "of" in given:
            rows = select(self._ledger, "departures", deviation=self._node("of"))
        elif "situation" in given:
            situation, choice = self._node("situation"), given.get("choice", "")
            rows = select(self._ledger, "chose", situation=situation, choice=choice)
        if rows is None:
            return None, ()
        return {row["run"] for row in rows}, {row["step"] for row in rows if row["step"]}

    def _node(self, name: str) -> NamedNode:
        try:
            return NamedNode(self.given[name])
        except ValueError as error:
            raise HTTPException(400, f"the {name} must be a whole IRI: {error}") from None

    def _in_order(self, steps: list[Row]) -> list[Row]:
        place = {run.id: number for number, run in enumerate(self.runs)}
        held = (row for row in steps if row["run"] in place)
        return sorted(held, key=lambda row: (place[row["run"]], row["position"] or 0, row["step"]))


def _values(run: RunSummary, facet: str) -> list[str]:
    """A path is also found by each folder above it."""
    if facet == "tag":
        return [*run.tags] or [NONE]
    value = getattr(run, facet) or NONE
    if facet not in ("project", "log"):
        return [value]
    parts = value.replace("\\", "/").rstrip("/").split("/")
    return [path for path in accumulate(parts, "{}/{}".format) if path] or [value]


def _offered(paths: list[list[str]], *, whole: bool) -> set[str]:
    """Whole paths, or else the highest folders in which they differ."""
    levels = () if whole else map(set, zip(*paths, strict=False))
    return next((level for level in levels if len(level) > 1), {path[-1] for path in paths})


def _alphabetical(value: str) -> tuple[int, str]:
    """Whole numbers come first, and by their size."""
    return len(value) if value.isdecimal() else 2**31, value.lower()
