"""The runs and steps that a Skill, a lesson, a Guard or a finding rests on."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from starlette.requests import Request

from aiobr_graph.ledger import Ledger
from aiobr_graph.model.errors import NotFoundError
from aiobr_graph.model.queries import Row
from aiobr_graph.model.runs import RunSummary, Trajectory, Transition
from aiobr_graph.web.paging import Page, page_of
from aiobr_graph.web.querying import ledger_of
from aiobr_graph.web.run_filters import locate

_A_PAGE = 10
_STEPS_A_PAGE = 25


def runs_page(request: Request, runs: Sequence[str]) -> Page:
    """A page of these runs, less any that this ledger does not hold."""
    page, summaries = page_of(request, _A_PAGE, runs), []
    for iri in page.items:
        with suppress(NotFoundError):
            summaries.append(_summary(ledger_of(request).replay(iri)))
    return replace(page, items=summaries)


def steps_page(request: Request, steps: Sequence[str]) -> Page:
    page = page_of(request, _STEPS_A_PAGE, steps)
    ledger = ledger_of(request)
    return replace(page, items=steps_in(ledger, locate(ledger, page.items)))


def steps_in(ledger: Ledger, rows: Iterable[Row]) -> list[tuple[Trajectory, Transition]]:
    replay = cache(ledger.replay)
    runs = ((replay(row["run"]), row["step"]) for row in rows)
    return [(run, step) for run, iri in runs for step in run.steps if step.id == iri]


def _summary(run: Trajectory) -> RunSummary:
    return RunSummary(
        id=run.id,
        goal=run.goal,
        outcome=run.outcome,
        steps=len(run.steps),
        errors=sum(step.status == "error" for step in run.steps),
        task=run.task,
        agent=run.agent,
        model=run.model,
        tags=run.tags,
        world_version=run.steps[-1].world_version if run.steps else run.first_version,
        retracted=run.retracted_at is not None,
        log=run.log,
        project=run.project,
    )
