"""Why a run failed: the step, the difference, the runs that show it, and how sure that is."""

from collections.abc import Callable, Sequence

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
_RUNS_NAMED = 3
_KIND_LENGTH = 120


class Diagnoses:
    def __init__(
        self, survey: Survey, attempts: Attempts, found: Callable[[], list[Contrast]]
    ) -> None:
        self._survey, self._attempts, self._discoveries = survey, attempts, found

    def diagnose(self, index: int, guards: Sequence[Guard]) -> Diagnosis:
        """From the surest way to the least. `guards` are those about outcomes."""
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
        if precedent:
            return _same_effects(run, precedent.runs)
        return self._at_like_goals(index) or _guarded(run, guards) or self._guess(run)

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
            text = f"{place}, it called {action}; {who} made no such call."
        elif difference.kind == "skipped":
            went = f"{place}, it went on" if difference.at < len(run.steps) else "It stopped"
            text = f"{went} without {action}, which {who} called."
        else:
            text = f"It {self._ending(run)} without the {action} that {who} made."
            text = text.replace(
                " without the ", " without a second ", _has_made(run, difference.action)
            )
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

    def _ending(self, run: RunRow) -> str:
        last = run.steps[-1].action if run.steps else ""
        return f"ended with {code(last)}," if last in self._attempts.effects.endings else "stopped"

    def _guess(self, run: RunRow) -> Diagnosis:
        changes = (n for n, step in enumerate(run.steps) if is_change(step, self._attempts.effects))
        at = next(changes, len(run.steps))
        action = run.steps[at].action if at < len(run.steps) else None
        text = (
            f"step {at + 1}, {code(action)}, its first effect"
            if action
            else f"that it {self._ending(run).removesuffix(',')} having changed nothing"
        )
        return Diagnosis(
            kind="guess",
            position=at + 1,
            action=action,
            certainty="guess",
            text=f"No attempt at this task succeeded, so this is only a guess: {text}.",
        )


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
                text="No attempt at this task succeeded, so this is a guess: "
                f"step {index + 1} breaks {short(guard.id)}. {guard.message}",
            )
    return None


def _attempts(agreeing: int, compared: int) -> str:
    if compared == 1:
        return "the one attempt that succeeded"
    some = "" if agreeing == compared else f"{agreeing} of "
    return f"{some}the {compared} attempts that succeeded"


def _named(runs: Sequence[RunRow]) -> str:
    more = [counted(len(runs) - _RUNS_NAMED, "other")] if len(runs) > _RUNS_NAMED else []
    return listed([*(short(run.id) for run in runs[-_RUNS_NAMED:]), *more])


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
