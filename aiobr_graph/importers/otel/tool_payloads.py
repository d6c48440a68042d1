"""A tool's own arguments and output, out of the wrappers that frameworks record around them."""

import ast
import json
import warnings
from contextlib import suppress
from typing import Any

from aiobr_graph.files.json_records import embedded_json
from aiobr_graph.importers.fields import first
from aiobr_graph.importers.formats.langchain_dumps import message_fields

_PYTHON_CALL = {"args", "kwargs", "sanitize_inputs_outputs"}
_MAX_LITERAL = 100_000


def arguments_in(recorded: Any) -> Any:
    """The arguments, whether recorded as JSON, as Python prints them, or as a function's call."""
    value = _parsed(recorded)
    if not isinstance(value, dict) or not isinstance(value.get("kwargs"), dict):
        return value
    if "input_str" in value:
        return _parsed(first(value, "inputs", "input_str"))
    if not value.keys() <= _PYTHON_CALL:
        return value
    return {"args": value["args"], **value["kwargs"]} if value.get("args") else value["kwargs"]


def output_in(recorded: Any) -> tuple[Any, bool]:
    """The output, and whether a wrapper around it says that the call failed."""
    value = embedded_json(recorded)
    if isinstance(value, dict) and value.keys() == {"output", "kwargs"}:
        recorded = value["output"]
        value = embedded_json(recorded)
    message = message_fields(value) if isinstance(value, dict) else {}
    if {"tool_call_id", "content"} <= message.keys():
        return message["content"], message.get("status") == "error"
    return recorded, False


def unquoted(recorded: Any) -> Any:
    """The text in a JSON string. Any other value is left as it is."""
    if isinstance(recorded, str) and recorded.startswith('"'):
        with suppress(ValueError):
            return json.loads(recorded)
    return recorded


def _parsed(recorded: Any) -> Any:
    value = embedded_json(recorded)
    if not (isinstance(value, str) and value.startswith("{'") and len(value) <= _MAX_LITERAL):
        return value
    try:
        with warnings.catch_warnings(action="ignore"):
            text = json.dumps(ast.literal_eval(value), allow_nan=False)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError, OverflowError):
        return value
    return embedded_json(text)
