"""Recording AutoGen's agents and teams, by a wrapper."""

import asyncio
import functools
import json
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from aiobr_graph.adapters.advising import AdvisedCall, is_advice
from aiobr_graph.adapters.error_isolation import logs_errors, needs_extra
from aiobr_graph.adapters.live_run import Call, Ending, LiveRun, ending_of, new_group
from aiobr_graph.adapters.recording import (
    Recording,
    RunContext,
    context_in,
    entered,
    wait_in_thread,
)
from aiobr_graph.ledger import Ledger
from aiobr_graph.model.errors import UsageError

with needs_extra("autogen"):
    from autogen_agentchat.base import TaskResult, TaskRunner
    from autogen_agentchat.messages import (
        BaseAgentEvent,
        BaseChatMessage,
        CodeExecutionEvent,
        CodeGenerationEvent,
        HandoffMessage,
        ThoughtEvent,
        ToolCallExecutionEvent,
        ToolCallRequestEvent,
        ToolCallSummaryMessage,
        UserInputRequestedEvent,
    )
    from autogen_core import CancellationToken, FunctionCall
    from autogen_core.tools import (
        FunctionTool,
        StaticWorkbench,
        TextResultContent,
        ToolResult,
        ToolSchema,
        Workbench,
    )

__all__ = ["Recorder"]

Task = str | BaseChatMessage | Sequence[BaseChatMessage] | None
Message = BaseAgentEvent | BaseChatMessage

_streams: ContextVar[tuple["_Stream", ...]] = ContextVar("aiobr_autogen", default=())


class Recorder(Recording):
    """`recorder.wrap(agent)` is the agent or team, with its runs recorded."""

    def wrap(self, runner: TaskRunner) -> "Recorded":
        """Record `run` and `run_stream`. Wrap a team as a whole, and not its members."""
        if not callable(getattr(runner, "run_stream", None)):
            raise UsageError(f"{type(runner).__name__} has no run_stream; wrap an agent or a team")
        if isinstance(runner, Recorded) and runner._recorder._ledger is self._ledger:
            runner = runner._runner
        return Recorded(self, runner)

    def tools(self) -> list[FunctionTool]:
        """`recall` and `suggest`, as AutoGen tools."""
        return [
            FunctionTool(self._as_coroutine(function), " ".join(str(function.__doc__).split()))
            for function in self._advice()
        ]

    def workbench(self, tools: Workbench | Sequence[Any]) -> Workbench:
        """These tools, with a broken Guard or a known fix added to a result.

        An approved Guard refuses the call. Pass it as an agent's `workbench`, in place of `tools`.
        """
        if not isinstance(tools, Workbench):
            tools = StaticWorkbench(
                [FunctionTool(t, t.__doc__ or "") if callable(t) else t for t in tools]
            )
        return _AdvisedWorkbench(tools, self._check)

    async def _check(self, tool: str, arguments: Any) -> AdvisedCall | None:
        if is_advice(self._ledger, tool):
            return None
        context = await self._caller_of(tool)
        return await asyncio.to_thread(
            self._advise, context.run if context else None, tool, arguments
        )

    def _as_coroutine(self, function: Callable[..., str]) -> Callable[..., Awaitable[str]]:
        # AutoGen would run a plain function in a thread that does not know the run.
        @functools.wraps(function)
        async def tool(*args: Any, **kwargs: Any) -> str:
            context = await self._caller_of(function.__name__)
            if context is None:
                return await asyncio.to_thread(function, *args, **kwargs)
            with entered(self._ledger, context):
                return await asyncio.to_thread(function, *args, **kwargs)

        return tool

    async def _caller_of(self, tool: str) -> RunContext | None:
        """A team runs ahead of its stream, so this waits until the call has been read from it."""
        streams = [s for s in _streams.get() if s.recorder._ledger is self._ledger]
        if streams and tool != "recall":
            for _ in range(100):
                if run := streams[-1].conversation.asking_for(tool):
                    return RunContext(run, busy=True)
                await asyncio.sleep(0.01)
        return context_in(self._ledger)


class Recorded:
    """An agent or a team. Everything but `run` and `run_stream` is the original's."""

    def __init__(self, recorder: Recorder, runner: TaskRunner) -> None:
        self._recorder, self._runner = recorder, runner
        self._latest_run: str | None = None

    def __getattr__(self, name: str) -> Any:
        if name == "_runner":
            raise AttributeError(name)
        return getattr(self._runner, name)

    async def run(self, *, task: Task = None, **options: Any) -> TaskResult:
        messages = [message async for message in self.run_stream(task=task, **options)]
        return next(message for message in reversed(messages) if isinstance(message, TaskResult))

    async def run_stream(
        self, *, task: Task = None, **options: Any
    ) -> AsyncGenerator[Message | TaskResult, None]:
        # These are the two ways in which AutoGen takes up a conversation where it stopped.
        resumes = task is None or isinstance(task, HandoffMessage)
        stream = _Stream(self._recorder, self._latest_run if resumes else None)
        stream.begin(task, self._runner)
        self._latest_run = stream.conversation.run.stored.name
        try:
            async with aclosing(self._runner.run_stream(task=task, **options)) as messages:
                while True:
                    with stream.inside():
                        message = await anext(messages, None)
                    if message is None:
                        break
                    if isinstance(message, TaskResult):
                        # The caller need not read past the result.
                        await stream.end(_ending(message))
                    else:
                        stream.take(message)
                    yield message
        except BaseException as error:
            token = options.get("cancellation_token")
            ending = "paused" if token and token.is_cancelled() else ending_of(error)
            await stream.end(ending, error)
            raise
        await stream.end("paused")


class _Stream:
    """One call of `run_stream`."""

    def __init__(self, recorder: Recorder, name: str | None) -> None:
        self.recorder, ledger = recorder, recorder._ledger
        self._invocation = recorder._invoke(recorder._context(), name)
        self.conversation = _Conversation(ledger, self._invocation.run, recorder._new_run)
        self._outer = _streams.get()
        self._taken: set[tuple[type, str]] = set()
        self._echo: str | None = None
        self._ended = False

    @logs_errors
    def begin(self, task: Task, runner: TaskRunner) -> None:
        run = self.conversation.run
        self.conversation.models = models = dict(_models_of(runner))
        run.describe(agent=getattr(runner, "name", None), model=next(iter(models.values()), None))
        parts = [task] if isinstance(task, str | BaseChatMessage) else task or ()
        texts = [part if isinstance(part, str) else part.to_text() for part in parts]
        self._taken = {_key(part) for part in parts if not isinstance(part, str)}
        self._echo = task if isinstance(task, str) else None
        run.cue("\n\n".join(texts))
        run.begin()

    @contextmanager
    def inside(self) -> Iterator[None]:
        """Tools, and the tasks of a team's runtime, inherit the run from here."""
        before = _streams.get()
        _streams.set((*self._outer, self))
        try:
            with entered(self.recorder._ledger, RunContext(self.conversation.run, busy=True)):
                yield
        finally:
            _streams.set(before)

    @logs_errors
    def take(self, message: Message) -> None:
        key, echo, self._echo = _key(message), self._echo, None
        # A wrapped agent's messages go on into the stream of the agent whose tool it is.
        for outer in self._outer:
            if outer.recorder._ledger is self.recorder._ledger:
                outer._taken.add(key)
        is_task = echo is not None and message.source == "user" and message.to_text() == echo
        if key not in self._taken and not is_task:
            self.conversation.take(message)

    async def end(self, ending: Ending, error: BaseException | None = None) -> None:
        if not self._ended:
            self._ended = True
            logs_errors(self.conversation.abandon)(error)
            if self._invocation.end(ending, error):
                await wait_in_thread(self._invocation.run.wait_and_judge)


def _models_of(runner: Any) -> Iterator[tuple[str, str]]:
    """The model of each agent, by its name. Messages name none, and no public attribute does."""
    # A client need not be able to give its configuration.
    with suppress(Exception):
        yield runner.name, str(runner._model_client.dump_component().config["model"])
    for member in getattr(runner, "_participants", ()):
        yield from _models_of(member)


def _key(message: Message) -> tuple[type, str]:
    return type(message), message.id


def _ending(result: TaskResult) -> Ending:
    handed_over = result.messages and isinstance(result.messages[-1], HandoffMessage)
    stopped = "External termination" in (result.stop_reason or "")
    return "paused" if handed_over or stopped else "finished"


@dataclass
class _Request:
    """A call without its result. With a `task`, it may be running an agent or a team."""

    asked: FunctionCall
    call: Call | None
    task: str | None
    delegate: "_Conversation | None" = None
    taken: bool = False


class _Conversation:
    """The messages of one agent or team as one run. Those of nested agents come mixed in."""

    def __init__(self, ledger: Ledger, run: LiveRun, new_run: Callable[[LiveRun], LiveRun]) -> None:
        self.run = run
        self.models: dict[str, str] = {}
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
            self.run.count(vars(usage), self.models.get(message.source))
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

    def _delegate(self, delegations: list[_Request], source: str) -> "_Conversation":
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
            request.delegate = _Conversation(self._ledger, run, self._new_run)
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


class _AdvisedWorkbench(Workbench):
    """A workbench around another, whose results carry Guards and fixes."""

    def __init__(
        self, inner: Workbench, check: Callable[[str, Any], Awaitable[AdvisedCall | None]]
    ) -> None:
        self._inner, self._check = inner, check

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        cancellation_token: CancellationToken | None = None,
        call_id: str | None = None,
    ) -> ToolResult:
        call = await self._check(name, arguments)
        if call and call.refusal:
            refusal = TextResultContent(content=call.refusal)
            return ToolResult(name=name, result=[refusal], is_error=True)
        result = await self._inner.call_tool(name, arguments, cancellation_token, call_id)
        error = result.to_text() if result.is_error else None
        if not (call and (text := await asyncio.to_thread(call.addition, error))):
            return result
        # AutoGen puts one of the two line breaks between the parts itself.
        if result.result:
            text = text.removeprefix("\n")
        parts = [*result.result, TextResultContent(content=text)]
        return result.model_copy(update={"result": parts})

    async def list_tools(self) -> list[ToolSchema]:
        return await self._inner.list_tools()

    async def start(self) -> None:
        await self._inner.start()

    async def stop(self) -> None:
        await self._inner.stop()

    async def reset(self) -> None:
        await self._inner.reset()

    async def save_state(self) -> Mapping[str, Any]:
        return await self._inner.save_state()

    async def load_state(self, state: Mapping[str, Any]) -> None:
        await self._inner.load_state(state)
