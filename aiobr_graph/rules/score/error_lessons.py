"""Lessons from errors that keep recurring. They need no outcomes."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

from aiobr_graph.model.experience import Lesson, Row
from aiobr_graph.model.guards import Fix
from aiobr_graph.rules.link.retries import WINDOW
from aiobr_graph.rules.score import former_iris
from aiobr_graph.rules.score.fixes import Failure, Mender, failures_by_kind
from aiobr_graph.rules.score.situations import Atlas
from aiobr_graph.text.lesson_text import error_lesson
from aiobr_graph.text.names import mint

QUERY = "error-kinds"
_MOST_CITED = 1000
_MIN_FAILURES = 3
_MIN_RUNS = 2
_MIN_CLEAN_RUNS = 30
_GONE_LEVEL = 1e-4


def error_lessons(atlas: Atlas, approved: Mapping[str, str]) -> list[Lesson]:
    failures = failures_by_kind(atlas.runs)
    mender = Mender(atlas.experience)
    callers = _callers(atlas, {trigger for trigger, _ in failures})
    lessons = {}
    for row in atlas.experience.select(QUERY):
        found = failures.get((row["trigger"], row["kind"].lower()))
        if found and row["times"] >= _MIN_FAILURES and row["runs"] >= _MIN_RUNS:
            name = mint(
                atlas.experience.base, "lesson", "error", row["trigger"], row["kind"].casefold()
            )
            if fix := mender.fix(found):
                fix = replace(fix, approved=approved.get(name) == fix.advice)
                lessons[name] = _lesson(
                    atlas, name, row, found, fix, _has_gone(atlas, found, callers)
                )
    return [lessons[name] for name in sorted(lessons)]


def _lesson(
    atlas: Atlas, name: str, row: Row, failures: list[Failure], fix: Fix, gone: bool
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
    shown = {*fix.steps[:1]}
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
        derived_from=tuple(dict.fromkeys(each.step.id for each in cited)),
        evidence=tuple(dict.fromkeys([*(each.run.id for each in cited), *quoted])),
        former_ids=lambda: former_iris.of_errors(atlas.experience.base, trigger, errors),
        error_kind=row["kind"],
        fix=fix,
    )


def _callers(atlas: Atlas, triggers: set[str]) -> dict[tuple[str, str], list[int]]:
    """The runs that took each action of these triggers, for each group of goals."""
    callers = defaultdict(list)
    for group in atlas.situations if triggers else ():
        for index in group.runs:
            for action in {s.action for s in atlas.runs[index].steps if s.trigger in triggers}:
                callers[group.id, action].append(index)
    return callers


def _has_gone(
    atlas: Atlas, failures: list[Failure], callers: dict[tuple[str, str], list[int]]
) -> bool:
    """So many runs of like goals have since taken the action without it that it has ceased."""
    failed = {atlas.index_of[each.run.id]: each.step.action for each in failures}
    calls = [callers[key] for key in {(atlas.group_of[n].id, a) for n, a in failed.items()}]
    last = max(failed)
    until = sum(bisect_right(runs, last) for runs in calls)
    since = sum(map(len, calls)) - until
    return since >= _MIN_CLEAN_RUNS and (until / (until + since)) ** len(failed) < _GONE_LEVEL
