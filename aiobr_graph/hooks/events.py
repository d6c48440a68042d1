"""What a hook does at each moment of a session."""

from __future__ import annotations

from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aiobr_graph.advice import sessions
from aiobr_graph.advice.adviser import Fields, HookAdviser
from aiobr_graph.advice.cache import stamp_of
from aiobr_graph.hooks.agents import Agent, Payload, call_in, step_in
from aiobr_graph.hooks.session import Session
from aiobr_graph.model.errors import AiobrError, UnreadableError
from aiobr_graph.state_folder import State

if TYPE_CHECKING:
    from aiobr_graph.redaction import secrets

Reply = dict[str, Any] | None

_LOCK_WAIT_SECONDS = 0.25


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
        if moment in ("pause", "end") or (moment == "start" and learner.waiting(state, but=own)):
            learner.start(str(state.ledger))
        if moment == "pause":
            return None
    with closing(HookAdviser(state.ledger, _LOCK_WAIT_SECONDS)) as adviser:
        reply: Reply = getattr(_Hook(agent, payload, state, adviser), moment)()
        return reply


class _Hook:
    def __init__(self, agent: Agent, payload: Payload, state: State, adviser: HookAdviser) -> None:
        self._agent, self._payload, self._adviser = agent, payload, adviser
        self._state = state
        self._event: str = payload["hook_event_name"]
        self._subagent = str(payload.get("agent_id") or "")
        self._session = Session(adviser.folder, self._past, payload["session_id"], self._subagent)

    def start(self) -> Reply:
        from aiobr_graph.ledger import Ledger

        source = self._payload.get("source")
        self._catch_up(fresh=source in ("startup", "clear"))
        if source in ("compact", "clear"):
            self._session.forget_what_was_told()
        with Ledger.open_briefly(self._state.ledger, _LOCK_WAIT_SECONDS) as ledger:
            # A session that is taken up again may have made its mistakes before it was told.
            run = self._agent.run_id(self._payload["session_id"])
            is_new = source not in ("resume", "compact")
            text = ledger.brief(hurried=True, session=run if is_new else None)
        return self._say(text) if text and self._session.is_news("brief") else None

    def prompt(self) -> None:
        self._catch_up()
        if isinstance(prompt := self._payload.get("prompt"), str):
            self._session.add(self._redacted({"cue": prompt}))

    def before(self) -> Reply:
        self._catch_up()
        call = call_in(self._agent.name, self._payload)
        text, refuses = self._adviser.before(call, self._session)
        if refuses:
            return self._agent.refusal(self._event, text)
        if text and not self._agent.hears_before_a_call:
            self._session.hold(call, text)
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
        fix = self._adviser.after(step, self._session)
        return self._say("\n".join(filter(None, [held, fix])))

    def end(self) -> None:
        self._session.end()

    def _say(self, text: str) -> Reply:
        return self._agent.context(self._event, text) if text else None

    def _catch_up(self, *, fresh: bool = False) -> None:
        """A session that was resumed, or began without hooks, has its past in its log."""
        self._session.begin(self._is_erased, fresh=fresh)

    def _is_erased(self) -> bool:
        session = self._agent.run_id(self._payload["session_id"])
        ids = [session, f"{session}/{self._subagent}", self._agent.run_id(self._subagent)]
        return bool(sessions.erased_sessions(self._adviser, ids))

    def _past(self) -> list[Fields] | None:
        """None if the log cannot be read."""
        log = Path(str(self._payload.get("transcript_path") or ""))
        if self._subagent and self._agent.name == "claude-code":
            log = log.parent / log.stem / "subagents" / f"agent-{self._subagent}.jsonl"
        if not (log.is_file() and stamp_of(log)):
            return []
        with suppress(AiobrError):
            past = sessions.history_in(self._adviser, log, self._agent.format)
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
        from aiobr_graph.redaction import secrets

        return secrets.Redactor(**self._adviser.summary()["redaction"])
