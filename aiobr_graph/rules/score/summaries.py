"""Stored lessons as values, from the rows of `lessons.rq` and `lesson-branches.rq`."""

from aiobr_graph.model.experience import Row
from aiobr_graph.model.projections import LessonSummary
from aiobr_graph.rules.lessons import read_fix
from aiobr_graph.rules.score.tallies import in_order


def summaries(lessons: list[Row], branches: list[Row]) -> list[LessonSummary]:
    compared: dict[str, list[Row]] = {}
    for row in branches:
        compared.setdefault(row["lesson"], []).append(row)
    return [_summary(row, compared.get(row["lesson"], [])) for row in lessons]


def _summary(row: Row, branches: list[Row]) -> LessonSummary:
    choices = {None if each["stopping"] else each["alternative"] for each in branches}
    return LessonSummary(
        id=row["lesson"],
        content=row["content"],
        confidence=row["confidence"],
        world_version=row["worldVersion"],
        basis="projections" if branches else "errors" if row["runs"] else None,
        trigger=row["concerns"],
        after=branches[0]["lastTrigger"] if branches else None,
        after_status=branches[0]["lastStatus"] if branches else None,
        avoid=tuple(in_order(list(choices - {row["concerns"]}))),
        evidence=row["runs"],
        action=row["action"] or row["concerns"],
        error_kind=row["errorKind"],
        fix=read_fix(row["fix"]),
    )
