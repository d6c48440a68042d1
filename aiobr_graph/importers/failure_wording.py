"""Detecting a failed tool call from its output, in formats that have no error flag."""

import re
from typing import Any

from aiobr_graph.files.json_records import embedded_json
from aiobr_graph.importers.fields import EXIT_CODE_KEYS, dig, exit_code_of, first

_CAUSE = (
    r"(?i:no such |not found|permission denied|not permitted|is a directory|not a directory"
    r"|file exists|cannot |can't |could not |couldn't |unable to |failed|invalid |illegal option"
    r"|unrecogni[sz]ed |unknown (?:option|flag|command)|missing |syntax error|timed out|refused"
    r"|does not exist|unbound variable|unterminated |unexpected )"
)
# "Error" also begins prose, in which a noun follows it.
_ERROR_WORD = (
    r"Error(?: *(?:[:!(\[{,.\n–-]|#?\d|\Z)"
    r"| (?:while|when|in|during|on|at|from|with|for|occurred|encountered|response|message:)(?!\w)"
    r"| (?!handling|reporting|logging|tracking|monitoring|correcting)[a-z]+ing\b"
    rf"| code:? *[1-9]|[^\n.:]{{0,60}}? {_CAUSE})"
)
_ERROR_TEXT = re.compile(
    rf"\s*(?:{_ERROR_WORD}"
    r"|(?i:error|exception|fatal|fatal error|panic|tool error|tool call failed) ?:"
    r"|[\w.]{1,80}(?:Error|Exception)[:(]|error\[E\d+\]|\[(?:Win)?Err(?:no|or) -?\d+\]|E[A-Z]{4,}: "
    r"|MCP error -?\d|ERROR \d+ \(|\[(?:Error|ERROR)\] [^\n]*\Z|错误[:：]|npm (?:ERR!|error) "
    r"|An error occurred\b|Traceback \(most recent call last\)|<tool_use_error>"
    r"|[45]\d\d (?:Client|Server) Error\b|(?:Client|Server) error '[45]\d\d "
    r"|HTTP(?:/[\d.]+| Error| error)?:? [45]\d\d\b|curl: \(\d+\) |E: [A-Z]"
    r"|(?:Failed|Unable) to [a-z]|Could not [a-z]|(?:Permission|Access) denied\b|No such file"
    r"|(?:Command|Request|Tool execution|Execution) (?:failed|timed out)\b|Connection refused"
    r"|Command was automatically cancelled because it exceeded)"
)
# As in `ls: cannot access`. A file's name and a line number are a match of grep, not an error.
_PROGRAM_ERROR = re.compile(
    rf"(?:(?:/[\w./-]+/)?[a-z][\w+-]{{0,24}}|-bash|python[\d.]+|\./\S+\.sh): (?:(?:line )?\d+: )?"
    rf"(?:(?:fatal )?error: |\*\*\* |(?:[^\n]{{0,300}}: (?:command )?)?{_CAUSE})"
)
_NOT_A_PROGRAM = re.compile(r"(?:warn(?:ing)?|note|hint|info|debug|status|title|result|fix|state):")
_EXCEPTION = re.compile(r"[\w.]+(?:Error|Exception|Exit|Interrupt|DoesNotExist)\b")
# How coding agents report a command's end. Their logs are often converted to other formats.
_BAD_EXIT = re.compile(
    r"(?:(?:Chunk ID|Wall time): .*\n){0,2}(?:Exit code:?|Process exited with code) -?[1-9]\d*$"
    r"|<returncode>-?[1-9]|Script failed\nWall time|(?:status=.*\n)?exit_code=-?[1-9]",
    re.M,
)
_BAD_ENDING = re.compile(
    r"(?:\[(?:Command finished with exit code [1-9]\d*\]|error\] tool reported failure)"
    r"|[(\[]exit[_ ]code(?:=|: ?)-?[1-9]\d*[)\]]"
    r"|<exited with exit code [1-9]\d*>|\nExit Code: [1-9]\d*\nProcess Group PGID: \d+)\s*\Z"
)
_GOOD_EXIT = re.compile(r"(?:exit code:? |exit_code=|exited with code |<returncode>)0\b", re.I)


def reads_as_failure(output: Any) -> bool:
    """Whether an output is worded as an error message is, or reports one or a bad exit code."""
    if isinstance(output, str) and _is_error_text(output):
        return True
    value = embedded_json(output)
    if not isinstance(value, dict):
        return False
    if isinstance(flag := first(value, "isError", "is_error"), bool):
        return flag
    if _has_bad_exit_code(value):
        return True
    denied = first(value, "success", "ok") is False
    if denied or value.get("error") or value.get("status") == "error" or _is_error_body(value):
        return True
    wrapped = first(value, "output", "result") if len(value) == 1 else None
    return isinstance(wrapped, str) and _is_error_text(wrapped)


def reports_bad_exit(output: Any) -> bool:
    """Whether a command's output comes with an exit code other than 0."""
    is_text = isinstance(output, str)
    return (is_text and _tells_bad_exit(output)) or _has_bad_exit_code(embedded_json(output))


def _tells_bad_exit(output: str) -> bool:
    return bool(_BAD_EXIT.match(output) or _BAD_ENDING.search(output[-600:]))


def _has_bad_exit_code(value: Any) -> bool:
    if not isinstance(value, dict) or not value.keys() & {"output", "stdout", "stderr"}:
        return False
    code = first(value, *EXIT_CODE_KEYS)
    return bool(exit_code_of(dig(value, "metadata", "exit_code") if code is None else code))


def _is_error_text(output: str) -> bool:
    ending = output[-600:].rstrip()
    if _tells_bad_exit(output):
        return True
    if _GOOD_EXIT.search(ending[-60:]) or _GOOD_EXIT.match(output):
        return False
    if _ERROR_TEXT.match(output):
        return True
    # A command that complains and then goes on may well succeed, so the last line decides.
    last = ending.rpartition("\n")[2]
    if _EXCEPTION.match(last) and "Traceback (most recent call last)" in output:
        return True
    opening = output.lstrip()[:600] if last.startswith(("Try '", "Usage:", "usage:")) else last
    return bool(_PROGRAM_ERROR.match(opening)) and not _NOT_A_PROGRAM.match(opening)


def _is_error_body(body: dict[str, Any]) -> bool:
    """Whether this is GraphQL's or JSON:API's list of errors, or the body of an HTTP error."""
    if body.keys() <= {"data", "errors", "extensions", "meta"} and isinstance(
        body.get("errors"), list
    ):
        data = body.get("data")
        return bool(body["errors"]) and not (any(data.values()) if isinstance(data, dict) else data)
    code = first(body, "status_code", "statusCode", "status", "code")
    explained = body.keys() & {"message", "detail", "title", "body", "reason"}
    return type(code) is int and 400 <= code < 600 and bool(explained) and len(body) <= 6
