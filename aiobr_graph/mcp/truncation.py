"""Keeping a reply small enough for a model's context."""

import json
from collections.abc import Iterable
from typing import Any, TypeVar

from pydantic_core import to_jsonable_python

REPLY_LENGTH = 20_000
VALUE_LENGTH = 2_000

T = TypeVar("T")


def json_of(value: Any) -> str:
    text = json.dumps(to_jsonable_python(value), ensure_ascii=False, separators=(",", ":"))
    return text.encode("utf-8", "replace").decode()


def clipped(value: Any, length: int = VALUE_LENGTH) -> Any:
    """The value, or if it is long, text that gives its start and says that it was cut."""
    written = json_of(value)
    if len(written) <= length:
        return value
    text = value if isinstance(value, str) else written
    start = text[:length]
    while len(json_of(start)) > length:
        start = start[: len(start) * 7 // 8]
    return f"{start}… [cut; {len(text):,} characters in all]"


def fitting(items: Iterable[T], room: int = REPLY_LENGTH) -> list[T]:
    """The first items that fit in the room. There is always one, so that paging moves on."""
    kept: list[T] = []
    for item in items:
        room -= len(json_of(item)) + 1
        if room < 0 and kept:
            break
        kept.append(item)
    return kept
