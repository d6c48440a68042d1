"""A Skill's inputs, and the values that its steps get from them and from each other."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from aiobr_graph.mcp.replies import clipped, json_of
from aiobr_graph.model.skills import Argument, Procedure
from aiobr_graph.redaction.secrets import REDACTED
from aiobr_graph.skills.wording import argument_line

_JSON_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_MOST_CANDIDATES = 10


@dataclass(frozen=True)
class Input:
    """The tool's parameter `name` gives `argument` of the step at `place`."""

    name: str
    place: int
    argument: Argument


@dataclass(frozen=True)
class Bound:
    """The arguments of a step that have a value, and for each that has none, why not."""

    arguments: dict[str, Any] = field(default_factory=dict)
    unbound: dict[str, str] = field(default_factory=dict)


def inputs_of(procedure: Procedure) -> list[Input]:
    """Two steps' arguments of one name are two inputs: equal values would have been bound."""
    inputs: dict[str, Input] = {}
    for place, step in enumerate(procedure.steps, 1):
        if step.optional:
            continue
        for argument in filter(_is_input, step.arguments):
            name = re.sub(r"[^\w.-]", "_", argument.name, flags=re.ASCII)[:56] or "value"
            while name in inputs:
                name = f"{name}_{place}"
            inputs[name] = Input(name, place, argument)
    return list(inputs.values())


def input_schema(procedure: Procedure) -> dict[str, Any]:
    inputs, properties = inputs_of(procedure), {}
    for one in inputs:
        trigger = clipped(procedure.steps[one.place - 1].trigger, 200)
        types = [kind for kind in _JSON_TYPES if kind in one.argument.types]
        schema: dict[str, Any] = {"type": types[0] if len(types) == 1 else types} if types else {}
        if "array" in types:
            # Some models refuse a tool whose array has no `items`.
            schema["items"] = {}
        about = f"For step {one.place}, {trigger}. {clipped(argument_line(one.argument), 300)}"
        properties[one.name] = schema | {"description": about}
    return {
        "type": "object",
        "properties": properties,
        "required": [one.name for one in inputs if one.argument.required],
        "additionalProperties": False,
    }


class Binder:
    """Binds steps in order. Put each result in `results`, by its step's place, as it comes."""

    def __init__(self, procedure: Procedure, given: Mapping[str, Any]) -> None:
        self._procedure = procedure
        self._given = {
            (one.place, one.argument.name): given[one.name]
            for one in inputs_of(procedure)
            if one.name in given
        }
        self._arguments: dict[int, Bound] = {}
        self.results: dict[int, Any] = {}

    def bind(self, place: int) -> Bound:
        bound = Bound()
        for argument in self._procedure.steps[place - 1].arguments:
            values = self._values(place, argument)
            if values is not None and len(values) == 1:
                bound.arguments[argument.name] = values[0]
            elif values:
                some = json_of([clipped(value, 100) for value in values[:_MOST_CANDIDATES]])
                line = argument_line(argument)
                bound.unbound[argument.name] = f"{line} {len(values)} values fit: {some}"
            elif argument.required or (values is None and not _is_input(argument)):
                found = "" if values is None else " No value was found there."
                bound.unbound[argument.name] = argument_line(argument) + found
        self._arguments[place] = bound
        return bound

    def _values(self, place: int, argument: Argument) -> list[Any] | None:
        """What the argument could be, or None if that cannot be told yet."""
        if _is_input(argument):
            key = (place, argument.name)
            return [self._given[key]] if key in self._given else None
        if argument.source == "constant":
            return [argument.value]
        assert argument.step is not None
        if argument.source == "result":
            known = argument.step in self.results
            return argument.candidates(self.results[argument.step]) if known else None
        earlier = self._arguments[argument.step]
        return argument.candidates(earlier.arguments) or (None if earlier.unbound else [])


def _is_input(argument: Argument) -> bool:
    """A redacted constant is an input too: it looked constant only because it was redacted."""
    hidden = argument.source == "constant" and REDACTED in json_of(argument.value)
    return argument.is_input or hidden
