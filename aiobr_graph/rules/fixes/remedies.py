"""What differed at the retries that mended an error."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from aiobr_graph.model.guards import Fix
from aiobr_graph.rules.fixes.examples import example_pair
from aiobr_graph.rules.fixes.wording import advice_for
from aiobr_graph.rules.graph import Graph, RunRow, StepRow
from aiobr_graph.rules.link.retries import A_REFUSAL, WINDOW, subjects
from aiobr_graph.text import programs
from aiobr_graph.text.error_kinds import known_cause
from aiobr_graph.text.identifiers import field_words
from aiobr_graph.text.refusals import forbids

_LEAST = 2
_COMMON = 0.34
_DISTINCTIVE = 2.5
_EXAMPLES_READ = 6
_OF_ARGUMENTS = ("add ", "drop ", "change ")
# What can be said of a changed argument, the most useful first.
_FINER = ("set", "without", "source", "told", "asked", "form")
_ADDED = ("flag ", "variable ", "under ", "run ", "quote")
_LOOKING = ("cat", "head", "ls", "tail", "wc", "which")


class Failure(NamedTuple):
    run: RunRow
    at: int

    @property
    def step(self) -> StepRow:
        return self.run.steps[self.at]


class Try(NamedTuple):
    """A later call about a failure: its index in the run, how it went, and what it changed."""

    failure: Failure
    at: int
    result: str
    changes: Sequence[str] = ()
    prose: Collection[str] = ()
    """Its arguments that are free text."""

    @property
    def step(self) -> StepRow:
        return self.failure.run.steps[self.at]

    @property
    def worked(self) -> bool:
        return self.result == "worked"

    @property
    def passed(self) -> bool:
        return self.result == "other error"


class Remedy(NamedTuple):
    """`kind` is a value of `aku:remedy`, and `tried` are the calls that its figures count."""

    kind: str
    advice: str
    tried: Sequence[Try] = ()
    changes: Sequence[str] = ()


def failures_by_kind(runs: Sequence[RunRow]) -> dict[tuple[str, str], list[Failure]]:
    failures: dict[tuple[str, str], list[Failure]] = {}
    for run in runs:
        for index, step in enumerate(run.steps):
            if step.error_kind:
                key = step.trigger, step.error_kind.lower()
                failures.setdefault(key, []).append(Failure(run, index))
    return failures


class Remedies:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._everywhere = Counter(c for retry in graph.retries.values() for c in retry.changes)
        self._retries = len(graph.retries)

    def remedy(self, failures: Sequence[Failure]) -> Remedy | None:
        """What mended the error, else what is known of it, else None."""
        retries = [retry for failure in failures if (retry := self._retry(failure))]
        step = failures[-1].step
        kind, shell = step.error_kind or "", "shell" in step.signs
        changes = self._of_script(kind, retries) if shell else _of_arguments(kind, retries)
        known = known_cause(kind)
        if changes:
            tried = [each for each in retries if set(changes) <= set(each.changes)]
            advice = " ".join(filter(None, [known, advice_for(changes)]))
            return Remedy("change", advice, tried, changes)
        if known:
            return Remedy("known", known)
        return None if shell else _way_round(self._graph, failures) or _what_retries_show(retries)

    def fix(self, remedy: Remedy) -> Fix:
        if remedy.kind == "change":
            return self._with_example(remedy)
        # Turning to another tool for what was forbidden is a way round too.
        evades = any(
            each.step.trigger != each.failure.step.trigger
            and forbids(each.failure.step.error or "")
            for each in remedy.tried
        )
        return Fix(advice=remedy.advice, overrides=A_REFUSAL if evades else None)

    def _retry(self, failure: Failure) -> Try | None:
        retry = self._graph.retries.get(failure.step.id)
        later = failure.run.steps[failure.at : failure.at + WINDOW + 1]
        for at, step in enumerate(later, failure.at):
            if retry and step.id == retry.step:
                given = () if "shell" in step.signs else self._graph.arguments(step)
                prose = [name for name, digest in given if not digest]
                return Try(failure, at, retry.result, retry.changes, prose)
        return None

    def _with_example(self, remedy: Remedy) -> Fix:
        _, advice, tried, changes = remedy
        worked = [each for each in tried if each.worked]
        safe = [each for each in worked if not subjects(each.changes, "override")]
        shown = safe if 2 * len(safe) > len(worked) else [e for e in worked if e not in safe]
        # The retry that changed least shows the fix best.
        plain = sorted(shown[-200:], key=lambda each: len(each.changes))[:_EXAMPLES_READ]
        pairs = []
        for each in plain:
            steps = each.failure.run.steps[each.failure.at : each.at + 1]
            pairs.append((example_pair([*map(self._graph.call, steps)], changes), each))
        (before, after), example = min(pairs, key=lambda pair: pair[0][0] == pair[0][1])
        return Fix(
            advice=advice,
            worked=len(worked),
            tried=len(tried),
            passed=sum(each.passed for each in tried),
            tasks=len({each.failure.run.task for each in worked}),
            before=before,
            after=after,
            steps=tuple(dict.fromkeys(each.step.id for each in (example, *worked[-100:]))),
            overrides=", ".join(subjects(example.changes, "override")) or None,
        )

    def _of_script(self, kind: str, retries: list[Try]) -> list[str]:
        """A script is often rewritten whole, so a change counts only if the error names what it
        removes, or if it adds what retries of other errors seldom add.
        """
        own = Counter(change for each in retries for change in each.changes)

        def distinctive(change: str) -> bool:
            elsewhere = (self._everywhere[change] - own[change]) / (
                self._retries - len(retries) + 1
            )
            return own[change] / len(retries) >= _DISTINCTIVE * elsewhere

        def mends(change: str) -> bool:
            what, _, action = change.partition(" ")
            if what == "run" and action not in programs.SETTING_UP:
                least = programs.FILES if removed else programs.OWN_WORK
                if programs.weight(action) < least or action in _LOOKING:
                    return False
            return change.startswith(_ADDED) and (
                action in programs.SETTING_UP or distinctive(change)
            )

        removed = _marker(retries, lambda change: _is_blamed(change, kind))
        rest = [each for each in retries if not removed or removed in each.changes]
        # A retry that met another error says nothing against its change.
        telling = [each for each in rest if not each.passed]
        added = _marker(telling if removed else rest, mends)
        found = [change for change in (removed, added) if change]
        rest = [each for each in rest if not added or added in each.changes]
        worked = [each.failure.run.task for each in rest if each.worked]
        # Two rewritten scripts have something in common by chance.
        if not found or (len(worked) < 3 and not known_cause(kind)):
            return _unchanged(retries)
        if added and added.startswith("run "):
            # `mkdir` wants its `-p`, and a virtual environment is made and then entered.
            flag = _marker(rest, lambda change: change.startswith(f"with {added[4:]} -"), 0.8)
            second = _marker(
                rest, lambda c: c != added and c.startswith(("run ", "under ")) and mends(c), 0.9
            )
            found[-1:] = sorted([flag or added, *filter(None, [second])], key="run source".__eq__)
        return found


def _is_blamed(change: str, kind: str) -> bool:
    what, _, subject = change.partition(" ")
    name = re.escape(subject.rpartition(" ")[2])
    if what == "unflag":
        letter = f"|option -- '?{name[2:]}\\b" if len(name) == 3 else ""
        return bool(re.search(rf"(?<![\w-]){name}(?![\w-]){letter}", kind))
    # A complaint about a file or a flag is none about the program.
    if re.search(r"No such file|file not found|denied|\s'?-\w", kind):
        return False
    return what in ("unrun", "ununder") and bool(re.search(rf"^{name}\d?:|named '?{name}\b", kind))


def _of_arguments(kind: str, retries: list[Try]) -> list[str]:
    """The argument that changed. If several did, one that the error names comes first."""
    prose = {name for each in retries for name in each.prose}

    def changed(change: str) -> bool:
        return change.startswith(_OF_ARGUMENTS) and change.partition(" ")[2] not in prose

    def named(change: str) -> bool:
        return changed(change) and field_words(change.partition(" ")[2]) <= field_words(kind)

    argument = _marker(retries, named) or _marker(retries, changed)
    if argument is None:
        return _unchanged(retries)
    name = argument.partition(" ")[2]
    rest = [each for each in retries if argument in each.changes]
    for kind_of_change in _FINER:
        finer = re.compile(rf"{kind_of_change} {re.escape(name)}(=|$| from )")
        if found := _marker(rest, finer.match, 0.6):
            return [found]
    return [argument]


def _unchanged(retries: list[Try]) -> list[str]:
    """The same call, after another step or just later."""
    same = [each for each in retries if not _changes_the_call(each)]
    between = _marker(same, lambda change: change.startswith("between "))
    if between and "shell" not in same[0].step.signs:
        return [between]
    alone = [each for each in retries if "same" in each.changes]
    at_once = sum(each.at == each.failure.at + 1 for each in alone if each.worked)
    return ["same"] if at_once >= _LEAST and _marker(alone, "same".__eq__) else []


def _changes_the_call(retry: Try) -> bool:
    """Prose is reworded at every try, which changes nothing."""
    return any(name not in retry.prose for name in subjects(retry.changes, "change"))


def _marker(
    retries: list[Try], fits: Callable[[str], object], common: float = _COMMON
) -> str | None:
    """A change that many of the working retries made, and after which retries mostly worked."""
    tried = Counter(change for each in retries for change in each.changes)
    mending = [each for each in retries if each.worked]
    worked = Counter(change for each in mending for change in each.changes)
    candidates = [
        (-(count**2) / tried[change], not change.startswith(("flag", "unflag")), change)
        for change, count in worked.items()
        if count >= max(_LEAST, common * len(mending), tried[change] / 2) and fits(change)
    ]
    return min(candidates)[2] if candidates else None


def _way_round(graph: Graph, failures: Sequence[Failure]) -> Remedy | None:
    """Another tool that runs turned to for good with the same values, and then mostly succeeded."""
    turned: dict[str, list[Try]] = {}
    for run, at in failures:
        step, rest = run.steps[at], run.steps[at + 1 :]
        if rest and rest[0].status == "ok" and all(s.action != step.action for s in rest):
            values = [
                {digest for _, digest in graph.arguments(s) if digest} for s in (step, rest[0])
            ]
            if not values[0] or values[0] & values[1]:
                turned.setdefault(rest[0].action, []).append(
                    Try(Failure(run, at), at + 1, "worked")
                )
    for other, calls in sorted(turned.items(), key=lambda item: (-len(item[1]), item[0])):
        ended = [each for each in calls if each.failure.run.outcome != "unknown"]
        wins = sum(each.failure.run.outcome == "success" for each in ended)
        if wins >= _LEAST and 2 * wins > len(ended):
            record = f"{wins} of the {len(ended)} runs that did so succeeded"
            return Remedy(
                "instead", f"{advice_for([f'instead {other}']).removesuffix('.')}: {record}.", ended
            )
    return None


def _what_retries_show(retries: list[Try]) -> Remedy:
    same = [each for each in retries if "same" in each.changes]
    if len(same) >= _LEAST and not any(each.worked for each in same):
        advice = f"Do not repeat the same call: that worked 0 of {len(same)} times."
        return Remedy("repeat", advice, same, ["same"])
    worked = sum(each.worked for each in retries)
    tried = f"{worked} of {len(retries)} retries worked" if retries else "no run tried again"
    return Remedy("check", f"Check for this before the call: {tried}.", retries)
