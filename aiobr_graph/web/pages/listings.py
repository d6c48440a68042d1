"""The runs that fit a set of filters, and their steps."""

from dataclasses import replace
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from aiobr_graph.web.pages.citations import steps_in
from aiobr_graph.web.paging import page_of
from aiobr_graph.web.querying import ledger_of
from aiobr_graph.web.rendering import render
from aiobr_graph.web.run_filters import SOURCES, Selection, count_tasks, task_of

_A_PAGE = 25
_ORDERS = ("task", "steps", "errors", "tokens", "cost")


def runs(request: Request) -> Response:
    ledger, order = ledger_of(request), request.query_params.get("order")
    selection = Selection(ledger, request.query_params)
    found, spent = selection.runs, {}
    if order in ("tokens", "cost"):
        spent = {row["run"]: row[order] for row in ledger.query("@run-totals") if row[order]}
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
