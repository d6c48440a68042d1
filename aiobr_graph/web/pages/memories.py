"""The Observations with their decay curves, and one with its evidence."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from pyoxigraph import NamedNode
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from aiobr_graph.ledger import Ledger
from aiobr_graph.model.errors import NotFoundError
from aiobr_graph.model.ledgers import World
from aiobr_graph.model.memories import KINDS, LASTING_KINDS, Observation, decayed
from aiobr_graph.model.settings import Settings
from aiobr_graph.text.names import short
from aiobr_graph.web.pages.citations import runs_page, steps_in, steps_page
from aiobr_graph.web.paging import page_of
from aiobr_graph.web.querying import ledger_of
from aiobr_graph.web.rendering import render
from aiobr_graph.web.run_filters import locate, select

_SAMPLES = 48
_HALF_LIVES_SHOWN = 3
_MOST_STAIRS = 16
_SHORTEST, _LONGEST = 1e-9, 2**62

_A_PAGE = 25
_RETRIES_SHOWN = 3
_CITED_OF_WITHDRAWN = 200
_LIVE = {"": True, "ended": False}


@dataclass(frozen=True, kw_only=True)
class Curve:
    """`past` and `future` are SVG points in a square of 100. `now` is a share of its width."""

    past: str
    future: str
    now: float
    current: float
    last_version: int


@dataclass(frozen=True, kw_only=True)
class Shown:
    """`ended` says how, if it has. `now` holds in its place. A withdrawn lesson has no `curve`."""

    memory: Observation
    ended: str | None
    now: Observation | None = None
    curve: Curve | None = None


def curve_of(memory: Observation, version: int) -> Curve:
    """An Observation's confidence over the world's versions, as points to draw."""
    age = max(0, version - memory.world_version)
    half_life = memory.half_life and max(memory.half_life, _SHORTEST)
    ahead = min(_HALF_LIVES_SHOWN * half_life, _LONGEST) if half_life else 2 * age
    span = max(round(ahead), round(age * 1.25), 4)
    ages = {round(span * sample / _SAMPLES) for sample in range(_SAMPLES + 1)} | {age}
    if half_life and memory.decay == "step":
        edges = (round(min(half_life * stair, span)) for stair in range(1, _MOST_STAIRS))
        ages |= {max(0, edge + shift) for edge in edges for shift in (-1, 0)}

    def confidence(at: int) -> float:
        return decayed(memory.confidence, at, half_life, memory.decay)

    def points(chosen: set[int]) -> str:
        return " ".join(
            f"{100 * at / span:.2f},{100 * (1 - confidence(at)):.2f}" for at in sorted(chosen)
        )

    return Curve(
        past=points({at for at in ages if at <= age}),
        future=points({at for at in ages if at >= age}),
        now=age / span,
        current=confidence(age),
        last_version=memory.world_version + span,
    )


def listing(request: Request) -> Response:
    ledger = ledger_of(request)
    world = ledger.world()
    given = {name: request.query_params.get(name, "") for name in ("search", "kind", "show")}
    page = page_of(request, _A_PAGE, _matching(ledger, given))
    rows = list(filter(None, (find(ledger, world, NamedNode(iri)) for iri in page.items)))
    return render(
        "memories.html",
        request=request,
        world=world,
        page=replace(page, items=rows),
        given=given,
        kinds=KINDS,
        any_memory=bool(rows or _matching(ledger, {"search": "", "kind": "", "show": "all"})),
    )


def _matching(ledger: Ledger, given: dict[str, str]) -> list[str]:
    """What `recall` finds, or would but for its end, and then whatever else holds the very text."""
    search, kind, live = given["search"], given["kind"] or None, _LIVE.get(given["show"])

    def listed(**params: Any) -> list[str]:
        params |= {"kind": kind, "live": live}
        rows = ledger.query("@memories", params={k: v for k, v in params.items() if v is not None})
        return [row["observation"] for row in rows]

    found = listed()
    if not live and kind in (None, "lesson"):
        found += ledger.former_lessons()
    if not search.strip() or not found:
        return found
    fitting = set(found)
    recalled = ledger.memories_matching(search, kind, ended=not live)
    return [iri for iri in dict.fromkeys(recalled + listed(containing=search)) if iri in fitting]


def find(ledger: Ledger, world: World, node: NamedNode) -> Shown | None:
    memory = _stored(ledger, node)
    if memory is None:
        return _withdrawn(ledger, node)
    ended, now = _ending(memory), None
    if ended:
        rows = select(ledger, "successors", memory=node)
        later = filter(None, (_stored(ledger, NamedNode(row["observation"])) for row in rows))
        now = next((each for each in later if not _ending(each)), None)
    return Shown(memory=memory, ended=ended, now=now, curve=curve_of(memory, world.world_version))


def _stored(ledger: Ledger, node: NamedNode) -> Observation | None:
    rows = ledger.query("@memory", params={"observation": node})
    return _observation(rows[0], ledger.config()) if rows else None


def _ending(memory: Observation) -> str | None:
    if memory.retracted_at is not None:
        return "retracted"
    if memory.superseded_at is not None:
        return "superseded"
    return "expired" if memory.until and memory.until <= datetime.now(UTC) else None


def _withdrawn(ledger: Ledger, node: NamedNode) -> Shown | None:
    """A lesson that the rules no longer draw. It has left the graph, but not the journal."""
    if short(node.value).startswith("lesson/"):
        with suppress(NotFoundError):
            last = ledger.why(node.value, limit=0)
            if last.summary:
                memory = Observation(
                    id=last.id, content=last.summary, kind=last.kind, confidence=0, world_version=0
                )
                return Shown(memory=memory, ended=last.status)
            if last.status != "erased":
                cause = "a run that it cited was erased or redacted, and it may have quoted that"
                raise HTTPException(410, f"The text of {short(last.id)} is gone: {cause}.")
    return None


def detail(request: Request, world: World, shown: Shown) -> Response:
    ledger, memory, in_graph = ledger_of(request), shown.memory, shown.curve is not None
    account = ledger.why(memory.id, limit=0 if in_graph else _CITED_OF_WITHDRAWN)
    steps, runs = ([e.id for e in account.evidence if e.kind == kind] for kind in ("step", "run"))
    if in_graph:
        cited = ledger.query("@lesson-evidence", params={"lesson": NamedNode(memory.id)})
        steps = [row["step"] for row in cited if row["step"]]
        runs = list(dict.fromkeys(row["run"] for row in cited))
    lessons = ledger.lessons() if memory.kind == "lesson" else ()
    fix = next((each.fix for each in lessons if each.id == memory.id), None)
    retries = steps_in(ledger, locate(ledger, fix.steps[:_RETRIES_SHOWN])) if fix else []
    return render(
        "memory.html",
        request=request,
        world=world,
        shown=shown,
        account=account,
        fix=fix,
        claim=ledger.claim(memory.id) if fix else None,
        retries=retries,
        steps=steps_page(request, steps) if steps else None,
        runs=None if steps else runs_page(request, runs),
    )


def _observation(row: dict[str, Any], settings: Settings) -> Observation:
    """What another writer left out takes the ledger's defaults, as in `@observe`."""
    decay = half_life = None
    if row["kind"] not in LASTING_KINDS:
        decay = row["decay"] or "exponential"
        half_life = float(row["halfLife"] or settings.half_life(row["kind"]) or 1)
    return Observation(
        id=row["observation"],
        content=row["content"] or "",
        kind=row["kind"],
        confidence=float(row["confidence"] or 0),
        world_version=row["worldVersion"] or 0,
        decay=decay,
        half_life=half_life,
        key=row["key"],
        supersedes=row["supersedes"],
        superseded_at=row["supersededAt"],
        retracted_at=row["retractedAt"],
        scope=row["scope"],
        until=row["until"] if isinstance(row["until"], datetime) else None,
    )
