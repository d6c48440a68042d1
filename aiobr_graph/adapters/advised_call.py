"""One tool call of an agent that is to hear of Guards and fixes."""

from dataclasses import replace
from typing import Any

from aiobr_graph.adapters.error_isolation import snapshot
from aiobr_graph.adapters.live_run import LiveRun, new_group
from aiobr_graph.advice.adviser import SoFar
from aiobr_graph.advice.in_process import InProcessAdvice
from aiobr_graph.model.runs import Step


class AdvisedCall:
    """Checked as it is made. If it has a `refusal`, the tool must not run."""

    def __init__(
        self, advice: InProcessAdvice, run: LiveRun | None, trigger: str, arguments: Any
    ) -> None:
        self._advice, self._run, self.trigger = advice, run, trigger
        self._name = run.stored.name if run else new_group()
        self._step = Step(trigger, arguments=snapshot(arguments))
        self._notice = advice.before(self._name, self._step, self._so_far)
        self.refusal = self._notice.text if self._notice.refuses else None

    def addition(self, error: str | None) -> str:
        """What to put after its output, if anything. `error` is as the run records it."""
        text = self._advice.after(self._name, replace(self._step, error=error), self._notice)
        return text and f"\n\n{text}"

    def _so_far(self) -> SoFar | None:
        return self._run.so_far() if self._run and self._run.backlog.wait() else None
