"""What `recall` finds."""

from dataclasses import dataclass
from datetime import datetime

from aiobr_graph.model.memories import KINDS

SKILL = "skill"
RECALLED_KINDS = (*KINDS, SKILL)
BINDING_KINDS = ("rule", "commitment")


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
