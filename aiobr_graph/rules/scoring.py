"""One run's decisions, with every branch projected by a world model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property

from aiobr_graph.model.errors import UsageError
from aiobr_graph.model.guards import Guard
from aiobr_graph.model.projections import (
    Branch,
    Decision,
    Diagnosis,
    Forecast,
    Projection,
    RunScore,
    WorldModel,
)
from aiobr_graph.model.runs import Trajectory
from aiobr_graph.rules.compress.effects import find_effects
from aiobr_graph.rules.counterfactuals.contrasts import Contrast
from aiobr_graph.rules.counterfactuals.discoveries import discoveries
from aiobr_graph.rules.counterfactuals.llm import LlmModel
from aiobr_graph.rules.counterfactuals.situations import (
    After,
    Choice,
    Situation,
    decisions,
    in_order,
    survey_of,
)
from aiobr_graph.rules.counterfactuals.world_models import (
    DeterministicModel,
    EmpiricalModel,
    state_before,
)
from aiobr_graph.rules.diagnosis.alignment import nearest
from aiobr_graph.rules.diagnosis.differences import Attempts
from aiobr_graph.rules.diagnosis.verdicts import Diagnoses
from aiobr_graph.rules.graph import Graph
from aiobr_graph.text.names import mint

_MAX_ALTERNATIVES = 12
_BORROWED = 3


class Scorer:
    """Scores the runs of one Graph. What it works out for one run serves the next."""

    def __init__(self, graph: Graph) -> None:
        self.survey = survey_of(graph)
        self._projected: dict[tuple[Situation, Choice], Projection] = {}

    def world_model(self, name: object) -> WorldModel:
        if isinstance(name, WorldModel):
            return name
        if name == "empirical":
            return EmpiricalModel(self.survey)
        if name == "deterministic":
            return DeterministicModel(self.survey)
        raise UsageError(
            f"{name!r} is no world model; use empirical, deterministic, llm or a WorldModel"
        )

    def score(self, run: Trajectory, model: WorldModel, guards: Sequence[Guard] = ()) -> RunScore:
        index = self.survey.index_of[run.id]
        made = [self._decision(run, *each, model) for each in self._choices(index)]
        diagnosis, words = self.diagnose(run, guards)
        position = diagnosis and diagnosis.position
        return RunScore(
            run=run.id,
            goal=run.goal,
            outcome=run.outcome,
            world_model=model.name,
            decisions=tuple(made),
            went_wrong=next((each for each in made if each.position == position), None),
            verdict=words,
            diagnosis=diagnosis,
        )

    def diagnose(self, run: Trajectory, guards: Sequence[Guard]) -> tuple[Diagnosis | None, str]:
        index, diagnoses = self.survey.index_of[run.id], self._diagnoses
        diagnosis = diagnoses.diagnose(index, guards) if run.outcome == "failure" else None
        return diagnosis, diagnoses.verdict(index, run.outcome, diagnosis)

    def nearest_success(self, run: str, diagnosis: Diagnosis | None) -> str | None:
        """One that its diagnosis rests on, else one at the same task, else one at a like goal."""
        index = self.survey.index_of[run]
        own = self.survey.runs[index]
        cited = [
            self.survey.runs[self.survey.index_of[n]]
            for n in (diagnosis.compared if diagnosis else ())
        ]
        siblings = [each for each in self._attempts.solved(own) if each.id != run]
        found = nearest(
            self.survey.graph, own, cited or siblings or self._diagnoses.like_goals(index)
        )
        return found.id if found else None

    @cached_property
    def _attempts(self) -> Attempts:
        return Attempts(self.survey.graph, find_effects(self.survey.graph))

    @cached_property
    def _diagnoses(self) -> Diagnoses:
        return Diagnoses(self.survey, self._attempts, lambda: self._discoveries)

    def alternatives(self, run: Trajectory, at: int, model: WorldModel) -> list[Projection]:
        """The branches not taken at the step with this index; past the last step, at the end."""
        for step, situation, taken in self._choices(self.survey.index_of[run.id]):
            if step == at:
                return self._alternatives(run, at, situation, taken, model)
        kind = run.steps[at].transition_type
        raise UsageError(f"step {at + 1} has the type {kind!r}, so the agent did not choose it")

    def triggers_near(self, run: str) -> list[str]:
        """The triggers that runs with goals like this run's have chosen, commonest first."""
        used: Counter[Choice] = Counter()
        for situation in self.survey.by_group[
            self.survey.group_of[self.survey.index_of[run]]
        ].values():
            used.update({choice: len(runs) for choice, runs in situation.taken.items()})
        triggers = (self.survey.trigger_of(choice) for choice, _ in used.most_common())
        return list(dict.fromkeys(filter(None, triggers)))

    @cached_property
    def _discoveries(self) -> list[Contrast]:
        return discoveries(self.survey)

    @cached_property
    def _followers(self) -> dict[After, Counter[Choice]]:
        followers: dict[After, Counter[Choice]] = {}
        for situation in self.survey.all_situations():
            counts = {choice: len(runs) for choice, runs in situation.taken.items() if choice}
            followers.setdefault(situation.after, Counter()).update(counts)
        return followers

    def _choices(self, index: int) -> list[tuple[int, Situation, Choice]]:
        situations = self.survey.by_group[self.survey.group_of[index]]
        return [(at, situations[after], c) for at, after, c in decisions(self.survey.runs[index])]

    def _decision(
        self, run: Trajectory, at: int, situation: Situation, taken: Choice, model: WorldModel
    ) -> Decision:
        return Decision(
            position=at + 1,
            step=None if taken is None else run.steps[at].id,
            situation=situation.id,
            taken=self._projection(run, at, situation, taken, model, taken=True),
            alternatives=tuple(self._alternatives(run, at, situation, taken, model)),
        )

    def _alternatives(
        self, run: Trajectory, at: int, situation: Situation, taken: Choice, model: WorldModel
    ) -> list[Projection]:
        others = self._others(situation, taken)
        return sorted(
            (self._projection(run, at, situation, c, model) for c in others), key=_promise
        )

    def _others(self, situation: Situation, taken: Choice) -> list[Choice]:
        """What else was tried for like goals; failing that, what runs with any goal do here."""
        tried: list[Choice] = [c for c in in_order(situation.taken) if c not in (taken, None)]
        tried.sort(key=lambda choice: -len(situation.taken[choice]))
        if not tried:
            commonest = self._followers[situation.after].most_common(_BORROWED + 1)
            tried = [choice for choice, _ in commonest if choice != taken][:_BORROWED]
        return tried[:_MAX_ALTERNATIVES] + ([] if taken is None else [None])

    def _projection(
        self,
        run: Trajectory,
        at: int,
        situation: Situation,
        choice: Choice,
        model: WorldModel,
        *,
        taken: bool = False,
    ) -> Projection:
        # The empirical model says the same wherever a run meets the Situation again.
        known = self._projected if isinstance(model, EmpiricalModel) else {}
        if (situation, choice) not in known:
            branch = Branch(
                run=run.id,
                goal=run.goal,
                steps=run.steps[:at],
                state=state_before(run, at),
                situation=situation.id,
                alternative=self.survey.trigger_of(choice),
                action=choice,
                taken=taken,
            )
            known[situation, choice] = self._project(branch, model)
        return known[situation, choice]

    def _project(self, branch: Branch, model: WorldModel) -> Projection:
        forecast = model.project(branch)
        _check(forecast, model.name)
        return Projection(
            **{field.name: getattr(forecast, field.name) for field in fields(Forecast)},
            id=self._projection_id(branch, model),
            situation=branch.situation,
            alternative=branch.alternative,
            action=branch.action,
            world_model=model.name,
        )

    def _projection_id(self, branch: Branch, model: WorldModel) -> str:
        base = self.survey.graph.base
        if isinstance(model, EmpiricalModel):
            return self.survey.named[branch.situation].projection_id(base, branch.action)
        if isinstance(model, LlmModel):
            return model.projection_id(branch)
        place = (branch.run, str(len(branch.steps)), branch.action or "")
        return mint(base, "projection", model.name, *place)


def _promise(projection: Projection) -> tuple[bool, float, float]:
    """By the low end of the interval first, so that one lucky run does not head the list."""
    expected = projection.expected_success
    surely = expected if projection.low is None else projection.low
    return expected is None, -(surely or 0.0), -(expected or 0.0)


def _check(forecast: object, model: str) -> None:
    if not isinstance(forecast, Forecast):
        raise UsageError(f"the world model {model} gave {type(forecast).__name__}, not a Forecast")
    for name in ("expected_success", "low", "high"):
        value = getattr(forecast, name)
        if value is not None and not (isinstance(value, int | float) and 0 <= value <= 1):
            raise UsageError(f"the world model {model} gave {name}={value!r}; it must be 0 to 1")
