"""Keeping text in a CSV file from being run as a formula."""

import re

_FORMULA = re.compile(r"[\s\x00-\x1f]*[=+\-@＝＋－＠]|[\t\r\n]")


def inert(text: str) -> str:
    """A cell's text. A spreadsheet takes a leading apostrophe to mean that it is no formula."""
    return f"'{text}" if _FORMULA.match(text) else text
