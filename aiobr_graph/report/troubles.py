"""What fails: the groups of diagnoses, the errors with their fixes, and the Guards."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from aiobr_graph.model.experience import Row
from aiobr_graph.model.guards import Guard
from aiobr_graph.model.projections import Diagnosis, LessonSummary
from aiobr_graph.model.reports import Claim
from aiobr_graph.redaction.secrets import for_sharing
from aiobr_graph.report.runs import Runs
from aiobr_graph.text.lesson_text import example_line, fix_line, known_cause
from aiobr_graph.text.names import short
from aiobr_graph.text.phrasing import code, counted, listed

ErrorKey = tuple[str, str]
"""A tool, and a kind of error in lower case."""

_NAME_LENGTH = 80
_KIND_LENGTH = 130
_ARGUMENTS_SHOWN = 3
_WAYS = {
    "argument": "gave {} the wrong arguments",
    "extra": "called {} where the attempts that succeeded did not",
    "missing": "stopped without the {} that the attempts that succeeded made",
    "skipped": "skipped {}, which the attempts that succeeded all called",
    "none": "had the same effects as attempts that succeeded, so look at what they said or wrote",
}


def diagnosis_claims(
    rows: Sequence[Row], runs: Runs, explain: Callable[[str], Diagnosis | None]
) -> Iterator[Claim]:
    """From `@diagnoses`. `explain` gives one run's diagnosis."""
    groups = defaultdict(list)
    for row in rows:
        groups[row["difference"], row["action"] or ""].append(row)
    ranked = sorted(groups.items(), key=lambda group: (group[0][0] == "none", -len(group[1])))
    for (difference, action), found in ranked:
        way = _WAYS[difference].format(code(action, _NAME_LENGTH))
        tasks = runs.tasks(row["run"] for row in found)
        where = f", in {counted(len(tasks), 'task')}," if tasks and len(found) > 1 else ""
        names = Counter(
            name for row in found for name in sorted(row["arguments"].split("\n")) if name
        )
        commonest = [
            f"{code(n, _NAME_LENGTH)} in {k}" for n, k in names.most_common(_ARGUMENTS_SHOWN)
        ]
        text = (
            f"{counted(len(found), 'run')}{where} {way}{': ' + listed(commonest) if names else ''}."
        )
        # The run with fewest wrong arguments shows the commonest most plainly.
        top = names.most_common(1)[0][0] if names else ""
        found.sort(key=lambda row: (row["arguments"] != top, row["run"]))
        shown = explain(found[0]["run"]) if names else None
        claim = runs.claim(
            ["diagnosis", difference, action],
            text,
            [(row["run"], row["step"]) for row in found],
            details=(shown.text,) if shown else (),
        )
        if shown:
            runs.count(
                claim,
                "the attempts that agree",
                shown.text,
                ({"run": run} for run in shown.compared),
            )
            runs.count(
                claim,
                "the attempts that succeeded",
                shown.text,
                runs.successes_beside(found[0]["run"]),
            )
        yield claim


def error_key(row: Row) -> ErrorKey:
    return row["trigger"], row["errorKind"].lower()


def by_error(lessons: Sequence[LessonSummary]) -> dict[ErrorKey, LessonSummary]:
    return {(each.trigger or "", (each.error_kind or "").lower()): each for each in lessons}


def error_groups(rows: Sequence[Row]) -> list[list[Row]]:
    """The rows of `@error-steps` by tool and kind, those that cost most runs and steps first."""
    groups = defaultdict(list)
    for row in rows:
        groups[error_key(row)].append(row)
    return sorted(groups.values(), key=lambda g: (-len({row["run"] for row in g}), -len(g)))


def error_name(found: Sequence[Row]) -> tuple[str, str]:
    """What failed, and how, each as a code span."""
    actions = {row["action"] for row in found}
    name = actions.pop() if len(actions) == 1 else found[0]["trigger"]
    return code(name, _NAME_LENGTH), code(for_sharing(found[0]["errorKind"]), _KIND_LENGTH)


def error_claims(
    groups: Sequence[Sequence[Row]], runs: Runs, lessons: Mapping[ErrorKey, LessonSummary]
) -> Iterator[Claim]:
    for found in groups:
        key = error_key(found[0])
        hit = {row["run"] for row in found}
        outcomes = Counter(runs.rows[run]["outcome"] for run in hit if run in runs.rows)
        lost = f", {outcomes['failure'] or 'none'} of which failed"
        if len(hit) == 1:
            lost = ", which failed" * outcomes["failure"]
        lost *= bool(outcomes["success"] + outcomes["failure"])
        name, kind = error_name(found)
        seen = f"{counted(len(found), 'time')} in {counted(len(hit), 'run')}"
        lesson = lessons.get(key)
        shown = lesson.fix.steps[:1] if lesson and lesson.fix else ()
        places = sorted(found, key=lambda row: row["retry"] not in shown)
        yield runs.claim(
            ["error", *key],
            f"{name} failed with {kind}: {seen}{lost}.",
            [(row["run"], row["step"]) for row in places],
            details=tuple(filter(None, _remedy(found, lesson))),
            about=lesson.id if lesson else None,
        )


def _remedy(found: Sequence[Row], lesson: LessonSummary | None) -> list[str | None]:
    if lesson is None or lesson.fix is None:
        return [known_cause(found[0]["errorKind"])]
    if lesson.fix.overrides and not lesson.fix.approved:
        command = code(f"aiobr guards show {short(lesson.id)}")
        return [f"What got past it overrides a safeguard. To read it: {command}."]
    return [fix_line(lesson.fix), example_line(lesson.fix)]


def guard_claims(guards: Sequence[Guard], rows: Sequence[Row], runs: Runs) -> Iterator[Claim]:
    """From `@guard-calls`."""
    for guard in sorted(guards, key=lambda each: -each.tasks):
        if guard.approval != "rejected" and not guard.file:
            failed = set(guard.evidence)
            calls = [(row["run"], row["step"]) for row in rows if row["guard"] == guard.id]
            calls.sort(key=lambda call: call[1] not in failed)
            yield runs.claim(["guard", guard.id], guard.message, calls, about=guard.id)
