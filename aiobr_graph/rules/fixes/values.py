"""The values that go with a change: `torch` with `pip install`, or `public` with `--access`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

from aiobr_graph.model.json_values import as_text
from aiobr_graph.redaction.secrets import for_sharing
from aiobr_graph.rules.link.call import Call
from aiobr_graph.text import programs
from aiobr_graph.text.error_kinds import BLANK
from aiobr_graph.text.identifiers import is_personal_field, looks_like_id

_OF_ARGUMENTS = ("add", "change")
_SHARED = 0.8
_LONGEST_VALUE = 40
_MOST_VALUES = 3


def with_values(change: str, retries: Sequence[Sequence[Call]]) -> str:
    """The change with the values that these retries agree on, or with a blank where they vary.

    Each retry is given as the calls from the one that failed.
    """
    kind, _, subject = change.partition(" ")
    if subject in ("cd", "source", "venv"):
        return change
    given = [list(dict.fromkeys(_values(kind, subject, calls))) for calls in retries]
    if 2 * sum(map(bool, given)) <= len(given):
        return change
    counts, error = Counter(v for values in given for v in values), retries[0][0].error_kind or ""

    def is_shared(value: str) -> bool:
        is_named = re.search(rf"(?<![\w-]){re.escape(value)}(?![\w-])", error)
        is_plain = len(value) <= _LONGEST_VALUE and for_sharing(value) == value and " " not in value
        return is_plain and counts[value] >= (0.5 if is_named else _SHARED) * len(given)

    shared = " ".join([*filter(is_shared, counts)][:_MOST_VALUES]) or BLANK
    if kind in _OF_ARGUMENTS:
        return change if shared == BLANK else f"set {subject}={shared}"
    return f"{change}{'=' if kind == 'variable' else ' '}{shared}"


def _values(kind: str, subject: str, calls: Sequence[Call]) -> Iterator[str]:
    """What one retry gave with the change, and the failed call did not have."""
    failed, *later = calls
    if kind in _OF_ARGUMENTS and not is_personal_field(subject):
        value = later[-1].arguments.get(subject)
        if type(value) in (int, float) or (isinstance(value, str) and not looks_like_id(value)):
            yield as_text(value)
    if kind == "unrun" and programs.may_have_subcommands(subject):
        # A launcher that was dropped goes with the command that it could not launch.
        launched = (c.operands for c in failed.commands if c.action == subject)
        retried = {word for command in later[-1].commands for word in command.action.split()}
        yield from (word for words in launched for word in takewhile(retried.__contains__, words))
    old = {word for command in failed.commands for word in command.words}
    action, _, flag = subject.rpartition(" ")
    for command in (command for call in later for command in call.commands):
        if kind == "variable":
            yield from re.findall(rf"\b{re.escape(subject)}=(\S+)", command.text)
        elif (kind, command.action) in (("run", subject), ("with", action)):
            yield from (word for word in command.operands if word not in old)
        elif kind == "flag" and command.action == action:
            for word, following in zip(command.words, (*command.words[1:], ""), strict=True):
                if word.startswith(f"{flag}="):
                    yield word.partition("=")[2]
                elif word == flag and following[:1] not in ("", "-") and following not in old:
                    yield following
