"""Hiding keys, tokens and passwords before they reach the disk, and more before text is shared."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from ipaddress import ip_address
from itertools import accumulate
from typing import Any

from aiobr_graph.model.json_values import as_json, encode_json
from aiobr_graph.redaction.blocks import values_apart
from aiobr_graph.redaction.names import (
    REDACTED,
    Name,
    is_placeholder,
    is_secret,
    judge_name,
    looks_made_up,
    named_values,
    names_in,
)
from aiobr_graph.redaction.shapes import RANDOM, Span, compiled, known_shapes

__all__ = ["REDACTED", "Redactor", "for_sharing"]

_LABELS = ("name", "Name", "key", "Key", "field", "selector", "element", "label")
_VERSIONS = ("value", "old", "new", "current")
_SHORTEST = 4
_LONGEST_PIECE = 200
_COLOUR = r"\x1b(?:\[[0-?]*[@-~]|\(B)"

_HOME = (
    r"(?:(?<![\w.~/-])|(?<=file://)|(?<=-[IL])|(?<=\\n))(?:(?:/mnt/[a-z]|/[a-z]|/var)?/(?:home|Users)"
    r"/[^\s/\"'`:;,()<>|$]+|/root(?![\w.-])|[A-Za-z]:[\\/]+Users[\\/]+"
    r"(?:[^\\/\n\"'`:;,<>|]{1,40}(?=[\\/])|[^\s\\/\"'`:;,<>|]+))"
)
# Coding agents name a project's folder after its path, with dashes.
_HOME_WITH_DASHES = r"(?<=/)-(?:home|Users)-[\w.]+"
_PERSONAL_VALUES = (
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


def for_sharing(text: str) -> str:
    """Text that may leave the ledger: a stricter check than the one before the disk.

    Besides secrets, it hides whatever looks drawn at random, and personal values such as e-mail
    addresses. A home folder becomes `~`. Apply it before quoting or shortening the text.
    """
    redactor = Redactor()
    text = _without_home(redactor.text(text))
    return redactor.hide(text, _personal_values(text))


class Redactor:
    """Replaces secrets with `[REDACTED]`, and counts them."""

    def __init__(self, patterns: Iterable[str] = (), *, enabled: bool = True) -> None:
        self._own = [re.compile(pattern) for pattern in patterns]
        self._enabled = enabled
        self.count = 0

    def text(self, text: str) -> str:
        if not self._enabled:
            return text
        for pattern in self._own:
            group = pattern.groupindex.get("secret", 0)
            text = self.hide(text, [match.span(group) for match in pattern.finditer(text)])
        if len(text) < _SHORTEST:
            return text
        for find in (_shapes, _named):
            text = self.hide(text, _as_shown(text, find))
        return text

    def hide(self, text: str, spans: Iterable[Span]) -> str:
        parts, kept = [], 0
        for start, end in sorted(spans):
            if start >= kept and text[start:end] not in REDACTED:
                parts += [text[kept:start], REDACTED]
                self.count += 1
                kept = end
            elif start < kept:
                kept = max(kept, end)
        return "".join([*parts, text[kept:]]) if parts else text

    def reported(self, value: Any) -> Any:
        """A call's arguments or result, as plain JSON with secrets hidden."""
        return None if value is None else self.json(as_json(value))

    def json(self, value: Any) -> Any:
        """A JSON value with secrets hidden, whether known by their shape or by their key."""
        if isinstance(value, str):
            return self.text(value)
        if self._enabled and (self._own or _may_hold_a_secret(encode_json(value))):
            return self._walk(value, "")
        return value

    def _walk(self, value: Any, name: str, outer: str = "") -> Any:
        """`name` is the value's key, and `outer` that of the object which holds it."""
        if isinstance(value, list):
            passwords = _secrets_across(value, " ") | _secrets_across(value, "\n")
            return [
                self._walk(
                    member, "password" if at in passwords else _paired(value, at, name), outer
                )
                for at, member in enumerate(value)
            ]
        if isinstance(value, dict):
            return self._walk_object(value, name)
        if value is None or isinstance(value, bool):
            return value
        if _holds_a_secret(name, outer, str(value)):
            self.count += 1
            return REDACTED
        if isinstance(value, str):
            return self.text(value)
        hidden = self.text(str(value)) if self._own else ""
        return hidden if REDACTED in hidden else value

    def _walk_object(self, members: dict[str, Any], outer: str) -> dict[str, Any]:
        hidden: dict[str, Any] = {}
        for key, member in members.items():
            spelt = (
                key if key.isidentifier() and len(key) < 16 and not self._own else self.text(key)
            )
            while spelt != key and spelt in hidden:
                spelt += "+"
            label = _label(members) if key in ("value", "Value", "text") else None
            if key in ("data", "stringData") and members.get("kind") == "Secret":
                hidden[spelt] = _each(member, lambda value: self._walk(value, "secret"))
            else:
                hidden[spelt] = self._walk(member, label or key, outer)
        return hidden


def _each(members: Any, hide: Any) -> Any:
    return {k: hide(v) for k, v in members.items()} if isinstance(members, dict) else hide(members)


def _shapes(text: str) -> list[Span]:
    return [
        (start, end) for start, end in known_shapes(text) if not is_placeholder(text[start:end])
    ]


def _named(text: str) -> list[Span]:
    names = list(names_in(text))
    return [*named_values(text, names), *values_apart(text, names)]


def _as_shown(text: str, find: Callable[[str], list[Span]]) -> list[Span]:
    """What `find` gives for the text as a terminal shows it, at its places in the text itself."""
    if "\x1b" not in text:
        return find(text)
    places, skipped = [0], [0]
    for code in compiled(_COLOUR).finditer(text):
        places.append(code.start() - skipped[-1])
        skipped.append(skipped[-1] + len(code[0]))

    def place(shown: int) -> int:
        return shown + skipped[bisect_right(places, shown) - 1]

    found = find(compiled(_COLOUR).sub("", text))
    return [(place(start), place(end - 1) + 1) for start, end in found]


def _may_hold_a_secret(encoded: str) -> bool:
    """One look at a whole JSON text, which spares most values the walk."""
    text = encoded.replace('","', " ")
    if "\\" in text:
        text = (
            text.replace("\\\\", "\\").replace("\\n", "\n").replace("\\t", "\t").replace('\\"', '"')
        )
    return "\\u001b" in text or "Secret" in text or any(names_in(text)) or any(known_shapes(text))


def _label(members: dict[str, Any]) -> str | None:
    """Headers, environments and a form's fields often come as {"name": ..., "value": ...}."""
    labels = (members.get(key) for key in _LABELS)
    words = (
        compiled(r"(?i: (?:field|input|textbox|box))?\W*\Z").sub("", label[-60:], 1)
        for label in labels
        if isinstance(label, str)
    )
    return next(filter(judge_name, words), None)


def _secrets_across(pieces: list[Any], between: str) -> set[int]:
    """The places of the secrets that show only if the list is read as a command, or as lines."""
    if len(pieces) < 2 or not all(isinstance(piece, str) for piece in pieces):
        return set()
    kept = [piece if len(piece) < _LONGEST_PIECE else "" for piece in pieces]
    joined, starts = between.join(kept), [0, *accumulate(len(piece) + 1 for piece in kept)]
    found = (*_as_shown(joined, _shapes), *_as_shown(joined, _named))
    places = {bisect_right(starts, start) - 1 for start, _ in found}
    return {at for at in places if Redactor().text(pieces[at]) == pieces[at]}


def _paired(members: list[Any], place: int, name: str) -> str:
    """The name in a header's pair, for its value; else the list's own."""
    if place == 1 and len(members) == 2 and all(isinstance(member, str) for member in members):
        before: str = members[0]
        if " " not in before and judge_name(before) and looks_made_up(members[1].replace("_", "")):
            return before
    return name


def _holds_a_secret(name: str, outer: str, value: str) -> bool:
    if judge_name(name) or judge_name(outer) != Name.SURE:
        return is_secret(name, value)
    if name in _VERSIONS:
        return is_secret(outer, value)
    return not name.lower().endswith("id") and bool(compiled(RANDOM).match(value))


def _without_home(text: str) -> str:
    return compiled(_HOME_WITH_DASHES).sub("~", compiled(_HOME).sub("~", text))


def _personal_values(text: str) -> Iterator[Span]:
    """Addresses, numbers of phones, cards and accounts, and words that look drawn at random."""
    for pattern in _PERSONAL_VALUES:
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
