"""Keeping stored text from driving a terminal, reversing a line, or running as a formula."""

import re

CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def safe(text: str) -> str:
    """Text that a terminal or a browser will show and not obey. Line feeds and tabs stay."""
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


_FORMULA = re.compile(r"[\s\x00-\x1f]*[=+\-@＝＋－＠]|[\t\r\n]")


def inert(text: str) -> str:
    """A cell's text. A spreadsheet takes a leading apostrophe to mean that it is no formula."""
    return f"'{text}" if _FORMULA.match(text) else text
