"""What each Skill says, counted over all the runs that took it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any

from aiobr_graph.model.skills import Argument, Procedure, ProcedureStep, Variant
from aiobr_graph.rdf.terms import text
from aiobr_graph.rules.compress import applicability, exceptions
from aiobr_graph.rules.compress.arguments import Origins, Use, trace
from aiobr_graph.rules.compress.disclosure import Disclosure
from aiobr_graph.rules.compress.slices import Evidence, Slot
from aiobr_graph.rules.graph import Graph, RunRow, StepRow
from aiobr_graph.rules.statistics import clustered_interval
from aiobr_graph.skills.triples import Learned
from aiobr_graph.skills.wording import describe, name_skills
from aiobr_graph.text import shell

_MOST_VARIANTS = 5
_FEWEST_CALLS = 3
_USUAL_FORM = 0.2
_REPEATS_SHARE = 0.15

Calls = Sequence[tuple[RunRow, StepRow]]


class Describer:
    """`forms` is what `command_forms` gives."""

    def __init__(
        self,
        graph: Graph,
        runs: Sequence[RunRow],
        forms: dict[str, dict[str, str]],
        advice: exceptions.Advice,
    ) -> None:
        self._graph, self._forms, self._advice = graph, forms, advice
        outcomes = Counter(run.outcome for run in runs)
        labelled = outcomes["success"] + outcomes["failure"]
        self._base_rate = round(outcomes["success"] / labelled, 6) if labelled else None
        self._routes = exceptions.Routes(runs)
        self._requests = applicability.Requests(runs)
        self._fields = applicability.GivenFields(graph.select("given-fields"))
        self._origins = Origins(graph.select("argument-origins"))
        self._starts = {row["run"]: row["values"] for row in graph.select("first-states")}
        self._disclosure = Disclosure(graph, runs)
        self._column = cache(self._read_column)

    def describe(self, chosen: Sequence[Evidence]) -> list[Learned]:
        counted = [self._procedure(evidence) for evidence in chosen]
        names = name_skills([[s.action for s in each.steps if s.usual] for each in counted])
        known = {slot.trigger for evidence in chosen for slot in evidence.slots}
        departures = [self._routes.deviations(evidence, known) for evidence in chosen]
        procedures = [
            replace(procedure, name=name, deviations=tuple(left))
            for name, procedure, left in zip(names, counted, departures, strict=True)
        ]
        # Only now have the keys of every Skill's calls been tallied.
        return [
            Learned(
                procedure=replace(procedure, description=describe(procedure)),
                shareable=set(self._disclosure.passing(procedure, _tasks(evidence))),
                weight=evidence.weight,
                goals=applicability.typical_goals(
                    evidence, self._requests.mentioning(procedure.goal_words)
                ),
                runs=sorted(run.id for run in evidence.runs),
                departures=list(left.values()),
            )
            for procedure, evidence, left in zip(procedures, chosen, departures, strict=True)
        ]

    def _procedure(self, evidence: Evidence) -> Procedure:
        runs = evidence.runs
        results = [(r.task, r.outcome == "success") for r in runs if r.outcome != "unknown"]
        successes = evidence.outcomes["success"]
        low, high = clustered_interval(results) if results else (None, None)
        words = self._requests.words_for(evidence, self._disclosure.is_open_word)
        mentioning = self._requests.mentioning(words)
        good = [run for run in runs if run.outcome != "failure"]
        starts = [_members(self._starts.get(run.id)) for run in good]
        return Procedure(
            name="",
            goal_words=words,
            goal_runs=len(mentioning),
            goal_matches=sum(run.id in mentioning for run in runs),
            preconditions=applicability.shared_facts(starts, len({run.task for run in good})),
            guards=self._advice.guards_on(evidence),
            steps=tuple(self._step(evidence, index) for index in range(len(evidence.slots))),
            variants=_variants(evidence),
            support=len(runs),
            successes=successes,
            failures=len(results) - successes,
            success_rate=round(successes / len(results), 6) if results else None,
            low=low,
            high=high,
            base_rate=self._base_rate,
        )

    def _step(self, evidence: Evidence, index: int) -> ProcedureStep:
        slot = evidence.slots[index]
        calls, runs = evidence.done[slot.action], evidence.reaching(slot.action)
        repeated = sum(_repeats(run, slot.action) for run in evidence.runs)
        step = ProcedureStep(
            trigger=slot.trigger,
            action=slot.action,
            optional=slot.optional,
            usual=2 * runs >= len(evidence.runs),
            runs=runs,
            missed=slot.missed,
            calls=len(calls),
            repeats=repeated > _REPEATS_SHARE * runs,
            repeated=repeated,
            arguments=self._arguments(slot, calls, evidence.slots[:index]),
            errors=exceptions.step_errors(self._graph, evidence.runs, slot, self._advice),
        )
        if slot.is_command:
            return self._with_command(step, calls)
        return self._as_effect(step, calls) if index == len(evidence.slots) - 1 else step

    def _arguments(self, slot: Slot, calls: Calls, before: Sequence[Slot]) -> tuple[Argument, ...]:
        given = self._column("tool-arguments", "arguments", slot.trigger)
        uses: defaultdict[str, list[Use]] = defaultdict(list)
        for run, step in calls:
            for name, value in _members(given.get(step.id)).items():
                uses[name].append(use := self._origins.use(run.id, step.id, name, value))
                items = value if isinstance(value, list) else [value]
                keys = [name, *(key for item in items for key in _members(item))]
                keys += [key for place in use.places for key in place.path]
                self._disclosure.keys.add(keys, run.task)
        traced = trace(uses, len(calls), before)
        if not slot.is_command:
            return traced
        # A script is told by its command. A program that runs the Skill still needs its name.
        return tuple(
            Argument(name=each.name, types=each.types, source="agent")
            for each in traced
            if each.required
        )

    def _with_command(self, step: ProcedureStep, calls: Calls) -> ProcedureStep:
        forms = Counter(self._forms.get(call.id, {}).get(step.action) for _, call in calls)
        safe = sorted(f for f in forms if f and not any(c.overrides for c in shell.commands(f)))
        command = max(safe, key=forms.__getitem__, default=None)
        if forms[command] < max(_FEWEST_CALLS, _USUAL_FORM * len(calls)) or command is None:
            return step
        return replace(step, command=command, command_calls=forms[command])

    def _as_effect(self, step: ProcedureStep, calls: Calls) -> ProcedureStep:
        deltas = self._column("tool-deltas", "delta", step.trigger)
        changes = [
            {key: pair[1] for key, pair in _members(deltas.get(call.id)).items()}
            for _, call in calls
        ]
        firsts = {run.id: call for run, call in reversed(calls)}.values()
        agreed = sum("confirmed" in call.signs for call in firsts)
        tasks = len({run.task for run, _ in calls})
        return replace(
            step,
            confirmed=2 * agreed > step.runs,
            agreed=agreed,
            needs=self._fields.needs([call.id for _, call in calls], tasks),
            effects=applicability.shared_facts(changes, tasks),
        )

    def _read_column(self, query: str, column: str, tool: str) -> dict[str, Any]:
        return {row["step"]: row[column] for row in self._graph.select(query, tool=text(tool))}


def _members(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _tasks(evidence: Evidence) -> dict[str, int]:
    return {s.action: len({run.task for run, _ in evidence.done[s.action]}) for s in evidence.slots}


def _repeats(run: RunRow, action: str) -> bool:
    done = (step.action for step in run.steps if step.done)
    return (action, action) in pairwise(done)


def _variants(evidence: Evidence) -> tuple[Variant, ...]:
    counts = evidence.sequences()
    return tuple(
        Variant(
            triggers=tuple(evidence.slots[n].trigger for n in slots),
            actions=tuple(evidence.slots[n].action for n in slots),
            support=counts[slots],
        )
        for slots in sorted(counts, key=lambda slots: (-counts[slots], slots))[:_MOST_VARIANTS]
    )
