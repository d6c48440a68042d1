"""Reading AutoGen's stream, in which the messages of nested agents are mixed with the rest."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from autogen_agentchat.messages import (
    BaseAgentEvent,
    BaseChatMessage,
    CodeExecutionEvent,
    CodeGenerationEvent,
    ThoughtEvent,
    ToolCallExecutionEvent,
    ToolCallRequestEvent,
    ToolCallSummaryMessage,
    UserInputRequestedEvent,
)
from autogen_core import FunctionCall

from aiobr_graph.adapters.live_run import Call, LiveRun, new_group
from aiobr_graph.adapters.model_tools import is_advice
from aiobr_graph.ledger import Ledger

Message = BaseAgentEvent | BaseChatMessage


@dataclass
class _Request:
    """A call without its result. With a `task`, it may be running an agent or a team."""

    asked: FunctionCall
    call: Call | None
    task: str | None
    delegate: "Conversation | None" = None
    taken: bool = False


class Conversation:
    """The messages of one agent or team, as they make one run."""

    def __init__(self, ledger: Ledger, run: LiveRun, new_run: Callable[[LiveRun], LiveRun]) -> None:
        self.run = run
        self._ledger, self._new_run = ledger, new_run
        self._requests: dict[str, list[_Request]] = {}
        self._code: dict[str, Call] = {}
        self._members: set[str] = set()
        self._people = {"user"}

    def take(self, message: Message) -> None:
        if message.source not in self._members and (delegations := self._delegations()):
            # A nested agent's stream begins with its task, which the call has already told.
            if message.source != "user":
                self._delegate(delegations, message.source).take(message)
            return
        if message.source != "user":
            self._members.add(message.source)
        if usage := message.models_usage:
            self.run.spend(usage.prompt_tokens + usage.completion_tokens)
        self._record(message)

    def _record(self, message: Message) -> None:
        run, source = self.run, message.source
        if isinstance(message, ToolCallRequestEvent):
            self._request(message)
        elif isinstance(message, ToolCallExecutionEvent):
            self._answer(message)
        elif isinstance(message, CodeGenerationEvent) and message.code_blocks:
            self._code[source] = run.expect("execute_code", {"blocks": message.code_blocks})
        elif isinstance(message, CodeExecutionEvent):
            call = self._code.pop(source, None) or run.expect("execute_code", None)
            output, status = message.result.output, message.result.exit_code
            error = (output or f"exit code {status}") if status else None
            run.complete(call, None if status else output, error=error)
        elif isinstance(message, UserInputRequestedEvent):
            self._people.add(source)
        elif isinstance(message, ThoughtEvent):
            run.said(message.content)
        elif isinstance(message, BaseChatMessage) and source in self._people:
            run.cue(message.to_text())
        elif isinstance(message, BaseChatMessage):
            run.said(None if isinstance(message, ToolCallSummaryMessage) else message.to_text())

    def _request(self, event: ToolCallRequestEvent) -> None:
        steps = [asked for asked in event.content if not is_advice(self._ledger, asked.name)]
        group = new_group() if len(steps) > 1 else None
        requests = self._requests.setdefault(event.source, [])
        for asked in event.content:
            call = self.run.expect(asked.name, asked.arguments, group) if asked in steps else None
            requests.append(_Request(asked, call and self.run.start(call), _task_in(asked)))

    def _answer(self, event: ToolCallExecutionEvent) -> None:
        requests = self._requests.get(event.source, [])
        for result in event.content:
            # Some models give every call the same id, and then the order tells them apart.
            request = next((r for r in requests if r.asked.id == result.call_id), None)
            if request is None:
                continue
            requests.remove(request)
            if request.delegate:
                request.delegate.abandon(None)
                request.delegate.run.ending = "failed" if result.is_error else "finished"
                request.delegate.run.end()
            if request.call and result.is_error:
                self.run.complete(request.call, error=result.content or "the tool failed")
            elif request.call:
                self.run.complete(request.call, result.content)

    def _open_requests(self) -> list[_Request]:
        return [request for requests in self._requests.values() for request in requests]

    def _delegations(self) -> list[_Request]:
        return [request for request in self._open_requests() if request.task is not None]

    def _knows(self, source: str) -> bool:
        return source in self._members or any(_leads_to(r, source) for r in self._delegations())

    def _delegate(self, delegations: list[_Request], source: str) -> "Conversation":
        """An agent's tool has the agent's name. A team's members are known only as they speak."""
        request = max(
            delegations,
            key=lambda r: (
                _leads_to(r, source),
                not (r.delegate and r.asked.name in r.delegate._members),
                r.delegate is None,
            ),
        )
        if request.delegate is None:
            run = self._new_run(self.run)
            run.describe(agent=request.asked.name)
            run.cue(request.task)
            request.delegate = Conversation(self._ledger, run, self._new_run)
        return request.delegate

    def asking_for(self, tool: str) -> LiveRun | None:
        """The run, this one or one within it, that awaits this tool's result.

        Each request is given once: an earlier call's may be open still, where the stream lags.
        """
        for request in self._open_requests():
            if request.asked.name == tool and not request.taken:
                request.taken = True
                return self.run
            if request.delegate and (run := request.delegate.asking_for(tool)):
                return run
        return None

    def abandon(self, error: BaseException | None) -> None:
        """The stream has ended, so the results that are still awaited will never be seen."""
        for request in self._open_requests():
            if request.delegate:
                request.delegate.abandon(error)
                request.delegate.run.end()
            if request.call:
                self.run.abandon(request.call, error)
        self._requests.clear()
        self.run.forget(*self._code.values())


def _leads_to(request: _Request, source: str) -> bool:
    return request.asked.name == source or bool(
        request.delegate and request.delegate._knows(source)
    )


def _task_in(asked: FunctionCall) -> str | None:
    """The task, if these are the arguments of an `AgentTool` or a `TeamTool`."""
    with suppress(ValueError, RecursionError):
        arguments = json.loads(asked.arguments)
        if isinstance(arguments, dict) and list(arguments) == ["task"]:
            return str(arguments["task"])
    return None
