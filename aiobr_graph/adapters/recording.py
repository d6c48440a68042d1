"""What every framework's `Recorder` has in common, and which run the calling code belongs to."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Self

from aiobr_graph.adapters.advising import AdvisedCall, advice_functions
from aiobr_graph.adapters.error_isolation import log, logs_errors
from aiobr_graph.adapters.live_run import Ending, Judge, LiveRun, StoredRun, ending_of, outcome_of
from aiobr_graph.advice.in_process import InProcessAdvice
from aiobr_graph.backlog import Backlog
from aiobr_graph.ledger import Ledger
from aiobr_graph.model.errors import UsageError
from aiobr_graph.model.runs import Trajectory


@dataclass(frozen=True)
class RunContext:
    """The run that the calling code belongs to. It is `busy` inside an agent, a tool or a judge.

    An agent that starts there gets a child run. One that starts directly in a block joins its run.
    """

    run: LiveRun
    busy: bool = False


_contexts: ContextVar[Mapping[Ledger, RunContext]] = ContextVar(
    "aiobr_run", default=MappingProxyType({})
)


def context_in(ledger: Ledger) -> RunContext | None:
    return _contexts.get().get(ledger)


@contextmanager
def entered(ledger: Ledger, context: RunContext) -> Iterator[None]:
    # A token would be refused if a generator were closed from another context.
    before = _contexts.get()
    _contexts.set({**before, ledger: context})
    try:
        yield
    finally:
        if context_in(ledger) is context:
            _contexts.set(before)


class RunBlock:
    """What `Recorder.run` gives. Use it with `with`, or in a coroutine with `async with`."""

    def __init__(self, ledger: Ledger, run: LiveRun, catch_up: Callable[[], None]) -> None:
        self._ledger, self._run, self._catch_up = ledger, run, catch_up
        self._scope = entered(ledger, RunContext(run))
        self._open = False

    @property
    def id(self) -> str:
        """A name of the run, for `Ledger.replay`, `aiobr label` or `Recorder.run(id=...)`."""
        return self._run.stored.name

    def cue(self, text: str) -> None:
        """Note what the user said. A framework's adapter does this for you."""
        self._run.cue(None if text is None else str(text))

    def said(self, text: str) -> None:
        """Note what the agent said. After the last step, that is its answer."""
        self._run.said(None if text is None else str(text))

    def used(self, usage: Any, model: str | None = None) -> None:
        """Count a model's reply, before its tools run. `usage` is the provider's, or a `Usage`."""
        context = context_in(self._ledger)
        logs_errors(self._run.count)(usage, model, in_tool=bool(context and context.busy))

    def finish(
        self,
        outcome: str | bool | None = "unknown",
        *,
        reward: float | None = None,
        answer: str | None = None,
        tokens: int | None = None,
        cost: float | None = None,
    ) -> None:
        """Say how the run went: `success` (or True) or `failure` (or False).

        It may be called after the block, when the verdict comes later.
        """
        self._run.finish(
            outcome_of(outcome), reward=reward, answer=answer, tokens=tokens, cost=cost
        )
        if not self._open:
            self._run.backlog.wait()

    def __enter__(self) -> Self:
        self._scope.__enter__()
        self._open = True
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._leave()
        self._conclude(error)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._leave()
        await wait_in_thread(lambda: self._conclude(error))

    def _leave(self) -> None:
        self._open = False
        self._scope.__exit__(None, None, None)

    def _conclude(self, error: BaseException | None) -> None:
        logs_errors(self._catch_up)()
        # A framework may pause by raising, and then its adapter has said so.
        if error is not None and id(error) != self._run.paused_by:
            self._run.ending = ending_of(error)
        self._run.end()
        self._run.wait_and_judge()

    def __repr__(self) -> str:
        return f"<RunBlock {self.id}>"


async def wait_in_thread(wait: Callable[[], object]) -> None:
    """Wait for the ledger in a thread. It gets done even if the caller is cancelled."""
    try:
        waiting = asyncio.get_running_loop().run_in_executor(None, wait)
    except RuntimeError:
        # The loop is not asyncio's, or it is shutting down.
        wait()
    else:
        await asyncio.shield(waiting)


@dataclass(frozen=True)
class Invocation:
    """One call of an agent. It `owns` its run, unless it has joined a block's."""

    run: LiveRun
    owns: bool

    def end(self, ending: Ending, error: BaseException | None = None) -> bool:
        """Gives whether the run has ended too, so that `wait_and_judge` is due."""
        self.run.ending = ending
        self.run.paused_by = id(error) if error is not None and ending == "paused" else None
        if self.owns:
            self.run.end()
        return self.owns


class Recording:
    """The base class of each framework's `Recorder`."""

    def __init__(
        self,
        ledger: Ledger,
        *,
        agent: str | None = None,
        model: str | None = None,
        tags: Iterable[str] = (),
        judge: Judge | None = None,
    ) -> None:
        """Record to `ledger`. `agent`, `model` and `tags` describe each run.

        `judge` gets each top-level run that ends normally with no outcome, as a `Trajectory`,
        and returns `success` (or True), `failure` (or False), or None if it cannot tell.
        """
        if not isinstance(ledger, Ledger):
            raise UsageError(
                f"ledger is of type {type(ledger).__name__}; pass Ledger.open(path) instead"
            )
        if judge is not None and not callable(judge):
            raise UsageError(f"judge is {judge!r}; it must be a function of a Trajectory")
        self._ledger, self._judge = ledger, judge
        self._agent, self._model = agent, model
        self._tags = (tags,) if isinstance(tags, str) else tuple(tags)
        self._backlog = Backlog(log)
        self._in_process = InProcessAdvice(lambda: ledger.adviser, log)
        self._set_up()

    def _set_up(self) -> None:
        """Whatever else a framework's recorder needs at its start."""

    def run(
        self,
        goal: str | None = None,
        *,
        id: str | None = None,
        task: str | None = None,
        agent: str | None = None,
        model: str | None = None,
        tags: Iterable[str] = (),
    ) -> RunBlock:
        """A block that is one run, and whose `finish` sets the outcome.

        The options are those of `Ledger.run`. `goal` defaults to the user's first words. Inside
        another run, this one is its child.
        """
        facts = {"goal": goal, "task": task, "agent": agent, "model": model, "tags": tags}
        name = None if id is None else str(id)
        run = self._new_run(self._current_run(), name, **facts)
        return RunBlock(self._ledger, run, self._catch_up)

    def close(self) -> None:
        """Wait for what is still being written. The ledger stays open."""
        self._backlog.drain()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __deepcopy__(self, memo: object) -> Self:
        # Frameworks copy their configuration, and a copy must still record to the same runs.
        return self

    def _new_run(self, parent: LiveRun | None, name: str | None = None, **facts: Any) -> LiveRun:
        stored = StoredRun(self._ledger, name, parent.stored if parent else None)
        run = LiveRun(stored, parent.backlog if parent else self._backlog, parent)
        run.describe(**facts)
        run.describe(tags=self._tags)
        if parent is None:
            run.describe(agent=self._agent, model=self._model)
            run.judge = self._judge_within(run)
        run.named_model = run.facts.get("model")
        return run

    def _judge_within(self, run: LiveRun) -> Judge | None:
        """A judge may be an agent itself. Its run is then a child, and is not judged in turn."""
        if (judge := self._judge) is None:
            return None

        def judge_within(trajectory: Trajectory) -> str | bool | None:
            with entered(self._ledger, RunContext(run, busy=True)):
                return judge(trajectory)

        return judge_within

    def _invoke(self, context: RunContext | None, name: str | None = None) -> Invocation:
        """Begin a call of an agent. If that needs a run of its own, `name` is one to resume."""
        if context and not context.busy:
            return Invocation(context.run, owns=False)
        return Invocation(self._new_run(context.run if context else None, name), owns=True)

    def _catch_up(self) -> None:
        """Wait for events that the framework has yet to deliver."""

    def _context(self) -> RunContext | None:
        return self._innermost(self._context_in_framework())

    def _context_in_framework(self) -> RunContext | None:
        """The calling code's run, for a framework that keeps track of that itself."""
        return None

    def _innermost(self, in_framework: RunContext | None) -> RunContext | None:
        in_context = context_in(self._ledger)
        if in_framework is None:
            return in_context
        ancestor = in_context.run.parent if in_context else None
        while ancestor and ancestor is not in_framework.run:
            ancestor = ancestor.parent
        return in_context if ancestor else in_framework

    def _current_run(self) -> LiveRun | None:
        context = self._context()
        return context.run if context else None

    def _advice(self) -> list[Callable[..., str]]:
        return advice_functions(self._ledger, self._current_run)

    def _advise(self, run: LiveRun | None, trigger: str, arguments: Any) -> AdvisedCall:
        return AdvisedCall(self._in_process, run, trigger, arguments)
