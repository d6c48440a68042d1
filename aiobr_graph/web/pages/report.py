"""The first page, which is the report, the whole of the lists that it shortens, and `diff`."""

from starlette.requests import Request
from starlette.responses import Response

from aiobr_graph.model.errors import NotFoundError, UsageError
from aiobr_graph.report import diff_formats
from aiobr_graph.web.paging import page_of
from aiobr_graph.web.querying import ledger_of, status_of
from aiobr_graph.web.rendering import render

_ERRORS_A_PAGE = 50
_SIDES_OFFERED = 200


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


def diff(request: Request) -> Response:
    ledger = ledger_of(request)
    sides = {name: request.query_params.get(name, "").strip() for name in ("base", "new")}
    found, problem = None, None
    if all(sides.values()):
        try:
            found = ledger.diff(**sides)
        except (NotFoundError, UsageError) as error:
            problem = error
    return render(
        "diff.html",
        status=status_of(problem) if problem else 200,
        request=request,
        world=ledger.world(),
        sides=sides,
        offered=ledger.diff_sides()[:_SIDES_OFFERED],
        diff=found,
        problem=problem and str(problem),
        diff_text=diff_formats,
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
