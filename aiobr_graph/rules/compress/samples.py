"""The few runs of each Skill that are read whole, for arguments, cues and state."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from aiobr_graph.model.runs import Trajectory, Transition
from aiobr_graph.model.skills import ANY_ITEM
from aiobr_graph.rules.compress.slices import EffectCall, Evidence, Slot
from aiobr_graph.text.names import short, short_hash

SAMPLE_SIZE = 16
RECENT = 500
_MAX_VALUES = 2000
_MAX_DEPTH = 6

Path = tuple[str, ...]


@dataclass(frozen=True)
class Sample:
    """One run that took a Skill. `calls` gives, for each slot, its indexes in `run.steps`."""

    task: str
    run: Trajectory
    calls: tuple[tuple[int, ...], ...]

    @property
    def start(self) -> int:
        return min(index for indexes in self.calls for index in indexes)

    def steps(self, slot: int) -> list[Transition]:
        return [self.run.steps[index] for index in self.calls[slot]]


def samples(evidence: Evidence, detail: Callable[[str], Trajectory]) -> list[Sample]:
    """Recent runs in which it worked, one a task before a second of any.

    They are drawn by a hash of their id, so that a new run seldom changes the draw and Skills
    share what is read.
    """
    firsts = {call.run.id: call for call in reversed(evidence.calls[-RECENT:])}
    drawn = sorted(firsts.values(), key=lambda call: short_hash(short(call.run.id)))
    leading = {call.run.id for call in {each.run.task: each for each in reversed(drawn)}.values()}
    chosen = sorted(drawn, key=lambda call: call.run.id not in leading)[:SAMPLE_SIZE]
    located = ((call.run, _locate(evidence.slots, call)) for call in chosen)
    return [Sample(run.task, detail(run.id), calls) for run, calls in located if calls]


def walk(document: Any) -> Iterator[tuple[Path, Any]]:
    """The values in a JSON document with their paths, shallowest first, within a budget."""
    queue: list[tuple[Path, Any]] = [((), document)]
    for path, node in queue:
        yield path, node
        room = _MAX_VALUES - len(queue)
        if room > 0 and len(path) < _MAX_DEPTH:
            if isinstance(node, dict):
                queue += [((*path, key), node[key]) for key in sorted(node)[:room]]
            elif isinstance(node, list):
                queue += [((*path, ANY_ITEM), item) for item in node[:room]]


def _locate(slots: Sequence[Slot], call: EffectCall) -> tuple[tuple[int, ...], ...]:
    """For each slot, the last stretch of its calls on the way to this one. Empty if one lacks."""
    steps = call.run.steps
    done = (index for index, step in enumerate(steps) if step.done)
    stretches = [(a, tuple(group)) for a, group in groupby(done, lambda n: steps[n].action)]
    found, limit = [], call.at
    for slot in reversed(slots):
        reach = call.at if slot.optional else limit
        fitting = [ns for action, ns in stretches if action == slot.action and ns[0] <= reach]
        found.append(fitting[-1] if fitting else ())
        if not slot.optional:
            if not fitting:
                return ()
            limit = fitting[-1][0]
    return tuple(reversed(found))
