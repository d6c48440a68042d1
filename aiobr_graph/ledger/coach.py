"""Guards and fixes for an agent in this process: each once in a run, and never at a risk to it."""

from __future__ import annotations

import logging
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.ledger.core import reach_of
from aiobr_graph.model.runs import Step
from aiobr_graph.text import notice_text

if TYPE_CHECKING:
    from aiobr_graph.ledger import Ledger

with lazy_imports():
    from aiobr_graph.rules.guard import call_shapes

SoFar = tuple[str | None, Sequence[Step], str | None]
"""A run's goal, its steps, and what the user has said since."""

_PATIENCE_SECONDS = 8
_MOST_TOLD = 10_000


class Notice(NamedTuple):
    """`text` is empty where there is nothing to say."""

    text: str = ""
    refuses: bool = False


class Coach:
    """A ledger that fails or hangs is logged, and the agent is told nothing."""

    def __init__(
        self,
        ledger: Callable[[], Ledger],
        log: logging.Logger,
        scope: Callable[[], str | None] = lambda: None,
    ) -> None:
        self._ledger, self._log, self._scope = ledger, log, scope
        self._told: OrderedDict[tuple[str, str], None] = OrderedDict()
        self._lock = threading.Lock()
        self._stuck: Future[Notice] | None = None

    def before(self, run: str, call: Step, so_far: Callable[[], SoFar | None]) -> Notice:
        """`so_far` gives None if some steps are missing, and then only the call itself counts."""
        return self._consult(lambda: self._objections(run, call, so_far))

    def after(self, run: str, step: Step, warning: Notice) -> str:
        """What to add to the call's result: its warning, and the fix if it failed."""
        fix = self._consult(lambda: self._fix(run, step)) if step.error else Notice()
        return "\n".join(filter(None, [warning.text, fix.text]))

    def _objections(self, run: str, call: Step, so_far: Callable[[], SoFar | None]) -> Notice:
        ledger = self._ledger()
        reads_the_run = {
            entry.guard.id: call_shapes.reads_the_run(entry.shape)
            for entry in ledger._checker.in_force(ledger._handbooks.current(), call.trigger)
        }
        if not reads_the_run:
            return Notice()
        past = so_far() if any(reads_the_run.values()) else None
        goal, steps, cue = past or (None, (), None)
        found = ledger.check(replace(call, cue=cue), goal=goal, steps=steps)
        found = [each for each in found if past or not reads_the_run.get(each.guard, True)]
        reach = reach_of(ledger, self._scope())
        found = [each for each in found if reach.has_learned(each.guard)]
        if refusing := [each for each in found if each.refuses]:
            return Notice(notice_text.refusal(refusing), refuses=True)
        return Notice(notice_text.warning([e for e in found if self._is_news(run, e.guard)]))

    def _fix(self, run: str, step: Step) -> Notice:
        ledger = self._ledger()
        lesson = ledger.lesson_for(step)
        if not (lesson and reach_of(ledger, self._scope()).has_learned(lesson.id)):
            return Notice()
        return Notice(notice_text.fix(lesson.content) if self._is_news(run, lesson.id) else "")

    def _is_news(self, run: str, subject: str) -> bool:
        with self._lock:
            is_news = (run, subject) not in self._told
            self._told[run, subject] = None
            if len(self._told) > _MOST_TOLD:
                self._told.popitem(last=False)
            return is_news

    def _consult(self, question: Callable[[], Notice]) -> Notice:
        """After one wait in vain, nobody waits until the ledger has answered."""
        if self._stuck and not self._stuck.done():
            return Notice()
        answer: Future[Notice] = Future()

        def ask() -> None:
            try:
                answer.set_result(question())
            except Exception as error:
                self._log.warning("A call went without advice: %s", error)
                answer.set_result(Notice())

        threading.Thread(target=copy_context().run, args=[ask], daemon=True).start()
        try:
            return answer.result(_PATIENCE_SECONDS)
        except TimeoutError:
            self._log.warning("The ledger does not answer; calls go without advice until it does")
            self._stuck = answer
            return Notice()
