"""What a ledger may hold but should not hand on: personal values, and anything like a key."""

from collections.abc import Iterator
from ipaddress import ip_address

from aiobr_graph.redaction.shapes import Span, compiled

_HOME = (
    r"(?:(?<![\w.~/-])|(?<=file://)|(?<=-[IL])|(?<=\\n))(?:(?:/mnt/[a-z]|/[a-z]|/var)?/(?:home|Users)"
    r"/[^\s/\"'`:;,()<>|$]+|/root(?![\w.-])|[A-Za-z]:[\\/]+Users[\\/]+"
    r"(?:[^\\/\n\"'`:;,<>|]{1,40}(?=[\\/])|[^\s\\/\"'`:;,<>|]+))"
)
# Coding agents name a project's folder after its path, with dashes.
_HOME_WITH_DASHES = r"(?<=/)-(?:home|Users)-[\w.]+"
_VALUES = (
    # `git@host:path` and `icon@2x.png` are no one's address.
    r"(?<![\w.%+-])(?!git@)[\w.%+-]{1,64}(?:@|%40)(?!\dx\.)(?:[\w-]+\.)+[A-Za-z]{2,}\b",
    r"(?<![\w+])\+\d(?:[ .()-]{0,2}\d){8,14}\b",
    r"(?<![\w.-])(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}\b",
    r"(?<![\w-])\d{3}-\d\d-\d{4}(?![\w-])",
    r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?[A-Z\d]{1,3})?\b",
    r"(?<![^\W_])(?:[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}|[\da-fA-F]{24,})(?![^\W_])",
)
_CARD = r"(?<![\w.-])[2-6]\d{3}(?:[ -]?\d){10,12}(?![\w-])"
_ADDRESS = r"(?<![\w.=-])(?:\d{1,3}\.){3}\d{1,3}(?![\w-]|\.\d)|(?<=[^=]=)(?:\d{1,3}\.){3}\d{1,3}\b"
_WORD = r"[A-Za-z\d+!#^*]{10,}={0,2}"
# What goes before such a word and belongs to it, read backwards: Base64 has slashes, as paths do.
_LEAD = r"[A-Za-z\d+/]*[A-Za-z\d+](?![^\s\"'=:])|[^\s\"'`=:,;@()<>/\\]*"
_PIECE = r"[A-Z]?[a-z]+|[A-Z]+|\d+|."


def without_home(text: str) -> str:
    return compiled(_HOME_WITH_DASHES).sub("~", compiled(_HOME).sub("~", text))


def personal_values(text: str) -> Iterator[Span]:
    """Addresses, numbers of phones, cards and accounts, and words that look drawn at random."""
    for pattern in _VALUES:
        yield from (match.span() for match in compiled(pattern).finditer(text))
    yield from (m.span() for m in compiled(_ADDRESS).finditer(text) if _is_a_host(m[0]))
    yield from (m.span() for m in compiled(_CARD).finditer(text) if _passes_luhn(m[0]))
    for word in compiled(_WORD).finditer(text):
        if _is_random(word[0]):
            before = compiled(_LEAD).match(text[max(0, word.start() - 80) : word.start()][::-1])
            after = compiled(r"[^\s\"'`,;@()<>\\]*").match(text, word.end(), word.end() + 200)
            assert before and after
            yield word.start() - before.end(), after.end()


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0


def _is_a_host(address: str) -> bool:
    try:
        parsed = ip_address(address)
    except ValueError:
        return False
    return not (parsed.is_loopback or parsed.is_unspecified)


def _is_random(word: str) -> bool:
    """Names in code are made of words, and a key breaks into pieces of a letter or two."""
    pieces = compiled(_PIECE).findall(word)
    letters = sum(piece.isalpha() for piece in pieces)
    return letters >= 3 and len(pieces) >= 6 and len(word) < 3 * len(pieces)
