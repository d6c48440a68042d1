"""The last check on a Skill before it is written to a file or a site."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

from aiobr_graph.model.json_values import encode_json
from aiobr_graph.model.skills import Argument, Fact, Skill
from aiobr_graph.redaction.secrets import REDACTED, Redactor, for_sharing
from aiobr_graph.text.identifiers import may_name_someone


def exportable(skill: Skill) -> Skill:
    """The Skill with every text of its procedure passed through `for_sharing`.

    The snapshot may be older than the patterns that find secrets, or come from another ledger.
    """
    return replace(skill, procedure=_shared(skill.procedure))


def _shared(value: Any) -> Any:
    if isinstance(value, str):
        return for_sharing(value)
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
            shared |= (
                {"value": None, "source": "user"} if type(value) is Argument else {"value": None}
            )
    return replace(value, **shared)


def _names_nobody(need: Fact) -> bool:
    return not may_name_someone(need.key.rpartition("'s ")[2], need.value)
