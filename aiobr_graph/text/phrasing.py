"""Counts, lists and quotations as every message spells them, with stored text kept inert."""

import re
from collections.abc import Iterable, Iterator

_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def money(cost: float) -> str:
    return f"{cost:,.2f}" if cost >= 0.1 else f"{cost:.4f}"


def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    whole = f"{share:.0%}"
    if whole in ("0%", "100%") and 0 < share < 1 - 1e-9:
        return f"{min(max(share, 0.001), 0.999):.1%}"
    return whole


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


def safe(text: str) -> str:
    """Text that a terminal or a browser will show and not obey. Line feeds and tabs stay."""
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


_FORMULA = re.compile(r"[\s\x00-\x1f]*[=+\-@＝＋－＠]|[\t\r\n]")


def inert(text: str) -> str:
    """A cell's text. A spreadsheet takes a leading apostrophe to mean that it is no formula."""
    return f"'{text}" if _FORMULA.match(text) else text
