"""Putting a report together, within its length."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from aiobr_graph.model.experience import Row
from aiobr_graph.model.guards import Guard
from aiobr_graph.model.projections import Diagnosis, LessonSummary
from aiobr_graph.model.reports import Claim, Counted, Report, Section
from aiobr_graph.model.skills import Skill
from aiobr_graph.report import troubles
from aiobr_graph.report.formats import as_markdown
from aiobr_graph.report.runs import Runs
from aiobr_graph.report.skills import choice_claims, skill_claims
from aiobr_graph.report.trends import trend_claims
from aiobr_graph.report.unknowns import unknown_claims

LONGEST = 12_000
# For each section: its title, the most claims that it shows, and what lists them all.
_SECTIONS = {
    "diagnoses": ("Why runs fail", 6, "aiobr query @failure-modes"),
    "errors": ("Errors, and what fixed them", 7, "aiobr query @error-kinds"),
    "guards": ("What can be caught before the call", 5, "aiobr guards"),
    "choices": ("Choices that matter", 3, "aiobr query @lessons"),
    "skills": ("What works", 7, "aiobr skills"),
    "trends": ("Lately", 4, None),
    "unknowns": ("What this cannot tell", 5, None),
}
_FEW_ERRORS = 3
_COMMON = 0.05
_MANY_RUNS = 10


@dataclass(frozen=True)
class Sources:
    """`select` runs a named query, and `explain` gives a run's diagnosis."""

    select: Callable[[str], list[Row]]
    explain: Callable[[str], Diagnosis | None]
    skills: Sequence[Skill]
    lessons: Sequence[LessonSummary]
    guards: Sequence[Guard]
    unread: Collection[str]


def assemble(sources: Sources) -> tuple[Report, list[Counted]]:
    runs = Runs(sources.select("run-totals"))
    diagnoses = [row for row in sources.select("diagnoses") if row["run"] in runs.rows]
    errors = troubles.error_groups(sources.select("error-steps"))
    taught = troubles.by_error(sources.lessons)
    telling = [group for group in errors if _tells(group, taught, len(runs.rows))]
    calls = sources.select("guard-calls") if sources.guards else []
    choices = [lesson for lesson in sources.lessons if lesson.basis == "projections"]
    cited = sources.select("lesson-evidence") if choices else []
    ways = len({(row["difference"], row["action"]) for row in diagnoses})
    sections = [
        _section("diagnoses", troubles.diagnosis_claims(diagnoses, runs, sources.explain), ways),
        _section(
            "errors",
            troubles.error_claims(telling or errors[:_FEW_ERRORS], runs, taught),
            len(errors),
        ),
        _section("guards", troubles.guard_claims(sources.guards, calls, runs)),
        _section("choices", choice_claims(choices, cited, runs)),
        _section("skills", skill_claims(sources.skills, runs)),
        _section("trends", trend_claims(runs, errors)),
        _section("unknowns", unknown_claims(runs, {r["run"] for r in diagnoses}, sources.unread)),
    ]
    shown = tuple(section for section in sections if section.claims)
    report = Report(totals=runs.totals(), groups=runs.groups(), sections=shown)
    return _shortened(report), runs.counted


def _tells(failures: Sequence[Row], taught: Collection[troubles.ErrorKey], runs: int) -> bool:
    """Code that an agent tries out fails in many ways. Only one that is common or known matters."""
    hit = len({row["run"] for row in failures})
    known = troubles.error_key(failures[0]) in taught
    return known or hit >= max(_FEW_ERRORS, min(_COMMON * runs, _MANY_RUNS))


def _section(name: str, claims: Iterable[Claim], count: int | None = None) -> Section:
    """With a `count`, the claims past those shown are never worded."""
    title, most, more = _SECTIONS[name]
    found = list(claims if count is None else islice(claims, most))
    omitted = (len(found) if count is None else count) - len(found[:most])
    return Section(name=name, title=title, claims=tuple(found[:most]), omitted=omitted, more=more)


def _shortened(report: Report) -> Report:
    while len(as_markdown(report)) > LONGEST:
        longest = max(report.sections, key=lambda section: len(section.claims))
        if len(longest.claims) == 1:
            break
        less = replace(longest, claims=longest.claims[:-1], omitted=longest.omitted + 1)
        report = replace(
            report, sections=tuple(less if s is longest else s for s in report.sections)
        )
    return report
