"""What a Skill's tool gives back."""

from typing import Any, Literal

from aiobr_graph.mcp.skills.binding import Bound
from aiobr_graph.mcp.tool_results import Reply
from aiobr_graph.mcp.truncation import REPLY_LENGTH, VALUE_LENGTH, clipped, fitting
from aiobr_graph.model.skills import Procedure
from aiobr_graph.skills.wording import error_line

Status = Literal["done", "failed", "unknown", "skipped", "not_done"]


class StepReport(Reply):
    position: int
    trigger: str
    status: Status
    """unknown: it was sent and got no reply, so it may have had its effect."""
    arguments: Any
    unbound: dict[str, str] | None = None
    """Where each argument that has no value yet comes from."""
    result: Any = None
    error: str | None = None
    notes: list[str] | None = None


class SkillReport(Reply):
    skill: str
    status: Literal["planned", "completed", "stopped"]
    """planned: nothing was called, and the steps are yours to take."""
    summary: str
    run: str | None = None
    steps: list[StepReport]
    warnings: list[str] | None = None


def step_report(
    procedure: Procedure, place: int, bound: Bound, status: Status, **outcome: Any
) -> StepReport:
    """`outcome` holds `result` or `error`. The steps share the room of one reply."""
    step = procedure.steps[place - 1]
    room = max(60, min(VALUE_LENGTH, REPLY_LENGTH // 4 // len(procedure.steps)))
    notes = ["This step is optional."] * step.optional + ["Runs often repeat it."] * step.repeats
    notes += [f"Runs often go back to step {step.loops_to}."] * bool(step.loops_to)
    notes += map(error_line, step.errors if status != "done" else ())
    unbound = ((clipped(name, 100), clipped(why, room)) for name, why in bound.unbound.items())
    return StepReport(
        position=place,
        trigger=clipped(step.trigger, 200),
        status=status,
        arguments=clipped(bound.arguments, room),
        unbound=dict(fitting(unbound, room)) or None,
        notes=fitting((clipped(note, room) for note in notes), room) or None,
        **{name: clipped(value, room) for name, value in outcome.items()},
    )
