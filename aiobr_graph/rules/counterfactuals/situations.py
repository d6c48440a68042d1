"""Every decision of every run, sorted into Situations, and the runs that count at each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING

from aiobr_graph.rules.counterfactuals.goals import GoalGroup, group_goals, words_of
from aiobr_graph.rules.graph import Graph, RunRow
from aiobr_graph.rules.statistics import chi_squared_tail, clustered_interval
from aiobr_graph.text.names import mint

if TYPE_CHECKING:
    import numpy as np

Choice = str | None
"""An action, or None for stopping."""
Arms = dict[Choice, list[int]]

WINDOW = 1000
_MIN_SEGMENT = 8
_CHANGE_LEVEL = 0.0005


def in_order(choices: Sequence[Choice] | Arms) -> list[Choice]:
    """By name, with stopping last."""
    return sorted(choices, key=lambda choice: (choice is None, choice or ""))


def current_evidence(taken: Arms, won: Sequence[bool | None]) -> Arms:
    """The labelled runs since the success rates last changed, at most `WINDOW` a choice.

    Old runs are dropped and not down-weighted. While the world stands still they all count, and
    the counts in a lesson are plain ones; once it has changed, none of them misleads.
    """
    arms = {c: [run for run in runs if won[run] is not None][-WINDOW:] for c, runs in taken.items()}
    while (start := _change(arms, won)) is not None:
        arms = {choice: [run for run in runs if run >= start] for choice, runs in arms.items()}
    return arms


def _change(arms: Arms, won: Sequence[bool | None]) -> int | None:
    """The run from which the rates differ most from those before, by a likelihood-ratio test."""
    import numpy as np

    tested = [runs for runs in arms.values() if len(runs) >= _MIN_SEGMENT]
    if sum(map(len, tested)) < 3 * _MIN_SEGMENT:
        return None

    def fit(wins: "np.ndarray", runs: "np.ndarray") -> "np.ndarray":
        won, lost, both = (n * np.log(np.maximum(n, 1)) for n in (wins, runs - wins, runs))
        return np.asarray(won + lost - both)

    starts = np.sort(np.concatenate(tested))[_MIN_SEGMENT : 1 - _MIN_SEGMENT]
    ratio = np.zeros(len(starts))
    for runs in tested:
        wins = np.cumsum([0, *[won[run] for run in runs]])
        before, size = np.searchsorted(runs, starts), np.array(len(runs))
        apart = fit(wins[before], before) + fit(wins[-1] - wins[before], size - before)
        ratio += 2 * (apart - fit(wins[-1], size))
    best = int(ratio.round(9).argmax())
    return int(starts[best]) if chi_squared_tail(ratio[best], len(tested)) < _CHANGE_LEVEL else None


def estimate(runs: Sequence[RunRow]) -> tuple[float, float, float]:
    """A success rate with its 95% interval, from one labelled run or more.

    The rate is the mean under Jeffreys' prior, so that one run never reads as a certainty.
    """
    outcomes = [(run.task, run.outcome == "success") for run in runs]
    wins = sum(won for _, won in outcomes)
    return round((wins + 0.5) / (len(runs) + 1), 4), *clustered_interval(outcomes)


CHOSEN_TYPES = ("action", "decision")

After = tuple[str, str] | None
"""The action and status of the step before, or None at the start of a run."""


@dataclass(frozen=True, eq=False)
class Situation:
    """Like goals and the same last step. `taken` lists, for each choice, the runs that made it."""

    id: str
    group: GoalGroup
    after: After
    taken: Arms = field(default_factory=dict)

    def projection_id(self, base: str, choice: Choice) -> str:
        return mint(base, "projection", self.id.removeprefix(base), choice or "")


def decisions(run: RunRow) -> Iterator[tuple[int, After, Choice]]:
    """Each decision with the index of its step. The last is to stop; an event is no decision."""
    after: After = None
    for index, step in enumerate(run.steps):
        if step.transition_type in CHOSEN_TYPES:
            yield index, after, step.action
        after = (step.action, step.status)
    yield len(run.steps), after, None


@dataclass(frozen=True)
class Survey:
    """The Situations of a ledger. Runs are known by their index in `runs`."""

    graph: Graph
    words: Sequence[frozenset[str]]
    by_group: dict[GoalGroup, dict[After, Situation]]
    _evidence: dict[Situation, Arms] = field(default_factory=dict)
    _firsts: dict[int, dict[tuple[After, Choice], int]] = field(default_factory=dict)

    @property
    def runs(self) -> Sequence[RunRow]:
        return self.graph.runs

    @cached_property
    def group_of(self) -> dict[int, GoalGroup]:
        return {index: group for group in self.by_group for index in group.runs}

    @cached_property
    def index_of(self) -> dict[str, int]:
        return {run.id: index for index, run in enumerate(self.runs)}

    @cached_property
    def won(self) -> list[bool | None]:
        return [{"success": True, "failure": False}.get(run.outcome) for run in self.runs]

    @cached_property
    def tasks(self) -> list[str]:
        return [run.task for run in self.runs]

    @cached_property
    def _triggers(self) -> dict[str, str]:
        return {step.action: step.trigger for run in self.runs for step in run.steps}

    def trigger_of(self, choice: Choice) -> str | None:
        """The tool with which an action was last taken."""
        return choice and self._triggers.get(choice, choice)

    @cached_property
    def repeated(self) -> frozenset[str]:
        return frozenset(task for task, count in Counter(self.tasks).items() if count > 1)

    @cached_property
    def named(self) -> dict[str, Situation]:
        return {situation.id: situation for situation in self.all_situations()}

    def step_of(self, run: int, situation: Situation, choice: Choice) -> int:
        """The index of the step at which the run first made this choice in this Situation."""
        if run not in self._firsts:
            made = reversed(list(decisions(self.runs[run])))
            self._firsts[run] = {(after, chosen): step for step, after, chosen in made}
        return self._firsts[run][situation.after, choice]

    def all_situations(self) -> Iterator[Situation]:
        for situations in self.by_group.values():
            yield from situations.values()

    def evidence(self, situation: Situation) -> Arms:
        """For each choice, the labelled runs that still speak for the world as it is."""
        if situation not in self._evidence:
            self._evidence[situation] = current_evidence(situation.taken, self.won)
        return self._evidence[situation]


def survey_of(graph: Graph) -> Survey:
    runs, base = graph.runs, graph.base
    read = cache(words_of)
    words = [read(run.goal) for run in runs]
    groups = group_goals(base, runs, words)
    return Survey(graph, words, {group: _situations(base, group, runs) for group in groups})


def _situations(base: str, group: GoalGroup, runs: Sequence[RunRow]) -> dict[After, Situation]:
    found: dict[After, Situation] = {}
    for index in group.runs:
        for _, after, choice in decisions(runs[index]):
            if after not in found:
                name = mint(base, "situation", group.id.removeprefix(base), *(after or ()))
                found[after] = Situation(name, group, after)
            arm = found[after].taken.setdefault(choice, [])
            # A run has one outcome, however often it loops through the same choice.
            if not arm or arm[-1] != index:
                arm.append(index)
    return found
