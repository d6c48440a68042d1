"""Characters that show as nothing, drive a terminal, or turn the direction of the text."""

import re

CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def safe(text: str) -> str:
    """Text that a terminal or a browser will show and not obey. Line feeds and tabs stay."""
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
