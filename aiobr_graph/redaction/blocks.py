"""Secrets that stand apart from their name: in another field, or on the lines beneath it.

Tools put line numbers, file names or a diff's marks in front of each line. No form here depends on
what stands there.
"""

import re
from collections.abc import Iterator
from itertools import islice

from aiobr_graph.redaction.names import (
    Name,
    is_placeholder,
    is_secret,
    judge_name,
    looks_made_up,
)
from aiobr_graph.redaction.shapes import Span, compiled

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
_MORE_WORDS = r"""(?: [^\s#"',}\\]+)++(?=[ \t]*(?:[\r\n#]|\Z))"""
# A flag and its value, as two items of a list.
_NEXT_ARGUMENT = (
    rf"""["']?,?[ \t]*\r?\n[^\n"']{{0,300}}?(?:- |(?=["']))(?:{_SCALAR})["']?,?\r?(?:\n|\Z)"""
)
_SECRET_KIND = r"""kind["']?: ["']?Secret\b"""
_SECRET_DATA = r"""(?<![\w.])["']?(?:stringD|d)ata["']?:(?: \{)?[ \t]*\r?\n"""
_ENTRY = rf"""[ \t]*["']?[\w.-]+["']?:[ \t]+(?:{_SCALAR})"""
# What comes between a line's indentation and a key: a quote, a tag's bracket, or a declaration.
_OWN_WORDS = (
    r"(?:(?:export|const|let|var|final|static|private|public|String) )*[\"'<$]?"
    r"(?:[A-Za-z][\w-]*\.)*\Z"
)
_PREFIX_PIECES = (
    r"(?P<author>\([^()]*\d\))|(?P<level>[A-Z]{4,})|(?P<hash>[\^0-9a-f]{7,})|(?P<number> *\d+)|."
)
_LONGEST_PREFIX = 300
_ITEM_LENGTH = 1_000
_MOST_LINES = 500


def values_apart(text: str, names: list[Span]) -> Iterator[Span]:
    """`names` are the words of the text that could name a secret."""
    yield from _values_apart(text, names)
    if "\\n" in text:
        # A JSON string may hold a whole document. A space keeps each place as it is.
        yield from _values_apart(text.replace("\\n", " \n"), names)


def _values_apart(text: str, names: list[Span]) -> Iterator[Span]:
    read = 0
    for start, end in names:
        if start >= read:
            for span in _values_of(text, start, end):
                read = max(read, span[1])
                yield span
    if "Secret" in text and compiled(_SECRET_KIND).search(text):
        for data in compiled(_SECRET_DATA).finditer(text):
            yield from _entries(text, data.start())


def _values_of(text: str, start: int, end: int) -> Iterator[Span]:
    # A diff's mark, or the dashes that `grep -A` puts around a number, look like part of a name.
    if marks := compiled(r".*\b\d+-|-").match(text, start, end):
        start = marks.end()
    name = text[start:end]
    if name.startswith("-") and (item := compiled(_NEXT_ARGUMENT).match(text, end)):
        value = item[item.lastindex or 0]
        if is_secret(name, value) and not value.startswith("-"):
            yield item.span(item.lastindex or 0)
    elif label := compiled(_LABELLED).search(text, max(0, start - 80), start):
        limit, next_item = min(len(text), end + _ITEM_LENGTH), _NEXT_ITEM
        if ahead := _field_before(text, label.start()):
            yield from _fields(text, name, *ahead)
            next_item += f"|- {_FIELD}"
        following = compiled(next_item).search(text, end, limit)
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
            yield from _members(text, name, islice(_lines_beneath(text, field.start()), 1))
            continue
        value = found[found.lastindex or 0]
        is_code = found.lastindex == 3 and compiled(_CODE).match(value)
        is_option = "efault" in field[0] and not looks_made_up(value)
        if compiled(_BLOCK_MARK).fullmatch(value):
            yield from _lines_beneath(text, field.start())
        elif is_secret(name, value) and not (is_code or is_option):
            # In YAML the words of a passphrase need no quotes.
            more = found.lastindex == 3 and compiled(_MORE_WORDS).match(text, found.end())
            yield (
                found.start(found.lastindex or 0),
                more.end() if more else found.end(found.lastindex or 0),
            )


def _field_before(text: str, label: int) -> Span | None:
    """Where an item gives its value, if that is ahead of its name."""
    start = max(0, label - _LONGEST_PREFIX)
    for field in list(compiled(_VALUE_FIELD).finditer(text, start, label))[-1:]:
        in_json = text[label - 1] == '"' and not compiled("[{}]").search(text, field.end(), label)
        opens_item = text.endswith("- ", 0, field.start()) and not text.endswith("- ", 0, label)
        if in_json or (opens_item and not compiled(_NEXT_ITEM).search(text, field.end(), label)):
            return field.start(), field.end() + 3
    return None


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
        if piece["level"]:
            return "[A-Z]+"
        if piece["hash"]:
            return r"[\^0-9a-f]+"
        if piece["number"]:
            return r"\d++" if piece.start() and piece[0][0] != " " else r" *+\d++"
        return "[-+<>: \t]" if piece[0] in "-+<>: \t" else re.escape(piece[0])

    return re.compile(compiled(_PREFIX_PIECES).sub(pattern, prefix))
