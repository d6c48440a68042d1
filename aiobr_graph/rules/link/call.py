"""A step as the link rule reads it: its action, its commands, and the values in its arguments."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from aiobr_graph.model.json_values import as_json
from aiobr_graph.model.runs import Step
from aiobr_graph.text import programs, shell
from aiobr_graph.text.error_kinds import complaint_in, error_kind, telling_line
from aiobr_graph.text.identifiers import distinct_identifiers, identifiers, is_date, looks_like_id

ID_FIELDS = ("id", "Id", "ID", "ids", "number")
_MOST_VALUES = 60
_MOST_NAMES = 40
_SHORT = 200
_READ = 2_000
_FEW_LINES = 4
# Arguments in which an agent tells a person what it is doing. They do not change the call.
_COMMENTS = frozenset({"description", "explanation", "justification", "thought", "timeout"})
_EXIT_CODE = re.compile(r"(?:<returncode>|exit(?:ed with)? code:? )(\d+)", re.IGNORECASE)

Digests = tuple[tuple[str, int], ...]
"""The name of each argument of a call, with a number that stands for its value."""


class Value(NamedTuple):
    """A scalar or a list in the arguments. `path` is dotted, and `holder` has it in a field."""

    path: str
    value: Any
    holder: dict[str, Any]

    @property
    def field(self) -> str:
        return self.path.rpartition(".")[2]


class Call:
    def __init__(self, step: Step) -> None:
        self.step = step
        self.script = shell.script_of(step.trigger, step.arguments)
        # Other writers of the protocol give no status: a step that names no error was done.
        self.status = step.status or ("ok" if step.error is None else "error")
        given = step.arguments
        self.arguments: dict[str, Any] = (
            given if isinstance(given, dict) else {} if given is None else {"arguments": given}
        )
        if self.script is not None:
            self.arguments = {k: v for k, v in self.arguments.items() if k not in _COMMENTS}

    @classmethod
    def unstored(cls, step: Step) -> "Call":
        """A caller's step, whose arguments may still be JSON text or any Python value."""
        return cls(replace(step, arguments=as_json(step.arguments)))

    @cached_property
    def commands(self) -> tuple[shell.Command, ...]:
        return shell.commands(self.script) if self.script else ()

    @cached_property
    def main(self) -> shell.Command | None:
        return shell.main_command(self.commands)

    @cached_property
    def action(self) -> str:
        return self.main.action if self.main else self.step.trigger

    @cached_property
    def scalars(self) -> list[str]:
        """The arguments that could be ids, as text."""
        return [str(value) for value in self.arguments.values() if isinstance(value, str | int)]

    @cached_property
    def digests(self) -> dict[str, int]:
        """For each argument, a number that ignores the order of its lists."""
        return {
            name: zlib.crc32(canonical(value).encode("utf-8", "surrogatepass"))
            for name, value in sorted(self.arguments.items())
        }

    @cached_property
    def comparable(self) -> Digests:
        """The digests, with 0 for prose and scripts, which two attempts never word alike."""
        free = {n for n, v in self.arguments.items() if isinstance(v, str) and _is_prose(v)}
        return tuple(
            (name, 0 if name in free or self.script is not None else digest)
            for name, digest in self.digests.items()
        )

    @property
    def is_prose(self) -> bool:
        """Whether it takes only free text, such as a summary or a note to oneself."""
        free = bool(self.comparable) and not any(digest for _, digest in self.comparable)
        return free and self.script is None

    @cached_property
    def identity(self) -> tuple[Any, ...]:
        return self.step.trigger, *self.digests.items()

    @cached_property
    def values(self) -> list[Value]:
        found = [Value(name, value, self.arguments) for name, value in self.arguments.items()]
        for path, value, holder in found:
            room = max(0, _MOST_VALUES - len(found))
            if isinstance(value, dict):
                keys = [key for key in value if not looks_like_id(key)][:room]
                found += [Value(f"{path}.{key}", value[key], value) for key in keys]
            elif isinstance(value, list):
                found += [Value(path, item, holder) for item in value[:room]]
        return [each for each in found if not isinstance(each.value, dict)]

    @cached_property
    def names(self) -> list[str]:
        """What its arguments name, as `Knowledge` indexes it."""
        if self.script is not None:
            words = (word for c in self.commands for word in (*c.words, *c.outputs))
            texts = [word for word in words if len(word) <= _SHORT]
        else:
            texts = [each.value[:_READ] for each in self.values if isinstance(each.value, str)]
        found = [name for text in texts for name in names_in(text) if is_particular(name)]
        found += filter(None, (keyed_id(each.path, each.value) for each in self.values))
        return list(dict.fromkeys(found))[:_MOST_NAMES]

    def setting(self, name: str) -> str:
        """A name with what goes with it: its item of a list, such as a card with its amount."""
        items = (each.holder for each in self.values if each.value == name and "." in each.path)
        return canonical(next(items, name))

    @cached_property
    def error_kind(self) -> str | None:
        if self.status != "error" or self.answers_no:
            return None
        return self.kind_of(self.complaint)

    def kind_of(self, error: str) -> str | None:
        given = {each.value for each in self.values if isinstance(each.value, str)}
        return error_kind(error, given, shell=self.script is not None)

    @cached_property
    def complaint(self) -> str:
        error = str(self.step.error or "")
        return complaint_in(error, self.step.result, shell=self.script is not None)

    @cached_property
    def gist(self) -> str:
        """Of a long error, its kind and its first and last lines."""
        lines = self.complaint.strip().splitlines()
        ends = lines if len(lines) <= 2 * _FEW_LINES else lines[:_FEW_LINES] + lines[-_FEW_LINES:]
        return "\n".join([self.error_kind or "", *(line[:_READ] for line in ends)])

    @cached_property
    def answers_no(self) -> bool:
        """Whether it only failed as `grep`, `diff` and `test` do to give their answer."""
        last = self.commands[-1] if self.commands else None
        if self.status != "error" or last is None:
            return False
        if not any(c and c.action in programs.ANSWERING for c in (self.main, last)):
            return False
        code = _EXIT_CODE.search(str(self.step.error or "")[:_SHORT])
        own = tuple(f"{c.program}: " for c in self.commands)
        line = telling_line(self.complaint, shell=True) or ""
        listing = last.action in ("diff", "git diff") and not line.startswith(own)
        return (not code or code[1] == "1") and (not line or listing)


def _is_prose(text: str) -> bool:
    return len(text) > _SHORT // 2 or "\n" in text or text.count(" ") > 7


def names_in(text: str) -> Iterator[str]:
    """A path is known by its last part, since it is spelt from many places."""
    return (token.rpartition("/")[2] for token in identifiers(text))


def all_names_in(text: str) -> set[str]:
    return {token.rpartition("/")[2] for token in distinct_identifiers(text)}


def is_number(value: Any) -> bool:
    """One that can be added up and compared."""
    return type(value) in (int, float) and abs(value) < 2**53


def is_particular(name: str) -> bool:
    """Dates, short numbers and codes such as USD turn up everywhere by chance."""
    common = name.isalpha() or name.replace(".", "").isdigit()
    return len(name) >= (5 if common else 3) and not is_date(name)


def keyed_id(key: str, value: Any) -> str | None:
    """An id too short to be told by its looks, and known by its field's name."""
    short = type(value) in (int, str) and 0 < len(str(value)) < 40
    return f"={value}" if short and key.endswith(ID_FIELDS) else None


def canonical(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join([f"{key!r}:{canonical(value[key])}" for key in sorted(value)]) + "}"
    if isinstance(value, list):
        return "[" + ",".join(sorted(map(canonical, value))) + "]"
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)
