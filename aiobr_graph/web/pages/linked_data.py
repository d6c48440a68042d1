"""A resource's URL: its page for people, its triples for programs."""

from dataclasses import replace
from functools import partial
from typing import Any

import pyoxigraph
from pyoxigraph import NamedNode, RdfFormat
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from aiobr_graph.model.errors import NotFoundError
from aiobr_graph.model.ledgers import World
from aiobr_graph.text.names import PREFIXES, expand, short
from aiobr_graph.web import media
from aiobr_graph.web.pages import guards, memories, replay, skills
from aiobr_graph.web.paging import page_of, query_page
from aiobr_graph.web.querying import ask, cell_of, ledger_of, table_of, while_awaited
from aiobr_graph.web.rendering import render
from aiobr_graph.web.run_filters import select

_OFFERS = {media.HTML: media.HTML} | {
    asked: sent for asked, sent in media.GRAPHS.items() if sent != media.RDF_XML
}
_A = NamedNode(expand("rdf:type"))
_ERASED = NamedNode(expand("aku:erasedAt"))
_TRANSITION = NamedNode(expand("aku:Transition"))
_A_PAGE = 50


async def page(request: Request) -> Response:
    media_type = media.negotiate(request, _OFFERS)
    if media_type is None:
        raise media.not_acceptable(_OFFERS.values())
    return await while_awaited(request, partial(_respond, request, media_type))


def _respond(request: Request, media_type: str) -> Response:
    ledger = ledger_of(request)
    world = ledger.world()
    node = _named(request, world)
    if media_type != media.HTML:
        triples = (pyoxigraph.Triple(*triple) for triple in _described(request, node))
        format = RdfFormat.from_media_type(media_type)
        body = pyoxigraph.serialize(triples, format=format, prefixes=PREFIXES)
        return Response(body, media_type=media_type, headers={"Vary": "Accept"})
    if run := replay.find(ledger, world, node.value):
        return replay.page(request, world, run)
    if guard := guards.find(ledger, node.value):
        return guards.detail(request, world, guard)
    if skill := next((each for each in ledger.skills() if each.id == node.value), None):
        return skills.detail(request, world, skill)
    if memory := memories.find(ledger, world, node):
        return memories.detail(request, world, memory)
    return _properties(request, world, node)


def _named(request: Request, world: World) -> NamedNode:
    """The ledger's own resources have paths. Any IRI at all can be given as `?iri=`."""
    path = request.path_params
    iri = f"{world.base}{path['kind']}/{path['rest']}" if path else request.query_params.get("iri")
    try:
        return NamedNode(iri or "")
    except ValueError as error:
        if path:
            raise NotFoundError("there is no such page") from None
        raise HTTPException(400, f"the parameter iri must be a whole IRI: {error}") from None


def _described(
    request: Request, node: NamedNode, *, or_linked: bool = False
) -> list[tuple[Any, ...]]:
    answer = ask(request, "@describe", params={"node": node}, graph_type=media.NTRIPLES)
    triples = sorted(
        set(table_of(answer).rows), key=lambda each: (each[0] != node, *map(str, each))
    )
    if not triples and not or_linked:
        raise NotFoundError(f"the ledger holds nothing about {short(node.value)}")
    if triples and all(predicate == _ERASED for _, predicate, _ in triples):
        raise HTTPException(410, f"{short(node.value)} was erased")
    return triples


def _properties(request: Request, world: World, node: NamedNode) -> Response:
    """Its triples, or with `?show=links` what refers to it."""
    triples = _described(request, node, or_linked=True)
    classes = [value for subject, predicate, value in triples if (subject, predicate) == (node, _A)]
    links = request.query_params.get("show") == "links" or not triples
    if links:
        page = query_page(request, _A_PAGE, ledger_of(request), "links-to", node=node)
        if not (triples or page.items):
            raise NotFoundError(f"the ledger holds nothing about {short(node.value)}")
        columns = ["subject", "property"]
        rows = [tuple(NamedNode(row[column]) for column in columns) for row in page.items]
    else:
        page = page_of(request, _A_PAGE, triples)
        skipped = 1 if all(subject == node for subject, _, _ in page.items) else 0
        columns = ["subject", "property", "value"][skipped:]
        rows = [triple[skipped:] for triple in page.items]
    return render(
        "resource.html",
        request=request,
        world=world,
        iri=node.value,
        described=bool(triples),
        classes=[each.value for each in classes],
        places=select(ledger_of(request), "steps", step=node) if _TRANSITION in classes else [],
        links=links,
        columns=columns,
        page=replace(page, items=[list(map(cell_of, row)) for row in rows]),
    )
