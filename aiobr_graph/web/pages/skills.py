"""The Skills, and one with its flow diagram and evidence."""

import unicodedata
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response

from aiobr_graph.model.ledgers import World
from aiobr_graph.model.skills import Deviation, Procedure, ProcedureStep, Skill, StepError
from aiobr_graph.skills import wording as skill_text
from aiobr_graph.text.phrasing import counted
from aiobr_graph.web.pages.citations import runs_page
from aiobr_graph.web.paging import page_of
from aiobr_graph.web.querying import ledger_of
from aiobr_graph.web.rendering import render

_A_PAGE = 25

# skill.html draws the boxes at these measures.
_RIGHT, _SPINE = 356, 60
_BOX, _GAP, _NOTE, _NOTE_GAP = 48, 28, 38, 8
_NOTES_SHOWN = 3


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


@dataclass(frozen=True, kw_only=True)
class Box:
    place: int
    step: ProcedureStep
    label: str
    remark: str
    y: int


@dataclass(frozen=True, kw_only=True)
class Note:
    """An exception, beside the edge that it leaves. `kind` is `error` or `deviation`."""

    kind: str
    label: str
    remark: str
    sentence: str
    y: int


@dataclass(frozen=True, kw_only=True)
class Flow:
    """The edges are SVG paths. `end` is where the last one arrives."""

    boxes: list[Box]
    notes: list[Note]
    edges: list[str]
    skips: list[str]
    loops: list[str]
    end: int


def flow_of(procedure: Procedure) -> Flow:
    """Lay a procedure out top to bottom, so that it fits a phone."""
    boxes: list[Box] = []
    notes: list[Note] = []
    edges: list[str] = []
    y = 22
    for place in range(len(procedure.steps) + 1):
        top, y = y, y + _GAP // 2
        for kind, label, remark, sentence in _exceptions(procedure, place):
            notes.append(
                Note(kind=kind, label=_fit(label, 40), remark=remark, sentence=sentence, y=y)
            )
            y += _NOTE + _NOTE_GAP
        y += _GAP // 2
        edges.append(f"M{_SPINE} {top}V{y - 2}")
        if place < len(procedure.steps):
            boxes.append(_box(place + 1, procedure.steps[place], y))
            y += _BOX
    skips = [_skip(box) for box in boxes if box.step.optional]
    return Flow(boxes=boxes, notes=notes, edges=edges, skips=skips, loops=_loops(boxes), end=y)


def _box(place: int, step: ProcedureStep, y: int) -> Box:
    server, _, tool = step.trigger.rpartition("/") if "://" in step.trigger else ("", "", "")
    remarks = ["optional" if step.optional else "required"]
    if step.repeats:
        remarks.append("may repeat")
    if step.loops_to:
        remarks.append(f"back to {step.loops_to}")
    if tool:
        remarks.append(server.partition("://")[2])
    remark = _fit(" · ".join(remarks), 42)
    return Box(place=place, step=step, label=_fit(tool or step.action, 32), remark=remark, y=y)


def _skip(box: Box) -> str:
    above, below = box.y - 14, box.y + _BOX + 8
    return f"M{_SPINE} {above}H26q-8 0 -8 8V{below - 8}q0 8 8 8H{_SPINE - 2}"


def _loops(boxes: list[Box]) -> list[str]:
    loops = [f"M{_RIGHT} {box.y + 32}h8q8 0 8 -7t-8 -7h-6" for box in boxes if box.step.repeats]
    backwards = [(box, boxes[box.step.loops_to - 1]) for box in boxes if box.step.loops_to]
    for lane, (box, target) in enumerate(backwards):
        x = _RIGHT + 18 + 6 * (lane % 3)
        loops.append(f"M{_RIGHT} {box.y + 41}H{x}q8 0 8 -8V{target.y + 16}q0 -8 -8 -8H{_RIGHT + 2}")
    return loops


def _exceptions(procedure: Procedure, place: int) -> list[tuple[str, str, str, str]]:
    """What went wrong in or after the step at this place; 0 is the start."""
    errors = procedure.steps[place - 1].errors if place else ()
    deviations = [each for each in procedure.deviations if _place(procedure, each) == place]
    return [*map(_error, errors[:_NOTES_SHOWN]), *map(_deviation, deviations[:_NOTES_SHOWN])]


def _place(procedure: Procedure, deviation: Deviation) -> int:
    triggers, place = [step.trigger for step in procedure.steps], 0
    for trigger in deviation.after:
        if trigger in triggers[place:]:
            place = triggers.index(trigger, place) + 1
    return place


def _error(error: StepError) -> tuple[str, str, str, str]:
    remark = f"error in {counted(error.runs, 'run')}, {error.recovered:,} recovered"
    return "error", error.pattern or "(no message)", remark, skill_text.error_line(error)


def _deviation(deviation: Deviation) -> tuple[str, str, str, str]:
    act = "stops here" if deviation.trigger is None else f"goes to {deviation.trigger}"
    total = deviation.failures + deviation.successes
    remark = f"{deviation.failures:,} of {counted(total, 'such run')} failed"
    return "deviation", act, remark, skill_text.deviation_line(deviation)


def _fit(text: str, columns: int) -> str:
    """SVG text does not wrap. The font is fixed-width, where a wide character takes two columns."""
    text, used = " ".join(text.split()), 0
    for index, character in enumerate(text):
        used += 2 if unicodedata.east_asian_width(character) in "WF" else 1
        if used > columns:
            return text[: index - 1] + "…"
    return text
