"""Skills as tools: their inputs, which are offered, and the plan or execution that a call gives."""

import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

import anyio
from mcp import MCPError, types

from aiobr_graph.ledger import Ledger
from aiobr_graph.ledger.run import Run
from aiobr_graph.mcp.connections import cause_of
from aiobr_graph.mcp.jsonrpc import step_fields
from aiobr_graph.mcp.replies import (
    REPLY_LENGTH,
    VALUE_LENGTH,
    Reply,
    answer,
    clipped,
    fitting,
    json_of,
    schema_of,
)
from aiobr_graph.mcp.server.compatibility import misfit, route, violation
from aiobr_graph.mcp.server.upstreams import Upstreams
from aiobr_graph.mcp.sessions import Session, named_run
from aiobr_graph.mcp.step_writer import StepWriter
from aiobr_graph.model.errors import AiobrError, NotFoundError, UsageError
from aiobr_graph.model.json_values import as_json
from aiobr_graph.model.skills import Argument, Procedure, Skill
from aiobr_graph.redaction.secrets import REDACTED
from aiobr_graph.skills.wording import argument_line, deviation_line, error_line, record

Status = Literal["done", "failed", "unknown", "skipped", "not_done"]

_JSON_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_MOST_CANDIDATES = 10
_PLANS = "Calls nothing: it returns the steps with their arguments, for you to take."
_ACTS = "Carries out the required steps, once each, and stops at the first error."
_TAG = "skill"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Input:
    """The tool's parameter `name` gives `argument` of the step at `place`."""

    name: str
    place: int
    argument: Argument


@dataclass(frozen=True)
class Bound:
    """The arguments of a step that have a value, and for each that has none, why not."""

    arguments: dict[str, Any] = field(default_factory=dict)
    unbound: dict[str, str] = field(default_factory=dict)


def inputs_of(procedure: Procedure) -> list[Input]:
    """Two steps' arguments of one name are two inputs: equal values would have been bound."""
    inputs: dict[str, Input] = {}
    for place, step in enumerate(procedure.steps, 1):
        if step.optional:
            continue
        for argument in filter(_is_input, step.arguments):
            name = re.sub(r"[^\w.-]", "_", argument.name, flags=re.ASCII)[:56] or "value"
            while name in inputs:
                name = f"{name}_{place}"
            inputs[name] = Input(name, place, argument)
    return list(inputs.values())


def input_schema(procedure: Procedure) -> dict[str, Any]:
    inputs, properties = inputs_of(procedure), {}
    for one in inputs:
        trigger = clipped(procedure.steps[one.place - 1].trigger, 200)
        types = [kind for kind in _JSON_TYPES if kind in one.argument.types]
        schema: dict[str, Any] = {"type": types[0] if len(types) == 1 else types} if types else {}
        if "array" in types:
            # Some models refuse a tool whose array has no `items`.
            schema["items"] = {}
        about = f"For step {one.place}, {trigger}. {clipped(argument_line(one.argument), 300)}"
        properties[one.name] = schema | {"description": about}
    return {
        "type": "object",
        "properties": properties,
        "required": [one.name for one in inputs if one.argument.required],
        "additionalProperties": False,
    }


class Binder:
    """Binds steps in order. Put each result in `results`, by its step's place, as it comes."""

    def __init__(self, procedure: Procedure, given: Mapping[str, Any]) -> None:
        self._procedure = procedure
        self._given = {
            (one.place, one.argument.name): given[one.name]
            for one in inputs_of(procedure)
            if one.name in given
        }
        self._arguments: dict[int, Bound] = {}
        self.results: dict[int, Any] = {}

    def bind(self, place: int) -> Bound:
        bound = Bound()
        for argument in self._procedure.steps[place - 1].arguments:
            values = self._values(place, argument)
            if values is not None and len(values) == 1:
                bound.arguments[argument.name] = values[0]
            elif values:
                some = json_of([clipped(value, 100) for value in values[:_MOST_CANDIDATES]])
                line = argument_line(argument)
                bound.unbound[argument.name] = f"{line} {len(values)} values fit: {some}"
            elif argument.required or (values is None and not _is_input(argument)):
                found = "" if values is None else " No value was found there."
                bound.unbound[argument.name] = argument_line(argument) + found
        self._arguments[place] = bound
        return bound

    def _values(self, place: int, argument: Argument) -> list[Any] | None:
        """What the argument could be, or None if that cannot be told yet."""
        if _is_input(argument):
            key = (place, argument.name)
            return [self._given[key]] if key in self._given else None
        if argument.source == "constant":
            return [argument.value]
        assert argument.step is not None
        if argument.source == "result":
            known = argument.step in self.results
            return argument.candidates(self.results[argument.step]) if known else None
        earlier = self._arguments[argument.step]
        return argument.candidates(earlier.arguments) or (None if earlier.unbound else [])


def _is_input(argument: Argument) -> bool:
    """A redacted constant is an input too: it looked constant only because it was redacted."""
    hidden = argument.source == "constant" and REDACTED in json_of(argument.value)
    return argument.is_input or hidden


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


def _step_report(
    procedure: Procedure, place: int, bound: Bound, status: Status, **outcome: Any
) -> StepReport:
    """`outcome` holds `result` or `error`. The steps share the room of one reply."""
    step = procedure.steps[place - 1]
    room = max(60, min(VALUE_LENGTH, REPLY_LENGTH // 4 // len(procedure.steps)))
    notes = []
    if step.optional:
        notes.append("This step is optional.")
    if step.repeats:
        notes.append("Runs often repeat it.")
    if step.loops_to:
        notes.append(f"Runs often go back to step {step.loops_to}.")
    if status != "done":
        notes += map(error_line, step.errors)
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


class SkillTools:
    """Only a Skill's approved snapshot is ever described or run."""

    def __init__(self, upstreams: Upstreams | None, executor: "Executor | None") -> None:
        self._upstreams, self._executor = upstreams, executor
        self._report_schema = schema_of(SkillReport)
        self._refused: dict[str, str] = {}
        self.skills: Sequence[Skill] = ()

    def update(self, approved: Sequence[Skill]) -> None:
        refused = {}
        for skill in approved:
            if self._upstreams and (reason := misfit(skill.procedure, self._upstreams)):
                refused[skill.slug] = reason
                if reason != self._refused.get(skill.slug):
                    log.warning("the Skill %s is refused: %s", skill.slug, reason)
            elif skill.slug in self._refused:
                log.warning("the Skill %s is offered again", skill.slug)
        self.skills, self._refused = sorted(approved, key=lambda skill: skill.slug), refused

    def listing(self) -> list[types.Tool]:
        return [self._tool(skill) for skill in self.skills if skill.slug not in self._refused]

    def _tool(self, skill: Skill) -> types.Tool:
        procedure, acts = skill.procedure, self._executor is not None
        about = clipped(procedure.description or procedure.name, 1100)
        return types.Tool(
            name=skill.slug,
            title=clipped(procedure.name, 200),
            description=f"{about} {record(procedure)} {_ACTS if acts else _PLANS}",
            input_schema=input_schema(procedure),
            output_schema=self._report_schema,
            annotations=types.ToolAnnotations(
                read_only_hint=not acts,
                destructive_hint=acts,
                idempotent_hint=not acts,
                open_world_hint=acts,
            ),
        )

    async def call(
        self, name: str, given: dict[str, Any], meta: Mapping[str, Any] | None
    ) -> types.CallToolResult:
        skill = next((skill for skill in self.skills if skill.slug == name), None)
        if skill is None:
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {clipped(name, 200)}")
        if name in self._refused:
            raise UsageError(f"nothing was done: {self._refused[name]}")
        if fault := violation(input_schema(skill.procedure), given, whole=True):
            raise UsageError(f"nothing was done: {fault}")
        if self._executor is None:
            return answer(_plan(skill, given))
        report = await self._executor.carry_out(skill, given, meta)
        return answer(report, is_error=report.status == "stopped")


def _plan(skill: Skill, given: Mapping[str, Any]) -> SkillReport:
    procedure, binder = skill.procedure, Binder(skill.procedure, given)
    places = range(1, len(procedure.steps) + 1)
    return SkillReport(
        skill=skill.id,
        status="planned",
        summary=f"Nothing was called. This is what earlier runs did. {record(procedure)}",
        steps=[_step_report(procedure, n, binder.bind(n), "not_done") for n in places],
        warnings=fitting(map(clipped, map(deviation_line, procedure.deviations)), VALUE_LENGTH),
    )


@dataclass(frozen=True)
class _Attempt:
    status: Status
    result: Any = None
    error: str | None = None


class Executor:
    """Carries a Skill out: each required step once, in order, with no retry."""

    def __init__(
        self, ledger: Ledger, upstreams: Upstreams, writer: StepWriter, session: Session
    ) -> None:
        self._ledger, self._upstreams = ledger, upstreams
        self._writer, self._session = writer, session

    async def carry_out(
        self, skill: Skill, given: Mapping[str, Any], meta: Mapping[str, Any] | None
    ) -> SkillReport:
        procedure = skill.procedure
        self._check_inputs(procedure, given)
        joined = named_run(meta) or self._session.current()
        run = await anyio.to_thread.run_sync(self._run, procedure, joined)
        steps = await self._walk(procedure, Binder(procedure, given), run.id)
        stop = next((step for step in steps if step.status not in ("done", "skipped")), None)
        await anyio.to_thread.run_sync(self._writer.wait_until_stored)
        if joined is None:
            # Steps without errors do not show that the goal was met. The caller may know.
            outcome = "failure" if stop and stop.status == "failed" else "unknown"
            with suppress(AiobrError):
                await anyio.to_thread.run_sync(run.finish, outcome)
        return SkillReport(
            skill=skill.id,
            status="stopped" if stop else "completed",
            summary=_summary(steps, stop),
            run=run.id,
            steps=steps,
        )

    def _run(self, procedure: Procedure, joined: str | None) -> Run:
        return self._ledger.run(None if joined else procedure.name, id=joined, tags=[_TAG])

    def _check_inputs(self, procedure: Procedure, given: Mapping[str, Any]) -> None:
        """A value that the last step would refuse is better refused before the first."""
        binder = Binder(procedure, given)
        for place, step in enumerate(procedure.steps, 1):
            arguments = binder.bind(place).arguments
            if not step.optional:
                server, tool = route(self._upstreams, step.trigger)
                if fault := violation(server.tools[tool], arguments, whole=False):
                    raise UsageError(f"nothing was done: step {place} would refuse {fault}")

    async def _walk(self, procedure: Procedure, binder: Binder, run: str) -> list[StepReport]:
        reports, stopped = [], False
        for place, step in enumerate(procedure.steps, 1):
            bound = binder.bind(place)
            attempt = _Attempt("not_done" if stopped else "skipped")
            if not stopped and not step.optional:
                attempt = await self._take(step.trigger, bound, run)
                stopped = attempt.status != "done"
                if not stopped:
                    binder.results[place] = as_json(attempt.result)
            outcome = {"result": as_json(attempt.result), "error": attempt.error}
            reports.append(_step_report(procedure, place, bound, attempt.status, **outcome))
        return reports

    async def _take(self, trigger: str, bound: Bound, run: str) -> _Attempt:
        if bound.unbound:
            return _Attempt("not_done", error=f"{', '.join(bound.unbound)} has no single value")
        try:
            server, tool = route(self._upstreams, trigger)
        except NotFoundError as error:
            return _Attempt("not_done", error=str(error))
        if fault := violation(server.tools[tool], bound.arguments, whole=True):
            return _Attempt("not_done", error=f"the tool would refuse this: {fault}")
        started_at, seconds = datetime.now(UTC), self._upstreams.timeout
        fields: dict[str, Any] = {"status": "cancelled"}
        try:
            fields = step_fields(await server.call(tool, bound.arguments, seconds))
            return _Attempt("failed" if "error" in fields else "done", **fields)
        except Exception as error:
            late = isinstance(error, TimeoutError)
            cause = f"no reply within {seconds:g} seconds" if late else cause_of(error)
            fields = {"status": "unknown", "error": cause}
            return _Attempt("unknown", error=cause)
        finally:
            fields = {**fields, "started_at": started_at, "ended_at": datetime.now(UTC)}
            self._writer.record(run, None, trigger, arguments=bound.arguments, **fields)


def _summary(steps: list[StepReport], stop: StepReport | None) -> str:
    sentences = []
    if stop:
        sentences.append(f"Stopped at step {stop.position}: {clipped(stop.error, 300)}.")
        if stop.status == "unknown":
            sentences.append("It may have had its effect: check before repeating it.")
    for status, heading in (("done", "Done"), ("skipped", "Skipped"), ("not_done", "Not done")):
        if places := [str(step.position) for step in steps if step.status == status]:
            noun = "steps" if len(places) > 1 else "step"
            sentences.append(f"{heading}: {noun} {', '.join(places)}.")
    return " ".join([*sentences, "Nothing was retried or undone."] if stop else sentences)
