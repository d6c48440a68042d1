"""Why a run failed: the step, the difference, the runs that show it, and how sure that is."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from aiobr_graph.model.guards import Guard
from aiobr_graph.model.projections import Diagnosis
from aiobr_graph.rules.counterfactuals.contrasts import Contrast
from aiobr_graph.rules.counterfactuals.situations import Survey
from aiobr_graph.rules.diagnosis.choices import worse_choice
from aiobr_graph.rules.diagnosis.differences import Attempts, Difference, Precedent, is_change
from aiobr_graph.rules.graph import Graph, RunRow
from aiobr_graph.text.names import short
from aiobr_graph.text.phrasing import code, counted, listed

_LIKE_GOALS = 5
_LIKE_GOALS_READ = 100
_NAMED = 3
_KIND_LENGTH = 120
_UNSOLVED = "No attempt at this task is known to have succeeded"
_NO_TESTS = "It names no failed test, though other attempts do: read its verifier's output."
_ENDINGS = {
    "timeout": "It ran out of time.",
    "limit": "It reached a limit on its steps, errors, cost or context.",
    "quota": "The provider's rate limit or usage limit stopped it.",
    "crash": "It died of an error in the agent's program, its provider or its environment.",
    "cancelled": "It was stopped from outside.",
}


class Diagnoses:
    def __init__(
        self, survey: Survey, attempts: Attempts, found: Callable[[], list[Contrast]]
    ) -> None:
        self._survey, self._attempts, self._discoveries = survey, attempts, found

    def diagnose(self, index: int, guards: Sequence[Guard]) -> Diagnosis:
        """From the surest way to the least. `guards` are those about outcomes."""
        run, attempts = self._survey.runs[index], self._attempts
        tests = _of_tests(attempts.failed_tests.get(run.id, []), attempts.test_counts.get(run.id))
        if ending := attempts.ended_by.get(run.id):
            return _at_the_end(run, "ending", "sure", f"{_ENDINGS[ending]} {tests}".rstrip())
        found = self._in_code(run) if attempts.is_coding(run) else self._in_effects(index, guards)
        if attempts.lacks_tests(run):
            return replace(found, text=f"{found.text} {_NO_TESTS}")
        if not tests:
            return found
        if found.certainty == "guess":
            return _at_the_end(run, "tests", "sure", tests)
        return replace(found, text=f"{tests} {found.text}")

    def _in_code(self, run: RunRow) -> Diagnosis:
        check = self._attempts.check_at_fault(run)
        if check is None:
            text = "Its steps do not show why it failed: attempts at such work differ too much."
            return _at_the_end(run, "guess", "guess", text if run.steps else "It has no steps.")
        place, subject = f"step {check.at + 1}", code(check.subject, _KIND_LENGTH)
        text = f"Its last check, {subject} at {place}, failed."
        if check.state == "unchecked":
            text = f"It ran no check after its last edit, of {subject} at {place}."
        solved = self._attempts.solved(run)
        who = "attempts" if solved else "runs"
        return Diagnosis(
            kind=check.state,
            position=check.at + 1,
            action=run.steps[check.at].action,
            certainty="likely",
            compared=tuple(each.id for each in solved),
            text=f"{text} Most {who} that succeeded ended on a check that passed.",
        )

    def _in_effects(self, index: int, guards: Sequence[Guard]) -> Diagnosis:
        run = self._survey.runs[index]
        precedent = self._attempts.precedent(run)
        difference = self._attempts.difference(run)
        if difference and difference.kind != "missing":
            return self._worded(run, difference, at_task=True)
        choice = worse_choice(self._survey, index, self._discoveries)
        # A step that is shown to lead away from the missing effect says more than the stop does.
        if difference and not (choice and choice.action):
            return self._worded(run, difference, at_task=True)
        if choice:
            return choice
        if lesser := precedent and precedent.lesser_difference(run):
            return self._worded(run, lesser, at_task=True, decisive=False)
        if precedent and precedent.has_effects_of(run):
            return _same_effects(run, precedent.runs)
        if precedent:
            return self._guess(run, "The attempts that succeeded differ in their effects")
        return self._at_like_goals(index) or _guarded(run, guards) or self._guess(run, _UNSOLVED)

    def verdict(self, index: int, outcome: str, diagnosis: Diagnosis | None) -> str:
        run = self._survey.runs[index]
        if outcome == "success":
            return "The run succeeded."
        words = (
            diagnosis.text if diagnosis else "Not enough evidence: the run's outcome is unknown."
        )
        return words + _never_mended(self._survey.graph, run)

    def like_goals(self, index: int) -> list[RunRow]:
        """The newest successful runs with goals like this run's."""
        runs = (self._survey.runs[n] for n in self._survey.group_of[index].runs if n != index)
        return [run for run in runs if run.outcome == "success"][-_LIKE_GOALS_READ:]

    def _at_like_goals(self, index: int) -> Diagnosis | None:
        """Other tasks have other arguments, so only actions compare, and only if all agree."""
        run, runs = self._survey.runs[index], self.like_goals(index)
        if len({each.task for each in runs}) < _LIKE_GOALS:
            return None
        difference = Precedent(
            self._survey.graph, runs, self._attempts.effects, exact=False
        ).difference(run)
        if difference is None or len(difference.agreeing) < len(runs):
            return None
        return self._worded(run, difference, at_task=False)

    def _worded(
        self, run: RunRow, difference: Difference, *, at_task: bool, decisive: bool = True
    ) -> Diagnosis:
        others = [each for each, _ in difference.agreeing]
        who = _attempts(len(others), difference.compared)
        if not at_task:
            who = f"the {len(others)} successful runs with like goals"
        action, place = code(difference.action), f"At step {difference.at + 1}"
        if difference.kind == "argument":
            ours, theirs = self._attempts.values(run, difference)
            text = f"{place}, {action} had {ours}; {who} had {theirs}."
        elif difference.kind == "extra":
            text = f"{place}, it called {action}{self._beyond(run, difference, who)}."
        elif difference.kind == "skipped":
            went = f"{place}, it went on" if difference.at < len(run.steps) else "It stopped"
            text = f"{went} without {action}, which {who} called."
        else:
            other, at = difference.agreeing[-1]
            lacking = f"the {action}"
            if _has_made(run, difference.action):
                values = self._attempts.telling_values(other, at or 0, [run])
                lacking = f"{lacking} with {values}" if values else f"the further {action}"
            text = f"It {self._ending(run)} without {lacking} that {who} made."
        sure = at_task and decisive and len(others) == difference.compared > 1
        return Diagnosis(
            kind=difference.kind,
            position=difference.at + 1,
            action=difference.action,
            arguments=difference.arguments,
            certainty="sure" if sure else "likely",
            compared=tuple(each.id for each in others),
            text=f"{text} {'Sure' if sure else 'Likely'}, from {_named(others)}.",
        )

    def _beyond(self, run: RunRow, difference: Difference, who: str) -> str:
        """What sets an extra call apart. The others may have called the action too."""
        others = [each for each, _ in difference.agreeing]
        if not any(step.action == difference.action for each in others for step in each.steps):
            return f"; {who} made no such call"
        if not any(_has_made(each, difference.action) for each in others):
            return f"; in {who}, no call of it worked"
        if values := self._attempts.telling_values(run, difference.at, others):
            return f" with {values}; {who} made no such change"
        return f" once more than {who} did with those arguments"

    def _ending(self, run: RunRow) -> str:
        last = run.steps[-1].action if run.steps else ""
        return f"ended with {code(last)}," if last in self._attempts.effects.endings else "stopped"

    def _guess(self, run: RunRow, reason: str) -> Diagnosis:
        changes = (n for n, step in enumerate(run.steps) if is_change(step, self._attempts.effects))
        at = next(changes, len(run.steps))
        action = run.steps[at].action if at < len(run.steps) else None
        text = (
            f"step {at + 1}, {code(action)}, its first effect"
            if action
            else f"that it {self._ending(run).removesuffix(',')} too soon"
        )
        return Diagnosis(
            kind="guess",
            position=at + 1,
            action=action,
            certainty="guess",
            text=f"{reason}, so this is only a guess: {text}.",
        )


def _of_tests(failed: Sequence[str], count: int | None) -> str:
    if not failed:
        return ""
    more = [counted(len(failed) - _NAMED, "other")] if len(failed) > _NAMED else []
    names = listed([*(code(name, _KIND_LENGTH) for name in failed[:_NAMED]), *more])
    among = f"{len(failed):,} of {counted(count, 'test')}: " if count else ""
    return f"Its verifier failed {among}{names}."


def _at_the_end(run: RunRow, kind: str, certainty: str, text: str) -> Diagnosis:
    position = len(run.steps) + 1
    return Diagnosis(kind=kind, position=position, action=None, certainty=certainty, text=text)


def _same_effects(run: RunRow, solved: Sequence[RunRow]) -> Diagnosis:
    return Diagnosis(
        kind="guess",
        position=len(run.steps) + 1,
        action=None,
        certainty="guess",
        compared=tuple(each.id for each in solved),
        text=f"Its effects are those of {_attempts(len(solved), len(solved))} ({_named(solved)}). "
        "So this is only a guess: it stopped having said or written something else.",
    )


def _has_made(run: RunRow, action: str) -> bool:
    return any(step.done and step.action == action for step in run.steps)


def _guarded(run: RunRow, guards: Sequence[Guard]) -> Diagnosis | None:
    broken = {step: guard for guard in guards for step in guard.evidence}
    for index, step in enumerate(run.steps):
        if guard := broken.get(step.id):
            return Diagnosis(
                kind="guard",
                position=index + 1,
                action=step.action,
                certainty="guess",
                text=f"{_UNSOLVED}, so this is a guess: "
                f"step {index + 1} breaks {short(guard.id)}. {guard.message}",
            )
    return None


def _attempts(agreeing: int, compared: int) -> str:
    if compared == 1:
        return "the one attempt that succeeded"
    some = "" if agreeing == compared else f"{agreeing} of "
    return f"{some}the {compared} attempts that succeeded"


def _named(runs: Sequence[RunRow]) -> str:
    more = [counted(len(runs) - _NAMED, "other")] if len(runs) > _NAMED else []
    return listed([*(short(run.id) for run in runs[-_NAMED:]), *more])


def _never_mended(graph: Graph, run: RunRow) -> str:
    """The last error that no later call made good: a fact, though not shown to be a cause."""
    worked = set()
    for index, step in reversed(list(enumerate(run.steps))):
        if step.status == "ok":
            worked.add(step.action)
        if step.complained and step.action not in worked and not graph.mended(step):
            how = f" with {code(step.error_kind, _KIND_LENGTH)}" if step.error_kind else ""
            failure = f"Step {index + 1}, {code(step.action)}, failed{how}"
            return f" {failure}, and no later call of it worked."
    return ""
