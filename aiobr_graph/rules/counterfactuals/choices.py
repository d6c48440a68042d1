"""Lessons from Projections: which choice to make, for which goals, on what counts."""

from aiobr_graph.model.projections import STOP
from aiobr_graph.rdf.terms import AKU, iri, text
from aiobr_graph.rules import former_iris
from aiobr_graph.rules.counterfactuals.contrasts import Contrast
from aiobr_graph.rules.counterfactuals.discoveries import FALSE_DISCOVERY_RATE, discoveries
from aiobr_graph.rules.counterfactuals.goals import GoalGroup
from aiobr_graph.rules.counterfactuals.situations import After, Choice, Survey, in_order
from aiobr_graph.rules.lessons import Lesson
from aiobr_graph.text.error_kinds import blanked
from aiobr_graph.text.names import mint
from aiobr_graph.text.phrasing import counted, in_quotes, listed, printable

MAX_CITED = 500
_EXAMPLES = 3
_GOAL_LENGTH = 90
_ENDINGS = {"ok": "succeeds", "error": "fails", "cancelled": "is cancelled"}


def choice_lessons(survey: Survey) -> list[Lesson]:
    """One lesson for each choice that beats another and is itself beaten by none."""
    found = discoveries(survey)
    beaten = {(part.situation, each.worse) for each in found for part in each.parts}
    claims: dict[str, list[Contrast]] = {}
    for contrast in found:
        if not all((part.situation, contrast.better) in beaten for part in contrast.parts):
            claims.setdefault(_lesson_id(survey.graph.base, contrast), []).append(contrast)
    return [_lesson(survey, name, claims[name]) for name in sorted(claims)]


def _lesson_id(base: str, contrast: Contrast) -> str:
    situation = contrast.parts[0].situation
    goals = situation.group.id.removeprefix(base) if len(contrast.parts) == 1 else ""
    return mint(base, "lesson", "choice", goals, *(situation.after or ()), contrast.better or "")


def _lesson(survey: Survey, name: str, contrasts: list[Contrast]) -> Lesson:
    order = in_order([contrast.worse for contrast in contrasts])
    contrasts = sorted(contrasts, key=lambda contrast: order.index(contrast.worse))
    runs = sorted({run for each in contrasts for side in (0, 1) for run in each.runs(side)})
    scope, quoted_runs = _scope(survey, runs)
    projections = {
        part.situation.projection_id(survey.graph.base, choice)
        for contrast in contrasts
        for part in sorted(contrast.parts, key=lambda part: -part.weight)[: MAX_CITED // 2]
        for choice in (part.first, part.second)
    }
    return Lesson(
        id=name,
        content=printable(f"{scope}: {_advice(contrasts)}. {_counts(survey, contrasts)}."),
        confidence=1 - FALSE_DISCOVERY_RATE,
        world_version=max(survey.runs[run].version for run in runs),
        trigger=survey.trigger_of(contrasts[0].better),
        action=contrasts[0].better,
        former_ids=lambda: _former_ids(survey, contrasts),
        derived_from=tuple(sorted(projections)),
        evidence=tuple(survey.runs[run].id for run in sorted({*runs[-MAX_CITED:], *quoted_runs})),
        statements=(
            (AKU.appliesTo, text(printable(scope))),
            *((AKU.avoid, text(each.worse or STOP)) for each in contrasts),
            *(
                (side, iri(survey.runs[run].id))
                for number, side in enumerate((AKU.betterRun, AKU.worseRun))
                for run in sorted({run for each in contrasts for run in each.runs(number)})
            ),
        ),
    )


def _former_ids(survey: Survey, contrasts: list[Contrast]) -> set[str]:
    after, better = contrasts[0].parts[0].situation.after, contrasts[0].better
    before = (survey.trigger_of(after[0]) or "", after[1]) if after else ()
    groups = {part.situation.group for contrast in contrasts for part in contrast.parts}
    return {
        name
        for group in groups
        for name in former_iris.of_choice(
            survey.graph.base,
            (survey.runs[run].goal for run in (*group.runs, group.founder)),
            list(map(str, group.conditions)),
            *before,
            survey.trigger_of(better) or "",
        )
    }


def _moment(after: After) -> str:
    return f"after {after[0]} {_ENDINGS.get(after[1], 'is called')}" if after else "at the start"


def _advice(contrasts: list[Contrast]) -> str:
    better, after = contrasts[0].better, contrasts[0].parts[0].situation.after
    others = listed([each.worse or "stop" for each in contrasts], "or")
    if better is None:
        return f"{_moment(after)}, stop rather than go on to {others}"
    return f"{_moment(after)}, choose {better} rather than {others}"


def _counts(survey: Survey, contrasts: list[Contrast]) -> str:
    def record(choice: Choice, runs: set[int]) -> str:
        wins = sum(bool(survey.won[run]) for run in runs)
        return f"{wins:,} of {len(runs):,} with {choice or 'stopping'}"

    better = record(contrasts[0].better, {run for each in contrasts for run in each.runs(0)})
    worse = listed([record(each.worse, set(each.runs(1))) for each in contrasts])
    return f"Comparable runs that succeeded: {better}, against {worse}"


def _scope(survey: Survey, runs: list[int]) -> tuple[str, list[int]]:
    """The goals that the lesson is for, and the runs whose text says so."""
    members: dict[GoalGroup, list[int]] = {}
    for run in runs:
        members.setdefault(survey.group_of[run], []).append(run)
    groups = sorted(members, key=lambda group: -len(members[group]))
    examples = [members[group][0] for group in groups[:_EXAMPLES]]
    goals = [survey.runs[run].goal for run in examples]
    shown = list(dict.fromkeys(in_quotes(blanked(g), _GOAL_LENGTH) for g in goals if g.strip()))
    if not shown:
        return "For runs with no stated goal", []
    scope = f"For goals like {listed(shown, 'or')}"
    if len(groups) > _EXAMPLES:
        return f"{scope} (and {counted(len(groups) - _EXAMPLES, 'other kind')})", examples
    if len(groups) > 1:
        return scope, examples
    conditions = groups[0].conditions
    clauses = [
        f"{preposition} {listed(words, conjunction)}"
        for present, preposition, conjunction in ((True, "with", "and"), (False, "without", "or"))
        if (words := [f'"{each.word}"' for each in conditions if each.present == present])
    ]
    scope += f" ({', '.join(clauses)})" if clauses else ""
    return scope, examples + [each.witness for each in conditions]
