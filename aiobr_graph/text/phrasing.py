"""Counts, lists and quotations, as every message spells them."""

import re
from collections.abc import Iterable, Iterator

_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Iterable[str], conjunction: str = "and") -> str:
    *others, last = items
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def printable(text: str) -> str:
    """On one line, with U+FFFD for each character that does not show."""
    line = " ".join(text.split())
    return line if line.isprintable() else "".join(c if c.isprintable() else "\ufffd" for c in line)


def clipped(text: str, limit: int) -> str:
    """On one line, and cut at a space where it is longer than `limit`."""
    line = printable(text[: 8 * limit])
    if len(line) <= limit:
        return line
    space = line.rfind(" ", limit // 2, limit)
    return f"{line[:space]} …" if space > 0 else f"{line[:limit]}…"


def in_quotes(text: str, limit: int) -> str:
    """Stored text between quotation marks that it cannot close."""
    return '"' + clipped(text, limit).replace('"', "'") + '"'


def code(text: str, limit: int = 10_000) -> str:
    """Stored text as a Markdown code span that it cannot close."""
    line = clipped(text, limit) or "\ufffd"
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    padding = " " * (len(fence) > 1)
    return f"{fence}{padding}{line}{padding}{fence}"


def spans(sentence: str) -> Iterator[tuple[str, bool]]:
    """The pieces of a sentence that was made with `code`, and whether each is stored text."""
    at = 0
    for span in _CODE_SPAN.finditer(sentence):
        yield sentence[at : span.start()], False
        yield span[2].strip(), True
        at = span.end()
    yield sentence[at:], False
