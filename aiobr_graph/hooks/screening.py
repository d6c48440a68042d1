"""Ruling Guards out by a call's text, which spares most calls the parser and the ledger.

A test here may pass a call that does not break the Guard. It must never stop one that does.
"""

import json
import re
from collections.abc import Callable

from aiobr_graph.advice.adviser import Fields
from aiobr_graph.advice.cache import GuardEntry
from aiobr_graph.text.shell import script_of

# The shell has other spellings for these, such as `.` and `[`.
_RESPELT = ("source", "test", "export", "unset")
_TO_A_FOLDER = re.compile(r">(?!&|\s*/dev/)[^>]*/")
_NOT_FOUND = re.compile(r"([\w+.-]{1,60}): command not")


def may_break(guard: GuardEntry, call: Fields, failures: Callable[[], list[Fields]]) -> bool:
    """`failures` gives the session's failed steps."""
    return all(_may_hold(fact, call, failures) for fact in guard["needs"])


def _may_hold(fact: str, call: Fields, failures: Callable[[], list[Fields]]) -> bool:
    kind, _, subject = fact.partition(" ")
    trigger, arguments = call["trigger"], call["arguments"]
    if isinstance(arguments, str) and arguments.lstrip().startswith(("{", "[")):
        return True
    script = script_of(trigger, arguments)
    if kind in ("runs", "flag", "wrapped", "unknown", "folder"):
        words = (word for word in subject.split() if word != "in")
        return script is not None and all(_may_be_in(word, script) for word in words)
    if kind == "unmade":
        return bool(_TO_A_FOLDER.search(script or ""))
    if kind == "missing":
        errors = (each["error"] for each in failures() if "command not" in each["error"])
        return any(name in (script or "") for e in errors for name in _NOT_FOUND.findall(e))
    if kind == "repeats":
        earlier = (each for each in failures() if each["trigger"] == trigger)
        return any(script_of(trigger, each["arguments"]) == script for each in earlier)
    if kind in ("blamed", "streak"):
        return len(failures()) > (kind == "streak")
    return kind != "value" or subject.partition(" = ")[2] in json.dumps(arguments)


def _may_be_in(word: str, script: str) -> bool:
    if len(word) == 2 and word[0] == "-":
        return any(word[1] in flag for flag in re.findall(r"-[\w-]+", script))
    return word in _RESPELT or bool(re.search(rf"(?<![A-Za-z]){re.escape(word)}", script))
