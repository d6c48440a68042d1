"""A Guard as a sentence. What runs hold stands in code spans."""

import re
from collections.abc import Sequence

from aiobr_graph.text.identifiers import sample_of
from aiobr_graph.text.phrasing import code, counted

_LENGTH = 80
_ERROR_LENGTH = 130
# For each kind of fact: how its subject is spelt, then the words for having it and for lacking it.
_FACTS: dict[str, tuple[str, ...]] = {
    "repeats": ("", "that repeats a failed one unchanged"),
    "blamed": ("", "that keeps the value which an earlier error named"),
    "streak": ("", "that follows two failures of the same kind of call"),
    "empty": ("", "with no arguments"),
    "given": ("(.*)", "with {0}", "without {0}"),
    "after": ("(.*)", "after {0}", "before any {0}"),
    "handled": ("(.*)", "on a {0} in use", "on a {0} that no tool has opened yet"),
    "used": (
        "(.*?) by (.*)",
        "on a {0} that {1} was called on",
        "on a {0} that {1} was not called on first",
    ),
    "value": ("(.*?) = (.*)", "with {0} set to {1}"),
    "form": ("(.*?) like (.*)", "with a {0} shaped like {1}"),
    "unseen": ("(.*)", "with a {0} that this run has never seen"),
    "unreturned": ("(.*)", "with a {0} that no result in this run has given"),
    "apart": ("(.*?) and (.*)", "with a {0} and a {1} that no step has shown together"),
    "lacks": ("(.*?) in (.*)", "with a {0} that its {1} does not have"),
    "labelled": ("(.*?) as (.*)", "with a {0} that a result gave as a {1}"),
    "uneven": ("(.*?) and (.*)", "with {0} and {1} of unequal length"),
    "field": (
        "(.*?)'s (.*?) = (.*)",
        "with a {0} whose {1} is {2}",
        "with a {0} whose {1} is not known to be {2}",
    ),
    "below": ("(.*?)'s (.*?) < (.*)", "with a {0} whose {1} is under {2}"),
    "differs": ("(.*?) from (.*?)'s", "with another {0} than its {1} has"),
    "exceeds": ("(.*?) > (.*?)'s (.*)", "with {0} above the {2} of its {1}"),
    "length": ("(.*?) unlike (.*?)'s", "with another number of {0} than its {1} has"),
    "outnumbers": ("(.*?) > (.*?)'s (.*)", "with more {0} than the {2} of a {1}"),
    "short": ("(.*?) < (.*?)'s (.*)", "with {0} adding up to less than the {2} of every {1}"),
    "shared": (
        "(.*?) < (.*?)'s (.*) times (.*)",
        "with {0} adding up to less than the {2} of every {1}, for all {3}",
    ),
    "runs": ("(.*)", "running {0}"),
    "flag": ("(.*)", "running {0}"),
    "wrapped": ("(.*)", "running {0}"),
    "folder": ("(.*) in (.*)", "running {0} on {1}"),
    "missing": ("", "running a program that this run could not find"),
    "unmade": ("", "writing into a folder that this run has neither seen nor made"),
    "unknown": ("(.*)", "running {0} on a path that this run has never seen"),
}


def condition_in_words(trigger: str | None, clauses: Sequence[tuple[str, bool]]) -> str:
    words = " and ".join(_clause(*each) for each in sorted(clauses, key=lambda c: not c[1]))
    words = re.sub(
        r"^(?:with|on) a (`[^`]*`) (.*) and (?:with|on) a \1 ", r"with a \1 \2 and ", words
    )
    words = re.sub(r"\ba (?=`[aeio])", "an ", words)
    return f"{code(trigger, _LENGTH) if trigger else 'A call'} {words}".strip()


def guard_sentence(kind: str, call: str, counts: tuple[int, int, int], error: str | None) -> str:
    """`counts` are the failures, the cases that met the condition, and the tasks."""
    failures, cases, tasks = counts
    if not failures:
        return f"{call} is refused, by a Guard that was approved on earlier runs."
    if kind == "outcome":
        record = f"{failures:,} of the {cases:,} runs that made such a call failed"
        return f"{call} works, but {record}, in {counted(tasks, 'task')}."
    how = f", mostly with {code(error, _ERROR_LENGTH)}" if error else ""
    return f"{call} failed {failures:,} of {cases:,} times, in {counted(tasks, 'task')}{how}."


def _clause(fact: str, held: bool) -> str:
    kind, _, subject = fact.partition(" ")
    pattern, *wordings = _FACTS[kind]
    found = re.match(pattern, subject, re.DOTALL)
    parts: Sequence[str] = found.groups() if found else [subject] * 4
    if kind == "form":
        parts = parts[0], sample_of(parts[1])
    return wordings[not held].format(*(code(part, _LENGTH) for part in parts))
