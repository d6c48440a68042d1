"""Two runs side by side."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from aiobr_graph.ledger import Ledger
from aiobr_graph.model.projections import stretches
from aiobr_graph.web.paging import page_of
from aiobr_graph.web.querying import kept, ledger_of
from aiobr_graph.web.rendering import render

_A_PAGE = 100
_ATTEMPTS_OFFERED = 50


def page(request: Request) -> Response:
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
        page=page_of(request, _A_PAGE, list(stretches(found)) if found.other else []),
        attempts=[run for run in attempts if run.id != found.run.id and not run.retracted],
    )
