"""What `report` answers: what works, what fails, and why."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True, kw_only=True)
class Claim:
    """One finding. In `text` and `details`, what runs hold stands in Markdown code spans.

    `runs` and `steps` are the IRIs of all that it counts, and `examples` says in words which to
    open first. `about` is the IRI of its lesson, Guard or Skill. `id` names it within the report.
    """

    id: str
    text: str
    details: tuple[str, ...] = ()
    runs: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    about: str | None = None


class Counted(NamedTuple):
    """What one `figure` of the sentence `text` counts. `of` is a claim, lesson or Deviation."""

    of: str
    figure: str
    text: str
    runs: tuple[str, ...]
    steps: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Totals:
    """The runs of one agent and model, or all. `tokens` and `cost` are None if no log has any."""

    agent: str | None = None
    model: str | None = None
    runs: int = 0
    successes: int = 0
    failures: int = 0
    steps: int = 0
    errors: int = 0
    tokens: int | None = None
    cost: float | None = None
    example: str | None = None


@dataclass(frozen=True, kw_only=True)
class Section:
    """`name` is `diagnoses`, `errors`, `guards`, `choices`, `skills`, `trends` or `unknowns`.

    `omitted` counts the lesser claims that did not fit, and the command `more` lists them all.
    """

    name: str
    title: str
    claims: tuple[Claim, ...]
    omitted: int = 0
    more: str | None = None


@dataclass(frozen=True, kw_only=True)
class Report:
    """`groups` has the totals by agent and model, where there are several. No section is empty."""

    totals: Totals
    groups: tuple[Totals, ...]
    sections: tuple[Section, ...]
