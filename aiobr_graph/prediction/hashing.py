"""Text as the predictors see it: hashed stems, and the shapes of identifiers."""

import re
import zlib
from collections.abc import Iterable

from aiobr_graph.text import identifiers as ids
from aiobr_graph.text.words import paired, parts, split, stem

Terms = frozenset[int]

_TEXT_LIMIT = 2_000
_NUMBER = re.compile(r"\d+")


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
