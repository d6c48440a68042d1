"""Carrying a Skill out: each required step once, in order, and never a second time."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import anyio

from aiobr_graph.ledger import Ledger
from aiobr_graph.ledger.run import Run
from aiobr_graph.mcp.connections import cause_of
from aiobr_graph.mcp.jsonrpc import step_fields
from aiobr_graph.mcp.recorder import Recorder
from aiobr_graph.mcp.sessions import Session, named_run
from aiobr_graph.mcp.skills.binding import Binder, Bound
from aiobr_graph.mcp.skills.compatibility import route, violation
from aiobr_graph.mcp.skills.skill_outputs import SkillReport, Status, StepReport, step_report
from aiobr_graph.mcp.skills.upstreams import Upstreams
from aiobr_graph.mcp.truncation import clipped
from aiobr_graph.model.errors import AiobrError, NotFoundError, UsageError
from aiobr_graph.model.json_values import as_json
from aiobr_graph.model.skills import Procedure, Skill

_TAG = "skill"


@dataclass(frozen=True)
class _Attempt:
    status: Status
    result: Any = None
    error: str | None = None


class Executor:
    def __init__(
        self, ledger: Ledger, upstreams: Upstreams, recorder: Recorder, session: Session
    ) -> None:
        self._ledger, self._upstreams = ledger, upstreams
        self._recorder, self._session = recorder, session

    async def carry_out(
        self, skill: Skill, given: Mapping[str, Any], meta: Mapping[str, Any] | None
    ) -> SkillReport:
        procedure = skill.procedure
        self._check_inputs(procedure, given)
        joined = named_run(meta) or self._session.current()
        run = await anyio.to_thread.run_sync(self._run, procedure, joined)
        steps = await self._walk(procedure, Binder(procedure, given), run.id)
        stop = next((step for step in steps if step.status not in ("done", "skipped")), None)
        await anyio.to_thread.run_sync(self._recorder.settle)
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
            reports.append(step_report(procedure, place, bound, attempt.status, **outcome))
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
            self._recorder.record(run, None, trigger, arguments=bound.arguments, **fields)


def _summary(steps: list[StepReport], stop: StepReport | None) -> str:
    sentences = []
    if stop:
        doubt = " It may have had its effect: check before repeating it."
        cause = f"Stopped at step {stop.position}: {clipped(stop.error, 300)}."
        sentences.append(cause + doubt * (stop.status == "unknown"))
    for status, heading in (("done", "Done"), ("skipped", "Skipped"), ("not_done", "Not done")):
        if places := [str(step.position) for step in steps if step.status == status]:
            sentences.append(f"{heading}: step{'s' * (len(places) > 1)} {', '.join(places)}.")
    return " ".join([*sentences, "Nothing was retried or undone."] if stop else sentences)
