"""What `report` and `why` answer: what works, what fails, and what each claim rests on."""

from dataclasses import dataclass

BRIEF_BUDGET = 600
"""The tokens that the brief may cost."""


@dataclass(frozen=True, kw_only=True)
class Figure:
    """A number in a report, with the IRIs of the runs and steps that it counts.

    `query` is a whole SELECT with one row, whose `?value` is the number. It gives the same on an
    export, in any store whose default graph is the union of the graphs.
    """

    name: str
    value: int | float
    runs: tuple[str, ...]
    steps: tuple[str, ...]
    query: str


@dataclass(frozen=True, kw_only=True)
class Mention:
    """Where a claim's words give a figure. `line` is 0 for its text, and 1 for its first detail.

    `counts` is `steps`, `tasks` or `runs`.
    """

    figure: str
    counts: str
    line: int
    start: int
    end: int


@dataclass(frozen=True, kw_only=True)
class Claim:
    """One finding. In `text` and `details`, what runs hold stands in Markdown code spans.

    `runs` and `steps` are those of its first figure, and `examples` says in words which to open
    first. `about` is the IRI of its lesson, Guard or Skill. `why` takes `claim/` and its `id`.
    `days` has its `cost` for each day, where its rows have one, under names such as
    `cost 2026-01-31`.
    """

    id: str
    text: str
    details: tuple[str, ...] = ()
    runs: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    about: str | None = None
    figures: tuple[Figure, ...] = ()
    mentions: tuple[Mention, ...] = ()
    days: tuple[Figure, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Totals:
    """The runs of one agent, model and job, or all. A job is a folder or a file of logs.

    `low` and `high` bound the share that succeeded with 95% confidence. `other_tasks` says that
    its graded runs are not at the same tasks as those of most groups.
    `tokens` and the stated `cost` are those of the runs whose logs give them, and None if none
    does. `list_cost` is in US dollars at list prices, and has all the tokens of `priced_runs`.
    `logged_runs` have a goal or a step; the others left no log. `sub_runs` are sub-agents'.
    """

    agent: str | None = None
    model: str | None = None
    job: str | None = None
    runs: int = 0
    sub_runs: int = 0
    successes: int = 0
    failures: int = 0
    low: float | None = None
    high: float | None = None
    other_tasks: bool = False
    steps: int = 0
    errors: int = 0
    tokens: int | None = None
    cost: float | None = None
    list_cost: float | None = None
    runs_with_tokens: int = 0
    runs_with_cost: int = 0
    priced_runs: int = 0
    logged_runs: int = 0
    example: str | None = None
    figures: tuple[Figure, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Section:
    """`name` is `endings`, `tests`, `diagnoses`, `cost`, `feedback`, `checks`, `errors`, `guards`,
    `choices`, `skills`, `effect`, `trends`, `unknowns`, or one that a claim of your own names.

    `omitted` counts the lesser claims that did not fit, and the command `more` lists them all.
    """

    name: str
    title: str
    claims: tuple[Claim, ...]
    omitted: int = 0
    more: str | None = None


@dataclass(frozen=True, kw_only=True)
class Report:
    """`groups` has the totals by agent, model and job, where there are several, the most successful
    first. No section is empty.

    `problems` names each claim of your own that could not be run, with the cause.
    """

    totals: Totals
    groups: tuple[Totals, ...]
    sections: tuple[Section, ...]
    problems: tuple[str, ...] = ()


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
