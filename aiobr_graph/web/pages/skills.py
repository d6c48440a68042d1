"""The Skills, and one with its diagram and evidence."""

from starlette.requests import Request
from starlette.responses import Response

from aiobr_graph.model.ledgers import World
from aiobr_graph.model.skills import Skill
from aiobr_graph.web.flow_diagram import flow_of
from aiobr_graph.web.pages.citations import runs_page
from aiobr_graph.web.paging import page_of
from aiobr_graph.web.querying import ledger_of
from aiobr_graph.web.rendering import render

_A_PAGE = 25


def listing(request: Request) -> Response:
    ledger = ledger_of(request)
    page = page_of(request, _A_PAGE, ledger.skills())
    return render("skills.html", request=request, world=ledger.world(), page=page)


def detail(request: Request, world: World, skill: Skill) -> Response:
    return render(
        "skill.html",
        request=request,
        world=world,
        skill=skill,
        flow=flow_of(skill.observed),
        evidence=runs_page(request, skill.evidence),
    )
