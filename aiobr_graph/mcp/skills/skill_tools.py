"""Which Skills are offered as tools, and what a call to one does."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from mcp import MCPError, types

from aiobr_graph.mcp.skills.binding import Binder, input_schema
from aiobr_graph.mcp.skills.compatibility import misfit, violation
from aiobr_graph.mcp.skills.execution import Executor
from aiobr_graph.mcp.skills.skill_outputs import SkillReport, step_report
from aiobr_graph.mcp.skills.upstreams import Upstreams
from aiobr_graph.mcp.tool_results import answer, schema_of
from aiobr_graph.mcp.truncation import VALUE_LENGTH, clipped, fitting
from aiobr_graph.model.errors import UsageError
from aiobr_graph.model.skills import Skill
from aiobr_graph.skills.wording import deviation_line, record

_PLANS = "Calls nothing: it returns the steps with their arguments, for you to take."
_ACTS = "Carries out the required steps, once each, and stops at the first error."

log = logging.getLogger(__name__)


class Offers:
    """Only a Skill's approved snapshot is ever described or run."""

    def __init__(self, upstreams: Upstreams | None, executor: Executor | None) -> None:
        self._upstreams, self._executor = upstreams, executor
        self._report_schema = schema_of(SkillReport)
        self._refused: dict[str, str] = {}
        self.skills: Sequence[Skill] = ()

    def update(self, approved: Sequence[Skill]) -> None:
        refused = {}
        for skill in approved if self._upstreams is not None else ():
            assert self._upstreams is not None
            if reason := misfit(skill.procedure, self._upstreams):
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
        steps=[step_report(procedure, n, binder.bind(n), "not_done") for n in places],
        warnings=fitting(map(clipped, map(deviation_line, procedure.deviations)), VALUE_LENGTH),
    )
