"""An error and its fix in sentences. Stored text stands in quotation marks or in code spans."""

import re
from collections.abc import Sequence

from aiobr_graph.model.guards import Fix
from aiobr_graph.text.phrasing import clipped, code, counted, in_quotes, listed

_KIND_LENGTH = 200
_NAME_LENGTH = 60
_ADVICE = {
    "add": "give {0}",
    "drop": "leave out {0}",
    "change": "change {0}",
    "told": "correct {0} from what the error says",
    "source": "take {0} from the result of {1}",
    "asked": "ask the user for another {0}",
    "without": "give a {0} without {1}",
    "form": "write {0} like {1}",
    "set": "set {0}",
    "between": "call {0} first",
    "instead": "go on with {0}",
    "same": "try the same call again",
    "flag": "use {0}",
    "unflag": "avoid {0}",
    "run": "run {0}",
    "with": "run {0}",
    "first": "run {0} first",
    "there": "{0} there first",
    "make": "make a virtual environment",
    "activate": "{0} the environment first",
    "unrun": "do without {0}",
    "variable": "set {0}",
    "under": "run it with {0}",
    "ununder": "do without {0}",
    "quote": "quote it differently",
}
_WAYS_TO_RUN = {
    "cd": "there",
    "source": "activate",
    "venv": "make",
    "bash": "under",
    "sh": "under",
} | dict.fromkeys(("mkdir", "chmod"), "first")
_CAUSES = {
    r"^([\w+-]+): (?:command )?not found|command not found: ([\w+-]+)": (
        "{0} is not installed here."
    ),
    r"(?:No module named|Cannot find (?:module|package)) '?([\w@][\w@/-]*)'?$": (
        "{0} is not installed here, or not on the path."
    ),
    r"^([\w-]+): (?:invalid|illegal) option -- '?(\w)'?$": "Here {0} has no option {2}.",
    r"^([\w-]+): (?:unknown|unrecognized) (?:option|flag|predicate):? '?(-[\w-]+)": (
        "Here {0} has no option {1}."
    ),
    r"^([\w-]+): (-[\w-]+): .*(?:not found|No such file)": "Here {0} has no option {1}.",
}


def advice_for(changes: Sequence[str]) -> str:
    """What to do, from the changes that the link rule found at retries."""
    phrases = []
    for change in changes:
        kind, _, subject = change.partition(" ")
        if kind in ("run", "with"):
            kind = _WAYS_TO_RUN.get(subject.partition(" ")[0], kind)
        names = (code(name, _NAME_LENGTH) for name in subject.split(" from ", 1))
        phrases.append(_ADVICE[kind].format(*names))
    sentence = listed(phrases)
    if changes[0].startswith("un") and len(changes) > 1:
        sentence = (
            f"in place of {code(changes[0].partition(' ')[2], _NAME_LENGTH)}, {listed(phrases[1:])}"
        )
    return f"{sentence[0].upper()}{sentence[1:]}."


def known_cause(kind: str) -> str | None:
    """What an error says of the machine, where it says anything."""
    for pattern, sentence in _CAUSES.items():
        if found := re.search(pattern, kind):
            names = list(filter(None, found.groups()))
            return sentence.format(*map(code, [*names, f"-{names[-1]}"]))
    return None


def error_lesson(action: str, kind: str, times: int, runs: int, fix: Fix) -> str:
    seen = f"{counted(times, 'time')} in {counted(runs, 'run')}"
    failure = f"{clipped(action, _KIND_LENGTH)} has failed with {in_quotes(kind, _KIND_LENGTH)}"
    if fix.overrides and not fix.approved:
        return f"{failure} ({seen}). What got past it overrides a safeguard, so ask the user."
    return " ".join(filter(None, [f"{failure} ({seen}).", fix_line(fix), example_line(fix)]))


def fix_line(fix: Fix) -> str:
    if not fix.tried:
        return fix.advice
    record = f"that worked {fix.worked} of {fix.tried} times, in {counted(fix.tasks, 'task')}"
    record += f"; {fix.passed} more met another error" if fix.passed else ""
    warning = f" It overrides a safeguard ({code(fix.overrides)})." if fix.overrides else ""
    return f"{fix.advice.removesuffix('.')}: {record}.{warning}"


def example_line(fix: Fix) -> str:
    if not fix.before or not fix.after or fix.before == fix.after:
        return ""
    return f"Before: {code(fix.before)}. After: {code(fix.after)}."
