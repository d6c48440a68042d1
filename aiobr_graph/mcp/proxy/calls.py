"""Following a connection's messages, to turn each tool call into one step."""

import os
import threading
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from aiobr_graph.advice.adviser import Notice
from aiobr_graph.mcp.jsonrpc import Message, key_of, member, step_fields, trigger_of
from aiobr_graph.mcp.sessions import CALL_SCOPE_KEY, SCOPE_KEY, Session, named_run
from aiobr_graph.mcp.step_writer import StepWriter
from aiobr_graph.model.errors import UsageError
from aiobr_graph.model.runs import Transition
from aiobr_graph.text.names import scope_name

_CLIENT_KEY = "io.modelcontextprotocol/clientInfo"
_MAX_PAUSED = 1000


@dataclass
class Call:
    run: str
    agent: str | None
    trigger: str
    arguments: Any
    started_at: datetime
    group: str | None = None
    state: Any = None
    failure: str | None = None
    warning: Notice = field(default_factory=Notice)


@dataclass(frozen=True)
class Answered:
    """A request that got its reply. `stored` and `call` are set if that ended a tool call."""

    request: Message
    stored: Future[Transition | None] | None = None
    call: Call | None = None


class Calls:
    """A call ends at its reply, unless that asks for input or hands out a task."""

    def __init__(self, server: str, session: Session, writer: StepWriter) -> None:
        self._server, self._session, self._writer = server, session, writer
        self._lock = threading.Lock()
        self._agent: str | None = None
        self._requests: dict[Any, Message] = {}
        self._running: dict[Any, Call] = {}
        self._paused: list[Call] = []
        self._tasks: dict[Any, Call] = {}

    @property
    def expects_reply(self) -> bool:
        return bool(self._requests or self._tasks)

    def asked(self, message: Message) -> Call | None:
        """Note a client's message before the server sees it. Returns the call that it begins."""
        method, key = message.get("method"), key_of(message.get("id"))
        params = member(message, "params")
        with self._lock:
            if method == "notifications/cancelled":
                self._cancel(key_of(params.get("requestId")), params.get("reason"))
            elif method is not None and key is not None:
                self._requests[key] = message
                client = member(params, "clientInfo") or member(params, "_meta", _CLIENT_KEY)
                if isinstance(client.get("name"), str) and client["name"].strip():
                    self._agent = client["name"]
                if method == "tools/call" and isinstance(params.get("name"), str):
                    self._end_failed_tasks()
                    resumed = self._resumed(params)
                    self._running[key] = resumed or self._begun(params)
                    return None if resumed else self._running[key]
        return None

    def withdraw(self, request: Message, reason: str) -> None:
        """The server will never see this request."""
        with self._lock:
            self._cancel(key_of(request.get("id")), reason)

    def answered(self, message: Message) -> Answered | None:
        """Note a message from the server, before the client can act on it."""
        if "method" in message:
            if message["method"] in ("notifications/tasks", "notifications/tasks/status"):
                with self._lock:
                    self._note_task(member(message, "params"))
            return None
        key = key_of(message.get("id"))
        with self._lock:
            request = self._requests.pop(key, None)
            if request is None:
                return None
            if call := self._running.pop(key, None):
                stored = self._reply(call, message)
                return Answered(request, stored, call if stored else None)
            self._follow_task(request, message)
            return Answered(request)

    def abandon(self, status: str, reason: str) -> list[Any]:
        """End every call that is still open, and give the ids that await a reply."""
        with self._lock:
            for call in self._paused:
                self._end(call, status="cancelled", error="the input it asked for never came")
            self._end_failed_tasks()
            for call in self._tasks.values():
                self._end(call, status="unknown")
            for call in self._running.values():
                self._end(call, status=status, error=reason)
            ids = [request["id"] for request in self._requests.values()]
            self._paused, self._tasks, self._running, self._requests = [], {}, {}, {}
            return ids

    def _begun(self, params: Message) -> Call:
        run = named_run(member(params, "_meta")) or self._session.join()
        trigger = trigger_of(self._server, params["name"])
        call = Call(run, self._agent, trigger, params.get("arguments"), datetime.now(UTC))
        beside = next((other for other in self._running.values() if other.run == run), None)
        if beside:
            call.group = beside.group = beside.group or os.urandom(6).hex()
        return call

    def _resumed(self, params: Message) -> Call | None:
        if params.get("inputResponses") is None and params.get("requestState") is None:
            return None
        trigger = trigger_of(self._server, params["name"])
        again = (trigger, params.get("arguments"), params.get("requestState"))
        run = named_run(member(params, "_meta"))
        like = [c for c in self._paused if (c.trigger, c.arguments, c.state) == again]
        # A later round may be in a trace of its own, so the run only breaks a tie.
        call = min(like, key=lambda call: call.run != run, default=None)
        self._paused = [other for other in self._paused if other is not call]
        return call

    def _reply(self, call: Call, reply: Message) -> Future[Transition | None] | None:
        result = member(reply, "result")
        # A ledger's own server tells whose memories its calls hold.
        meta, own = member(result, "_meta"), None
        with suppress(UsageError):
            self._session.own_scope = self._session.own_scope or scope_name(meta.get(SCOPE_KEY))
            own = scope_name(meta.get(CALL_SCOPE_KEY))
        kind = result.get("resultType")
        state = result if kind == "task" else member(result, "task")
        task = key_of(state.get("taskId"))
        if kind == "input_required":
            call.state = result.get("requestState")
            self._paused.append(call)
            if len(self._paused) > _MAX_PAUSED:
                self._end(self._paused.pop(0), status="cancelled")
        elif task is not None:
            self._tasks[task] = call
            self._note_task(state)
        else:
            return self._end(call, scope=own, **step_fields(reply))
        return None

    def _follow_task(self, request: Message, reply: Message) -> None:
        task, result = key_of(member(request, "params").get("taskId")), member(reply, "result")
        method = request["method"]
        if method == "tasks/list" and isinstance(result.get("tasks"), list):
            for state in result["tasks"]:
                self._note_task(member(state))
        elif task not in self._tasks:
            return
        elif method == "tasks/result":
            self._end(self._tasks.pop(task), **step_fields(reply))
        elif method == "tasks/cancel" and "result" in reply:
            self._end(self._tasks.pop(task), status="cancelled")
        elif method == "tasks/get":
            self._note_task({**result, "taskId": task})

    def _note_task(self, state: Message) -> None:
        task = key_of(state.get("taskId"))
        if task not in self._tasks:
            return
        if state.get("status") == "cancelled":
            self._end(self._tasks.pop(task), status="cancelled")
        elif state.get("result") or state.get("error"):
            self._end(self._tasks.pop(task), **step_fields(state))
        elif state.get("status") == "failed":
            # The client may yet fetch the result, which says more.
            self._tasks[task].failure = str(state.get("statusMessage") or "the task failed")

    def _end_failed_tasks(self) -> None:
        for task, call in list(self._tasks.items()):
            if call.failure:
                self._end(self._tasks.pop(task), error=call.failure)

    def _cancel(self, key: Any, reason: Any) -> None:
        self._requests.pop(key, None)
        if call := self._running.pop(key, None):
            self._end(call, status="cancelled", error=reason if isinstance(reason, str) else None)

    def _end(self, call: Call, **fields: Any) -> Future[Transition | None]:
        self._session.touch(call.run)
        return self._writer.record(
            call.run,
            call.agent,
            call.trigger,
            arguments=call.arguments,
            parallel_group=call.group,
            started_at=call.started_at,
            ended_at=datetime.now(UTC),
            **fields,
        )
