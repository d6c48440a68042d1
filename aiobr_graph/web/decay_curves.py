"""An Observation's confidence over the world's versions, as points to draw."""

from dataclasses import dataclass

from aiobr_graph.model.memories import Observation, decayed

_SAMPLES = 48
_HALF_LIVES_SHOWN = 3
_MOST_STAIRS = 16
_SHORTEST, _LONGEST = 1e-9, 2**62


@dataclass(frozen=True, kw_only=True)
class Curve:
    """`past` and `future` are SVG points in a square of 100. `now` is a share of its width."""

    past: str
    future: str
    now: float
    current: float
    last_version: int


def curve_of(memory: Observation, version: int) -> Curve:
    age = max(0, version - memory.world_version)
    half_life = memory.half_life and max(memory.half_life, _SHORTEST)
    ahead = min(_HALF_LIVES_SHOWN * half_life, _LONGEST) if half_life else 2 * age
    span = max(round(ahead), round(age * 1.25), 4)
    ages = {round(span * sample / _SAMPLES) for sample in range(_SAMPLES + 1)} | {age}
    if half_life and memory.decay == "step":
        edges = (round(min(half_life * stair, span)) for stair in range(1, _MOST_STAIRS))
        ages |= {max(0, edge + shift) for edge in edges for shift in (-1, 0)}

    def confidence(at: int) -> float:
        return decayed(memory.confidence, at, half_life, memory.decay)

    def points(chosen: set[int]) -> str:
        return " ".join(
            f"{100 * at / span:.2f},{100 * (1 - confidence(at)):.2f}" for at in sorted(chosen)
        )

    return Curve(
        past=points({at for at in ages if at <= age}),
        future=points({at for at in ages if at >= age}),
        now=age / span,
        current=confidence(age),
        last_version=memory.world_version + span,
    )
