"""The commands of a script as they were typed, with a blank for whatever is particular."""

import re
from itertools import groupby

from aiobr_graph.rules.link.call import Call
from aiobr_graph.rules.link.checks import check_name
from aiobr_graph.text import programs
from aiobr_graph.text.error_kinds import BLANK
from aiobr_graph.text.shell import Command

_FLAG = re.compile(r"(--[a-z][a-z-]{0,40}|-[A-Za-z]{1,3})(?:(=).*)?", re.DOTALL)
# Any other operand may be a name or a password.
_ANYONES = frozenset((".", "./...", "--", "HEAD", "main", "master", "origin", "origin/main"))
_MOST_COMMANDS = 12
_MOST_WORDS = 12


def command_form(call: Call) -> str:
    """The value of `aku:commandForm`. Commands that only move files or text about are left out."""
    working = (c for c in call.commands if c.role in ("", "piped") and programs.is_work(c.action))
    return " && ".join(list(dict.fromkeys(map(_form, working)))[:_MOST_COMMANDS])


def _form(command: Command) -> str:
    launchers = [name for name in command.wrappers if " " in name]
    if " " in command.action and command.action not in " ".join(command.text.split()):
        # Its options stand before the sub-command, and would be wrong behind it.
        return " ".join([*launchers, command.action, BLANK])
    named = (check_name(command) or "").split()
    task = {word for word in named if word in programs.TASK_RUNNERS} | set(named[-1:])
    words = [w if w in task or w in _ANYONES else _flag(w) for w in command.words]
    kept = [word for word, _ in groupby(words)]
    kept[_MOST_WORDS:] = [BLANK] if kept[_MOST_WORDS:] else []
    return " ".join([*launchers, command.action, *kept])


def _flag(word: str) -> str:
    flag = _FLAG.fullmatch(word)
    return BLANK if flag is None else f"{flag[1]}={BLANK}" if flag[2] else word
