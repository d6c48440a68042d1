"""The Guards, and one with the calls that met its condition."""

from starlette.requests import Request
from starlette.responses import Response

from aiobr_graph.files.sources import text_source
from aiobr_graph.ledger import Ledger
from aiobr_graph.model.errors import AiobrError
from aiobr_graph.model.guards import Guard
from aiobr_graph.model.ledgers import World
from aiobr_graph.text.names import short
from aiobr_graph.web.pages.citations import steps_page
from aiobr_graph.web.paging import page_of
from aiobr_graph.web.querying import ledger_of
from aiobr_graph.web.rendering import render

_A_PAGE = 25


def listing(request: Request) -> Response:
    ledger = ledger_of(request)
    page = page_of(request, _A_PAGE, ledger.guards())
    return render("guards.html", request=request, world=ledger.world(), page=page)


def find(ledger: Ledger, iri: str) -> Guard | None:
    """A faulty file of the user's Guards is the listing's to report, and spoils no other page."""
    try:
        return next((guard for guard in ledger.guards() if guard.id == iri), None)
    except AiobrError:
        if short(iri).startswith("guard/"):
            raise
        return None


def detail(request: Request, world: World, guard: Guard) -> Response:
    guard, met = ledger_of(request).with_calls(guard)
    failed = set(guard.evidence)
    calls = sorted(met, key=lambda step: step not in failed)
    own = ledger_of(request).files() if guard.file else {}
    file = (guard.file or "").replace("\\", "/")
    rule = next((data for name, data in own.items() if f"/{file}".endswith(f"/{name}")), b"")
    return render(
        "guard.html",
        request=request,
        world=world,
        guard=guard,
        rule=text_source(file, rule).read(),
        calls=steps_page(request, calls),
    )
