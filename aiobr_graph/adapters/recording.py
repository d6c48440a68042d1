"""What the recorders of all the frameworks have in common."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

from aiobr_graph.adapters.advised_call import AdvisedCall
from aiobr_graph.adapters.error_isolation import log
from aiobr_graph.adapters.live_run import Ending, Judge, LiveRun
from aiobr_graph.adapters.model_tools import advice_functions
from aiobr_graph.adapters.run_context import Place, RunBlock, entered, place_in
from aiobr_graph.adapters.stored_run import StoredRun
from aiobr_graph.advice.in_process import InProcessAdvice
from aiobr_graph.backlog import Backlog
from aiobr_graph.ledger import Ledger
from aiobr_graph.model.errors import UsageError
from aiobr_graph.model.runs import Trajectory


@dataclass(frozen=True)
class Invocation:
    """One call of an agent. It `owns` its run, unless it has joined a block's."""

    run: LiveRun
    owns: bool

    def end(self, ending: Ending, error: BaseException | None = None) -> bool:
        """Whether the run has ended too, and so is to be settled."""
        self.run.ending = ending
        self.run.paused_by = id(error) if error is not None and ending == "paused" else None
        if self.owns:
            self.run.end()
        return self.owns


class Recording:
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
        return run

    def _judge_within(self, run: LiveRun) -> Judge | None:
        """A judge may be an agent itself. Its run is then a child, and is not judged in turn."""
        if (judge := self._judge) is None:
            return None

        def judge_within(trajectory: Trajectory) -> str | bool | None:
            with entered(self._ledger, Place(run, busy=True)):
                return judge(trajectory)

        return judge_within

    def _invoke(self, place: Place | None, name: str | None = None) -> Invocation:
        """An agent starts here. `name` is that of a run to resume, if it gets one of its own."""
        if place and not place.busy:
            return Invocation(place.run, owns=False)
        return Invocation(self._new_run(place.run if place else None, name), owns=True)

    def _catch_up(self) -> None:
        """Wait for events that the framework has yet to deliver."""

    def _here(self) -> Place | None:
        return self._innermost(self._place_in_framework())

    def _place_in_framework(self) -> Place | None:
        """Where the calling code is, for a framework that keeps track of that itself."""
        return None

    def _innermost(self, in_framework: Place | None) -> Place | None:
        in_context = place_in(self._ledger)
        if in_framework is None:
            return in_context
        ancestor = in_context.run.parent if in_context else None
        while ancestor and ancestor is not in_framework.run:
            ancestor = ancestor.parent
        return in_context if ancestor else in_framework

    def _current_run(self) -> LiveRun | None:
        place = self._here()
        return place.run if place else None

    def _advice(self) -> list[Callable[..., str]]:
        return advice_functions(self._ledger, self._current_run)

    def _advise(self, run: LiveRun | None, trigger: str, arguments: Any) -> AdvisedCall:
        return AdvisedCall(self._in_process, run, trigger, arguments)
