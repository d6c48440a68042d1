"""The runs and steps behind the figures that the rules store only as numbers."""

from collections.abc import Iterator, Sequence

from aiobr_graph.model.experience import Experience
from aiobr_graph.model.projections import LessonSummary
from aiobr_graph.model.reports import Counted
from aiobr_graph.model.skills import Skill
from aiobr_graph.rules.compress.exceptions import Routes
from aiobr_graph.rules.link.retries import has_mended
from aiobr_graph.rules.score.fixes import Mender, failures_by_kind
from aiobr_graph.skills.wording import deviation_line
from aiobr_graph.text.lesson_text import fix_line
from aiobr_graph.text.phrasing import code


def of_fixes(lessons: Sequence[LessonSummary], experience: Experience) -> Iterator[Counted]:
    failures, mender = failures_by_kind(experience.runs), Mender(experience)
    for lesson in lessons:
        found = failures.get((lesson.trigger or "", (lesson.error_kind or "").lower()))
        if not (found and lesson.fix):
            continue
        tried = mender.remedy(found).tried
        for figure, retries in {
            "every try": tried,
            "the tries that worked": [each for each in tried if has_mended(each.step)],
            "the tries that met another error": [each for each in tried if each.passed],
            "the tries in runs that succeeded": [
                e for e in tried if e.failure.run.outcome == "success"
            ],
        }.items():
            runs = tuple(dict.fromkeys(each.failure.run.id for each in retries))
            steps = tuple(each.step.id for each in retries)
            yield Counted(lesson.id, figure, fix_line(lesson.fix), runs, steps)


def of_deviations(skills: Sequence[Skill], experience: Experience) -> Iterator[Counted]:
    routes = Routes(experience.runs)
    for skill in (each for each in skills if each.current and not each.origin):
        path = tuple(step.trigger for step in skill.observed.steps if step.usual)
        for number, deviation in enumerate(skill.observed.deviations, 1):
            runs = routes.ways(path, len(deviation.after)).get(deviation.trigger, [])
            failed = [run for run in runs if run.outcome == "failure"]
            of, text = f"{skill.id}/deviation/{number}", deviation_line(deviation, code)
            for figure, found in (
                ("the runs that did so", runs),
                ("the runs that did so and failed", failed),
            ):
                yield Counted(of, figure, text, tuple(run.id for run in found))
