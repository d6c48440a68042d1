"""What the rules read, and what they hand back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from aiobr_graph.model.guards import Fix
from aiobr_graph.model.runs import Trajectory

Row = dict[str, Any]


class StepOutline(NamedTuple):
    """A step without its payloads, and what the link rule found of it.

    `error` is cut to its first 300 characters. `informed_by` and `retries` are indexes of earlier
    steps, and `changes` says how a retry differs from the step that it retries. `arguments` has a
    digest for each name. `facts` is what was known before the call, for Guards, and `signs` what
    shows whether it changed the world, for Skills.
    """

    id: str
    trigger: str
    action: str
    transition_type: str = "action"
    status: str = "ok"
    error: str | None = None
    error_kind: str | None = None
    informed_by: Sequence[int] = ()
    retries: int | None = None
    changes: Sequence[str] = ()
    arguments: Sequence[tuple[str, int]] = ()
    facts: Sequence[str] = ()
    signs: Sequence[str] = ()

    @property
    def failed(self) -> bool:
        return self.status == "error"

    @property
    def complained(self) -> bool:
        """It failed, and not as a command that only answers no, or names no cause."""
        return self.failed and (bool(self.error_kind) or "shell" not in self.signs)

    @property
    def done(self) -> bool:
        """A cancelled step did not fail, but neither was it done."""
        return self.status not in ("error", "cancelled")


@dataclass(frozen=True, slots=True)
class RunOutline:
    """A run without its payloads, light enough to hold a million steps in memory.

    `task` is what makes two runs attempts at the same thing: their task's name, else the very
    same goal, else nothing. `version` is that of its last State, and `goal` is cut to its first
    1,000 characters. `revision` changes whenever anything in the run does.
    """

    id: str
    goal: str
    task: str
    outcome: str
    version: int
    steps: tuple[StepOutline, ...]
    revision: int = 0


@dataclass(frozen=True)
class Experience:
    """Every run that is not retracted, oldest first, from one snapshot of a ledger.

    `detail` reads one run whole, with arguments, results, cues and deltas. It costs about a
    millisecond, so a rule calls it for a bounded number of runs. `select` runs a named query.
    """

    base: str
    runs: Sequence[RunOutline]
    detail: Callable[[str], Trajectory]
    select: Callable[[str], list[Row]]


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """An Observation that a rule wants written.

    `derived_from` names its Projections or failed Transitions. `evidence` names Trajectories
    behind it, among them every one whose text it quotes: erasing one of those erases the lesson.
    `world_version` is that of its newest evidence. `former_ids` gives the IRIs under which
    format 1 knew it.
    """

    id: str
    content: str
    confidence: float
    world_version: int
    trigger: str | None
    action: str | None = None
    derived_from: tuple[str, ...]
    evidence: tuple[str, ...]
    former_ids: Callable[[], set[str]] = field(default=set, repr=False, compare=False)
    error_kind: str | None = None
    fix: Fix | None = None
