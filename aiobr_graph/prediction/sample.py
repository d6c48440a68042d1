"""Which runs are learned from, and the decisions in them. Both are bounded."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from aiobr_graph.model.runs import Trajectory
from aiobr_graph.prediction.features import Moment, RunSoFar
from aiobr_graph.rules.graph import RunRow

_MOST_DECISIONS_A_RUN = 100
_FIT_BUDGET = 12_000
_TAIL_BUDGET = 3_000
# From this many runs up, the fit moves only every so many runs.
LARGE = 1_000
_STRIDES = ((5_000, 250), (2_000, 100), (LARGE, 50))


@dataclass(frozen=True)
class Example:
    """A run to learn from. `row` has its outcome, its task and its id."""

    row: RunRow
    so_far: RunSoFar


@dataclass(frozen=True)
class Decision:
    """What example number `run` did at a moment, and whether that step failed."""

    run: int
    moment: Moment
    action: str | None
    failed: bool


def split(runs: Sequence[RunRow]) -> tuple[list[RunRow], list[RunRow]]:
    """The runs to fit, and the newer ones that wait for the next fit. Both oldest first."""
    stride = next((stride for size, stride in _STRIDES if len(runs) >= size), 1)
    cut = len(runs) - len(runs) % stride
    return spread(runs[:cut], _FIT_BUDGET), _newest(runs[cut:], _TAIL_BUDGET)


def spread(runs: Sequence[RunRow], budget: int) -> list[RunRow]:
    """Runs that fit the budget: half of it for the newest, and half for a thin spread of the rest.

    The newest show the world as it is, and the rest keep rare goals and scarce labels in sight.
    """
    newest = _newest(runs, budget // 2)
    older = runs[: len(runs) - len(newest)]
    # The golden ratio's multiples are evenly spread, and keep step with no cycle in the runs.
    order = sorted(
        range(len(older)), key=lambda at: (older[at].outcome == "unknown", at * 0.6180339887 % 1)
    )
    room = budget - sum(map(_cost, newest))
    count = sum(1 for _ in _within((older[at] for at in order), room))
    return [older[at] for at in sorted(order[:count])] + newest


def example(row: RunRow, run: Trajectory) -> Example:
    return Example(row, RunSoFar(run.goal, run.steps, run.closing_cue))


def positions(so_far: RunSoFar) -> list[int]:
    """The numbers of steps after which the agent decided, its stop included.

    Of a long run these are its start, its end, and stretches between: neighbours share the work
    of reading their payloads.
    """
    chosen = [at for at, step in enumerate(so_far.steps) if step.chosen] + [len(so_far.steps)]
    if len(chosen) <= _MOST_DECISIONS_A_RUN:
        return chosen
    length = _MOST_DECISIONS_A_RUN // 5
    starts = [(len(chosen) - length) * part // 4 for part in range(5)]
    return [at for start in starts for at in chosen[start : start + length]]


def decisions(examples: Sequence[Example]) -> list[Decision]:
    """Every decision to learn from, oldest first."""
    found = []
    for number, each in enumerate(examples):
        steps = each.so_far.steps
        for at in positions(each.so_far):
            action, failed = (
                (steps[at].action, steps[at].failed) if at < len(steps) else (None, False)
            )
            found.append(Decision(number, each.so_far.moment(at), action, failed))
    return found


def _newest(runs: Sequence[RunRow], budget: int) -> list[RunRow]:
    return list(_within(reversed(runs), budget))[::-1]


def _within(runs: Iterable[RunRow], budget: int) -> Iterator[RunRow]:
    for run in runs:
        if budget <= 0:
            return
        budget -= _cost(run)
        yield run


def _cost(run: RunRow) -> int:
    """In decisions. StepFeatures a run costs something even where few of its steps are used."""
    return max(6, min(len(run.steps) + 1, _MOST_DECISIONS_A_RUN + min(len(run.steps) // 10, 400)))
