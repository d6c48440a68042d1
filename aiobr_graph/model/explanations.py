"""What `why` answers: a thing, its history, and what it rests on."""

from dataclasses import dataclass

from aiobr_graph.model.reports import Figure


@dataclass(frozen=True, kw_only=True)
class Event:
    """Something that the journal recorded, at a version and a time in UTC.

    `action` is a past participle, such as `remembered`, `reinforced`, `reworded` or `erased`.
    """

    version: int
    time: str
    action: str
    detail: str = ""


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """A memory, Skill, Projection, Situation, step or run, and the same for its evidence.

    `kind` is an Observation's kind, or else `skill`, `guard`, `projection`, `situation`, `step`,
    `run`, `claim` or `unknown`; an erased Observation's is `observation`. `status` is such as
    `live`, `superseded`, `retracted`, `expired`, `erased` or a run's outcome. `relation` joins the
    thing above to this one, and `omitted` counts the evidence beyond the limit. `scope` is a
    memory's, if it has one. `figures` are those of a claim, or of the claim about a lesson, Guard
    or Skill.
    """

    id: str
    kind: str
    status: str
    summary: str
    relation: str | None = None
    history: tuple[Event, ...] = ()
    evidence: tuple["Explanation", ...] = ()
    omitted: int = 0
    scope: str | None = None
    figures: tuple[Figure, ...] = ()
