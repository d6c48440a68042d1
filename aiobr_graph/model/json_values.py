"""Arguments, results and deltas as JSON values."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from datetime import date, time
from enum import Enum
from functools import partial
from itertools import islice
from typing import Any

MAX_DEPTH = 100
DELTA_KEYS = 32
DELTA_VALUE_LENGTH = 256

# Strings are matched so that they are left alone.
JSON_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = rf"(?s){JSON_STRING}|(//[^\r\n]*|/\*.*?\*/|\A\ufeff)"

Delta = dict[str, list[Any]]

encode_json = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, sort_keys=True, separators=(",", ":")
).encode


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("a key is repeated")
    return members


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"{text} is not a finite number")
    return number


decode_json = json.JSONDecoder(
    object_pairs_hook=_without_repeats, parse_float=_finite, parse_constant=_finite
).decode


def without_comments(text: str) -> str:
    """JSON as editors allow it. Comments become spaces, so that offsets stay the same."""
    return re.sub(_COMMENT, lambda m: re.sub(r"[^\n]", " ", m[1]) if m[1] else m[0], text)


def as_json(value: Any) -> Any:
    """Any value as plain JSON. Text that holds JSON is read, unless that would lose something."""
    return _from_text(value) if isinstance(value, str) else plain(value)


def _from_text(text: str) -> Any:
    stripped = text.strip()
    if not stripped or stripped[0] not in '{["-0123456789tf':
        return text
    try:
        value = decode_json(stripped)
    except (ValueError, RecursionError):
        return text
    if isinstance(value, dict | list):
        shallow = text.count("[") + text.count("{") <= MAX_DEPTH or not _too_deep(value)
        return value if shallow else text
    # "1.10" may be a version, and 1.1 is another.
    return value if isinstance(value, str) or encode_json(value) == stripped else text


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True


def plain(value: Any, _within: tuple[int, ...] = ()) -> Any:
    """A Python value as JSON. What JSON has no form for (NaN, bytes, objects) becomes text."""
    if isinstance(value, Enum):
        return plain(value.value, _within)
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, int):
        return value if value.bit_length() < 10_000 else hex(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else json.dumps(value)
    if id(value) in _within:
        return "[circular]"
    if len(_within) >= MAX_DEPTH:
        return "[nested too deeply]"
    within = (*_within, id(value))
    if isinstance(value, dict | Mapping):
        return {_key(key): plain(member, within) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [plain(member, within) for member in value]
    if isinstance(value, Set):
        return sorted((plain(member, within) for member in value), key=encode_json)
    return plain(_unpacked(value), within)


def _key(key: Any) -> str:
    spelt = plain(key)
    return spelt if isinstance(spelt, str) else encode_json(spelt)


def _unpacked(value: Any) -> Any:
    import dataclasses

    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray):
        return value.decode("utf-8", "backslashreplace")
    if isinstance(value, type):
        return repr(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    # Pydantic's models, and NumPy's arrays and scalars.
    for method in ("model_dump", "tolist"):
        if callable(getattr(type(value), method, None)):
            return getattr(value, method)()
    return str(value)


def as_text(value: Any) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def delta_from_result(result: Any, known: Mapping[str, Any]) -> Delta:
    """What a result changes in what the agent knows: its top-level fields that are new to it."""
    delta: Delta = {}
    if isinstance(result, dict):
        for key in sorted(result):
            before, after = known.get(key), _bounded(result[key])
            changed = before != after or isinstance(before, bool) != isinstance(after, bool)
            if changed and 0 < len(key) <= DELTA_VALUE_LENGTH:
                delta[key] = [before, after]
                if len(delta) == DELTA_KEYS:
                    break
    return delta


def _bounded(value: Any) -> Any:
    """A long value gives way to its start and its hash, so a change to it is still seen."""

    if not isinstance(value, str | list | dict):
        return value
    text = value if isinstance(value, str) else encode_json(value)
    if len(text) <= DELTA_VALUE_LENGTH:
        return value
    import hashlib

    digest = hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()
    return f"{text[:60]}… [{len(text)} characters, {digest[:8]}]"


def apply_delta(state: dict[str, Any], delta: Mapping[str, Any] | None) -> None:
    for key, (_, after) in (delta or {}).items():
        if after is None:
            state.pop(key, None)
        else:
            state[key] = after


def states_after(
    start: Mapping[str, Any], deltas: Iterable[Delta | None]
) -> Iterator[Callable[[], dict[str, Any]]]:
    """For each delta, a function that makes the state after it from the last copy before.

    A copy is kept once the changes since outnumber its keys, so all take linear time and memory.
    """
    copy, changes = dict(start), 0
    since: list[Delta | None] = []
    for delta in deltas:
        since.append(delta)
        changes += 1 + len(delta or ())
        if changes > len(copy):
            copy, since, changes = _state(copy, since, len(since)), [], 0
        yield partial(_state, copy, since, len(since))


def _state(start: dict[str, Any], deltas: list[Delta | None], count: int) -> dict[str, Any]:
    state = dict(start)
    for delta in islice(deltas, count):
        apply_delta(state, delta)
    return state
