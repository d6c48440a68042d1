"""Sentences and values as HTML. Every piece of them is escaped."""

import json
import re
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from typing import Any

from markupsafe import Markup

from aiobr_graph.text.phrasing import spans

_ID = re.compile(r"\b((?:run|lesson|guard|skill)/[0-9a-f]{16})\b(?: step (\d+))?")
_WORD = re.compile(r"\w+|\s+|.", re.DOTALL)
_LIKE_JSON = re.compile(r'-?[0-9]+(\.[0-9]+)?|true|false|null|".*|\s.*|.*[^\S\n]|', re.DOTALL)
_WORDS_COMPARED = 3000
_FIRST_LINES, _LAST_LINES, _LINE_LENGTH = 4, 3, 200


def sentence(text: str, links: Iterable[tuple[int, int, str]] | None = ()) -> Markup:
    """A sentence with code spans. `links` are ranges of it, each with a URL.

    Ids outside the code spans link to their pages too, unless `links` is None.
    """
    named = [(*m.span(), f"/{m[1]}" + (at_step(m[2]) if m[2] else "")) for m in _ID.finditer(text)]
    ranges = [] if links is None else sorted([*links, *named])
    html, at = Markup(), 0
    for piece, stored in spans(text):
        if stored:
            html += Markup("<code>{}</code>").format(piece)
            fence = len(text[at:]) - len(text[at:].lstrip("`"))
            at = text.index("`" * fence, text.index(piece, at + fence) + len(piece)) + fence
            continue
        last = at + len(piece)
        for start, end, url in ranges:
            if at <= start and end <= last:
                html += Markup('{}<a href="{}">{}</a>').format(text[at:start], url, text[start:end])
                at = end
        html += text[at:last]
        at = last
    return html


def at_step(position: int | str) -> str:
    """What a run's URL needs to open at a step, on whichever page that is."""
    return f"?step={position}#step-{position}"


def spelt(value: Any, *, indent: int | None = None) -> str:
    """Text as it is, unless it could be taken for another value; anything else as JSON."""
    if isinstance(value, str) and ("\n" in value or not _LIKE_JSON.fullmatch(value)):
        return value
    return json.dumps(value, ensure_ascii=False, indent=indent, default=str)


def brief_first(fields: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """The fields, short values first, so that a file's name stands above its content."""
    texts = {name: spelt(value) for name, value in fields.items()}
    long = {name for name, text in texts.items() if len(text) > _LINE_LENGTH or "\n" in text}
    return sorted(fields.items(), key=lambda field: field[0] in long)


def excerpt(text: str) -> str:
    """The first lines and the last, where an error mostly says what it is."""
    lines = text.strip("\n").split("\n")
    if len(lines) > _FIRST_LINES + _LAST_LINES + 1:
        lines[_FIRST_LINES:-_LAST_LINES] = ["⋯"]
    longest = _LINE_LENGTH * max(1, 3 // len(lines))
    return "\n".join(line[:longest] + "…" if len(line) > longest else line for line in lines)


def marked(ours: str, theirs: str) -> Markup:
    """`ours`, with the words marked that `theirs` lacks."""
    one, other = (_WORD.findall(text)[:_WORDS_COMPARED] for text in (ours, theirs))
    html = Markup()
    for tag, start, end, _, _ in SequenceMatcher(None, one, other).get_opcodes():
        if words := "".join(one[start:end]):
            html += words if tag == "equal" else Markup("<mark>{}</mark>").format(words)
    return html + "…" if len("".join(one)) < len(ours) else html
