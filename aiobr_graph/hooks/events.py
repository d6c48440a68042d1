"""What a hook does at each moment of a session."""

from __future__ import annotations

from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from aiobr_graph.hooks.agents import Agent
from aiobr_graph.hooks.payloads import Fields, Payload, call_in, step_in
from aiobr_graph.hooks.session import Session
from aiobr_graph.hooks.snapshot import Snapshot
from aiobr_graph.hooks.state import State, stamp_of
from aiobr_graph.lazy import lazy_imports
from aiobr_graph.model.errors import AiobrError, UnreadableError

with lazy_imports():
    from aiobr_graph.hooks import brief, learning, screening
    from aiobr_graph.ledger import for_hooks
    from aiobr_graph.model import runs
    from aiobr_graph.text import error_kinds, notice_text, secrets, shell

Reply = dict[str, Any] | None


def respond(agent: Agent, payload: Payload, state: State) -> Reply:
    """What to print, if anything."""
    event, session = payload.get("hook_event_name"), payload.get("session_id")
    if not (isinstance(event, str) and isinstance(session, str)):
        raise UnreadableError("the input lacks hook_event_name or session_id")
    moment = agent.events.get(event)
    if moment is None:
        return None
    if moment not in ("before", "after"):
        # Before the ledger is touched, so that a session which meets trouble is recorded later.
        logs = (payload.get(key) for key in ("transcript_path", "agent_transcript_path"))
        own = [
            learning.watch(state, agent, log, session)
            for log in logs
            if isinstance(log, str) and log
        ]
        with suppress(OSError):
            state.file("seen", agent.name).touch()
        if moment in ("pause", "end") or (moment == "start" and learning.waiting(state, but=own)):
            learning.start(state)
        if moment == "pause":
            return None
    with closing(Snapshot(state)) as snapshot:
        reply: Reply = getattr(_Hook(agent, payload, snapshot), moment)()
        return reply


class _Hook:
    def __init__(self, agent: Agent, payload: Payload, snapshot: Snapshot) -> None:
        self._agent, self._payload, self._snapshot = agent, payload, snapshot
        self._event: str = payload["hook_event_name"]
        self._subagent = str(payload.get("agent_id") or "")
        self._session = Session(snapshot.folder, self._past, payload["session_id"], self._subagent)

    def start(self) -> Reply:
        source = self._payload.get("source")
        self._catch_up(fresh=source in ("startup", "clear"))
        if source in ("compact", "clear"):
            self._session.forget_what_was_told()
        text = brief.brief(self._snapshot.ledger)
        return self._say(text) if text and self._session.is_news("brief") else None

    def prompt(self) -> None:
        self._catch_up()
        if isinstance(prompt := self._payload.get("prompt"), str):
            self._session.add(self._redacted({"cue": prompt}))

    def before(self) -> Reply:
        self._catch_up()
        call, session = call_in(self._agent.name, self._payload), self._session
        suspects = [
            guard
            for guard in self._snapshot.guards
            if (guard["refuses"] or not session.has_heard(guard["id"]))
            # With part of the run missing, all would seem never to have been seen.
            and (not guard["recalls"] or session.is_whole)
            and screening.may_break(guard, call, session.failures)
        ]
        if not suspects:
            return None
        history = session.history() if any(guard["recalls"] for guard in suspects) else []
        goal, (*steps, step) = _steps([*history, call])
        found = self._snapshot.ledger.check(step, goal=goal, steps=steps)
        found = [each for each in found if any(each.guard == guard["id"] for guard in suspects)]
        if refusing := [each for each in found if each.refuses]:
            return self._agent.refusal(self._event, notice_text.refusal(refusing))
        text = notice_text.warning([each for each in found if session.is_news(each.guard)])
        if text and not self._agent.hears_before_a_call:
            session.hold(call, text)
            return None
        return self._say(text)

    def after(self) -> Reply:
        self._catch_up()
        # A result is made into text, after which no key would tell that a value is a secret.
        response = self._redactor.json(self._payload.get("tool_response"))
        step = step_in(self._agent.name, self._payload | {"tool_response": response})
        held = self._session.release(step)
        step = self._redacted(step)
        self._session.add(step)
        lesson = self._lesson(step)
        fix = lesson and self._session.is_news(lesson["id"]) and notice_text.fix(lesson["content"])
        return self._say("\n".join(filter(None, [held, fix or ""])))

    def end(self) -> None:
        self._session.end()

    def _say(self, text: str) -> Reply:
        return self._agent.context(self._event, text) if text else None

    def _lesson(self, step: Fields) -> dict[str, Any] | None:
        """As `Ledger.lesson_for` finds it. Without an exit code, a known error is a failure."""
        error = {"error": step.get("error"), "unknown": step.get("result")}.get(step["status"])
        lessons = [each for each in self._snapshot.lessons if each["trigger"] == step["trigger"]]
        if not (error and lessons):
            return None
        is_shell = shell.script_of(step["trigger"], step["arguments"]) is not None
        kind = error_kinds.error_kind(error, _strings(step["arguments"]), shell=is_shell)
        return next((each for each in lessons if kind and each["kind"] == kind.lower()), None)

    def _catch_up(self, *, fresh: bool = False) -> None:
        """A session that was resumed, or began without hooks, has its past in its log."""
        self._session.begin(self._is_erased, fresh=fresh)

    def _is_erased(self) -> bool:
        session = self._agent.run_id(self._payload["session_id"])
        ids = [session, f"{session}/{self._subagent}", self._agent.run_id(self._subagent)]
        return bool(for_hooks.erased_runs(self._snapshot.ledger, ids))

    def _past(self) -> list[Fields] | None:
        """None if the log cannot be read."""
        log = Path(str(self._payload.get("transcript_path") or ""))
        if self._subagent and self._agent.name == "claude-code":
            log = log.parent / log.stem / "subagents" / f"agent-{self._subagent}.jsonl"
        if not (log.is_file() and stamp_of(log)):
            return []
        with suppress(AiobrError):
            past = for_hooks.history_in(self._snapshot.ledger, log, self._agent.format)
            return list(map(self._redacted, past))
        return None

    def _redacted(self, fields: Fields) -> Fields:
        """As the ledger would store them: what was said and what went wrong stay text."""
        hide = {"arguments": self._redactor.reported, "result": self._redactor.reported}
        return {
            k: v if k == "status" else hide.get(k, self._redactor.text)(v)
            for k, v in fields.items()
        }

    @cached_property
    def _redactor(self) -> secrets.Redactor:
        return secrets.Redactor(**self._snapshot.redaction)


def _steps(lines: list[Fields]) -> tuple[str | None, list[runs.Step]]:
    """The first thing that the user said, and each step with what they said before it."""
    goal, steps = None, []
    cues: list[str] = []
    for line in lines:
        if "trigger" in line:
            steps.append(runs.Step(**line, cue="\n\n".join(cues) or None))
            cues = []
        elif cue := line.get("cue"):
            goal, cues = goal or cue, [*cues, cue]
    return goal, steps


def _strings(value: Any) -> set[str]:
    members = value.values() if isinstance(value, dict) else value if type(value) is list else ()
    return {value} if isinstance(value, str) else {s for each in members for s in _strings(each)}
