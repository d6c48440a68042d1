"""The telling line of an error, less its particulars, so that like errors can be counted."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from itertools import chain
from typing import Any

from aiobr_graph.text.phrasing import code

BLANK = "…"
_LONGEST = 160
_ENDS_READ = 8_000

_WRAPPING = re.compile(
    r"\x1b\[[0-9;?]*[A-Za-z]|<returncode>-?\d+</returncode>"
    r"|</?(?:output|output_head|output_tail|warning|elided_chars|tool_use_error|error|stderr)>"
    r"|^(?:Error: )?(?:Exit code|Process exited with code|Command (?:exited|failed) with "
    r"(?:exit )?(?:code|status)):? -?\d+\.?$"
    r"|^(?:Chunk ID|Wall time|Original token count|Total output lines):.*|^Output:"
    r"|^\W{0,9}\d+ lines (?:omitted|truncated)\W{0,9}$",
    re.MULTILINE | re.IGNORECASE,
)
_CLASS = r"(?:(?:[a-z_]\w*\.)*[A-Z]\w*(?:Error|Exception)|(?:[a-z_]+\.)+[A-Z]\w+(?=:))"
_EXCEPTION = re.compile(rf"(?:E +|Uncaught |Caused by: )?(?:{_CLASS}|Error)(?: \[\w+\])?(?::|$)")
_TRACEBACK_FRAME = re.compile(r'\s+File "[^"]*", line \d+')
_COMPLAINT = re.compile(
    r"(?<![\w./-])(?:error|fatal|panic(?:ked)?|ERR!)(?:\[\w+\]| [A-Z]+\d+)?(?::| at | )(?!.*=)"
    r"|not found|no such |no module named|denied|cannot |can't |could not |couldn't |unable to "
    r"|invalid |illegal option|unknown (?:option|flag|command|predicate|arg)|unrecogni[sz]ed "
    r"|unexpected |not supported|timed out|exceeded|refused|is a directory|already exists"
    r"|unbound variable|must specify|HTTP/?[\d.]* [45]\d\d",
    re.IGNORECASE,
)
_SIGNED = re.compile(r"^[a-z][a-z\d_-]+: \S+ \S|\b(?:failed|rejected|exited with|forbidden)\b")
_FEW_LINES = 6
_ASIDE = re.compile(
    r"(?:npm )?warn|\w*Warning\b|hint:|note:|at |throw |\(pass\)|[+-]{1,3} "
    r"|\W*\d+ lines (?:omitted|truncated)",
    re.IGNORECASE,
)
_TESTS_FAILED = re.compile(
    r"^(?:FAILED |FAIL[: ]|--- FAIL)|\b[1-9]\d* fail(?:ed\b|$)", re.MULTILINE
)
_LEAD = re.compile(
    r"^(?:(?:\S*/)?(?:ba|z)?sh(?:: ?\d+)?: |line \d+: |\(eval\):\d+: |(?:execution )?error: *|E  +"
    r"|\S*/python[\d.]*: |Uncaught |<ref \*\d> |\S*/\S*: (?=.*error.*:)|syntax error: (?=parse))+",
    re.IGNORECASE,
)
_KEPT = re.compile(
    r"(?i:\b(?:https?|status|code|errno|error)\b[ :=]{0,3}\d{1,3}\b(?![.-]\d)"
    r"|^[45]\d\d(?=:? [a-z])|\b[45]\d\d (?=bad|unauth|forbid|not found|too many|internal|service)"
    r"|(?:no module named|cannot find (?:module|package)) ['\"]?[\w@][\w@/.-]*['\"]?"
    r"|(?<![\w./=-])[\w+-]+(?=: (?:command )?not found)|(?<=command not found: )[\w+-]+"
    r"|(?<=option -- )'\w'|(?<![\w-])['\"`]?--?[a-z][\w-]*['\"`]?"
    r"|(?:expected|unexpected(?: \w+)?:?) ['\"`][^\s'\"`]{1,5}['\"`]"
    r"|(?:argument|parameter|field|property|column)s?:? ['\"`][a-z_]+['\"`]"
    r"|['\"`][a-z_]+['\"`](?= (?:is (?:a )?required|must)))"
    rf"|{_CLASS}\b|\b(?:TS|E|CS)\d{{3,4}}(?=[:\]])"
)
_QUOTED = r"""(?<!\w)(?:'[^']*'|"[^"]*"|`[^`]*`|‘[^’]*’|“[^”]*”)(?!\w)"""
_TOKEN = r"(?a:[\w/~$#.\\][\w/\\@+=&%~-]*(?:[.:,?]+[\w/\\@+=&%~-]+)*)"
_PIECE = re.compile(f"(?P<kept>{_KEPT.pattern})|(?P<quoted>{_QUOTED})|{_TOKEN}")
_PARTICULAR = re.compile(r"[\d@/\\]|\w\.\w|^[a-f]{8,}$")
# Unix tools name the file between their own name and the reason.
_OPERAND = re.compile(r"^([a-z]+: )[\w.]+(?=: .*(?:[Nn]o such file|not found|denied|a directory))")
_BLANKS = re.compile(rf"{BLANK}(?:[ ,]*{BLANK}|\.\.\.)+")
_MESSAGE_KEYS = ("message", "error", "detail", "msg", "reason", "stderr", "errors", "text")
_NAME = r"""["'`]?([A-Za-z][\w:-]{0,60})["'`]?"""
_CAUSES = {
    r"^([\w+-]+): (?:command )?not found|command not found: ([\w+-]+)": (
        "{0} is not installed here."
    ),
    r"(?:No module named|Cannot find (?:module|package)) '?([\w@][\w@/-]*)'?$": (
        "{0} is not installed here, or not on the path."
    ),
    r"^([\w-]+): (?:invalid|illegal) option -- '?(\w)'?$": "Here {0} has no option {2}.",
    r"^([\w-]+): (?:unknown|unrecognized) (?:option|flag|predicate):? '?(-[\w-]+)": (
        "Here {0} has no option {1}."
    ),
    rf"Unknown skill: {_NAME}$": "There is no skill called {0} here.",
    rf"No such tool available: {_NAME}$": "There is no tool called {0} here.",
    rf"Agent type {_NAME} not found": "There is no agent type called {0} here.",
    rf"(?:[Mm]issing script:|Script not found) {_NAME}$": "There is no script called {0} here.",
    rf"(?i)(?:unrecognized|unknown|no such) (?:sub)?command:? {_NAME}(?: for .*)?$": (
        "{program} has no sub-command {0} here."
    ),
    r"^([\w-]+): (-[\w-]+): .*(?:not found|No such file)": "Here {0} has no option {1}.",
}


def error_kind(error: str, given: Collection[str] = (), *, shell: bool = False) -> str | None:
    """None where nothing in the text tells. `given` holds the values among the call's arguments.

    What a shell prints is mostly no complaint, so there a line has to read as one.
    """
    line = telling_line(error, shell=shell)
    return blanked(line, given)[:_LONGEST] if line else None


def telling_line(error: str, *, shell: bool = False) -> str | None:
    if len(error) > 2 * _ENDS_READ:
        error = f"{error[:_ENDS_READ]}\n{error[-_ENDS_READ:]}"
    text = _WRAPPING.sub("", _from_json(error))
    lines = [line for line in text.replace("not found", "not found\0").splitlines() if line.strip()]
    line = _raised(lines) or _complaint(lines, text)
    if line is None and not shell and lines:
        line = lines[0]
    # Some shells run their complaints together.
    line = re.sub(r"\0[a-z]+: .*|\0", "", line or "").strip()
    return " ".join((_LEAD.sub("", line) or line)[: 3 * _LONGEST].split()) or None


def blanked(text: str, given: Collection[str] = ()) -> str:
    """The text on one line, with a blank for each number, id, path, quotation and given value."""

    def piece(found: re.Match[str]) -> str:
        word = found[0]
        if found["kept"]:
            return word
        return BLANK if found["quoted"] or word in given or _PARTICULAR.search(word) else word

    return tidy_blanks(_PIECE.sub(piece, _OPERAND.sub(rf"\1{BLANK}", " ".join(text.split()))))


def tidy_blanks(text: str) -> str:
    return _BLANKS.sub(BLANK, text).strip() or BLANK


def _raised(lines: list[str]) -> str | None:
    """The exception that ended a program: after Python's last frame, or else the first named."""
    frames = [n for n, line in enumerate(lines) if _TRACEBACK_FRAME.match(line)]
    if frames and (last := next((s for s in lines[frames[-1] :] if not s[0].isspace()), None)):
        return last
    named = [line for line in lines if _EXCEPTION.match(line.strip())]
    return (named[-1] if lines[0].startswith("Traceback") else named[0]) if named else None


def _complaint(lines: list[str], text: str) -> str | None:
    if len(lines) > 1 and _TESTS_FAILED.search(text):
        return "tests failed"
    complaints = (line for line in lines if _COMPLAINT.search(line[:400]))
    # A program that says little and signs it is complaining, in whatever language.
    brief = (line for line in lines if len(lines) <= _FEW_LINES and _SIGNED.search(line[:400]))
    return next((line for line in chain(complaints, brief) if not _ASIDE.match(line.strip())), None)


def _from_json(error: str) -> str:
    """The message of an error that is a JSON document, behind its code if it has one."""
    with suppress(ValueError, RecursionError):
        if error.lstrip()[:1] in ("{", "["):
            return _message(json.loads(error)) or error.replace('"', " ")
    return error


def _message(value: Any) -> str:
    if isinstance(value, list) and value:
        return _message(value[0])
    if not isinstance(value, dict):
        return value if isinstance(value, str) else ""
    message = next(filter(None, (_message(value.get(key)) for key in _MESSAGE_KEYS)), "")
    code = next((value[key] for key in ("status", "code") if type(value.get(key)) is int), None)
    return f"status {code}: {message}" if message and code else message


def complaint_in(error: str, result: object, *, shell: bool) -> str:
    """A step's error, or its output where that is all that a log's `error` stands for."""
    return result if shell and isinstance(result, str) and not telling_line(error) else error


def known_cause(error: str, program: str | None = None) -> str | None:
    """What an error's kind or line says of the machine, where it says anything."""
    for pattern, sentence in _CAUSES.items():
        if (found := re.search(pattern, error)) and (program or "{program}" not in sentence):
            names = list(filter(None, found.groups()))
            return sentence.format(
                *map(code, [*names, f"-{names[-1]}"]), program=code(program or "")
            )
    return None
