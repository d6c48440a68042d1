"""The IRIs that format 1 gave to lessons, so that its retractions and erasures still apply.

They hash its own blanking of errors and its own words of goals. Nothing here may ever change, and
nothing else may use it.
"""

import re
import unicodedata
from collections.abc import Iterable

from aiobr_graph.text.names import mint

_STATUS = (
    r"(?i:\b(?:https?|status|code|errno)\b[ :=]{0,3}\d{1,3}\b|^(?:error:? )?[45]\d\d(?=:? [a-z]))"
)
_TOKEN = rf"({_STATUS})|[A-Za-z0-9_/~][A-Za-z0-9_]*(?:[-.:/\\@+=?&%,]+[A-Za-z0-9_]+)*"
_VARIABLE = r"[\d@]|^[/~]|[/\\].*[/\\.]|^[a-f]{8,}$"
_NAME = r"""(?<!\w)(?:'[^']*'|"[^"]*"|`[^`]*`|\w+_\w+|[A-Z]{5,})(?!\w)"""
_BLANKS = """['"`#$]?…(?:['"`]?[ ,]*['"`#$]?…)*['"`]?"""
_CJK = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = f"(?=([{_CJK}]{{2}}))|([^\\W{_CJK}]+)"
_FILLERS = """a about also am an and any are as assist at be been but by can could d do for from had
has have hello help hey hi hoping i if im in is it just like ll looking m me my need of on or our
please re s so some t thank thanks that the there this to us ve want was we were will with would
you your"""


def of_errors(base: str, trigger: str, errors: Iterable[str | None]) -> set[str]:
    patterns = set()
    for error in set(errors):
        line = " ".join(re.sub(r"(?i)^error:\s*", "", (error or "").strip()).split())
        line = re.sub(
            _TOKEN, lambda t: "…" if not t[1] and re.search(_VARIABLE, t[0]) else t[0], line
        )
        exact = re.sub(_BLANKS, "…", line)
        patterns |= {exact, re.sub(_BLANKS, "…", re.sub(_NAME, "…", exact))}
    return {mint(base, "lesson", "error", trigger, pattern.casefold()) for pattern in patterns}


def of_choice(base: str, goals: Iterable[str], marks: list[str], *choice: str) -> set[str]:
    """Any of the goals may have led the group, which may have been divided by fewer words."""
    topics = {_topic(re.sub(r"(?<=[\w,]) [A-Z][a-z]+\b", "", g)) or _topic(g) for g in set(goals)}
    groups = {
        mint("", "goals", topic, *marks[:depth])
        for topic in topics
        for depth in range(len(marks) + 1)
    }
    return {mint(base, "lesson", "choice", group, *choice) for group in ("", *groups)}


def _topic(goal: str) -> str:
    found = re.findall(_WORD, unicodedata.normalize("NFKC", goal).casefold())
    words = set(list(dict.fromkeys(pair or word for pair, word in found))[:48])
    kept = words.difference(_FILLERS.split())
    return " ".join(sorted(w for w in kept if w.isalpha() or not re.search(r"\d", w)))
