"""Lessons from errors that keep recurring. They need no outcomes."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

from aiobr_graph.model.guards import Fix
from aiobr_graph.model.queries import Row
from aiobr_graph.rdf.terms import AKU, Term, iri, text
from aiobr_graph.rules import former_iris
from aiobr_graph.rules.counterfactuals.situations import Survey
from aiobr_graph.rules.fixes.remedies import Failure, Remedies, Remedy, failures_by_kind
from aiobr_graph.rules.fixes.wording import error_lesson
from aiobr_graph.rules.lessons import Lesson
from aiobr_graph.rules.link.retries import WINDOW
from aiobr_graph.text.names import mint

QUERIES = ("error-kinds", "retries", "step-causes")
_MOST_CITED = 1000
_MIN_FAILURES = 3
_MIN_RUNS = 2
_MIN_CLEAN_RUNS = 30
_GONE_LEVEL = 1e-4


def error_lessons(survey: Survey, approved: Mapping[str, str]) -> list[Lesson]:
    """`approved` has the advice that a person has allowed, by its lesson's IRI."""
    failures = failures_by_kind(survey.runs)
    remedies = Remedies(survey.graph)
    callers = _callers(survey, {trigger for trigger, _ in failures})
    lessons = {}
    for row in survey.graph.select("error-kinds"):
        found = failures.get((row["trigger"], row["kind"].lower()))
        is_telling = any(map(str.isalnum, row["kind"]))
        if found and is_telling and row["times"] >= _MIN_FAILURES and row["runs"] >= _MIN_RUNS:
            name = mint(
                survey.graph.base, "lesson", "error", row["trigger"], row["kind"].casefold()
            )
            remedy, fix = remedies.remedy(found), None
            if remedy:
                fix = replace(remedies.fix(remedy), approved=remedy.is_worded(approved.get(name)))
            # A script fails in many ways, so that one of them recurs is no lesson in itself.
            if remedy or "shell" not in found[-1].step.signs:
                lesson = _lesson(survey, name, row, found, fix, _has_gone(survey, found, callers))
                lessons[name] = replace(lesson, statements=_statements(remedy) if remedy else ())
    return [lessons[name] for name in sorted(lessons)]


def _statements(remedy: Remedy) -> list[tuple[Term, Term]]:
    """What lets a query pick out the calls that the remedy's figures count."""
    pairs = [(AKU.remedy, text(remedy.kind)), *((AKU.fixChange, text(c)) for c in remedy.changes)]
    if remedy.kind == "instead":
        pairs += [(AKU.wentOnAt, iri(each.step.id)) for each in remedy.tried]
    return pairs


def _lesson(
    survey: Survey, name: str, row: Row, failures: list[Failure], fix: Fix | None, gone: bool
) -> Lesson:
    trigger, cited = row["trigger"], failures[-_MOST_CITED:]
    [(action, count)] = Counter(each.step.action for each in failures).most_common(1)
    action = action if count == len(failures) else trigger
    content = error_lesson(action, row["kind"], row["times"], row["runs"], fix)
    confidence = min(0.99, round(row["runs"] / (row["runs"] + 1), 2))
    if gone:
        # Not withdrawn: the error may have ceased only because agents heed the lesson.
        content += " Recent runs with like goals have been free of it."
        confidence = round(confidence / 3, 2)
    shown = {*(fix.steps[:1] if fix else ())}
    quoted = [
        each.run.id
        for each in failures
        if any(s.id in shown for s in each.run.steps[each.at : each.at + WINDOW + 1])
    ]
    errors = [each.step.error for each in failures]
    return Lesson(
        id=name,
        content=content,
        confidence=confidence,
        world_version=max(each.run.version for each in cited),
        trigger=trigger,
        action=action,
        steps=tuple(dict.fromkeys(each.step.id for each in cited)),
        evidence=tuple(dict.fromkeys([*(each.run.id for each in cited), *quoted])),
        former_ids=lambda: former_iris.of_errors(survey.graph.base, trigger, errors),
        error_kind=row["kind"],
        fix=fix,
    )


def _callers(survey: Survey, triggers: set[str]) -> dict[tuple[str, str], list[int]]:
    """The runs that took each action of these triggers, for each group of goals."""
    callers = defaultdict(list)
    for group in survey.by_group if triggers else ():
        for index in group.runs:
            for action in {s.action for s in survey.runs[index].steps if s.trigger in triggers}:
                callers[group.id, action].append(index)
    return callers


def _has_gone(
    survey: Survey, failures: list[Failure], callers: dict[tuple[str, str], list[int]]
) -> bool:
    """So many runs of like goals have since taken the action without it that it has ceased."""
    failed = {survey.index_of[each.run.id]: each.step.action for each in failures}
    calls = [callers[key] for key in {(survey.group_of[n].id, a) for n, a in failed.items()}]
    last = max(failed)
    until = sum(bisect_right(runs, last) for runs in calls)
    since = sum(map(len, calls)) - until
    return since >= _MIN_CLEAN_RUNS and (until / (until + since)) ** len(failed) < _GONE_LEVEL
