"""Secrets that stand apart from their name: in another field, or on the lines beneath it.

Tools put line numbers, file names or a diff's marks in front of each line. No form here depends on
what stands there.
"""

import re
from collections.abc import Iterator
from itertools import islice

from aiobr_graph.text.secret_names import (
    Name,
    is_placeholder,
    is_secret,
    judge_name,
    looks_made_up,
)
from aiobr_graph.text.secret_shapes import Span, compiled

_QUOTE = r"""\\*["']"""
_SIGN = rf"(?:{_QUOTE})?[ \t]*(?:=>|[:=])[ \t]*"
_LABELS = r"(?<![A-Za-z/])(?<![A-Za-z]-)(?:[Nn]ame|[Kk]ey|ParameterKey|OptionName)"
# What stands before a name that is itself a value, as in `name: X` or `variable "X"`.
_LABELLED = rf"(?:{_LABELS}(?:{_SIGN}{_QUOTE}|: +|>)|\bvariable {_QUOTE})[\w./-]*\Z"
_FIELD = r"(?<!\w)(?<![A-Za-z]-)(?:[Vv]alue|[Dd]efault|ParameterValue|[Dd]efaultValue)"
_SCALAR = (
    r"""\\*"((?:[^"\\\n]|\\[^"\n])+)|'([^'\n]+)"""
    r"""|([^\s"'\\,}]\S*?)(?=[,}]*(?:\s|\Z|\\n)|["'](?:[,}\]\s]|\Z))"""
)
_VALUE_FIELD = rf"{_FIELD}(?:{_SIGN}(?={_QUOTE})|(?:{_QUOTE})?:[ \t]*)|<(?:value|string)>"
_CODE = r"[A-Za-z_][\w.]*(?:\[[A-Za-z]+\]|\(.*\)|\()\Z|function\b|\.\.\."
_NEXT_ITEM = rf"{_LABELS}(?:{_SIGN}|>)|\bvariable \\*\"|valueFrom|\}}[ \t]*(?:[,\]\r\n]|\Z)"
_BLOCK_MARK = r"(?:[|>][+-]?\d?|\"\"\"|''')"
_OPENS = rf"(?:{_SIGN}(?:(?P<block>{_BLOCK_MARK})|[({{\[]|\\)?|>| \\)[ \t]*\r?\n"
_ALONE = r"""[ \t]*(?:- )?(?:[bf]?"([^"\n]+)"|'([^'\n]+)'|([^\s"'#<]\S*(?<![:,;{(])))[,;]?\s*\Z"""
_SECRET_KIND = r"""kind["']?: ["']?Secret\b"""
_SECRET_DATA = r"""(?<![\w.])["']?(?:stringD|d)ata["']?:(?: \{)?[ \t]*\r?\n"""
_ENTRY = rf"""[ \t]*["']?[\w.-]+["']?:[ \t]+(?:{_SCALAR})"""
# What comes between a line's indentation and a key: a quote, a tag's bracket, or a declaration.
_OWN_WORDS = (
    r"(?:(?:export|const|let|var|final|static|private|public|String) )*[\"'<$]?"
    r"(?:[A-Za-z][\w-]*\.)*\Z"
)
_LONGEST_PREFIX = 300
_ITEM_LENGTH = 1_000
_MOST_LINES = 500


def values_apart(text: str, names: list[Span]) -> Iterator[Span]:
    """`names` are the words of the text that could name a secret."""
    read = 0
    for start, end in names:
        if start >= read:
            for span in _values_of(text, start, end):
                read = span[1]
                yield span
    if "Secret" in text and compiled(_SECRET_KIND).search(text):
        for data in compiled(_SECRET_DATA).finditer(text):
            yield from _entries(text, data.start())


def _values_of(text: str, start: int, end: int) -> Iterator[Span]:
    # A diff's mark, or the dashes that `grep -A` puts around a number, look like part of a name.
    if marks := compiled(r".*\b\d+-|-").match(text, start, end):
        start = marks.end()
    name = text[start:end]
    if compiled(_LABELLED).search(text[max(0, start - 80) : start]):
        limit = min(len(text), end + _ITEM_LENGTH)
        following = compiled(_NEXT_ITEM).search(text, end, limit)
        yield from _fields(text, name, end, following.start() if following else limit)
    elif opening := compiled(_OPENS).match(text, end):
        lines = _lines_beneath(text, start)
        if not opening["block"]:
            yield from _members(text, name, islice(lines, 20))
        elif judge_name(name) >= Name.LIKELY:
            yield from (line for line in lines if _is_content(text, line))


def _fields(text: str, name: str, start: int, end: int) -> Iterator[Span]:
    """The values that an item gives the name. A diff has two, the old and the new."""
    for field in compiled(_VALUE_FIELD).finditer(text, start, end):
        form = r"([^<\n]+)</" if field[0].endswith(">") else _SCALAR
        found = compiled(form).match(text, field.end())
        if found is None:
            continue
        value = found[found.lastindex or 0]
        is_code = found.lastindex == 3 and compiled(_CODE).match(value)
        is_option = "efault" in field[0] and not looks_made_up(value)
        if compiled(_BLOCK_MARK).fullmatch(value):
            yield from _lines_beneath(text, field.start())
        elif is_secret(name, value) and not (is_code or is_option):
            yield found.span(found.lastindex or 0)


def _members(text: str, name: str, lines: Iterator[Span]) -> Iterator[Span]:
    """What is indented beneath a name: its value alone, or fields of which one is the value."""
    for number, (start, end) in enumerate(lines):
        alone = compiled(_ALONE).match(text, start, end)
        if alone and (number == 0 or text[start:end].startswith(("-", '"', "'"))):
            value = alone[alone.lastindex or 0]
            is_code = compiled(rf"{_CODE}|[A-Za-z_./$-]+\Z").match(value)
            if is_secret(name, value) and looks_made_up(value) and not (is_code or " " in value):
                yield alone.span(alone.lastindex or 0)
        elif compiled(rf"(?:{_QUOTE})?{_FIELD}").match(text, start):
            yield from _fields(text, name, start, end)


def _entries(text: str, start: int) -> Iterator[Span]:
    """Every value in the data of a Kubernetes Secret, whatever its name."""
    for first, last in _lines_beneath(text, start):
        entry = compiled(_ENTRY).match(text, first, last)
        if entry is None:
            if _is_content(text, (first, last)):
                yield first, last
        elif not is_placeholder(entry[entry.lastindex or 0]):
            yield entry.start(entry.lastindex or 0), first + len(text[first:last].rstrip("\"',"))


def _is_content(text: str, line: Span) -> bool:
    content = text[line[0] : line[1]]
    return not (content.startswith(("#", '"""', "'''")) or is_placeholder(content))


def _lines_beneath(text: str, key: int) -> Iterator[Span]:
    """The content of each following line that is indented further than the key at this place."""
    begins = text.rfind("\n", max(0, key - _LONGEST_PREFIX), key) + 1
    if key - begins >= _LONGEST_PREFIX:
        return
    prefix = compiled(_OWN_WORDS).sub("", text[begins:key])
    alike, end = _prefix_like(prefix), text.find("\n", key)
    for _ in range(_MOST_LINES):
        if end < 0:
            return
        start, end = end + 1, text.find("\n", end + 1)
        line = text[start : end if end >= 0 else len(text)].rstrip()
        found = alike.match(line + " " * len(prefix))
        if found is None:
            return
        rest = line[found.end() :]
        if rest.startswith((" ", "\t", "- ")):
            yield start + len(line) - len(rest.lstrip()), start + len(line)
        elif rest and not rest.startswith("#"):
            return


def _prefix_like(prefix: str) -> re.Pattern[str]:
    """Matches what stands before the same column of another line, which has other numbers."""

    def pattern(piece: re.Match[str]) -> str:
        if piece["author"]:
            return r"\([^\n]*?\d\)"
        if piece["hash"]:
            return r"[\^0-9a-f]+"
        if piece["number"]:
            return r"\d++" if piece.start() and piece[0][0] != " " else r" *+\d++"
        return "[-+<>: \t]" if piece[0] in "-+<>: \t" else re.escape(piece[0])

    pieces = r"(?P<author>\([^()]*\d\))|(?P<hash>[\^0-9a-f]{7,})|(?P<number> *\d+)|."
    return re.compile(re.sub(pieces, pattern, prefix))
