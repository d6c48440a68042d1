"""A Skill's procedure in words, for `claims/skills.rq`."""

from aiobr_graph.model.skills import Procedure, Skill
from aiobr_graph.redaction.secrets import for_sharing
from aiobr_graph.rules.link.call import ID_FIELDS
from aiobr_graph.skills.wording import departure, needs_line
from aiobr_graph.text.phrasing import code, listed

_NAME_LENGTH = 80
_ARGUMENTS_SHOWN = 3


def words_for(skill: Skill) -> dict[str, str]:
    """Only one that is learned here has a `way`, and so a line in the report."""
    usual = (code(step.action, _NAME_LENGTH) for step in skill.procedure.steps if step.usual)
    words = {"steps": ", then ".join(usual)}
    if skill.current and not skill.origin:
        procedure = skill.observed
        words["way"] = _way(procedure) + (": tried in" if _usual_error(procedure) else ":")
        words["conditions"] = _conditions(procedure)
        if procedure.deviations:
            words["departure"] = departure(procedure.deviations[0], code)
    return words


def _way(procedure: Procedure) -> str:
    *before, effect = procedure.steps
    if not before:
        return code(effect.action, _NAME_LENGTH)
    shown = [step for step in before if step.usual] or before
    names = listed([code(step.action, _NAME_LENGTH) for step in shown])
    how = ("mostly " if shown[0].usual else "often ") if any(s.optional for s in shown) else ""
    if _usual_error(procedure):
        how = f"which worked {how}"
    return f"{code(effect.action, _NAME_LENGTH)}, {how}after {names}"


def _usual_error(procedure: Procedure) -> str | None:
    """Its runs are those that tried it, which must not read as runs in which it went smoothly."""
    errors = procedure.steps[-1].errors
    return errors[0].pattern if errors and 2 * errors[0].runs > procedure.support else None


def _conditions(procedure: Procedure) -> str:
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
    if effect.confirmed:
        sentences.append("The user mostly agrees first.")
    if effect.needs:
        sentences.append(needs_line(effect.needs, code))
    if error := _usual_error(procedure):
        pattern = code(for_sharing(error), _NAME_LENGTH)
        sentences.append(f"In most of them a call of it failed with {pattern}.")
    return " ".join(sentences)
