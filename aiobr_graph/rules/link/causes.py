"""Why a call failed, where its error or the run's earlier steps show it."""

import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

from aiobr_graph.rules.link.call import Call
from aiobr_graph.rules.link.files import Access, named_files
from aiobr_graph.text import programs
from aiobr_graph.text.error_kinds import known_cause, telling_line

INDENTATION = (
    "The text to replace differs from the file only in its indentation: "
    "copy the file's own tabs and spaces."
)
_TEXTS_KEPT = 12
_SHORT_OUTPUT = 1_000
_OLD_TEXT = re.compile(r"old|search|find", re.IGNORECASE)
_LINE_NUMBER = re.compile(r"^ *\d+(?:→|\t|\| |: )", re.MULTILINE)
_INDENT = re.compile(r"^[ \t]+", re.MULTILINE)
_MISSING_MODULE = re.compile(r"(?:No module named|Cannot find (?:module|package)) '?([\w@-]+)")
_NO_PROGRAM = re.compile(
    r"^(?:\S*sh|\(eval\)):(?: line)? ?(?:\d+: )?"
    r"(?:command not found: ([\w+-]+)|([\w+-]+): (?:command )?not found)\r?$",
    re.MULTILINE,
)
_SCRATCH = re.compile(r"(?i)repro|^(test|tmp|temp|my|dummy|example|sample|demo)(?:s?$|_|app|proj)")


class Causes:
    """Takes in a run's steps in order, and keeps what they have shown of each file."""

    def __init__(self) -> None:
        self._texts: defaultdict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_TEXTS_KEPT))
        self._written: set[str] = set()

    def take(self, call: Call, result: Any, accesses: Sequence[Access]) -> None:
        given = [e.value for e in call.values if isinstance(e.value, str) and "\n" in e.value]
        for mode, path in accesses:
            texts = [result] if mode == "reads" else given
            self._texts[posixpath.basename(path)] += (t for t in texts if isinstance(t, str))
            if mode == "writes":
                self._written.update(part.partition(".")[0] for part in path.split("/"))

    def of(self, call: Call) -> str | None:
        """A sentence, for a call that failed."""
        kind = call.error_kind or ""
        module = _MISSING_MODULE.search(kind)
        if module and (module[1] in self._written or _SCRATCH.search(module[1])):
            return None
        line = telling_line(call.complaint, shell=call.script is not None) or ""
        known = known_cause(kind) or known_cause(line, call.main.program if call.main else None)
        return known or (INDENTATION if self._is_misindented(call) else None)

    def _is_misindented(self, call: Call) -> bool:
        olds = [e.value for e in call.values if type(e.value) is str and _OLD_TEXT.match(e.field)]
        if len(olds) != 1 or not re.search(r"(?i)not f[io]u?nd|no match|did not appear", call.gist):
            return False
        names = (posixpath.basename(path.replace("\\", "/")) for _, path in named_files(call))
        texts = [_LINE_NUMBER.sub("", text) for name in names for text in self._texts[name]]
        bare = _INDENT.sub("", olds[0]).strip()
        is_there = any(bare in _INDENT.sub("", text) for text in texts)
        return bool(bare) and is_there and not any(olds[0] in text for text in texts)


def hidden_failure(call: Call, result: Any) -> tuple[str, str] | None:
    """The kind and the cause of an error whose exit status a later command hid."""
    if call.status != "ok" or not isinstance(result, str) or not call.commands:
        return None
    return _missing_program(call, result) or _lone_complaint(call, result)


def _missing_program(call: Call, output: str) -> tuple[str, str] | None:
    """The shell's own word that it lacks one of this script's programs."""
    for found in _NO_PROGRAM.finditer(output) if "not found" in output else ():
        name = found[1] or found[2]
        if any(name in each.text.split()[:1] or name == each.program for each in call.commands):
            kind = call.kind_of(found[0])
            return (kind, cause) if kind and (cause := known_cause(kind)) else None
    return None


def _lone_complaint(call: Call, result: str) -> tuple[str, str] | None:
    """An error that is all a command printed, before `| head`."""
    if len(result) > _SHORT_OUTPUT:
        return None
    commands = [each for each in call.commands if each.action != "cd"]
    if len(commands) < 2 or any(each.role != "piped" for each in commands[1:]):
        return None
    head = commands[0]
    # What these print is a file's text, and no complaint of their own.
    if programs.weight(head.action) < programs.OWN_WORK or call.main is not head:
        return None
    line, kind = telling_line(result, shell=True), call.kind_of(result)
    if not (line and kind and line.split()[-1] in result.lstrip().partition("\n")[0]):
        return None
    cause = known_cause(line, head.program) if "not found" in line or "command" in line else None
    return (kind, cause) if cause else None
