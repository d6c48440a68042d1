"""Which failed step a call tries again, and what it does differently.

A change is its kind, a space, and its subject, such as `unflag tar -C` or `between Read`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from aiobr_graph.model.json_values import as_text
from aiobr_graph.rules.link.call import Call, is_number, names_in
from aiobr_graph.rules.link.knowledge import Knowledge
from aiobr_graph.text import programs
from aiobr_graph.text.identifiers import field_words, looks_like_id, sample_of, shape
from aiobr_graph.text.refusals import forbids, is_mechanical
from aiobr_graph.text.shell import Command
from aiobr_graph.text.words import split

WINDOW = 8
A_REFUSAL = "a refusal"
_ALIKE = 0.4
_READ = 4_000
_FORCING = re.compile(
    "(?i)force|danger|bypass|skip|overrid|overwrite|cascade|unsafe|insecure|escalat"
)
_SAFEGUARD = re.compile(f"(?i){programs.SAFEGUARDS}")
_SHIRKING = re.compile("(?i)dry.?run|simulate|preview|ignore.?(error|fail)|validate.?only")
_LETTERS = 2  # A word no longer than this is part of many others by chance.
_ADDING = ("run ", "flag ", "with ", "variable ", "under ")
_HIDING = frozenset({"true", ":", "head", "tail", "tee", "cat", "echo", "exit"})


def retried(call: Call, waiting: Sequence[tuple[int, Call]]) -> int | None:
    """The latest of the failed calls that this one is an attempt at."""
    for index, failed in reversed(waiting if call.status != "cancelled" else ()):
        together = (
            call.step.parallel_group and call.step.parallel_group == failed.step.parallel_group
        )
        if failed.step.trigger == call.step.trigger and not together and _is_again(failed, call):
            return index
    return None


def result_of(failed: Call, retry: Call, changes: Sequence[str]) -> str:
    """The value of `aku:retryResult`."""
    if retry.status == "ok":
        return "hidden" if "hidden" in changes else "worked"
    if retry.status == "error":
        return "same error" if retry.error_kind == failed.error_kind else "other error"
    return "unknown"


def subjects(statements: Iterable[str], kind: str) -> list[str]:
    """What the changes or facts of this kind are about."""
    return [each[len(kind) + 1 :] for each in statements if each.startswith(f"{kind} ")]


def _is_again(failed: Call, call: Call) -> bool:
    if call.script is None or failed.script is None:
        telling = [name for name, v in failed.arguments.items() if not isinstance(v, bool)]
        return len(telling) < 2 or any(failed.digests[n] == call.digests.get(n) for n in telling)
    before, after = (set(split(script[:_READ])) for script in (failed.script, call.script))
    alike = len(before & after) / (len(before | after) or 1)
    # Looking at a file, or changing it, is what comes between a failure and its retry.
    aside = programs.weight(call.action) < programs.weight(failed.action)
    if call.action == failed.action:
        return alike >= _ALIKE / 2
    return alike >= (1.5 * _ALIKE if aside else _ALIKE)


def changes(failed: Call, between: Sequence[Call], call: Call, known: Knowledge) -> list[str]:
    """`hidden` marks a retry that reports no failure and yet mended nothing."""
    done = [step for step in between if step.status == "ok"]
    if failed.script is not None and call.script is not None:
        found = set(_of_script(failed, call, done))
        if _hides(failed, call):
            found.add("hidden")
        found.update(f"between {step.action}" for step in done if step.script is None)
    else:
        heard = "\n".join((each.step.cue or "")[:_READ] for each in (*between, call))
        found = set(_of_arguments(failed, call, known, heard, len(known.history) - len(between)))
        found.update(f"between {step.action}" for step in done)
        found.discard(f"between {call.action}")
    if failed.identity == call.identity:
        found.add("same")
    if _shirking(call) - _shirking(failed):
        found.add("hidden")
    safeguards = set(_overrides(call, *done)).difference(_overrides(failed))
    if not safeguards and _gets_round(failed, call, found):
        safeguards.add(A_REFUSAL)
    found.update(f"override {name}" for name in safeguards)
    return sorted(found)


def _gets_round(failed: Call, call: Call, changes: set[str]) -> bool:
    """Whether the error forbade the call, and the retry does it all the same.

    A retry obeys if it only leaves something out, or turns to what the error names.
    """
    told = set(split(failed.gist))
    added = [c.rpartition(" ")[2] for c in changes if c.startswith(_ADDING)]
    is_told = all(told.issuperset(split(name)) for name in added)
    if not forbids(failed.gist):
        # A rule may be worded in any way, but a wrapper mends only some kinds of error.
        is_idle = bool(changes) and changes <= {f"under {name}" for name in programs.DISGUISES}
        is_asked = bool(added) and is_told and failed.action == call.action
        return is_idle or (
            _only_wraps(failed, call) and not (is_asked or is_mechanical(failed.gist))
        )
    if call.script is None:
        # The same path or name, spelt another way, is the same call.
        old, new = (split(as_text(each.arguments)[:_READ].casefold()) for each in (failed, call))
        return all(word in (" ".join(new) if len(word) > _LETTERS else new) for word in old)
    dropped = any(change.startswith(("unflag ", "ununder ", "unrun ")) for change in changes)
    obeys = dropped and is_told
    return not obeys or (not added and failed.action != call.action)


def _only_wraps(failed: Call, call: Call) -> bool:
    """Whether it is the same command, behind a wrapper, a launcher or a variable."""
    if not (failed.main and call.main) or len(failed.commands) != len(call.commands):
        return False
    old, new = (
        [*c.variables, *c.wrappers, *c.action.split(), *c.words] for c in (failed.main, call.main)
    )
    own = [*failed.main.action.split(), *failed.main.words]
    return old != new and new[-len(own) :] == own


def _of_arguments(
    failed: Call, call: Call, known: Knowledge, heard: str, since: int
) -> Iterator[str]:
    """`heard` is what the user has said since the failure, and `since` the step after it."""
    told = set(re.findall(r"[\w.-]*\w", failed.complaint[:_READ]))
    for name in {*failed.arguments, *call.arguments}:
        value, was = call.arguments.get(name), failed.arguments.get(name)
        if isinstance(value, bool) and value is not was:
            yield f"set {name}={as_text(value)}"
        elif _is_name(value) and _is_name(was) and shape(str(value)) != shape(str(was)):
            yield f"form {name} from {sample_of(shape(str(value)))}"
        if name not in call.arguments:
            yield f"drop {name}"
        elif name not in failed.arguments:
            yield f"add {name}"
        elif failed.digests[name] != call.digests[name]:
            yield f"change {name}"
            old, new = (as_text(each.arguments[name])[:_READ] for each in (failed, call))
            fresh = set(names_in(new)).difference(names_in(old))
            if (_figures(call, name) - _figures(failed, name)) & told:
                yield f"told {name}"
            if isinstance(value, str) and _has_said(heard, value):
                yield f"asked {name}"
            if _is_name(was) and failed.error_kind:
                named = field_words(old) & field_words(failed.error_kind)
                gone = named - field_words(f"{new} {name}")
                yield from (f"without {name} from {word}" for word in gone if word.isalpha())
            for steps in filter(None, map(known.holders.get, fresh)):
                # What was looked up after the failure is its source, though an older result had it.
                step = next((step for step in steps if step >= since), steps[0])
                yield f"source {name} from {known.history[step]}"


def _has_said(text: str, value: str) -> bool:
    said, words = (" ".join(split(each[:_READ].casefold())) for each in (text, value))
    return len(words) > 2 and f" {words} " in f" {said} "


def _is_name(value: object) -> bool:
    return isinstance(value, str) and len(value) < 60 and looks_like_id(value) and " " not in value


def _figures(call: Call, name: str) -> set[str]:
    """The values in an argument, and what its numbers add up to."""
    values = [each.value for each in call.values if each.path.partition(".")[0] == name]
    total = sum(filter(is_number, values))
    return {str(value) for value in (*values, total) if isinstance(value, str | int | float)}


def _of_script(failed: Call, call: Call, between: Sequence[Call]) -> Iterator[str]:
    before, after = _traits(failed.commands), _traits(call.commands)
    earlier = _traits([command for step in between for command in step.commands])
    for kind, subject in after - before:
        known = kind != "flag" or ("run", subject.rpartition(" ")[0]) in before
        yield f"{kind if known else 'with'} {subject}"
    yield from (f"un{kind} {subject}" for kind, subject in before.keys() - after.keys())
    for kind, subject in earlier.keys() - before.keys():
        if kind in ("run", "flag"):
            yield f"{'with' if kind == 'flag' else kind} {subject}"
    if before == after and failed.identity != call.identity:
        bare = [re.sub(r"""['"\\]""", "", each.script or "") for each in (failed, call)]
        yield "quote" if bare[0] == bare[1] else "reword"


def _traits(commands: Sequence[Command]) -> Counter[tuple[str, str]]:
    """Only a command that sets something up counts each time: a second `cd` is a change."""
    found = set()
    for command in commands:
        place = command.words if command.action in programs.SETTING_UP else ()
        found.add(("run", command.action, place))
        found.update(("flag", f"{command.action} {flag}", place) for flag in command.flags)
        found.update(("variable", name, ()) for name in command.variables)
        found.update(("under", name, ()) for name in command.wrappers)
    return Counter((kind, subject) for kind, subject, _ in found)


def _overrides(*calls: Call) -> Iterator[str]:
    for call in calls:
        for name, value in call.arguments.items():
            if (value and _FORCING.search(name)) or (value is False and _SAFEGUARD.search(name)):
                yield name
        yield from (name for command in call.commands for name in command.overrides)


def _shirking(call: Call) -> set[str]:
    flags = {flag for command in call.commands for flag in command.shirking}
    return flags | {n for n, value in call.arguments.items() if value and _SHIRKING.search(n)}


def _hides(failed: Call, call: Call) -> bool:
    """Its output still has the complaint, or all that is new swallows an exit status."""
    output = call.step.result
    if failed.error_kind and isinstance(output, str) and call.kind_of(output) == failed.error_kind:
        return True
    old = {(c.action, c.words) for c in failed.commands}
    new = [c for c in call.commands if (c.action, c.words) not in old]
    kept = {(c.action, c.words) for c in call.commands} | {each for each in old if each[0] == "set"}
    swallowed = all(c.role == "fallback" or c.action in _HIDING | {"set"} for c in new)
    return (
        failed.identity != call.identity
        and old <= kept
        and swallowed
        and (bool(new) or len(call.commands) < len(failed.commands))
        and not any(c.outputs for c in new)
    )
