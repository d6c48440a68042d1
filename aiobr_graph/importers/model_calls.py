"""A run's model calls: their models, tokens and stated costs, and the steps that they issued."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from aiobr_graph.importers.tokens import Tokens, size_of
from aiobr_graph.model.runs import Step
from aiobr_graph.model.usage import Usage, beyond, step_fields, total_of

# What Claude Code calls the author of its own notices.
NO_MODEL = "<synthetic>"
# A provider's prefix and a snapshot's date make no other model.
_SPELLING = re.compile(r"^.*/|[-@]\d{4}-?\d\d-?\d\d$|-latest$|\[1m\]$")


@dataclass
class _Call:
    tokens: Tokens | None
    cost: float | None
    model: str | None
    time: datetime | None
    steps_before: int
    step: int | None


class ModelCalls:
    """Collects the calls, and the totals that a log gives beside them or in their place."""

    def __init__(self) -> None:
        self.first_model: str | None = None
        self._model: str | None = None
        self._spellings: dict[str, str] = {}
        self._calls: dict[Hashable, _Call] = {}
        self._totals: list[Tokens] = []
        self._open: _Call | None = None
        self._issued: set[int] = set()

    def use(self, model: str | None) -> None:
        if model != NO_MODEL:
            self._model = self._spelt(model) or self._model
        self.first_model = self.first_model or self._model

    def add(
        self,
        key: Hashable,
        tokens: Tokens | None,
        cost: float | None,
        *,
        time: datetime | None,
        steps: int,
        step: int | None,
    ) -> None:
        if known := self._calls.get(key):
            # A streamed reply's count grows, and a copy of an earlier line may follow.
            if size_of(tokens) >= size_of(known.tokens):
                known.tokens, known.cost = tokens, cost
            return
        model = self._spelt(tokens.model if isinstance(tokens, Usage) else None) or self._model
        step = None if step in self._issued else step
        call = _Call(tokens, cost, model, time, steps, step)
        self._calls[key or len(self._calls)] = call
        self._open = call
        if step is not None:
            self.issue(step)

    def add_total(self, tokens: Tokens) -> None:
        if isinstance(tokens, Usage):
            tokens = replace(tokens, model=self._spelt(tokens.model))
        self._totals.append(tokens)

    def issue(self, step: int) -> None:
        """Give the latest call this step, unless it has one or its reply has ended."""
        if self._open:
            self._open.step = step
            self._issued.add(step)
        self.end_reply()

    def end_reply(self) -> None:
        self._open = None

    def facts(self, steps: Sequence[Step]) -> dict[str, Any]:
        """The fields of a `RunRecord`: `steps` with their tokens, and the run's own."""
        issued, other, counted = list(steps), list[Usage](), list[Usage]()
        for call in self._calls.values():
            if isinstance(call.tokens, Usage) and call.tokens.tokens:
                usage = replace(call.tokens, model=call.model or self.first_model)
                counted.append(usage)
                if call.step is None:
                    other.append(
                        replace(usage, steps_before=call.steps_before, started_at=call.time)
                    )
                else:
                    issued[call.step] = replace(issued[call.step], **step_fields(usage))
        totals = [each for each in self._totals if isinstance(each, Usage)]
        for model in dict.fromkeys(each.model for each in totals):
            total = replace(total_of(each for each in totals if each.model == model), model=model)
            rest = beyond(total, (each for each in counted if model in (None, each.model)))
            if rest.tokens:
                other.append(rest)
                counted.append(rest)
        stated = ([call.tokens for call in self._calls.values()], self._totals)
        costs = [call.cost for call in self._calls.values() if call.cost is not None]
        return {
            "steps": tuple(issued),
            "other_usage": tuple(other),
            "model": self.first_model,
            "tokens": max(sum(map(size_of, each)) for each in stated) or None,
            "cost": sum(costs) if costs else None,
        }

    def _spelt(self, model: str | None) -> str | None:
        """The model's name as the log first spelt it."""
        return model and self._spellings.setdefault(_SPELLING.sub("", model.lower()), model)
