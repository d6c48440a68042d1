"""What of a Skill may leave the ledger: what the rule has passed, and then a last check."""

import re
from collections.abc import Container
from dataclasses import fields, is_dataclass, replace
from typing import Any

from aiobr_graph.model.json_values import encode_json
from aiobr_graph.model.skills import (
    ANY_ITEM,
    ANY_MEMBER,
    Argument,
    Fact,
    Procedure,
    ProcedureStep,
    Skill,
    StepError,
)
from aiobr_graph.rdf.terms import json_text
from aiobr_graph.redaction.secrets import REDACTED, Redactor, for_sharing
from aiobr_graph.text.error_kinds import BLANK, tidy_blanks
from aiobr_graph.text.identifiers import may_name_someone
from aiobr_graph.text.phrasing import code, spans

WORD = re.compile(r"[^\W_]+")
_SHORT_ID = re.compile("(guard|lesson)/[0-9a-f]{16}")


def value_item(key: str, value: Any) -> str:
    return f"value {json_text([key, value])}"


def quoted_words(sentence: str) -> list[str]:
    """The words that one of our sentences has from the runs."""
    return [word for text, is_stored in spans(sentence) if is_stored for word in WORD.findall(text)]


def shareable(procedure: Procedure, passed: Container[str]) -> Procedure:
    """The procedure without whatever is not among its `aku:shareable` items."""
    return replace(
        procedure,
        preconditions=_facts(procedure.preconditions, passed),
        guards=tuple(guard for guard in procedure.guards if guard.id in passed),
        steps=tuple(_step(step, passed) for step in procedure.steps),
        deviations=tuple(replace(one, example=None) for one in procedure.deviations),
    )


def _step(step: ProcedureStep, passed: Container[str]) -> ProcedureStep:
    errors = (_error(error, passed) for error in step.errors)
    return replace(
        step,
        arguments=tuple(_argument(a, passed) for a in step.arguments if f"key {a.name}" in passed),
        needs=_facts(step.needs, passed),
        effects=_facts(step.effects, passed),
        errors=tuple(error for error in errors if error),
    )


def _facts(facts: tuple[Fact, ...], passed: Container[str]) -> tuple[Fact, ...]:
    return tuple(fact for fact in facts if value_item(fact.key, fact.value) in passed)


def _argument(argument: Argument, passed: Container[str]) -> Argument:
    members = tuple(key for key in argument.members if f"key {key}" in passed)
    path = tuple(k if k == ANY_ITEM or f"key {k}" in passed else ANY_MEMBER for k in argument.path)
    if argument.source == "constant" and value_item(argument.name, argument.value) not in passed:
        return replace(argument, source="withheld", value=None, members=members)
    if path == argument.path:
        return replace(argument, members=members)
    # A wildcard in place of a known key could bind a sibling's value without anyone noticing.
    return replace(argument, members=members, path=path, step=None, ambiguous=True)


def _error(error: StepError, passed: Container[str]) -> StepError | None:
    """A message that loses most of its words would say nothing, and so would a fix."""

    def blanked(text: str) -> str:
        return WORD.sub(lambda word: word[0] if f"word {word[0]}" in passed else BLANK, text)

    pattern = blanked(error.pattern)
    if 2 * len(WORD.findall(pattern)) < max(1, len(WORD.findall(error.pattern))):
        return None
    pieces = [(blanked(t) if stored else t, stored) for t, stored in spans(error.advice or "")]
    if all(WORD.search(text) for text, stored in pieces if stored):
        advice = "".join(code(tidy_blanks(text)) if stored else text for text, stored in pieces)
        error = replace(error, advice=advice or None)
    else:
        error = replace(error, advice=None, tried=0, worked=0)
    changed = error.changed and (tuple(n for n in error.changed if f"key {n}" in passed) or None)
    # A lesson's id is a hash of the whole message, from which a blanked word could be guessed.
    lesson = error.lesson if pattern == error.pattern else None
    pattern = tidy_blanks(pattern)
    return replace(error, pattern=pattern, changed=changed, lesson=lesson, example=None)


def exportable(skill: Skill) -> Skill:
    """The Skill with every text of its procedure passed through `for_sharing`.

    The snapshot may be older than the patterns that find secrets, or come from another ledger.
    """
    return replace(skill, procedure=_shared(skill.procedure))


def _shared(value: Any) -> Any:
    if isinstance(value, str):
        return value if _SHORT_ID.fullmatch(value) else for_sharing(value)
    if isinstance(value, dict):
        return {for_sharing(key): _shared(each) for key, each in Redactor().json(value).items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_shared, value))
    if not is_dataclass(value) or isinstance(value, type):
        return value
    shared = {field.name: _shared(getattr(value, field.name)) for field in fields(value)}
    if "needs" in shared:
        shared["needs"] = tuple(filter(_names_nobody, shared["needs"]))
    if "example" in shared:
        shared["example"] = None
    if shared.get("value") is not None:
        name = shared.get("name", shared.get("key"))
        (shared["value"],) = Redactor().json({name: shared["value"]}).values()
        # A constant with a part missing would be run as it stands.
        if REDACTED in encode_json(shared["value"]):
            shared |= {"value": None} | ({"source": "withheld"} if "source" in shared else {})
    return replace(value, **shared)


def _names_nobody(need: Fact) -> bool:
    return not may_name_someone(need.key.rpartition("'s ")[2], need.value)
