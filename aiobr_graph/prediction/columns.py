"""Text as hashed terms, and groups of terms as the sparse rows that linear models read."""

import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aiobr_graph.text import identifiers as ids
from aiobr_graph.text.words import paired, parts, split, stem

Terms = frozenset[int]

_TEXT_LIMIT = 2_000
_NUMBER = re.compile(r"\d+")
Array = NDArray[Any]

# What a caller may be unable to report. A set of channels is the sum of these.
CUES = 1
PAYLOADS = 2

# In so few runs, a term seen once is all there is to learn from.
_FEW_RUNS = 30


def terms(names: Iterable[str]) -> Terms:
    """Names as numbers that are the same in every process."""
    return frozenset([zlib.crc32(name.encode("utf-8", "surrogatepass")) for name in names])


def words(text: str | None) -> list[str]:
    """The stems in `text`, in order. Stop words stay, since "go on" and "not that" are cues."""
    text = _plain(text)
    stems = [stem(part) for word in split(text) for part in parts(word) if not _NUMBER.search(part)]
    return stems if text.isascii() else paired(stems)


def numbers(text: str | None) -> list[str]:
    """The runs of digits in `text`."""
    return _NUMBER.findall(_plain(text))


def identifiers(text: str | None) -> dict[str, str]:
    """The tokens in `text` that look like ids, dates, addresses or paths, with their shapes."""
    return {token: ids.shape(token) for token in ids.identifiers(_plain(text))}


def shortened(text: str, limit: int) -> str:
    """The start and the end of a text that is longer than `limit`."""
    return text if len(text) <= limit else f"{text[: limit // 2]} {text[-limit // 2 :]}"


def _plain(text: str | None) -> str:
    return shortened(text or "", _TEXT_LIMIT)


@dataclass(frozen=True)
class Group:
    """How much a group's terms count, and the channels that they need.

    A pooled group is scaled to one length, so that a long text counts no more than a short one.
    """

    scale: float
    channels: int = 0
    pooled: bool = True


@dataclass(frozen=True)
class Entries:
    """The cells of a sparse matrix that are not zero."""

    rows: Array
    columns: Array
    values: Array


Groups = Mapping[str, Group]
Row = Mapping[str, Terms]


def choose_keys(groups: Groups, rows: Sequence[Row], runs: Array, limit: int) -> Array:
    """The sorted keys of the terms that most runs share. Terms of unpooled groups come first."""
    owners, keys = _keys(groups, rows)
    distinct, index = np.unique(keys, return_inverse=True)
    span = int(runs.max()) + 1
    pairs = np.sort(index * span + runs[owners])
    spread = np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] // span, minlength=len(distinct))
    pooled = np.array([group.pooled for group in groups.values()])[distinct >> 32]
    order = np.argsort(-spread * np.where(pooled, 1, 4), kind="stable")
    order = order[spread[order] >= (1 if len(np.unique(runs)) < _FEW_RUNS else 2)]
    return np.sort(distinct[order[:limit]])


def encode(groups: Groups, rows: Sequence[Row], known: Array) -> Entries:
    """One row of numbers for each of `rows`, with a column for each key in `known`."""
    owners, keys = _keys(groups, rows)
    columns, found = locate(known, keys)
    owners, columns, group = owners[found], columns[found], keys[found] >> 32
    cell = owners * len(groups) + group
    pooled = np.array([each.pooled for each in groups.values()])[group]
    # A few unpooled terms count in full, but a hundred of them must not drown the rest.
    size = np.maximum(np.bincount(cell)[cell] / np.where(pooled, 1, 8), 1)
    scales = np.array([each.scale for each in groups.values()])[group]
    return Entries(owners, columns, scales / np.sqrt(size))


def readable(groups: Groups, known: Array, channels: int) -> Array:
    """Which of the `known` keys need no more than these channels."""
    return np.take([not group.channels & ~channels for group in groups.values()], known >> 32)


def locate(known: Array, keys: Array) -> tuple[Array, Array]:
    """Where each key lies in the sorted `known`, and whether it is there at all."""
    if not len(known):
        return np.zeros(len(keys), np.int64), np.zeros(len(keys), np.bool_)
    places = np.minimum(np.searchsorted(known, keys), len(known) - 1)
    return places, known[places] == keys


def _keys(groups: Groups, rows: Sequence[Row]) -> tuple[Array, Array]:
    """Each term's row and key. A key is the group's number above the term's 32 bits."""
    cells = [row[name] for row in rows for name in groups]
    owners, group = np.divmod(
        np.repeat(np.arange(len(cells), dtype=np.int64), [len(cell) for cell in cells]), len(groups)
    )
    return owners, np.fromiter(chain.from_iterable(cells), np.int64, len(owners)) | group << 32
