"""What works: the better choices, and the Skills."""

from collections.abc import Iterator, Sequence

from aiobr_graph.model.experience import Row
from aiobr_graph.model.projections import LessonSummary
from aiobr_graph.model.reports import Claim
from aiobr_graph.model.skills import Procedure, Skill
from aiobr_graph.redaction.secrets import for_sharing
from aiobr_graph.report.runs import Runs
from aiobr_graph.rules.link.call import ID_FIELDS
from aiobr_graph.skills.wording import deviation_line, needs_line
from aiobr_graph.text.phrasing import code, counted, listed

_NAME_LENGTH = 80
_ARGUMENTS_SHOWN = 3
_LESSON_LENGTH = 400


def choice_claims(
    lessons: Sequence[LessonSummary], cited: Sequence[Row], runs: Runs
) -> Iterator[Claim]:
    """`cited` has the rows of `@lesson-evidence`."""
    for lesson in lessons:
        rows = [row for row in cited if row["lesson"] == lesson.id]
        rows.sort(key=lambda row: row["outcome"] != "success")
        better = code(lesson.action, _NAME_LENGTH) if lesson.action else "stopping"
        when = f"After {code(lesson.after, _NAME_LENGTH)}" if lesson.after else "At the start"
        yield runs.claim(
            ["choice", lesson.id],
            f"{when}, {better} does better than what else was tried.",
            [(row["run"], None) for row in rows],
            details=(code(lesson.content, _LESSON_LENGTH),),
            about=lesson.id,
        )


def skill_claims(skills: Sequence[Skill], runs: Runs) -> Iterator[Claim]:
    for skill in skills:
        if skill.current and not skill.origin and skill.approval != "rejected":
            procedure = skill.observed
            known = [run for run in skill.evidence if run in runs.rows]
            known.sort(
                key=lambda run: (runs.rows[run]["outcome"] != "success", runs.rows[run]["errors"])
            )
            labelled = procedure.successes + procedure.failures
            record = "tried in " * bool(_usual_error(procedure)) + counted(skill.support, "run")
            if labelled:
                record += f", {procedure.successes} of which succeeded"
            deviations = (deviation_line(each, code) for each in procedure.deviations[:1])
            yield runs.claim(
                ["skill", skill.id],
                f"{_way(procedure)}: {record}.",
                [(run, None) for run in known],
                details=(*_conditions(procedure), *deviations),
                about=skill.id,
            )


def _way(procedure: Procedure) -> str:
    *before, effect = procedure.steps
    shown = [step for step in before if step.usual] or before
    names = listed([code(step.action, _NAME_LENGTH) for step in shown])
    how = ("mostly " if shown[0].usual else "often ") if any(s.optional for s in shown) else ""
    how = "which worked " * bool(_usual_error(procedure)) + how
    return code(effect.action, _NAME_LENGTH) + (f", {how}after {names}" if shown else "")


def _usual_error(procedure: Procedure) -> str | None:
    """Its runs are those that tried it, which must not read as runs in which it went smoothly."""
    errors = procedure.steps[-1].errors
    return errors[0].pattern if errors and 2 * errors[0].runs > procedure.support else None


def _conditions(procedure: Procedure) -> Iterator[str]:
    effect = procedure.steps[-1]
    sources: dict[str, list[str]] = {}
    for argument in effect.arguments:
        # A small number or a category is found in some result by chance.
        named = "array" in argument.types or argument.name.endswith(ID_FIELDS)
        if argument.source == "result" and argument.trigger and (named or argument.step):
            sources.setdefault(argument.trigger, []).append(code(argument.name, _NAME_LENGTH))
    taken = [
        f"{listed(names[:_ARGUMENTS_SHOWN])} from {code(trigger, _NAME_LENGTH)}"
        for trigger, names in sources.items()
    ]
    sentences = [f"It mostly takes {'; '.join(taken)}."] if taken else []
    sentences += ["The user mostly agrees first."] * effect.confirmed
    sentences += [needs_line(effect.needs, code)] if effect.needs else []
    if error := _usual_error(procedure):
        pattern = code(for_sharing(error), _NAME_LENGTH)
        sentences.append(f"In most of them a call of it failed with {pattern}.")
    yield from [" ".join(sentences)] * bool(sentences)
