"""The runs that fit a set of filters, their steps, and two runs side by side."""

from dataclasses import replace
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from aiobr_graph.ledger import Ledger
from aiobr_graph.model.projections import stretches
from aiobr_graph.web.pages.citations import steps_in
from aiobr_graph.web.paging import page_of
from aiobr_graph.web.querying import kept, ledger_of
from aiobr_graph.web.rendering import render
from aiobr_graph.web.run_filters import SOURCES, Selection, count_tasks, task_of

_A_PAGE = 25
_ORDERS = ("task", "steps", "errors", "tokens", "cost")

_STRETCHES_A_PAGE = 100
_ATTEMPTS_OFFERED = 50


def runs(request: Request) -> Response:
    ledger, order = ledger_of(request), request.query_params.get("order")
    selection = Selection(ledger, request.query_params)
    found, spent = selection.runs, {}
    if order in ("tokens", "cost"):
        rows = ledger.query("@run-totals")
        column = "listCost" if order == "cost" and any(row["listCost"] for row in rows) else order
        spent = {row["run"]: row[column] for row in rows if row[column]}
        found = sorted(found, key=lambda run: -spent.get(run.id, 0))
    elif order == "task":
        found = sorted(found, key=lambda run: (len(run.task or ""), task_of(run)))
    elif order in _ORDERS:
        found = sorted(found, key=lambda run: -getattr(run, order))
    elif order:
        raise HTTPException(400, f"the order must be {' or '.join(_ORDERS)}")
    return _listing(
        request,
        selection,
        "runs",
        page=page_of(request, _A_PAGE, found),
        opening={row["run"]: row["position"] for row in reversed(selection.marked)},
        order=order,
        tasks=count_tasks(found),
        orders=_ORDERS,
        spent=spent,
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
        steps=len(selection.marked) or sum(run.steps for run in selection.runs),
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
        page=page_of(request, _STRETCHES_A_PAGE, list(stretches(found)) if found.other else []),
        attempts=[run for run in attempts if run.id != found.run.id and not run.retracted],
    )
