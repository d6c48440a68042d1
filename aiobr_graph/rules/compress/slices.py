"""The walk back from an effect to the steps that supply it, and the runs that took those steps."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import groupby, takewhile
from typing import NamedTuple

import networkx as nx

from aiobr_graph.model.queries import Row
from aiobr_graph.rules.compress.effects import Effects
from aiobr_graph.rules.graph import Graph, RunRow, StepRow
from aiobr_graph.rules.link.retries import subjects
from aiobr_graph.text import programs, shell
from aiobr_graph.text.tool_calls import is_coding_tool

MOST_STEPS = 8
PROMPTED = "prompted"
_SUPPLIES = 0.1
_SUPPLIES_IN_TURN = 0.2
_HABIT = 0.85
_BARE_HABIT = 0.25
_SHELL_HABIT = 0.5
_FEWEST_RUNS = 3
_REQUIRED = 0.95
_RECENT = 300
_LOOK_BACK = 60
_BROKEN = 8
_ENOUGH = 10
_HALF_LIFE = 1_000


class Slot(NamedTuple):
    """A step of a procedure, and the share of the effect's calls that it came before.

    In `missed` runs the effect failed for want of it.
    """

    trigger: str
    action: str
    share: float
    optional: bool
    is_command: bool
    missed: int = 0

    @property
    def usual(self) -> bool:
        return self.share >= 0.5


class EffectCall(NamedTuple):
    """A call of an effect that worked."""

    run: RunRow
    at: int

    def before(self, effects: Collection[str] = ()) -> list[StepRow]:
        """Back to the last of these `effects`, which counts if the user has not spoken since."""
        own, *earlier = reversed(self.run.steps[max(0, self.at - _LOOK_BACK) : self.at + 1])
        found, has_spoken = [], PROMPTED in own.signs
        for step in earlier:
            if step.done and is_telling(step):
                if step.action in effects:
                    found += [] if has_spoken else [step]
                    break
                found.append(step)
            has_spoken = has_spoken or PROMPTED in step.signs
        return found[::-1]


def command_forms(rows: Iterable[Row]) -> dict[str, dict[str, str]]:
    """For each script, its commands in order: the action of each, with its first form."""
    forms: dict[str, dict[str, str]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: row["form"]):
        for form in row["form"].split(" && "):
            for command in shell.commands(form)[:1]:
                forms[row["step"]].setdefault(command.action, form)
    return forms


def by_command(run: RunRow, forms: dict[str, dict[str, str]], prompted: set[str]) -> RunRow:
    """The run with a step for each command of a script. An error stays with the main one.

    The first step after the user has spoken has the sign `PROMPTED`.
    """
    steps = []
    for step in run.steps:
        signs = (*step.signs, PROMPTED) if step.id in prompted else step.signs
        for action in {**forms.get(step.id, {}), step.action: None}:
            error_kind = step.error_kind if action == step.action else None
            steps.append(step._replace(action=action, error_kind=error_kind, signs=signs))
            signs = step.signs
    return run._replace(steps=tuple(steps))


def is_telling(step: StepRow) -> bool:
    """Reading and editing files, and keeping notes, is what a coding agent does in any job."""
    return not is_coding_tool(step.action) and (
        "shell" not in step.signs or programs.is_work(step.action)
    )


def data_flow(rows: Iterable[Row]) -> "nx.DiGraph[str]":
    """An edge leads from an action to one that supplied a `share` of its calls."""
    flows: nx.DiGraph[str] = nx.DiGraph()
    for row in rows:
        share = row["supplied"] / row["calls"]
        flows.add_edge(row["action"], row["supplier"], share=share, weight=-math.log(share))
    return flows


def effect_calls(runs: Sequence[RunRow], effects: Effects) -> dict[str, list[EffectCall]]:
    """The calls that a Skill could end in, oldest first. Where runs have no effect, the step that
    supplied the answer stands in.
    """
    broken = _broken(runs)
    found: defaultdict[str, list[EffectCall]] = defaultdict(list)
    answers: defaultdict[str, list[EffectCall]] = defaultdict(list)
    callers: Counter[str] = Counter()
    for run in runs:
        done = {n: step for n, step in enumerate(run.steps) if step.done}
        actions = {step.action for step in done.values()}
        callers.update(actions)
        if not broken.isdisjoint(actions):
            continue
        for index, step in done.items():
            if step.action in effects.actions:
                found[step.action].append(EffectCall(run, index))
        if done and worked(run) and effects.actions.isdisjoint(actions):
            index = max(done, key=lambda n: ("answers" in done[n].signs, n))
            if _gives_answers(done[index]):
                answers[done[index].action].append(EffectCall(run, index))
    standing_in = {a: calls for a, calls in answers.items() if 2 * len(calls) > callers[a]}
    ends = standing_in | {action: _exemplary(calls) for action, calls in found.items()}
    return {a: calls for a, calls in ends.items() if is_telling(calls[0].run.steps[calls[0].at])}


def _exemplary(calls: list[EffectCall]) -> list[EffectCall]:
    """A run that failed still shows what a call needs, so it counts where few have succeeded."""
    good = [call for call in calls if worked(call.run)]
    return good if len(good) >= _ENOUGH else calls


def worked(run: RunRow) -> bool:
    """It succeeded or, with no outcome, did not end on a failed call."""
    if run.outcome == "unknown":
        return not run.steps or run.steps[-1].done
    return run.outcome == "success"


def _broken(runs: Sequence[RunRow]) -> set[str]:
    """The actions that used to work, and have failed for good in each of the last runs to try."""
    streaks: Counter[str] = Counter()
    tried: Counter[str] = Counter()
    lost: Counter[str] = Counter()
    for run in runs:
        for action, done in {step.action: step.done for step in run.steps}.items():
            streaks[action] = 0 if done else streaks[action] + 1
            tried[action] += 1
            lost[action] += not done
    return {a for a, streak in streaks.items() if is_streak(streak, lost[a], tried[a])}


def is_streak(streak: int, failures: int, size: int, elsewhere: float = 0) -> bool:
    """Whether the newest failures in a row are more than the record before them allows.

    `elsewhere` is how often other runs failed meanwhile: a weak agent fails whatever it does.
    """
    usual = max(elsewhere, (failures - streak + 1) / (size - streak + 2))
    return min(streak, size - failures) >= _BROKEN and usual**streak <= 1e-4


def is_utility(step: StepRow) -> bool:
    """A command that only moves files or text about, as in any job."""
    return "shell" in step.signs and programs.weight(step.action) < programs.OWN_WORK


def _gives_answers(step: StepRow) -> bool:
    """A bare program, such as `python`, runs whatever the agent has written."""
    return "shell" not in step.signs or (" " in step.action and not is_utility(step))


def backward_slice(
    graph: Graph, calls: Sequence[EffectCall], flows: "nx.DiGraph[str]", effects: Effects
) -> list[Slot]:
    """What supplies the effect, directly or in turn, and what nearly always comes before it."""
    calls = calls[-_RECENT:]
    last = calls[-1].run.steps[calls[-1].at]
    is_command = "shell" in last.signs
    # A coding session does one job after another, and an earlier job is no part of this one.
    is_coding = is_command or any(is_coding_tool(s.action) for c in calls for s in c.run.steps)
    pasts = [call.before(effects.actions if is_coding else ()) for call in calls]
    steps = {step.action: step for past in pasts for step in past}
    orders = [_order(past, by_last_call=is_command) for past in pasts]
    share = {a: n / len(calls) for a, n in Counter(a for order in orders for a in order).items()}
    if is_coding:
        # Nor is what one task of a benchmark needs beside it, or a call that only asks a shell.
        taken = {(c.run.task, a) for c, order in zip(calls, orders, strict=True) for a in order}
        tasks = Counter(action for _, action in taken if action != last.trigger)
        enough = min(_FEWEST_RUNS, len({call.run.task for call in calls}))
        share = {action: share[action] for action in share if tasks[action] >= enough}
    need = _suppliers(last.action, flows)
    # Where nothing is seen to flow, what agents do is all that there is to go by.
    habit = _SHELL_HABIT if is_command else _HABIT if need or graph.arguments(last) else _BARE_HABIT
    missed = _missed(graph, last.action)
    # A step is needed if the effect failed for want of it more often than it worked without.
    needed = [
        action
        for action in share
        if missed[action] >= max(_FEWEST_RUNS, (1 - share[action]) * len(calls))
    ]
    kept = [
        action
        for action in share
        if action != last.action
        and (action in needed or share[action] >= habit or (action in need and not is_command))
        # An effect gives back the ids that it was given, which makes it no supplier.
        and (action not in effects.actions or action in needed or share[action] >= habit)
    ]
    kept.sort(key=lambda action: (-need.get(action, 0) - share[action], action))
    kept = _in_order(kept[: MOST_STEPS - 1], orders)
    required = [*needed, *_required([a for a in kept if share[a] >= _REQUIRED], share, pasts)]
    kept = _suppliers_first(kept, required, flows)
    slots = [
        Slot(steps[a].trigger, a, share[a], a not in required, "shell" in steps[a].signs, missed[a])
        for a in kept
    ]
    return [*slots, Slot(last.trigger, last.action, 1.0, False, is_command)]


def _order(past: Sequence[StepRow], *, by_last_call: bool) -> list[str]:
    """A session runs its commands over and over, and the last round is what leads to the effect."""
    actions = [step.action for step in past]
    if by_last_call:
        return list(dict.fromkeys(reversed(actions)))[::-1]
    return list(dict.fromkeys(actions))


def _missed(graph: Graph, effect: str) -> Counter[str]:
    """For each action, the runs in which the effect failed before any call of it, and then worked
    unchanged after one.
    """
    runs: Counter[str] = Counter()
    for run in graph.runs:
        wanted: set[str] = set()
        for at, step in enumerate(run.steps):
            retry = graph.mended(step) if step.failed and step.action == effect else None
            if retry and "same" in retry.changes:
                earlier = {each.action for each in run.steps[:at]}
                wanted.update(set(subjects(retry.changes, "between")) - earlier)
        runs.update(wanted)
    return runs


def _suppliers(action: str, flows: "nx.DiGraph[str]") -> dict[str, float]:
    """The share of its calls that each action supplied, directly or along the likeliest chain."""
    if action not in flows:
        return {}
    direct = {a: edge["share"] for a, edge in flows[action].items() if edge["share"] >= _SUPPLIES}
    # The weights are negative logarithms, so the shortest path is the likeliest chain.
    furthest = 1e-9 - math.log(_SUPPLIES_IN_TURN)
    distances = nx.single_source_dijkstra_path_length(flows, action, cutoff=furthest)
    found = direct | {a: round(math.exp(-distance), 12) for a, distance in distances.items()}
    del found[action]
    return found


def _in_order(actions: list[str], orders: list[list[str]]) -> list[str]:
    """By how many of the others each mostly comes after."""
    wanted = set(actions)
    ahead: Counter[tuple[str, str]] = Counter()
    for order in orders:
        present = [action for action in order if action in wanted]
        ahead.update((a, b) for n, b in enumerate(present) for a in present[:n])
    return sorted(actions, key=lambda b: sum(ahead[a, b] > ahead[b, a] for a in actions))


def _suppliers_first(order: list[str], fixed: list[str], flows: "nx.DiGraph[str]") -> list[str]:
    """An optional step stands before one to which it supplies most values, and not after it."""

    def supplies(supplier: str, action: str) -> float:
        return float(flows.get_edge_data(action, supplier, {"share": 0})["share"])

    moved: list[str] = []
    for step in order:
        served = (n for n, a in enumerate(moved) if supplies(step, a) > max(0.5, supplies(a, step)))
        moved.insert(len(moved) if step in fixed else next(served, len(moved)), step)
    return moved


def _required(actions: list[str], share: dict[str, float], pasts: list[list[StepRow]]) -> list[str]:
    """As many of these as nearly every call had before it, in this order."""
    while sum(follows(past, actions) for past in pasts) < _REQUIRED * len(pasts):
        actions.remove(min(actions, key=share.__getitem__))
    return actions


def follows(steps: Iterable[StepRow], actions: Sequence[str]) -> bool:
    """Whether the steps have these actions in this order, whatever lies between."""
    remaining = (step.action for step in steps)
    return all(action in remaining for action in actions)


class Evidence:
    """A run counts if it made the required calls in order, whether or not they worked.

    `calls` are the effect's calls that worked in such runs. Both lists are oldest first.
    """

    def __init__(
        self, slots: Sequence[Slot], calls: Sequence[EffectCall], runs: Sequence[RunRow]
    ) -> None:
        self.slots, self._all_runs = slots, runs
        self.required = [slot for slot in slots if not slot.optional]
        actions = [slot.action for slot in self.required]
        taking = [n for n, run in enumerate(runs) if follows(run.steps, actions)]
        self.runs = [runs[n] for n in taking]
        ids = {run.id for run in self.runs}
        self.calls = [call for call in calls if call.run.id in ids]
        done = {call.run.id for call in self.calls}
        ages = (len(runs) - 1 - n for n in taking if runs[n].id in done and worked(runs[n]))
        self.weight = round(sum(0.5 ** (age / _HALF_LIFE) for age in ages), 1) or 0.1

    @cached_property
    def outcomes(self) -> Counter[str]:
        return Counter(run.outcome for run in self.runs)

    def has_stopped_working(self) -> bool:
        labelled = [run for run in reversed(self.runs) if run.outcome != "unknown"]
        streak = {run.id: run for run in takewhile(lambda run: run.outcome == "failure", labelled)}
        since = min((run.version for run in streak.values()), default=math.inf)
        later = (run for run in self._all_runs if run.version > since)
        others = Counter(run.outcome for run in later if run.id not in streak)
        elsewhere = others["failure"] / (others["failure"] + others["success"] + 1)
        return is_streak(len(streak), self.outcomes["failure"], len(labelled), elsewhere)

    @cached_property
    def done(self) -> dict[str, list[tuple[RunRow, StepRow]]]:
        """For each action, all its calls that worked in these runs."""
        found = defaultdict(list)
        for run in self.runs:
            for step in run.steps:
                if step.done:
                    found[step.action].append((run, step))
        return found

    def reaching(self, action: str) -> int:
        """The runs that had called it by their last call of the effect."""
        effect = self.slots[-1].action
        return sum(action == effect or follows(run.steps, [action, effect]) for run in self.runs)

    def sequences(self) -> Counter[tuple[int, ...]]:
        """The slots that runs took up to their first call of the effect, without repeats."""
        place = {slot.action: n for n, slot in enumerate(self.slots)}
        found: Counter[tuple[int, ...]] = Counter()
        for run in self.runs:
            taken = [place[s.action] for s in run.steps if s.done and s.action in place]
            if len(place) - 1 in taken:
                taken = taken[: taken.index(len(place) - 1) + 1]
                found[tuple(slot for slot, _ in groupby(taken))] += 1
        return found
