"""All that is learned, and its stored form: an .npz of plain arrays, one of them JSON."""

import io
import json
import zipfile
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np

from aiobr_graph.model.advice import Pitfall
from aiobr_graph.model.errors import LedgerError
from aiobr_graph.prediction.columns import Array
from aiobr_graph.prediction.outcome import OutcomeModel
from aiobr_graph.prediction.policy import Choices, Head, Policy
from aiobr_graph.prediction.precedents import Precedents, Rarity

# Raise it with any change to the terms, the groups or the classes stored.
_FORMAT = 2


@dataclass(frozen=True)
class PrecedentIndex:
    """Precedents, with the runs and the actions that they name by number."""

    runs: list[str]
    goals: Array
    actions: list[str | None]
    precedents: Precedents


@dataclass(frozen=True)
class Fit:
    """The costly part, which holds until the `digest` of its sample changes."""

    digest: str
    policy: Policy
    judge: OutcomeModel | None
    goals: Rarity
    scenes: Rarity
    cases: PrecedentIndex


@dataclass(frozen=True)
class LearnedModel:
    """A fit, the runs since, the errors ahead of each action, and the tools of commands."""

    fit: Fit | None
    recent: PrecedentIndex | None
    pitfalls: list[tuple[str, list[Pitfall]]]
    tools: list[tuple[str, str]]


_CLASSES = {
    kind.__name__: kind
    for kind in (
        PrecedentIndex,
        Choices,
        Fit,
        Head,
        OutcomeModel,
        LearnedModel,
        Pitfall,
        Policy,
        Precedents,
        Rarity,
    )
}


def dump(knowledge: LearnedModel) -> bytes:
    """The same knowledge always gives the same bytes."""
    arrays: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        if is_dataclass(value):
            parts = [getattr(value, field.name) for field in fields(value)]
            return {"class": type(value).__name__, "parts": parts}
        name = f"array{len(arrays)}"
        if _is_large_and_symmetric(np.asarray(value)):
            # A covariance is most of the file, and its lower half says nothing new.
            arrays[name] = np.triu(value).astype(np.float16)
            return {"symmetric": name}
        arrays[name] = np.ascontiguousarray(value)
        return {"array": name}

    index = json.dumps([_FORMAT, knowledge], default=plain).encode()
    buffer = io.BytesIO()
    np.savez(buffer, index=np.frombuffer(index, np.uint8), **arrays)
    return buffer.getvalue()


def _is_large_and_symmetric(array: Array) -> bool:
    square = array.dtype == np.float32 and array.shape == (len(array),) * 2
    return square and len(array) > 100 and np.allclose(array, array.T, atol=1e-4)


def load(data: bytes) -> LearnedModel:
    """What `dump` wrote. No code is ever read from it."""
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:

            def built(node: dict[str, Any]) -> Any:
                if "array" in node:
                    return arrays[node["array"]]
                if "symmetric" in node:
                    upper = arrays[node["symmetric"]].astype(np.float32)
                    return upper + np.triu(upper, 1).T
                kind = _CLASSES[node["class"]]
                names = [field.name for field in fields(kind)]
                return kind(**dict(zip(names, node["parts"], strict=True)))

            version, knowledge = json.loads(arrays["index"].tobytes(), object_hook=built)
    except (ValueError, KeyError, TypeError, OSError, EOFError, zipfile.BadZipFile):
        version = knowledge = None
    if version != _FORMAT or not isinstance(knowledge, LearnedModel):
        raise LedgerError(
            "what this ledger learned is damaged or was written by another release; "
            "run `aiobr evolve` to learn it again"
        )
    return knowledge
