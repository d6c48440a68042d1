"""A ledger's settings."""

import json
import math
import re
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from aiobr_graph.model.errors import UsageError
from aiobr_graph.model.memories import LASTING_KINDS

Prices = dict[str, dict[str, float]]
"""For each model, US dollars for a million tokens of each kind. The cache's default to `input`."""

_PRICE_KINDS = {"input", "output", "cache_read", "cache_write"}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What `Ledger.config` reads and changes. The journal holds them, so all writers agree."""

    half_life_environment: float = 1_000
    half_life_preference: float = 10_000
    half_life_lesson: float = 10_000
    min_support: int = 3
    redact: bool = True
    redact_patterns: tuple[str, ...] = ()
    artifact_bytes: int = 16_384
    embedder: str | None = None
    prices: Prices = field(default_factory=dict, hash=False)

    def half_life(self, kind: str) -> float | None:
        """The half-life of an Observation that names none; None for a kind that lasts."""
        if kind in LASTING_KINDS:
            return None
        by_kind = {"preference": self.half_life_preference, "lesson": self.half_life_lesson}
        return float(by_kind.get(kind, self.half_life_environment))

    def changed(self, changes: dict[str, Any]) -> "Settings":
        """These settings with `changes`, each checked. None restores a default."""
        defaults = asdict(Settings())
        for name in changes:
            if name not in defaults:
                raise UsageError(f"{name} is not a setting; there are {', '.join(defaults)}")
        return replace(
            self,
            **{
                name: defaults[name] if value is None else _checked(name, value)
                for name, value in changes.items()
            },
        )

    @classmethod
    def from_json(cls, text: str) -> "Settings":
        stored = json.loads(text)
        return cls().changed({f.name: stored[f.name] for f in fields(cls) if f.name in stored})


def _checked(name: str, value: Any) -> Any:
    if name == "redact_patterns":
        return _patterns([value] if isinstance(value, str) else value)
    if name == "prices":
        fits = isinstance(value, dict) and all(map(_is_price, value, value.values()))
        expected = (
            'an object such as {"my-model": {"input": 0.5, "output": 2}}, in dollars for a million'
            " tokens; cache_read and cache_write may be given too"
        )
    elif name == "redact":
        fits, expected = isinstance(value, bool), "true or false"
    elif name == "embedder":
        fits, expected = isinstance(value, str) and value != "", "the name of a model"
    elif name.startswith("half_life"):
        fits = type(value) in (int, float) and 0 < value < math.inf
        expected = "a number above 0"
    else:
        fits, expected = type(value) is int and value > 0, "a whole number above 0"
    if not fits:
        raise UsageError(f"the setting {name} is {value!r}; it must be {expected}")
    return value


def _is_price(model: Any, price: Any) -> bool:
    if not (model and isinstance(model, str) and isinstance(price, dict)):
        return False
    amounts = (type(each) in (int, float) and 0 <= each < 1e9 for each in price.values())
    return {"input", "output"} <= price.keys() <= _PRICE_KINDS and all(amounts)


def _patterns(patterns: Any) -> tuple[str, ...]:
    if not isinstance(patterns, list | tuple) or not all(isinstance(p, str) for p in patterns):
        raise UsageError("the setting redact_patterns must be a list of regular expressions")
    for pattern in patterns:
        try:
            matches_nothing = re.compile(pattern).fullmatch("")
        except (re.error, RecursionError, OverflowError) as error:
            raise UsageError(f"redact_patterns: {pattern!r} is malformed: {error}") from None
        if matches_nothing:
            raise UsageError(f"redact_patterns: {pattern!r} matches the empty text")
    return tuple(patterns)
