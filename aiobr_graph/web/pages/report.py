"""The first page, which is the report, and the whole of the lists that it shortens."""

from starlette.requests import Request
from starlette.responses import Response

from aiobr_graph.web.paging import page_of
from aiobr_graph.web.querying import ledger_of
from aiobr_graph.web.rendering import render

_ERRORS_A_PAGE = 50


def page(request: Request) -> Response:
    ledger = ledger_of(request)
    report = ledger.report(learn=False)
    return render(
        "report.html",
        request=request,
        world=ledger.world(),
        report=report,
        tools=ledger.query("@failing-tools") if report.totals.errors else [],
    )


def failures(request: Request) -> Response:
    ledger = ledger_of(request)
    return render(
        "failures.html",
        request=request,
        world=ledger.world(),
        ways=ledger.query("@failure-modes"),
        page=page_of(request, _ERRORS_A_PAGE, ledger.query("@error-kinds")),
        tools=ledger.query("@failing-tools"),
    )
