"""Recording AutoGen's agents and teams, by a wrapper."""

import asyncio
import functools
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from typing import Any

from aiobr_graph.adapters.advised_call import AdvisedCall
from aiobr_graph.adapters.error_isolation import harmless, needs_extra
from aiobr_graph.adapters.live_run import Ending, ending_of
from aiobr_graph.adapters.model_tools import is_advice
from aiobr_graph.adapters.recording import Recording
from aiobr_graph.adapters.run_context import Place, entered, off_the_loop, place_in
from aiobr_graph.model.errors import UsageError

with needs_extra("autogen"):
    from autogen_agentchat.base import TaskResult, TaskRunner
    from autogen_agentchat.messages import BaseChatMessage, HandoffMessage
    from autogen_core.tools import FunctionTool, StaticWorkbench, Workbench

    from aiobr_graph.adapters.autogen_messages import Conversation, Message
    from aiobr_graph.adapters.autogen_workbench import AdvisedWorkbench

__all__ = ["Recorder"]

Task = str | BaseChatMessage | Sequence[BaseChatMessage] | None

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
            FunctionTool(self._off_the_loop(function), " ".join(str(function.__doc__).split()))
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
        return AdvisedWorkbench(tools, self._check)

    async def _check(self, tool: str, arguments: Any) -> AdvisedCall | None:
        if is_advice(self._ledger, tool):
            return None
        place = await self._caller_of(tool)
        return await asyncio.to_thread(self._advise, place.run if place else None, tool, arguments)

    def _off_the_loop(self, function: Callable[..., str]) -> Callable[..., Awaitable[str]]:
        # AutoGen would run a plain function in a thread that does not know the run.
        @functools.wraps(function)
        async def tool(*args: Any, **kwargs: Any) -> str:
            place = await self._caller_of(function.__name__)
            if place is None:
                return await asyncio.to_thread(function, *args, **kwargs)
            with entered(self._ledger, place):
                return await asyncio.to_thread(function, *args, **kwargs)

        return tool

    async def _caller_of(self, tool: str) -> Place | None:
        """A team runs ahead of its stream, so the call and the steps before it may be unread."""
        streams = [s for s in _streams.get() if s.recorder._ledger is self._ledger]
        for _ in range(100 if streams and tool != "recall" else 0):
            if run := streams[-1].conversation.asking_for(tool):
                return Place(run, busy=True)
            await asyncio.sleep(0.01)
        return place_in(self._ledger)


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
        stream.begin(task, getattr(self._runner, "name", None))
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
            await stream.end(
                "paused" if token and token.is_cancelled() else ending_of(error), error
            )
            raise
        await stream.end("paused")


class _Stream:
    """One call of `run_stream`."""

    def __init__(self, recorder: Recorder, name: str | None) -> None:
        self.recorder, ledger = recorder, recorder._ledger
        self._invocation = recorder._invoke(recorder._here(), name)
        self.conversation = Conversation(ledger, self._invocation.run, recorder._new_run)
        self._outer = _streams.get()
        self._taken: set[tuple[type, str]] = set()
        self._echo: str | None = None
        self._ended = False

    @harmless
    def begin(self, task: Task, agent: str | None) -> None:
        run = self.conversation.run
        run.describe(agent=agent)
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
            with entered(self.recorder._ledger, Place(self.conversation.run, busy=True)):
                yield
        finally:
            _streams.set(before)

    @harmless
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
            harmless(self.conversation.abandon)(error)
            if self._invocation.end(ending, error):
                await off_the_loop(self._invocation.run.settle)


def _key(message: Message) -> tuple[type, str]:
    return type(message), message.id


def _ending(result: TaskResult) -> Ending:
    handed_over = result.messages and isinstance(result.messages[-1], HandoffMessage)
    stopped = "External termination" in (result.stop_reason or "")
    return "paused" if handed_over or stopped else "finished"
