"""The runs that took a procedure, and what they say of it."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby, takewhile

from aiobr_graph.model.experience import RunOutline
from aiobr_graph.rules.compress.slices import Occasion, Slot, follows, is_streak, worked

_HALF_LIFE = 1_000


class Evidence:
    """A run counts if it made the required calls in order, whether or not they worked.

    `calls` are the effect's calls that worked in such runs. Both lists are oldest first.
    """

    def __init__(
        self, slots: Sequence[Slot], calls: Sequence[Occasion], runs: Sequence[RunOutline]
    ) -> None:
        self.slots = slots
        self.required = [slot for slot in slots if not slot.optional]
        actions = [slot.action for slot in self.required]
        taking = [n for n, run in enumerate(runs) if follows(run.steps, actions)]
        self.runs = [runs[n] for n in taking]
        ids = {run.id for run in self.runs}
        self.calls = [call for call in calls if call.run.id in ids]
        done = {call.run.id for call in self.calls}
        ages = (len(runs) - 1 - n for n in taking if runs[n].id in done and worked(runs[n]))
        self.weight = round(sum(0.5 ** (age / _HALF_LIFE) for age in ages), 1) or 0.1

    @cached_property
    def outcomes(self) -> Counter[str]:
        return Counter(run.outcome for run in self.runs)

    def has_stopped_working(self) -> bool:
        labelled = [run.outcome for run in reversed(self.runs) if run.outcome != "unknown"]
        streak = len(list(takewhile("failure".__eq__, labelled)))
        return is_streak(streak, self.outcomes["failure"], len(labelled))

    def varying(self, action: str) -> set[str]:
        """The arguments that had two values or more, in any call of its runs that worked."""
        steps = (step for run in self.runs for step in run.steps if step.action == action)
        names = Counter(name for name, _ in {pair for s in steps if s.done for pair in s.arguments})
        return {name for name, count in names.items() if count > 1}

    def sequences(self) -> Counter[tuple[int, ...]]:
        """The slots that runs took up to their first call of the effect, without repeats."""
        place = {slot.action: n for n, slot in enumerate(self.slots)}
        found: Counter[tuple[int, ...]] = Counter()
        for run in self.runs:
            taken = [place[s.action] for s in run.steps if s.done and s.action in place]
            if len(place) - 1 in taken:
                taken = taken[: taken.index(len(place) - 1) + 1]
                found[tuple(slot for slot, _ in groupby(taken))] += 1
        return found
