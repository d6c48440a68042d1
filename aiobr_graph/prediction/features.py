"""A run as a series of moments, and the groups of terms that describe each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from aiobr_graph.model.runs import Step
from aiobr_graph.prediction.columns import CUES, PAYLOADS, Group
from aiobr_graph.prediction.hashing import Terms, terms
from aiobr_graph.prediction.readings import Reading, Utterance

# Of earlier steps than these last ones, only the action, the status and the cue are read.
PAYLOADS_READ = 40
_WINDOW = 20
_RECENT = 6
_ENOUGH_TERMS = 120

GROUPS = {
    "history": Group(0.6, pooled=False),
    "seen": Group(0.5, pooled=False),
    "goal": Group(1.0),
    "cue": Group(1.5, CUES),
    "cue pairs": Group(1.0, CUES),
    "last line": Group(1.5, CUES),
    "latest cue": Group(1.0, CUES),
    "dialogue": Group(1.0, CUES),
    "turn": Group(0.7, CUES, pooled=False),
    "facts": Group(1.2, PAYLOADS),
    "recent facts": Group(0.9, PAYLOADS),
    "choices": Group(0.5, PAYLOADS),
    "unused in goal": Group(0.5, PAYLOADS, pooled=False),
    "unused in results": Group(1.0, PAYLOADS),
    "unused in cues": Group(0.7, CUES | PAYLOADS, pooled=False),
    "list": Group(0.6, PAYLOADS, pooled=False),
}


@dataclass(frozen=True)
class Moment:
    """What is known just before a decision.

    `place` stands for the last action and whether it failed, `channels` says whether cues and
    payloads are there to be read, and `repeats` holds the signs that bear on repeating `last`.
    """

    groups: dict[str, Terms]
    channels: int
    place: int
    last: str | None
    seen: frozenset[str]
    repeats: frozenset[str]


class Story:
    """A goal, the steps so far, and what the user has said since the last of them."""

    def __init__(self, goal: str | None, steps: Sequence[Step], cue: str | None) -> None:
        self.goal = Utterance(goal)
        cues = [*(step.cue for step in steps), cue]
        self._first_heard = next((at for at, text in enumerate(cues) if text), len(cues))
        # A log's first cue begins with the goal, and a caller's may not.
        cues[0] = (cues[0] or "").strip().removeprefix(self.goal.text)
        self.steps = [Reading(step, text) for step, text in zip(steps, cues, strict=False)]
        self.cues = [*(step.cue for step in self.steps), Utterance(cues[-1])]

    def channels(self, position: int) -> int:
        """What the teller of this story reports, judging by its first `position` steps."""
        worked = [step for step in self.steps[:position] if not step.failed]
        informed = not worked or any(step.has_result for step in worked)
        return CUES * (self._first_heard <= position) | PAYLOADS * informed

    def moment(self, position: int) -> Moment:
        """The moment after `position` steps. It reads nothing of the steps from there on."""
        past = self.steps[:position]
        window, cue = past[-_WINDOW:], self.cues[position]
        spoken = [self.goal, *[said for said in self.cues[: position + 1] if said.text][-_RECENT:]]
        labels = ["", "", "", *(step.label for step in past[-3:])][-3:]
        counts = Counter(step.action for step in past)
        last = past[-1].action if past else None
        channels = self.channels(position)
        turn = "spoke" if cue.text else "silent" if channels & CUES else "unheard"
        ids = _Ids(window, spoken)
        groups = {
            "history": terms(
                [
                    *("\n".join(labels[-length:]) for length in (1, 2, 3)),
                    f"position {position.bit_length()}",
                    f"{labels[-1]} times {min(counts[last or ''], 5)}",
                ]
            ),
            "seen": terms(counts),
            "goal": self.goal.words,
            "cue": cue.words,
            "cue pairs": cue.pairs,
            "last line": cue.last_line,
            "latest cue": spoken[-1].words,
            "dialogue": _latest([said.words for said in spoken]),
            "turn": terms([turn, turn + labels[-1], *cue.ids.values()]),
            "facts": past[-1].facts if past else Terms(),
            "recent facts": _latest([step.facts for step in past[-_RECENT:]]),
            "choices": past[-1].choices if past else Terms(),
            "unused in goal": terms(ids.unused(self.goal.ids)),
            "unused in results": terms(ids.unused(ids.returned)),
            "unused in cues": terms(ids.unused(ids.spoken)),
            "list": terms(f"{sign} {labels[-1]}" for sign in ids.progress),
        }
        repeats = {"always", turn, *ids.progress, *(["failed"] if past and past[-1].failed else [])}
        (place,) = terms(labels[-1:])
        return Moment(groups, channels, place, last, frozenset(counts), frozenset(repeats))


def _latest(parts: Sequence[Terms]) -> Terms:
    """The terms of the last few parts, going back until there are enough."""
    found = Terms()
    for part in reversed(parts):
        if len(found) < _ENOUGH_TERMS:
            found |= part
    return found


class _Ids:
    """The ids met lately, and which of them the agent has passed to a tool."""

    def __init__(self, window: Sequence[Reading], spoken: Sequence[Utterance]) -> None:
        self._used = {name for step in window for name in step.passed}
        self.spoken = {name: shape for said in spoken for name, shape in said.ids.items()}
        self.returned: dict[str, str] = {}
        for step in reversed(window):
            self.returned |= step.returned
        self.progress = self._progress(window) if window else []

    def unused(self, ids: dict[str, str]) -> set[str]:
        return {kind for name, kind in ids.items() if name not in self._used}

    def _progress(self, window: Sequence[Reading]) -> list[str]:
        """Whether the last tool is working through a list, and has items of it left."""
        last = window[-1]
        done = {name for step in window if step.action == last.action for name in step.passed}
        signs = []
        for source, ids in (("listed", self.returned), ("named", self.spoken)):
            if kinds := {ids[name] for name in last.passed if name in ids}:
                left = any(kind in kinds and name not in done for name, kind in ids.items())
                signs.append(f"{source} {'left' if left else 'done'}")
        return signs
