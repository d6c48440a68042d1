"""How an Observation's confidence fades."""


def decayed(confidence: float, age: int, half_life: float | None, decay: str | None) -> float:
    """The confidence left after `age` versions. `@observe` says the same in SPARQL."""
    if half_life is None:
        return confidence
    half_lives = min(max(0, age) / half_life, 2_000)
    if decay == "linear":
        return confidence * max(0.0, 1 - half_lives / 2)
    return float(confidence * 0.5 ** (int(half_lives) if decay == "step" else half_lives))
