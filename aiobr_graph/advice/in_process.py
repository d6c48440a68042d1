"""Advice for an agent in this process, which never waits long for the ledger or fails with it."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context

from aiobr_graph.advice.adviser import Adviser, Fields, Notice, SoFar
from aiobr_graph.advice.cache import GuardEntry
from aiobr_graph.model.json_values import as_json
from aiobr_graph.model.runs import Step
from aiobr_graph.store.scopes import Reach

_PATIENCE_SECONDS = 8
_MOST_TOLD = 10_000


class _Run:
    def __init__(
        self, reach: Reach, is_news: Callable[[str], bool], so_far: Callable[[], SoFar | None]
    ) -> None:
        self._reach, self._is_news, self._so_far = reach, is_news, so_far

    def may_break(self, guard: GuardEntry, call: Fields) -> bool:
        return True

    def so_far(self) -> SoFar | None:
        return self._so_far()

    def may_see(self, learned: str) -> bool:
        return self._reach.has_learned(learned)

    def is_news(self, subject: str) -> bool:
        return self._is_news(subject)


class InProcessAdvice:
    """A ledger that fails or hangs is logged, and the agent is told nothing."""

    def __init__(
        self,
        adviser: Callable[[], Adviser],
        log: logging.Logger,
        scope: Callable[[], str | None] = lambda: None,
    ) -> None:
        self._adviser, self._log, self._scope = adviser, log, scope
        self._told: OrderedDict[tuple[str, str], None] = OrderedDict()
        self._lock = threading.Lock()
        self._stuck: Future[Notice] | None = None

    def before(self, run: str, call: Step, so_far: Callable[[], SoFar | None]) -> Notice:
        """`so_far` gives None if some steps are missing, and then only the call itself counts."""
        fields = {"trigger": call.trigger, "arguments": call.arguments}
        return self._consult(lambda: self._adviser().before(fields, self._run(run, so_far)))

    def after(self, run: str, step: Step, warning: Notice) -> str:
        """What to add to the call's result: its warning, and the fix if it failed."""

        def fix() -> Notice:
            return Notice(self._adviser().after(fields_of(step), self._run(run, lambda: None)))

        found = self._consult(fix) if step.error else Notice()
        return "\n".join(filter(None, [warning.text, found.text]))

    def _run(self, run: str, so_far: Callable[[], SoFar | None]) -> _Run:
        reach = Reach(self._adviser().journal, self._scope())
        return _Run(reach, lambda subject: self._is_news(run, subject), so_far)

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


def fields_of(step: Step) -> Fields:
    """A caller's step, whose arguments may still be JSON text or any Python value."""
    status = step.status or ("ok" if step.error is None else "error")
    error = str(step.error or "")
    return vars(step) | {"arguments": as_json(step.arguments), "status": status, "error": error}
