"""Past decisions, kept so that those like a present one can be found."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from aiobr_graph.prediction.columns import Array, Terms, locate
from aiobr_graph.prediction.features import Moment

_WIDTH = 32
_MOST_TERMS = 20_000
_LEANINGS = 4
_CHANCE_NATS = 3
_MOST_STRESS = 25

# How a decision ended, worst first. With no outcome, only an error of the step itself is known.
ERRED, LOST, UNKNOWN, WON = range(4)


@dataclass(frozen=True)
class Rarity:
    """The inverse document frequency of terms. The last weight is zero, and pads sketches."""

    keys: Array
    weights: Array

    @classmethod
    def of(cls, documents: Sequence[Terms]) -> "Rarity":
        counts = Counter(term for document in documents for term in document)
        # A term of one run only, such as its customer's name, makes no two runs alike.
        shared = [term for term, count in counts.items() if count > 1 or len(documents) < 10]
        keys = sorted(sorted(shared, key=lambda term: (-counts[term], term))[:_MOST_TERMS])
        weights = [np.log((len(documents) + 1) / counts[term]) for term in keys]
        return cls(np.array(keys, np.int64), np.array([*weights, 0], np.float32))

    def sketch(self, document: Terms) -> Array:
        """The columns of a document's rarest terms, padded to one width."""
        columns, found = locate(self.keys, np.array(sorted(document), np.int64))
        columns = columns[found]
        columns = columns[np.argsort(-self.weights[columns], kind="stable")[:_WIDTH]]
        padded = np.full(_WIDTH, len(self.keys), np.uint16)
        padded[: len(columns)] = columns
        return padded

    def stressed(self, nats: Array) -> "Rarity":
        """The same, but a term counts for more the stronger the evidence that it matters."""
        stress = np.sqrt(np.clip(nats - _CHANCE_NATS + 1, 1, _MOST_STRESS))
        return Rarity(self.keys, (self.weights * stress).astype(np.float32))


def likeness(*parts: tuple[Rarity, Array, Array]) -> Array:
    """The cosine of many documents with one. Each part gives their sketches, then its sketch.

    A part of which the one says nothing is left out.
    """
    # The constant keeps terms that nearly all documents hold from deciding anything.
    shared, sizes, size = np.full(len(parts[0][1]), 0.1), 0.1, 0.1
    for rarity, sketches, sketch in parts:
        squares = rarity.weights**2
        asked = np.zeros_like(squares)
        asked[sketch] = squares[sketch]
        if asked.any():
            shared += asked[sketches].sum(axis=1)
            sizes += squares[sketches].sum(axis=1)
            size += asked.sum()
    return np.asarray(shared / np.sqrt(sizes * size))


@dataclass(frozen=True)
class Precedents:
    """One row a decision, oldest first.

    `leanings` are the policy's likeliest choices there, and `strengths` their probabilities.
    """

    run: Array
    place: Array
    action: Array
    ending: Array
    scene: Array
    leanings: Array
    strengths: Array

    def then(self, later: "Precedents") -> "Precedents":
        names = [field.name for field in fields(self)]
        return Precedents(
            *(np.concatenate([getattr(self, name), getattr(later, name)]) for name in names)
        )

    def agreement(self, rows: Array, probabilities: Array) -> Array:
        """How far the policy saw the same choice at each of `rows` as it sees now, from 0 to 1."""
        shared = np.sqrt(probabilities[self.leanings[rows]] * self.strengths[rows]).sum(axis=1)
        rest = np.maximum(1 - self.strengths[rows].sum(axis=1, dtype=np.float64), 0)
        rest *= np.maximum(1 - probabilities[self.leanings[rows]].sum(axis=1), 0)
        return np.asarray(np.minimum(shared + np.sqrt(rest), 1))


def verdicts(endings: Array) -> tuple[Array, Array]:
    """Which endings can be judged, and for each of those 1 if it is good, else 0.

    With no outcomes to go by, a step that raised no error did well.
    """
    judged = (endings != UNKNOWN) | ((endings == ERRED) | (endings == UNKNOWN)).all()
    return judged, (endings[judged] >= UNKNOWN).astype(np.float64)


def scene(moment: Moment) -> Terms:
    """What the agent has lately been told, by the user and by its tools."""
    return moment.groups["cue"] | moment.groups["recent facts"]


def leanings(probabilities: Array) -> tuple[Array, Array]:
    """The likeliest choices of each row, and their probabilities."""
    best = np.argsort(-probabilities, axis=1, kind="stable")[:, :_LEANINGS]
    return best.astype(np.uint8), np.take_along_axis(probabilities, best, 1).astype(np.float16)
