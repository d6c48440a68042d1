"""What a hook does at each moment of a session."""

from __future__ import annotations

import json
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aiobr_graph.advice import sessions
from aiobr_graph.advice.adviser import Fields, HookAdviser
from aiobr_graph.hooks.agents import Agent, Payload, call_in, step_in
from aiobr_graph.hooks.session import LONG_LOG_BYTES, Session
from aiobr_graph.model.errors import AiobrError, UnreadableError
from aiobr_graph.state_folder import State

if TYPE_CHECKING:
    from aiobr_graph.redaction import secrets

Reply = dict[str, Any] | None

BEHIND = "--behind"
_LOCK_WAIT_SECONDS = 0.25
_NAMING_THE_SESSION = ("hook_event_name", "session_id", "agent_id", "transcript_path")


def catch_up(agent: Agent, payload: Payload, state: State) -> None:
    """What a hook has left to a process that nobody waits for."""
    with closing(HookAdviser(state.ledger, _LOCK_WAIT_SECONDS)) as adviser:
        _Hook(agent, payload, state, adviser).session.catch_up()


def respond(agent: Agent, payload: Payload, state: State) -> Reply:
    """What to print, if anything."""
    event, session = payload.get("hook_event_name"), payload.get("session_id")
    if not (isinstance(event, str) and isinstance(session, str)):
        raise UnreadableError("the input lacks hook_event_name or session_id")
    moment = agent.events.get(event)
    if moment is None:
        return None
    if moment not in ("before", "after"):
        import aiobr_graph.learner as learner

        # Before the ledger is touched, so that a session which meets trouble is recorded later.
        logs = (payload.get(key) for key in ("transcript_path", "agent_transcript_path"))
        own = [
            learner.watch(state, log, agent.format, agent.run_id(session))
            for log in logs
            if isinstance(log, str) and log
        ]
        with suppress(OSError):
            state.file("seen", agent.name).touch()
        if moment in ("pause", "end") or (moment == "start" and learner.has_work(state, but=own)):
            learner.start_for_hooks(state, thorough=moment != "pause")
        if moment == "pause" and _size_of(_log_of(agent, payload)) <= LONG_LOG_BYTES:
            return None
    with closing(HookAdviser(state.ledger, _LOCK_WAIT_SECONDS)) as adviser:
        reply: Reply = getattr(_Hook(agent, payload, state, adviser), moment)()
        return reply


def _log_of(agent: Agent, payload: Payload) -> Path:
    log, subagent = Path(str(payload.get("transcript_path") or "")), payload.get("agent_id")
    if subagent and agent.name == "claude-code":
        return log.parent / log.stem / "subagents" / f"agent-{subagent}.jsonl"
    return log


def _size_of(log: Path) -> int:
    with suppress(OSError, ValueError):
        return log.stat().st_size if log.is_file() else 0
    return 0


class _Hook:
    """It is also its session's `Log`."""

    def __init__(self, agent: Agent, payload: Payload, state: State, adviser: HookAdviser) -> None:
        self._agent, self._payload, self._adviser = agent, payload, adviser
        self._state = state
        self._event: str = payload["hook_event_name"]
        self._subagent = str(payload.get("agent_id") or "")
        self.session = Session(adviser.folder, self, payload["session_id"], self._subagent)

    def start(self) -> Reply:
        from aiobr_graph.ledger import Ledger

        source = self._payload.get("source")
        self._begin(fresh=source in ("startup", "clear"))
        if source in ("compact", "clear"):
            self.session.forget_what_was_told()
        with Ledger.open_briefly(self._state.ledger, _LOCK_WAIT_SECONDS) as ledger:
            # A session that is taken up again may have made its mistakes before it was told.
            run = self._agent.run_id(self._payload["session_id"])
            is_new = source not in ("resume", "compact")
            text = ledger.brief(hurried=True, session=run if is_new else None)
        return self._say(text) if text and self.session.is_news("brief") else None

    def prompt(self) -> None:
        self._begin()
        if isinstance(prompt := self._payload.get("prompt"), str):
            self.session.add(self._redacted({"cue": prompt}))

    def before(self) -> Reply:
        self._begin()
        call = call_in(self._agent.name, self._payload)
        text, refuses = self._adviser.before(call, self.session)
        if refuses:
            return self._agent.refusal(self._event, text)
        if text and not self._agent.hears_before_a_call:
            self.session.hold(call, text)
            return None
        return self._say(text)

    def after(self) -> Reply:
        self._begin()
        # A result is made into text, after which no key would tell that a value is a secret.
        response = self._redactor.json(self._payload.get("tool_response"))
        step = step_in(self._agent.name, self._payload | {"tool_response": response})
        held = self.session.release(step)
        step = self._redacted(step)
        self.session.add(step)
        fix = self._adviser.after(step, self.session)
        return self._say("\n".join(filter(None, [held, fix])))

    def pause(self) -> None:
        """A long session's past is then at hand when it resumes."""
        self._begin()

    def end(self) -> None:
        self.session.end()

    def _say(self, text: str) -> Reply:
        return self._agent.context(self._event, text) if text else None

    def _begin(self, *, fresh: bool = False) -> None:
        """A session that was resumed, or began without hooks, has its past in its log."""
        self.session.begin(self._is_erased, fresh=fresh)

    def _is_erased(self) -> bool:
        session = self._agent.run_id(self._payload["session_id"])
        ids = [session, f"{session}/{self._subagent}", self._agent.run_id(self._subagent)]
        return bool(sessions.erased_sessions(self._adviser, ids))

    def size(self) -> int:
        return _size_of(_log_of(self._agent, self._payload))

    def past(self, after: int = 0) -> list[Fields] | None:
        if not self.size():
            return []
        with suppress(AiobrError, OSError):
            log = _log_of(self._agent, self._payload)
            past = sessions.history_in(self._adviser, log, self._agent.format, after)
            return list(map(self._redacted, past))
        return None

    def catch_up_behind(self, wait: float = 0) -> None:
        from subprocess import PIPE, TimeoutExpired

        from aiobr_graph.processes import start_module

        words = self._agent.name, "--ledger", str(self._state.ledger), BEHIND
        told = json.dumps({key: self._payload.get(key) for key in _NAMING_THE_SESSION})
        with suppress(OSError, TimeoutExpired):
            process = start_module("aiobr_graph.hooks", *words, stdin=PIPE, start_new_session=True)
            assert process.stdin
            with process.stdin:
                process.stdin.write(told.encode())
            process.wait(wait)

    def _redacted(self, fields: Fields) -> Fields:
        """As the ledger would store them: what was said and what went wrong stay text."""
        hide = {"arguments": self._redactor.reported, "result": self._redactor.reported}
        return {
            k: v if k == "status" else hide.get(k, self._redactor.text)(v)
            for k, v in fields.items()
        }

    @cached_property
    def _redactor(self) -> secrets.Redactor:
        from aiobr_graph.redaction import secrets

        return secrets.Redactor(**self._adviser.summary()["redaction"])
