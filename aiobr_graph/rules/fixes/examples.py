"""The parts of a failed call and of its retry that show a fix."""

from collections.abc import Iterable, Sequence

from aiobr_graph.model.json_values import as_text
from aiobr_graph.redaction.secrets import for_sharing
from aiobr_graph.rules.link.call import Call
from aiobr_graph.text.error_kinds import telling_line
from aiobr_graph.text.phrasing import clipped
from aiobr_graph.text.programs import FEEDERS
from aiobr_graph.text.shell import Command

_SHOWN = 120
_READ = 2_000


def example_pair(calls: Sequence[Call], changes: Sequence[str]) -> tuple[str, str]:
    """`calls` go from the one that failed to its retry."""
    before, *between, after = calls
    between = [call for call in between if call.status == "ok"]
    if before.script is not None and after.script is not None:
        texts = _of_scripts(before, between, after, changes)
    else:
        texts = _of_arguments(before, between, after, changes)
    old, new = (clipped(for_sharing(text[:_READ]), _SHOWN) for text in texts)
    return old, new


def _of_arguments(
    before: Call, between: list[Call], after: Call, changes: Sequence[str]
) -> tuple[str, str]:
    kind, _, subject = changes[0].partition(" ")
    name = subject.rpartition("=")[0] if kind == "set" else subject.partition(" from ")[0]
    if kind in ("same", "between"):
        first = [_as_call(call, call.arguments) for call in between if call.action == name][:1]
        return _as_call(before, before.arguments), "; ".join(
            [*first, _as_call(after, after.arguments)]
        )
    old, new = (fields(call, [name]) for call in (before, after))
    paths = [path for path in {**old, **new} if old.get(path) != new.get(path)]
    texts = [
        " ".join(spelt(path, side[path]) for path in paths if path in side) for side in (old, new)
    ]
    return texts[0] or f"no {name}", texts[1] or f"no {name}"


def fields(call: Call, names: Sequence[str]) -> dict[str, list[str]]:
    """The values in these arguments, by the path of their innermost field."""
    found: dict[str, list[str]] = {}
    for each in call.values:
        if each.path.partition(".")[0] in names and not isinstance(each.value, list):
            found.setdefault(each.path, []).append(as_text(each.value))
    return found


def differing(ours: dict[str, list[str]], theirs: dict[str, list[str]]) -> list[str]:
    """The paths at which two calls' `fields` hold other values, in whatever order."""
    return [p for p in {**ours, **theirs} if sorted(ours.get(p, [])) != sorted(theirs.get(p, []))]


def spelt(path: str, values: list[str]) -> str:
    return f"{path}={values[0] if len(values) == 1 else '[' + ', '.join(values) + ']'}"


def _as_call(call: Call, names: Iterable[str]) -> str:
    short = (name for name in names if len(as_text(call.arguments[name])) < _SHOWN)
    values = (f"{name}={as_text(call.arguments[name]).rpartition('/')[2]}" for name in short)
    return f"{call.action}({', '.join(values)})"


def _of_scripts(
    before: Call, between: list[Call], after: Call, changes: Sequence[str]
) -> tuple[str, str]:
    """The command that failed, then what was added and what took its place: itself, if nothing."""
    about = [change.partition(" ")[2] for change in changes]

    def concerned(command: Command) -> bool:
        flags = (f"{command.action} {flag}" for flag in command.flags)
        return not {command.action, *flags, *command.variables, *command.wrappers}.isdisjoint(about)

    def is_named(command: Command) -> bool:
        """What `echo` prints is in the output, and no part of the complaint."""
        words = (*command.outputs, *(() if command.action in FEEDERS else command.operands))
        return any(word in (line or "") for word in (command.program, *words) if len(word) > 3)

    line = telling_line(before.complaint, shell=True)
    blamed = sorted(filter(concerned, before.commands), key=is_named, reverse=True)
    blamed = blamed or [*filter(is_named, before.commands)]
    old = (blamed or [before.main or Command("", (), (), (), (), "", "")])[0]
    known = {command.text for command in before.commands}
    added = [
        c
        for call in (*between, after)
        for c in call.commands
        if concerned(c) and c.text not in known
    ]
    words = {*old.words, *old.outputs}
    heir = max(
        after.commands,
        key=lambda c: (
            (c.action == old.action)
            + (c.outputs == old.outputs) / 2
            + len(words & {*c.words, *c.outputs}) / len(words or ".")
        ),
        default=old,
    )
    if not added and heir.action != old.action and words.isdisjoint((*heir.words, *heir.outputs)):
        return _written(old), _written(old)
    shown = {*added[:2], *([heir] if heir.action == old.action or not added else [])}
    order = dict.fromkeys(c for call in (*between, after) for c in call.commands if c in shown)
    joined = "".join((" | " if c.role == "piped" else "; ") + _written(c) for c in order)
    return _written(old), joined.removeprefix("; ").replace(" | ", "… | ", joined.startswith(" | "))


def _written(command: Command) -> str:
    return clipped(" > ".join([command.text, *command.outputs]), _SHOWN * 2 // 3)
