"""Observations, their kinds, and what `recall` finds."""

from dataclasses import dataclass
from datetime import datetime

LASTING_KINDS = ("rule", "commitment", "audit")
KINDS = ("environment", "preference", "lesson", *LASTING_KINDS)
DECAY_FUNCTIONS = ("exponential", "linear", "step")
SKILL = "skill"
RECALLED_KINDS = (*KINDS, SKILL)
BINDING_KINDS = ("rule", "commitment")


@dataclass(frozen=True, kw_only=True)
class Observation:
    """Something held to be true, with the confidence it had at `world_version`.

    `half_life` is None where it never decays. Versions mark when it stopped steering, and so
    does `until`, a time in UTC. With a `scope`, it is recalled in that scope only.
    """

    id: str
    content: str
    kind: str
    confidence: float
    world_version: int
    decay: str | None = None
    half_life: float | None = None
    key: str | None = None
    supersedes: str | None = None
    superseded_at: int | None = None
    retracted_at: int | None = None
    scope: str | None = None
    until: datetime | None = None


def decayed(confidence: float, age: int, half_life: float | None, decay: str | None) -> float:
    """The confidence left after `age` versions. `@observe` says the same in SPARQL."""
    if half_life is None:
        return confidence
    half_lives = min(max(0, age) / half_life, 2_000)
    if decay == "linear":
        return confidence * max(0.0, 1 - half_lives / 2)
    return float(confidence * 0.5 ** (int(half_lives) if decay == "step" else half_lives))


@dataclass(frozen=True, kw_only=True)
class Recollection:
    """An Observation, a lesson or a Skill, as it stands at the version that was asked for.

    `age` counts the versions since it was last confirmed. `source` is `remembered`, `imported`
    or `learned` (by the rules, from runs). A Skill's confidence is its success rate.
    """

    id: str
    content: str
    kind: str
    confidence: float
    current_confidence: float
    age: int
    source: str
    key: str | None = None
    scope: str | None = None
    until: datetime | None = None
