"""What to do about an error, as the lesson that an agent is told."""

from collections.abc import Sequence

from aiobr_graph.model.guards import Fix
from aiobr_graph.text.lesson_text import example_line, fix_line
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
    "again": "call {0} again first",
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
    dropped = [code(c.partition(" ")[2], _NAME_LENGTH) for c in changes if is_dropped(c)]
    if 0 < len(dropped) < len(changes):
        sentence = f"in place of {listed(dropped)}, {listed(phrases[len(dropped) :])}"
    return f"{sentence[0].upper()}{sentence[1:]}."


def is_dropped(change: str) -> bool:
    return change.startswith(("unflag ", "unrun ", "ununder "))


def error_lesson(action: str, kind: str, times: int, runs: int, fix: Fix | None) -> str:
    seen = f"{counted(times, 'time')} in {counted(runs, 'run')}"
    failure = f"{clipped(action, _KIND_LENGTH)} has failed with {in_quotes(kind, _KIND_LENGTH)}"
    if fix is None:
        return f"{failure} ({seen})."
    if not fix.may_be_shown:
        return f"{failure} ({seen}). What got past it overrides a safeguard, so ask the user."
    return " ".join(filter(None, [f"{failure} ({seen}).", fix_line(fix), example_line(fix)]))
