"""Branches that a run could have taken, and what world models make of them."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Protocol, runtime_checkable

from aiobr_graph.model.guards import Fix
from aiobr_graph.model.runs import Trajectory, Transition

STOP = "(stop)"
"""How stopping is spelt where a trigger is expected: in `aku:alternative` and in listings."""

_FOLDED_FROM = 3


@dataclass(frozen=True, kw_only=True)
class Branch:
    """The question put to a world model: what if, after `steps`, the agent had chosen this?

    `alternative` is a trigger, or None for stopping, and `action` is the same or, for a shell
    tool, the command. `state` holds the run's values at that point, and `taken` says that this is
    what the run really did.
    """

    run: str
    goal: str | None
    steps: tuple[Transition, ...]
    state: Mapping[str, Any]
    situation: str
    alternative: str | None
    taken: bool
    action: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "action", self.action or self.alternative)


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """A world model's answer. Whatever it cannot tell is None.

    `low` and `high` bound a 95% interval, and `support` counts the labelled runs behind it.
    `path` is the triggers from the branch to the end of the run, `actions` their actions, and
    `state` the values there.
    """

    expected_success: float | None = None
    low: float | None = None
    high: float | None = None
    support: int = 0
    path: tuple[str, ...] = ()
    state: Mapping[str, Any] | None = None
    note: str | None = None
    actions: tuple[str, ...] = ()


@runtime_checkable
class WorldModel(Protocol):
    """Anything that can project a branch forward to an outcome."""

    @property
    def name(self) -> str: ...

    def project(self, branch: Branch) -> Forecast: ...


@dataclass(frozen=True, kw_only=True)
class Projection(Forecast):
    """A forecast for one branch of a Situation. It never happened, and is evidence for nothing.

    `alternative` and `action` are as in `Branch`.
    """

    id: str
    situation: str
    alternative: str | None
    world_model: str
    action: str | None = None


@dataclass(frozen=True, kw_only=True)
class Decision:
    """One choice of a run, with the branches that it did not take, best first.

    `step` is the Transition's IRI. It is None for the choice to stop, whose `position` is one
    past the last step.
    """

    position: int
    step: str | None
    situation: str
    taken: Projection
    alternatives: tuple[Projection, ...]


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """Why a run failed. `position` is a step's, or one past the last for the choice to stop.

    | `kind` | at `position` the run |
    |---|---|
    | `ending` | was cut off: see its `ended_by` |
    | `tests` | stopped with tests of its verifier failing |
    | `check` | ran its last check, which failed |
    | `unchecked` | made its last edit, and ran no check after it |
    | `argument` | gave `action` other `arguments` than the successful runs in `compared` |
    | `extra` | had an effect that those runs lack |
    | `missing` | stopped without an effect that they had |
    | `skipped` | had their effects, but went on without a step that they all took |
    | `choice` | made a choice after which comparable runs fail more often |
    | `guard` | broke a Guard about outcomes |
    | `guess` | had its first effect, or stopped; nothing shows that to be the cause |

    `certainty` is `sure` (it is recorded, or two or more attempts at its task succeeded and all
    agree), `likely` or `guess`. In `text`, what runs hold stands in Markdown code spans.
    """

    kind: str
    position: int
    action: str | None
    certainty: str
    text: str
    arguments: tuple[str, ...] = ()
    compared: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class AlignedStep:
    """A step of a run beside its like in the `other`. Either is None where that run has none.

    `arguments` names those that differ. `same` says that the call and its status are the same.
    """

    step: Transition | None
    other: Transition | None
    arguments: tuple[str, ...] = ()
    same: bool = False


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Two runs aligned. `verdict` and `diagnosis` are those of `run`, as in `RunScore`.

    `other` is None, and has no steps, where no run was named and no like run has succeeded.
    """

    run: Trajectory
    other: Trajectory | None
    steps: tuple[AlignedStep, ...]
    verdict: str
    diagnosis: Diagnosis | None


def stretches(comparison: Comparison) -> Iterator[list[AlignedStep]]:
    """Its steps one by one, but several that are alike together. The blamed one stands alone."""
    blamed = comparison.diagnosis.position if comparison.diagnosis else None

    def alike(pair: AlignedStep) -> bool:
        return pair.same and not (pair.step and pair.step.position == blamed)

    for same, group in groupby(comparison.steps, alike):
        pairs = list(group)
        yield from [pairs] if same and len(pairs) >= _FOLDED_FROM else ([p] for p in pairs)


def moved_calls(comparison: Comparison) -> dict[str, int]:
    """For a call that both runs made, but in another order, its position in the other run."""

    def call(step: Transition) -> str:
        return json.dumps([step.trigger, step.arguments], sort_keys=True, default=str)

    apart = [p for p in comparison.steps if not (p.step and p.other) or p.arguments]
    theirs, moved = defaultdict(list), dict[str, int]()
    for other in filter(None, (pair.other for pair in reversed(apart))):
        theirs[call(other)].append(other)
    for step in filter(None, (pair.step for pair in apart)):
        if same := theirs[call(step)]:
            other = same.pop()
            moved |= {step.id: other.position, other.id: step.position}
    return moved


@dataclass(frozen=True, kw_only=True)
class RunScore:
    """A run's decisions, and where it most likely went wrong.

    `went_wrong` is the decision that its `diagnosis` names. Both are None unless the run failed.
    `verdict` says it in words, with any error that was never mended. All three rest on recorded
    runs alone, whichever model made the Projections.
    """

    run: str
    goal: str | None
    outcome: str
    world_model: str
    decisions: tuple[Decision, ...]
    went_wrong: Decision | None
    verdict: str
    diagnosis: Diagnosis | None = None


@dataclass(frozen=True, kw_only=True)
class LessonSummary:
    """A live lesson. `basis` is `errors`, `projections`, or None for one that was remembered.

    One from errors is about calls of `trigger` that end in `error_kind`, and has their `fix`.
    `action` is the trigger or a shell tool's command. One from Projections says to choose `trigger`
    (None: to stop) and not those in `avoid`, when the step before was `after` and ended with
    `after_status` (both None at the start of a run). `evidence` counts the runs that it cites.
    """

    id: str
    content: str
    confidence: float
    world_version: int | None
    basis: str | None
    trigger: str | None
    after: str | None = None
    after_status: str | None = None
    avoid: tuple[str | None, ...] = ()
    evidence: int = 0
    action: str | None = None
    error_kind: str | None = None
    fix: Fix | None = None
