"""Every decision of every run, sorted into Situations."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

from aiobr_graph.model.experience import Experience, RunOutline
from aiobr_graph.rules.score.goals import GoalGroup, group_goals, words_of
from aiobr_graph.rules.score.tallies import Arms, Choice, current_evidence
from aiobr_graph.text.names import mint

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


def decisions(run: RunOutline) -> Iterator[tuple[int, After, Choice]]:
    """Each decision with the index of its step. The last is to stop; an event is no decision."""
    after: After = None
    for index, step in enumerate(run.steps):
        if step.transition_type in CHOSEN_TYPES:
            yield index, after, step.action
        after = (step.action, step.status)
    yield len(run.steps), after, None


@dataclass(frozen=True)
class Atlas:
    """The Situations of a ledger. Runs are known by their index in `runs`."""

    experience: Experience
    words: Sequence[frozenset[str]]
    situations: dict[GoalGroup, dict[After, Situation]]
    _evidence: dict[Situation, Arms] = field(default_factory=dict)
    _firsts: dict[int, dict[tuple[After, Choice], int]] = field(default_factory=dict)

    @property
    def runs(self) -> Sequence[RunOutline]:
        return self.experience.runs

    @cached_property
    def group_of(self) -> dict[int, GoalGroup]:
        return {index: group for group in self.situations for index in group.runs}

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
        for situations in self.situations.values():
            yield from situations.values()

    def evidence(self, situation: Situation) -> Arms:
        """For each choice, the labelled runs that still speak for the world as it is."""
        if situation not in self._evidence:
            self._evidence[situation] = current_evidence(situation.taken, self.won)
        return self._evidence[situation]


def survey(experience: Experience) -> Atlas:
    runs, base = experience.runs, experience.base
    read = cache(words_of)
    words = [read(run.goal) for run in runs]
    groups = group_goals(base, runs, words)
    return Atlas(experience, words, {group: _situations(base, group, runs) for group in groups})


def _situations(base: str, group: GoalGroup, runs: Sequence[RunOutline]) -> dict[After, Situation]:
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
