"""The errors that lie at and just after each action."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from aiobr_graph.model.advice import Pitfall
from aiobr_graph.rules.graph import RunRow, StepRow

_MOST_ACTIONS = 2_000
_STEPS_AHEAD = 3
_MOST_OWN = 3
_MOST_LATER = 2
_BRIEF = 200

_Kind = tuple[str, str | None]
"""An action, and the kind of its error."""


def pitfalls(runs: Sequence[RunRow]) -> list[tuple[str, list[Pitfall]]]:
    """For each action, its commonest errors, then those of other actions that follow it."""
    calls: Counter[str] = Counter()
    counts: Counter[_Kind] = Counter()
    latest: dict[_Kind, StepRow] = {}
    ahead: defaultdict[str, Counter[_Kind]] = defaultdict(Counter)
    for run in runs:
        actions = [step.action for step in run.steps]
        calls.update(actions)
        for at, step in enumerate(run.steps):
            if step.complained:
                kind = (step.action, step.error_kind)
                counts[kind] += 1
                latest[kind] = step
                for action in dict.fromkeys(actions[max(0, at - _STEPS_AHEAD) : at + 1]):
                    ahead[action][kind] += 1

    def listed(action: str) -> list[Pitfall]:
        kinds = [kind for kind, _ in ahead[action].most_common()]
        own = [kind for kind in kinds if kind[0] == action][:_MOST_OWN]
        later = [kind for kind in kinds if kind[0] != action][:_MOST_LATER]
        return [_pitfall(latest[kind], counts[kind], calls[kind[0]]) for kind in own + later]

    return [(name, listed(name)) for name, _ in calls.most_common(_MOST_ACTIONS) if name in ahead]


def _pitfall(step: StepRow, count: int, calls: int) -> Pitfall:
    text = (step.error or "").strip()
    brief = text if len(text) <= _BRIEF and "\n" not in text else None
    error = brief or step.error_kind or "failed with no message"
    return Pitfall(trigger=step.trigger, action=step.action, error=error, count=count, calls=calls)
