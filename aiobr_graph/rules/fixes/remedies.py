"""What differed at the retries that mended an error."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from aiobr_graph.model.guards import Fix
from aiobr_graph.rules.fixes.examples import example_pair
from aiobr_graph.rules.fixes.values import with_values
from aiobr_graph.rules.fixes.wording import advice_for, is_dropped
from aiobr_graph.rules.graph import Graph, RunRow, StepRow
from aiobr_graph.rules.link.call import Call
from aiobr_graph.rules.link.retries import A_REFUSAL, WINDOW, subjects
from aiobr_graph.text import programs
from aiobr_graph.text.error_kinds import known_cause
from aiobr_graph.text.identifiers import field_words
from aiobr_graph.text.refusals import forbids

_LEAST = 2
_COMMON = 0.34
_DISTINCTIVE = 2.5
_USUAL = 0.6
_NEARLY_ALL = 0.9
_MOST_COMPANIONS = 3
_EXAMPLES_READ = 6
_VALUES_READ = 20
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
    gist: str = ""
    """The advice with its main changes alone, and without their values."""

    def is_worded(self, advice: str | None) -> bool:
        """Whether an approval of this advice is one of this remedy."""
        return bool(advice) and advice in (self.advice, self.gist)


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
        causes = Counter(self._graph.causes.get(each.step.id) for each in failures)
        known = next((c for c, count in causes.items() if count >= _USUAL * len(failures)), None)
        changes = self._of_script(kind, retries) if shell else _of_arguments(kind, retries)
        # Where the cause is known, a step in between did not mend it.
        is_fix = changes and not (known and changes[0].startswith("between "))
        if is_fix and (remedy := self._of_changes(changes, retries, known)):
            return remedy
        if known:
            return Remedy("known", known)
        return None if shell else _way_round(self._graph, failures) or _no_repeating(retries)

    def _of_changes(self, main: list[str], retries: list[Try], known: str | None) -> Remedy | None:
        """With all else that those retries changed. None unless they did better than the others."""
        changes = _with_companions(main, _having(main, retries))
        tried = _having(changes, retries)
        mending = _mending(tried)
        if not mending or not _beats(
            tried, [e for e in retries if not set(main) <= set(e.changes)]
        ):
            return None
        calls = [self._calls(each) for each in mending[-_VALUES_READ:]]
        words = [with_values(change, calls) for change in _as_typed(changes, calls[-1][1:])]
        # That an argument was changed, with nothing on how, tells nobody what to do.
        if words[0].startswith("change "):
            return None
        if main[0].startswith("between ") and self._was_done_before(main[0], tried):
            words[0] = words[0].replace("between", "again", 1)
        advice, gist = (" ".join(filter(None, [known, advice_for(c)])) for c in (words, main))
        return Remedy("change", advice, tried, changes, gist)

    def _was_done_before(self, between: str, tried: list[Try]) -> bool:
        done = f" by {between.partition(' ')[2]}"
        facts = (self._graph.facts[each.failure.step.id] for each in tried)
        return 2 * sum(any(fact.endswith(done) for fact in own) for own in facts) > len(tried)

    def _calls(self, retry: Try) -> list[Call]:
        """From the one that failed to its retry."""
        return [*map(self._graph.call, retry.failure.run.steps[retry.failure.at : retry.at + 1])]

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
        _, advice, tried, changes, _ = remedy
        worked, mending = [each for each in tried if each.worked], _mending(tried)
        safe = [each for each in mending if not subjects(each.changes, "override")]
        shown = safe if 2 * len(safe) > len(mending) else [e for e in mending if e not in safe]
        # The retry that changed least shows the fix best.
        plain = sorted(shown[-200:], key=lambda each: len(each.changes))[:_EXAMPLES_READ]
        pairs = [(example_pair(self._calls(each), changes), each) for each in plain]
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

        if not any(each.worked for each in retries):
            return self._past_it(kind, retries)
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
        # What one task could use in place of a program says nothing of the others that missed it.
        if removed and len(set(worked)) == 1 and len({e.failure.run.task for e in retries}) > 3:
            return []
        if added and added.startswith("run "):
            # `mkdir` wants its `-p`, and a virtual environment is made and then entered.
            flag = _marker(rest, lambda change: change.startswith(f"with {added[4:]} -"), 0.8)
            second = _marker(
                rest, lambda c: c != added and c.startswith(("run ", "under ")) and mends(c), 0.9
            )
            found[-1:] = sorted([flag or added, *filter(None, [second])], key="run source".__eq__)
        return found

    def _past_it(self, kind: str, retries: list[Try]) -> list[str]:
        """Every retry failed. One that dropped what the error names has still got past it."""
        past = [each._replace(result="worked") if each.passed else each for each in retries]
        changes = self._of_script(kind, past) if any(each.worked for each in past) else []
        return changes if changes and _is_blamed(changes[0], kind) else []


def _having(changes: Sequence[str], retries: list[Try]) -> list[Try]:
    return [each for each in retries if set(changes) <= set(each.changes)]


def _mending(tried: Sequence[Try]) -> list[Try]:
    """Those that worked, or else those that at least got past the error."""
    return [each for each in tried if each.worked] or [each for each in tried if each.passed]


def _beats(tried: list[Try], others: list[Try]) -> bool:
    """Whether more of these got past the error. Where neither ever failed, the commoner wins."""
    ours, theirs = (
        [each.worked or each.passed for each in group if each.result != "unknown"]
        for group in (tried, others)
    )
    if all(ours) and all(theirs):
        return len(ours) > len(theirs) or len(theirs) < _LEAST
    return len(theirs) < _LEAST or sum(ours) * len(theirs) > sum(theirs) * len(ours)


def _with_companions(main: list[str], tried: list[Try]) -> list[str]:
    """The main changes, and those that came with them nearly every time."""
    mending = _mending(tried)
    counts = Counter(change for each in mending for change in each.changes)
    # Within a change, what it is about: a flag's program, or an argument's name.
    about = {change.split(" ")[1].partition("=")[0] for change in main if " " in change}

    def matters(change: str) -> bool:
        kind, _, subject = change.partition(" ")
        if kind in ("run", "unrun"):
            sets_up = kind == "run" and subject in programs.SETTING_UP
            is_work = sets_up or programs.weight(subject) == programs.OWN_WORK
            return is_work and not any(each.partition(" ")[2].startswith(subject) for each in main)
        if kind in ("set", "add", "drop"):
            return subject.partition("=")[0] not in about and f"set {subject}=" not in str(counts)
        owner = subject.rpartition(" ")[0]
        if kind.endswith("flag") and (owner in set(_LOOKING) - about or f"unrun {owner}" in main):
            return False
        # `python -m` comes with the module that it runs.
        return kind in ("flag", "unflag", "variable", "under", "ununder") and subject != "python -m"

    common = (c for c, count in counts.items() if count >= max(3, _NEARLY_ALL * len(mending)))
    more = sorted(change for change in common if change not in main and matters(change))
    return sorted([*main, *more[:_MOST_COMPANIONS]], key=lambda change: not is_dropped(change))


def _as_typed(changes: list[str], calls: Sequence[Call]) -> list[str]:
    """With the commands to run in the order in which these calls ran them."""
    typed = [command.action for call in calls for command in call.commands]
    place = {
        change: at
        for change in changes
        for at, action in reversed([*enumerate(typed)])
        if change == f"run {action}" or change.startswith(f"with {action} -")
    }
    in_order = iter(sorted(place, key=place.__getitem__))
    return [next(in_order) if change in place else change for change in changes]


def _is_blamed(change: str, kind: str) -> bool:
    what, _, subject = change.partition(" ")
    name = re.escape(subject.rpartition(" ")[2])
    if what == "unflag":
        letter = f"|option -- '?{name[2:]}\\b" if len(name) == 3 else ""
        return bool(re.search(rf"(?<![\w-]){name}(?![\w-]){letter}", kind))
    # A complaint about a file or a flag is none about the program.
    if re.search(r"No such file|file not found|denied|\s'?-\w", kind):
        return False
    named = rf"^{name}\d?:|named '?{name}\b|^{re.escape(subject.partition(' ')[0])}: .*not found"
    return what in ("unrun", "ununder") and bool(re.search(named, kind))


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
    between = _marker(same, _is_step_between)
    if between and "shell" not in same[0].step.signs:
        return [between]
    alone = [each for each in retries if "same" in each.changes]
    at_once = sum(each.at == each.failure.at + 1 for each in alone if each.worked)
    return ["same"] if at_once >= _LEAST and _marker(alone, "same".__eq__) else []


def _is_step_between(change: str) -> bool:
    """A command that only looks at files is no step to advise."""
    kind, _, action = change.partition(" ")
    return kind == "between" and (
        programs.weight(action) == programs.OWN_WORK or action in programs.SETTING_UP
    )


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


def _no_repeating(retries: list[Try]) -> Remedy | None:
    same = [each for each in retries if "same" in each.changes]
    if len(same) < _LEAST or any(each.worked for each in same):
        return None
    advice = f"Do not repeat the same call: that worked 0 of {len(same)} times."
    return Remedy("repeat", advice, same, ["same"])
