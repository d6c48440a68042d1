"""The runs that fit a set of filters, their steps, and two runs side by side."""

from dataclasses import replace
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from aiobr_graph.ledger import Ledger
from aiobr_graph.model.projections import moved_calls, stretches
from aiobr_graph.web.pages.citations import steps_in
from aiobr_graph.web.paging import page_of
from aiobr_graph.web.querying import kept, ledger_of
from aiobr_graph.web.rendering import render
from aiobr_graph.web.run_filters import ORDERS, SOURCES, Selection, count_tasks

_A_PAGE = 25
_STRETCHES_A_PAGE = 100
_ATTEMPTS_OFFERED = 50


def runs(request: Request) -> Response:
    selection = Selection(ledger_of(request), request.query_params)
    found = selection.runs
    opening = {row["run"]: row["position"] for row in reversed(selection.marked)}
    if not selection.names_steps:
        opening = {run.id: run.found.positions[0] for run in found if run.found}
    return _listing(
        request,
        selection,
        "runs",
        page=page_of(request, _A_PAGE, found),
        opening=opening,
        tasks=count_tasks(found),
    )


def steps(request: Request) -> Response:
    ledger = ledger_of(request)
    selection = Selection(ledger, request.query_params)
    page = page_of(request, _A_PAGE, selection.steps())
    return _listing(
        request, selection, "steps", page=replace(page, items=steps_in(ledger, page.items))
    )


def _listing(request: Request, selection: Selection, view: str, **values: Any) -> Response:
    return render(
        "listing.html",
        request=request,
        world=ledger_of(request).world(),
        view=view,
        selection=selection,
        given=selection.given,
        sources=SOURCES,
        order=selection.order,
        orders=ORDERS,
        steps=selection.count_steps(),
        **values,
    )


def comparison(request: Request) -> Response:
    ledger, fields = ledger_of(request), request.query_params
    if not fields.get("run"):
        raise HTTPException(400, "the parameter run must name a run")
    found = kept(ledger, Ledger.compare, fields["run"], fields.get("other", "").strip() or None)
    blamed = found.diagnosis.position if found.diagnosis else None
    task = found.run.task
    attempts = ledger.runs(task=task, limit=_ATTEMPTS_OFFERED) if task else []
    return render(
        "comparison.html",
        request=request,
        world=ledger.world(),
        comparison=found,
        blamed=blamed,
        moved=moved_calls(found),
        page=page_of(request, _STRETCHES_A_PAGE, list(stretches(found)) if found.other else []),
        attempts=[run for run in attempts if run.id != found.run.id and not run.retracted],
    )
