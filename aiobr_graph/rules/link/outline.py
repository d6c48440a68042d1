"""One walk through a run, from its steps to their outlines."""

import re
import sys
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from aiobr_graph.model.experience import RunOutline, StepOutline
from aiobr_graph.model.runs import Trajectory, Transition
from aiobr_graph.rules.link import retries
from aiobr_graph.rules.link.call import Call, is_particular, names_in
from aiobr_graph.rules.link.facts import facts_of
from aiobr_graph.rules.link.knowledge import Knowledge
from aiobr_graph.text.names import mint

_ERROR_LENGTH = 300
_GOAL_LENGTH = 1_000
_LAST_WORDS = 300
_ASSENT = re.compile(
    r"\b(yes|yeah|yep|confirm(ed)?|proceed|go ahead|approved?|sí|oui|ja|sim|да)\b|是的|确认|はい",
    re.IGNORECASE,
)


def outline(
    run: Trajectory, revision: int = 0, result_of: Callable[[Transition], Any] = lambda s: s.result
) -> RunOutline:
    """`result_of` gives a step's whole result, where the step holds only a summary."""
    goal = run.goal or ""
    alike = " ".join(goal.split())
    task = f"task {run.task}" if run.task else mint("", "goal", alike) if alike else run.id
    versions = [run.first_version or 0, *(step.world_version or 0 for step in run.steps)]
    steps = _steps(run, result_of)
    return RunOutline(
        run.id, goal[:_GOAL_LENGTH], task, run.outcome, max(versions), steps, revision
    )


def _steps(run: Trajectory, result_of: Callable[[Transition], Any]) -> tuple[StepOutline, ...]:
    known = Knowledge(run.goal)
    recent: deque[tuple[int, Call]] = deque(maxlen=retries.WINDOW)
    tried_again: set[int] = set()
    steps: list[StepOutline] = []
    signs: list[set[str]] = []
    answers: dict[tuple[Any, ...], tuple[int, Any]] = {}
    for index, step in enumerate(run.steps):
        call, result = Call(step), result_of(step)
        known.hear(step.cue)
        waiting = [(n, c) for n, c in recent if c.status == "error" and n not in tried_again]
        again, changes = retries.retried(call, waiting), []
        if again is not None:
            tried_again.add(again)
            failed, *between = (each for n, each in recent if n >= again)
            changes = retries.changes(failed, between, call, known)
        steps.append(
            StepOutline(
                step.id,
                sys.intern(step.trigger),
                sys.intern(call.action),
                sys.intern(step.transition_type),
                sys.intern(call.status),
                step.error and step.error[:_ERROR_LENGTH],
                call.error_kind,
                tuple(known.suppliers(call)),
                again,
                tuple(changes),
                call.comparable(),
                tuple(map(sys.intern, facts_of(call, known))),
            )
        )
        signs.append(set(_signs(call, result, known, index > 0)))
        for name in call.names:
            if name in known.holders and name not in known.spoken:
                signs[known.holders[name][0]].add("supplies")
        if call.status == "ok" and call.arguments and result is not None:
            earlier, answer = answers.get(call.identity, (index, result))
            answers[call.identity] = index, result
            if earlier < index:
                signs[index] -= {"changes"}
                signs[index].add("reread")
            for n, other in recent if answer != result else ():
                if n > earlier and other.status == "ok" and set(other.names) & set(call.names):
                    signs[n].update(["changes"] if other.action != call.action else [])
        known.take(call, result)
        recent.append((index, call))
    for name in names_in((run.answer or "")[:_GOAL_LENGTH]):
        if name in known.holders and name not in known.spoken and is_particular(name):
            signs[known.holders[name][-1]].add("answers")
    return tuple(s._replace(signs=tuple(sorted(n))) for s, n in zip(steps, signs, strict=True))


def _signs(call: Call, result: Any, known: Knowledge, underway: bool) -> Iterator[str]:
    """What shows, at the call itself, whether it changes the world."""
    if underway and _ASSENT.search((call.step.cue or "")[-_LAST_WORDS:]):
        yield "confirmed"
    if call.script is not None:
        yield "shell"
    elif isinstance(result, dict):
        things = [known.things[name] for name in call.scalars if name in known.things]
        if any(thing.keys() == result.keys() and thing != result for thing in things):
            yield "changes"
